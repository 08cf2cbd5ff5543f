//! One package that has been found in the sources. It is read on demand, by the reader for its format.

use std::{path::Path, sync::Arc};

use super::{
    Root, bundles, fbc,
    file::File,
    input::{Fetch, Input},
    locate::locate,
    opm_index,
};
use crate::{
    catalog::{
        Bundle, Format, Package, from_csv,
        graph::{self, Draft, Member, Mode},
    },
    finding::{Code, Finding, Origin},
    wording,
};

/// Everything that the sources hold of one package.
pub struct PackageSource {
    /// The empty name stands for the custom blobs that name no package.
    pub name: String,
    /// There is at least one.
    pub(super) inputs: Vec<Input>,
    pub(super) mode: Option<Mode>,
    /// What was fetched stays on disk only for as long as its root is held.
    pub(super) _roots: Arc<[Root]>,
}

impl PackageSource {
    /// About how many bytes reading it takes.
    pub fn weight(&self) -> u64 {
        self.inputs.iter().map(Input::weight).sum()
    }

    /// The files that say that the package exists. In a file-based catalog, a second one is a duplicate.
    pub fn declaring_files(&self) -> Vec<&Path> {
        let files = self.inputs.iter().flat_map(Input::declaring_files);
        files.map(|file| file.path.as_path()).collect()
    }

    /// The schema and the file of each blob that a file-based catalog has for it.
    pub fn blobs(&self) -> impl Iterator<Item = (&str, &Path)> {
        let catalogs = self.inputs.iter().filter_map(Input::as_fbc);
        let blobs = catalogs.flat_map(|fbc| &fbc.blobs);
        blobs.map(|blob| (blob.schema.as_str(), blob.file.path.as_path()))
    }

    /// Adds to `key` what changes whenever one of its files is written, without reading any.
    ///
    /// It gives `None` if a change could go unnoticed that way.
    pub fn stamp(&self, key: &mut Vec<u8>) -> Option<()> {
        self.add_to_reuse_key(key)?;
        for file in self.inputs.iter().flat_map(Input::files) {
            key.extend(file.len.to_le_bytes());
            key.extend(file.stamp?.map(i64::to_le_bytes).as_flattened());
        }
        Some(())
    }

    /// Adds the hashes of its content to `key`. It gives `None` for a server, which has no hashes.
    pub fn fingerprint(&self, key: &mut Vec<u8>) -> Option<()> {
        self.add_to_reuse_key(key)?;
        for input in &self.inputs {
            input.add_hashes(key);
        }
        Some(())
    }

    /// Adds to `key` everything but the bytes of its files that has an effect on the package.
    fn add_to_reuse_key(&self, key: &mut Vec<u8>) -> Option<()> {
        let mut add = |text: &str| {
            key.extend(text.as_bytes());
            key.push(0);
        };
        add(&format!("{:?}", self.mode));
        for input in &self.inputs {
            input.add_to_reuse_key(&mut add)?;
            add("");
        }
        Some(())
    }

    /// Gives what can be served of the package, and findings that say why the rest cannot.
    pub fn read(&self) -> (Package, Vec<Finding>) {
        // Custom blobs and deprecations can be added to a package of any format.
        let mut additions: Vec<&fbc::Blobs> = Vec::new();
        let mut inputs = Vec::new();
        for input in &self.inputs {
            match input.as_fbc() {
                Some(fbc) if fbc.is_only_custom() || self.name.is_empty() => additions.push(fbc),
                _ => inputs.push(input),
            }
        }
        let mut draft = match inputs[..] {
            _ if self.name.is_empty() => self.read_stored_blobs(&inputs),
            [] => self.empty(Origin::default()),
            [only] => self.read_input(only),
            [first, .., last] => self.duplicate(first.origin(), last.origin()),
        };
        for fbc in additions {
            fbc.read(&mut draft);
        }
        // The graph of a stored package was settled before it was stored.
        if !self.name.is_empty() && matches!(inputs[..], [Input::Stored { .. }]) {
            return (draft.package, draft.findings);
        }
        let (mut package, findings) = graph::settle(draft);
        if package.icon.is_none() && package.format != Format::Fbc {
            let csv = package.default_head().and_then(Bundle::csv);
            package.icon = csv.and_then(from_csv::icon);
        }
        (package, findings)
    }

    /// Calls the reader for the format of `input`.
    fn read_input(&self, input: &Input) -> Draft {
        let name = &self.name;
        match input {
            Input::Bundles(folders) => bundles::read(name, folders, self.mode),
            Input::PackageManifests(package) => package.read(),
            Input::Fbc(fbc) => {
                let mut draft = self.empty(fbc.origin());
                fbc.read(&mut draft);
                draft
            }
            Input::OpmIndex(file) => opm_index::read(name, file),
            Input::Server(listed) => listed.read(name),
            Input::Stored { file, fetch } => self.read_stored(file, fetch),
        }
    }

    fn read_stored(&self, file: &File, fetch: &Fetch) -> Draft {
        match fetch() {
            Ok((package, findings)) => Draft {
                findings,
                ..Draft::from(package)
            },
            Err(error) => {
                let cause = wording::with_causes(&*error);
                let message = format!("package {} is left out: {cause}", self.name);
                let mut draft = self.empty(file.origin());
                let finding = Finding::loss(Code::Unreadable, message);
                draft.findings.push(finding.at(file.origin()));
                draft
            }
        }
    }

    /// Joins the custom blobs of no package, however many indexes they come from.
    fn read_stored_blobs(&self, inputs: &[&Input]) -> Draft {
        let mut draft = self.empty(Origin::default());
        for input in inputs {
            if let Input::Stored { file, fetch } = input {
                let stored = self.read_stored(file, fetch);
                draft.package.custom.extend(stored.package.custom);
                draft.findings.extend(stored.findings);
            }
        }
        draft
    }

    /// Leaves out a package that is written in two places.
    fn duplicate(&self, first: Origin, last: Origin) -> Draft {
        let message = format!(
            "package {} is in both {} and {}, so it is left out",
            self.name, first.file, last.file
        );
        let finding = Finding::loss(Code::DuplicateName, message).help(
            "keep one of them; to try a new bundle on top of a catalog, give it as --overlay",
        );
        let mut draft = self.empty(first);
        draft.findings.push(finding.at(last));
        draft
    }

    fn empty(&self, origin: Origin) -> Draft {
        Draft::from(Package::new(&self.name, Format::Fbc, origin))
    }

    /// Reads its bundles for `--overlay`. They are not linked: each comes with the edges that it states.
    pub fn read_overlay(&self) -> (Vec<(Bundle, Member)>, Vec<Finding>) {
        let name = &self.name;
        let [Input::Bundles(folders)] = &self.inputs[..] else {
            let message = format!("the overlay for {name} is not a bundle, so it is left out");
            let finding = Finding::loss(Code::InvalidMetadata, message)
                .help("give --overlay a bundle folder or a bundle image")
                .at(self.inputs[0].origin());
            return (Vec::new(), vec![finding]);
        };
        let mut bundles = Vec::new();
        let mut findings = Vec::new();
        for candidate in bundles::candidates(name, folders) {
            bundles.extend(candidate.bundle.zip(candidate.member));
            findings.extend(candidate.findings);
        }
        (bundles, findings)
    }

    /// Gives each finding about one of its files the line that it is about.
    pub fn locate(&self, findings: &mut [Finding]) {
        locate(self.inputs.iter().flat_map(Input::files), findings);
    }
}
