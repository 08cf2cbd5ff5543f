//! Builds an index, reading again only the packages that changed.

use std::{
    collections::BTreeMap,
    path::Path,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
};

use super::{
    Error, Request, Result, changes::Plan, delta::Delta, last_good, package::Job, request::Found,
};
use crate::{
    finding::{Code, Finding},
    index::{Index, Keys, Prepared, Writer},
    plan, system,
};

/// Each thread holds a whole package, so more would cost memory that a pod does not have.
const MAX_THREADS: usize = 4;
/// Reading recurses into documents and folders, so it needs more than the usual stack.
pub const STACK_BYTES: usize = 16 << 20;

/// A function that is told the bytes read so far, and the total.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);

/// One load of a request. Start from [`Build::new`], and set the fields that differ.
#[derive(Clone, Copy)]
pub struct Build<'a> {
    pub request: &'a Request,
    /// The index to take unchanged packages from.
    pub previous: Option<&'a Arc<Index>>,
    /// Where [`Index::persist`] is to put the index. Without a path, it is a temporary one.
    pub out: Option<&'a Path>,
    /// If a new error would leave out part of a package, the package stays as it is in `previous`.
    pub keeps_last_good: bool,
    /// The index stores nothing about this machine, such as the times of files.
    pub is_portable: bool,
    /// What to store as [`Index::recipe`].
    pub recipe: Option<&'a str>,
    pub progress: Progress<'a>,
}

pub struct Built {
    pub index: Arc<Index>,
    /// How many packages were read. The others were taken from the previous index.
    pub read: usize,
    /// The errors of the packages that keep their last good state.
    pub held: Vec<Finding>,
    /// The labels of the sources in which no package was found.
    pub empty_sources: Vec<String>,
}

/// What becomes of a package that has been read.
enum Step {
    Write(Box<Prepared>, Keys),
    /// It stays as it was, because of these errors.
    Hold(Vec<Finding>),
}

/// Applies steps in the order of their jobs, so that the file does not depend on timing.
struct Queue {
    writer: Writer,
    /// The steps that were ready before their turn, by the place of their job.
    waiting: BTreeMap<usize, Step>,
    applied: usize,
    bytes_read: u64,
    held: Vec<Finding>,
}

impl<'a> Build<'a> {
    pub fn new(request: &'a Request) -> Self {
        Self {
            request,
            previous: None,
            out: None,
            keeps_last_good: false,
            is_portable: false,
            recipe: None,
            progress: &|_, _| (),
        }
    }

    /// A fault in the content does not fail a build: it is a finding in the index.
    pub fn run(self) -> Result<Built> {
        if self.out.is_none()
            && let Some(path) = self.request.ready_index()
        {
            return Ok(Built {
                index: Arc::new(Index::open(path)?),
                read: 0,
                held: Vec::new(),
                empty_sources: Vec::new(),
            });
        }
        let built = with_workers(|| self.run_in_pool());
        // Somebody may be waiting for an update, so a server releases memory after publishing one.
        if self.previous.is_none() {
            system::release_memory();
        }
        built?
    }

