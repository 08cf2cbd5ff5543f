//! The catalog that is being served. A call keeps the snapshot that it started on.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use tokio::sync::watch;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{catalog::Finding, index::Index};

pub struct Snapshot {
    pub index: Arc<Index>,
    /// Counts the snapshots before it.
    pub generation: u64,
    /// When its content was first served.
    pub since: SystemTime,
    /// When the sources were last read with nothing held back.
    pub last_good: SystemTime,
    /// How many reloads so far failed, or held something back.
    pub failed_reloads: u64,
    /// Why the latest edit is not served.
    pub held: Vec<Finding>,
    /// Streams of this content.
    pub streams: TaskTracker,
    /// Ends them.
    pub cut: CancellationToken,
}

pub struct Publisher(watch::Sender<Option<Arc<Snapshot>>>);

#[derive(Clone)]
pub struct Snapshots(watch::Receiver<Option<Arc<Snapshot>>>);

impl Publisher {
    pub fn new() -> (Self, Snapshots) {
        let (sender, receiver) = watch::channel(None);
        (Self(sender), Snapshots(receiver))
    }

    pub fn publish(&self, index: Arc<Index>, held: Vec<Finding>) {
        self.0.send_modify(|current| {
            let (now, old) = (SystemTime::now(), current.as_deref());
            let same = old.filter(|old| old.index.digest == index.digest);
            // HTTP dates count whole seconds, and two contents must not share one.
            let later = old.map_or(now, |old| now.max(old.since + Duration::from_secs(1)));
            *current = Some(Arc::new(Snapshot {
                generation: old.map_or(0, |old| old.generation + 1),
                since: same.map_or(later, |old| old.since),
                last_good: old
                    .filter(|_| !held.is_empty())
                    .map_or(now, |old| old.last_good),
                failed_reloads: old.map_or(0, |old| old.failed_reloads)
                    + u64::from(!held.is_empty()),
                streams: same.map(|old| old.streams.clone()).unwrap_or_default(),
                cut: same.map(|old| old.cut.clone()).unwrap_or_default(),
                index,
                held,
            }));
        });
    }
}

impl Snapshots {
    /// `None` during the first load.
    pub fn current(&self) -> Option<Arc<Snapshot>> {
        self.0.borrow().clone()
    }

    /// Waits for the first load. `None` if it failed.
    pub async fn ready(&self) -> Option<Arc<Snapshot>> {
        match self.current() {
            None => self.clone().after(None).await,
            current => current,
        }
    }

    /// Waits for a snapshot other than that generation. `None` if there will be none.
    pub async fn after(&mut self, generation: Option<u64>) -> Option<Arc<Snapshot>> {
        let is_new = |current: &Option<Arc<Snapshot>>| {
            current
                .as_ref()
                .is_some_and(|new| Some(new.generation) != generation)
        };
        self.0.wait_for(is_new).await.ok()?.clone()
    }
}
