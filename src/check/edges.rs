//! Edges that OLM would ignore, or follow backwards.

use std::collections::{HashMap, HashSet};

use crate::catalog::{Bundle, Code, Edge, Entry, Finding, Package, Range, Version, suggest};

pub fn check(package: &Package, findings: &mut Vec<Finding>) {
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
            let found = found
                .into_iter()
                .flatten()
                .filter(|finding| seen.insert((finding.code, &entry.name, &entry.skip_range)));
            findings.extend(found.map(|finding| finding.in_bundle(&entry.name)));
        }
    }
}

/// `members` are the channel's bundles, lowest first.
fn skip_range(
    entry: &Entry,
    bundles: &HashMap<&str, &Bundle>,
    members: &[&Bundle],
    is_skipped: bool,
) -> Option<Finding> {
    let Entry {
        name,
        skip_range: text,
        ..
    } = entry;
    let finding = match Some(text).filter(|text| !text.is_empty())?.parse::<Range>() {
        Err(cause) => Finding::refusal(
            Code::InvalidSkipRange,
            format!("the skipRange of {name}, `{text}`, is not a valid range: {cause}"),
        )
        .help("write it as `>=1.0.0 <1.2.0`: OLM ignores this one, and opm refuses the package"),
        // OLM never upgrades to a skipped bundle.
        Ok(_) if is_skipped => return None,
        Ok(range) => {
            let own = &bundles.get(&**name)?.version;
            let later = &members
                [members.partition_point(|other| other.version.cmp_precedence(own).is_le())..];
            let covered: Vec<&str> = later
                .iter()
                .filter(|other| range.contains(&other.version))
                .map(|other| &*other.name)
                .collect();
            let Version {
                major,
                minor,
                patch,
                ..
            } = *own;
            let next = [
                (major, minor, patch.saturating_add(1)),
                (major, minor.saturating_add(1), 0),
                (major.saturating_add(1), 0, 0),
            ];
            let effect = match next
                .map(|(a, b, c)| Version::new(a, b, c))
                .into_iter()
                .find(|next| range.contains(next))
            {
                _ if !covered.is_empty() => {
                    format!("OLM may downgrade {} to it", suggest::list(covered))
                }
                next => format!("once there is a {}, OLM may downgrade that to it", next?),
            };
            let message =
                format!("the skipRange of {name}, `{text}`, covers later versions, so {effect}");
            Finding::warning(Code::SkipRangeTooWide, message)
                .help(format!("end the range with `<{own}`"))
        }
    };
    Some(finding.at(entry.origin_of(Edge::SkipRange)))
}

fn downgrade(entry: &Entry, bundles: &HashMap<&str, &Bundle>) -> Option<Finding> {
    let (own, older) = (bundles.get(&*entry.name)?, bundles.get(&*entry.replaces)?);
    // `1.0.0-1` often follows `1.0.0` as a rebuild, though SemVer ranks it lower.
    let numbers = |bundle: &Bundle| {
        (
            bundle.version.major,
            bundle.version.minor,
            bundle.version.patch,
        )
    };
    (numbers(older) > numbers(own)).then(|| {
        Finding::warning(Code::Downgrade, format!("{} replaces {}, which has a higher version", own.name, older.name))
            .help("OLM compares no versions and will follow this edge; correct it unless a rollback is meant")
            .at(entry.origin_of(Edge::Replaces))
    })
}
