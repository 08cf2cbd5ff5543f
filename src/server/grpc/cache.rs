//! Keeps the answers that OLM's package server asks for again and again, which are packages and
//! channel heads. Other answers are not kept, because they would only push these out.

use std::{
    ops::Range,
    sync::{Mutex, MutexGuard, PoisonError},
};

use bytes::Bytes;
use quick_cache::{Weighter, unsync};

use crate::index::{Page, Query};

/// This is enough for the channel heads of a large catalog.
const CACHE_BYTES: u64 = 4 << 20;
/// An estimate of what an entry costs beside its page.
const ENTRY_OVERHEAD_BYTES: u64 = 256;

/// A page as it is kept. A bundle's message ends with a second copy of its CSV, which is left off.
#[derive(Clone)]
struct CachedPage {
    start: Bytes,
    /// The bytes of `start` that follow it again in the whole page.
    repeated: Range<usize>,
}

#[derive(Clone)]
struct BySize;

impl Weighter<Query, CachedPage> for BySize {
    fn weight(&self, _: &Query, page: &CachedPage) -> u64 {
        page.start.len() as u64 + ENTRY_OVERHEAD_BYTES
    }
}

struct Contents {
    /// The pages all come from the snapshot of this generation.
    generation: u64,
    pages: unsync::Cache<Query, CachedPage, BySize>,
}

/// Holds answers from one snapshot: the latest that a call has named.
pub struct Cache(Mutex<Contents>);

impl Cache {
    pub fn new() -> Self {
        Self(Mutex::new(Contents {
            generation: 0,
            pages: unsync::Cache::with_weighter(CACHE_BYTES, BySize),
        }))
    }

    /// A newer generation empties the cache, and an older one may no longer use it.
    fn lock_for(&self, generation: u64) -> Option<MutexGuard<'_, Contents>> {
        let mut contents = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if contents.generation < generation {
            contents.generation = generation;
            contents.pages.clear();
        }
        (contents.generation == generation).then_some(contents)
    }

    /// The whole answer to `query`, if it was kept from the snapshot of that generation.
    pub fn get(&self, generation: u64, query: &Query) -> Option<Page> {
        let CachedPage { start, repeated } = self.lock_for(generation)?.pages.get(query)?.clone();
        let frames = if repeated.is_empty() {
            start
        } else {
            [&start, &start[repeated.clone()]].concat().into()
        };
        Some(Page {
            frames,
            repeated,
            next: None,
        })
    }

    /// Keeps `page` if it is of a kind that is worth keeping, and its snapshot is the latest.
    pub fn keep(&self, generation: u64, query: &Query, page: &Page) {
        let Some(mut contents) = self.lock_for(generation) else {
            return;
        };
        if !matches!(query, Query::Package(_) | Query::Head { .. }) {
            return;
        }
        let start = &page.frames[..page.frames.len() - page.repeated.len()];
        let cached = CachedPage {
            start: Bytes::copy_from_slice(start),
            repeated: page.repeated.clone(),
        };
        contents.pages.insert(query.clone(), cached);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_comes_back_whole_and_only_to_its_own_generation() {
        let cache = Cache::new();
        let query = Query::Package("p".to_owned());
        let page = |text: &'static str| Page {
            frames: text.into(),
            repeated: 1..4,
            next: None,
        };
        cache.keep(1, &query, &page("<csv>csv"));
        assert_eq!(cache.get(1, &query).unwrap().frames, "<csv>csv");
        assert!(cache.get(2, &query).is_none());
        // This is what a call does that began before the reload.
        cache.keep(1, &query, &page("<old>old"));
        assert!(cache.get(2, &query).is_none());
        assert!(cache.get(1, &query).is_none());
    }

    #[test]
    fn a_listing_is_not_kept() {
        let cache = Cache::new();
        let query = Query::Bundles(String::new(), 0);
        let page = Page {
            frames: "bundles".into(),
            repeated: 0..0,
            next: None,
        };
        cache.keep(1, &query, &page);
        assert!(cache.get(1, &query).is_none());
    }
}
