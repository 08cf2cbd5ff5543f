//! Sorts the loose files of one source into packages. A loose file is one that lies in no bundle.
//!
//! Each file either becomes part of an input or is handed to [`strays`] to be explained.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use rayon::prelude::*;

use super::{
    bundles::BundleDir,
    contents::Contents,
    fbc,
    file::File,
    input::Input,
    locate::locate,
    opm_index,
    package_manifests::{self, CsvFolder, PackageFile},
    sniff::Content,
    strays::{self, Area},
};
use crate::finding::{Code, Finding};

const STOPS_OPM: &str = "and opm refuses a catalog whose folder holds it";

/// A file whose format is known, and which has not been given to a package yet.
pub struct LooseFile {
    pub file: Arc<File>,
    pub content: Content,
    pub area: Area,
}

/// Adds to `contents` the inputs that `files` make up, and a finding for each file that is in none.
pub fn add_files(contents: &mut Contents, files: Vec<LooseFile>) {
    let all: Vec<Arc<File>> = files.iter().map(|loose| loose.file.clone()).collect();
    let mut sorter = Sorter {
        surroundings: Surroundings::of(&files, &contents.bundles),
        contents,
        fbc: BTreeMap::new(),
        package_files: Vec::new(),
        folders: BTreeMap::new(),
        broken_package_folders: Vec::new(),
        unread: Vec::new(),
    };
    for LooseFile { file, content, .. } in files {
        sorter.add(file, content);
    }
    sorter.explain_unread();
    sorter.finish();
    locate(all.iter(), &mut contents.findings);
}

/// Holds the files of those formats in which a package is spread over several files.
struct Sorter<'a> {
    contents: &'a mut Contents,
    surroundings: Surroundings,
    /// The documents of file-based catalogs, by package.
    fbc: BTreeMap<String, fbc::Blobs>,
    package_files: Vec<PackageFile>,
    /// The files that may be part of package manifests, by folder.
    folders: BTreeMap<PathBuf, CsvFolder>,
    /// The folders whose package file cannot be read.
    broken_package_folders: Vec<PathBuf>,
    /// The files that no reader takes.
    unread: Vec<Arc<File>>,
}

impl Sorter<'_> {
    fn add(&mut self, file: Arc<File>, content: Content) {
        let findings = &mut self.contents.findings;
        match content {
            Content::Fbc(scan) => scan.distribute(&mut self.fbc, findings),
            Content::PackageFile(name, span) => {
                self.package_files.push(PackageFile::new(name, file, span));
            }
            Content::Csv => self.folder_of(&file).csvs.push(file),
            Content::Other => self.folder_of(&file).others.push(file),
            Content::OpmIndex => self.add_opm_index(file),
            Content::Unreadable(finding) => {
                if finding.code != Code::Unreadable {
                    self.broken_package_folders.push(file.folder().to_owned());
                }
                findings.push(*finding);
                // If the file lies beside a CSV, that bundle must be left out.
                self.folder_of(&file).others.push(file);
            }
            Content::Template => findings.push(self.surroundings.explain_template(&file)),
            // An index that lies in a folder is usually the one that was made from that folder.
            Content::OlmcatIndex => {
                let message = "an olmcat index that lies in a folder is not read";
                let finding = Finding::note(Code::IgnoredFile, message)
                    .help("to serve it, give the file itself as a source");
                findings.push(finding.at(file.origin()));
            }
            Content::Irrelevant => self.unread.push(file),
        }
    }

    fn folder_of(&mut self, file: &File) -> &mut CsvFolder {
        self.folders.entry(file.folder().to_owned()).or_default()
    }

    fn add_opm_index(&mut self, file: Arc<File>) {
        match opm_index::package_names(&file) {
            Ok(Some(names)) if names.is_empty() => {
                let finding = strays::ignored("this index lists no package", file.origin());
                self.contents.findings.push(finding);
            }
            Ok(Some(names)) => {
                for name in names {
                    let input = Input::OpmIndex(file.clone());
                    self.contents.inputs.push((name, input));
                }
            }
            Ok(None) => self.unread.push(file),
            Err(finding) => self.contents.findings.push(*finding),
        }
    }

    /// Reports the files that no reader takes, which include those of every folder without a CSV.
    fn explain_unread(&mut self) {
        for (_, folder) in self
            .folders
            .extract_if(.., |_, folder| folder.csvs.is_empty())
        {
            self.unread.extend(folder.others);
        }
        let findings = &mut self.contents.findings;
        let explained: HashSet<&str> = findings.iter().filter_map(Finding::file).collect();
        self.unread.retain(|file| !explained.contains(&*file.label));
        let unread = self.unread.par_iter();
        findings.par_extend(unread.filter_map(|file| self.surroundings.explain(file)));
    }

    /// Makes inputs of the files that were held back.
    fn finish(mut self) {
        let folders = std::mem::take(&mut self.folders);
        for orphan in package_manifests::assign(&mut self.package_files, folders) {
            // Below a package file that cannot be read, the finding about that file says enough.
            let is_above = |folder: &PathBuf| orphan.csvs[0].path.starts_with(folder);
            if !self.broken_package_folders.iter().any(is_above) {
                self.add_orphan(orphan);
            }
        }
        let inputs = &mut self.contents.inputs;
        for package in self.package_files {
            inputs.push((package.name.clone(), Input::PackageManifests(package)));
        }
        for (name, blobs) in self.fbc {
            inputs.push((name, Input::Fbc(blobs)));
        }
    }

    /// Takes CSVs that have no package file. They are a bundle that lacks its metadata, or are not served.
    fn add_orphan(&mut self, orphan: CsvFolder) {
        if let Some(bundle) = as_bundle(&orphan) {
            self.contents.bundles.push(bundle);
            return;
        }
        let is_annotations = |file: &Arc<File>| file.has_name("annotations.yaml");
        let help = if orphan.others.iter().any(is_annotations) {
            "move the Kubernetes objects of this folder into manifests/, and annotations.yaml into metadata/"
        } else {
            "put it in a bundle's manifests/ folder, or add a file with `packageName` above it"
        };
        let make_finding = match self.surroundings.area(&orphan.csvs[0]) {
            Area::Catalog => Finding::loss,
            Area::Project => Finding::warning,
            Area::Aside => Finding::note,
        };
        let message =
            "this ClusterServiceVersion belongs to no bundle and no package, so it is not served";
        for csv in &orphan.csvs {
            let finding = make_finding(Code::IgnoredFile, message).help(help);
            self.contents.findings.push(finding.at(csv.origin()));
        }
    }
}

