//! Edges that OLM would ignore, or follow backwards.

use std::collections::{HashMap, HashSet};

use super::Options;
use crate::{
    catalog::{Bundle, Edge, Entry, Package, Range, Version},
    finding::{Code, Finding},
    wording,
};

pub fn check_package(package: &Package, _: &Options, findings: &mut Vec<Finding>) {
    let bundles = package.bundles_by_name();
    let mut seen = HashSet::new();
    for channel in package.all_channels() {
        let mut members: Vec<&Bundle> = channel
            .entries
            .iter()
            .filter_map(|entry| bundles.get(&*entry.name).copied())
            .collect();
        members.sort_by(|a, b| a.version.cmp_precedence(&b.version));
        let graph = channel.graph();
        for entry in &channel.entries {
            let found = [
                skip_range(entry, &bundles, &members, graph.is_skipped(&entry.name)),
                downgrade(entry, &bundles),
            ];
            // A CSV's edge is the same in each of its channels.
            let found = found.into_iter().flatten().filter(|finding| {
                seen.insert((finding.code.clone(), &entry.name, &entry.skip_range))
            });
            findings.extend(
                found.map(|finding| finding.in_channel(&channel.name).in_bundle(&entry.name)),
            );
        }
    }
}

/// `members` are the channel's bundles, with the lowest version first.
fn skip_range(
    entry: &Entry,
    bundles: &HashMap<&str, &Bundle>,
    members: &[&Bundle],
    is_skipped: bool,
) -> Option<Finding> {
    let name = &entry.name;
    let text = &entry.skip_range;
    if text.is_empty() {
        return None;
    }
    let finding = match text.parse::<Range>() {
        Err(cause) => {
            let message =
                format!("the skipRange of {name}, `{text}`, is not a valid range: {cause}");
            Finding::fatal_to_opm(Code::InvalidSkipRange, message).help(
                "write it as `>=1.0.0 <1.2.0`: OLM ignores this one, and opm refuses the package",
            )
        }
        Ok(range) if range.is_empty() => {
            let message = format!(
                "no version can meet the skipRange of {name}, `{text}`, so it upgrades nothing"
            );
            Finding::warning(Code::EmptySkipRange, message).help(
                "write the lower bound first, as in `>=1.0.0 <1.2.0`, and join alternatives with `||`",
            )
        }
        // OLM never upgrades to a skipped bundle.
        Ok(_) if is_skipped => return None,
        Ok(range) => {
            let own = &bundles.get(&**name)?.version;
            let effect = downgrade_by_range(own, &range, members)?;
            let message =
                format!("the skipRange of {name}, `{text}`, covers later versions, so {effect}");
            Finding::warning(Code::SkipRangeTooWide, message)
                .help(format!("end the range with `<{own}`"))
        }
    };
    Some(finding.at(entry.origin_of(Edge::SkipRange)))
}

/// Says which later version OLM may replace with `own`, if the range covers one now or soon.
fn downgrade_by_range(own: &Version, range: &Range, members: &[&Bundle]) -> Option<String> {
    let first_later = members.partition_point(|other| other.version.cmp_precedence(own).is_le());
    let covered: Vec<&str> = members[first_later..]
        .iter()
        .filter(|other| range.contains(&other.version))
        .map(|other| &*other.name)
        .collect();
    if !covered.is_empty() {
        return Some(format!(
            "OLM may downgrade {} to it",
            wording::list(covered)
        ));
    }
    let next_versions = [
        Version::new(own.major, own.minor, own.patch.saturating_add(1)),
        Version::new(own.major, own.minor.saturating_add(1), 0),
        Version::new(own.major.saturating_add(1), 0, 0),
    ];
    let next = next_versions.iter().find(|next| range.contains(next))?;
    Some(format!(
        "once there is a {next}, OLM may downgrade that to it"
    ))
}

fn downgrade(entry: &Entry, bundles: &HashMap<&str, &Bundle>) -> Option<Finding> {
    let own = bundles.get(&*entry.name)?;
    let older = bundles.get(&*entry.replaces)?;
    // `1.0.0-1` often follows `1.0.0` as a rebuild, though SemVer ranks it lower.
    let numbers = |bundle: &Bundle| {
        (
            bundle.version.major,
            bundle.version.minor,
            bundle.version.patch,
        )
    };
    if numbers(older) <= numbers(own) {
        return None;
    }
    let message = format!(
        "{} replaces {}, which has a higher version",
        own.name, older.name
    );
    let help =
        "OLM compares no versions and will follow this edge; correct it unless a rollback is meant";
    let finding = Finding::warning(Code::Downgrade, message).help(help);
    Some(finding.at(entry.origin_of(Edge::Replaces)))
}
