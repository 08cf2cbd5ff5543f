//! A server's loading: the first load, and then a reload each time that one is due.

mod start;

use std::{
    collections::HashSet,
    convert::Infallible,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    Build, Built, Error, Publisher, Reloaded, Request, Result, Triggers,
    feeds::{Feeds, News},
    refuse_empty, reloaded,
    watch::Cause,
};
use crate::{
    finding::{Code, Finding},
    index::{self, Existing, Index},
    source::Root,
    system, wording,
};

/// The file in which the index is kept from one run to the next.
pub struct KeptIndex {
    pub path: PathBuf,
    /// It is an error if something that cannot be replaced lies at `path`. A pod that was written
    /// for opm names a cache whether or not it is usable, so this is not set for such a cache.
    pub must_be_usable: bool,
    /// It is an error if the index cannot be written there. Otherwise the server goes on with a
    /// temporary index, since keeping one only saves time.
    pub must_be_written: bool,
}

/// What happens while a server loads, for its log.
pub enum Event<'a> {
    /// The index cannot be kept, so a temporary one is served.
    CannotKeep(&'a Error),
    /// The index is not kept, because its file is one of the sources.
    KeptIsSource(&'a Path),
    /// The kept index is damaged for this reason, and is built again.
    KeptIsDamaged(&'a Path, &'a index::Error),
    /// The kept index cannot stand in for the sources, because it was made of others.
    KeptIsOfOthers(&'a Path),
    /// This many packages had changed since the index was kept.
    KeptWasOutdated(usize),
    /// The source of this label has been fetched, at this digest or commit.
    Fetched(&'a str, &'a str),
    /// The source of this label can be read again.
    Reachable(&'a str),
    /// These findings are why a catalog is about to be refused, or what it is served with.
    Findings(&'a [Finding]),
    /// The first load is over, and clients get answers.
    Serving(&'a Index),
    /// Some changes to the sources may go unnoticed from now on.
    CannotWatch(&'a Error),
    /// The file of the served index has been written over, and is loaded again.
    Overwritten,
    /// Clients get answers again after the index was written over.
    Recovered(&'a Index),
    /// A reload is served, except for the packages that these errors hold back.
    Reloaded(&'a Reloaded, &'a [Finding]),
    /// A reload is served, but comparing it with the catalog before has failed.
    CannotCompare(&'a Error),
    /// A reload is not served. The finding says why, and what is served in its place.
    ReloadFailed(&'a Finding),
}

/// Whoever shows a server's loading to the user.
pub trait Observer {
    fn tell(&self, event: Event);

    /// Runs a build. The observer does so itself, so that it can show the progress.
    fn run(&self, build: Build) -> Result<Built>;
}

pub struct Reloader<'a> {
    /// Its roots come from [`unopened`](super::unopened).
    request: Request,
    feeds: Feeds,
    kept: Option<KeptIndex>,
    /// It is set if the kept index may stand in for the sources, and is taken before they are opened.
    recipe: Option<String>,
    /// The sources that held no package at the last good build.
    empty_sources: Vec<String>,
    /// A catalog of which an error leaves something out is refused whole.
    is_strict: bool,
    observer: &'a dyn Observer,
    /// Why the last build is not served whole. The failures of the feeds come on top.
    held: Vec<Finding>,
    /// The last build failed for a cause that may pass, so a poll repeats it even if nothing has changed.
    must_retry: bool,
}

impl<'a> Reloader<'a> {
    pub fn new(
        request: Request,
        poll_every: Option<Duration>,
        kept: Option<KeptIndex>,
        is_strict: bool,
        observer: &'a dyn Observer,
    ) -> Self {
        let is_remote = request.all_roots().any(|root| root.spec().is_remote());
        let may_stand_in = kept.as_ref().is_some_and(|kept| kept.must_be_usable)
            && (poll_every.is_some() || is_remote);
        Self {
            recipe: may_stand_in.then(|| request.recipe()),
            empty_sources: Vec::new(),
            request,
            feeds: Feeds::new(poll_every),
            kept,
            is_strict,
            observer,
            held: Vec::new(),
            must_retry: false,
        }
    }

    /// Makes `triggers` fire when the sources change. Call it before the first load, so that no
    /// change is missed.
    pub fn watch(&mut self, triggers: &mut Triggers) -> Result<()> {
        let kept = self.kept.as_ref().map(|kept| kept.path.as_path());
        match triggers.watch(&mut self.request, kept) {
            Err(Error::NothingToWatch) if self.feeds.is_polling() => Ok(()),
            outcome => outcome,
        }
    }

    /// Publishes the first load, and then each reload. Only the first load can fail.
    pub fn run(mut self, publisher: &Publisher, mut triggers: Triggers) -> Result<Infallible> {
        let mut current = self.start(publisher, &mut triggers)?;
        let mut known_damage = None;
        loop {
            system::release_memory();
            triggers.follow_links();
            triggers.next_poll = self.feeds.next_poll();
            // A damaged index is loaded again each time that its file changes, until that succeeds.
            let has_new_damage = || {
                let damage = current.damage();
                let is_new = damage.is_some() && damage != known_damage;
                known_damage = damage;
                is_new
            };
            let cause = triggers.wait(current.path(), has_new_damage, |error| {
                self.tell(Event::CannotWatch(&error));
            });
            let has_changed = self.poll_if_due(&mut triggers);
            let is_down = self.feeds.failures().next().is_some();
            if cause != Cause::Poll || has_changed || (self.must_retry && !is_down) {
                let newer = self.rebuild(&current, cause, &mut triggers, publisher);
                current = newer.unwrap_or(current);
            } else if is_down {
                self.publish(&current, publisher);
            }
        }
    }

    /// Asks the sources if it is time, or if a reload has been asked for. Says whether any has changed.
    fn poll_if_due(&mut self, triggers: &mut Triggers) -> bool {
        let is_requested = std::mem::take(&mut triggers.is_requested);
        let is_due = |time| is_requested || time <= Instant::now();
        if !self.feeds.next_poll().is_some_and(is_due) {
            return false;
        }
        let news = self.feeds.poll(&mut self.request).unwrap_or_else(|error| {
            self.tell(Event::ReloadFailed(&failed_reload(&error, true)));
            News::default()
        });
        self.tell_news(&news);
        if news.has_changed {
            triggers.forget_files();
        }
        news.has_changed
    }

    fn tell_news(&self, news: &News) {
        for label in &news.recovered {
            self.tell(Event::Reachable(label));
        }
        for (label, revision) in &news.fetched {
            self.tell(Event::Fetched(label, revision));
        }
        for (failure, _) in &news.failures {
            self.tell(Event::ReloadFailed(failure));
        }
    }

    fn publish(&self, index: &Arc<Index>, publisher: &Publisher) {
        let reasons = self.feeds.failures().chain(&self.held);
        publisher.publish(index.clone(), reasons.cloned().collect());
    }

    /// Gives the new index if one is published.
    fn rebuild(
        &mut self,
        current: &Arc<Index>,
        cause: Cause,
        triggers: &mut Triggers,
        publisher: &Publisher,
    ) -> Option<Arc<Index>> {
        // The catalog would lack a whole source. Its feed has said why.
        if !self.request.all_roots().all(Root::is_open) {
            self.publish(current, publisher);
            return None;
        }
        let previous = current.is_sound().then_some(current);
        if previous.is_none() {
            self.tell(Event::Overwritten);
        }
        let refreshed = self.request.refresh();
        let built = refreshed.and_then(|()| self.build(previous, true));
        if triggers.is_stale() {
            return None;
        }
        let Built { index, held, .. } = match built.and_then(|new| self.accept(new, previous)) {
            Ok(built) => built,
            Err(error) => {
                self.must_retry = !matches!(
                    error,
                    Error::NoPackage(_)
                        | Error::Emptied(_)
                        | Error::StrictReload { may_pass: false }
                );
                let finding = failed_reload(&error, previous.is_some());
                let is_repeated = cause == Cause::Poll && self.held.contains(&finding);
                self.held = vec![finding];
                self.publish(current, publisher);
                if !is_repeated {
                    self.tell(Event::ReloadFailed(&self.held[0]));
                }
                return None;
            }
        };
        self.must_retry = lacks_a_fetch(&index, &held);
        self.held = held;
        self.publish(&index, publisher);
        let is_same = |old: &Arc<Index>| old.digest == index.digest && self.held.is_empty();
        match previous {
            None => self.tell(Event::Recovered(&index)),
            // The user has changed nothing, and so expects to hear nothing.
            Some(old) if cause != Cause::Change && is_same(old) => {}
            Some(old) => match Reloaded::between(old, &index) {
                Ok(reloaded) => self.tell(Event::Reloaded(&reloaded, &self.held)),
                Err(error) => self.tell(Event::CannotCompare(&error)),
            },
        }
        Some(index)
    }

    /// Fails if the outcome of a reload is not fit to be served.
    fn accept(&mut self, built: Built, previous: Option<&Arc<Index>>) -> Result<Built> {
        refuse_empty(&built.index)?;
        let is_new = |label: &&String| !self.empty_sources.contains(label);
        if let Some(label) = built.empty_sources.iter().find(is_new)
            && let Some(previous) = previous.filter(|_| self.feeds.is_polling())
            && has_lost_a_package(previous, &built.index)?
        {
            return Err(Error::Emptied(label.clone()));
        }
        if self.is_strict && built.index.totals.losses > 0 {
            let findings = match previous {
                Some(previous) => reloaded::new_findings(previous, &built.index)?,
                None => built.index.findings_to_show()?,
            };
            self.tell(Event::Findings(&findings));
            let may_pass = lacks_a_fetch(&built.index, &[]);
            return Err(Error::StrictReload { may_pass });
        }
        self.persist(&built.index)?;
        self.empty_sources.clone_from(&built.empty_sources);
        Ok(built)
    }

    fn build(&mut self, previous: Option<&Arc<Index>>, is_reload: bool) -> Result<Built> {
        let outcome = self.observer.run(Build {
            previous,
            out: self.kept.as_ref().map(|kept| kept.path.as_path()),
            keeps_last_good: is_reload,
            recipe: self.recipe.as_deref(),
            ..Build::new(&self.request)
        });
        match outcome {
            Err(error @ Error::Index(index::Error::Unwritable { .. })) if self.kept.is_some() => {
                self.stop_keeping(error)?;
                self.build(previous, is_reload)
            }
            outcome => outcome,
        }
    }

    /// The index from an earlier run, if there is one to start from.
    fn open_kept(&mut self) -> Result<Option<Arc<Index>>> {
        let Some(kept) = &self.kept else {
            return Ok(None);
        };
        if self.request.refuse_as_output(&kept.path).is_err() {
            self.tell(Event::KeptIsSource(&kept.path));
            self.kept = None;
            return Ok(None);
        }
        match Existing::at(&kept.path) {
            Ok(Existing::Sound(index)) => return Ok(Some(index.into())),
            Ok(Existing::Nothing) => {}
            Ok(Existing::Damaged(cause)) => self.tell(Event::KeptIsDamaged(&kept.path, &cause)),
            Err(error) if kept.must_be_usable => return Err(error.into()),
            Err(error) => self.stop_keeping(error.into())?,
        }
        Ok(None)
    }

    fn persist(&mut self, index: &Index) -> Result<()> {
        match index.persist() {
            Ok(()) => Ok(()),
            Err(error) => self.stop_keeping(error.into()),
        }
    }

    fn stop_keeping(&mut self, error: Error) -> Result<()> {
        if self.kept.as_ref().is_some_and(|kept| kept.must_be_written) {
            return Err(error);
        }
        self.tell(Event::CannotKeep(&error));
        self.kept = None;
        Ok(())
    }

    fn tell(&self, event: Event) {
        self.observer.tell(event);
    }
}

fn has_lost_a_package(old: &Index, new: &Index) -> Result<bool> {
    let names: HashSet<String> = new.names()?.into_iter().collect();
    Ok(old.names()?.iter().any(|name| !names.contains(name)))
}

/// Whether a server that is a source has failed while one of its packages was fetched.
fn lacks_a_fetch(index: &Index, held: &[Finding]) -> bool {
    let is_it = |finding: &Finding| finding.code == Code::CatalogUnreachable;
    let is_stored = || {
        index
            .findings_to_show()
            .is_ok_and(|all| all.iter().any(is_it))
    };
    held.iter().any(is_it) || (index.totals.losses > 0 && is_stored())
}

fn failed_reload(error: &Error, has_last_good: bool) -> Finding {
    let outcome = if has_last_good {
        "the last good catalog stays"
    } else {
        "nothing is served"
    };
    let cause = wording::with_causes(error);
    let message = format!("the reload failed, so {outcome}: {cause}");
    Finding::error(Code::Unreadable, message)
}
