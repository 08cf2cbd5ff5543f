//! Reports each stray file, which is one that no reader takes, unless it plainly belongs where it is.
//!
//! Every reader hands what it passes over to this module, so that no content vanishes in silence.
//! A file that looks like damaged content is an error, and any other is a warning.

use std::{ffi::OsStr, path::Path};

use serde::Deserialize;

use super::file::{File, ReadError};
use crate::{
    document::{self, Document, Part, Scalars},
    finding::{Code, EMPTY_FILE, Finding, Origin},
    json::{self, Json},
    kube::{Manifest, kinds},
};

/// What a folder is for, as far as its name and its files tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Area {
    /// Everything here is expected to be content.
    #[default]
    Catalog,
    /// The source of a program, a Helm chart or a kustomize tree. A catalog may lie somewhere in it.
    Project,
    /// Tests, examples, templates and the like, which imitate content without being part of the catalog.
    Aside,
}

/// The files that mark an [`Area::Project`].
pub const PROJECT_FILES: &[&str] = &[
    "go.mod",
    "PROJECT",
    "Cargo.toml",
    "pom.xml",
    "build.gradle",
    "package.json",
    "pyproject.toml",
    "watches.yaml",
    "Chart.yaml",
    "kustomization.yaml",
    "kustomization.yml",
];
/// The folders that start an [`Area::Aside`].
const ASIDE_FOLDERS: &[&str] = &[
    "test",
    "tests",
    "testdata",
    "fixtures",
    "e2e",
    "scorecard",
    "kuttl",
    "doc",
    "docs",
    "example",
    "examples",
    "samples",
    "hack",
    "scripts",
    "bin",
    "vendor",
    "node_modules",
    "templates",
    "chart",
    "charts",
    "config",
    "bases",
];

/// The names of companion files, in lower case and up to their first dot.
const COMPANION_NAMES: &[&str] = &[
    "readme",
    "license",
    "licence",
    "copying",
    "notice",
    "authors",
    "owners",
    "owners_aliases",
    "codeowners",
    "maintainers",
    "changelog",
    "version",
    "makefile",
    "dockerfile",
    "containerfile",
    "jenkinsfile",
    "justfile",
    "ci",
    "release-config",
    "renovate",
    "security_contacts",
    "dco",
    "mkdocs",
    "codecov",
    "thumbs",
    "desktop",
    "nohup",
];
const COMPANION_EXTENSIONS: &[&str] = &[
    "md",
    "adoc",
    "rst",
    "txt",
    "html",
    "pdf",
    "png",
    "svg",
    "jpg",
    "jpeg",
    "gif",
    "ico",
    "go",
    "py",
    "rs",
    "sh",
    "mk",
    "in",
    "j2",
    "tpl",
    "tmpl",
    "gotmpl",
    "patch",
    "diff",
    "log",
    "dockerfile",
    "containerfile",
];

const IGNORE_IT: &str = "move it out of the catalog, or name it in an .indexignore file";

fn name_of(path: &Path) -> String {
    path.file_name()
        .map(OsStr::to_string_lossy)
        .unwrap_or_default()
        .into_owned()
}

impl Area {
    /// The area of the folder `name`, which lies in this one.
    pub fn enter(self, name: &str) -> Self {
        if ASIDE_FOLDERS.contains(&name) {
            Self::Aside
        } else {
            self
        }
    }
}

/// Whether the folder that holds this file is the top of a [`Area::Project`].
pub fn marks_a_project(name: &str) -> bool {
    PROJECT_FILES.contains(&name)
}

/// Whether it is a file that people keep beside content: a README, a Dockerfile, `ci.yaml`.
pub fn is_companion(path: &Path) -> bool {
    let name = name_of(path);
    let lower = name.to_lowercase();
    let has_name = lower
        .split('.')
        .next()
        .is_some_and(|first| COMPANION_NAMES.contains(&first));
    let has_extension = lower
        .rsplit_once('.')
        .is_some_and(|(_, last)| COMPANION_EXTENSIONS.contains(&last));
    has_name || has_extension || marks_a_project(&name)
}

/// Whether it is a log, which may be written to all the time.
pub fn is_log(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "log") || path.ends_with("nohup.out")
}

/// Whether it has one of the names that tools give to a catalog's files.
pub fn has_name_of_content(path: &Path) -> bool {
    let name = name_of(path).to_lowercase();
    let Some((stem, extension)) = name.rsplit_once('.') else {
        return false;
    };
    match extension {
        "db" => ["index", "bundles", "catalog"].contains(&stem),
        "json" => ["catalog", "index"].contains(&stem),
        "yaml" | "yml" => {
            ["catalog", "package"].contains(&stem)
                || stem.ends_with(".package")
                || stem.ends_with("clusterserviceversion")
        }
        _ => false,
    }
}

/// Says why a file that no reader took is not served. It gives `None` if the file plainly belongs there.
pub fn explain(file: &File, area: Area) -> Option<Finding> {
    if area == Area::Catalog {
        return examine(file, has_name_of_content(&file.path));
    }
    // Away from the catalog a name proves nothing, and most files have nothing to do with olmcat.
    let is_named_catalog =
        file.is_yaml_or_json() && file.path.file_stem().is_some_and(|stem| stem == "catalog");
    let may_be_content = is_named_catalog || (area == Area::Project && file.is_yaml_or_json());
    if !may_be_content {
        return None;
    }
    let finding = examine(file, false)?;
    let is_likely_a_catalog = is_named_catalog && (file.len == 0 || file.has_name("catalog.json"));
    (finding.left_out || is_likely_a_catalog).then_some(finding)
}

