//! `olmcat diff` prints what has changed between two catalogs, and fails if that hurts someone.

use std::{
    collections::BTreeSet,
    io::{self, Write},
    process::ExitCode,
};

use serde_json::json;

use super::{
    findings::{self, Report},
    output::{self, ERROR, GOOD, STRONG, WARNING, printable},
    sources::{self, Reading},
};
use crate::{
    diff::{self, Change, How, What},
    finding::Finding,
    load,
    source::Spec,
    wording,
};

#[derive(clap::Args)]
pub struct Args {
    /// The catalog as it is published
    old: Spec,
    /// The catalog that is to replace it
    new: Spec,
    #[command(flatten)]
    report: Report,
    #[command(flatten)]
    reading: Reading,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let open = |spec: &Spec| sources::load(&args.reading.request(std::slice::from_ref(spec))?);
    let old = open(&args.old)?;
    let new = open(&args.new)?;
    load::refuse_empty(&old)?;
    let old_digests = old.digests()?;
    let new_digests = new.digests()?;
    let mut names: BTreeSet<&String> = old_digests.keys().chain(new_digests.keys()).collect();
    names.retain(|name| old_digests.get(*name) != new_digests.get(*name));

    let mut changes = Vec::new();
    let mut harm = Vec::new();
    for name in names {
        let old_package = old.package_or_empty(name)?;
        let new_package = new.package_or_empty(name)?;
        changes.extend(diff::changes(name, &old_package, &new_package));
        let package_harm = diff::harm(&old_package, &new_package);
        if !package_harm.is_empty() {
            // If an error left something out of the new catalog, that is the likely cause.
            let found = new.findings_of(name)?;
            findings::say(found.iter().filter(|finding| finding.left_out));
        }
        harm.extend(package_harm);
    }

    let by_package: Vec<&[Change]> = changes.chunk_by(|a, b| a.package == b.package).collect();
    if args.report.is_text() {
        output::data(|out| {
            for changes in &by_package {
                write_package(out, changes)?;
            }
            Ok(())
        })?;
    }
    let harm = args.report.print_with(harm, json!({"changes": changes}))?;
    if args.report.is_text() {
        let packages = wording::count(by_package.len(), "package");
        let tally = findings::tally(&harm);
        output::say(format_args!("{packages} changed: {tally}"));
    }
    Ok(output::status(harm.iter().any(Finding::is_error)))
}

/// `changes` are those of one package, and there is at least one.
fn write_package(out: &mut dyn Write, changes: &[Change]) -> io::Result<()> {
    writeln!(out, "{STRONG}{}{STRONG:#}", printable(&changes[0].package))?;
    for change in changes {
        writeln!(out, "  {}", line(change))?;
        // A whole package that comes or goes needs no list of its parts.
        if change.what == What::Package {
            break;
        }
    }
    writeln!(out)
}

fn line(change: &Change) -> String {
    let name = change.name.as_deref().unwrap_or("");
    let old = change.old.as_deref().unwrap_or("");
    let new = change.new.as_deref().unwrap_or("");
    let (sign, style) = match change.change {
        How::Added => ('+', GOOD),
        How::Removed => ('-', ERROR),
        How::Changed => ('~', WARNING),
    };
    let text = match (change.what, change.change) {
        (What::Package, _) => "the whole package".to_owned(),
        (What::DefaultChannel, _) => format!("default channel: {old} -> {new}"),
        (What::Channel, How::Removed) => format!("channel {name}, with head {old}"),
        (What::Channel, _) => format!("channel {name}, with head {new}"),
        (What::Head, _) => format!("head of {name}: {old} -> {new}"),
        (What::Edges, _) => format!("edges in {name}"),
        (What::Bundle, How::Changed) => {
            format!("{name}, changed in place: OLM will not reinstall it")
        }
        (What::Bundle, _) => name.to_owned(),
        (What::Deprecation, _) => format!(
            "deprecation of {}",
            change.name.as_ref().unwrap_or(&change.package)
        ),
    };
    format!("{style}{sign}{style:#} {}", printable(&text))
}
