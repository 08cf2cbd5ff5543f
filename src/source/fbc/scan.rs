//! Hands the blobs that the first pass found in one file to the packages that they name.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use rayon::prelude::*;

use super::{Blob, Blobs};
use crate::{document, finding::Finding, source::file::File, wording};

/// What the first pass found in one file.
pub struct Scan {
    file: Arc<File>,
    /// Each blob comes with the name of its package, which is empty if it has none.
    pub blobs: Vec<(String, Blob)>,
    /// Why the rest of the file could not be cut into documents.
    pub error: Option<document::Error>,
    /// The first place at which opm would fail to cut it into documents.
    pub bad_cut: Option<document::Oddity>,
}

impl Scan {
    pub fn new(file: &Arc<File>) -> Self {
        Self {
            file: file.clone(),
            blobs: Vec::new(),
            error: None,
            bad_cut: None,
        }
    }

    /// Adds its blobs to their `packages`.
    ///
    /// A broken document may have swallowed others, so it costs every package in the file. If the file
    /// names no package, the errors go to `findings`.
    pub fn distribute(self, packages: &mut BTreeMap<String, Blobs>, findings: &mut Vec<Finding>) {
        let names = self.package_names();
        let faults = self.faults(&names);
        if faults.is_empty() {
            findings.extend(self.bad_cut.map(|cut| cut.to_finding(self.file.origin())));
            for (name, blob) in self.blobs {
                packages.entry(name).or_default().blobs.push(blob);
            }
        } else if names.is_empty() {
            findings.extend(faults);
        } else {
            for name in names {
                let package = packages.entry(name).or_default();
                package.faults.extend(faults.iter().cloned());
            }
        }
    }

    /// The packages that its blobs name, in order.
    fn package_names(&self) -> Vec<String> {
        let names = self.blobs.iter().map(|(name, _)| name);
        let names: BTreeSet<&String> = names.filter(|name| !name.is_empty()).collect();
        names.into_iter().cloned().collect()
    }

    /// Finds the syntax errors that reading each of `packages` by itself would miss.
    fn faults(&self, packages: &[String]) -> Vec<Finding> {
        let cost = match packages {
            [] => "this file".to_owned(),
            [only] => format!("package {only}"),
            _ => format!("every package in this file ({})", wording::list(packages)),
        };
        // If the file has one package, the blobs that name it are parsed when it is read.
        let must_be_parsed = |(name, _): &&(String, Blob)| packages.len() > 1 || name.is_empty();
        let blobs = self.blobs.par_iter().filter(must_be_parsed);
        let errors = blobs.filter_map(|(_, blob)| blob.parse(|_, _| ()).err());
        let mut faults: Vec<Finding> = errors
            .map(|error| error.into_finding(&self.file, &cost))
            .collect();
        if let Some(error) = self.error.clone() {
            faults.push(error.into_finding(self.file.origin(), &cost));
        }
        faults
    }
}
