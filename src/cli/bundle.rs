//! `olmcat bundle`

use std::{path::PathBuf, process::ExitCode};

use anyhow::Context;
use serde_json::json;

use super::{
    choice,
    findings::{self, Report},
    out_dir::OutDir,
    output, table,
};
use crate::{
    catalog::{
        Bundle, Channel, Finding, Format, Origin, Package, Version, annotation, csv,
        kube::KubeVersion, typed_version,
    },
    check,
    convert::{
        api_version::Converter,
        bundle_files::bundle_files,
        from_plain::{self, Made, Settings},
    },
    source::{Plain, Spec},
};

#[derive(clap::Args)]
pub struct Args {
    /// Files or folders of Kubernetes objects, or `-` for stdin
    #[arg(required = true, value_name = "FILE")]
    files: Vec<Spec>,
    #[arg(long, value_parser = choice::namespace)]
    package: String,
    /// A semantic version, such as 1.2.0
    #[arg(long, value_parser = version)]
    version: Version,
    /// The bundle folder to write
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The channels that it joins; the first is the default
    #[arg(long, value_delimiter = ',', default_value = "stable", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    channel: Vec<String>,
    /// The bundle that it upgrades
    #[arg(long, value_name = "VERSION_OR_CSV")]
    replaces: Option<String>,
    /// A CSV that supplies the description, icon, maintainers and the like
    #[arg(long, value_name = "CSV")]
    base: Option<Spec>,
    /// Rewrite CRDs and other objects to API versions that this Kubernetes release serves
    #[arg(long, value_name = "X.Y")]
    kube_version: Option<KubeVersion>,
    /// Replace the bundle that is in --out
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    report: Report,
}

fn version(text: &str) -> Result<Version, &'static str> {
    typed_version(text).ok_or("write three numbers, such as 1.2.0")
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    OutDir::check(&args.out, args.force)?;
    let (mut plain, base) = (
        Plain::read(&args.files)?,
        Plain::read(args.base.as_slice())?,
    );
    let mut all = [&plain.findings[..], &base.findings].concat();
    let (mut bundle, mut accounts) = (None, Vec::new());
    if !all.iter().any(Finding::is_error) {
        let base_csv = args.base.as_ref().map(|spec| {
            let csv = base.manifests.iter().find(|manifest| manifest.is_csv());
            csv.map(|csv| csv.json.to_value())
                .with_context(|| format!("{spec} holds no ClusterServiceVersion"))
        });
        if let Some(mut converter) = args.kube_version.map(Converter::new) {
            // Webhook configurations are not kept as objects, so their version does not matter.
            let kept = plain
                .manifests
                .iter_mut()
                .filter(|manifest| !manifest.kind().ends_with("WebhookConfiguration"));
            all.extend(kept.filter_map(|manifest| converter.manifest(manifest)));
        }
        let settings = Settings {
            package: &args.package,
            version: &args.version,
            replaces: args.replaces.as_deref(),
            base: base_csv.transpose()?,
        };
        let made: Made = from_plain::bundle(&plain.manifests, settings);
        (bundle, accounts) = (made.bundle, made.accounts);
        all.extend(made.findings);
    }
    if let Some(bundle) = bundle
        .as_ref()
        .filter(|_| !all.iter().any(Finding::is_error))
    {
        all.extend(validate(args, bundle));
    }
    plain.locate(&mut all);
    let bundle = bundle.filter(|_| !all.iter().any(Finding::is_error));
    if let Some(bundle) = &bundle {
        let channels: Vec<&str> = args.channel.iter().map(|name| name.trim()).collect();
        let annotations = annotation::of_bundle(&args.package, &channels, channels[0]);
        OutDir::write_all(
            &args.out,
            &bundle_files(&args.package, bundle, &annotations),
            |_| false,
        )?;
    }
    let all = args.report.print_with(
        all,
        json!({"bundle": bundle.as_ref().map(|bundle| &bundle.name), "objects": accounts}),
    )?;
    let Some(bundle) = bundle else {
        anyhow::bail!("nothing was written: {}", findings::tally(&all))
    };
    if args.report.is_text() {
        let rows = accounts
            .into_iter()
            .map(|account| [account.kind, account.name, account.fate]);
        output::data(|out| table::write(out, ["KIND", "NAME", "IS NOW"], rows))?;
        let modes = bundle
            .csv()
            .map(|own| csv::install_modes(own.outline()).join(", "))
            .unwrap_or_default();
        output::say(format_args!(
            "\nWrote {} to {} (install modes: {modes})\nTry: olmcat serve {1}",
            bundle.name,
            args.out.display()
        ));
    }
    Ok(ExitCode::SUCCESS)
}

fn validate(args: &Args, bundle: &Bundle) -> Vec<Finding> {
    let mut package = Package::new(&args.package, Format::Bundles, Origin::default());
    package.channels.push(Channel {
        name: args.channel[0].clone(),
        entries: bundle.csv().map(csv::entry).into_iter().collect(),
        ..Channel::default()
    });
    package.bundles.push(bundle.clone());
    let mut findings = check::package(
        &package,
        &check::Options {
            kube_version: args.kube_version,
            ..Default::default()
        },
    );
    // Too large to serve inline is no fault of the bundle: it may be published as an image.
    for finding in findings
        .iter_mut()
        .filter(|finding| finding.code == crate::catalog::Code::TooLarge)
    {
        finding.severity = crate::catalog::Severity::Warning;
    }
    findings
}
