//! `olmcat diff` prints what has changed between two catalogs, and fails if that hurts someone.

use std::{
    collections::{BTreeMap, BTreeSet},
    process::ExitCode,
    sync::Arc,
};

use anyhow::Context;
use clap::error::ErrorKind;
use serde::Serialize;
use serde_json::json;

use super::{
    catalogs,
    findings::{self, Report},
    outline::{Outline, Sign},
    output,
    sources::{self, Reading},
    target::OlmFlags,
};
use crate::{
    catalog::Edge,
    diff::{Change, How, Upgrade, What},
    finding::Finding,
    index::Index,
    kube::{Olm, OpenShiftVersion, Target},
    load::{self, Build, Comparison, OpenCatalog},
    source::{
        Spec, git,
        releases::{Part, Split},
    },
    wording,
};

#[derive(clap::Args)]
#[command(
    override_usage = "olmcat diff [OPTIONS] <OLD> <NEW>\n       olmcat diff [OPTIONS] --since <GIT_REF> <SOURCE>..."
)]
pub struct Args {
    /// The catalog as it is published, and the one that is to replace it. With --since, only the latter
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<Spec>,
    /// Compare the sources with what they were at this git revision
    #[arg(long, value_name = "GIT_REF")]
    since: Option<String>,
    /// Pull the images of the bundles of each new upgrade, if the catalog does not hold their objects
    #[arg(long)]
    pull: bool,
    #[command(flatten)]
    report: Report,
    #[command(flatten)]
    olm: OlmFlags,
    #[command(flatten)]
    reading: Reading,
}

type Release = Option<OpenShiftVersion>;
/// An old catalog and a new one. A side that does not exist is `None`.
type Pair = (Option<Part>, Option<Part>);

/// A change or an upgrade in JSON, with the OpenShift release of its catalog if that has one.
#[derive(Serialize)]
struct ForRelease<'a, T> {
    #[serde(flatten)]
    item: &'a T,
    #[serde(skip_serializing_if = "Option::is_none")]
    openshift: Option<String>,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let usage = |message: String| {
        Ok(output::usage(
            &clap::Error::raw(ErrorKind::ArgumentConflict, message + "\n"),
            2,
        ))
    };
    let checkout = match args
        .since
        .as_deref()
        .map(|name| git::Revision::find(&args.sources, name, &args.reading.options()))
        .transpose()
    {
        Err(error @ git::Error::NotAPath(_)) => {
            return usage(format!("cannot use --since: {error}"));
        }
        found => found
            .context("cannot use --since")?
            .map(|revision| revision.check_out(&args.reading.options()))
            .transpose()?,
    };
    let (old, new) = match (&checkout, &args.sources[..]) {
        (Some(checkout), sources) => (&checkout.specs[..], sources),
        (None, sources @ [_, _]) => sources.split_at(1),
        (None, _) => {
            return usage("name two sources, the old and the new, or give --since".to_owned());
        }
    };
    let mut comparisons = Vec::new();
    let pairs = match pairs(
        args.reading.split(old)?,
        args.reading.split(new)?,
        checkout.is_some(),
    ) {
        Ok(pairs) => pairs,
        Err(message) => return usage(message),
    };
    for (release, (old, new)) in &pairs {
        comparisons.push((
            *release,
            args.compare(old.as_ref(), new.as_ref(), *release, pairs.len() == 1)?,
        ));
    }

    let mut outline = Outline::default();
    let (mut changes, mut upgrades, mut found) = (Vec::new(), Vec::new(), Vec::new());
    let mut packages = BTreeSet::new();
    for (release, comparison) in &comparisons {
        let openshift = || release.map(|release| release.to_string());
        findings::say(&comparison.losses);
        changes.extend(comparison.changes.iter().map(|item| ForRelease {
            item,
            openshift: openshift(),
        }));
        upgrades.extend(comparison.upgrades.iter().map(|item| ForRelease {
            item,
            openshift: openshift(),
        }));
        found.extend(
            comparison
                .findings
                .iter()
                .map(|finding| for_release(finding, *release)),
        );
        for changes in comparison.changes.chunk_by(|a, b| a.package == b.package) {
            packages.insert(&changes[0].package);
            add_package(
                &mut outline,
                *release,
                changes,
                &comparison.upgrades,
                args.olm.target().olm,
            );
        }
    }
    let data = json!({"changes": changes, "upgrades": upgrades});
    let reported = args.report.print_with(found, data, &outline)?;
    if args.report.is_text() {
        let packages = wording::count(packages.len(), "package");
        let tally = findings::tally(&reported);
        output::say(format_args!("{packages} changed: {tally}"));
    }
    Ok(output::status(reported.iter().any(Finding::is_error)))
}

