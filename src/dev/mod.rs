//! `dev`: keeps an operator in a cluster the same as its sources on disk.
//!
//! An [`editor`] on a thread of its own turns each save into an [`edition`], and judges it. The
//! [`session`] looks at the cluster again and again, and each time takes one step towards the latest
//! edition that has passed. Nothing here knows the terminal.

mod attempt;
mod course;
mod edition;
mod editor;
mod error;
mod farewell;
mod host;
mod order;
mod program;
mod reader;
mod session;
mod setback;
mod shipper;

use std::{collections::BTreeSet, time::Duration};

use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    sync::{mpsc, watch},
};

use self::{editor::Editor, host::Host, reader::Reader, session::Session, shipper::Shipper};
pub use self::{
    error::Error, farewell::clean_up_after_others, host::Hosting, reader::Subject,
    shipper::Repository,
};
use crate::{
    cluster::dev::{Container, Link, Needs, Workspace, follow_logs},
    disk::Staging,
    finding::Finding,
    runtime::Runtime,
};

type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy)]
pub struct Options {
    /// Sends an edit even if it would fail.
    pub force: bool,
    pub shows_logs: bool,
    /// Ends when the operator has succeeded or is stuck, and leaves it installed.
    pub once: bool,
    /// Removes nothing when it is interrupted.
    pub keeps: bool,
    pub deletes_crds: bool,
    /// An install that takes longer is stuck, even if no cause is known.
    pub timeout: Duration,
}

/// What the user is told. Each text is one line.
pub enum Event<'a> {
    /// Something begins that takes a while.
    Step(&'a str),
    /// What the current step is waiting for just now.
    Detail(&'a str),
    /// The current step is over.
    Done(&'a str),
    Note(&'a str),
    Warning(&'a str),
    /// What is wrong with the sources.
    Findings(&'a [Finding]),
    /// Why the current step goes no further.
    Stuck(&'a [Finding]),
    /// A line that the operator has logged.
    Log(&'a Container, &'a str),
}

pub type Tell<'a> = &'a dyn Fn(Event);

/// The signals that ask `dev` to end: Ctrl-C, `kill`, and a terminal that is closed.
struct Interrupts([Signal; 3]);

impl Interrupts {
    fn listen() -> Result<Self> {
        let listen = |kind| signal(kind).map_err(Error::Start);
        Ok(Self([
            listen(SignalKind::interrupt())?,
            listen(SignalKind::terminate())?,
            listen(SignalKind::hangup())?,
        ]))
    }

    async fn next(&mut self) {
        let [interrupt, terminate, hangup] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    }
}

/// Says whether all has gone well. `link` must have been made on `runtime`.
pub fn run(
    runtime: &Runtime,
    link: Link,
    subject: Subject,
    hosting: Hosting,
    options: Options,
    tell: Tell,
) -> Result<bool> {
    let staging = Staging::inside(&std::env::temp_dir()).map_err(Error::Start)?;
    let shipper = match &hosting {
        Hosting::Registry { target, seen_as } => {
            let options = subject.request.source.registry.clone();
            Some(Shipper::new(target.clone(), seen_as.clone(), options))
        }
        _ => None,
    };
    let host = Host::new(hosting)?;
    let (mut reader, trigger) = Reader::new(subject, staging.root(), !options.once)?;
    let namespace = reader.find_namespace(options.once, tell)?;
    let workspace = Workspace::new(link, &namespace, &reader.package, reader.subject.olm);
    let needs = Needs {
        pod: host.as_ref().is_some_and(Host::is_pod),
        logs: options.shows_logs,
        deletion_of_crds: options.deletes_crds,
    };
    runtime.block_on(async {
        workspace.check(needs).await?;
        let mut interrupts = Interrupts::listen()?;
        let (sender, news) = mpsc::unbounded_channel();
        let (containers, followed) = watch::channel((workspace.clone(), BTreeSet::new()));
        let containers = options.shows_logs.then_some(containers);
        let mut session = Session::new(workspace.clone(), host, trigger, containers, options, tell);
        Editor::new(reader, workspace, runtime.clone(), options, shipper).start(sender)?;
        let show = |container: &Container, line: &str| tell(Event::Log(container, line));
        tokio::select! {
            outcome = session.run(news) => {
                if outcome.as_ref().err().is_none_or(|error| !error.is_dismissal()) {
                    session.leave();
                }
                return outcome;
            }
            never = follow_logs(followed, &show) => match never {},
            () = interrupts.next() => {}
        }
        if options.keeps {
            session.leave();
            return Ok(!options.once);
        }
        let workspace = &mut session.workspace;
        tokio::select! {
            // With `once`, success means that the operator runs.
            outcome = farewell::clean_up(workspace, options.deletes_crds, false, tell) => outcome.map(|()| !options.once),
            () = interrupts.next() => Err(farewell::unfinished(workspace, options.deletes_crds, None)),
        }
    })
}
