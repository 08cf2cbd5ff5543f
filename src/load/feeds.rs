//! Opens the sources of a server, and looks at them again at each poll.

use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::{Error, Request, Result, open};
use crate::{
    finding::{Code, Finding},
    source::{Feed, Options, Root},
    wording,
};

/// A server that does not poll still tries this often to reach a source that it has never had.
const RETRY_EVERY: Duration = Duration::from_secs(30);

/// Has a feed for each root of one request, in their order.
pub struct Feeds {
    all: Vec<Followed>,
    /// The time from the end of one poll to the start of the next.
    interval: Option<Duration>,
    last_poll: Instant,
}

#[derive(Default)]
struct Followed {
    feed: Feed,
    /// Why the last look failed. The root is then as it was before.
    failure: Option<Finding>,
}

/// What one poll has found.
#[derive(Default)]
pub struct News {
    /// Whether a root has been replaced, or can be read again.
    pub has_changed: bool,
    /// Each label, with the digest or the commit that has been fetched for it.
    pub fetched: Vec<(String, String)>,
    /// The labels of the sources that can be read again.
    pub recovered: Vec<String>,
    /// The failures that differ from those of the poll before.
    pub failures: Vec<(Finding, Error)>,
}

impl Feeds {
    pub fn new(interval: Option<Duration>) -> Self {
        Self {
            all: Vec::new(),
            interval,
            last_poll: Instant::now(),
        }
    }

    pub fn is_polling(&self) -> bool {
        self.interval.is_some()
    }

    /// When the next poll is due, if there is to be one.
    pub fn next_poll(&self) -> Option<Instant> {
        let retry = self.failures().next().map(|_| RETRY_EVERY);
        Some(self.last_poll + self.interval.or(retry)?)
    }

    /// Why some sources could not be read at the last poll.
    pub fn failures(&self) -> impl Iterator<Item = &Finding> {
        self.all.iter().filter_map(|one| one.failure.as_ref())
    }

    /// Replaces each root of `request` that has not been opened yet, or whose source has changed.
    pub fn poll(&mut self, request: &mut Request) -> Result<News> {
        let options = request.source.clone();
        let roots = Vec::from_iter(request.all_roots_mut());
        self.all.resize_with(roots.len(), Followed::default);
        let mut pairs = Vec::from_iter(self.all.iter_mut().zip(roots));
        let look =
            |(followed, root): &mut (&mut Followed, &mut Root)| followed.look(root, &options);
        let remote = pairs.iter().filter(|(_, root)| root.spec().is_remote());
        let each: Vec<News> = match remote.count() {
            0 | 1 => pairs.iter_mut().map(look).collect(),
            _ => open::with_pullers(|| pairs.par_iter_mut().map(look).collect())?,
        };
        let mut news = News::default();
        for one in each {
            news.has_changed |= one.has_changed;
            news.fetched.extend(one.fetched);
            news.recovered.extend(one.recovered);
            news.failures.extend(one.failures);
        }
        self.last_poll = Instant::now();
        if self.next_poll().is_none() {
            // No client or connection will be needed again.
            self.all.clear();
        }
        Ok(news)
    }
}

impl Followed {
    fn look(&mut self, root: &mut Root, options: &Options) -> News {
        let mut news = News::default();
        if self.feed.is_resting() {
            return news;
        }
        match self.replace_if_changed(root, options) {
            Ok(is_replaced) => {
                news.recovered
                    .extend(self.failure.take().map(|_| root.label.clone()));
                news.has_changed = is_replaced || !news.recovered.is_empty();
                if let Some(revision) = self.feed.fetched_revision(root).filter(|_| is_replaced) {
                    news.fetched.push((root.label.clone(), revision.to_owned()));
                }
            }
            Err(error) => {
                let cause = wording::with_causes(&error);
                let message = format!("the last good catalog stays: {cause}");
                let failure = Finding::error(Code::CatalogUnreachable, message)
                    .help("it is tried again at the next poll");
                if self.failure.as_ref() != Some(&failure) {
                    news.failures.push((failure.clone(), error));
                }
                self.failure = Some(failure);
            }
        }
        news
    }

    fn replace_if_changed(&mut self, root: &mut Root, options: &Options) -> Result<bool> {
        let Some(new) = self.feed.poll(root, options)? else {
            return Ok(false);
        };
        *root = open::expanded(new, options).inspect_err(|_| self.feed.forget())?;
        self.feed.tidy();
        Ok(true)
    }
}
