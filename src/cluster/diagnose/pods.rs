//! Why the pods of an operator, a catalog or a Job are not ready.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::{
    api::core::v1::{ContainerStateTerminated, ContainerStatus},
    apimachinery::pkg::apis::meta::v1::Time,
};

use crate::{
    cluster::{object::Object, state::State},
    kube::olm::{Condition, Event, Kind, Pod, marks},
};

/// A large image takes long to pull, and the kubelet reports no progress. OLM waits as long.
pub const PULL_TIME: SignedDuration = SignedDuration::from_mins(5);
/// The kubelet forgets a container's crashes once it has run for this long.
const LONG_RUN: SignedDuration = SignedDuration::from_mins(10);
/// A startup probe that keeps Kubernetes' defaults allows this long, and asks for no patience.
const USUAL_START: SignedDuration = SignedDuration::from_secs(30);
/// A Deployment has made its first pods within this time.
const FIRST_PODS: SignedDuration = SignedDuration::from_secs(15);
/// A container has recovered once it has outlived its last run by this much.
pub const RECOVERY: SignedDuration = SignedDuration::from_secs(20);

/// What some pods are doing.
#[derive(Default)]
pub struct Report {
    /// The worst that any of them has.
    pub ailment: Option<Ailment>,
    /// When one of them last came a step further. A restart is no step.
    pub advanced_at: Option<Timestamp>,
    /// They are known to need this much longer than usual.
    pub grace: SignedDuration,
    pub has_ready: bool,
}

pub struct Ailment {
    /// It follows the word `pod`, such as `x cannot be scheduled (...)`.
    pub clause: String,
    /// Says where to look next.
    pub look: String,
    pub gravity: Gravity,
}

/// From the least to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gravity {
    Slow,
    /// A container has crashed, and may do better at its next start.
    Crashed,
    /// The cluster will not run it as it is.
    Refused,
    /// A container has crashed more than once, and has not recovered.
    CrashLoop,
}

impl Ailment {
    pub fn is_fault(&self) -> bool {
        self.gravity > Gravity::Slow
    }
}

impl Report {
    pub fn of(state: &State, pods: &[&Object<Pod>]) -> Self {
        Self::after(state, pods, None)
    }

    /// The pods belong to a step that began at `start`. One that was made much later stands in for
    /// another that has gone, so it makes no progress until it is ready.
    pub fn after(state: &State, pods: &[&Object<Pod>], start: Option<Timestamp>) -> Self {
        let mut report = Self::default();
        for pod in pods.iter().filter(|pod| pod.deleted_at().is_none()) {
            let seen = Examination { state, pod };
            let ailments = report.ailment.into_iter().chain(seen.ailment());
            report.ailment = ailments.max_by_key(|ailment| ailment.gravity);
            let delay = pod
                .created_at()
                .zip(start)
                .map(|(made, start)| made.duration_since(start));
            if pod.is_ready() || delay.is_none_or(|delay| delay < FIRST_PODS) {
                report.advanced_at = report.advanced_at.max(seen.advanced_at());
            }
            report.grace = report.grace.max(seen.grace());
            report.has_ready |= pod.is_ready();
        }
        if report.has_fault() {
            report.grace = SignedDuration::ZERO;
        }
        report
    }

    pub fn has_fault(&self) -> bool {
        self.ailment.as_ref().is_some_and(Ailment::is_fault)
    }

    pub fn is(&self, gravity: Gravity) -> bool {
        self.ailment
            .as_ref()
            .is_some_and(|one| one.gravity == gravity)
    }
}

struct Examination<'a> {
    state: &'a State,
    pod: &'a Object<Pod>,
}

