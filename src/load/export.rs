//! Writes an index out as a file-based catalog, with one bundle's manifests in memory at a time.

use serde_json::Value;

use crate::{
    catalog::{Bundle, Package, schema},
    convert::fbc::{self, Encoding},
    index::{self, Index},
};

/// A function that may change each bundle before it is written, or fail with an `E`.
pub type Edit<'a, E> = &'a mut dyn FnMut(&Package, &mut Bundle) -> Result<(), E>;

/// The fields that a blob must have. One that is empty may be anything.
#[derive(Default)]
pub struct BlobFilter {
    pub schema: String,
    pub package: String,
    pub name: String,
}

impl BlobFilter {
    pub fn may_match_in(&self, package: &str) -> bool {
        self.package.is_empty() || self.package == package
    }

    fn matches<'a>(&self, field: impl Fn(&str) -> Option<&'a str>) -> bool {
        let wanted = [
            ("schema", &self.schema),
            ("package", &self.package),
            ("name", &self.name),
        ];
        wanted
            .iter()
            .all(|(key, value)| value.is_empty() || field(key) == Some(value))
    }
}

/// Calls `emit` with each blob of one package, in a stable order.
pub fn each_blob<E: From<index::Error>>(
    index: &Index,
    name: &str,
    encoding: Option<Encoding>,
    edit: Edit<E>,
    emit: &mut dyn FnMut(&Value) -> Result<(), E>,
) -> Result<(), E> {
    walk(index, name, &BlobFilter::default(), encoding, edit, emit)
}

/// Does the same for the blobs that match. It reads the manifests of no other bundle.
pub fn each_match(
    index: &Index,
    name: &str,
    filter: &BlobFilter,
    emit: &mut dyn FnMut(&Value) -> Result<(), index::Error>,
) -> Result<(), index::Error> {
    walk(index, name, filter, None, &mut |_, _| Ok(()), emit)
}

fn walk<E: From<index::Error>>(
    index: &Index,
    name: &str,
    filter: &BlobFilter,
    encoding: Option<Encoding>,
    edit: Edit<E>,
    emit: &mut dyn FnMut(&Value) -> Result<(), E>,
) -> Result<(), E> {
    let stored = index.stored(name)?;
    let package = &stored.package;
    let matches = |blob: &&Value| filter.matches(|key| blob[key].as_str());
    fbc::leading(package)
        .iter()
        .filter(matches)
        .try_for_each(&mut *emit)?;
    let is_wanted = |bundle: &Bundle| {
        filter.matches(|key| match key {
            "schema" => Some(schema::BUNDLE),
            "package" => Some(name),
            _ => Some(&bundle.name),
        })
    };
    for bundle in stored.whole_bundles_if(is_wanted) {
        let mut bundle = bundle?;
        edit(package, &mut bundle)?;
        emit(&fbc::bundle(package, &bundle, encoding))?;
    }
    fbc::trailing(package)
        .iter()
        .filter(matches)
        .try_for_each(emit)
}
