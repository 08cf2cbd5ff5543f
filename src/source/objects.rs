//! Reads the Kubernetes objects in a file. Within one package, equal files and blocks are parsed once.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use super::{
    file::{File, unreadable},
    strays,
};
use crate::{
    document::{self, Cuts, Document, Reuse},
    finding::{Code, Finding, Origin},
    json::{self, Json},
    kube::Manifest,
};

/// A document, or one item of a List, which does not know its file yet.
struct Object {
    document: Document,
    /// Where the item lies in its List. It is empty for a whole document.
    pointer: String,
}

/// Everything that one file holds, in order.
type Parsed = Vec<Result<Object, document::Error>>;

/// What has been parsed for one package.
#[derive(Default)]
pub struct Cache {
    /// Each file is found by the hash of its bytes. A thread that meets a copy waits for the first.
    files: Mutex<HashMap<blake3::Hash, Arc<OnceLock<Parsed>>>>,
    blocks: Reuse,
}

/// What one file holds.
#[derive(Default)]
pub struct Objects {
    pub manifests: Vec<Manifest>,
    /// The documents that have no `kind`, and so are not Kubernetes objects.
    pub kindless: Vec<Origin>,
    /// Why some part of the file could not be read.
    pub errors: Vec<Finding>,
    /// What is lost although the file parses. opm serves such a file, so these cost no bundle.
    pub oddities: Vec<Finding>,
    /// Why opm would pass over the file.
    pub unread_by_opm: Option<Finding>,
}

impl Cache {
    /// Reads `file`. `cost` names what cannot be served if a part of it is unreadable.
    pub fn read(&self, file: &File, cost: &str) -> Objects {
        let mut objects = Objects::default();
        let bytes = match file.read() {
            Ok(bytes) => bytes,
            Err(error) => {
                objects.errors.push(unreadable(file.origin(), &error, cost));
                return objects;
            }
        };
        let slot = self.slot(file.hash());
        for outcome in slot.get_or_init(|| parse(&bytes, &self.blocks)) {
            match outcome {
                Ok(object) => objects.add(file, object),
                Err(error) => {
                    let finding = error.clone().into_finding(file.origin(), cost);
                    objects.errors.push(finding);
                }
            }
        }
        objects
    }

    fn slot(&self, hash: blake3::Hash) -> Arc<OnceLock<Parsed>> {
        let mut files = self.files.lock().unwrap_or_else(PoisonError::into_inner);
        files.entry(hash).or_default().clone()
    }
}

fn parse(bytes: &[u8], blocks: &Reuse) -> Parsed {
    let text = match document::decode(bytes) {
        Ok(text) => text,
        Err(error) => return vec![Err(error)],
    };
    let mut parsed = Parsed::new();
    let mut parts = document::parts(&text).peekable();
    // opm reads no further than the first document.
    let mut bad_start = parts.peek().and_then(|first| Cuts::default().pass(*first));
    for part in parts {
        match blocks.parse(part) {
            Ok(Some(mut document)) => {
                document.oddities.extend(bad_start.take());
                parsed.extend(objects_in(document).into_iter().map(Ok));
            }
            Ok(None) => {}
            Err(error) => parsed.push(Err(error)),
        }
    }
    parsed
}

/// The document itself, or its items if it is a List.
fn objects_in(mut document: Document) -> Vec<Object> {
    let Some(items) = list_items(&document.json) else {
        let pointer = String::new();
        return vec![Object { document, pointer }];
    };
    let object = |(i, json)| Object {
        document: Document {
            json,
            span: document.span,
            // The first item takes the oddities of the whole List, so that they are reported once.
            oddities: std::mem::take(&mut document.oddities),
        },
        pointer: format!("/items/{i}"),
    };
    items.into_iter().enumerate().map(object).collect()
}

/// The objects in a List, such as `kubectl get -o yaml` prints. Any other object gives `None`.
pub fn list_items(json: &Json) -> Option<Vec<Json>> {
    let object = Manifest {
        json: json.clone(),
        origin: Origin::default(),
    };
    if !object.kind().ends_with("List") {
        return None;
    }
    let (_, items) = json::fields(json.text()).find(|(key, _)| key == "items")?;
    let items = json::tree(items);
    Some(items.as_array()?.iter().map(Json::from).collect())
}

impl Objects {
    fn add(&mut self, file: &File, Object { document, pointer }: &Object) {
        self.oddities.extend(document.findings(&file.origin()));
        if self.manifests.is_empty() {
            self.unread_by_opm = document.finding_for_opm(&file.origin());
        }
        let manifest = Manifest {
            json: document.json.clone(),
            origin: file.origin_of(document.span).at(pointer),
        };
        match manifest.kind() {
            "" => self.kindless.push(manifest.origin),
            _ => self.manifests.push(manifest),
        }
    }

    /// Warns of each document of a bundle's `file` that is no Kubernetes object, or that it has none.
    pub fn non_objects(&self, file: &File) -> Vec<Finding> {
        if self.manifests.is_empty() && self.kindless.is_empty() && self.errors.is_empty() {
            return vec![strays::empty(file)];
        }
        let warning =
            |origin: &Origin| not_in_bundle("this document has no `kind`", origin.clone());
        self.kindless.iter().map(warning).collect()
    }

    /// The warning for a file that opm would read only in part.
    pub fn extra_documents(&self) -> Option<Finding> {
        let is_in_list = |manifest: &&Manifest| !manifest.origin.pointer.is_empty();
        let (extra, cause) = match self.manifests.iter().find(is_in_list) {
            Some(item) => (item, "opm does not look inside a List"),
            None => (
                self.manifests.get(1)?,
                "opm reads only a file's first document",
            ),
        };
        let message = format!("{} {} is served, but {cause}", extra.kind(), extra.name());
        let finding = Finding::warning(Code::ExtraDocuments, message)
            .help("give each object a file of its own");
        Some(finding.at(extra.origin.at("/kind")))
    }
}

/// The warning for a document without a `kind`, among plain manifests.
pub fn not_an_object(origin: Origin) -> Finding {
    let message = "this document has no `kind`, so it is not a Kubernetes object";
    let finding = Finding::warning(Code::IgnoredFile, message);
    finding.help("remove it from the input").at(origin)
}

/// The warning for something among a bundle's manifests that has the `problem` of not being one.
pub fn not_in_bundle(problem: &str, origin: Origin) -> Finding {
    let message = format!("{problem}, so it is not part of the bundle");
    let help = "if it is meant to be installed, give it an apiVersion and a kind; \
                if not, move it out of the bundle";
    strays::ignored(message, origin).help(help)
}

/// Parses the manifests that a database or a server holds as `text` for the bundle `name`.
pub fn embedded(text: &str, name: &str, origin: &Origin) -> Result<Vec<Manifest>, Box<Finding>> {
    let mut manifests = Vec::new();
    for outcome in document::parse_embedded(text) {
        // The text is no file that the user can open, so an error's line would mislead.
        let document = outcome.map_err(|error| Finding {
            excerpt: None,
            ..error.into_finding(origin.clone(), name)
        })?;
        manifests.push(Manifest {
            json: document.json,
            origin: origin.clone(),
        });
    }
    Ok(manifests)
}
