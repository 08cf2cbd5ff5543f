//! `olm.template.substitutes`: a rebuilt bundle takes the place of its base in every channel.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Error, Pulled, basic::Entries, blob::Blob, find, render};
use crate::json::edit;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Substitutes {
    entries: Entries,
    substitutions: Vec<Substitution>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Substitution {
    /// In spite of its key, this is the image of the substitute.
    name: String,
    /// The name of the bundle whose place it takes.
    base: String,
}

/// The fields of a channel's entry that name bundles.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    name: String,
    replaces: Option<String>,
    skips: Option<Vec<String>>,
}

impl Substitutes {
    pub fn images(&self) -> impl Iterator<Item = &str> {
        let substitutes = self.substitutions.iter().map(Substitution::image);
        self.entries.images().chain(substitutes)
    }

    /// Applies the substitutions in order, so that one substitute may be the base of a later one.
    pub fn expand(&self, pulled: &Pulled) -> Result<Vec<Value>, Error> {
        let mut blobs = self.entries.complete(pulled)?;
        let mut images = HashSet::new();
        let mut bases = HashSet::new();
        for substitution in &self.substitutions {
            if !images.insert(substitution.image()) {
                let image = substitution.image().to_owned();
                return Err(Error::RepeatedSubstitute { image });
            }
            if !bases.insert(&substitution.base) {
                let base = substitution.base.clone();
                return Err(Error::RepeatedBase { base });
            }
            substitution.apply(&mut blobs, pulled)?;
        }
        Ok(blobs.iter().map(Blob::to_value).collect())
    }
}

impl Substitution {
    fn image(&self) -> &str {
        &self.name
    }

    fn apply(&self, blobs: &mut Vec<Blob>, pulled: &Pulled) -> Result<(), Error> {
        let image = self.name.clone();
        let base = self.base.clone();
        let (package, substitute) = find(pulled, &image)?;
        let Some(base_blob) = blobs.iter().find(|blob| blob.is_bundle(package, &base)) else {
            return Err(Error::UnknownBase {
                image,
                base,
                package: package.to_owned(),
            });
        };
        let Some(base_rank) = base_blob.rank() else {
            return Err(Error::BaseWithoutVersion { base });
        };
        if substitute.rank() <= base_rank {
            return Err(Error::SubstituteNotHigher { image, base });
        }

        for blob in blobs.iter_mut().filter(|blob| blob.is_channel_of(package)) {
            let mut channel = blob.to_value();
            take_over_edges(&mut channel, &base, &substitute.name);
            *blob = Blob::from(channel);
        }
        blobs.push(Blob::from(render(package, substitute)));
        Ok(())
    }
}

/// Gives the substitute the edges that lead to and from its base. The base stays in the channel and
/// is skipped, so that a cluster which runs it can still upgrade.
fn take_over_edges(channel: &mut Value, base: &str, substitute: &str) {
    let mut added = Vec::new();
    for (entry, written) in edit::items_as::<Entry>(channel, "/entries") {
        let old_skips = entry.skips.iter().flatten().map(String::as_str);
        let skips_ending_in = |last: &str| -> Value {
            let others = old_skips.clone().filter(|skipped| *skipped != base);
            let mut skips: Vec<&str> = others.collect();
            skips.push(last);
            skips.into()
        };
        if entry.name == base {
            let mut new_entry = json!({"name": substitute});
            for edge in ["replaces", "skips", "skipRange"] {
                if let Some(value) = edit::remove(written, edge) {
                    edit::set(&mut new_entry, edge, value);
                }
            }
            edit::set(&mut new_entry, "skips", skips_ending_in(base));
            added.push(new_entry);
        } else if entry.replaces.as_deref() == Some(base) {
            edit::set(written, "replaces", substitute);
            edit::set(written, "skips", skips_ending_in(base));
        } else if old_skips.clone().any(|skipped| skipped == base) {
            edit::set(written, "skips", skips_ending_in(substitute));
        }
    }
    if let Some(entries) = edit::list_at(channel, "/entries") {
        entries.extend(added);
    }
}

#[cfg(test)]
mod tests {
    use super::{super::Template, *};
    use crate::{
        catalog::{Bundle, Version},
        finding::Origin,
        json::Json,
    };

    fn bundle_blob(major: u64) -> Value {
        let version = format!("{major}.0.0");
        json!({
            "schema": "olm.bundle",
            "package": "a",
            "name": format!("v{major}"),
            "properties": [{"type": "olm.package", "value": {"version": version}}],
        })
    }

    /// The channel's entries after the image `rebuilt`, which is release 1 of version 2, has taken
    /// the place of each of the `bases`.
    fn substituted(bases: &[&str]) -> Result<Value, Error> {
        let channel = json!({
            "schema": "olm.channel",
            "package": "a",
            "entries": [
                {"name": "v1"},
                {"name": "v2", "replaces": "v1", "skipRange": "<2.0.0"},
                {"name": "v3", "replaces": "v2"},
                {"name": "v4", "replaces": "v3", "skips": ["v2"]},
            ],
        });
        let mut entries = vec![channel];
        entries.extend((1..=4).map(bundle_blob));
        let substitution = |base| json!({"name": "rebuilt", "base": base});
        let template = json!({
            "schema": "olm.template.substitutes",
            "entries": entries,
            "substitutions": bases.iter().map(substitution).collect::<Value>(),
        });

        let mut rebuilt = Bundle::new("v2-1", Version::new(2, 0, 0), Origin::default());
        rebuilt.release = "1".to_owned();
        let pulled = Pulled::from([("rebuilt".to_owned(), ("a".to_owned(), rebuilt))]);
        let template = Template::read(&Json::from(&template)).unwrap();
        let mut blobs = template.expand(&pulled)?;
        Ok(blobs[0]["entries"].take())
    }

    #[test]
    fn a_substitute_takes_over_the_edges_of_its_base() {
        let expected = json!([
            {"name": "v1"},
            {"name": "v2"},
            {"name": "v3", "replaces": "v2-1", "skips": ["v2"]},
            {"name": "v4", "replaces": "v3", "skips": ["v2-1"]},
            {"name": "v2-1", "replaces": "v1", "skipRange": "<2.0.0", "skips": ["v2"]},
        ]);
        assert_eq!(substituted(&["v2"]).unwrap(), expected);
    }

    #[test]
    fn a_substitution_that_cannot_hold_is_refused() {
        let message = |bases: &[&str]| substituted(bases).unwrap_err().to_string();
        assert_eq!(
            message(&["v3"]),
            "rebuilt must have a higher version or release than its base, v3"
        );
        assert_eq!(
            message(&["v9"]),
            "the base of rebuilt is \"v9\", which is no bundle of a"
        );
        assert_eq!(
            message(&["v2", "v1"]),
            "rebuilt is the substitute of two bundles"
        );
    }
}
