//! Decides when to send GOAWAY on the gRPC connections, which makes OLM notice a new catalog.
//!
//! OLM keeps a listing for 30 minutes, unless its connection turns READY again. GOAWAY makes it
//! reconnect, so one is sent on each change. If a listing of the old content ends after that
//! reconnect, OLM keeps the old content. So a second GOAWAY follows once such listings have ended.

use std::{
    convert::Infallible,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use tokio::{sync::watch, time};

use crate::load::{Snapshot, Snapshots};

/// How long streams of the old content may go on. It is OLM's own deadline for a listing.
const OLD_STREAMS: Duration = Duration::from_secs(60);
/// A listing that has been sent may still be in OLM's buffers for this long.
const STILL_READING: Duration = Duration::from_millis(700);

/// Tells every gRPC connection when to send GOAWAY.
pub struct GoAway {
    sender: watch::Sender<()>,
    last_listing_end: Mutex<Option<Instant>>,
}

impl GoAway {
    pub fn new() -> Self {
        Self {
            sender: watch::Sender::new(()),
            last_listing_end: Mutex::default(),
        }
    }

    /// The receiver sees a change each time that GOAWAY is due.
    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.sender.subscribe()
    }

    /// Must be called at the end of each ListBundles call.
    pub fn listing_ended(&self) {
        *self.last_listing_end() = Some(Instant::now());
    }

    /// Calls for GOAWAY whenever a snapshot has other content than the one before it.
    pub async fn follow(&self, mut snapshots: Snapshots) -> Infallible {
        let mut current = snapshots.ready().await;
        while let Some(old) = current {
            current = snapshots.after(Some(old.generation)).await;
            if let Some(new) = &current
                && new.index.digest != old.index.digest
            {
                self.sender.send_replace(());
                if self.may_still_be_read(&old) {
                    self.repeat_after_streams_of(&old);
                }
            }
        }
        // No more snapshots will come, but it is not for this task to stop the server.
        std::future::pending().await
    }

    fn may_still_be_read(&self, old: &Snapshot) -> bool {
        let last_end = *self.last_listing_end();
        let has_just_ended = last_end.is_some_and(|end| end.elapsed() <= STILL_READING);
        has_just_ended || !old.streams.is_empty()
    }

    fn repeat_after_streams_of(&self, old: &Snapshot) {
        let streams = old.streams.clone();
        let cut = old.cut.clone();
        let sender = self.sender.clone();
        tokio::spawn(async move {
            streams.close();
            let _ = time::timeout(OLD_STREAMS, streams.wait()).await;
            cut.cancel();
            time::sleep(STILL_READING).await;
            sender.send_replace(());
        });
    }

    fn last_listing_end(&self) -> MutexGuard<'_, Option<Instant>> {
        let locked = self.last_listing_end.lock();
        locked.unwrap_or_else(PoisonError::into_inner)
    }
}
