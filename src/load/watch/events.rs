//! Has the kernel watch files and folders, and turns its events into notices of change.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, mpsc::Sender},
    time::Duration,
};

use notify::{
    Config, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher,
    event::{CreateKind, ModifyKind, RemoveKind},
};

use super::{QUIET_AFTER_EDIT, QUIET_AFTER_FOLDER};
use crate::{
    load::{Error, Result},
    source::{IGNORE_FILE, Memo, is_never_read},
};

/// What the thread that reloads is told by the others.
pub enum Notice {
    Change(Change),
    /// The file of the served index was touched, so it may be damaged.
    IndexTouched,
}

/// Says that something among the sources has changed.
pub struct Change {
    /// How long nothing more must change before the reload starts.
    pub quiet: Duration,
    /// What has changed, as the sources name it. The empty path stands for everything.
    pub paths: Vec<PathBuf>,
    /// A watched folder itself has gone, and its watch with it.
    pub ends_a_watch: bool,
}

impl Change {
    pub fn of_anything(quiet: Duration) -> Self {
        Self {
            quiet,
            paths: vec![PathBuf::new()],
            ends_a_watch: false,
        }
    }
}

/// Tells the receiver each time that the file of an index is touched, for as long as the result is
/// held.
pub fn alarm(index: &Path, sender: Sender<Notice>) -> notify::Result<RecommendedWatcher> {
    let wake = move |_| {
        let _ = sender.send(Notice::IndexTouched);
    };
    let mut watcher = RecommendedWatcher::new(wake, config())?;
    watcher.watch(&index.canonicalize()?, RecursiveMode::NonRecursive)?;
    Ok(watcher)
}

fn config() -> Config {
    Config::default()
        .with_event_kinds(EventKindMask::CORE)
        .with_follow_symlinks(false)
}

/// A watched file or folder.
pub struct Place {
    /// The kernel's events call it by this path, which has no links in it.
    real: PathBuf,
    /// The sources call it by this one.
    given: PathBuf,
}

impl Place {
    /// There is no place if the path leads to nothing.
    pub fn at(given: &Path) -> Option<Self> {
        Some(Self {
            real: given.canonicalize().ok()?,
            given: given.to_owned(),
        })
    }

    /// What the sources call a path of an event, if it lies here and could be read as content.
    fn given_name(&self, path: &Path) -> Option<PathBuf> {
        let rest = path.strip_prefix(&self.real).ok()?;
        let mut names = rest.iter().map(|name| name.to_string_lossy());
        let is_content = names.all(|name| name == IGNORE_FILE || !is_never_read(&name));
        is_content.then(|| self.given.join(rest))
    }
}

/// Picks out the events that call for a reload.
pub struct Listener {
    pub places: Vec<Place>,
    /// The reload itself writes this file, so its events must not cause another.
    pub index: Option<PathBuf>,
    pub memo: Arc<Memo>,
    pub sender: Sender<Notice>,
}

impl Listener {
    /// Starts the watches, which last as long as `watcher` holds them. If one folder cannot be
    /// watched, the others still are.
    pub fn start(self, watcher: &mut Option<RecommendedWatcher>) -> Result<()> {
        let mut paths: Vec<PathBuf> = self.places.iter().map(|at| at.real.clone()).collect();
        paths.sort();
        let (mut folders, files): (Vec<PathBuf>, Vec<PathBuf>) =
            paths.into_iter().partition(|path| path.is_dir());
        folders.dedup_by(|inner, outer| inner.starts_with(outer));

        let new = RecommendedWatcher::new(move |event| self.hear(event), config());
        let watcher = watcher.insert(new.map_err(Error::Watcher)?);
        for parent in files.iter().filter_map(|file| file.parent()) {
            if !folders.iter().any(|folder| parent.starts_with(folder)) {
                // A file is also looked up by name. This watch only saves the wait for the next
                // look, so a parent that cannot be watched is no failure.
                let _ = watcher.watch(parent, RecursiveMode::NonRecursive);
            }
        }
        let mut first_error = None;
        for folder in folders {
            if let Err(source) = watcher.watch(&folder, RecursiveMode::Recursive) {
                first_error.get_or_insert(Error::Watch { folder, source });
            }
        }
        first_error.map_or(Ok(()), Err)
    }

    fn hear(&self, event: notify::Result<Event>) {
        let change = match event {
            Ok(event) => self.change(&event),
            Err(_) => Some(Change::of_anything(QUIET_AFTER_FOLDER)),
        };
        if let Some(change) = change {
            // The receiver is gone only when the server is stopping.
            let _ = self.sender.send(Notice::Change(change));
        }
    }

    fn change(&self, event: &Event) -> Option<Change> {
        // The kernel has dropped events, so anything may have happened.
        if event.need_rescan() {
            return Some(Change {
                ends_a_watch: true,
                ..Change::of_anything(QUIET_AFTER_FOLDER)
            });
        }
        let quiet = match event.kind {
            EventKind::Access(_) => return None,
            EventKind::Create(CreateKind::Folder) | EventKind::Remove(RemoveKind::Folder) => {
                QUIET_AFTER_FOLDER
            }
            _ => QUIET_AFTER_EDIT,
        };
        let mut paths = Vec::new();
        for path in event.paths.iter().filter(|path| !self.is_index(path)) {
            paths.extend(self.places.iter().filter_map(|at| at.given_name(path)));
        }
        if paths.is_empty() {
            return None;
        }
        let goes_away = matches!(
            event.kind,
            EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_))
        );
        let ends_a_watch = goes_away && self.places.iter().any(|at| event.paths.contains(&at.real));
        let matters = ends_a_watch || paths.iter().any(|path| !self.memo.is_irrelevant(path));
        matters.then_some(Change {
            quiet,
            paths,
            ends_a_watch,
        })
    }

    fn is_index(&self, path: &Path) -> bool {
        let Some(index) = &self.index else {
            return false;
        };
        let real_folder = || index.parent()?.canonicalize().ok();
        index.file_name() == path.file_name() && real_folder().as_deref() == path.parent()
    }
}
