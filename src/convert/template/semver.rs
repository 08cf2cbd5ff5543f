//! `olm.semver`: channels and edges follow from the versions of the bundles in each tier.

use std::collections::BTreeSet;

use anyhow::{bail, ensure};
use serde_json::{Value, json};

use super::{Pulled, field, render};
use crate::{
    catalog::{Bundle, Channel, Entry, Package, ValueExt},
    convert::fbc,
};

/// Least stable first.
const TIERS: [&str; 3] = ["candidate", "fast", "stable"];

fn tier_images<'a>(template: &'a Value, tier: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    field(field(template, tier), "bundles")
        .items()
        .iter()
        .map(|bundle| field(bundle, "image").text())
}

pub fn images(template: &Value) -> impl Iterator<Item = &str> {
    TIERS.iter().flat_map(|tier| tier_images(template, tier))
}

pub fn expand(template: &Value, pulled: &Pulled) -> anyhow::Result<Vec<Value>> {
    let packages: BTreeSet<&String> = pulled.values().map(|(package, _)| package).collect();
    let [name] = Vec::from_iter(packages)[..] else {
        bail!("its bundles must all be of one package, and there must be some")
    };
    let mut package = Package {
        name: name.clone(),
        ..Package::default()
    };
    add_channels(template, pulled, &mut package)?;
    let bundles = BTreeSet::from_iter(images(template))
        .into_iter()
        .filter_map(|image| pulled.get(image))
        .map(render);
    Ok(fbc::leading(&package).into_iter().chain(bundles).collect())
}

fn add_channels(template: &Value, pulled: &Pulled, package: &mut Package) -> anyhow::Result<()> {
    let flag = |key: &str| field(template, key) == true;
    let kinds = [
        ("major", flag("generateMajorChannels")),
        (
            "minor",
            flag("generateMinorChannels") || !flag("generateMajorChannels"),
        ),
    ];
    let kinds: Vec<&str> = kinds
        .into_iter()
        .filter(|(_, is_made)| *is_made)
        .map(|(kind, _)| kind)
        .collect();
    let last = kinds.last().copied().unwrap_or_default();
    let preferred = field(template, "defaultChannelTypePreference")
        .as_str()
        .unwrap_or(last);
    ensure!(
        kinds.contains(&preferred),
        "defaultChannelTypePreference is {}, but no such channels are generated",
        json!(preferred)
    );
    for tier in TIERS {
        let mut bundles: Vec<&Bundle> = tier_images(template, tier)
            .filter_map(|image| Some(&pulled.get(image)?.1))
            .collect();
        bundles.sort_by_key(|bundle| bundle.rank());
        bundles.dedup_by_key(|bundle| &bundle.image);
        if let Some([a, b]) = bundles
            .array_windows()
            .find(|[a, b]| a.version.cmp_precedence(&b.version).is_eq() && a.release == b.release)
        {
            bail!(
                "{} and {} have the same version, so they cannot be ordered",
                a.image,
                b.image
            );
        }
        for major in bundles.chunk_by(|a, b| a.version.major == b.version.major) {
            for (bundle, entry) in major.iter().zip(link(major)) {
                for kind in &kinds {
                    let minor = if *kind == "minor" {
                        format!(".{}", bundle.version.minor)
                    } else {
                        String::new()
                    };
                    let name = format!("{tier}-v{}{minor}", bundle.version.major);
                    if *kind == preferred {
                        package.default_channel = name.clone();
                    }
                    match package
                        .channels
                        .iter_mut()
                        .find(|channel| channel.name == name)
                    {
                        Some(channel) => channel.entries.push(entry.clone()),
                        None => package.channels.push(Channel {
                            name,
                            entries: vec![entry.clone()],
                            ..Channel::default()
                        }),
                    }
                }
            }
        }
    }
    Ok(())
}

/// Each minor's top version replaces the previous minor's, and skips the major's other lower versions.
fn link(major: &[&Bundle]) -> Vec<Entry> {
    let mut entries: Vec<Entry> = Vec::new();
    for minor in major.chunk_by(|a, b| a.version.minor == b.version.minor) {
        let replaces = entries
            .last()
            .map(|entry| entry.name.clone())
            .unwrap_or_default();
        entries.extend(minor.iter().map(|bundle| Entry {
            name: bundle.name.clone(),
            ..Entry::default()
        }));
        if let Some((top, lower)) = entries.split_last_mut() {
            top.skips = lower
                .iter()
                .map(|entry| entry.name.clone())
                .filter(|name| *name != replaces)
                .collect();
            top.skips.sort();
            top.replaces = replaces;
        }
    }
    entries
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::Origin;

    #[test]
    fn minor_channels_are_the_default_only_if_no_kind_is_asked_for() {
        let bundle = |version: &str| Bundle {
            image: version.into(),
            ..Bundle::new(version, version.parse().unwrap(), Origin::default())
        };
        let pulled: Pulled = ["1.0.0", "1.1.0", "1.1.1"]
            .map(|version| (version.into(), ("a".into(), bundle(version))))
            .into();
        let blobs = |major: bool| {
            let bundles: Value = pulled.keys().map(|image| json!({"image": image})).collect();
            expand(
                &json!({"schema": "olm.semver", "generateMajorChannels": major, "stable": {"bundles": bundles}}),
                &pulled,
            )
            .unwrap()
        };
        assert_eq!(
            (&blobs(false)[0]["defaultChannel"], blobs(false).len()),
            (&json!("stable-v1.1"), 6)
        );
        assert_eq!(
            (&blobs(true)[0]["defaultChannel"], blobs(true).len()),
            (&json!("stable-v1"), 5)
        );
        assert_eq!(
            blobs(true)[1]["entries"][2],
            json!({"name": "1.1.1", "replaces": "1.0.0", "skips": ["1.1.0"]})
        );
    }
}
