//! `olmcat bundle`: makes a bundle folder from plain manifests.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, bail};
use serde_json::json;

use super::{
    choice,
    findings::{self, Report},
    out_dir::{self, OutFlags},
    outline::Outline,
    output, table,
};
use crate::{
    catalog::{Bundle, Version, typed_version},
    convert::from_plain::{self, Account, Outcome, Settings},
    disk::Destination,
    finding::{Code, Finding, Severity},
    install,
    kube::{KubeVersion, Manifest},
    publish::objects::write_bundle,
    source::{Plain, Spec, Tool, Unrendered},
    wording,
};

const USUAL_CHANNEL: &str = "stable";

#[derive(clap::Args)]
pub struct Args {
    /// Files or folders of Kubernetes objects, or `-` for stdin
    #[arg(required = true, value_name = "FILE")]
    files: Vec<Spec>,
    /// The name of its package
    #[arg(long, value_parser = choice::namespace)]
    package: String,
    /// A semantic version, such as 1.2.0
    #[arg(long, value_parser = version)]
    version: Version,
    /// The bundle folder to write
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The channels that it joins; the first is the default
    #[arg(long, value_delimiter = ',', default_value = USUAL_CHANNEL, value_parser = clap::builder::NonEmptyStringValueParser::new())]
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
    #[command(flatten)]
    out_flags: OutFlags,
    #[command(flatten)]
    report: Report,
}

fn version(text: &str) -> Result<Version, &'static str> {
    typed_version(text).ok_or("write three numbers, such as 1.2.0")
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let destination = args.out_flags.destination(&args.out)?;
    let plain = Plain::read(&args.files)?;
    let base = Plain::read(args.base.as_slice())?;
    let mut found = [&plain.findings[..], &base.findings].concat();
    if let Some(finding) = plain.unrendered().map(|found| ask_to_render(args, found)) {
        // Whatever else is wrong with a template or a patch follows from this.
        found.retain(|_| !finding.is_error());
        found.push(finding);
    }
    let mut outcome = if found.iter().any(Finding::is_error) {
        Outcome::default()
    } else {
        convert_and_write(args, &plain, &base, destination)?
    };
    found.append(&mut outcome.findings);
    plain.locate(&mut found);
    base.locate(&mut found);

    let name = outcome.bundle.as_ref().map(|bundle| &bundle.name);
    let report = json!({"bundle": name, "objects": outcome.accounts});
    let shown = args.report.print_with(found, report, &Outline::default())?;
    let Some(bundle) = &outcome.bundle else {
        bail!("nothing was written: {}", findings::tally(&shown));
    };
    if args.report.is_text() {
        print_summary(args, bundle, outcome.accounts)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn ask_to_render(args: &Args, found: Unrendered) -> Finding {
    let (target, package) = (wording::word(&found.target), &args.package);
    let (what, render) = match found.tool {
        Tool::Kustomize => ("kustomize folder", format!("kubectl kustomize {target}")),
        Tool::Helm => (
            "Helm chart",
            format!("helm template {package} {target} --include-crds --skip-tests"),
        ),
    };
    let flags = [
        ("package", Some(package.clone())),
        ("version", Some(args.version.to_string())),
        (
            "channel",
            Some(args.channel.join(",")).filter(|all| all != USUAL_CHANNEL),
        ),
        ("replaces", args.replaces.clone()),
        ("base", args.base.as_ref().map(Spec::to_string)),
        ("kube-version", args.kube_version.map(|one| one.to_string())),
        ("out", Some(args.out.display().to_string())),
    ];
    let mut command = format!("{render} | olmcat bundle -");
    for (flag, value) in flags {
        command.extend(value.map(|value| format!(" --{flag} {}", wording::word(&value))));
    }
    let (severity, clause) = match found.is_as_written {
        true => (
            Severity::Warning,
            "which works only while it changes no object",
        ),
        false => (
            Severity::Error,
            "so its files are not the objects that it installs",
        ),
    };
    let message = format!("{} is a {what}, {clause}", found.target);
    Finding::new(severity, Code::Unrendered, message)
        .help(format!("pipe its objects in: {command}"))
        .at(found.origin)
}

/// Writes nothing if the conversion yields an error.
fn convert_and_write(
    args: &Args,
    plain: &Plain,
    base: &Plain,
    destination: Destination,
) -> anyhow::Result<Outcome> {
    let settings = Settings {
        package: &args.package,
        version: &args.version,
        channels: args.channel.iter().map(|name| name.trim()).collect(),
        replaces: args.replaces.as_deref(),
        base: base_csv(args, base)?,
        kube_version: args.kube_version,
    };
    let outcome = from_plain::bundle(plain.manifests.clone(), &settings);
    if let Some(bundle) = &outcome.bundle {
        let annotations = settings.annotations();
        let sources = || plain.paths().chain(base.paths()).collect();
        let report = write_bundle(&args.package, bundle, &annotations, destination, sources)?;
        out_dir::tell(&report);
    }
    Ok(outcome)
}

fn base_csv<'a>(args: &Args, base: &'a Plain) -> anyhow::Result<Option<&'a Manifest>> {
    let Some(spec) = &args.base else {
        return Ok(None);
    };
    let csv = base.manifests.iter().find(|manifest| manifest.is_csv());
    let csv = csv.with_context(|| format!("{spec} holds no ClusterServiceVersion"))?;
    Ok(Some(csv))
}

fn print_summary(args: &Args, bundle: &Bundle, accounts: Vec<Account>) -> anyhow::Result<()> {
    let rows = accounts
        .into_iter()
        .map(|account| [account.kind, account.name, account.fate]);
    output::data(|out| table::write(out, ["KIND", "NAME", "IS NOW"], rows))?;
    let csv = &install::csv_of(bundle)?.as_csv().value;
    let modes = csv.install_modes().join(", ");
    let out = args.out.display();
    output::say(format_args!(
        "\nWrote {} to {out} (install modes: {modes})\nTry: olmcat serve {out}",
        bundle.name
    ));
    Ok(())
}
