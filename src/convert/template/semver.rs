//! `olm.semver`: the channels and edges follow from the versions of the bundles in each tier.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use super::{Error, Pulled, find, render};
use crate::{
    catalog::{Bundle, Channel, Entry, Package, Version, from_csv},
    convert::fbc,
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Semver {
    generate_major_channels: bool,
    generate_minor_channels: bool,
    default_channel_type_preference: Option<String>,
    candidate: Tier,
    fast: Tier,
    stable: Tier,
}

/// The bundles of one level of stability.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Tier {
    bundles: Vec<TierBundle>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TierBundle {
    image: String,
}

/// Whether a channel holds the bundles of one major version or of one minor version.
#[derive(Clone, Copy, PartialEq)]
enum ChannelType {
    Major,
    Minor,
}

impl ChannelType {
    fn name(self) -> &'static str {
        match self {
            Self::Major => "major",
            Self::Minor => "minor",
        }
    }

    fn channel_of(self, tier: &str, version: &Version) -> String {
        match self {
            Self::Major => format!("{tier}-v{}", version.major),
            Self::Minor => format!("{tier}-v{}.{}", version.major, version.minor),
        }
    }
}

impl Semver {
    pub fn images(&self) -> impl Iterator<Item = &str> {
        self.tiers().into_iter().flat_map(|(_, tier)| tier.images())
    }

    pub fn expand(&self, pulled: &Pulled) -> Result<Vec<Value>, Error> {
        let mut package = Package {
            name: only_package(pulled)?.to_owned(),
            ..Package::default()
        };
        self.add_channels(pulled, &mut package)?;
        describe_from_default_head(pulled, &mut package);

        let mut blobs = fbc::leading(&package);
        for image in BTreeSet::from_iter(self.images()) {
            let (package, bundle) = find(pulled, image)?;
            blobs.push(render(package, bundle));
        }
        Ok(blobs)
    }

    /// Each tier with its name. The least stable comes first.
    fn tiers(&self) -> [(&'static str, &Tier); 3] {
        [
            ("candidate", &self.candidate),
            ("fast", &self.fast),
            ("stable", &self.stable),
        ]
    }

    /// A template that asks for neither type gets minor channels.
    fn generated_types(&self) -> &'static [ChannelType] {
        match (self.generate_major_channels, self.generate_minor_channels) {
            (true, true) => &[ChannelType::Major, ChannelType::Minor],
            (true, false) => &[ChannelType::Major],
            (false, _) => &[ChannelType::Minor],
        }
    }

    /// The type of the default channel, which is minor if the template states none and has both.
    fn preferred_type(&self) -> Result<ChannelType, Error> {
        let generated = self.generated_types();
        match &self.default_channel_type_preference {
            None if generated.contains(&ChannelType::Minor) => Ok(ChannelType::Minor),
            None => Ok(ChannelType::Major),
            Some(preferred) => generated
                .iter()
                .copied()
                .find(|channel_type| channel_type.name() == preferred)
                .ok_or_else(|| Error::PreferenceNotGenerated {
                    preferred: preferred.clone(),
                }),
        }
    }

    fn add_channels(&self, pulled: &Pulled, package: &mut Package) -> Result<(), Error> {
        let preferred_type = self.preferred_type()?;
        for (tier_name, tier) in self.tiers() {
            let bundles = tier.sorted_bundles(pulled)?;
            for major in bundles.chunk_by(|a, b| a.version.major == b.version.major) {
                for (bundle, entry) in major.iter().zip(link(major)) {
                    for channel_type in self.generated_types() {
                        let channel = channel_type.channel_of(tier_name, &bundle.version);
                        add_entry(package, channel, entry.clone());
                    }
                }
            }
            // The last tier to get here is the most stable one that has bundles.
            if let Some(highest) = bundles.last() {
                package.default_channel = preferred_type.channel_of(tier_name, &highest.version);
            }
        }
        Ok(())
    }
}

impl Tier {
    fn images(&self) -> impl Iterator<Item = &str> {
        self.bundles.iter().map(|bundle| bundle.image.as_str())
    }

    /// The lowest version comes first. An image that is listed twice counts once.
    fn sorted_bundles<'a>(&self, pulled: &'a Pulled) -> Result<Vec<&'a Bundle>, Error> {
        let mut bundles = Vec::new();
        for image in self.images() {
            let (_, bundle) = find(pulled, image)?;
            bundles.push(bundle);
        }
        bundles.sort_by_key(|bundle| bundle.rank());
        bundles.dedup_by_key(|bundle| &bundle.image);
        for [first, second] in bundles.array_windows() {
            let has_same_version = first.version.cmp_precedence(&second.version).is_eq();
            if has_same_version && first.release == second.release {
                return Err(Error::SameVersion {
                    first: first.image.clone(),
                    second: second.image.clone(),
                });
            }
        }
        Ok(bundles)
    }
}

