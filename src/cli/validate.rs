//! `olmcat validate` prints every finding about a catalog.

use std::process::ExitCode;

use super::{
    findings::{self, Report},
    output,
    sources::{self, Sources},
    target::TargetFlags,
};
use crate::{check, finding::Severity, load::Request};

#[derive(clap::Args)]
pub struct Args {
    /// Also show notes: matters of style, and images that are not pinned by digest
    #[arg(long)]
    notes: bool,
    /// Exit 1 on warnings too
    #[arg(long)]
    strict: bool,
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
    let reported = args.report.print(found)?;
    if args.report.is_text() {
        let contents = index.totals.contents();
        let tally = findings::tally(&reported);
        output::say(format_args!("Checked {contents}: {tally}"));
    }
    let has_failed = reported.iter().any(|finding| match finding.severity {
        Severity::Error => true,
        Severity::Warning => args.strict,
        Severity::Note => false,
    });
    Ok(output::status(has_failed))
}