impl Examination<'_> {
    /// Each comes with what it is called.
    fn containers(&self) -> impl Iterator<Item = (&'static str, &ContainerStatus)> {
        let status = &self.pod.status;
        let first = status
            .init_container_statuses
            .iter()
            .map(|one| ("init container", one));
        first.chain(
            status
                .container_statuses
                .iter()
                .map(|one| ("container", one)),
        )
    }

    fn events(&self) -> impl Iterator<Item = &Object<Event>> {
        let (namespace, name) = self.pod.key();
        let events = self
            .state
            .events
            .starting_with(namespace, &format!("{name}."));
        events
            .iter()
            .filter(move |event| event.involved_object.name == name)
    }

    /// The kubelet's last word about the pod that is a warning, or is about an image.
    fn last_event(&self) -> Option<&Object<Event>> {
        let is_telling = |event: &&Object<Event>| {
            event.severity == "Warning" || event.reason.starts_with("Pull")
        };
        // An event's name ends in the exact time of its first occurrence.
        self.events()
            .filter(is_telling)
            .max_by_key(|event| (event.time(), event.name()))
    }

    fn is_pulling(&self) -> bool {
        !self.pod.is_ready()
            && self
                .last_event()
                .is_some_and(|event| event.reason == "Pulling")
    }

    fn grace(&self) -> SignedDuration {
        match self.is_pulling() {
            true => PULL_TIME,
            false if self.pod.is_ready() => SignedDuration::ZERO,
            // OLM gives every catalog's pod the same long startup probe, which says nothing of this one.
            false if self.pod.label(marks::CATALOG).is_some() => self.pod.probe_delay(),
            false => {
                self.pod.probe_delay()
                    + self
                        .pod
                        .startup_time()
                        .saturating_sub(USUAL_START)
                        .max(SignedDuration::ZERO)
            }
        }
    }

    fn advanced_at(&self) -> Option<Timestamp> {
        let pod = self.pod;
        // A start after a long run, as when its node has been restarted, is as good as a first one.
        let goes_round =
            |one: &ContainerStatus| one.restart_count > 0 && last_end(one).is_none_or(was_short);
        if pod.status.phase == "Failed" || self.containers().any(|(_, one)| goes_round(one)) {
            return None;
        }
        let starts = self.containers().filter_map(|(_, container)| {
            let state = container.state.as_ref()?;
            let done = state.terminated.as_ref().filter(|end| end.exit_code == 0);
            let started = state.running.as_ref().and_then(|run| time(&run.started_at));
            started.or_else(|| time(&done?.finished_at))
        });
        let ready = Condition::holding(&pod.status.conditions, "Ready").and_then(Condition::since);
        let pulls = self.events().filter(|event| event.reason == "Pulled");
        let pulled = pulls.filter_map(|event| event.created_at().or(event.time()));
        starts.chain(pulled).max().max(ready).max(pod.created_at())
    }

    fn ailment(&self) -> Option<Ailment> {
        let (pod, status) = (self.pod, &self.pod.status);
        let mut containers = self.containers();
        if let Some(ailment) = containers.find_map(|(role, one)| self.of_container(role, one)) {
            return Some(ailment);
        }
        if pod.is_ready() || status.phase == "Succeeded" {
            return None;
        }
        let warning = self
            .last_event()
            .filter(|event| event.severity == "Warning");
        let said = warning.map_or(String::new(), |event| {
            format!(" ({})", event.message.trim())
        });
        let mut containers = self.containers();
        let running = containers.find(|(_, one)| {
            !one.ready && one.state.as_ref().is_some_and(|now| now.running.is_some())
        });
        if let Some(refusal) = Condition::denied(&status.conditions, "PodScheduled") {
            Some(self.described(true, format!("cannot be scheduled ({})", refusal.message)))
        } else if status.phase == "Failed" {
            let clause = match &*status.reason {
                "" => "has failed".to_owned(),
                reason => format!("has failed ({reason}: {})", status.message),
            };
            Some(self.described(true, clause))
        } else if self.is_pulling() {
            Some(self.described(false, "is pulling an image".to_owned()))
        } else if let Some((role, container)) = running {
            let clause = format!(
                "has its {role} {} running, but is not ready{said}",
                container.name
            );
            Some(self.logged(container, false, clause))
        } else {
            Some(self.described(warning.is_some(), format!("has not started{said}")))
        }
    }

    fn of_container(&self, role: &str, container: &ContainerStatus) -> Option<Ailment> {
        let name = &container.name;
        let now = container.state.as_ref()?;
        let has_finished = now
            .terminated
            .as_ref()
            .is_some_and(|end| end.exit_code == 0);
        // An init container is meant to end, and so are those of a Job.
        if has_finished && (role != "container" || self.pod.deployment().is_none()) {
            return None;
        }
        let waiting = now.waiting.as_ref();
        let reason = waiting.and_then(|one| one.reason.as_deref()).unwrap_or("");
        // A reason of the wrong type reads as empty. The next two are those of a normal start.
        if ![
            "",
            "ContainerCreating",
            "PodInitializing",
            "CrashLoopBackOff",
        ]
        .contains(&reason)
        {
            let words = waiting.and_then(|one| one.message.as_deref()).unwrap_or("");
            return Some(self.described(
                true,
                format!("has its {role} {name} in {reason} ({})", words.trim()),
            ));
        }
        let end = now.terminated.as_ref().or(last_end(container));
        let has_recovered = match &now.running {
            Some(run) => self.has_recovered(time(&run.started_at), end),
            None => end.is_none() && reason != "CrashLoopBackOff",
        };
        if has_recovered {
            return None;
        }
        let crashes = container
            .restart_count
            .saturating_add(now.running.is_none().into());
        let is_loop = reason == "CrashLoopBackOff" || crashes > 1 && end.is_some_and(was_short);
        // What a crashed container last wrote says more than the kubelet's notice of a back-off.
        let how = end.map_or(String::new(), |end| {
            let words = end
                .message
                .as_ref()
                .or(end.reason.as_ref())
                .map_or("", |text| text.trim());
            format!(" (exit code {}: {words})", end.exit_code)
        });
        let state = if is_loop {
            "in CrashLoopBackOff"
        } else {
            "that has crashed"
        };
        let clause = format!(
            "has {} {role}, {name}, {state}{how}",
            if role == "container" { "a" } else { "an" }
        );
        let gravity = match is_loop && (crashes > 1 || container.restart_count == 0) {
            true => Gravity::CrashLoop,
            false => Gravity::Crashed,
        };
        Some(Ailment {
            gravity,
            ..self.logged(container, true, clause)
        })
    }

    /// An operator that crashes after a while looks well for most of the time.
    fn has_recovered(
        &self,
        started: Option<Timestamp>,
        last_end: Option<&ContainerStateTerminated>,
    ) -> bool {
        let (Some(started), Some(last_run)) = (started, last_end.and_then(length)) else {
            return true;
        };
        last_run >= LONG_RUN || self.state.now.duration_since(started) > last_run + RECOVERY
    }

    fn described(&self, is_refused: bool, clause: String) -> Ailment {
        Ailment {
            clause: format!("{} {clause}", self.pod.name()),
            look: format!(
                "look at the pod: {}",
                self.state.kubectl.on("describe", self.pod, &[])
            ),
            gravity: if is_refused {
                Gravity::Refused
            } else {
                Gravity::Slow
            },
        }
    }

    fn logged(&self, container: &ContainerStatus, has_crashed: bool, clause: String) -> Ailment {
        let mut flags = vec!["-c", &container.name];
        let is_running = container
            .state
            .as_ref()
            .is_some_and(|now| now.running.is_some());
        flags.extend((has_crashed && is_running).then_some("--previous"));
        Ailment {
            look: format!(
                "read its log: {}",
                self.state.kubectl.on("logs", self.pod, &flags)
            ),
            ..self.described(false, clause)
        }
    }
}

fn time(stated: &Option<Time>) -> Option<Timestamp> {
    stated.as_ref().map(|time| time.0)
}

fn last_end(container: &ContainerStatus) -> Option<&ContainerStateTerminated> {
    container.last_state.as_ref()?.terminated.as_ref()
}

fn length(run: &ContainerStateTerminated) -> Option<SignedDuration> {
    // A container that could not be started has the start of the epoch for its own.
    let started = time(&run.started_at).filter(|time| *time > Timestamp::UNIX_EPOCH)?;
    Some(time(&run.finished_at)?.duration_since(started))
}

fn was_short(run: &ContainerStateTerminated) -> bool {
    length(run).is_none_or(|length| length < LONG_RUN)
}
