//! `olmcat manifests`

use std::{path::PathBuf, process::ExitCode};

use anyhow::Context;
use serde_json::{Value, json};

use super::{
    choice::Choice,
    findings,
    out_dir::OutDir,
    output::{self, ObjectFormat},
    sources::Sources,
};
use crate::{
    catalog::{
        Bundle, Manifest, Origin, ValueExt,
        kube::{self, KubeVersion},
        suggest,
    },
    convert::{
        api_version::Converter,
        bundle_files::manifest_files,
        to_plain::{self, Placement},
    },
    document::to_yaml,
    load::pull_bundle,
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
    /// Replace the files that were written to --out before
    #[arg(long, requires = "out")]
    force: bool,
    #[arg(short, long, value_enum, default_value_t)]
    output: ObjectFormat,
    #[command(flatten)]
    sources: Sources,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    args.out
        .as_ref()
        .map(|out| OutDir::check(out, args.force))
        .transpose()?;
    let (package, _, listed) = args.choice.find(&args.sources)?;
    let has_everything =
        listed.image.is_empty() || listed.csv().is_some() && listed.manifests.len() > 1;
    let bundle = match has_everything {
        true => listed.clone(),
        false => {
            pull_bundle(&listed.image, &args.sources.reading.options())
                .with_context(|| format!("the catalog holds only a reference to {}", listed.name))?
                .1
        }
    };
    let csv = bundle.csv().map_or(&Value::Null, Manifest::outline);
    let namespace = args.choice.namespace(&package, csv);
    let mut objects = to_plain::objects(
        &bundle,
        &Placement::new(csv, &namespace, &args.choice.watch_namespace)?,
    )?;
    for example in bundle
        .manifests
        .iter()
        .filter(|manifest| to_plain::is_example(&bundle, manifest))
    {
        output::warn(format_args!(
            "the {} {} is an example of the operator's own API, and is left out",
            example.kind(),
            example.name()
        ));
    }
    convert(&mut objects, args.kube_version);
    tell_what_comes_first(&listed, &objects);
    match &args.out {
        None => output::objects(&objects, args.output)?,
        Some(path) => {
            let mut files = manifest_files(objects);
            files
                .iter_mut()
                .for_each(|(name, _)| name.insert_str(0, "resources/"));
            let resources: Vec<&String> = files.iter().map(|(name, _)| name).collect();
            let kustomization = json!({"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": resources});
            files.push(("kustomization.yaml".to_owned(), to_yaml(&kustomization)));
            OutDir::write_all(path, &files, |_| false)?;
            output::say(format_args!(
                "Wrote {}; install it with: kubectl apply --server-side -k {}",
                output::printable(&bundle.name),
                path.display()
            ));
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn convert(objects: &mut [Value], target: Option<KubeVersion>) {
    let Some(mut converter) = target.map(Converter::new) else {
        let removal = |object: &Value| {
            kube::lifetimes(object["kind"].text())
                .find(|known| object["apiVersion"] == known.api_version)?
                .removed
        };
        if let Some((object, release)) = objects
            .iter()
            .find_map(|object| Some((object, removal(object)?)))
        {
            output::warn(format_args!(
                "{} was removed in Kubernetes {release}; --kube-version converts it",
                object["apiVersion"].text()
            ));
        }
        return;
    };
    for object in objects {
        let mut manifest = Manifest {
            json: (&*object).into(),
            origin: Origin::default(),
        };
        findings::say(&converter.manifest(&mut manifest));
        *object = manifest.json.to_value();
    }
}

fn tell_what_comes_first(bundle: &Bundle, objects: &[Value]) {
    let mut needs: Vec<String> = bundle
        .properties
        .iter()
        .filter_map(|found| Some(found.requirement()?.to_string()))
        .collect();
    needs.extend(
        bundle
            .constraints()
            .map(|found| format!("what meets the constraint {}", found.value)),
    );
    for (group, provider) in [
        ("cert-manager.io/", "cert-manager, for its webhooks"),
        ("monitoring.coreos.com/", "the Prometheus operator's CRDs"),
        ("console.openshift.io/", "the OpenShift console's CRDs"),
    ] {
        needs.extend(
            objects
                .iter()
                .any(|object| object["apiVersion"].text().starts_with(group))
                .then(|| provider.to_owned()),
        );
    }
    if !needs.is_empty() {
        output::say(output::printable(&format!(
            "Install first: {}",
            suggest::list_all(&needs)
        )));
    }
}
