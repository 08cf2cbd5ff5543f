//! Takes the cluster to the latest edition that has passed, one look and one step at a time.
//!
//! Each step follows from the look before it, and not from what was done earlier. So a lost answer, a
//! deleted pod and a new run all need no handling of their own.

use std::{
    collections::BTreeSet,
    rc::Rc,
    time::{Duration, Instant},
};

use tokio::{
    sync::{mpsc::UnboundedReceiver, watch},
    time::{sleep, sleep_until},
};

use super::{
    Error, Event, Options, Result, Tell,
    attempt::{Attempt, Progress},
    course::{self, Course},
    edition::Edition,
    editor::News,
    farewell,
    host::Host,
    setback::Setback,
};
use crate::{
    cluster::dev::{Container, Look, PodState, Pulse, Workspace},
    finding::Finding,
    kube::Csv,
    load::Trigger,
    wording,
};

const BUSY_PAUSE: Duration = Duration::from_millis(300);
const IDLE_PAUSE: Duration = Duration::from_secs(2);
/// A look at a stuck install, which reads much and mostly shows the same, is taken this often.
const STUCK_PAUSE: Duration = Duration::from_secs(10);
/// Objects are dated to the second. This keeps what was made just before `dev` older than its first plan.
const HEAD_START: Duration = Duration::from_millis(1100);
/// OLM may install from a listing that it still holds. If that goes on, to try again is of no use.
const MOST_REINSTALLS: usize = 3;

pub struct Session<'a> {
    pub workspace: Workspace,
    /// There is none under OLM v1.
    host: Option<Host>,
    /// Has the editor judge the sources again.
    trigger: Trigger,
    /// The containers whose logs are to be shown, if any are.
    containers: Option<watch::Sender<(Workspace, BTreeSet<Container>)>>,
    options: Options,
    tell: Tell<'a>,
    started: Instant,
    /// Whether the cluster has a record that this run is in charge of.
    is_open: bool,
    edition: Option<Rc<Edition>>,
    attempt: Attempt<'a>,
    /// There is none while something is under way.
    rest: Option<Rest>,
    setback: Setback,
    /// The editor has a connection of its own, and its requests may fail while the looks succeed.
    editor_setback: Setback,
    has_greeted: bool,
}

/// What the last look has come to.
struct Rest {
    progress: Progress,
    /// It was taken before that look, so that it hides no change.
    pulse: Option<Pulse>,
    since: Instant,
}

