//! `olmcat doctor`

use std::process::ExitCode;

use anyhow::ensure;

use super::{
    choice,
    findings::{self, Report},
    kube::KubeFlags,
    output,
    sources::{self, Reading},
};
use crate::{
    catalog::{Code, Finding, kinds, suggest},
    cluster::{self, Object, State},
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
    #[command(flatten)]
    report: Report,
    #[command(flatten)]
    kube: KubeFlags,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let (all, subject) = match &args.server {
        Some(server) => (
            of_server(
                server
                    .strip_prefix("grpc://")
                    .unwrap_or(server)
                    .trim_end_matches('/'),
            )?,
            server.clone(),
        ),
        None if args.file.is_empty() => block_on(async {
            let cluster = args.kube.connect().await?;
            let namespace = args
                .namespace
                .as_deref()
                .unwrap_or(cluster.default_namespace());
            let state = cluster
                .state(Some(namespace).filter(|_| !args.all_namespaces))
                .await?;
            let place = if args.all_namespaces {
                "all namespaces"
            } else {
                namespace
            };
            Ok((
                cluster::diagnose(&state),
                format!("{} in {place}", contents(&state)),
            ))
        })?,
        None => of_files(&args.file)?,
    };
    let all = args.report.print(all)?;
    if args.report.is_text() {
        output::say(output::printable(&format!(
            "Checked {subject}: {}",
            findings::tally(&all)
        )));
    }
    Ok(output::status(all.iter().any(Finding::is_error)))
}

fn contents(state: &State) -> String {
    suggest::list(
        ["Subscription", "CatalogSource", kinds::CSV]
            .map(|kind| suggest::count(state.all(kind).count(), kind)),
    )
}

fn of_files(specs: &[Spec]) -> anyhow::Result<(Vec<Finding>, String)> {
    let plain = Plain::read(specs)?;
    let objects: Vec<Object> = plain
        .manifests
        .iter()
        .map(|manifest| Object {
            value: manifest.json.to_value(),
            origin: manifest.origin.clone(),
        })
        .collect();
    let is_olms = |object: &Object| {
        object.value["apiVersion"]
            .as_str()
            .is_some_and(|api| api.starts_with("operators.coreos.com/"))
    };
    ensure!(
        objects.iter().any(is_olms) || plain.findings.iter().any(Finding::is_error),
        "there is no object of OLM here; save them with `kubectl get catsrc,og,sub,ip,csv -o yaml`"
    );
    let state = State {
        objects,
        findings: plain.findings.clone(),
        ..State::default()
    };
    let mut all = cluster::diagnose(&state);
    plain.locate(&mut all);
    Ok((all, contents(&state)))
}

fn of_server(address: &str) -> anyhow::Result<Vec<Finding>> {
    let (mut all, can_list) = block_on(async { Ok(cluster::play_olm(address).await) })?;
    if can_list {
        let mut of_content =
            sources::load(&Reading::default().request(&[Spec::Server(address.to_owned())])?)?
                .findings()?;
        // What only opm minds, and what the calls have shown already, is not told.
        let is_told = |new: &Finding| {
            all.iter().any(|old| {
                old.code == new.code && old.bundle == new.bundle
                    || old.code == Code::UnknownPackage && old.package == new.package
            })
        };
        of_content.retain(|finding| {
            finding.is_error()
                && !is_told(finding)
                && (!finding.stops_opm
                    || [Code::Stranded, Code::DefaultChannel].contains(&finding.code))
        });
        all.extend(of_content);
    }
    Ok(all)
}
