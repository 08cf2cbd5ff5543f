//! `olmcat validate` prints every finding about a catalog.

use std::{collections::BTreeSet, process::ExitCode};

use anyhow::Context;
use clap::error::ErrorKind;

use super::{
    findings::{self, Report},
    output,
    since::Since,
    sources::{self, Sources},
    target::TargetFlags,
};
use crate::{
    check,
    finding::{Finding, Folded, Severity, fold},
    load::Request,
    source::git,
    wording,
};

#[derive(clap::Args)]
pub struct Args {
    /// Also show notes: matters of style, and images that are not pinned by digest
    #[arg(long)]
    notes: bool,
    /// Exit 1 on warnings too
    #[arg(long)]
    strict: bool,
    /// Also show warnings and notes about old bundles, which no cluster still installs or passes through
    #[arg(long)]
    all: bool,
    /// Report only what is new since this git revision
    #[arg(long, value_name = "GIT_REF")]
    since: Option<String>,
    #[command(flatten)]
    report: Report,
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    sources: Sources,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let target = match args.target.target() {
        Ok(target) => target,
        Err(error) => return Ok(output::usage(&error, 2)),
    };
    let find = |name| Since::find(name, &args.sources.sources);
    let since = match args.since.as_deref().map(find).transpose() {
        Err(error @ git::Error::NotAPath(_)) => {
            let message = format!("cannot use --since: {error}\n");
            let error = clap::Error::raw(ErrorKind::ArgumentConflict, message);
            return Ok(output::usage(&error, 2));
        }
        outcome => outcome.context("cannot use --since")?,
    };
    let check = check::Options {
        target,
        deep: true,
        notes: args.notes,
    };
    let request = Request {
        check,
        ..args.sources.request()?
    };
    let index = sources::load(&request)?;
    let mut found = index.findings()?;
    found.retain(|finding| args.notes || finding.severity != Severity::Note);
    found.retain(|finding| !args.report.allows(finding));

    let mut about_older = String::new();
    if let Some(since) = &since {
        let total = found.len();
        found = since.only_new(found, &request, &index);
        let older = wording::count(total - found.len(), "older finding");
        about_older = format!("; left out {older}, already there at {}", since.name);
    }
    // With --strict the warnings fail the run, so the user has to see them.
    let shows_all = args.all || args.strict || !args.report.is_text();
    let unshown = if shows_all {
        Vec::new()
    } else {
        take_about_old_bundles(&mut found)
    };

    let reported = args.report.print(found)?;
    if args.report.is_text() {
        if !unshown.is_empty() {
            output::say(output::printable(&describe_unshown(&unshown)));
        }
        let contents = index.totals.contents();
        let tally = findings::tally(&reported);
        let summary = format!("Checked {contents}: {tally}{about_older}");
        output::say(output::printable(&summary));
    }
    let has_failed = reported.iter().any(|finding| match finding.severity {
        Severity::Error => true,
        Severity::Warning => args.strict,
        Severity::Note => false,
    });
    Ok(output::status(has_failed))
}

/// Takes out each fault that only old bundles have. One that a current bundle shares stays whole.
fn take_about_old_bundles(found: &mut Vec<Finding>) -> Vec<Finding> {
    let (old, current): (Vec<_>, Vec<_>) = fold(&*found)
        .into_iter()
        .partition(Folded::is_about_old_bundles);
    let unfold = |groups: &[Folded]| groups.iter().flat_map(Folded::all).cloned().collect();
    let (old, current) = (unfold(&old), unfold(&current));
    *found = current;
    old
}

fn describe_unshown(unshown: &[Finding]) -> String {
    let codes: BTreeSet<String> = unshown.iter().map(|one| one.code.to_string()).collect();
    format!(
        "Not shown: {} ({}), about old bundles that no cluster still installs or passes through; --all shows them",
        findings::count(unshown, &[]),
        Vec::from_iter(codes).join(", ")
    )
}