    fn previous_index(self) -> Option<&'a Index> {
        self.previous.map(Arc::as_ref)
    }

    fn run_in_pool(self) -> Result<Built> {
        let request = self.request;
        let Found { sources, overlays } = request.find_packages()?;
        let plan = Plan::new(&request.changes, &sources.package_sources, &overlays)?;
        let mut findings = sources.findings;
        findings.extend(plan.unused_sources(&sources.shares));
        let mut jobs = Vec::new();
        for source in &sources.package_sources {
            if plan.includes(&source.name) {
                jobs.push(Job::new(source, request, &plan));
            }
        }
        let delta = Delta::new(&jobs, findings, self.previous_index(), self.keeps_last_good)?;
        let empty = sources.shares.iter().filter(|(_, names)| names.is_empty());
        Ok(Built {
            empty_sources: empty.map(|(label, _)| label.clone()).collect(),
            ..self.apply(delta)?
        })
    }

    fn apply(self, delta: Delta) -> Result<Built> {
        let create_writer = || Writer::create(self.out, self.previous_index());
        let Some(previous) = self.previous.filter(|_| delta.has_same_content) else {
            return self.write(create_writer()?, delta);
        };
        // New stamps only save time at the next build, so it is no failure if they go unwritten.
        let has_new_recipe = self.recipe.is_some() && self.recipe != previous.recipe.as_deref();
        if (has_new_recipe || !delta.restamped.is_empty())
            && let Ok(writer) = create_writer()
        {
            return self.write(writer, delta);
        }
        Ok(Built {
            index: previous.clone(),
            read: 0,
            held: delta.held,
            empty_sources: Vec::new(),
        })
    }

    fn write(self, writer: Writer, delta: Delta) -> Result<Built> {
        for (name, keys) in delta.restamped {
            writer.set_keys(name, keys)?;
        }
        for name in &delta.gone {
            writer.remove(name)?;
        }
        let queue = Queue {
            writer,
            waiting: BTreeMap::new(),
            applied: 0,
            bytes_read: 0,
            held: delta.held,
        };
        let Queue { writer, held, .. } = self.run_jobs(&delta.changed, &delta.unread, queue)?;
        let mut findings = delta.findings;
        // A finding that holds a package back is not stored. It then counts as new at the next
        // reload, and holds the package back again.
        findings.retain(|finding| !(delta.unread.contains(finding) && held.contains(finding)));
        let (writer, unresolved) = writer.inspect(|index| -> Result<Vec<Finding>> {
            if self.request.only.is_some() {
                return Ok(Vec::new());
            }
            let is_deep = self.request.check.deep;
            let conflicts = plan::dependencies::check(index, &index.needs()?, is_deep)?;
            Ok(conflicts.into_iter().map(|one| one.finding).collect())
        });
        findings.extend(unresolved?);
        Ok(Built {
            index: Arc::new(writer.finish(&findings, self.recipe)?),
            read: delta.changed.len(),
            held,
            empty_sources: Vec::new(),
        })
    }

    /// Each thread takes one package at a time. Once no package is left, it helps to parse the
    /// files of the other threads' packages.
    fn run_jobs(self, jobs: &[&Job], unread: &[Finding], queue: Queue) -> Result<Queue> {
        let total_bytes = jobs.iter().map(|job| job.source.weight()).sum();
        let next = AtomicUsize::new(0);
        let queue = Mutex::new(queue);
        let work = || -> Result<()> {
            loop {
                let place = next.fetch_add(1, Ordering::Relaxed);
                let Some(job) = jobs.get(place) else {
                    return Ok(());
                };
                let step = self.step(job, unread)?;
                let mut queue = queue.lock().unwrap_or_else(PoisonError::into_inner);
                queue.push(place, step)?;
                queue.bytes_read += job.source.weight();
                (self.progress)(queue.bytes_read, total_bytes);
            }
        };
        let stop_others = |_: &Error| next.store(jobs.len(), Ordering::Relaxed);
        for outcome in rayon::broadcast(|_| work().inspect_err(stop_others)) {
            outcome?;
        }
        Ok(queue.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    fn step(self, job: &Job, unread: &[Finding]) -> Result<Step> {
        let outcome = job.run();
        if self.keeps_last_good
            && let Some(previous) = self.previous
        {
            let errors = last_good::reasons_to_hold(previous, &outcome, unread)?;
            if !errors.is_empty() {
                return Ok(Step::Hold(errors));
            }
        }
        let mut keys = job.keys();
        if self.is_portable {
            keys.stamp = None;
        }
        Ok(Step::Write(Box::new(outcome.prepare()?), keys))
    }
}

impl Queue {
    fn push(&mut self, place: usize, step: Step) -> Result<()> {
        self.waiting.insert(place, step);
        while let Some(step) = self.waiting.remove(&self.applied) {
            match step {
                Step::Write(package, keys) => self.writer.add(&package, keys)?,
                Step::Hold(errors) => self.held.extend(errors),
            }
            self.applied += 1;
        }
        Ok(())
    }
}

/// Runs `work` on threads that are fit to read sources and to check them.
pub fn with_workers<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T> {
    let processors = std::thread::available_parallelism().map_or(1, usize::from);
    let builder = rayon::ThreadPoolBuilder::new()
        .num_threads(processors.min(MAX_THREADS))
        .stack_size(STACK_BYTES);
    Ok(builder.build_scoped(|thread| thread.run(), |pool| pool.install(work))?)
}

/// Fails if the index serves no package, which is never what a user meant to serve or write.
pub fn refuse_empty(index: &Index) -> Result<()> {
    if index.totals.packages > 0 {
        return Ok(());
    }
    let mut findings = index.catalog_findings()?.into_iter();
    match findings.find(|finding| finding.code == Code::EmptyCatalog) {
        Some(finding) => Err(Error::NoPackage(Box::new(finding))),
        None => Err(Error::NothingServed),
    }
}
