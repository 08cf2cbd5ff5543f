//! Takes the cluster to the latest edition that has passed, one look and one step at a time.
//!
//! Each step follows from the look before it, and not from what was done earlier. So a lost answer, a
//! deleted pod and a new run all need no handling of their own.

use std::{
    collections::{BTreeSet, HashSet},
    rc::Rc,
    time::{Duration, Instant},
};

use serde_json::Value;
use tokio::{
    sync::{mpsc::UnboundedReceiver, watch},
    time::{sleep, sleep_until},
};

use super::{
    Error, Event, Options, Result, Tell,
    course::{self, Course},
    edition::Edition,
    editor::News,
    farewell,
    host::Host,
};
use crate::{
    cluster::{
        Vigil,
        dev::{Container, Look, PodState, Pulse, Workspace},
    },
    finding::{Code, Finding},
    load::Trigger,
    wording,
};

const BUSY_PAUSE: Duration = Duration::from_millis(300);
const IDLE_PAUSE: Duration = Duration::from_secs(2);
/// A look at a stuck install, which reads much and mostly shows the same, is taken this often.
const STUCK_PAUSE: Duration = Duration::from_secs(10);
/// A connection that the other side has just closed is no news, so a failure is told only after this long.
const HICCUP: Duration = Duration::from_secs(1);
/// A request that loses a race for longer than this has another cause.
const LONGEST_RACE: Duration = Duration::from_secs(30);
/// Objects are dated to the second. This keeps what was made just before `dev` older than its first plan.
const HEAD_START: Duration = Duration::from_millis(1100);
/// OLM may install from a listing that it still holds. If that goes on, to try again is of no use.
const MOST_REINSTALLS: usize = 3;

pub struct Session<'a> {
    pub workspace: Workspace,
    host: Host,
    trigger: Trigger,
    /// The containers whose logs are to be shown, if any are.
    containers: Option<watch::Sender<(Workspace, BTreeSet<Container>)>>,
    options: Options,
    tell: Tell<'a>,
    started: Instant,
    /// Whether the cluster has a record that this run is in charge of.
    is_open: bool,
    edition: Option<Rc<Edition>>,
    attempt: Attempt,
    /// What the user has added to the Subscription.
    config: Value,
    /// The pulse at the last look, and when that was, if nothing was under way then.
    rest: Option<(Pulse, Instant)>,
    /// Since when steps have been failing, and what has been said about it.
    trouble: Option<(Instant, String)>,
    has_greeted: bool,
}

/// The way to one edition.
struct Attempt {
    vigil: Vigil,
    /// Whether the install was in a bad way when the edition came. It is unknown until the first look.
    may_start_over: Option<bool>,
    reinstalls: usize,
    /// The steps that have been announced since the operator last succeeded.
    steps: Vec<String>,
    is_upgrading: bool,
    has_succeeded: bool,
    /// The errors that have been shown, without the ages in their messages.
    shown: HashSet<String>,
}

enum Progress {
    Busy,
    Stuck,
    Arrived,
}

impl Attempt {
    fn new(options: Options) -> Self {
        Self {
            vigil: Vigil::new(options.timeout),
            may_start_over: None,
            reinstalls: 0,
            steps: Vec::new(),
            is_upgrading: false,
            has_succeeded: false,
            shown: HashSet::new(),
        }
    }
}

impl<'a> Session<'a> {
    pub fn new(
        workspace: Workspace,
        host: Host,
        trigger: Trigger,
        containers: Option<watch::Sender<(Workspace, BTreeSet<Container>)>>,
        options: Options,
        tell: Tell<'a>,
    ) -> Self {
        Self {
            workspace,
            host,
            trigger,
            containers,
            options,
            tell,
            started: Instant::now(),
            is_open: false,
            edition: None,
            attempt: Attempt::new(options),
            config: Value::Null,
            rest: None,
            trouble: None,
            has_greeted: false,
        }
    }

