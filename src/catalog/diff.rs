//! What changed between two states of a package, and whom that hurts.

use serde::Serialize;

use super::{Bundle, Channel, Code, Finding, Package, crd, graph::Resolver, suggest};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub package: String,
    pub what: What,
    pub change: How,
    /// Of the channel or the bundle.
    pub name: Option<String>,
    pub old: Option<String>,
    pub new: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum What {
    Package,
    DefaultChannel,
    Channel,
    /// Of a channel.
    Head,
    /// Of a channel, between the bundles that it kept.
    Edges,
    Bundle,
    Deprecation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum How {
    Added,
    Removed,
    Changed,
}

fn head(channel: &Channel) -> Option<&str> {
    channel.graph().head().map(|head| &*head.name)
}

/// A package that is absent is one that is not served. Both need their manifests.
pub fn changes(name: &str, old: &Package, new: &Package) -> Vec<Change> {
    let mut changes = Vec::new();
    let mut add = |what, change, thing: Option<&str>, [old, new]: [Option<&str>; 2]| {
        let [thing, old, new] = [thing, old, new].map(|text| text.map(str::to_owned));
        changes.push(Change {
            package: name.to_owned(),
            what,
            change,
            name: thing,
            old,
            new,
        });
    };
    match (old.is_served(), new.is_served()) {
        (false, true) => add(What::Package, How::Added, None, [None; 2]),
        (true, false) => add(What::Package, How::Removed, None, [None; 2]),
        _ if old.default_channel != new.default_channel => {
            add(
                What::DefaultChannel,
                How::Changed,
                None,
                [Some(&old.default_channel), Some(&new.default_channel)],
            );
        }
        _ => {}
    }
    let mut deprecations = vec![(None, &old.deprecation, &new.deprecation)];
    for channel in old
        .channels
        .iter()
        .filter(|channel| new.channel(&channel.name).is_none())
    {
        add(
            What::Channel,
            How::Removed,
            Some(&channel.name),
            [head(channel), None],
        );
    }
    for channel in &new.channels {
        let name = Some(&*channel.name);
        let Some(before) = old.channel(&channel.name) else {
            add(What::Channel, How::Added, name, [None, head(channel)]);
            continue;
        };
        if head(before) != head(channel) {
            add(
                What::Head,
                How::Changed,
                name,
                [head(before), head(channel)],
            );
        }
        if has_other_edges(old, before, new, channel) {
            add(What::Edges, How::Changed, name, [None; 2]);
        }
        deprecations.push((name, &before.deprecation, &channel.deprecation));
    }
    let (was, is) = (served(old), served(new));
    for bundle in old
        .bundles
        .iter()
        .filter(|bundle| !is.contains_key(&*bundle.name))
    {
        add(What::Bundle, How::Removed, Some(&bundle.name), [None; 2]);
    }
    for bundle in &new.bundles {
        match was.get(&*bundle.name) {
            None => add(What::Bundle, How::Added, Some(&bundle.name), [None; 2]),
            Some(before) if !before.installs_the_same(bundle) => {
                add(What::Bundle, How::Changed, Some(&bundle.name), [None; 2])
            }
            Some(_) => {}
        }
        deprecations.extend(was.get(&*bundle.name).map(|before| {
            (
                Some(&*bundle.name),
                &before.deprecation,
                &bundle.deprecation,
            )
        }));
    }
    for (thing, before, after) in deprecations
        .into_iter()
        .filter(|(_, before, after)| before != after)
    {
        let how = if before.is_none() {
            How::Added
        } else if after.is_none() {
            How::Removed
        } else {
            How::Changed
        };
        add(
            What::Deprecation,
            how,
            thing,
            [before.as_deref(), after.as_deref()],
        );
    }
    changes
}

fn served(package: &Package) -> std::collections::HashMap<&str, &Bundle> {
    package
        .bundles
        .iter()
        .map(|bundle| (&*bundle.name, bundle))
        .collect()
}

/// Looks only at bundles that both states hold: the others are changes of their own.
fn has_other_edges(old: &Package, before: &Channel, new: &Package, after: &Channel) -> bool {
    let edges = |channel: &Channel, other: &Package| {
        let other = served(other);
        let kept = channel
            .entries
            .iter()
            .filter(|entry| other.contains_key(&*entry.name));
        let edges = kept.map(|entry| {
            (
                entry.name.clone(),
                entry.replaces.clone(),
                entry.skips.iter().cloned().collect(),
                entry.skip_range.clone(),
            )
        });
        edges.collect::<std::collections::BTreeSet<(
            String,
            String,
            std::collections::BTreeSet<String>,
            String,
        )>>()
    };
    edges(before, new) != edges(after, old)
}

/// The ways in which `new` fails those who installed from `old`.
pub fn harm(old: &Package, new: &Package) -> Vec<Finding> {
    let (name, mut findings) = (&old.name, Vec::new());
    if old.is_served() && !new.is_served() {
        let finding = Finding::error(
            Code::PackageRemoved,
            format!(
                "package {name} is gone, so its Subscriptions stop resolving, and hold up their namespaces"
            ),
        );
        return vec![
            finding
                .help(
                    "keep it and deprecate it, or pass `--allow package-removed` if this is meant",
                )
                .in_package(name),
        ];
    }
    for before in &old.channels {
        match new.channel(&before.name) {
            Some(after) => findings.extend(
                stranded(old, before, new, after)
                    .into_iter()
                    .chain(dropped_versions(old, before, new, after)),
            ),
            None => findings.push(
                Finding::error(
                    Code::ChannelRemoved,
                    format!(
                        "channel {} of {name} is gone, so its Subscriptions stop resolving",
                        before.name
                    ),
                )
                .help(
                    "keep it and deprecate it, or pass `--allow channel-removed` if this is meant",
                ),
            ),
        }
    }
    // Channels often share a head.
    let mut seen = std::collections::HashSet::new();
    findings.retain(|finding| seen.insert(finding.message.clone()));
    findings
        .into_iter()
        .map(|finding| finding.in_package(name))
        .collect()
}

fn stranded(old: &Package, before: &Channel, new: &Package, after: &Channel) -> Option<Finding> {
    let (was, is, graph) = (
        Resolver::new(old, before),
        Resolver::new(new, after),
        before.graph(),
    );
    let members = old
        .bundles
        .iter()
        .filter(|bundle| graph.entry(&bundle.name).is_some());
    // One that had no way up before is not hurt by this change.
    let hurt = members.filter(|bundle| {
        was.reaches_head(&bundle.name, Some(&bundle.version))
            && !is.reaches_head(&bundle.name, Some(&bundle.version))
    });
    let hurt: Vec<&Bundle> = hurt.collect();
    let (lowest, highest, top) = (hurt.first()?, hurt.last()?, after.graph().head()?);
    let names = suggest::list(hurt.iter().map(|bundle| &bundle.name));
    let message = format!(
        "in channel {} of {}, nothing leads from {names} to the new head, {}",
        after.name, old.name, top.name
    );
    let help = format!(
        "have {} skip what was removed, or give it the skipRange `>={} <={}`",
        top.name, lowest.version, highest.version
    );
    Some(
        Finding::error(Code::Stranded, message)
            .help(help)
            .at(top.origin.clone()),
    )
}

fn dropped_versions(
    old: &Package,
    before: &Channel,
    new: &Package,
    after: &Channel,
) -> Vec<Finding> {
    let Some(top) = after
        .graph()
        .head()
        .filter(|top| head(before) != Some(&top.name))
    else {
        return Vec::new();
    };
    let Some(bundle) = new.bundle(&top.name) else {
        return Vec::new();
    };
    // The predecessor that it names, or else the old head, which then comes straight to it.
    let predecessor = new
        .bundle(&top.replaces)
        .or_else(|| old.bundle(&top.replaces))
        .or_else(|| old.bundle(head(before)?));
    let mut findings = Vec::new();
    for (predecessor, was) in predecessor.into_iter().flat_map(|older| {
        older
            .manifests
            .iter()
            .filter(|manifest| manifest.is_crd())
            .map(move |crd| (older, crd))
    }) {
        let Some(is) = bundle
            .manifests
            .iter()
            .find(|manifest| manifest.is_crd() && manifest.name() == was.name())
        else {
            continue;
        };
        let kept = crd::versions(is.outline());
        for lost in crd::versions(was.outline()).iter().filter(|version| {
            version.storage && kept.iter().all(|other| other.name != version.name)
        }) {
            let message = format!(
                "{} drops version {} of {}, which {} stores, so OLM refuses the upgrade",
                bundle.name,
                lost.name,
                is.name(),
                predecessor.name
            );
            let finding = Finding::error(Code::StoredVersionDropped, message)
                .help("keep that version in the CRD, with `served: false`, until its objects are migrated");
            findings.push(finding.at(is.origin.clone()).in_bundle(&bundle.name));
        }
    }
    findings
}
