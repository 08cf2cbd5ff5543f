//! Writes an index out as a file-based catalog, with one bundle's manifests in memory at a time.

use serde_json::Value;

use crate::{
    catalog::{Bundle, Package},
    convert::fbc::{self, Encoding},
    index::{self, Index},
};

/// A function that may change each bundle before it is written, or fail with an `E`.
pub type Edit<'a, E> = &'a mut dyn FnMut(&Package, &mut Bundle) -> Result<(), E>;

/// Calls `emit` with each blob of one package, in a stable order.
pub fn each_blob<E: From<index::Error>>(
    index: &Index,
    name: &str,
    encoding: Option<Encoding>,
    edit: Edit<E>,
    emit: &mut dyn FnMut(&Value) -> Result<(), E>,
) -> Result<(), E> {
    let stored = index.stored(name)?;
    let package = &stored.package;
    fbc::leading(package).iter().try_for_each(&mut *emit)?;
    for bundle in stored.whole_bundles() {
        let mut bundle = bundle?;
        edit(package, &mut bundle)?;
        emit(&fbc::bundle(package, &bundle, encoding))?;
    }
    fbc::trailing(package).iter().try_for_each(emit)
}
