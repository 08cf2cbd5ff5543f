//! `olmcat doctor`, which says why a server, a catalog, a Subscription or a ClusterExtension is stuck.

use std::{process::ExitCode, time::Duration};

use serde_json::json;

use super::{
    catalogs::{NamedSource, OpenCatalogs},
    choice,
    duration::duration,
    findings::{self, Report},
    kube::{GlobalNamespace, KubeFlags},
    outline::Outline,
    output,
    sources::{self, Reading},
};
use crate::{
    catalog::{Catalog, Catalogs},
    cluster::{self, CatalogReading, Diagnosis, DiagnosisOptions, Health, Scope, USUAL_PATIENCE},
    finding::Finding,
    load::{self, OpenCatalog},
    runtime::{Runtime, block_on},
    source::{Saved, Spec},
};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("subject").args(["server", "namespace", "all_namespaces", "file"]))]
pub struct Args {
    /// A registry server to play OLM against. Without one, the cluster is read
    #[arg(value_name = "grpc://ADDR")]
    server: Option<String>,
    /// The namespace to read [default: that of the kubeconfig's context, and every ClusterExtension]
    #[arg(short, long, value_parser = choice::namespace)]
    namespace: Option<String>,
    /// Read every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Read objects saved with `kubectl get -o yaml`: a file, a folder such as a must-gather, or `-`
    #[arg(short, long, value_name = "FILE")]
    file: Vec<Spec>,
    /// Call a step stuck once it has made no progress for this long [default: 25s]
    #[arg(long = "timeout", visible_alias = "patience", value_name = "DURATION", value_parser = duration, conflicts_with = "server")]
    patience: Option<Duration>,
    /// Take a catalog's content from here, and do not ask the cluster's own; may be repeated
    #[arg(long, value_name = "[NAME=]SOURCE", conflicts_with = "server")]
    catalog: Vec<NamedSource>,
    /// Connect to no catalog, and so miss an upgrade that OLM cannot resolve
    #[arg(long, conflicts_with_all = ["server", "catalog"])]
    objects_only: bool,
    /// Pull the images of ClusterCatalogs and of their bundles, to check the upgrades of each ClusterExtension
    #[arg(long, conflicts_with_all = ["server", "objects_only"])]
    pull: bool,
    #[command(flatten)]
    global: GlobalNamespace,
    #[command(flatten)]
    report: Report,
    #[command(flatten)]
    kube: KubeFlags,
    #[command(flatten)]
    reading: Reading,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let mut diagnosis = match &args.server {
        Some(server) => diagnose_server(server)?,
        None => load::with_workers(|| diagnose_objects(args))??,
    };
    let health = diagnosis.health();
    diagnosis
        .findings
        .retain(|finding| !args.report.allows(finding));
    let outline = Outline::default();
    let printed =
        args.report
            .print_with(diagnosis.findings, json!({"health": health}), &outline)?;
    if args.report.is_text() {
        let tally = findings::tally(&printed);
        let verdict = match health {
            Health::UnderWay => "; OLM is not done",
            Health::Healthy | Health::Stuck | Health::Unknown => "",
        };
        let summary = format!("Checked {}: {tally}{verdict}", diagnosis.subject);
        output::say(output::printable(&summary));
    }
    Ok(output::status(printed.iter().any(Finding::is_error)))
}

fn diagnose_objects(args: &Args) -> anyhow::Result<Diagnosis> {
    let open = OpenCatalogs::open(&[], &args.catalog, &args.reading, None, args.pull)?;
    let given = Catalogs::new(open.members());
    let options = DiagnosisOptions {
        patience: args.patience.unwrap_or(USUAL_PATIENCE),
        global_namespace: args.global.name.as_deref(),
        catalogs: match args.catalog[..] {
            [] if args.objects_only => CatalogReading::Nowhere,
            [] => CatalogReading::Cluster,
            _ => CatalogReading::Given(&given),
        },
        pulls: args.pull,
        open_image: &|image| open_image(image, &args.reading).map_err(|error| format!("{error:#}")),
    };
    if !args.file.is_empty() {
        return Ok(cluster::diagnose_files(
            &Saved::open(&args.file)?,
            args.kube.kubectl(),
            options,
        )?);
    }
    Runtime::with(|runtime| {
        let cluster = runtime.block_on(args.kube.connect())?;
        let scope = match &args.namespace {
            Some(namespace) => Scope::Namespace(namespace),
            None if args.all_namespaces => Scope::Everything,
            None => Scope::Usual(cluster.default_namespace()),
        };
        Ok(cluster::diagnose_cluster(
            runtime, &cluster, scope, options,
        )?)
    })
}

fn open_image(image: &str, reading: &Reading) -> anyhow::Result<Box<dyn Catalog>> {
    let request = reading.request(&[format!("docker://{image}").parse()?])?;
    Ok(Box::new(OpenCatalog::open(&request, true)?))
}

fn diagnose_server(server: &str) -> anyhow::Result<Diagnosis> {
    let address = server.strip_prefix("grpc://").unwrap_or(server);
    let address = address.trim_end_matches('/');
    let mut diagnosis = block_on(async { anyhow::Ok(cluster::play_olm(address).await) })?;
    if diagnosis.is_readable {
        let request = Reading::default().request(&[Spec::Server(address.to_owned())])?;
        diagnosis.add_validation(sources::load(&request)?.findings()?);
    }
    Ok(Diagnosis::of(server.to_owned(), diagnosis.findings))
}
