//! Tells when to reload: on request, or once the sources have changed and gone quiet.
//!
//! The kernel reports edits inside a folder, but it ties a watch to that very folder, not to its name.
//! So each source, and each link in one, is also looked up by name a few times a second. That notices
//! a parent that was made again, a link that was swapped, and an edit at the far end of a link.

mod events;

use std::{
    collections::BTreeMap,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{
        Arc,
        mpsc::{self, Receiver, Sender},
    },
    time::{Duration, Instant, SystemTime},
};

use notify::RecommendedWatcher;

use self::events::{Change, Listener, Notice, Place};
use super::{Error, Request, Result};
use crate::{
    disk::Stamp,
    source::{Memo, Spec},
};

/// A reload waits until nothing has changed for a while. An editor's save is over at once.
const QUIET_AFTER_EDIT: Duration = Duration::from_millis(60);
/// A folder that came or went is part of a copy or a checkout, which can pause between files.
const QUIET_AFTER_FOLDER: Duration = Duration::from_millis(600);
const LOOK_EVERY: Duration = Duration::from_millis(250);

/// Why a reload is due.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// The sources have changed, or a reload was asked for.
    Change,
    /// Something may have changed just before it was watched. Most likely nothing has.
    Precaution,
    /// Nothing is known to have changed, but it is time to ask the sources.
    Poll,
}

/// What a name leads to.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Target {
    Nothing,
    /// File systems hand a removed folder's inode straight to the next one, so its birth counts too.
    Folder {
        device: u64,
        inode: u64,
        born: Option<SystemTime>,
    },
    File(Option<Stamp>),
}

impl Target {
    fn of(path: &Path) -> Self {
        match path.metadata() {
            Err(_) => Self::Nothing,
            Ok(found) if found.is_dir() => Self::Folder {
                device: found.dev(),
                inode: found.ino(),
                born: found.created().ok(),
            },
            Ok(_) => Self::File(Stamp::of(path)),
        }
    }

    fn is_folder(self) -> bool {
        matches!(self, Self::Folder { .. })
    }
}

/// Lets another thread ask for a reload.
#[derive(Clone)]
pub struct Trigger(Sender<Notice>);

/// Everything that can make a reload due.
pub struct Triggers {
    trigger: Trigger,
    receiver: Receiver<Notice>,
    /// What loading remembers of the files. It is told to forget each one that changes.
    memo: Arc<Memo>,
    /// The watched sources, by their absolute paths.
    roots: Vec<PathBuf>,
    /// Those and the links in them, with what each led to when it was last looked at.
    followed: BTreeMap<PathBuf, Target>,
    /// The file that the reloads write to.
    index: Option<PathBuf>,
    watcher: Option<RecommendedWatcher>,
    /// The kernel's watches no longer fit what the followed names lead to.
    must_watch_anew: bool,
    /// A reload that is due after this much quiet.
    pending: Option<(Duration, Cause)>,
    longest_quiet: Duration,
    /// A wait ends then, even if nothing has happened.
    pub(super) next_poll: Option<Instant>,
    /// A reload has been asked for, and the reloader has not taken note yet.
    pub(super) is_requested: bool,
}

impl Trigger {
    /// Asks for a reload at once.
    pub fn pull(&self) {
        let change = Change::of_anything(Duration::ZERO);
        let _ = self.0.send(Notice::Change(change));
    }
}

impl Triggers {
    pub fn new() -> (Self, Trigger) {
        let (sender, receiver) = mpsc::channel();
        let trigger = Trigger(sender);
        let triggers = Self {
            trigger: trigger.clone(),
            receiver,
            memo: Arc::default(),
            roots: Vec::new(),
            followed: BTreeMap::new(),
            index: None,
            watcher: None,
            must_watch_anew: false,
            pending: None,
            longest_quiet: Duration::MAX,
            next_poll: None,
            is_requested: false,
        };
        (triggers, trigger)
    }

    /// Starts to watch the sources of `request`. `index` is where the reloads write to.
    pub fn watch(&mut self, request: &mut Request, index: Option<&Path>) -> Result<()> {
        for root in request.all_roots_mut() {
            root.make_absolute().map_err(Error::CurrentFolder)?;
            if let Some(path) = root.watched_path() {
                self.roots.push(path.to_owned());
                self.followed.insert(path.to_owned(), Target::of(path));
            }
        }
        if self.roots.is_empty() {
            // An image changes only by `--poll`, but release 0.1.0 took `--watch` with one.
            let mut specs = request.all_roots().map(|root| root.spec());
            let has_image = specs.any(|spec| matches!(spec, Spec::Image(_)));
            return has_image.then_some(()).ok_or(Error::NothingToWatch);
        }
        request.source.memo = Some(self.memo.clone());
        if let Some(index) = index {
            self.index = Some(std::path::absolute(index).map_err(Error::CurrentFolder)?);
        }
        self.watch_anew()
    }

    /// Follows the links that the last load has met, and forgets those that are gone.
    pub(super) fn follow_links(&mut self) {
        self.followed
            .retain(|path, _| self.roots.contains(path) || path.is_symlink());
        for link in self.memo.take_links() {
            if !self.followed.contains_key(&link) && Some(&link) != self.index.as_ref() {
                let target = Target::of(&link);
                self.must_watch_anew |= target.is_folder();
                self.followed.insert(link, target);
                self.pending
                    .get_or_insert((Duration::ZERO, Cause::Precaution));
            }
        }
    }