/// The catalogs to compare, or why the two sides do not match. Two states of one folder always do.
fn pairs(old: Split, new: Split, is_one_folder: bool) -> Result<BTreeMap<Release, Pair>, String> {
    let shares_release = old
        .releases
        .keys()
        .any(|release| new.releases.contains_key(release));
    // The catalog of one release may be compared with an index, or with that of another release.
    if !is_one_folder && !shares_release {
        let only = |side| catalogs::choose(side, None).map_err(|error| error.to_string());
        return Ok(BTreeMap::from([(
            None,
            (Some(only(&old)?), Some(only(&new)?)),
        )]));
    }
    let (mut before, mut after) = (old.into_parts(), new.into_parts());
    let releases: BTreeSet<Release> = before.keys().chain(after.keys()).copied().collect();
    let pair = |release| (release, (before.remove(&release), after.remove(&release)));
    Ok(releases.into_iter().map(pair).collect())
}

impl Args {
    fn compare(
        &self,
        old: Option<&Part>,
        new: Option<&Part>,
        release: Release,
        is_alone: bool,
    ) -> anyhow::Result<Comparison> {
        let target = Target {
            openshift: release,
            kube_version: release.map(OpenShiftVersion::kubernetes),
            ..self.olm.target()
        };
        let request = new.map(|part| self.reading.request_for(part)).transpose()?;
        let new = request.as_ref().map(sources::load).transpose()?;
        let load_old = |part| -> anyhow::Result<Arc<Index>> {
            let request = self.reading.request_for(part)?;
            // Copies from git have the labels of their originals, so an unchanged package is read only once.
            let previous = new.as_ref().filter(|_| self.since.is_some());
            Ok(sources::run(Build {
                previous,
                ..Build::new(&request)
            })?
            .index)
        };
        let old = old.map(load_old).transpose()?;
        // A source that holds nothing is most likely a wrong path.
        if is_alone && let Some(given) = if self.since.is_some() { &new } else { &old } {
            load::refuse_empty(given)?;
        }
        Ok(load::with_workers(|| {
            let sources = request
                .as_ref()
                .map(|request| OpenCatalog::open(request, self.pull))
                .transpose()?;
            load::compare(old.as_deref(), new.as_deref(), sources.as_ref(), &target)
        })??)
    }
}

/// A finding without a file would not tell which catalog it is about.
fn for_release(finding: &Finding, release: Release) -> Finding {
    let mut finding = finding.clone();
    if let Some(release) = release.filter(|_| finding.origin.is_none()) {
        finding.message = format!("for OpenShift {release}, {}", finding.message);
    }
    finding
}

/// `changes` are those of one package, and there is at least one.
fn add_package(
    outline: &mut Outline,
    release: Release,
    changes: &[Change],
    upgrades: &[Upgrade],
    olm: Olm,
) {
    let package = &changes[0].package;
    let suffix = release.map_or(String::new(), |release| format!(" (OpenShift {release})"));
    outline.add(0, Sign::Heading, format!("{package}{suffix}"));
    for change in changes {
        outline.add(1, sign(change.change), line(change, olm));
        // A whole package that comes or goes needs no list of its parts.
        if change.what == What::Package {
            return;
        }
    }
    let mut shown = BTreeSet::new();
    for upgrade in upgrades
        .iter()
        .filter(|upgrade| upgrade.package == *package)
    {
        let Upgrade { channel, to, .. } = upgrade;
        let via = match upgrade.via {
            Edge::Replaces => "replaces",
            Edge::Skips => "skips",
            Edge::SkipRange => "skipRange",
        };
        let from = wording::few(&upgrade.from, "and");
        outline.add(
            1,
            sign(upgrade.change),
            format!("upgrade in {channel}: {from} -> {to} ({via})"),
        );
        // Channels often share an upgrade, and its rights are shown only once.
        if let Some(rights) = upgrade
            .rights
            .as_ref()
            .filter(|_| shown.insert((&upgrade.from[0], to)))
        {
            outline.add_rights(2, rights, "in the namespaces that it watches");
        }
    }
}

fn sign(how: How) -> Sign {
    match how {
        How::Added => Sign::Added,
        How::Removed => Sign::Removed,
        How::Changed => Sign::Changed,
    }
}

fn line(change: &Change, olm: Olm) -> String {
    let name = change.name.as_deref().unwrap_or("");
    let old = change.old.as_deref().unwrap_or("");
    let new = change.new.as_deref().unwrap_or("");
    match (change.what, change.change) {
        (What::Package, _) => "the whole package".to_owned(),
        (What::DefaultChannel, _) => format!("default channel: {old} -> {new}"),
        (What::Channel, How::Removed) => format!("channel {name}, with head {old}"),
        (What::Channel, _) => format!("channel {name}, with head {new}"),
        (What::Head, _) => format!("head of {name}: {old} -> {new}"),
        (What::Edges, _) => format!("edges in {name}"),
        (What::Bundle, How::Changed) if olm == Olm::V1 => {
            format!("{name}, changed in place: OLM v1 applies it again")
        }
        (What::Bundle, How::Changed) => {
            format!("{name}, changed in place: OLM will not reinstall it")
        }
        (What::Bundle, _) => name.to_owned(),
        (What::Deprecation, _) => format!(
            "deprecation of {}",
            change.name.as_ref().unwrap_or(&change.package)
        ),
    }
}
