//! `opm alpha bundle extract`, which OLM runs in its `--opmImage` to unpack each bundle image.

use std::{path::PathBuf, process::ExitCode};

use super::output;
use crate::{cluster::Cluster, publish::config_map::Packing, runtime::block_on};

/// Copy a bundle's files into a ConfigMap, as OLM's unpack Job does
#[derive(clap::Args)]
pub struct Args {
    /// The folder that holds manifests/ and metadata/
    #[arg(short, long, value_name = "DIR", default_value = "/")]
    manifestsdir: PathBuf,
    /// The ConfigMap, which must exist
    #[arg(short, long, value_name = "NAME")]
    configmapname: String,
    #[arg(short, long, default_value = "openshift-operator-lifecycle-manager")]
    namespace: String,
    /// The bytes that the packed files may take
    #[arg(short = 'l', long, value_name = "BYTES", default_value_t = 1 << 20)]
    datalimit: u64,
    /// Compress each file
    #[arg(short = 'z', long)]
    gzip: bool,
    /// [default: $KUBECONFIG, ~/.kube/config, or else the pod's account]
    #[arg(short, long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The image that the files came from
    #[arg(long, env = "CONTAINER_IMAGE")]
    image: Option<String>,
    #[arg(long, hide = true)]
    debug: bool,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let packing = Packing {
        bundle: &args.manifestsdir,
        image: args.image.as_deref().filter(|image| !image.is_empty()),
        compresses: args.gzip,
        limit: args.datalimit,
    };
    let content = packing.pack()?;
    let (namespace, name) = (&args.namespace, &args.configmapname);
    block_on(async {
        let cluster = Cluster::connect(args.kubeconfig.as_deref(), None).await?;
        anyhow::Ok(cluster.fill_config_map(namespace, name, content).await?)
    })?;
    output::say(output::printable(&format!(
        "Filled the ConfigMap {name} in namespace {namespace}"
    )));
    Ok(ExitCode::SUCCESS)
}
