//! A server's first load, and what it serves if its sources are down at that moment.

use std::{
    sync::{Arc, mpsc},
    time::Duration,
};

use super::{Event, Reloader};
use crate::{
    finding::{Code, Finding},
    index::Index,
    load::{Built, Error, Publisher, Result, Triggers, feeds::News, refuse_empty, watch::Cause},
};

/// If the sources take longer than this, the kept catalog is served meanwhile, so that a pod turns ready.
const PATIENCE: Duration = Duration::from_secs(5);

impl Reloader<'_> {
    /// Loads the catalog for the first time, starting from the kept index if there is one.
    pub fn load(&mut self) -> Result<Arc<Index>> {
        let previous = self.open_kept()?;
        self.fetch_and_load(previous)
    }

    /// Publishes the first catalog, and gives it.
    pub(super) fn start(
        &mut self,
        publisher: &Publisher,
        triggers: &mut Triggers,
    ) -> Result<Arc<Index>> {
        let previous = self.open_kept()?;
        let index = match previous.clone().filter(|kept| self.can_stand_in(kept)) {
            Some(kept) => return self.start_from(kept, publisher, triggers),
            None => {
                let is_of_others =
                    |kept: &Arc<Index>| self.recipe.is_some() && kept.recipe != self.recipe;
                let is_passed_over = previous.as_ref().is_some_and(is_of_others);
                self.fetch_and_load(previous).inspect_err(|_| {
                    if let Some(kept) = self.kept.as_ref().filter(|_| is_passed_over) {
                        self.tell(Event::KeptIsOfOthers(&kept.path));
                    }
                })?
            }
        };
        publisher.publish(index.clone(), Vec::new());
        self.greet(&index)?;
        Ok(index)
    }

    fn fetch_and_load(&mut self, previous: Option<Arc<Index>>) -> Result<Arc<Index>> {
        let mut news = self.feeds.poll(&mut self.request)?;
        if !news.failures.is_empty() {
            return Err(news.failures.remove(0).1);
        }
        self.tell_news(&news);
        self.first_build(previous)
    }

    fn first_build(&mut self, previous: Option<Arc<Index>>) -> Result<Arc<Index>> {
        let Built {
            index,
            read,
            empty_sources,
            ..
        } = self.build(previous.as_ref(), false)?;
        self.empty_sources = empty_sources;
        let is_refused = self.is_strict && index.totals.losses > 0;
        if is_refused || index.totals.packages == 0 {
            self.tell(Event::Findings(&index.findings_to_show()?));
            refuse_empty(&index)?;
            return Err(Error::Losses(index.totals.losses));
        }
        if previous.is_some() && read > 0 {
            self.tell(Event::KeptWasOutdated(read));
        }
        self.persist(&index)?;
        self.must_retry = super::lacks_a_fetch(&index, &[]);
        Ok(index)
    }

    /// A server that polls carries on from the kept catalog as if it had never stopped. Any other turns
    /// to it only if a source is down.
    fn start_from(
        &mut self,
        kept: Arc<Index>,
        publisher: &Publisher,
        triggers: &mut Triggers,
    ) -> Result<Arc<Index>> {
        let (news, is_serving) = self.poll_or_serve(&kept, publisher)?;
        self.tell_news(&news);
        let index = if is_serving || self.feeds.is_polling() || !news.failures.is_empty() {
            let newer = self.rebuild(&kept, Cause::Precaution, triggers, publisher);
            newer.unwrap_or(kept)
        } else {
            self.first_build(Some(kept))?
        };
        if !publisher.has_published() {
            publisher.publish(index.clone(), Vec::new());
        }
        if !is_serving {
            self.greet(&index)?;
        }
        Ok(index)
    }

    /// Opens the sources, and says whether that took so long that `kept` is being served.
    fn poll_or_serve(&mut self, kept: &Arc<Index>, publisher: &Publisher) -> Result<(News, bool)> {
        let (feeds, request, observer) = (&mut self.feeds, &mut self.request, self.observer);
        let (done, wait) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            let polling = scope.spawn(move || {
                let _done = done;
                feeds.poll(request)
            });
            let is_slow = wait.recv_timeout(PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout);
            if is_slow {
                let message =
                    "the sources are slow to arrive, so the kept catalog is served until they do";
                let finding = Finding::warning(Code::CatalogUnreachable, message);
                publisher.publish(kept.clone(), vec![finding.clone()]);
                observer.tell(Event::ReloadFailed(&finding));
                observer.tell(Event::Serving(kept));
            }
            let news = polling.join();
            Ok((
                news.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?,
                is_slow,
            ))
        })
    }

    /// The kept index stands in only for the sources and flags that it was made of. A slip in a name
    /// must not bring up some other catalog.
    fn can_stand_in(&self, kept: &Index) -> bool {
        let is_fit = kept.totals.packages > 0 && !(self.is_strict && kept.totals.losses > 0);
        is_fit && kept.recipe.is_some() && kept.recipe == self.recipe
    }

    fn greet(&self, index: &Index) -> Result<()> {
        // Most catalogs have nothing to show, and reading every package's findings takes time.
        if index.totals.errors + index.totals.warnings > 0 || !self.request.changes.is_empty() {
            self.tell(Event::Findings(&index.findings_to_show()?));
        }
        self.tell(Event::Serving(index));
        Ok(())
    }
}
