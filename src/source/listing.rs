//! Lists one folder of a source. It applies `.indexignore`, and decides which links are followed.

use std::{
    collections::HashSet,
    ffi::{OsStr, OsString},
    fs, io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use ignore::gitignore::Gitignore;

use super::{
    Memo,
    file::{File, unreadable},
    hidden,
    strays::{self, Area},
};
use crate::finding::{Code, Finding, Origin};

/// The file whose patterns, written as in `.gitignore`, name what is no part of the catalog.
pub const IGNORE_FILE: &str = ".indexignore";
/// The folder in which the community catalogs keep a package's templates.
pub const TEMPLATES_FOLDER: &str = "catalog-templates";
/// The depth is limited because each level of a walk is a frame on the stack.
const MAX_FOLDER_DEPTH: usize = 64;

/// A folder that is yet to be listed, with what it inherits from the folders above it.
#[derive(Clone, Default)]
pub struct Folder {
    pub path: PathBuf,
    /// Its name in findings.
    pub label: String,
    depth: usize,
    /// Whether the way to it leads through a link.
    pub is_linked: bool,
    pub area: Area,
    ignores: Ignores,
    /// The nearest `ci.yaml` above it, which names the graph mode.
    pub settings: Option<Arc<File>>,
}

/// The entries of one folder that are to be read, and findings about the others.
#[derive(Default)]
pub struct Listing {
    pub files: Vec<Arc<File>>,
    pub folders: Vec<Folder>,
    pub has_links: bool,
    /// The area of its files. It differs from the folder's if one of them marks a project.
    pub area: Area,
    pub findings: Vec<Finding>,
}

/// Lists folders for all the sources of one search.
pub struct Lister {
    /// The real paths of the sources.
    roots: Vec<PathBuf>,
    /// The folders that were reached through a link. Each is read once, so links cannot multiply the work.
    followed: Mutex<HashSet<PathBuf>>,
    memo: Option<Arc<Memo>>,
}

/// The rules of each `.indexignore` that applies to a folder, outermost first.
#[derive(Clone, Default)]
struct Ignores(Vec<Arc<Gitignore>>);

/// What an entry of a folder is, or what it leads to if it is a link.
enum Kind {
    Folder,
    File(fs::Metadata),
    /// A pipe, a socket or a device.
    Special,
}

impl Folder {
    /// The folder that the user gave as a source.
    pub fn top(path: &Path, label: &str) -> Self {
        Self {
            path: path.to_owned(),
            label: label.to_owned(),
            ..Self::default()
        }
    }

    pub fn origin(&self) -> Origin {
        Origin::file(self.label.as_str())
    }

    fn label_of(&self, name: &str) -> String {
        match self.label.as_str() {
            "." => name.to_owned(),
            label if label.ends_with('/') => [label, name].concat(),
            label => [label, name].join("/"),
        }
    }
}

impl Listing {
    /// Finds the folder `name`, in any case.
    pub fn folder(&self, name: &str) -> Option<&Folder> {
        let index = self.position(|written| written.eq_ignore_ascii_case(name))?;
        self.folders.get(index)
    }

    /// Takes out the folder `name`. One whose name differs only in case is taken too, with a warning.
    pub fn take_folder(&mut self, name: &str) -> Option<Folder> {
        if let Some(index) = self.position(|written| written == name) {
            return Some(self.folders.remove(index));
        }
        let index = self.position(|written| written.eq_ignore_ascii_case(name))?;
        let folder = self.folders.remove(index);
        let label = &folder.label;
        let message = format!("{label} is served, but opm and OLM read only a folder named {name}");
        let finding =
            Finding::warning(Code::MisspeltKey, message).help(format!("rename it to {name}"));
        self.findings.push(finding.at(folder.origin()));
        Some(folder)
    }

    fn position(&self, is_wanted: impl Fn(&OsStr) -> bool) -> Option<usize> {
        let has_name = |folder: &Folder| folder.path.file_name().is_some_and(&is_wanted);
        self.folders.iter().position(has_name)
    }

    fn failed(finding: Finding) -> Self {
        Self {
            findings: vec![finding],
            ..Self::default()
        }
    }
}

impl Lister {
    /// `memo` is told of each link and each ignored path that is met.
    pub fn new<'a>(roots: impl Iterator<Item = &'a Path>, memo: Option<Arc<Memo>>) -> Self {
        Self {
            roots: roots.filter_map(|root| root.canonicalize().ok()).collect(),
            followed: Mutex::default(),
            memo,
        }
    }

    /// Lists `folder` in the order of its names. What goes wrong becomes a finding of the listing.
    pub fn list(&self, folder: &Folder) -> Listing {
        if folder.depth > MAX_FOLDER_DEPTH {
            let message = format!(
                "this folder is more than {MAX_FOLDER_DEPTH} levels deep, so it is left out"
            );
            let finding = Finding::loss(Code::LimitExceeded, message).help("move it up");
            return Listing::failed(finding.at(folder.origin()));
        }
        let entries = match sorted_entries(&folder.path) {
            Ok(entries) => entries,
            Err(error) => {
                return Listing::failed(unreadable(folder.origin(), &error, "this folder"));
            }
        };
        let holds = |wanted: &str| {
            let found = entries.binary_search_by(|(name, _)| name.as_os_str().cmp(wanted.as_ref()));
            found.is_ok()
        };
        // `olmcat image` may have written an OCI layout into its own source.
        if folder.depth > 0 && holds("oci-layout") {
            return Listing::default();
        }
        let mut listing = Listing {
            area: folder.area,
            ..Listing::default()
        };
        if strays::PROJECT_FILES.iter().any(|name| holds(name)) {
            listing.area = folder.area.max(Area::Project);
        }
        let mut ignores = folder.ignores.clone();
        if holds(IGNORE_FILE) {
            listing.findings.extend(ignores.add_rules_of(folder));
        }
        for (name, entry) in &entries {
            let name = name.to_string_lossy();
            // A hidden file or a backup needs no finding while its original lies beside it.
            if !hidden::original_name(&name).is_some_and(holds) {
                self.add_entry(&mut listing, folder, &ignores, &name, entry);
            }
        }
        listing
    }

    fn add_entry(
        &self,
        listing: &mut Listing,
        parent: &Folder,
        ignores: &Ignores,
        name: &str,
        entry: &fs::DirEntry,
    ) {
        let path = entry.path();
        let label = parent.label_of(name);
        let original_name = hidden::original_name(name);
        let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
        if is_link && (original_name.is_none() || name == IGNORE_FILE) {
            listing.has_links = true;
            if let Some(memo) = &self.memo {
                memo.note_link(&path);
            }
        }

        let kind = kind_of(entry, is_link);
        let is_folder = matches!(kind, Ok(Kind::Folder));
        let is_ignored = ignores.hide(&path, is_folder);
        // opm lets `!*.json` bring back a file in an ignored folder, so such a folder is still searched.
        if is_ignored && !(is_folder && ignores.have_exceptions()) {
            if let Some(memo) = &self.memo {
                memo.note_ignored(&path);
            }
            return;
        }
        if let Some(original) = original_name {
            if listing.area != Area::Aside && !is_ignored && !is_link {
                listing
                    .findings
                    .extend(hidden::explain(path, &label, original));
            }
            return;
        }

        let origin = || Origin::file(label.as_str());
        let findings = &mut listing.findings;
        match kind {
            Err(error) => findings.push(unreadable(origin(), &error, "it")),
            Ok(_) if is_link && !self.follows(&path, is_folder, ignores, origin(), findings) => {}
            Ok(Kind::Folder) => listing.folders.push(Folder {
                path,
                label,
                depth: parent.depth + 1,
                is_linked: parent.is_linked || is_link,
                area: listing.area.enter(name),
                ignores: ignores.clone(),
                settings: parent.settings.clone(),
            }),
            Ok(Kind::File(metadata)) => {
                let file = File::on_disk(path, &label, &metadata);
                listing.files.push(file.into());
            }
            Ok(Kind::Special) => {
                let message = "this is a pipe, socket or device, so it is not read";
                let finding = Finding::warning(Code::Unreadable, message)
                    .help("remove it, or name it in an .indexignore file");
                findings.push(finding.at(origin()));
            }
        }
    }

    /// Decides whether `link` is followed, and reports one that loops or leaves the sources.
    fn follows(
        &self,
        link: &Path,
        is_folder: bool,
        ignores: &Ignores,
        origin: Origin,
        findings: &mut Vec<Finding>,
    ) -> bool {
        let Ok(target) = link.canonicalize() else {
            return true;
        };
        let Some(Ok(parent)) = link.parent().map(Path::canonicalize) else {
            return true;
        };
        if is_folder && parent.starts_with(&target) {
            let message = "this link leads back to a folder that holds it";
            let finding = Finding::warning(Code::Unreadable, message)
                .help("remove the link; it is not followed");
            findings.push(finding.at(origin));
            return false;
        }
        let within_source = self
            .roots
            .iter()
            .find_map(|root| target.strip_prefix(root).ok());
        if within_source.is_none() {
            let target = target.display();
            let message = format!("this link brings in {target}, from outside the sources");
            let finding =
                Finding::warning(Code::OutsideLink, message).help("copy it in, if it is meant");
            findings.push(finding.at(origin));
        }
        if !is_folder || link.ends_with("manifests") || link.ends_with("metadata") {
            return true;
        }
        // A link such as `latest -> 1.2.0` would make the walk read a folder twice. A link is needed
        // only if the walk passes its target by, as with the hidden folder of a ConfigMap volume.
        let is_passed_by = |name: &OsStr| {
            name == TEMPLATES_FOLDER || hidden::is_never_read(&name.to_string_lossy())
        };
        let is_reached_anyway = within_source.is_some_and(|path| !path.iter().any(is_passed_by))
            && !ignores.hide_real_folder(&target);
        if is_reached_anyway {
            return false;
        }
        let mut followed = self.followed.lock().unwrap_or_else(PoisonError::into_inner);
        followed.insert(target)
    }
}

