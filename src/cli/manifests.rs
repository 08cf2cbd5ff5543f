//! `olmcat manifests`: prints the objects of a bundle, for installing it without OLM.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Context;
use serde_json::Value;

use super::{
    choice::Choice,
    findings,
    out_dir::{self, OutFlags},
    output::{self, ObjectFormat},
    sources::{self, Sources},
};
use crate::{
    catalog::{Bundle, Payload},
    convert::api_version::{self, Converter},
    install::{self, Maker, Placement},
    json::Decoded,
    kube::{Csv, KubeVersion, Manifest},
    publish::objects::write_kustomize_base,
    wording,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    choice: Choice,
    /// Rewrite CRDs and other objects to API versions that this Kubernetes release serves
    #[arg(long, value_name = "X.Y")]
    kube_version: Option<KubeVersion>,
    /// Write a kustomize base here, instead of to stdout
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    out_flags: OutFlags,
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT", help = output::FORMAT_HELP)]
    output: ObjectFormat,
    #[command(flatten)]
    sources: Sources,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let destination = match &args.out {
        Some(out) => Some(args.out_flags.destination(out)?),
        None => None,
    };
    let request = args.sources.request()?;
    let (package, _, listed) = args.choice.find(&request)?;
    let bundle = match listed.payload() {
        Payload::Objects => listed.clone(),
        Payload::Metadata | Payload::None => sources::pull(&listed.image, &request.source)
            .with_context(|| format!("the catalog holds only a reference to {}", listed.name))?,
    };

    let csv = install::csv_of(&bundle)?.as_csv();
    let namespace = args.choice.namespace(&package, &csv.value);
    let placement = Placement::without_olm(csv, &namespace, &args.choice.watch_namespace)?;
    let mut objects = install::objects(&bundle, &placement, Maker::Kubectl)?;
    warn_of_values_turned_into_text(csv);
    warn_of_examples(&bundle);
    match args.kube_version {
        Some(target) => findings::say(&Converter::new(target).manifests(&mut objects)),
        None => warn_of_removed_api(&objects),
    }
    tell_prerequisites(&listed, &objects);

    let Some(destination) = destination else {
        let trees: Vec<Value> = objects
            .iter()
            .map(|object| object.json.to_value())
            .collect();
        output::objects(&trees, args.output)?;
        return Ok(ExitCode::SUCCESS);
    };
    let report = write_kustomize_base(&objects, destination, || request.files())?;
    out_dir::tell(&report);
    output::say(format_args!(
        "Wrote {}; install it with: kubectl apply --server-side -k {}",
        output::printable(&bundle.name),
        destination.path.display()
    ));
    Ok(ExitCode::SUCCESS)
}

fn warn_of_values_turned_into_text(csv: &Decoded<Csv>) {
    for fault in install::turned_into_text(csv) {
        output::warn(format_args!(
            "in the CSV, {fault}; it is written as text here, but OLM would refuse it"
        ));
    }
}

fn warn_of_examples(bundle: &Bundle) {
    for example in install::examples(bundle) {
        output::warn(format_args!(
            "the {} {} is an example of the operator's own API, and is left out",
            example.kind(),
            example.name()
        ));
    }
}

/// One warning is enough, because the flag that it names converts every object.
fn warn_of_removed_api(objects: &[Manifest]) {
    if let Some((api, release)) = api_version::first_removed(objects) {
        output::warn(format_args!(
            "{api} was removed in Kubernetes {release}; --kube-version converts it"
        ));
    }
}

fn tell_prerequisites(bundle: &Bundle, objects: &[Manifest]) {
    let needs = install::prerequisites(bundle, objects);
    if !needs.is_empty() {
        let line = format!("Install first: {}", wording::list_all(&needs));
        output::say(output::printable(&line));
    }
}