fn only_package(pulled: &Pulled) -> Result<&str, Error> {
    let mut packages = pulled.values().map(|(package, _)| package);
    match packages.next() {
        Some(first) if packages.all(|other| other == first) => Ok(first),
        _ => Err(Error::NotOnePackage),
    }
}

/// Gives the package the description and the icon of its default channel's head.
fn describe_from_default_head(pulled: &Pulled, package: &mut Package) {
    let default_channel = package.channel(&package.default_channel);
    let Some(head) = default_channel.and_then(|channel| channel.entries.last()) else {
        return;
    };
    let mut bundles = pulled.values().map(|(_, bundle)| bundle);
    let bundle = bundles.find(|bundle| bundle.name == head.name);
    if let Some(csv) = bundle.and_then(Bundle::csv) {
        package.description = csv.as_csv().value.spec.description.clone();
        package.icon = from_csv::icon(csv);
    }
}

fn add_entry(package: &mut Package, channel_name: String, entry: Entry) {
    let mut channels = package.channels.iter_mut();
    match channels.find(|channel| channel.name == channel_name) {
        Some(channel) => channel.entries.push(entry),
        None => package.channels.push(Channel {
            name: channel_name,
            entries: vec![entry],
            ..Channel::default()
        }),
    }
}

/// An entry for each of the sorted bundles of one major version. The highest of each minor version
/// replaces the highest of the minor before, and skips all the other lower versions.
fn link(major: &[&Bundle]) -> Vec<Entry> {
    let mut entries: Vec<Entry> = Vec::new();
    for minor in major.chunk_by(|a, b| a.version.minor == b.version.minor) {
        let replaced = entries.last().map(|entry| entry.name.clone());
        entries.extend(minor.iter().map(|bundle| Entry {
            name: bundle.name.clone(),
            ..Entry::default()
        }));
        if let Some((highest, lower)) = entries.split_last_mut() {
            highest.replaces = replaced.unwrap_or_default();
            let lower_names = lower.iter().map(|entry| entry.name.clone());
            highest.skips = lower_names
                .filter(|name| *name != highest.replaces)
                .collect();
            highest.skips.sort();
        }
    }
    entries
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{super::Template, *};
    use crate::{finding::Origin, json::Json};

    /// Expands a template with three stable bundles, each of which is named after its version.
    fn expanded(mut template: Value) -> Result<Vec<Value>, Error> {
        let mut pulled = Pulled::new();
        let mut listed = Vec::new();
        for version in ["1.1.0", "1.0.0", "1.1.1"] {
            let mut bundle = Bundle::new(version, version.parse().unwrap(), Origin::default());
            bundle.image = version.to_owned();
            pulled.insert(version.to_owned(), ("a".to_owned(), bundle));
            listed.push(json!({"image": version}));
        }
        template["schema"] = json!("olm.semver");
        template["stable"] = json!({"bundles": listed});
        Template::read(&Json::from(&template))
            .unwrap()
            .expand(&pulled)
    }

    #[test]
    fn minor_channels_are_made_if_no_type_is_asked_for() {
        let blobs = expanded(json!({})).unwrap();
        assert_eq!(blobs[0]["defaultChannel"], "stable-v1.1");
        assert_eq!(blobs.len(), 6);
    }

    #[test]
    fn a_major_channel_links_its_minor_versions() {
        let blobs = expanded(json!({"generateMajorChannels": true})).unwrap();
        assert_eq!(blobs[0]["defaultChannel"], "stable-v1");
        assert_eq!(blobs.len(), 5);
        assert_eq!(
            blobs[1]["entries"][2],
            json!({"name": "1.1.1", "replaces": "1.0.0", "skips": ["1.1.0"]})
        );
    }

    #[test]
    fn the_preferred_type_must_be_generated() {
        let mut template = json!({"defaultChannelTypePreference": "major"});
        let error = expanded(template.clone()).unwrap_err();
        assert!(matches!(error, Error::PreferenceNotGenerated { .. }));

        template["generateMajorChannels"] = json!(true);
        template["generateMinorChannels"] = json!(true);
        assert_eq!(
            expanded(template).unwrap()[0]["defaultChannel"],
            "stable-v1"
        );
    }
}