/// Reads a file to see what is wrong with it. `is_meant_as_content` says that its name leaves no doubt.
fn examine(file: &File, is_meant_as_content: bool) -> Option<Finding> {
    // Windows adds this extension to a name without showing it.
    if file.has_extension(&["txt"]) {
        return passed_over(file);
    }
    if is_companion(&file.path) {
        return None;
    }
    let should_parse = file.is_yaml_or_json() || is_meant_as_content;
    let text = match file.read_text() {
        Ok(text) => text,
        Err(ReadError::Content(error)) if should_parse => {
            return Some(broken(file, error, is_meant_as_content));
        }
        Err(_) => return Some(not_content(file.origin())),
    };
    let mut first_warning = None;
    for part in document::parts(&text) {
        match part.parse(Scalars::Text) {
            Ok(None) => {}
            Ok(Some(document)) => {
                // Many other things are called index.json, and they parse.
                let is_meant_as_content = is_meant_as_content && !file.has_name("index.json");
                let finding = explain_document(file, &document, is_meant_as_content);
                if finding.left_out {
                    return Some(finding);
                }
                first_warning.get_or_insert(finding);
            }
            Err(error) if should_parse => {
                let is_lost_file = error.code == Code::Unreadable || text.starts_with('\0');
                let is_content = is_meant_as_content || is_lost_file || resembles_content(part);
                return Some(broken(file, error, is_content));
            }
            Err(_) => return Some(not_content(file.origin())),
        }
    }
    Some(first_warning.unwrap_or_else(|| empty(file)))
}

/// Explains a document that parses, and that is neither a blob nor a part of a package.
fn explain_document(file: &File, document: &Document, is_meant_as_content: bool) -> Finding {
    let origin = file.origin_of(document.span);
    if is_list_of_blobs(&document.json) {
        let message = "the blobs in this file are wrapped in a list, so they are left out";
        return Finding::loss(Code::InvalidMetadata, message)
            .help("write one after the other, with no list around them, as `jq '.[]'` does")
            .at(origin);
    }
    let object = Manifest {
        json: document.json.clone(),
        origin: origin.clone(),
    };
    if !object.kind().is_empty() {
        let message = format!(
            "this {} is in no bundle, so it is not served",
            object.kind()
        );
        let help = format!("put it beside a ClusterServiceVersion, or {IGNORE_IT}");
        return ignored(message, origin.at("/kind")).help(help);
    }
    if is_meant_as_content || has_keys_of_a_blob(&document.json) {
        let message = "this document has no schema, so it is left out";
        return Finding::loss(Code::InvalidMetadata, message)
            .help("add `schema`, such as olm.channel; if the file was cut short, restore it")
            .at(origin);
    }
    not_content(origin)
}

fn is_list_of_blobs(json: &Json) -> bool {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Blob {
        schema: String,
    }
    // Content of any other shape is simply no such list, so the faults are of no interest.
    let items = json::decode::<Vec<Blob>>(json.text()).value;
    items.iter().any(|item| item.schema.starts_with("olm."))
}

/// Whether it has the keys of a package, a channel or a bundle, whatever their values are.
fn has_keys_of_a_blob(json: &Json) -> bool {
    let keys: Vec<_> = json::fields(json.text()).map(|(key, _)| key).collect();
    let has = |wanted: &str| keys.iter().any(|key| key.eq_ignore_ascii_case(wanted));
    has("defaultChannel")
        || (has("package") && (has("entries") || has("properties") || has("image")))
        || (has("name") && has("entries"))
}

fn not_content(origin: Origin) -> Finding {
    ignored(
        "this file is not catalog content, so it is not served",
        origin,
    )
}

/// Reports a file that does not parse: as an error if it `is_content`, and as a warning if not.
fn broken(file: &File, error: document::Error, is_content: bool) -> Finding {
    if is_content {
        return error.into_finding(file.origin(), "this file");
    }
    let message = format!("{}, so this file is not served", error.message);
    Finding {
        excerpt: Some(error.at),
        ..ignored(message, file.origin())
    }
}

/// Whether a document that may be broken has a key that only a catalog's files have at the top.
fn resembles_content(part: Part) -> bool {
    let [schema, others @ ..] =
        document::peek(part, ["schema", "package", "packageName", "defaultChannel"]);
    schema.is_some_and(|schema| schema.starts_with("olm.")) || others.iter().any(Option::is_some)
}

/// The finding for a file that is never read because of its name, if it holds what would be content.
pub fn passed_over(file: &File) -> Option<Finding> {
    let start = file.start_of_text().ok()?;
    let is_object = |part: Part| {
        let [kind] = document::peek(part, ["kind"]);
        kind.is_some_and(|kind| kinds::is_installable(&kind))
    };
    let is_declaration = |part: Part| {
        let has_type = part.text.contains("type:") || part.text.contains("\"type\"");
        has_type && file.folder().ends_with("metadata")
    };
    let is_content = document::parts(&start)
        .any(|part| resembles_content(part) || is_object(part) || is_declaration(part));
    is_content.then(|| never_read("file", file.origin()))
}

/// The warning for content that is not read because of its name. `what` is `file` or `folder`.
pub fn never_read(what: &str, origin: Origin) -> Finding {
    let message =
        format!("this {what} looks like catalog content, but one with such a name is never read");
    ignored(message, origin).help(format!("rename it, or {IGNORE_IT}"))
}

/// The warning for a file that holds no document.
pub fn empty(file: &File) -> Finding {
    ignored(EMPTY_FILE, file.origin()).help("restore its content, or remove it")
}

/// The warning for something that lies among content and is not served.
pub fn ignored(message: impl Into<String>, origin: Origin) -> Finding {
    Finding::warning(Code::IgnoredFile, message)
        .help(IGNORE_IT)
        .at(origin)
}
