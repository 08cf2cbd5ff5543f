//! Answers that were asked for lately. The package server asks for every package and head, again and again.

use std::{
    ops::Range,
    sync::{Mutex, MutexGuard, PoisonError},
};

use bytes::Bytes;
use quick_cache::{Weighter, unsync};

use crate::index::{Page, Query};

/// Enough for the heads of a large catalog's channels.
const CACHE_BYTES: u64 = 4 << 20;

/// A page, less the end that repeats its CSV.
#[derive(Clone)]
struct Kept {
    start: Bytes,
    repeated: Range<usize>,
    next: Option<Query>,
}

#[derive(Clone)]
struct BySize;

impl Weighter<Query, Kept> for BySize {
    fn weight(&self, _: &Query, kept: &Kept) -> u64 {
        kept.start.len() as u64 + 256
    }
}

/// The pages of one generation of snapshots: the latest that was asked.
struct Latest {
    generation: u64,
    pages: unsync::Cache<Query, Kept, BySize>,
}

pub struct Cache(Mutex<Latest>);

impl Cache {
    pub fn new() -> Self {
        Self(Mutex::new(Latest { generation: 0, pages: unsync::Cache::with_weighter(CACHE_BYTES, BySize) }))
    }

    fn of(&self, generation: u64) -> Option<MutexGuard<'_, Latest>> {
        let mut latest = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if latest.generation < generation {
            latest.generation = generation;
            latest.pages.clear();
        }
        (latest.generation == generation).then_some(latest)
    }

    pub fn get(&self, generation: u64, query: &Query) -> Option<Page> {
        let Kept { start, repeated, next } = self.of(generation)?.pages.get(query)?.clone();
        let frames = if repeated.is_empty() { start } else { [&start, &start[repeated.clone()]].concat().into() };
        Some(Page { frames, repeated, next })
    }

    pub fn keep(&self, generation: u64, query: &Query, Page { frames, repeated, next }: &Page) {
        if let Some(mut latest) = self.of(generation) {
            let start = Bytes::copy_from_slice(&frames[..frames.len() - repeated.len()]);
            latest.pages.insert(query.clone(), Kept { start, repeated: repeated.clone(), next: next.clone() });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_comes_back_whole_and_only_to_its_own_generation() {
        let (cache, query) = (Cache::new(), Query::Packages);
        let page = |text: &'static str| Page { frames: text.into(), repeated: 1..4, next: None };
        cache.keep(1, &query, &page("<csv>csv"));
        assert_eq!(cache.get(1, &query).unwrap().frames, "<csv>csv");
        assert!(cache.get(2, &query).is_none());
        // A call that began before the reload.
        cache.keep(1, &query, &page("<old>old"));
        assert!(cache.get(2, &query).is_none() && cache.get(1, &query).is_none());
    }
}
