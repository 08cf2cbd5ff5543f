//! Searches all the sources of a command, and groups what they hold by package.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    Error, OpenIndex, Options, PackageSource, Root, bundles,
    contents::Contents,
    input::Input,
    locate::locate,
    sniff::{Content, sniff},
    strays::Area,
    walk::Walker,
};
use crate::finding::{Code, Finding, Origin};

/// The packages that were found in a set of sources. None of them has been read yet.
pub struct Sources {
    /// They are sorted by name.
    pub package_sources: Vec<PackageSource>,
    /// The findings that belong to no package.
    pub findings: Vec<Finding>,
    /// Each source's label, with the packages that it holds some part of.
    pub shares: Vec<(String, BTreeSet<String>)>,
}

/// Finds the packages in `roots`. It fails only if a whole source cannot be used.
pub fn discover(
    roots: &[Root],
    options: &Options,
    open_index: &OpenIndex,
) -> Result<Sources, Error> {
    let walker = Walker::new(roots.iter().filter_map(Root::content_path), options);
    let mut inputs: BTreeMap<String, Vec<Input>> = BTreeMap::new();
    let mut bundles = Vec::new();
    let mut findings = Vec::new();
    let mut shares = Vec::new();
    let mut empty_sources = Vec::new();
    for root in roots {
        let contents = Contents::of(root, &walker, open_index)?;
        let names = contents.package_names();
        if names.is_empty() && !contents.findings.iter().any(Finding::is_error) {
            empty_sources.push(root);
        }
        shares.push((root.label.clone(), names));
        for (name, input) in contents.inputs {
            inputs.entry(name).or_default().push(input);
        }
        bundles.extend(contents.bundles);
        findings.extend(contents.findings);
        findings.extend(root.findings.iter().cloned());
    }
    // If every source is empty, the caller reports that as an error instead.
    if empty_sources.len() < roots.len() {
        findings.extend(empty_sources.into_iter().map(holds_no_package));
    }

    // A bundle that names no package may join none, and then its findings get their lines here.
    let nameless = bundles.iter().filter(|dir| dir.metadata.package.is_empty());
    let files_of_nameless: Vec<_> = nameless.flat_map(|dir| dir.files().cloned()).collect();
    for (name, folders) in bundles::by_package(bundles, &mut findings) {
        let of_package = inputs.entry(name).or_default();
        of_package.insert(0, Input::Bundles(folders));
    }
    locate(files_of_nameless.iter(), &mut findings);

    let held = Arc::<[Root]>::from(roots);
    let package_source = |(name, inputs)| PackageSource {
        name,
        inputs,
        mode: options.mode,
        _roots: held.clone(),
    };
    Ok(Sources {
        package_sources: inputs.into_iter().map(package_source).collect(),
        findings,
        shares,
    })
}

fn holds_no_package(root: &Root) -> Finding {
    let message = format!("no package was found in {}", root.label);
    Finding::warning(Code::EmptyCatalog, message)
        .help("check its name, or leave it out")
        .at(Origin::file(root.label.as_str()))
}

/// Every file on this machine that reading `roots` opens, so that a command can avoid overwriting one.
pub fn files(roots: &[Root]) -> Vec<PathBuf> {
    let walker = Walker::new(
        roots.iter().filter_map(Root::content_path),
        &Options::default(),
    );
    let mut paths = Vec::new();
    for path in roots.iter().filter_map(Root::path_to_protect) {
        if path.is_dir() {
            paths.extend(files_in_folder(&walker, path));
        } else {
            paths.push(path.to_owned());
        }
    }
    paths
}

fn files_in_folder(walker: &Walker, folder: &Path) -> Vec<PathBuf> {
    let found = walker.walk(folder, "");
    let mut paths = Vec::new();
    for (file, area) in &found.loose {
        // A kustomize base that was written into the source's folder is no part of the source.
        let is_content = || !matches!(sniff(file, false), Content::Other | Content::Irrelevant);
        if *area == Area::Catalog || is_content() {
            paths.push(file.path.clone());
        }
    }
    for bundle in &found.bundles {
        paths.extend(bundle.files().map(|file| file.path.clone()));
    }
    paths
}
