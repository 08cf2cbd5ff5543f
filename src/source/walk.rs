//! Walks a source's folders in parallel, and sorts what is there into bundles and loose files.

use std::{path::Path, sync::Arc};

use rayon::prelude::*;

use super::{
    Memo, Options,
    bundles::BundleDir,
    file::File,
    listing::{Folder, Lister, Listing, TEMPLATES_FOLDER},
    strays::{self, Area},
};
use crate::finding::Finding;

/// What lies in a folder and below it.
#[derive(Default)]
pub struct Found {
    pub bundles: Vec<BundleDir>,
    /// The files that lie in no bundle.
    pub loose: Vec<(Arc<File>, Area)>,
    pub findings: Vec<Finding>,
}

impl Found {
    fn join(mut self, other: Self) -> Self {
        // Most folders hold no bundle themselves, and taking the list whole saves copying it.
        if self.bundles.is_empty() {
            self.bundles = other.bundles;
        } else {
            self.bundles.extend(other.bundles);
        }
        self.loose.extend(other.loose);
        self.findings.extend(other.findings);
        self
    }

    fn only_bundle(bundle: BundleDir, folder: &Folder) -> Self {
        Self {
            bundles: vec![bundle.with_settings(folder.settings.clone())],
            ..Self::default()
        }
    }
}

/// Walks the sources of one search.
pub struct Walker {
    lister: Lister,
    memo: Option<Arc<Memo>>,
    excluded: Vec<String>,
}

impl Walker {
    /// `roots` are the paths of all the sources. A link that leads out of them gets a warning.
    pub fn new<'a>(roots: impl Iterator<Item = &'a Path>, options: &Options) -> Self {
        Self {
            lister: Lister::new(roots, options.memo.clone()),
            memo: options.memo.clone(),
            excluded: options.excluded.clone(),
        }
    }

    /// Searches the folder at `path`, which findings call `label`, at any depth.
    pub fn walk(&self, path: &Path, label: &str) -> Found {
        self.visit(&Folder::top(path, label))
    }

    fn visit(&self, folder: &Folder) -> Found {
        if let Some(known) = self.memo.as_ref().and_then(|memo| memo.get(&folder.path)) {
            return Found::only_bundle(known, folder);
        }
        let listing = self.lister.list(folder);
        if is_bundle(&listing) {
            return Found::only_bundle(self.bundle(folder, listing), folder);
        }
        let mut children = listing.folders;
        // Templates only name images, and their expanded form usually lies beside them.
        children.retain(|child| !child.path.ends_with(TEMPLATES_FOLDER));
        children.retain(|child| !self.excluded.contains(&child.label));
        let named = |name| listing.files.iter().find(|file| file.has_name(name));
        if let Some(settings) = named("ci.yaml").or_else(|| named("ci.yml")) {
            for child in &mut children {
                child.settings = Some(settings.clone());
            }
        }
        let below = children.par_iter().map(|child| self.visit(child));
        let files = listing.files.into_iter();
        let here = Found {
            bundles: Vec::new(),
            loose: files.map(|file| (file, listing.area)).collect(),
            findings: listing.findings,
        };
        here.join(below.reduce(Found::default, Found::join))
    }

    /// Lists the two parts of the bundle in `folder`. `top` is the listing of `folder` itself.
    fn bundle(&self, folder: &Folder, mut top: Listing) -> BundleDir {
        let mut list = |name| match top.take_folder(name) {
            Some(part) => self.lister.list(&part),
            None => Listing::default(),
        };
        let manifests = list("manifests");
        let metadata = list("metadata");

        let mut findings = self.strays_in_bundle(&top);
        for nested in &manifests.folders {
            let message = "folders inside manifests/ are not read, and OLM v1 refuses them";
            let finding = strays::ignored(message, nested.origin());
            findings.push(finding.help("move its files up into manifests/"));
        }
        for nested in &metadata.folders {
            let finding = strays::ignored("folders inside metadata/ are not read", nested.origin());
            findings.push(finding.help("move its files up into metadata/"));
        }
        findings.extend(manifests.findings);
        findings.extend(metadata.findings);
        findings.extend(top.findings);

        let bundle = BundleDir::new(
            &folder.path,
            &folder.label,
            manifests.files,
            metadata.files,
            findings,
        );
        // A bundle with links is not remembered, because a link's target can change without an event.
        let has_links =
            folder.is_linked || top.has_links || manifests.has_links || metadata.has_links;
        if !has_links && let Some(memo) = &self.memo {
            memo.keep(&bundle);
        }
        bundle
    }

    /// Names what lies beside a bundle's `manifests/` and `metadata/`, and may have been meant for them.
    fn strays_in_bundle(&self, top: &Listing) -> Vec<Finding> {
        let may_be_content = |file: &File| match top.area {
            Area::Project => strays::has_name_of_content(&file.path),
            _ => file.is_yaml_or_json() && !strays::is_companion(&file.path),
        };
        let holds_content = |folder: &Folder| {
            let found = self.visit(folder);
            let is_content =
                |(file, area): &(Arc<File>, Area)| *area == top.area && may_be_content(file);
            !found.bundles.is_empty() || found.loose.iter().any(is_content)
        };
        let mut origins = Vec::new();
        for file in &top.files {
            if may_be_content(file) {
                origins.push(file.origin());
            }
        }
        for folder in &top.folders {
            if folder.area != Area::Aside && holds_content(folder) {
                origins.push(folder.origin());
            }
        }
        let message = "this lies in a bundle, where only manifests/ and metadata/ are read";
        let help =
            "move it into one of them, or out of the bundle, or name it in an .indexignore file";
        let finding = |origin| strays::ignored(message, origin).help(help);
        origins.into_iter().map(finding).collect()
    }
}

/// A bundle has `metadata/`, and either `manifests/` or the annotations that say that it should.
fn is_bundle(listing: &Listing) -> bool {
    listing.folder("metadata").is_some_and(|metadata| {
        listing.folder("manifests").is_some() || metadata.path.join("annotations.yaml").is_file()
    })
}
