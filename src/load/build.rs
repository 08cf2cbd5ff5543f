//! Builds an index, reading again only the packages that changed.

use std::{
    collections::BTreeMap,
    path::Path,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
};

use anyhow::Context;

use super::{Progress, Request, changes::Plan, delta::Delta, package::Job, reload};
use crate::{
    catalog::Finding,
    index::{Index, Keys, Prepared, Unwritable, Writer},
    source::Sources,
    system,
};

/// Each thread holds a whole package, so more would cost memory that a pod does not have.
const MAX_THREADS: usize = 4;
/// Reading recurses into documents and folders.
const STACK_BYTES: usize = 16 << 20;

#[derive(Clone, Copy)]
pub struct Build<'a> {
    pub request: &'a Request,
    /// The index to take unchanged packages from.
    pub previous: Option<&'a Arc<Index>>,
    /// Where [`Index::persist`] is to put it.
    pub out: Option<&'a Path>,
    /// An error that would cost something in `previous` keeps that package as it is there.
    pub keeps_last_good: bool,
    /// Stores nothing about this machine, such as file times.
    pub is_portable: bool,
    pub progress: Progress<'a>,
}

pub struct Built {
    pub index: Arc<Index>,
    /// How many packages were read.
    pub read: usize,
    /// The errors of the packages that keep their last good state.
    pub held: Vec<Finding>,
}

enum Step {
    Write(Box<Prepared>, Keys),
    Hold(Vec<Finding>),
}

/// Applies steps in the order of their jobs, so that the file does not depend on timing.
struct Queue {
    writer: Writer,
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
            progress: &|_, _| (),
        }
    }

    pub fn run(self) -> anyhow::Result<Built> {
        if let Some(path) = self.request.ready_index().filter(|_| self.out.is_none()) {
            return Ok(Built {
                index: Index::open(path)?.into(),
                read: 0,
                held: Vec::new(),
            });
        }
        let threads = std::thread::available_parallelism()
            .map_or(1, usize::from)
            .min(MAX_THREADS);
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .stack_size(STACK_BYTES);
        let built = pool.build_scoped(
            |thread| thread.run(),
            |pool| pool.install(|| self.in_pool()),
        );
        system::release_memory();
        built.context("cannot start threads")?
    }

    fn in_pool(self) -> anyhow::Result<Built> {
        let request = self.request;
        let (Sources { units, findings }, overlays) = request.find_packages()?;
        let plan = Plan::new(&request.changes, &units, &overlays)?;
        let jobs: Vec<Job> = units
            .iter()
            .filter(|unit| plan.includes(&unit.name))
            .map(|unit| Job {
                unit,
                request,
                plan: &plan,
            })
            .collect();
        self.write(Delta::new(
            &jobs,
            findings,
            self.previous.map(|index| &**index),
            self.keeps_last_good,
        )?)
    }

    fn write(self, delta: Delta) -> anyhow::Result<Built> {
        let create = || {
            Writer::create(self.out, self.previous.map(|index| &**index))
                .with_context(|| self.failure())
        };
        let writer = match self.previous.filter(|_| delta.has_same_content) {
            None => create()?,
            // New stamps only save time later, so they may go unwritten.
            Some(index) => match (!delta.restamped.is_empty()).then(create) {
                Some(Ok(writer)) => writer,
                None | Some(Err(_)) => {
                    return Ok(Built {
                        index: index.clone(),
                        read: 0,
                        held: delta.held,
                    });
                }
            },
        };
        let Delta {
            changed,
            restamped,
            gone,
            mut findings,
            held,
            ..
        } = delta;
        restamped
            .into_iter()
            .try_for_each(|(name, keys)| writer.set_keys(name, keys))
            .with_context(|| self.failure())?;
        gone.iter()
            .try_for_each(|name| writer.remove(name))
            .with_context(|| self.failure())?;
        let Queue { writer, held, .. } = self.run_jobs(
            &changed,
            Queue {
                writer,
                waiting: BTreeMap::new(),
                applied: 0,
                bytes_read: 0,
                held,
            },
        )?;
        if self.request.only.is_none() {
            findings.extend(writer.unmet_needs()?);
        }
        let index = writer.finish(&findings).with_context(|| self.failure())?;
        Ok(Built {
            index: index.into(),
            read: changed.len(),
            held,
        })
    }

    fn failure(self) -> Unwritable {
        Unwritable::at(self.out)
    }

    /// Each thread takes one package at a time. Once none is left, it helps with the others' files.
    fn run_jobs(self, jobs: &[&Job], queue: Queue) -> anyhow::Result<Queue> {
        let total = jobs.iter().map(|job| job.unit.weight()).sum();
        let (next, queue) = (AtomicUsize::new(0), Mutex::new(queue));
        let work = || {
            loop {
                let place = next.fetch_add(1, Ordering::Relaxed);
                let Some(job) = jobs.get(place) else {
                    return anyhow::Ok(());
                };
                let step = self.step(job)?;
                let mut queue = queue.lock().unwrap_or_else(PoisonError::into_inner);
                queue.push(place, step).with_context(|| self.failure())?;
                queue.bytes_read += job.unit.weight();
                (self.progress)(queue.bytes_read, total);
            }
        };
        let outcomes =
            rayon::broadcast(|_| work().inspect_err(|_| next.store(jobs.len(), Ordering::Relaxed)));
        outcomes.into_iter().collect::<anyhow::Result<()>>()?;
        Ok(queue.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    fn step(self, job: &Job) -> anyhow::Result<Step> {
        let outcome = job.run();
        if let Some(previous) = self.previous.filter(|_| self.keeps_last_good) {
            let errors = reload::reasons_to_hold(previous, &outcome)?;
            if !errors.is_empty() {
                return Ok(Step::Hold(errors));
            }
        }
        let keys = job.keys();
        Ok(Step::Write(
            outcome.prepare()?.into(),
            Keys {
                stamp: keys.stamp.filter(|_| !self.is_portable),
                ..keys
            },
        ))
    }
}

impl Queue {
    fn push(&mut self, place: usize, step: Step) -> anyhow::Result<()> {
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