    /// With `once`, it says whether the operator has succeeded. Otherwise it ends only by an error.
    pub async fn run(&mut self, mut news: UnboundedReceiver<News>) -> Result<bool> {
        self.is_open = self.workspace.take_over().await?;
        if self.is_open {
            let namespace = &self.workspace.namespace;
            self.note(format!(
                "Taking up the earlier run in namespace {namespace}"
            ));
        }
        let mut pause = IDLE_PAUSE;
        loop {
            tokio::select! {
                news = news.recv() => {
                    if !self.hear(news.ok_or(Error::EditorGone)?)? && self.options.once {
                        return Ok(false);
                    }
                }
                () = sleep(pause) => {}
            }
            let Some(edition) = self.edition.clone() else {
                continue;
            };
            pause = match self.advance(&edition).await {
                Ok(progress) => {
                    self.recover();
                    let is_final = edition.starting_point.is_none();
                    match progress {
                        Progress::Busy => BUSY_PAUSE,
                        Progress::Stuck if self.options.once => return Ok(false),
                        Progress::Arrived if self.options.once && is_final => return Ok(true),
                        Progress::Stuck | Progress::Arrived => IDLE_PAUSE,
                    }
                }
                Err(error) => {
                    let pause = if error.is_race() {
                        BUSY_PAUSE
                    } else {
                        IDLE_PAUSE
                    };
                    if error.is_lost_connection() {
                        self.workspace.reconnect().await;
                    }
                    self.endure(error)?;
                    pause
                }
            };
        }
    }

    /// Says what stays in the cluster when the run ends without a cleanup.
    pub fn leave(&self) {
        if !self.is_open {
            return;
        }
        let command = farewell::command(&self.workspace);
        self.note(format!(
            "It all stays in the cluster until you run `{command}`"
        ));
        if !self.host.is_pod() {
            (self.tell)(Event::Warning(
                "its catalog is not served any more, so until then OLM installs nothing in that namespace",
            ));
        }
    }

    fn note(&self, text: impl AsRef<str>) {
        (self.tell)(Event::Note(text.as_ref()));
    }

    /// Says whether the sources are fit to be sent.
    fn hear(&mut self, news: News) -> Result<bool> {
        match news {
            News::Warning(text) => (self.tell)(Event::Warning(&text)),
            News::Failure(error) if error.is_lost_connection() => self.endure(error)?,
            News::Failure(error) if self.options.once => return Err(error),
            News::Failure(error) => {
                (self.tell)(Event::Warning(&wording::with_causes(&error)));
                self.refuse();
            }
            News::Verdict { edition, findings } => {
                (self.tell)(Event::Findings(&findings));
                let Some(edition) = edition else {
                    self.refuse();
                    return Ok(false);
                };
                self.edition = Some(edition.into());
                self.attempt = Attempt::new(self.options);
                self.rest = None;
            }
        }
        Ok(true)
    }

    fn refuse(&mut self) {
        let text = match &self.edition {
            Some(last) => format!(
                "Not sent; the cluster stays with the last good {}",
                last.goal.head
            ),
            None => "Not sent".to_owned(),
        };
        self.note(text);
        self.greet();
    }

    fn greet(&mut self) {
        if !self.options.once && !std::mem::replace(&mut self.has_greeted, true) {
            self.note(match self.options.keeps {
                true => "Watching for changes",
                false => "Watching for changes; Ctrl-C cleans up",
            });
        }
    }

    /// Tells of an error once, and goes on. Only `once` gives up, and any run that has been dismissed.
    fn endure(&mut self, error: Error) -> Result<()> {
        self.rest = None;
        let (since, said) = self
            .trouble
            .get_or_insert_with(|| (Instant::now(), String::new()));
        if error.is_race() && since.elapsed() < LONGEST_RACE
            || error.is_lost_connection() && since.elapsed() < HICCUP
        {
            return Ok(());
        }
        let may_pass = error.is_lost_connection() && since.elapsed() < self.options.timeout;
        if error.is_dismissal() || self.options.once && !may_pass {
            return Err(error);
        }
        let text = wording::with_causes(&error);
        // The words for a lost connection change from one try to the next.
        if said.is_empty() || *said != text && !error.is_lost_connection() {
            (self.tell)(Event::Warning(&format!("{text}; trying again")));
            *said = text;
        }
        Ok(())
    }

