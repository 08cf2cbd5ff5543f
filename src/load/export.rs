//! An index as a file-based catalog, with one bundle's manifests in memory at a time.

use serde_json::Value;

use crate::{
    catalog::{Bundle, Package},
    convert::fbc::{self, Encoding},
    index::Index,
};

/// May change a bundle before it is written.
pub type Edit<'a> = &'a mut dyn FnMut(&Package, &mut Bundle) -> anyhow::Result<()>;

/// Calls `emit` with each blob of a package, in a stable order.
pub fn each_blob(
    index: &Index,
    name: &str,
    encoding: Option<Encoding>,
    edit: Edit,
    emit: &mut dyn FnMut(&Value) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let stored = index.stored(name)?;
    let package = &stored.package;
    fbc::leading(package).iter().try_for_each(&mut *emit)?;
    for place in 0..package.bundles.len() {
        let mut bundle = stored.whole_bundle(place)?;
        edit(package, &mut bundle)?;
        emit(&fbc::bundle(package, &bundle, encoding))?;
    }
    fbc::trailing(package).iter().try_for_each(emit)
}
