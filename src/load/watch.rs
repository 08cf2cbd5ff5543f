//! Tells when to reload: on request, or once the sources have changed and gone quiet.

use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{
        Arc,
        mpsc::{self, Receiver, Sender},
    },
    time::Duration,
};

use anyhow::Context;
use notify::{
    Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher,
    event::{CreateKind, RemoveKind},
};

use super::Request;
use crate::source::{IGNORE_FILE, Memo, Root, is_scratch};

/// An editor's save is over at once.
const QUIET_AFTER_EDIT: Duration = Duration::from_millis(60);
/// A folder that came or went is part of a copy or a checkout, which can pause between files.
const QUIET_AFTER_FOLDER: Duration = Duration::from_millis(600);

struct Notice {
    /// How much quiet to wait for.
    quiet: Duration,
    /// What changed, as the sources name it.
    paths: Vec<PathBuf>,
}

impl Notice {
    fn of_anything(quiet: Duration) -> Self {
        Self {
            quiet,
            paths: vec![PathBuf::new()],
        }
    }
}

/// Asks for a reload.
#[derive(Clone)]
pub struct Trigger(Sender<Notice>);

pub struct Triggers {
    trigger: Trigger,
    receiver: Receiver<Notice>,
    memo: Arc<Memo>,
    watcher: Option<RecommendedWatcher>,
    /// The watched sources, each with the inode that it had.
    watched: Vec<(PathBuf, Option<u64>)>,
    pending: Option<Duration>,
}

impl Trigger {
    pub fn pull(&self) {
        let _ = self.0.send(Notice::of_anything(Duration::ZERO));
    }
}

impl Triggers {
    pub fn new() -> (Self, Trigger) {
        let (sender, receiver) = mpsc::channel();
        let trigger = Trigger(sender);
        (
            Self {
                trigger: trigger.clone(),
                receiver,
                memo: Arc::default(),
                watcher: None,
                watched: Vec::new(),
                pending: None,
            },
            trigger,
        )
    }

    /// `index` is written by the reload itself, so it must not cause one.
    pub fn watch(&mut self, request: &mut Request, index: Option<&Path>) -> anyhow::Result<()> {
        let paths = request
            .roots
            .iter()
            .chain(&request.changes.overlays)
            .filter_map(Root::path);
        let roots: Vec<(PathBuf, PathBuf)> = paths
            .map(|given| (real_place(given), given.to_owned()))
            .collect();
        request.source.memo = Some(self.memo.clone());
        anyhow::ensure!(
            !roots.is_empty(),
            "--watch needs a folder or a file among the sources"
        );
        self.watched = roots.iter().map(|(root, _)| (root.clone(), None)).collect();
        let (sender, index) = (self.trigger.0.clone(), index.map(real_place));
        let on_event = move |event: notify::Result<Event>| {
            let notice = event.map_or(Some(Notice::of_anything(QUIET_AFTER_FOLDER)), |event| {
                notice(&event, &roots, index.as_deref())
            });
            let _ = notice.map(|notice| sender.send(notice));
        };
        let config = notify::Config::default().with_event_kinds(notify::EventKindMask::CORE);
        self.watcher =
            Some(RecommendedWatcher::new(on_event, config).context("cannot watch files")?);
        self.follow_roots()
    }

    /// A source itself may be replaced, so its parent is watched too, and a new one is watched anew.
    fn follow_roots(&mut self) -> anyhow::Result<()> {
        let Some(watcher) = &mut self.watcher else {
            return Ok(());
        };
        let roots: Vec<PathBuf> = self.watched.iter().map(|(root, _)| root.clone()).collect();
        for (root, inode) in &mut self.watched {
            // File systems hand a removed folder's inode straight to the next one.
            let born = |metadata: &std::fs::Metadata| {
                metadata
                    .created()
                    .ok()?
                    .duration_since(std::time::UNIX_EPOCH)
                    .ok()
            };
            let now = root
                .metadata()
                .ok()
                .map(|found| found.ino() ^ born(&found).map_or(0, |time| time.as_nanos() as u64));
            if now == *inode {
                continue;
            }
            if let Some(parent) = root
                .parent()
                .filter(|parent| !roots.iter().any(|other| parent.starts_with(other)))
            {
                // Only a source that is replaced whole needs this, so an unreadable parent is no failure.
                let _ = watcher.watch(parent, RecursiveMode::NonRecursive);
            }
            if root.is_dir() {
                let _ = watcher.unwatch(root);
                watcher.watch(root, RecursiveMode::Recursive).with_context(|| {
                    format!("cannot watch {} (on Linux, fs.inotify.max_user_watches may be too low)", root.display())
                })?;
            }
            *inode = now;
        }
        Ok(())
    }

    fn take_in(&self, notice: Notice) -> Duration {
        notice.paths.iter().for_each(|path| self.memo.forget(path));
        notice.quiet
    }

    /// Blocks until a reload is due.
    pub fn wait(&mut self) -> anyhow::Result<()> {
        let mut quiet = match self.pending.take() {
            Some(quiet) => quiet,
            None => self.take_in(self.receiver.recv()?),
        };
        loop {
            self.follow_roots()?;
            match self.receiver.recv_timeout(quiet) {
                Ok(more) => quiet = quiet.max(self.take_in(more)),
                Err(_) => return self.follow_roots(),
            }
        }
    }

    /// Whether the sources changed again since [`Triggers::wait`], so that what was read may be a mix.
    pub fn is_stale(&mut self) -> bool {
        self.pending = self
            .receiver
            .try_iter()
            .map(|notice| self.take_in(notice))
            .chain(self.pending)
            .max();
        self.pending.is_some_and(|quiet| !quiet.is_zero())
    }
}

/// Resolves the folders that lead to `path`, but not its last name, which may be a link that is swapped.
fn real_place(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let resolved = match (absolute.parent(), absolute.file_name()) {
        (Some(parent), Some(name)) => parent.canonicalize().map(|parent| parent.join(name)),
        _ => absolute.canonicalize(),
    };
    resolved.unwrap_or(absolute)
}

/// `roots` holds each source's real path, and the one that it was given as.
fn notice(event: &Event, roots: &[(PathBuf, PathBuf)], index: Option<&Path>) -> Option<Notice> {
    let is_content =
        |name: &str| name == IGNORE_FILE || !(name.starts_with('.') || is_scratch(name));
    let as_given = |path: &Path, (real, given): &(PathBuf, PathBuf)| {
        let rest = path.strip_prefix(real).ok()?;
        rest.iter()
            .all(|name| is_content(&name.to_string_lossy()))
            .then(|| given.join(rest))
    };
    let changed = event
        .paths
        .iter()
        .filter(|path| Some(path.as_path()) != index);
    let paths: Vec<PathBuf> = changed
        .flat_map(|path| roots.iter().filter_map(|root| as_given(path, root)))
        .collect();
    match event.kind {
        _ if event.need_rescan() => Some(Notice::of_anything(QUIET_AFTER_FOLDER)),
        EventKind::Access(_) => None,
        // A ConfigMap volume is updated by swapping this link.
        _ if event.paths.iter().any(|path| path.ends_with("..data")) => {
            Some(Notice::of_anything(QUIET_AFTER_EDIT))
        }
        _ if paths.is_empty() => None,
        EventKind::Create(CreateKind::Folder) | EventKind::Remove(RemoveKind::Folder) => {
            Some(Notice {
                quiet: QUIET_AFTER_FOLDER,
                paths,
            })
        }
        _ => Some(Notice {
            quiet: QUIET_AFTER_EDIT,
            paths,
        }),
    }
}
