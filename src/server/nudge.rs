//! Makes OLM notice a new catalog. It keeps a listing for 30 minutes unless its connection turns
//! READY again, so a change sends GOAWAY. If a listing of the old content ends after that
//! reconnect, OLM keeps the old one; a second GOAWAY, once such listings have ended, cures that.

use std::{
    convert::Infallible,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use tokio::{sync::watch, time};

use crate::load::Snapshots;

/// OLM's own deadline for a listing.
const OLD_STREAMS: Duration = Duration::from_secs(60);
/// A listing that has been sent may still be in OLM's buffers for this long.
const STILL_READING: Duration = Duration::from_millis(700);

pub struct Nudge {
    sender: watch::Sender<()>,
    last_listing: Mutex<Option<Instant>>,
}

impl Nudge {
    pub fn new() -> Self {
        Self {
            sender: watch::Sender::new(()),
            last_listing: Mutex::default(),
        }
    }

    /// Changes when connections are to be sent away.
    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.sender.subscribe()
    }

    pub fn listing_ended(&self) {
        *self
            .last_listing
            .lock()
            .unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
    }

    pub async fn follow(&self, mut snapshots: Snapshots) -> Infallible {
        let mut current = snapshots.ready().await;
        while let Some(old) = current {
            current = snapshots.after(Some(old.generation)).await;
            if current
                .as_ref()
                .is_none_or(|new| new.index.digest == old.index.digest)
            {
                continue;
            }
            self.sender.send_replace(());
            let last_listing = *self
                .last_listing
                .lock()
                .unwrap_or_else(PoisonError::into_inner);
            if old.streams.is_empty()
                && last_listing.is_none_or(|end| end.elapsed() > STILL_READING)
            {
                continue;
            }
            let (streams, cut, sender) =
                (old.streams.clone(), old.cut.clone(), self.sender.clone());
            tokio::spawn(async move {
                streams.close();
                let _ = time::timeout(OLD_STREAMS, streams.wait()).await;
                cut.cancel();
                time::sleep(STILL_READING).await;
                sender.send_replace(());
            });
        }
        std::future::pending().await
    }
}
