//! `olm.template.substitutes`: a rebuilt bundle takes the place of its base in every channel.

use std::collections::HashSet;

use anyhow::{Context, ensure};
use serde_json::{Value, json};

use super::{Pulled, field, render};
use crate::{
    catalog::{Rank, ValueExt, property, schema},
    convert::{mapping_at, mappings_in},
};

/// Each substitute's image, and the name of its base.
fn substitutions(template: &Value) -> impl Iterator<Item = (&str, &str)> {
    field(template, "substitutions")
        .items()
        .iter()
        .map(|pair| (field(pair, "name").text(), field(pair, "base").text()))
}

pub fn images(template: &Value) -> impl Iterator<Item = &str> {
    substitutions(template).map(|(image, _)| image)
}

pub fn expand(
    template: &Value,
    pulled: &Pulled,
    mut blobs: Vec<Value>,
) -> anyhow::Result<Vec<Value>> {
    let (mut images, mut bases) = (HashSet::new(), HashSet::new());
    for (image, base) in substitutions(template) {
        ensure!(
            images.insert(image),
            "{image} is the substitute of two bundles"
        );
        ensure!(
            bases.insert(base),
            "{base} has two substitutes; make the first the base of the second"
        );
        let substitute @ (package, bundle) = pulled
            .get(image)
            .with_context(|| format!("{image} was not pulled"))?;
        let is_own =
            |blob: &Value, schema: &str| blob["schema"] == schema && blob["package"] == **package;
        let old = (blobs
            .iter()
            .find(|blob| is_own(blob, schema::BUNDLE) && blob["name"] == base))
        .with_context(|| {
            format!(
                "the base of {image} is {}, which is no bundle of {package}",
                json!(base)
            )
        })?;
        ensure!(
            rank(old).with_context(|| format!("{base} states no version"))? < bundle.rank(),
            "{image} must have a higher version or release than its base, {base}"
        );
        for channel in blobs
            .iter_mut()
            .filter(|blob| is_own(blob, schema::CHANNEL))
        {
            take_over(channel, base, &bundle.name);
        }
        blobs.push(render(substitute));
    }
    Ok(blobs)
}

fn rank(bundle: &Value) -> Option<Rank> {
    let own = &bundle["properties"]
        .items()
        .iter()
        .find(|found| found["type"] == property::PACKAGE)?["value"];
    Some(Rank::new(
        &own["version"].text().parse().ok()?,
        own["release"].text(),
    ))
}

/// The substitute gets the base's edges in both directions. Whoever runs the base keeps a way up.
fn take_over(channel: &mut Value, base: &str, substitute: &str) {
    let skip = |entry: &mut Value, name: &str| {
        let others = entry["skips"]
            .items()
            .iter()
            .filter(|skipped| *skipped != base)
            .cloned();
        entry["skips"] = others.chain([name.into()]).collect();
    };
    let mut added = Vec::new();
    for entry in mappings_in(channel, "/entries") {
        if entry["name"] == base {
            let mut own = json!({"name": substitute});
            let edges = ["replaces", "skips", "skipRange"]
                .map(|edge| mapping_at(entry, &[]).shift_remove_entry(edge));
            mapping_at(&mut own, &[]).extend(edges.into_iter().flatten());
            skip(&mut own, base);
            added.push(own);
        } else if entry["replaces"] == base {
            entry["replaces"] = substitute.into();
            skip(entry, base);
        } else if entry["skips"].items().contains(&base.into()) {
            skip(entry, substitute);
        }
    }
    if let Some(Value::Array(entries)) = channel.get_mut("entries") {
        entries.extend(added);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::{Bundle, Origin, Version};

    /// The channel's entries afterwards. The image `rebuilt` is release 1 of version 2.
    fn substituted(substitutions: Value) -> anyhow::Result<Value> {
        let bundle = |major: u64| {
            let own = json!({"type": "olm.package", "value": {"version": format!("{major}.0.0")}});
            json!({"schema": "olm.bundle", "package": "a", "name": format!("v{major}"), "properties": [own]})
        };
        let entries = json!([
            {"name": "v1"},
            {"name": "v2", "replaces": "v1", "skipRange": "<2.0.0"},
            {"name": "v3", "replaces": "v2"},
            {"name": "v4", "replaces": "v3", "skips": ["v2"]},
        ]);
        let blobs = [json!({"schema": "olm.channel", "package": "a", "entries": entries})];
        let rebuilt = Bundle {
            release: "1".into(),
            ..Bundle::new("v2-1", Version::new(2, 0, 0), Origin::default())
        };
        let pulled = Pulled::from([("rebuilt".into(), ("a".into(), rebuilt))]);
        let blobs = blobs.into_iter().chain((1..=4).map(bundle)).collect();
        Ok(expand(&json!({"substitutions": substitutions}), &pulled, blobs)?[0]["entries"].take())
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
        assert_eq!(
            substituted(json!([{"name": "rebuilt", "base": "v2"}])).unwrap(),
            expected
        );
    }

    #[test]
    fn a_substitution_that_cannot_hold_is_refused() {
        let of = |base| json!({"name": "rebuilt", "base": base});
        for (substitutions, cause) in [
            (
                json!([of("v3")]),
                "must have a higher version or release than its base, v3",
            ),
            (json!([of("v9")]), "is \"v9\", which is no bundle of a"),
            (
                json!([of("v2"), of("v1")]),
                "is the substitute of two bundles",
            ),
        ] {
            assert!(
                substituted(substitutions)
                    .unwrap_err()
                    .to_string()
                    .contains(cause),
                "{cause}"
            );
        }
    }
}