    fn recover(&mut self) {
        if self
            .trouble
            .take()
            .is_some_and(|(_, said)| !said.is_empty())
        {
            self.note("That has passed");
            self.attempt.vigil = Vigil::new(self.options.timeout);
        }
    }

    /// Looks only if something may have changed.
    async fn advance(&mut self, edition: &Edition) -> Result<Progress> {
        let mut pulse = None;
        if let Some((known, since)) = &self.rest {
            let now = self.workspace.pulse().await?;
            let has_arrived = self.attempt.shown.is_empty() || self.attempt.has_succeeded;
            if now == *known && has_arrived {
                return Ok(Progress::Arrived);
            } else if now == *known && since.elapsed() < STUCK_PAUSE {
                return Ok(Progress::Stuck);
            }
            pulse = Some(now);
        }
        if !self.is_open {
            self.workspace.open().await?;
            self.is_open = true;
        }
        let mut look = self.workspace.look().await?;
        if let Some(containers) = &self.containers {
            containers.send_replace((self.workspace.clone(), look.containers()));
        }
        let progress = self.step(edition, &mut look).await?;
        self.rest = match progress {
            Progress::Busy => None,
            // A pulse that is older than the look hides no change. Without one, the next try looks again.
            Progress::Stuck | Progress::Arrived => {
                Some((pulse.unwrap_or_default(), Instant::now()))
            }
        };
        Ok(progress)
    }

    async fn step(&mut self, edition: &Edition, look: &mut Look) -> Result<Progress> {
        let (head, standing) = (&edition.goal.head, &look.standing);
        let mut course = Course::of(standing, &edition.goal);
        if self.attempt.may_start_over.is_none() {
            let is_unwell = course != Course::Install && !course::is_healthy(standing);
            self.attempt.may_start_over = Some(is_unwell);
            // OLM upgrades only an operator that runs.
            if is_unwell && self.workspace.causes(look).iter().any(Finding::is_error) {
                course = Course::Reinstall;
            }
        }
        if course == Course::Reinstall && self.attempt.reinstalls < MOST_REINSTALLS {
            return self.start_over(edition, look).await;
        }
        let mut awaited = Vec::new();
        if course == Course::Install {
            awaited = self.workspace.make_room(look).await?;
        }

        let address = match self
            .host
            .serve(&self.workspace, look, edition, self.tell)
            .await?
        {
            PodState::Running { address, .. } => address,
            PodState::Starting => {
                let namespace = &self.workspace.namespace;
                self.announce(format!(
                    "Starting the catalog's pod in namespace {namespace}"
                ));
                return Ok(self.wait_for("the catalog's pod", Vec::new()));
            }
            PodState::Failing(finding) => return Ok(self.report(vec![*finding])),
        };
        self.workspace.point_catalog_at(look, &address).await?;

        match &course {
            Course::Install if !awaited.is_empty() => {
                let awaited = wording::few(awaited, "and");
                return Ok(self.wait_for(&format!("the removal of {awaited}"), Vec::new()));
            }
            Course::Install => return self.subscribe(edition, look).await,
            Course::Upgrade(old) if !self.attempt.is_upgrading => {
                self.attempt.is_upgrading = true;
                self.announce(format!("Upgrading {old} to {head}"));
            }
            _ => {}
        }
        self.workspace
            .keep_going(look, &edition.goal.channel)
            .await?;
        self.follow(edition, look).await
    }

    async fn start_over(&mut self, edition: &Edition, look: &Look) -> Result<Progress> {
        let head = &edition.goal.head;
        self.attempt.has_succeeded = false;
        self.announce(match course::installed(&look.standing, &edition.goal) {
            Some(old) if old.csv.name != *head => {
                format!("Installing {head} in place of {}", old.csv.name)
            }
            _ => format!("Installing {head} again"),
        });
        self.config = self.workspace.unsubscribe(look).await?;
        if self.attempt.reinstalls > 0 {
            // OLM has installed an earlier edition, so it may have missed the news of this one.
            self.workspace.delete_catalog(look).await?;
        }
        self.attempt.reinstalls += 1;
        self.attempt.may_start_over = Some(false);
        self.attempt.vigil = Vigil::new(self.options.timeout);
        Ok(Progress::Busy)
    }