impl<'a> Session<'a> {
    pub fn new(
        workspace: Workspace,
        host: Option<Host>,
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
            attempt: Attempt::new(options.timeout, tell),
            rest: None,
            setback: Setback::default(),
            editor_setback: Setback::default(),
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
        let (once, mut pause) = (self.options.once, IDLE_PAUSE);
        loop {
            tokio::select! {
                news = news.recv() => {
                    if !self.hear(news.ok_or(Error::EditorGone)?)? && once {
                        return Ok(false);
                    }
                }
                () = sleep(pause) => {}
            }
            let Some(edition) = self.edition.clone() else {
                continue;
            };
            let progress = match self.advance(&edition).await {
                Ok(progress) => progress,
                Err(error) => {
                    pause = self.stumble(error).await?;
                    continue;
                }
            };
            if self.setback.end(self.tell) {
                self.attempt.restart_clock();
            }
            pause = match progress {
                Progress::Busy => BUSY_PAUSE,
                Progress::Arrived if edition.starting_point.is_some() => IDLE_PAUSE,
                outcome if once => return Ok(outcome == Progress::Arrived),
                _ => {
                    self.greet();
                    IDLE_PAUSE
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
        if self.host.as_ref().is_some_and(|host| !host.is_pod()) {
            (self.tell)(Event::Warning(
                "its catalog is not served any more, so until then OLM installs nothing in that namespace",
            ));
        }
    }

    fn note(&self, text: impl AsRef<str>) {
        (self.tell)(Event::Note(text.as_ref()));
    }

    fn greet(&mut self) {
        if !self.options.once && !std::mem::replace(&mut self.has_greeted, true) {
            self.note(match self.options.keeps {
                true => "Watching for changes",
                false => "Watching for changes; Ctrl-C cleans up",
            });
        }
    }

    /// Says whether the sources are fit to be sent.
    fn hear(&mut self, news: News) -> Result<bool> {
        let mut is_fit = true;
        match news {
            News::Warning(text) => (self.tell)(Event::Warning(&text)),
            News::Failure(error) if error.is_lost_connection() => {
                self.editor_setback.endure(error, self.options, self.tell)?;
            }
            News::Failure(error) if self.options.once => return Err(error),
            News::Failure(error) => {
                (self.tell)(Event::Warning(&wording::with_causes(&error)));
                is_fit = false;
            }
            News::Verdict { edition, findings } => {
                self.editor_setback = Setback::default();
                (self.tell)(Event::Findings(&findings));
                is_fit = edition.is_some();
                if let Some(edition) = edition {
                    self.edition = Some(edition.into());
                    self.attempt = Attempt::new(self.options.timeout, self.tell);
                    self.rest = None;
                }
            }
        }
        if !is_fit {
            self.note(match &self.edition {
                Some(last) => format!(
                    "Not sent; the cluster stays with the last good {}",
                    last.goal.head
                ),
                None => "Not sent".to_owned(),
            });
            self.greet();
        }
        Ok(is_fit)
    }

    /// Gives the pause before the next try.
    async fn stumble(&mut self, error: Error) -> Result<Duration> {
        self.rest = None;
        let pause = if error.is_race() {
            BUSY_PAUSE
        } else {
            IDLE_PAUSE
        };
        if error.is_lost_connection() {
            self.workspace.reconnect().await;
        }
        self.setback.endure(error, self.options, self.tell)?;
        Ok(pause)
    }

    /// Looks only if something may have changed.
    async fn advance(&mut self, edition: &Edition) -> Result<Progress> {
        let mut pulse = None;
        if let Some(rest) = &self.rest {
            pulse = Some(self.workspace.pulse().await?);
            let is_due = rest.progress == Progress::Stuck && rest.since.elapsed() > STUCK_PAUSE;
            if pulse == rest.pulse && !is_due {
                return Ok(rest.progress);
            }
            if rest.progress == Progress::Arrived {
                self.attempt.restart_clock();
            }
        }
        if !self.is_open {
            self.workspace.open().await?;
            self.is_open = true;
        }
        let mut look = self.workspace.look().await?;
        if let Some(containers) = &self.containers {
            containers.send_replace((self.workspace.clone(), look.containers()));
        }
        let progress = match &edition.order {
            None => self.step(edition, &mut look).await?,
            Some(order) => match order
                .step(edition, &self.workspace, &mut look, &mut self.attempt)
                .await?
            {
                Some(progress) => progress,
                None => self.succeed(edition, &mut look).await?,
            },
        };
        self.rest = (progress != Progress::Busy).then(|| Rest {
            progress,
            pulse,
            since: Instant::now(),
        });
        Ok(progress)
    }

    async fn step(&mut self, edition: &Edition, look: &mut Look) -> Result<Progress> {
        let (workspace, attempt) = (&self.workspace, &mut self.attempt);
        let mut course = Course::of(&look.standing, &edition.goal);
        if attempt.may_start_over.is_none() {
            let is_unwell = course != Course::Install && !course::is_healthy(&look.standing);
            attempt.may_start_over = Some(is_unwell);
            // OLM upgrades only an operator that runs.
            if is_unwell && workspace.causes(look).iter().any(Finding::is_error) {
                course = Course::Reinstall;
            }
        }
        if course == Course::Reinstall && attempt.reinstalls < MOST_REINSTALLS {
            return self.start_over(edition, look).await;
        }
        let mut awaited = Vec::new();
        match course {
            Course::Install => awaited = workspace.make_room(look).await?,
            Course::Upgrade(_) => workspace.expect(look, &edition.lingering).await?,
            Course::Await | Course::Keep | Course::Reinstall => {}
        }

        let host = self.host.as_mut().ok_or(Error::EditorGone)?;
        match host.serve(workspace, look, edition, self.tell).await? {
            PodState::Running { address, .. } => workspace.point_catalog_at(look, &address).await?,
            PodState::Starting => {
                let namespace = &workspace.namespace;
                attempt.announce(format!(
                    "Starting the catalog's pod in namespace {namespace}"
                ));
                return Ok(attempt.wait_for("the catalog's pod", Vec::new(), workspace));
            }
            PodState::Failing(finding) => return Ok(attempt.report(vec![*finding])),
        }

        match &course {
            Course::Install if !awaited.is_empty() => {
                let subject = format!("the removal of {}", wording::few(awaited, "and"));
                return Ok(attempt.wait_for(&subject, Vec::new(), workspace));
            }
            Course::Install => return self.subscribe(edition, look).await,
            Course::Upgrade(old) => attempt.announce_upgrade(old, &edition.goal.head),
            Course::Await | Course::Keep | Course::Reinstall => {}
        }
        workspace.keep_going(look, &edition.goal.channel).await?;
        self.follow(edition, look).await
    }

    /// Deletes the Subscription. The next looks then remove the rest, and install afresh.
    async fn start_over(&mut self, edition: &Edition, look: &mut Look) -> Result<Progress> {
        let (head, attempt) = (&edition.goal.head, &mut self.attempt);
        if attempt.reinstalls == 0 {
            attempt.announce(match course::installed(&look.standing, &edition.goal) {
                Some(old) if old.csv.name != *head => {
                    format!("Installing {head} in place of {}", old.csv.name)
                }
                _ => format!("Installing {head} again"),
            });
        } else {
            // OLM has installed an earlier edition, so it may have missed the news of this one.
            self.workspace.delete_catalog(look).await?;
        }
        self.workspace.unsubscribe(look).await?;
        attempt.reinstalls += 1;
        attempt.may_start_over = Some(false);
        attempt.restart_clock();
        Ok(Progress::Busy)
    }

    async fn subscribe(&mut self, edition: &Edition, look: &mut Look) -> Result<Progress> {
        let (workspace, head) = (&self.workspace, &edition.goal.head);
        let namespace = &workspace.namespace;
        if self.attempt.reinstalls == 0 {
            self.attempt
                .announce(format!("Installing {head} in namespace {namespace}"));
        }
        sleep_until((self.started + HEAD_START).into()).await;
        workspace.expect(look, &edition.lingering).await?;
        let placement = edition.placement(namespace)?;
        let wanted = edition.wanted(&placement);
        workspace.subscribe(look, wanted).await?;
        Ok(Progress::Busy)
    }

    /// Says that the head runs. If it is a starting point, the upgrade comes next.
    async fn succeed(&mut self, edition: &Edition, look: &mut Look) -> Result<Progress> {
        let from = edition.starting_point.as_deref();
        if from.is_some() && look.standing.tried.as_deref() != from {
            self.workspace.note_tried(look, from).await?;
        }
        if self.attempt.succeed(&edition.goal) && from.is_some() {
            self.trigger.pull();
        }
        Ok(Progress::Arrived)
    }

    /// Waits for OLM, and says when it has arrived or is stuck.
    async fn follow(&mut self, edition: &Edition, look: &mut Look) -> Result<Progress> {
        let goal = &edition.goal;
        let is_running = course::has_arrived(&look.standing, goal)
            && self
                .workspace
                .is_plan_done(look, &edition.csv.view::<Csv>().value);
        if is_running {
            let progress = self.succeed(edition, look).await?;
            if self.workspace.is_catalog_ready(look) || self.options.once {
                return Ok(progress);
            }
        }
        let workspace = &self.workspace;
        let subject = match course::installed(&look.standing, goal) {
            _ if is_running => "OLM to reach the catalog".to_owned(),
            Some(own) if own.csv.name == goal.head && own.phase == "Succeeded" => {
                "OLM to finish".to_owned()
            }
            Some(own) if own.csv.name == goal.head && !own.phase.is_empty() => {
                format!("{}, which is {}", goal.head, own.phase)
            }
            _ => format!("the InstallPlan of {}", goal.head),
        };
        let progress = self
            .attempt
            .wait_for(&subject, workspace.causes(look), workspace);
        if progress == Progress::Stuck && self.attempt.may_start_over == Some(true) {
            return self.start_over(edition, look).await;
        }
        Ok(progress)
    }
}
