//! Gets answers from the index to clients, in bounded memory.
//!
//! The index is read a page at a time, and only when the client has room for it. Large pages share
//! one byte budget. A client that stops reading gives its share back, and its page is read again if
//! it resumes, so stalled clients starve nobody.

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use bytes::Bytes;
use tokio::{
    sync::{Semaphore, SemaphorePermit, mpsc, oneshot},
    time::timeout,
};
use tonic::Status;

use super::cache::Cache;
use crate::{
    catalog::Miss,
    index::{Page, Query},
    load::Snapshot,
};

/// A page up to this size may be cached, and needs no share of the budget.
const SMALL_PAGE: usize = 256 << 10;
/// What one stream may hold outside the budget, a few times over.
const CHUNK: usize = 64 << 10;
const BUDGET: usize = 32 << 20;
/// How long a share of the budget waits for a client.
const LEASE: Duration = Duration::from_millis(100);
/// The package server's deadline for reading a whole catalog.
const STALL: Duration = Duration::from_secs(300);

/// Ends with `Err`, which holds the call's status even if that is OK.
pub type Sender = mpsc::Sender<Result<Bytes, Status>>;

pub struct Replies {
    cache: Cache,
    /// One thread: an index answers one query at a time, and each further thread would keep a heap of its own.
    thread: rayon::ThreadPool,
    /// Pages being read, which are not yet within the budget.
    readers: Semaphore,
    budget: Semaphore,
}

impl Replies {
    pub fn new() -> anyhow::Result<Self> {
        // After a panic, the call learns of it because no page comes.
        let thread = rayon::ThreadPoolBuilder::new()
            .num_threads(1)
            .panic_handler(drop);
        let thread = thread.build().context("cannot start a thread")?;
        Ok(Self {
            cache: Cache::new(),
            thread,
            readers: Semaphore::new(2),
            budget: Semaphore::new(BUDGET),
        })
    }

    /// A page that takes less time to read than to hand to another thread.
    pub fn at_hand(
        &self,
        Snapshot {
            index, generation, ..
        }: &Snapshot,
        query: &Query,
    ) -> Option<Page> {
        self.cache.get(*generation, query).or_else(|| {
            index
                .quick_answer(query, SMALL_PAGE)
                .inspect(|page| self.cache.keep(*generation, query, page))
        })
    }

    /// Sends the answer's frames.
    pub async fn send(
        &self,
        snapshot: &Arc<Snapshot>,
        query: Query,
        sender: &Sender,
    ) -> Result<(), Status> {
        let (mut next, mut sent) = (Some(query), 0);
        while let Some(query) = next.take() {
            let room = timeout(STALL, sender.reserve())
                .await
                .map_err(|_| Status::deadline_exceeded("the client stopped reading"))?;
            let room = room.map_err(|_| Status::cancelled("the client has gone"))?;
            let (page, share) = self.page(snapshot, &query).await?;
            if share.is_none() {
                room.send(Ok(page.frames.slice(sent..)));
                (next, sent) = (page.next, 0);
                continue;
            }
            let mut room = Some(room);
            while let Some(slot) = room.take() {
                // A copy, because a slice would keep the whole page alive.
                let chunk = &page.frames[sent..page.frames.len().min(sent + CHUNK)];
                slot.send(Ok(Bytes::copy_from_slice(chunk)));
                sent += chunk.len();
                if sent < page.frames.len() {
                    room = timeout(LEASE, sender.reserve())
                        .await
                        .ok()
                        .and_then(Result::ok);
                }
            }
            (next, sent) = if sent < page.frames.len() {
                (Some(query), sent)
            } else {
                (page.next, 0)
            };
        }
        Ok(())
    }

    /// A page, with its share of the budget if it needs one.
    async fn page(
        &self,
        snapshot: &Arc<Snapshot>,
        query: &Query,
    ) -> Result<(Page, Option<SemaphorePermit<'_>>), Status> {
        if let Some(page) = self.at_hand(snapshot, query) {
            return Ok((page, None));
        }
        let mut share = None;
        loop {
            let reader = self.readers.acquire().await;
            let (index, own, (give, answer)) =
                (snapshot.index.clone(), query.clone(), oneshot::channel());
            self.thread
                .spawn(move || drop(give.send(index.answer(&own))));
            let page = match answer.await {
                Ok(page) => page.map_err(status)?,
                Err(_) => {
                    return Err(Status::internal(
                        "olmcat failed on this call; please report it",
                    ));
                }
            };
            let size = page.frames.len().min(BUDGET) as u32;
            if page.frames.len() <= SMALL_PAGE {
                self.cache.keep(snapshot.generation, query, &page);
                return Ok((page, None));
            }
            if let Some(share) = share.or_else(|| self.budget.try_acquire_many(size).ok()) {
                return Ok((page, Some(share)));
            }
            drop((page, reader));
            share = self.budget.acquire_many(size).await.ok();
        }
    }
}

fn status(error: anyhow::Error) -> Status {
    /// The text travels in a header, and quotes names from the request.
    const LONGEST: usize = 1024;
    match error.downcast::<Miss>() {
        Ok(Miss(text)) => Status::not_found(&text[..text.floor_char_boundary(LONGEST)]),
        Err(error) => {
            tracing::error!("cannot read the index: {error:#}");
            Status::internal(format!("cannot read the index: {error:#}"))
        }
    }
}
