//! The catalog that is being served. A call keeps the snapshot that it started on.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use tokio::sync::watch;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{finding::Finding, index::Index};

pub struct Snapshot {
    pub index: Arc<Index>,
    /// How many snapshots came before it.
    pub generation: u64,
    /// When its content was first served.
    pub since: SystemTime,
    /// When the sources were last read with nothing held back.
    pub last_good: SystemTime,
    /// How many reloads so far failed, or held something back.
    pub failed_reloads: u64,
    /// Why the latest edit is not served.
    pub held: Vec<Finding>,
    /// The open streams that serve this content.
    pub streams: TaskTracker,
    /// Cancelling this ends those streams.
    pub cut: CancellationToken,
}

/// The loading side, which puts a new snapshot in place.
pub struct Publisher(watch::Sender<Option<Arc<Snapshot>>>);

/// The serving side, which gives the latest snapshot.
#[derive(Clone)]
pub struct Snapshots(watch::Receiver<Option<Arc<Snapshot>>>);

impl Publisher {
    pub fn new() -> (Self, Snapshots) {
        let (sender, receiver) = watch::channel(None);
        (Self(sender), Snapshots(receiver))
    }

    pub fn has_published(&self) -> bool {
        self.0.borrow().is_some()
    }

    /// `held` says why the latest edit is not served, and is empty if it is.
    pub fn publish(&self, index: Arc<Index>, held: Vec<Finding>) {
        self.0.send_modify(|current| {
            let mut new = Snapshot::first(index, held);
            if let Some(old) = current {
                new.carry_on_from(old);
            }
            *current = Some(Arc::new(new));
        });
    }
}

impl Snapshot {
    fn first(index: Arc<Index>, held: Vec<Finding>) -> Self {
        let now = SystemTime::now();
        // A server may start on a kept index, which is as good as it was when it was written.
        let kept = index.path().filter(|_| !held.is_empty());
        let written = kept.and_then(|file| file.metadata().ok()?.modified().ok());
        Self {
            index,
            generation: 0,
            since: now,
            last_good: written.unwrap_or(now),
            failed_reloads: u64::from(!held.is_empty()),
            held,
            streams: TaskTracker::new(),
            cut: CancellationToken::new(),
        }
    }

    fn carry_on_from(&mut self, old: &Self) {
        self.generation = old.generation + 1;
        self.failed_reloads += old.failed_reloads;
        if !self.held.is_empty() {
            self.last_good = old.last_good;
        }
        if self.index.digest == old.index.digest {
            self.since = old.since;
            self.streams = old.streams.clone();
            self.cut = old.cut.clone();
        } else {
            // HTTP dates count whole seconds, and two contents must not share one.
            self.since = self.since.max(old.since + Duration::from_secs(1));
        }
    }
}

impl Snapshots {
    /// There is no snapshot during the first load.
    pub fn current(&self) -> Option<Arc<Snapshot>> {
        self.0.borrow().clone()
    }

    /// Waits for the first load, and gives nothing if that has failed.
    pub async fn ready(&self) -> Option<Arc<Snapshot>> {
        match self.current() {
            None => self.clone().after(None).await,
            current => current,
        }
    }

    /// Waits for a snapshot of another generation, and gives nothing if there will be none.
    pub async fn after(&mut self, generation: Option<u64>) -> Option<Arc<Snapshot>> {
        let is_new = |current: &Option<Arc<Snapshot>>| {
            current
                .as_ref()
                .is_some_and(|new| Some(new.generation) != generation)
        };
        self.0.wait_for(is_new).await.ok()?.clone()
    }
}