    async fn subscribe(&mut self, edition: &Edition, look: &Look) -> Result<Progress> {
        self.attempt.has_succeeded = false;
        if self.attempt.reinstalls == 0 {
            let namespace = &self.workspace.namespace;
            self.announce(format!(
                "Installing {} in namespace {namespace}",
                edition.goal.head
            ));
        }
        sleep_until((self.started + HEAD_START).into()).await;
        let workspace = &self.workspace;
        let placement = edition.placement(&workspace.namespace)?;
        let wanted = edition.wanted(&placement);
        workspace.subscribe(look, wanted, &self.config).await?;
        Ok(Progress::Busy)
    }

    /// Waits for OLM, and says when it has arrived or is stuck.
    async fn follow(&mut self, edition: &Edition, look: &mut Look) -> Result<Progress> {
        let (workspace, goal) = (&self.workspace, &edition.goal);
        let is_running = course::has_arrived(&look.standing, goal) && workspace.is_plan_done(look);
        if is_running && !self.attempt.has_succeeded {
            if edition.starting_point.is_some() {
                let from = edition.starting_point.as_deref();
                workspace.note_tried(look, from).await?;
                self.trigger.pull();
            }
            self.celebrate(edition);
        }
        let workspace = &self.workspace;
        if is_running && (workspace.is_catalog_ready(look) || self.options.once) {
            self.attempt.vigil = Vigil::new(self.options.timeout);
            return Ok(Progress::Arrived);
        }
        let subject = match course::installed(&look.standing, goal) {
            _ if is_running => "OLM to reach the catalog".to_owned(),
            Some(own) if own.csv.name == goal.head && !own.phase.is_empty() => {
                format!("{}, which is {}", goal.head, own.phase)
            }
            _ => format!("the InstallPlan of {}", goal.head),
        };
        let causes = workspace.causes(look);
        let progress = self.wait_for(&subject, causes);
        if matches!(progress, Progress::Stuck) && self.attempt.may_start_over == Some(true) {
            return self.start_over(edition, look).await;
        }
        Ok(progress)
    }

    fn celebrate(&mut self, edition: &Edition) {
        let (head, attempt) = (&edition.goal.head, &mut self.attempt);
        let text = if attempt.steps.is_empty() && attempt.shown.is_empty() {
            format!(
                "{head}: Succeeded, and the same as the head of channel {}",
                edition.goal.channel
            )
        } else {
            let span = wording::span(attempt.vigil.elapsed().as_secs());
            format!("{head}: Succeeded after {span}")
        };
        (self.tell)(Event::Done(&text));
        attempt.steps.clear();
        attempt.has_succeeded = true;
        attempt.may_start_over = Some(false);
        attempt.reinstalls = 0;
        if edition.starting_point.is_none() {
            self.greet();
        }
    }

    fn announce(&mut self, step: String) {
        if !self.attempt.steps.contains(&step) {
            (self.tell)(Event::Step(&step));
            self.attempt.steps.push(step);
        }
    }

    fn wait_for(&mut self, subject: &str, causes: Vec<Finding>) -> Progress {
        (self.tell)(Event::Detail(&format!("waiting for {subject}")));
        let timed_out = || {
            let span = wording::span(self.options.timeout.as_secs());
            let message =
                format!("the install has not finished after {span}: dev is waiting for {subject}");
            let help = format!("look at it with `{}`", self.workspace.doctor_command());
            Finding::error(Code::Stuck, message).help(help)
        };
        match self.attempt.vigil.verdict(causes, timed_out) {
            Some(findings) => self.report(findings),
            None => Progress::Busy,
        }
    }

    fn report(&mut self, mut findings: Vec<Finding>) -> Progress {
        let shown = &mut self.attempt.shown;
        findings
            .retain(|one| one.is_error() && shown.insert(format!("{} {:?}", one.code, one.object)));
        if !findings.is_empty() {
            self.attempt.has_succeeded = false;
            (self.tell)(Event::Stuck(&findings));
            self.greet();
        }
        Progress::Stuck
    }
}
