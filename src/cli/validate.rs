//! `olmcat validate`

use std::process::ExitCode;

use super::{
    findings::{self, Report},
    output,
    sources::{self, Sources},
};
use crate::{
    catalog::{Severity, kube::KubeVersion},
    check,
    load::Request,
};

#[derive(clap::Args)]
pub struct Args {
    /// Report what this Kubernetes release cannot install
    #[arg(long, value_name = "X.Y")]
    kube_version: Option<KubeVersion>,
    /// Report what OLM v1 would refuse
    #[arg(long)]
    olm_v1: bool,
    /// Also show notes: matters of style, and images that are not pinned by digest
    #[arg(long)]
    notes: bool,
    /// Exit 1 on warnings too
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    report: Report,
    #[command(flatten)]
    sources: Sources,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let check = check::Options {
        kube_version: args.kube_version,
        olm_v1: args.olm_v1,
        notes: args.notes,
    };
    let index = sources::load(&Request {
        check,
        ..args.sources.request()?
    })?;
    let mut all = index.findings()?;
    all.retain(|finding| args.notes || finding.severity != Severity::Note);
    let all = args.report.print(all)?;
    if args.report.is_text() {
        output::say(format_args!(
            "Checked {}: {}",
            sources::contents(&index),
            findings::tally(&all)
        ));
    }
    let worst = if args.strict {
        Severity::Warning
    } else {
        Severity::Error
    };
    Ok(output::status(
        all.iter().any(|finding| finding.severity <= worst),
    ))
}
