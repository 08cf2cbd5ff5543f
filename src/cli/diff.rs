//! `olmcat diff`

use std::{collections::BTreeSet, process::ExitCode};

use serde_json::json;

use super::{
    findings::{self, Report},
    output::{self, ERROR, GOOD, STRONG, WARNING, printable},
    sources::{self, Reading},
};
use crate::{
    catalog::{
        Finding,
        diff::{self, Change, How, What},
        suggest,
    },
    source::Spec,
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
    let load = |spec: &Spec| sources::load(&args.reading.request(std::slice::from_ref(spec))?);
    let (old, new) = (load(&args.old)?, load(&args.new)?);
    sources::refuse_empty(&old)?;
    let (before, after) = (old.digests()?, new.digests()?);
    let (mut changes, mut harm) = (Vec::new(), Vec::new());
    for name in before
        .keys()
        .chain(after.keys())
        .filter(|name| before.get(*name) != after.get(*name))
        .collect::<BTreeSet<_>>()
    {
        let (was, is) = (old.package_or_empty(name)?, new.package_or_empty(name)?);
        changes.extend(diff::changes(name, &was, &is));
        let own = diff::harm(&was, &is);
        // What was left out of NEW is then the likely cause.
        if !own.is_empty() {
            findings::say(
                new.findings_of(name)?
                    .iter()
                    .filter(|finding| finding.left_out),
            );
        }
        harm.extend(own);
    }
    if args.report.is_text() {
        output::data(|out| {
            for same in changes.chunk_by(|a, b| a.package == b.package) {
                writeln!(out, "{STRONG}{}{STRONG:#}", printable(&same[0].package))?;
                // A whole package that comes or goes needs no list of its parts.
                let shown = if same[0].what == What::Package {
                    &same[..1]
                } else {
                    same
                };
                shown
                    .iter()
                    .try_for_each(|change| writeln!(out, "  {}", line(change)))?;
                writeln!(out)?;
            }
            Ok(())
        })?;
    }
    let harm = args.report.print_with(harm, json!({"changes": changes}))?;
    if args.report.is_text() {
        let packages = changes.chunk_by(|a, b| a.package == b.package).count();
        output::say(format_args!(
            "{} changed: {}",
            suggest::count(packages, "package"),
            findings::tally(&harm)
        ));
    }
    Ok(output::status(harm.iter().any(Finding::is_error)))
}

fn line(change: &Change) -> String {
    let [name, old, new] =
        [&change.name, &change.old, &change.new].map(|text| text.as_deref().unwrap_or_default());
    let (sign, style) = match change.change {
        How::Added => ('+', GOOD),
        How::Removed => ('-', ERROR),
        How::Changed => ('~', WARNING),
    };
    let text = match (change.what, change.change) {
        (What::Package, _) => "the whole package".to_owned(),
        (What::DefaultChannel, _) => format!("default channel: {old} -> {new}"),
        (What::Channel, _) => format!("channel {name}, with head {old}{new}"),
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
