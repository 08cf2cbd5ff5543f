//! Finds the packages in any source, and reads each one on demand.
//!
//! Nothing here knows the SQL of olmcat's own index, or the servers.

mod bundles;
mod candidate;
mod fbc;
mod fields;
mod file;
mod image;
mod memo;
mod metadata;
mod objects;
mod opm_index;
mod package_manifests;
mod plain;
mod root;
mod server;
mod sniff;
mod spec;
mod tree;
mod unit;
mod walk;

use std::{collections::BTreeMap, path::Path, sync::Arc};

pub use self::{
    memo::Memo,
    plain::Plain,
    root::Root,
    spec::Spec,
    unit::{Fetch, Unit},
    walk::{IGNORE_FILE, is_scratch},
};
use self::{tree::Tree, unit::Input, walk::Walker};
use crate::{
    catalog::{Finding, graph::Mode},
    oci,
};

#[derive(Clone, Default)]
pub struct Options {
    pub mode: Option<Mode>,
    pub registry: oci::Options,
    /// Only for a caller that tells it of every change.
    pub memo: Option<Arc<Memo>>,
}

/// Lists the packages of an olmcat index.
pub type OpenIndex = dyn Fn(&Path) -> anyhow::Result<Vec<(String, Fetch)>> + Sync;

pub struct Sources {
    /// By name.
    pub units: Vec<Unit>,
    /// Those that belong to no package.
    pub findings: Vec<Finding>,
}

pub fn discover(
    roots: &[Root],
    options: &Options,
    open_index: &OpenIndex,
) -> anyhow::Result<Sources> {
    let walker = Walker::new(roots.iter().filter_map(Root::path), options.memo.clone());
    let (mut inputs, mut bundles, mut findings) = (
        BTreeMap::<String, Vec<Input>>::new(),
        Vec::new(),
        Vec::new(),
    );
    for root in roots {
        let tree = Tree::of(root, &walker, open_index)?;
        tree.inputs
            .into_iter()
            .for_each(|(name, input)| inputs.entry(name).or_default().push(input));
        bundles.extend(tree.bundles);
        findings.extend(tree.findings);
    }
    let files: Vec<_> = bundles
        .iter()
        .filter(|bundle| bundle.metadata.package.is_empty())
        .flat_map(|bundle| bundle.files().cloned())
        .collect();
    for (name, folders) in bundles::by_package(bundles, &mut findings) {
        inputs
            .entry(name)
            .or_default()
            .insert(0, Input::Bundles(folders));
    }
    unit::locate(files.iter(), &mut findings);
    let units = inputs
        .into_iter()
        .map(|(name, inputs)| Unit {
            name,
            inputs,
            mode: options.mode,
        })
        .collect();
    Ok(Sources { units, findings })
}
