//! Gets answers from the index to clients, in bounded memory.
//!
//! The index is read a page at a time, and only when the client has room for it. Large pages share
//! one byte budget. A client that stops reading gives its share back, and its page is read again if
//! it resumes, so stalled clients starve nobody.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use tokio::{
    sync::{Semaphore, SemaphorePermit, mpsc, oneshot},
    time::timeout,
};
use tonic::Status;

use super::cache::Cache;
use crate::{
    catalog::Miss,
    index::{self, Page, Query},
    load::Snapshot,
    server::ServeError,
    wording,
};

/// A page up to this size may be cached, and needs no share of the budget.
const SMALL_PAGE_BYTES: usize = 256 << 10;
/// A large page is sent in chunks of this size. A stream holds a few of them outside the budget.
const CHUNK_BYTES: usize = 64 << 10;
/// The large pages that are being sent may take this much memory together.
const BUDGET_BYTES: usize = 32 << 20;
/// A stream keeps its share of the budget if the client takes each chunk within this time.
const LEASE: Duration = Duration::from_millis(100);
/// A stream fails if it goes unread for this long. It is the deadline that OLM's package server has
/// for reading a whole catalog.
const STALL: Duration = Duration::from_secs(300);
/// This many pages may be on their way from the index, before they count against the budget.
const PAGES_BEING_READ: usize = 2;

/// A part of an answer. The last one is an `Err` with the call's status, even if that is OK.
pub type Part = Result<Bytes, Status>;

/// Reads the answers of all calls, which share its cache, its thread and its budget.
pub struct Replies {
    cache: Cache,
    /// It has one thread, because an index answers one query at a time, and each further thread
    /// would keep a heap of its own.
    reader: rayon::ThreadPool,
    /// Has a permit for each page that may be on its way from the index.
    reads: Semaphore,
    /// Has a permit for each byte of the budget.
    budget: Semaphore,
}

impl Replies {
    /// Starts the thread that reads the index.
    pub fn new() -> Result<Self, ServeError> {
        // Without a handler a panic would end the process. The call learns of it as no page comes.
        let reader = rayon::ThreadPoolBuilder::new()
            .num_threads(1)
            .panic_handler(drop)
            .build()
            .map_err(ServeError::Thread)?;
        Ok(Self {
            cache: Cache::new(),
            reader,
            reads: Semaphore::new(PAGES_BEING_READ),
            budget: Semaphore::new(BUDGET_BYTES),
        })
    }

    /// The first page of an answer, if getting it takes less time than asking another thread would.
    pub fn quick_page(&self, snapshot: &Snapshot, query: &Query) -> Option<Page> {
        if let Some(page) = self.cache.get(snapshot.generation, query) {
            return Some(page);
        }
        let page = snapshot.index.quick_answer(query, SMALL_PAGE_BYTES)?;
        self.cache.keep(snapshot.generation, query, &page);
        Some(page)
    }

    /// Sends every message of the answer to `query`. The status is left for the caller to send.
    pub async fn send(
        &self,
        snapshot: &Snapshot,
        mut query: Query,
        sender: &mpsc::Sender<Part>,
    ) -> Result<(), Status> {
        // This counts the bytes of the current page that the client has been given.
        let mut sent = 0;
        loop {
            let room = wait_for_room(sender).await?;
            let (page, share) = self.page(snapshot, &query).await?;
            if share.is_none() {
                room.send(Ok(page.frames.slice(sent..)));
            } else {
                sent += send_while_read(&page.frames[sent..], room, sender).await;
                if sent < page.frames.len() {
                    // The page and its share are let go until the client reads again.
                    continue;
                }
            }
            let Some(next) = page.next else {
                return Ok(());
            };
            query = next;
            sent = 0;
        }
    }

    /// Gets a page, with its share of the budget if it is a large one.
    async fn page(
        &self,
        snapshot: &Snapshot,
        query: &Query,
    ) -> Result<(Page, Option<SemaphorePermit<'_>>), Status> {
        if let Some(page) = self.quick_page(snapshot, query) {
            return Ok((page, None));
        }
        let mut share = None;
        loop {
            let read_permit = self.reads.acquire().await;
            let page = self.read(snapshot, query).await?;
            if page.frames.len() <= SMALL_PAGE_BYTES {
                self.cache.keep(snapshot.generation, query, &page);
                return Ok((page, None));
            }
            let size = page.frames.len().min(BUDGET_BYTES) as u32;
            if let Some(share) = share.or_else(|| self.budget.try_acquire_many(size).ok()) {
                return Ok((page, Some(share)));
            }
            // The budget is used up. The page is not held during the wait, but read again after it.
            drop(page);
            drop(read_permit);
            share = self.budget.acquire_many(size).await.ok();
        }
    }

    /// Has the reading thread get a page from the index.
    async fn read(&self, snapshot: &Snapshot, query: &Query) -> Result<Page, Status> {
        let index = Arc::clone(&snapshot.index);
        let query = query.clone();
        let (sender, receiver) = oneshot::channel();
        self.reader.spawn(move || {
            // Sending fails if the call has ended meanwhile.
            let _ = sender.send(index.answer(&query));
        });
        let answer = receiver.await.map_err(|_| bug_status())?;
        answer.map_err(|error| match error {
            index::Error::Miss(miss) => miss_status(&miss),
            error => unreadable_status(&error),
        })
    }
}

async fn wait_for_room(sender: &mpsc::Sender<Part>) -> Result<mpsc::Permit<'_, Part>, Status> {
    match timeout(STALL, sender.reserve()).await {
        Ok(Ok(room)) => Ok(room),
        Ok(Err(_)) => Err(Status::cancelled("the client has gone")),
        Err(_) => Err(Status::deadline_exceeded("the client stopped reading")),
    }
}

/// Sends `bytes` in chunks for as long as the client keeps up, and returns how many were sent.
async fn send_while_read<'a>(
    bytes: &[u8],
    mut room: mpsc::Permit<'a, Part>,
    sender: &'a mpsc::Sender<Part>,
) -> usize {
    let mut sent = 0;
    loop {
        let end = bytes.len().min(sent + CHUNK_BYTES);
        // The chunk is copied, because a slice would keep the whole page alive.
        room.send(Ok(Bytes::copy_from_slice(&bytes[sent..end])));
        sent = end;
        if sent == bytes.len() {
            return sent;
        }
        match timeout(LEASE, sender.reserve()).await {
            Ok(Ok(more_room)) => room = more_room,
            _ => return sent,
        }
    }
}

/// The status of a call whose task or query has panicked.
pub fn bug_status() -> Status {
    Status::internal("olmcat failed on this call; please report it")
}

fn miss_status(miss: &Miss) -> Status {
    // The text travels in a header, and quotes names from the request, which may be long.
    const LONGEST: usize = 1024;
    let text = miss.to_string();
    Status::not_found(&text[..text.floor_char_boundary(LONGEST)])
}

fn unreadable_status(error: &index::Error) -> Status {
    let message = format!("cannot read the index: {}", wording::with_causes(error));
    tracing::error!("{message}");
    Status::internal(message)
}
