//! `olmcat validate` prints every finding about a catalog.

use std::{
    collections::{BTreeSet, HashSet},
    process::ExitCode,
};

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
    finding::{Code, Finding, Folded, Severity, fold},
    index::Totals,
    kube::{OpenShiftVersion, Target},
    load::Request,
    source::{
        git,
        releases::{Part, Split},
    },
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
    let mut checked = Checked::default();
    let parts = catalogs(args.sources.reading.split(&args.sources.sources)?, &target);
    for (part, target) in &parts {
        let find = |name| Since::find(name, &part.specs, &args.sources.reading.options());
        let since = match args.since.as_deref().map(find).transpose() {
            Err(error @ git::Error::NotAPath(_)) => {
                let message = format!("cannot use --since: {error}\n");
                let error = clap::Error::raw(ErrorKind::ArgumentConflict, message);
                return Ok(output::usage(&error, 2));
            }
            outcome => outcome.context("cannot use --since")?,
        };
        checked.add(args, part, target, since.as_ref())?;
    }
    let mut found = checked.findings;
    let older = wording::count(checked.older, "older finding");
    let about_older = args
        .since
        .as_ref()
        .filter(|_| checked.older > 0)
        .map(|name| format!("; left out {older}, already there at {name}"));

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
        let mut contents = checked.totals.contents();
        if !checked.releases.is_empty() {
            contents += &format!(", for OpenShift {}", wording::list_all(&checked.releases));
        }
        let tally = findings::tally(&reported);
        let summary = format!(
            "Checked {contents}: {tally}{}",
            about_older.unwrap_or_default()
        );
        output::say(output::printable(&summary));
    }
    let has_failed = reported.iter().any(|finding| match finding.severity {
        Severity::Error => true,
        Severity::Warning => args.strict,
        Severity::Note => false,
    });
    Ok(output::status(has_failed))
}

/// Each catalog among the sources, with the cluster that it is judged by. The catalog in a folder
/// that is named after a release is judged by that. If the flags name one of those releases, they
/// choose its folder, and if they name another, all are judged by that.
fn catalogs(mut split: Split, flags: &Target) -> Vec<(Part, Target)> {
    let is_chosen = |release: &OpenShiftVersion| Some(release.kubernetes()) == flags.kube_version;
    if split.releases.keys().any(is_chosen) {
        split.releases.retain(|release, _| is_chosen(release));
    }
    let with_target = |(release, part): (Option<OpenShiftVersion>, Part)| {
        let mut target = flags.clone();
        if flags.kube_version.is_none() || release.as_ref().is_some_and(is_chosen) {
            target.openshift = release;
            target.kube_version = release.map(OpenShiftVersion::kubernetes);
        }
        (part, target)
    };
    split.into_parts().into_iter().map(with_target).collect()
}

/// What the catalogs that have been checked add up to.
#[derive(Default)]
struct Checked {
    findings: Vec<Finding>,
    totals: Totals,
    /// How many findings `--since` has left out.
    older: usize,
    /// The OpenShift releases that came from the names of folders.
    releases: Vec<String>,
}

impl Checked {
    fn add(
        &mut self,
        args: &Args,
        part: &Part,
        target: &Target,
        since: Option<&Since>,
    ) -> anyhow::Result<()> {
        let check = check::Options {
            target: target.clone(),
            deep: true,
            notes: args.notes,
        };
        let request = Request {
            check,
            ..args.sources.reading.request_for(part)?
        };
        let index = sources::load(&request)?;
        let mut found = index.findings()?;
        found.retain(|finding| args.notes || finding.severity != Severity::Note);
        found.retain(|finding| !args.report.allows(finding));
        // A repository need not hold anything beside the catalogs of its releases.
        found.retain(|finding| finding.code != Code::EmptyCatalog || part.excluded.is_empty());
        if let Some(since) = since {
            let total = found.len();
            found = since.only_new(found, &request, &index);
            self.older += total - found.len();
        }
        // A source that is a part of each release's catalog would repeat its findings.
        let told: HashSet<String> = self.findings.iter().map(Finding::to_string).collect();
        found.retain(|finding| !told.contains(&finding.to_string()));
        self.findings.extend(found);
        self.totals += index.totals;
        let implied = target.openshift.filter(|_| !args.target.names_openshift());
        self.releases
            .extend(implied.map(|release| release.to_string()));
        Ok(())
    }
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
