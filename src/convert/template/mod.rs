//! Catalog templates, which name bundle images and leave the rest to be derived.

mod semver;
mod substitutes;

use std::collections::{BTreeSet, HashMap};

use anyhow::{bail, ensure};
use serde_json::Value;

use super::fbc;
use crate::catalog::{Bundle, Package, ValueExt, schema};

const BASIC: &str = "olm.template.basic";
const SEMVER: &str = "olm.semver";
const SUBSTITUTES: &str = "olm.template.substitutes";

/// For each image, its package's name and its bundle.
pub type Pulled = HashMap<String, (String, Bundle)>;

/// Keys match in any case, as in Go.
fn field<'a>(value: &'a Value, key: &str) -> &'a Value {
    let mut fields = value.as_object().into_iter().flatten();
    fields
        .find(|(written, _)| written.eq_ignore_ascii_case(key))
        .map_or(&Value::Null, |(_, value)| value)
}

/// The image, if the entry is a bundle that states nothing else.
fn bare_image(entry: &Value) -> Option<&str> {
    let is_bare =
        field(entry, "schema") == schema::BUNDLE && field(entry, "properties").items().is_empty();
    is_bare.then(|| field(entry, "image").text())
}

/// The images that [`expand`] needs.
pub fn images(template: &Value) -> anyhow::Result<BTreeSet<&str>> {
    let bare = field(template, "entries")
        .items()
        .iter()
        .filter_map(bare_image);
    let images: BTreeSet<&str> = match field(template, "schema").text() {
        BASIC => bare.collect(),
        SEMVER => semver::images(template).collect(),
        SUBSTITUTES => bare.chain(substitutes::images(template)).collect(),
        other => bail!(
            "{other} is no kind of template; the kinds are {BASIC}, {SEMVER} and {SUBSTITUTES}"
        ),
    };
    ensure!(!images.contains(""), "a bundle names no image");
    Ok(images)
}

/// The blobs of the catalog.
pub fn expand(template: &Value, pulled: &Pulled) -> anyhow::Result<Vec<Value>> {
    let entry = |entry: &Value| {
        bare_image(entry)
            .and_then(|image| pulled.get(image))
            .map_or_else(|| entry.clone(), render)
    };
    let entries = field(template, "entries").items().iter().map(entry);
    match field(template, "schema").text() {
        SEMVER => semver::expand(template, pulled),
        SUBSTITUTES => substitutes::expand(template, pulled, entries.collect()),
        _ => Ok(entries.collect()),
    }
}

fn render((package, bundle): &(String, Bundle)) -> Value {
    fbc::bundle(
        &Package {
            name: package.clone(),
            ..Package::default()
        },
        bundle,
        None,
    )
}
