//! `olmcat doctor`, which says why a server, a catalog or a Subscription is stuck.

use std::process::ExitCode;

use super::{
    catalogs::{NamedSource, OpenCatalogs},
    choice,
    findings::{self, Report},
    kube::KubeFlags,
    output,
    sources::{self, Reading},
};
use crate::{
    catalog::Catalogs,
    cluster::{self, Diagnosis},
    finding::Finding,
    load,
    runtime::block_on,
    source::{Plain, Spec},
};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("subject").args(["server", "namespace", "all_namespaces", "file"]))]
pub struct Args {
    /// A registry server to play OLM against. Without one, the cluster is read
    #[arg(value_name = "grpc://ADDR")]
    server: Option<String>,
    /// [default: that of the kubeconfig's context]
    #[arg(short, long, value_parser = choice::namespace)]
    namespace: Option<String>,
    /// Read every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Read objects saved with `kubectl get catsrc,og,sub,ip,csv -o yaml`, or `-` for stdin
    #[arg(short, long, value_name = "FILE")]
    file: Vec<Spec>,
    /// Explain a failed resolution from this catalog's content; may be repeated
    #[arg(long, value_name = "[NAME=]SOURCE", conflicts_with = "server")]
    catalog: Vec<NamedSource>,
    #[command(flatten)]
    report: Report,
    #[command(flatten)]
    kube: KubeFlags,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let diagnosis = match &args.server {
        Some(server) => diagnose_server(server)?,
        None => load::with_workers(|| diagnose_objects(args))??,
    };
    let printed = args.report.print(diagnosis.findings)?;
    if args.report.is_text() {
        let tally = findings::tally(&printed);
        let summary = format!("Checked {}: {tally}", diagnosis.subject);
        output::say(output::printable(&summary));
    }
    Ok(output::status(printed.iter().any(Finding::is_error)))
}

fn diagnose_objects(args: &Args) -> anyhow::Result<Diagnosis> {
    let open = OpenCatalogs::open(&[], &args.catalog, &Reading::default(), None, false)?;
    let catalogs = Catalogs::new(open.members());
    if args.file.is_empty() {
        return block_on(diagnose_cluster(args, &catalogs));
    }
    Ok(cluster::diagnose_files(
        &Plain::read(&args.file)?,
        &catalogs,
    )?)
}

async fn diagnose_cluster(args: &Args, catalogs: &Catalogs<'_>) -> anyhow::Result<Diagnosis> {
    let cluster = args.kube.connect().await?;
    let namespace = match &args.namespace {
        Some(namespace) => Some(namespace.as_str()),
        None if args.all_namespaces => None,
        None => Some(cluster.default_namespace()),
    };
    Ok(cluster::diagnose_cluster(&cluster, namespace, catalogs).await?)
}

fn diagnose_server(server: &str) -> anyhow::Result<Diagnosis> {
    let address = server.strip_prefix("grpc://").unwrap_or(server);
    let address = address.trim_end_matches('/');
    let mut diagnosis = block_on(async { anyhow::Ok(cluster::play_olm(address).await) })?;
    if diagnosis.is_readable {
        let request = Reading::default().request(&[Spec::Server(address.to_owned())])?;
        diagnosis.add_validation(sources::load(&request)?.findings()?);
    }
    Ok(Diagnosis {
        findings: diagnosis.findings,
        subject: server.to_owned(),
    })
}
