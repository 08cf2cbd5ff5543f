//! `validate --since`, which leaves out the findings that a git revision already had.

use std::{path::Path, sync::Arc};

use super::{output, sources};
use crate::{
    finding::{self, Finding},
    index::Index,
    load::{self, Build, Request},
    source::{Options, Spec, git},
    wording,
};

pub struct Since<'a> {
    /// The revision as the user wrote it.
    name: &'a str,
    revision: git::Revision,
}

impl<'a> Since<'a> {
    pub fn find(name: &'a str, specs: &[Spec], options: &Options) -> Result<Self, git::Error> {
        let revision = git::Revision::find(specs, name, options)?;
        Ok(Self { name, revision })
    }

    /// Gives those of `found` that are new. `index` is what `request` has loaded.
    pub fn only_new(
        &self,
        found: Vec<Finding>,
        request: &Request,
        index: &Arc<Index>,
    ) -> Vec<Finding> {
        if found.is_empty() {
            return found;
        }
        // The files of a repository that was fetched lie elsewhere than their names say.
        let exists = |file: &str| {
            let mut paths = request.roots.iter().filter_map(|root| {
                let below = Path::new(file).strip_prefix(&root.label).ok()?;
                Some(root.content_path()?.join(below))
            });
            Path::new(file).exists() || paths.any(|path| path.exists())
        };
        match self.earlier_findings(request, index) {
            Ok(before) => finding::only_new(found, &before, exists),
            Err(error) => {
                output::warn(format_args!(
                    "every finding counts as new, because the sources at {} cannot be read: {error:#}",
                    self.name
                ));
                found
            }
        }
    }

    fn earlier_findings(
        &self,
        request: &Request,
        index: &Arc<Index>,
    ) -> anyhow::Result<Vec<Finding>> {
        let checkout = self.revision.check_out(&request.source)?;
        if !checkout.absent.is_empty() {
            output::warn(format_args!(
                "{} did not exist at {}, so the findings there count as new",
                wording::list(&checkout.absent),
                self.name
            ));
        }
        if checkout.specs.is_empty() {
            return Ok(Vec::new());
        }
        let request = Request {
            roots: load::open(&checkout.specs, &request.source)?,
            ..request.clone()
        };
        // The copies have the labels of their originals, so an unchanged package is not read again.
        let build = Build {
            previous: Some(index),
            ..Build::new(&request)
        };
        let mut findings = sources::run(build)?.index.findings()?;
        for finding in &mut findings {
            finding.message = checkout.with_original_paths(&finding.message);
        }
        Ok(findings)
    }
}
