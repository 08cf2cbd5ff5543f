//! The Kubernetes objects in a file. Identical files and blocks of one package are parsed once.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use super::file::{File, unreadable};
use crate::{
    catalog::{Code, Finding, Json, Manifest, Origin, Span, ValueExt},
    document::{self, Reuse},
};

type Parsed = Vec<Result<(Json, Span, String), document::Error>>;

#[derive(Default)]
pub struct Cache {
    files: Mutex<HashMap<blake3::Hash, Arc<OnceLock<Parsed>>>>,
    blocks: Reuse,
}

#[derive(Default)]
pub struct Objects {
    pub manifests: Vec<Manifest>,
    /// Documents that are not Kubernetes objects.
    pub kindless: Vec<Origin>,
    /// Why some part of the file could not be read.
    pub errors: Vec<Finding>,
}

impl Cache {
    /// `cost` names what an unreadable document costs.
    pub fn read(&self, file: &File, cost: &str) -> Objects {
        let bytes = match file.read() {
            Ok(bytes) => bytes,
            Err(error) => {
                return Objects {
                    errors: vec![unreadable(file.origin(), &error, cost)],
                    ..Objects::default()
                };
            }
        };
        let slot = self
            .files
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(file.hash())
            .or_default()
            .clone();
        let mut objects = Objects::default();
        for outcome in slot.get_or_init(|| parse(&bytes, &self.blocks)) {
            match outcome {
                Ok((json, span, pointer)) => {
                    let origin = Origin::document(file.label.clone(), *span).at(pointer);
                    let manifest = Manifest {
                        json: json.clone(),
                        origin,
                    };
                    match manifest.kind() {
                        "" => objects.kindless.push(manifest.origin),
                        _ => objects.manifests.push(manifest),
                    }
                }
                Err(error) => objects
                    .errors
                    .push(error.clone().into_finding(file.origin(), cost)),
            }
        }
        objects
    }
}

fn parse(bytes: &[u8], blocks: &Reuse) -> Parsed {
    let text = match document::decode(bytes) {
        Ok(text) => text,
        Err(error) => return vec![Err(error)],
    };
    let mut parsed = Parsed::new();
    for outcome in document::parts(&text).filter_map(|part| blocks.parse(part).transpose()) {
        match outcome {
            Ok(list)
                if list.json.outline()["kind"].text().ends_with("List")
                    && list.json.outline()["items"].is_array() =>
            {
                let value = list.json.to_value();
                let items = value["items"].items().iter().enumerate();
                parsed.extend(
                    items.map(|(i, item)| Ok((item.into(), list.span, format!("/items/{i}")))),
                );
            }
            other => {
                parsed.push(other.map(|document| (document.json, document.span, String::new())))
            }
        }
    }
    parsed
}

impl Objects {
    /// The warning for a file that opm would read only in part.
    pub fn extra_documents(&self) -> Option<Finding> {
        let listed = self
            .manifests
            .iter()
            .find(|manifest| !manifest.origin.pointer.is_empty());
        let extra = listed.or(self.manifests.get(1))?;
        let cause = if listed.is_some() {
            "opm does not look inside a List"
        } else {
            "opm reads only a file's first document"
        };
        let message = format!("{} {} is served, but {cause}", extra.kind(), extra.name());
        Some(
            Finding::warning(Code::ExtraDocuments, message)
                .help("give each object a file of its own")
                .at(extra.origin.at("/kind")),
        )
    }
}
