//! Recognises a kustomize folder or a Helm chart among plain manifests. Its files are not the objects
//! that it stands for, and olmcat runs neither tool.

use std::{collections::BTreeSet, path::Path, sync::Arc};

use serde_json::Value;

use super::file::File;
use crate::{
    document::{self, Scalars},
    finding::Origin,
};

const KUSTOMIZATIONS: [&str; 2] = ["kustomization.yaml", "kustomization.yml"];
const CHART: &str = "Chart.yaml";
/// A kustomization with only these keys changes no object.
const HARMLESS_KEYS: [&str; 4] = ["apiVersion", "kind", "metadata", "resources"];

#[derive(Clone, Copy)]
pub enum Tool {
    Kustomize,
    Helm,
}

pub struct Unrendered {
    pub tool: Tool,
    /// What the tool is to be given, starting as the user wrote it.
    pub target: String,
    /// The file that shows it.
    pub origin: Origin,
    /// Whether the tool would print just the objects that the files hold anyway.
    pub is_as_written: bool,
}

/// `files` are all those that were named or found.
pub fn find(files: &[Arc<File>]) -> Option<Unrendered> {
    if let Some(packed) = files.iter().find(|file| file.has_extension(&["tgz"])) {
        return Some(Unrendered {
            tool: Tool::Helm,
            target: packed.label.to_string(),
            origin: packed.origin(),
            is_as_written: false,
        });
    }
    let is_mark = |file: &&Arc<File>| {
        file.has_name(CHART) || KUSTOMIZATIONS.iter().any(|name| file.has_name(name))
    };
    // kubebuilder has many kustomizations side by side, and `default` is the one that uses the others.
    let rank = |file: &&Arc<File>| {
        let folder = file.folder();
        (folder.components().count(), !folder.ends_with("default"))
    };
    let mark = files.iter().filter(is_mark).min_by_key(rank)?;
    let others = Vec::from_iter(files.iter().filter(|file| file.path != mark.path));
    let (tool, is_as_written) = match mark.has_name(CHART) {
        true => (Tool::Helm, has_no_template(&others)),
        false => (Tool::Kustomize, only_lists(mark, &others)),
    };
    let folder = Path::new(&*mark.label).parent().and_then(Path::to_str);
    Some(Unrendered {
        tool,
        target: folder
            .filter(|name| !name.is_empty())
            .unwrap_or(".")
            .to_owned(),
        origin: mark.origin(),
        is_as_written,
    })
}

fn has_no_template(files: &[&Arc<File>]) -> bool {
    let is_plain = |file: &&Arc<File>| file.read_text().is_ok_and(|text| !text.contains("{{"));
    !files.is_empty() && files.iter().all(is_plain)
}

fn only_lists(kustomization: &File, files: &[&Arc<File>]) -> bool {
    let parsed = kustomization.read_text().ok().and_then(|text| {
        let mut parts = document::parts(&text);
        parts.find_map(|part| Some(part.parse(Scalars::Typed).ok()??.json.to_value()))
    });
    let Some(Value::Object(keys)) = parsed else {
        return false;
    };
    let resources = keys.get("resources").and_then(Value::as_array);
    let names = resources.into_iter().flatten().filter_map(Value::as_str);
    let listed = BTreeSet::from_iter(names.map(|name| kustomization.folder().join(name)));
    keys.keys().all(|key| HARMLESS_KEYS.contains(&&**key))
        && listed == files.iter().map(|file| file.path.clone()).collect()
}
