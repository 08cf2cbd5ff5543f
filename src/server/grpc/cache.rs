//! Packages and channel heads, which the package server asks for again and again. Other answers would only push them out.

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
        Self(Mutex::new(Latest {
            generation: 0,
            pages: unsync::Cache::with_weighter(CACHE_BYTES, BySize),
        }))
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
        let Kept { start, repeated } = self.of(generation)?.pages.get(query)?.clone();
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

    pub fn keep(
        &self,
        generation: u64,
        query: &Query,
        Page {
            frames, repeated, ..
        }: &Page,
    ) {
        if let (Query::Package(_) | Query::Head { .. }, Some(mut latest)) =
            (query, self.of(generation))
        {
            let start = Bytes::copy_from_slice(&frames[..frames.len() - repeated.len()]);
            latest.pages.insert(
                query.clone(),
                Kept {
                    start,
                    repeated: repeated.clone(),
                },
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_comes_back_whole_and_only_to_its_own_generation() {
        let (cache, query) = (Cache::new(), Query::Package("p".to_owned()));
        let page = |text: &'static str| Page {
            frames: text.into(),
            repeated: 1..4,
            next: None,
        };
        cache.keep(1, &query, &page("<csv>csv"));
        assert_eq!(cache.get(1, &query).unwrap().frames, "<csv>csv");
        assert!(cache.get(2, &query).is_none());
        // A call that began before the reload.
        cache.keep(1, &query, &page("<old>old"));
        assert!(cache.get(2, &query).is_none() && cache.get(1, &query).is_none());
    }

    #[test]
    fn a_listing_is_not_kept() {
        let (cache, query) = (Cache::new(), Query::Bundles(String::new(), 0));
        cache.keep(
            1,
            &query,
            &Page {
                frames: "bundles".into(),
                repeated: 0..0,
                next: None,
            },
        );
        assert!(cache.get(1, &query).is_none());
    }
}