    /// Must be called when a root has been replaced, since what is known of its files is of no more use.
    pub(super) fn forget_files(&self) {
        self.memo.forget(Path::new(""));
    }

    /// Watches what the followed names lead to now.
    fn watch_anew(&mut self) -> Result<()> {
        self.must_watch_anew = false;
        // The old watches go first, because a user may have only so many.
        self.watcher = None;
        let mut places = Vec::new();
        for (path, target) in &self.followed {
            if target.is_folder() || self.roots.contains(path) {
                places.extend(Place::at(path));
            }
        }
        let listener = Listener {
            places,
            index: self.index.clone(),
            memo: self.memo.clone(),
            sender: self.trigger.0.clone(),
        };
        listener.start(&mut self.watcher)
    }

    /// Looks up each followed name. If one leads to something else now, gives the quiet to wait for.
    fn look(&mut self) -> Option<Duration> {
        let mut quiet = None;
        for (path, known) in &mut self.followed {
            let now = Target::of(path);
            if now == *known {
                continue;
            }
            if now.is_folder() || known.is_folder() {
                self.must_watch_anew = true;
                quiet = Some(QUIET_AFTER_FOLDER);
            } else {
                let is_back = *known == Target::Nothing && self.roots.contains(path);
                self.must_watch_anew |= is_back;
                quiet = quiet.max(Some(QUIET_AFTER_EDIT));
            }
            self.memo.forget(path);
            *known = now;
        }
        quiet
    }

    /// Gives the quiet to wait for after this change.
    fn take_in(&mut self, change: &Change) -> Duration {
        for path in &change.paths {
            self.memo.forget(path);
        }
        self.must_watch_anew |= change.ends_a_watch;
        self.is_requested |= change.quiet.is_zero();
        change.quiet
    }

    /// Waits for a change. If there is one in time, gives the quiet to wait for after it.
    fn next_change(&mut self, timeout: Duration) -> Option<Duration> {
        match self.receiver.recv_timeout(timeout) {
            Ok(Notice::Change(change)) => Some(self.take_in(&change)),
            Ok(Notice::IndexTouched) => None,
            Err(_) => self.look(),
        }
    }

    /// Blocks until the sources change, a reload is asked for, or `is_damaged` says so.
    fn first_sign(
        &mut self,
        served_file: Option<&Path>,
        mut is_damaged: impl FnMut() -> bool,
    ) -> (Duration, Cause) {
        if let Some(pending) = self.pending.take() {
            return pending;
        }
        // A server that watches no source sleeps until it is woken, so that it costs nothing.
        let mut timeout = LOOK_EVERY;
        let mut _alarm = None;
        if self.followed.is_empty() {
            let alarm = served_file.map(|file| events::alarm(file, self.trigger.0.clone()));
            if let Ok(alarm) = alarm.transpose() {
                _alarm = alarm;
                timeout = Duration::MAX;
            }
        }
        loop {
            if is_damaged() {
                return (QUIET_AFTER_EDIT, Cause::Change);
            }
            let until_poll = self
                .next_poll
                .map(|due| due.saturating_duration_since(Instant::now()));
            if until_poll.is_some_and(|time| time.is_zero()) {
                return (Duration::ZERO, Cause::Poll);
            }
            if let Some(quiet) =
                self.next_change(until_poll.map_or(timeout, |time| time.min(timeout)))
            {
                return (quiet, Cause::Change);
            }
        }
    }

    /// Blocks until a reload is due. `is_damaged` is asked whenever the file of the served index
    /// may have changed. `warn` is told if watching the sources fails.
    pub(super) fn wait(
        &mut self,
        served_file: Option<&Path>,
        is_damaged: impl FnMut() -> bool,
        warn: impl Fn(Error),
    ) -> Cause {
        let (mut quiet, mut cause) = self.first_sign(served_file, is_damaged);
        loop {
            if self.must_watch_anew {
                self.watch_anew().unwrap_or_else(&warn);
                // Whatever happened while nothing was watched has left no event.
                self.forget_files();
            }
            let Some(more) = self.next_change(quiet.min(self.longest_quiet)) else {
                return cause;
            };
            quiet = quiet.max(more);
            cause = Cause::Change;
        }
    }

    /// Does what [`Triggers::wait`] does, for a caller that serves no file of its own, and that
    /// would rather read half a copy than wait for more than `longest_quiet`.
    pub fn wait_for_edit(&mut self, longest_quiet: Duration, warn: impl Fn(Error)) {
        self.longest_quiet = longest_quiet;
        self.follow_links();
        self.wait(None, || false, warn);
    }

    /// Whether the sources have changed again since [`Triggers::wait`], so that what was read may
    /// be a mix of two states. The next wait then ends once they are quiet.
    pub fn is_stale(&mut self) -> bool {
        let mut quiet = None;
        while let Ok(notice) = self.receiver.try_recv() {
            if let Notice::Change(change) = notice {
                quiet = quiet.max(Some(self.take_in(&change)));
            }
        }
        quiet = quiet.max(self.look());
        self.pending = quiet.map(|quiet| (quiet, Cause::Change));
        // A request for a reload needs no quiet, and does not mean that anything has changed.
        quiet.is_some_and(|quiet| !quiet.is_zero())
    }
}