/// The bundle that `folder` belongs to, if the folder is named `manifests`.
fn as_bundle(folder: &CsvFolder) -> Option<BundleDir> {
    let csv = folder.csvs.first()?;
    if !csv.folder().ends_with("manifests") {
        return None;
    }
    let path = csv.folder().parent()?;
    let (label, _) = csv.label.rsplit_once("manifests/")?;
    let label = match label.trim_end_matches('/') {
        "" => ".",
        label => label,
    };
    let manifests = folder.files().cloned().collect();
    Some(BundleDir::new(
        path,
        label,
        manifests,
        Vec::new(),
        Vec::new(),
    ))
}

/// Tells whether a file that no reader took lies in the catalog, or merely near it.
#[derive(Default)]
struct Surroundings {
    areas: HashMap<PathBuf, Area>,
    /// The folders that directly hold a catalog file, a package file or a bundle.
    with_content: HashSet<PathBuf>,
    /// The folders that directly hold a catalog file, if the source holds no other format.
    /// opm reads every file at or below them.
    read_by_opm: HashSet<PathBuf>,
    /// The top folders of projects, which hold all sorts of files.
    project_tops: HashSet<PathBuf>,
}

impl Surroundings {
    fn of(files: &[LooseFile], bundles: &[BundleDir]) -> Self {
        let mut surroundings = Self::default();
        for parent in bundles.iter().filter_map(|bundle| bundle.path.parent()) {
            surroundings.with_content.insert(parent.to_owned());
        }
        let is_csv = |loose: &LooseFile| matches!(loose.content, Content::Csv);
        let is_only_fbc = bundles.is_empty() && !files.iter().any(is_csv);
        for loose in files {
            let folder = loose.file.folder().to_owned();
            if is_only_fbc && matches!(loose.content, Content::Fbc(_)) {
                surroundings.read_by_opm.insert(folder.clone());
            }
            if matches!(loose.content, Content::Fbc(_) | Content::PackageFile(..)) {
                surroundings.with_content.insert(folder.clone());
            }
            if strays::marks_a_project(&loose.file.name()) {
                surroundings.project_tops.insert(folder.clone());
            }
            surroundings.areas.insert(folder, loose.area);
        }
        surroundings
    }

    fn area(&self, file: &File) -> Area {
        self.areas.get(file.folder()).copied().unwrap_or_default()
    }

    /// The finding for a file that no reader took, unless it plainly is no part of the catalog.
    fn explain(&self, file: &File) -> Option<Finding> {
        let folder = file.folder();
        let is_beside_content =
            self.with_content.contains(folder) && !self.project_tops.contains(folder);
        let area = if is_beside_content {
            Area::Catalog
        } else {
            self.area(file)
        };
        let finding = strays::explain(file, area);
        let is_read_by_opm = |above: &Path| self.read_by_opm.contains(above);
        let stops_opm =
            area == Area::Catalog && file.len > 0 && folder.ancestors().any(is_read_by_opm);
        match finding {
            None if stops_opm => {
                let message = format!("this file is not catalog content, {STOPS_OPM}");
                Some(strays::ignored(message, file.origin()))
            }
            Some(mut finding) if stops_opm && !finding.is_error() => {
                finding.message = format!("{}, {STOPS_OPM}", finding.message);
                Some(finding)
            }
            finding => finding,
        }
    }

    /// A template gets only a note if the catalog that was rendered from it seems to be there too.
    fn explain_template(&self, file: &File) -> Finding {
        let is_below = |folder: &PathBuf| folder.starts_with(file.folder());
        let is_rendered = self.with_content.iter().any(is_below);
        let make_finding = if is_rendered || self.area(file) == Area::Aside {
            Finding::note
        } else {
            Finding::warning
        };
        let message = "a template that lies in a folder is not expanded, so its package is not served from it";
        make_finding(Code::IgnoredFile, message)
            .help("give the file itself as a source")
            .at(file.origin())
    }
}
