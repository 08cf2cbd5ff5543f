//! Gives findings their lines. A reader records only a JSON pointer, because few values need more.
//!
//! Text that is not YAML or JSON has no pointers, and its finding marks the start of its span.

use std::{collections::HashMap, sync::Arc};

use rayon::prelude::*;

use super::file::File;
use crate::{
    document::{self, Part},
    finding::{Finding, Span},
};

/// Sets the excerpt of each finding that lacks one and is about a document in one of `files`.
pub fn locate<'a>(files: impl Iterator<Item = &'a Arc<File>>, findings: &mut [Finding]) {
    let mut by_document: HashMap<(Arc<str>, Span), Vec<&mut Finding>> = HashMap::new();
    for finding in findings {
        if finding.excerpt.is_none()
            && let Some(origin) = &finding.origin
            && origin.span.line > 0
        {
            let document = (origin.file.clone(), origin.span);
            by_document.entry(document).or_default().push(finding);
        }
    }
    if by_document.is_empty() {
        return;
    }
    let files: HashMap<&str, &Arc<File>> = files.map(|file| (&*file.label, file)).collect();
    let documents = by_document.into_par_iter();
    documents.for_each(|((label, span), findings)| {
        if let Some(file) = files.get(&*label) {
            locate_in_document(file, span, findings);
        }
    });
}

fn locate_in_document(file: &File, span: Span, findings: Vec<&mut Finding>) {
    // If the file has changed or gone since it was read, the findings do without their lines.
    let Ok(text) = file.read_span(span) else {
        return;
    };
    let origins = findings
        .iter()
        .filter_map(|finding| finding.origin.as_ref());
    let pointers: Vec<&str> = origins.map(|origin| &*origin.pointer).collect();
    let excerpts = document::locate(Part::new(&text, span), &pointers);
    for (finding, excerpt) in findings.into_iter().zip(excerpts) {
        finding.excerpt = Some(excerpt);
    }
}
