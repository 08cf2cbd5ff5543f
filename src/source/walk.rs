//! Lists a source's folders in parallel, and sorts what is there into bundles and loose files.

use std::{
    collections::HashSet,
    fs, io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use ignore::gitignore::Gitignore;
use rayon::prelude::*;

use super::{
    Memo,
    bundles::BundleDir,
    file::{File, unreadable},
};
use crate::catalog::{Code, Finding, Origin};

pub const IGNORE_FILE: &str = ".indexignore";
/// Each level is a frame on the stack.
const MAX_FOLDER_DEPTH: usize = 64;

#[derive(Default)]
pub struct Found {
    pub bundles: Vec<BundleDir>,
    pub loose: Vec<Arc<File>>,
    pub findings: Vec<Finding>,
}

impl Found {
    pub fn join(mut self, other: Self) -> Self {
        self.bundles.extend(other.bundles);
        self.loose.extend(other.loose);
        self.findings.extend(other.findings);
        self
    }
}

pub struct Walker {
    /// The real paths of all sources.
    roots: Vec<PathBuf>,
    /// Folders reached through a link. Each is read once, so links cannot multiply the work.
    followed: Mutex<HashSet<PathBuf>>,
    memo: Option<Arc<Memo>>,
}

#[derive(Clone, Default)]
struct Folder {
    path: PathBuf,
    label: String,
    depth: usize,
    /// A link leads to it.
    is_linked: bool,
    /// Outermost first.
    ignores: Vec<Arc<Gitignore>>,
    /// The nearest `ci.yaml`, which names the graph mode.
    settings: Option<Arc<File>>,
}

#[derive(Default)]
struct Listing {
    files: Vec<Arc<File>>,
    folders: Vec<Folder>,
    has_links: bool,
    findings: Vec<Finding>,
}

impl Walker {
    pub fn new<'a>(roots: impl Iterator<Item = &'a Path>, memo: Option<Arc<Memo>>) -> Self {
        Self {
            roots: roots.filter_map(|root| root.canonicalize().ok()).collect(),
            followed: Mutex::default(),
            memo,
        }
    }

    pub fn walk(&self, path: &Path, label: &str) -> Found {
        self.visit(&Folder {
            path: path.into(),
            label: label.into(),
            ..Folder::default()
        })
    }

    fn visit(&self, folder: &Folder) -> Found {
        let found = |bundle: BundleDir| Found {
            bundles: vec![bundle.with_settings(folder.settings.clone())],
            ..Found::default()
        };
        if let Some(known) = self.memo.as_ref().and_then(|memo| memo.get(&folder.path)) {
            return found(known);
        }
        let Listing {
            files,
            mut folders,
            findings,
            has_links,
        } = self.list(folder);
        let part = |name: &str| folders.iter().find(|child| child.path.ends_with(name));
        if let Some(metadata) = part("metadata").map(|metadata| self.list(metadata))
            && (part("manifests").is_some()
                || metadata
                    .files
                    .iter()
                    .any(|file| file.path.ends_with("annotations.yaml")))
        {
            let manifests = part("manifests")
                .map(|manifests| self.list(manifests))
                .unwrap_or_default();
            let nested = manifests.folders.iter().map(|nested| {
                Finding::warning(
                    Code::IgnoredFile,
                    "folders inside manifests/ are not read, and OLM v1 refuses them",
                )
                .help("move its files up into manifests/")
                .at(Origin::file(nested.label.as_str()))
            });
            let findings = nested
                .chain(manifests.findings)
                .chain(metadata.findings)
                .chain(findings)
                .collect();
            let bundle = BundleDir::new(
                &folder.path,
                &folder.label,
                manifests.files,
                metadata.files,
                findings,
            );
            // What a link leads to can change with no event at the link.
            let has_links =
                folder.is_linked || has_links || manifests.has_links || metadata.has_links;
            self.memo
                .iter()
                .filter(|_| !has_links)
                .for_each(|memo| memo.keep(&bundle));
            return found(bundle);
        }
        if let Some(settings) = files.iter().find(|file| file.path.ends_with("ci.yaml")) {
            folders
                .iter_mut()
                .for_each(|child| child.settings = Some(settings.clone()));
        }
        // Templates name images, and their expanded form usually lies beside them.
        folders.retain(|child| !child.path.ends_with("catalog-templates"));
        let below = folders
            .par_iter()
            .map(|child| self.visit(child))
            .reduce(Found::default, Found::join);
        Found {
            bundles: Vec::new(),
            loose: files,
            findings,
        }
        .join(below)
    }

    fn list(&self, folder: &Folder) -> Listing {
        let mut listing = Listing::default();
        let origin = || Origin::file(folder.label.as_str());
        if folder.depth > MAX_FOLDER_DEPTH {
            let message = format!(
                "this folder is more than {MAX_FOLDER_DEPTH} levels deep, so it is left out"
            );
            listing.findings.push(
                Finding::loss(Code::LimitExceeded, message)
                    .help("move it up")
                    .at(origin()),
            );
            return listing;
        }
        let named = |entry: io::Result<fs::DirEntry>| entry.map(|entry| (entry.file_name(), entry));
        let mut entries = match fs::read_dir(&folder.path)
            .and_then(|all| all.map(named).collect::<Result<Vec<_>, _>>())
        {
            Ok(entries) => entries,
            Err(error) => {
                return Listing {
                    findings: vec![unreadable(origin(), &error, "this folder")],
                    ..listing
                };
            }
        };
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let mut ignores = folder.ignores.clone();
        if let Some((_, entry)) = entries
            .iter()
            .find(|(name, entry)| name == IGNORE_FILE && entry.path().is_file())
        {
            let (rules, error) = Gitignore::new(entry.path());
            ignores.push(Arc::new(rules));
            listing.findings.extend(error.map(|error| {
                Finding::warning(
                    Code::Syntax,
                    format!("a pattern is not understood, and hides nothing: {error}"),
                )
                .help("write it as in a .gitignore file")
                .at(Origin::file(join(&folder.label, IGNORE_FILE)))
            }));
        }
        for (name, entry) in entries {
            let name = name.to_string_lossy();
            if name.starts_with('.') || is_scratch(&name) {
                continue;
            }
            let (path, label) = (entry.path(), join(&folder.label, &name));
            let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
            listing.has_links |= is_link;
            // `None` for a folder. Asking about each would be a third of a large walk's calls.
            let metadata = match entry.file_type() {
                Ok(kind) if kind.is_dir() => Ok(None),
                _ => if is_link {
                    fs::metadata(&path)
                } else {
                    entry.metadata()
                }
                .map(|found| (!found.is_dir()).then_some(found)),
            };
            let is_dir = matches!(metadata, Ok(None));
            let verdict = ignores
                .iter()
                .rev()
                .map(|rules| rules.matched_path_or_any_parents(&path, is_dir));
            let is_ignored = verdict
                .into_iter()
                .find(|found| !found.is_none())
                .is_some_and(|found| found.is_ignore());
            // opm lets `!*.json` bring back a file in an ignored folder, so such folders are still searched.
            if is_ignored && !(is_dir && ignores.iter().any(|rules| rules.num_whitelists() > 0)) {
                continue;
            }
            let origin = || Origin::file(label.as_str());
            match metadata {
                Err(error) => listing.findings.push(unreadable(origin(), &error, "it")),
                Ok(_)
                    if is_link && !self.follows(&path, is_dir, origin(), &mut listing.findings) => {
                }
                Ok(None) => {
                    let (ignores, settings) = (ignores.clone(), folder.settings.clone());
                    listing.folders.push(Folder {
                        path,
                        label,
                        depth: folder.depth + 1,
                        is_linked: folder.is_linked || is_link,
                        ignores,
                        settings,
                    });
                }
                Ok(Some(metadata)) if metadata.is_file() => listing
                    .files
                    .push(File::on_disk(path, &label, &metadata).into()),
                Ok(_) => listing.findings.push(
                    Finding::warning(
                        Code::Unreadable,
                        "this is a pipe, socket or device, so it is not read",
                    )
                    .help("remove it, or name it in an .indexignore file")
                    .at(origin()),
                ),
            }
        }
        listing
    }

    fn follows(
        &self,
        link: &Path,
        is_dir: bool,
        origin: Origin,
        findings: &mut Vec<Finding>,
    ) -> bool {
        let (Ok(target), Some(Ok(parent))) =
            (link.canonicalize(), link.parent().map(Path::canonicalize))
        else {
            return true;
        };
        if is_dir && parent.starts_with(&target) {
            let finding = Finding::warning(
                Code::Unreadable,
                "this link leads back to a folder that holds it",
            );
            findings.push(
                finding
                    .help("remove the link; it is not followed")
                    .at(origin),
            );
            return false;
        }
        let inside = self
            .roots
            .iter()
            .find_map(|root| target.strip_prefix(root).ok());
        if inside.is_none() {
            let message = format!(
                "this link brings in {}, from outside the sources",
                target.display()
            );
            findings.push(
                Finding::warning(Code::OutsideLink, message)
                    .help("copy it in, if it is meant")
                    .at(origin),
            );
        }
        if !is_dir || link.ends_with("manifests") || link.ends_with("metadata") {
            return true;
        }
        // `latest -> 1.2.0` would be read twice. A ConfigMap volume's links lead into a hidden folder.
        let is_visible = inside.is_some_and(|path| {
            !path
                .iter()
                .any(|name| name.as_encoded_bytes().starts_with(b"."))
        });
        !is_visible
            && self
                .followed
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .insert(target)
    }
}

/// What editors and merges leave beside a file.
pub fn is_scratch(name: &str) -> bool {
    name.starts_with('#')
        || ["~", ".swp", ".swx", ".tmp", ".bak", ".orig", ".rej"]
            .iter()
            .any(|end| name.ends_with(end))
}

fn join(label: &str, name: &str) -> String {
    match label {
        "." => name.to_owned(),
        _ if label.ends_with('/') => [label, name].concat(),
        _ => [label, name].join("/"),
    }
}