impl Ignores {
    /// Reads the `.indexignore` of `folder`, and gives a warning if it has a bad pattern.
    fn add_rules_of(&mut self, folder: &Folder) -> Option<Finding> {
        let path = folder.path.join(IGNORE_FILE);
        if !path.is_file() {
            return None;
        }
        let (rules, error) = Gitignore::new(path);
        self.0.push(Arc::new(rules));
        let message = format!("a pattern is not understood, and hides nothing: {}", error?);
        let finding =
            Finding::warning(Code::Syntax, message).help("write it as in a .gitignore file");
        Some(finding.at(Origin::file(folder.label_of(IGNORE_FILE))))
    }

    /// Whether `path` is ignored. The innermost file that has a rule for it decides.
    fn hide(&self, path: &Path, is_folder: bool) -> bool {
        for rules in self.0.iter().rev() {
            let verdict = rules.matched_path_or_any_parents(path, is_folder);
            if !verdict.is_none() {
                return verdict.is_ignore();
            }
        }
        false
    }

    /// Whether any of the files ignores a folder that is given by its real path.
    fn hide_real_folder(&self, folder: &Path) -> bool {
        self.0.iter().any(|rules| {
            let top = rules.path().canonicalize().ok();
            let below = top.and_then(|top| folder.strip_prefix(top).ok());
            below.is_some_and(|path| rules.matched_path_or_any_parents(path, true).is_ignore())
        })
    }

    /// Whether some pattern starts with `!`.
    fn have_exceptions(&self) -> bool {
        self.0.iter().any(|rules| rules.num_whitelists() > 0)
    }
}

fn sorted_entries(folder: &Path) -> io::Result<Vec<(OsString, fs::DirEntry)>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        entries.push((entry.file_name(), entry));
    }
    entries.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
    Ok(entries)
}

fn kind_of(entry: &fs::DirEntry, is_link: bool) -> io::Result<Kind> {
    // Asking for the metadata of each folder too would be a third of a large walk's system calls.
    if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
        return Ok(Kind::Folder);
    }
    let metadata = if is_link {
        fs::metadata(entry.path())?
    } else {
        entry.metadata()?
    };
    Ok(if metadata.is_dir() {
        Kind::Folder
    } else if metadata.is_file() {
        Kind::File(metadata)
    } else {
        Kind::Special
    })
}
