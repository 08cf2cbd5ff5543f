//! Makes bundles of one folder of package manifests: each CSV there, with the other files beside it.

use std::sync::Arc;

use rayon::prelude::*;

use crate::{
    document,
    finding::{Code, Finding},
    kube::{Manifest, kinds},
    source::{
        candidate::Candidate,
        file::{File, ReadError},
        objects::{Cache, Objects, not_in_bundle},
        strays,
    },
};

/// The files of a folder that holds at least one CSV.
#[derive(Clone, Default)]
pub struct CsvFolder {
    /// The files that seemed to hold a CSV when they were first looked at.
    pub csvs: Vec<Arc<File>>,
    pub others: Vec<Arc<File>>,
}

struct ParsedFile<'a> {
    file: &'a File,
    objects: Objects,
    was_taken_for_csv: bool,
}

impl CsvFolder {
    /// All its files, starting with the CSVs.
    pub fn files(&self) -> impl Iterator<Item = &Arc<File>> {
        self.csvs.iter().chain(&self.others)
    }

    /// Gives a candidate for each CSV, and one for each file whose CSV does not parse.
    pub(super) fn read(&self, package: &str, cache: &Cache) -> Vec<Candidate> {
        let files: Vec<&Arc<File>> = self.files().collect();
        let parsed = files.par_iter().enumerate().map(|(i, file)| ParsedFile {
            file,
            objects: cache.read(file, "this bundle"),
            was_taken_for_csv: i < self.csvs.len(),
        });
        let parsed: Vec<ParsedFile> = parsed.collect();
        let (with_csv, shared): (Vec<_>, Vec<_>) = parsed.iter().partition(|file| file.has_csv());

        let mut candidates = Vec::new();
        for own in with_csv {
            if own.csvs().next().is_none() {
                let (folder, _) = own.file.label.rsplit_once('/').unwrap_or(("", ""));
                let errors = own.objects.errors.clone();
                candidates.push(Candidate::without_csv(folder, &[own.file], errors));
            }
            let files = [&[own], &shared[..]].concat();
            candidates.extend(own.csvs().map(|csv| candidate(package, csv, &files)));
        }
        candidates
    }
}

/// Makes the bundle of `csv` from `files`, which are its own file and those that hold no CSV.
fn candidate(package: &str, csv: &Manifest, files: &[&ParsedFile]) -> Candidate {
    let mut manifests = Vec::new();
    let mut findings = Vec::new();
    for file in files {
        file.add_to_bundle(csv, &mut manifests, &mut findings);
    }
    let mut candidate = Candidate::new(package, csv.clone(), manifests, Vec::new(), findings);
    for file in files.iter().filter(|file| file.uninstallable().is_none()) {
        candidate.add_findings(file.objects.oddities.clone());
        candidate.add_findings(Vec::from_iter(file.objects.unread_by_opm.clone()));
    }
    candidate
}

impl ParsedFile<'_> {
    fn csvs(&self) -> impl Iterator<Item = &Manifest> {
        self.objects.manifests.iter().filter(|found| found.is_csv())
    }

    /// Whether it holds a CSV, which need not parse.
    fn has_csv(&self) -> bool {
        self.csvs().next().is_some() || (self.was_taken_for_csv && !self.objects.errors.is_empty())
    }

    /// Its first object of a kind that OLM cannot install.
    fn uninstallable(&self) -> Option<&Manifest> {
        let mut manifests = self.objects.manifests.iter();
        manifests.find(|found| !found.is_csv() && !kinds::is_installable(found.kind()))
    }

    /// Adds its objects to the bundle of `csv`, unless it is a stray.
    ///
    /// These folders often hold examples and plain install manifests, and one object that OLM cannot
    /// install would fail the whole install.
    fn add_to_bundle(
        &self,
        csv: &Manifest,
        manifests: &mut Vec<Manifest>,
        findings: &mut Vec<Finding>,
    ) {
        let Self { file, objects, .. } = self;
        let others = objects.manifests.iter().filter(|found| !found.is_csv());
        if let Some(stray) = self.uninstallable() {
            // A CRD that the CSV owns is needed, whichever file it is in.
            let is_owned =
                |crd: &&Manifest| crd.is_crd() && csv.as_csv().value.owns_crd(crd.name());
            manifests.extend(others.filter(is_owned).cloned());
            findings.push(stray_file(stray));
        } else if objects.errors.is_empty() || may_be_installable(file) {
            manifests.extend(others.cloned());
            findings.extend(objects.extra_documents());
            findings.extend(objects.errors.iter().cloned());
            if !strays::is_companion(&file.path) {
                findings.extend(objects.non_objects(file));
            }
        } else if !strays::is_companion(&file.path) {
            let problem = "this file holds no object that OLM can install";
            findings.push(not_in_bundle(problem, file.origin()));
        }
    }
}

fn stray_file(object: &Manifest) -> Finding {
    let kind = object.kind();
    let message = format!("OLM cannot install the {kind} in this file, so the file is not served");
    Finding::warning(Code::UninstallableObject, message)
        .help("move it out of the version's folder: opm serves it, and the InstallPlan then fails")
        .at(object.origin.at("/kind"))
}

/// Whether a file that does not parse looks like a part of the bundle.
fn may_be_installable(file: &File) -> bool {
    let text = match file.read_text() {
        Ok(text) => text,
        Err(ReadError::Io(_)) => return true,
        Err(ReadError::Content(_)) => return file.is_yaml_or_json(),
    };
    let kind_of = |part| {
        let [kind] = document::peek(part, ["kind"]);
        kind
    };
    let kinds: Vec<String> = document::parts(&text).filter_map(kind_of).collect();
    if kinds.is_empty() {
        file.is_yaml_or_json()
    } else {
        kinds.iter().all(|kind| kinds::is_installable(kind))
    }
}
