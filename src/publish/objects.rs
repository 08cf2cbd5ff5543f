//! Writes folders that have a file for each Kubernetes object: a bundle, and a kustomize base.
//!
//! A file that a person wrote can look just like one of olmcat's. Each of olmcat's therefore starts with a
//! comment that holds a checksum of the rest, and only a file whose checksum is right is taken for its own.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use indexmap::IndexMap;
use serde_json::json;

use super::{entries, text_of};
use crate::{
    catalog::Bundle,
    convert::bundle_files::{bundle_files, manifest_files},
    disk::{Clash, Destination, Error, OutFolder, Present, Report},
    document::{self, Scalars, to_yaml},
    finding::Origin,
    kube::Manifest,
};

const KUSTOMIZATION: &str = "kustomization.yaml";

/// Writes a registry+v1 bundle. `sources` gives the files that it was made from, which are never replaced.
pub fn write_bundle(
    package: &str,
    bundle: &Bundle,
    annotations: &IndexMap<String, String>,
    destination: Destination,
    sources: impl FnOnce() -> Vec<PathBuf>,
) -> Result<Report, Error> {
    let mut out = OutFolder::new(destination)?;
    for (name, bytes) in bundle_files(package, bundle, annotations) {
        out.write(name.as_ref(), &with_checksum(&bytes))?;
    }
    let present = Present {
        own_output: own_output(out.path(), &["manifests", "metadata"]),
        clashes: clashes(&out.path().join("manifests"), bundle),
        ..Present::default()
    };
    out.commit(present, sources)
}

/// Writes a folder for `kubectl apply -k`. It lists its files, so no other file can clash with it.
pub fn write_kustomize_base(
    objects: &[Manifest],
    destination: Destination,
    sources: impl FnOnce() -> Vec<PathBuf>,
) -> Result<Report, Error> {
    let mut out = OutFolder::new(destination)?;
    let mut resources = Vec::new();
    for (name, text) in manifest_files(objects) {
        let name = format!("resources/{name}");
        out.write(name.as_ref(), &with_checksum(text.as_bytes()))?;
        resources.push(name);
    }
    let kustomization = to_yaml(&json!({
        "apiVersion": "kustomize.config.k8s.io/v1beta1",
        "kind": "Kustomization",
        "resources": resources,
    }));
    out.write(
        KUSTOMIZATION.as_ref(),
        &with_checksum(kustomization.as_bytes()),
    )?;

    let mut present = Present {
        own_output: own_output(out.path(), &["resources"]),
        ..Present::default()
    };
    let earlier_kustomization = out.path().join(KUSTOMIZATION);
    if is_own_output(&earlier_kustomization) {
        present.own_output.push(earlier_kustomization);
    }
    out.commit(present, sources)
}

fn with_checksum(yaml: &[u8]) -> Vec<u8> {
    let checksum = &blake3::hash(yaml).to_hex()[..8];
    let comment =
        format!("# Written by olmcat ({checksum}). --prune keeps it once it is edited.\n");
    [comment.as_bytes(), yaml].concat()
}

fn is_own_output(path: &Path) -> bool {
    let Some(text) = text_of(path) else {
        return false;
    };
    let Some((_comment, yaml)) = text.split_once('\n') else {
        return false;
    };
    with_checksum(yaml.as_bytes()) == text.as_bytes()
}

/// The files in these `subfolders` of `folder` that olmcat wrote, and that nobody has edited since.
fn own_output(folder: &Path, subfolders: &[&str]) -> Vec<PathBuf> {
    subfolders
        .iter()
        .flat_map(|subfolder| entries(&folder.join(subfolder)))
        .filter(|path| is_own_output(path))
        .collect()
}

/// Every file in `manifests/` is part of the bundle, so none may hold a second CSV or repeat an object.
fn clashes(folder: &Path, bundle: &Bundle) -> Vec<Clash> {
    let new_objects: HashSet<(&str, &str)> = bundle
        .manifests
        .iter()
        .map(|object| (object.kind(), object.name()))
        .collect();
    let is_clash = |object: &Manifest| {
        object.is_csv() || new_objects.contains(&(object.kind(), object.name()))
    };

    let mut clashes = Vec::new();
    for path in entries(folder) {
        if is_hidden(&path) {
            continue;
        }
        if let Some(object) = objects_in(&path).into_iter().find(is_clash) {
            let reason = format!("holds another {}, {}", object.kind(), object.name());
            clashes.push(Clash { path, reason });
        }
    }
    clashes
}

/// The documents of a file, without those that do not parse. It is read as a bundle's file is, so
/// through a link and in any encoding.
fn objects_in(path: &Path) -> Vec<Manifest> {
    // Reading a pipe would never end.
    let bytes = path.is_file().then(|| fs_err::read(path).ok()).flatten();
    let Some(text) = bytes.and_then(|bytes| document::decode(&bytes).ok()) else {
        return Vec::new();
    };
    let mut objects = Vec::new();
    for part in document::parts(&text) {
        if let Ok(Some(document)) = part.parse(Scalars::Typed) {
            objects.push(Manifest {
                json: document.json,
                origin: Origin::default(),
            });
        }
    }
    objects
}

fn is_hidden(path: &Path) -> bool {
    let name = path.file_name();
    name.is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}
