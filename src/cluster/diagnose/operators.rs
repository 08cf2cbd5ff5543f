//! Whether the operator that a CSV describes runs: its Deployments and their pods.

use jiff::{SignedDuration, Timestamp};

use super::{
    pods::{Gravity, RECOVERY, Report},
    repairs,
    scene::Scene,
    trouble::Trouble,
};
use crate::{
    cluster::object::Object,
    finding::{Code, Finding, Severity},
    kube::olm::{Condition, Deployment, InstalledCsv, Kind, OLM_OPERATOR, Relapse},
};

/// Falls from Succeeded that lie further apart than this are not taken for one fault.
const RELAPSE_WINDOW: SignedDuration = SignedDuration::from_mins(5);
/// No person changes an operator again and again within this time of its success.
const QUICK_RELAPSE: SignedDuration = SignedDuration::from_secs(5);

/// Whether a CSV that fails for this reason only waits for its pods.
pub fn is_about_pods(reason: &str) -> bool {
    matches!(reason, "ComponentUnhealthy" | "InstallCheckFailed")
}

struct Operator<'a> {
    scene: &'a Scene<'a>,
    csv: &'a Object<InstalledCsv>,
}

/// For a CSV that has not succeeded, and of which OLM has named no other fault.
pub fn before_success(scene: &Scene, csv: &Object<InstalledCsv>) -> Trouble {
    let operator = Operator { scene, csv };
    let status = &csv.status;
    // Until OLM has applied the Deployments, their pods are those of the old version.
    let has_pods = status.phase != "Pending" || csv.failure().is_some();
    let has_timed_out = csv
        .failure()
        .is_some_and(|(reason, _)| reason == "InstallCheckFailed");
    // After it has timed out, OLM goes through its phases again, which is no progress.
    let own = if has_timed_out {
        csv.created_at()
    } else {
        csv.advanced_at()
    };
    let pods = if has_pods {
        operator.pods(&csv.spec.deployments, own)
    } else {
        Report::default()
    };
    let refusal = operator
        .deployments()
        .filter(|_| has_pods)
        .find_map(|one| operator.refusal(one));
    let is_refused = refusal.is_some() || pods.is(Gravity::Refused);
    let is_fault = refusal.is_some() || has_timed_out || status.phase == "Failed";
    let is_fault = is_fault || pods.has_fault();

    let mut message = match (&refusal, &pods.ailment) {
        (Some((clause, _)), _) => format!("{} cannot run: {clause}", csv.id()),
        (None, Some(ailment)) if ailment.is_fault() => {
            format!("{} cannot run: its pod {}", csv.id(), ailment.clause)
        }
        (None, Some(ailment)) => format!("{} is starting: its pod {}", csv.id(), ailment.clause),
        (None, None) if status.phase.is_empty() => {
            format!("{} waits for OLM to look at it", csv.id())
        }
        (None, None) => format!("{} is {}", csv.id(), csv.standing()),
    };
    if let Some((reason, cause)) = csv
        .failure()
        .filter(|_| status.phase != "Failed" && refusal.is_none() && pods.ailment.is_none())
    {
        message += &format!("; it last failed with {reason}: {cause}");
    }
    let help = match (refusal, &pods.ailment) {
        (Some((_, look)), _) => look,
        (None, Some(ailment)) => ailment.look.clone(),
        (None, None) if has_pods && !status.phase.is_empty() => operator.see_pods(),
        (None, None) => scene.see_log(OLM_OPERATOR),
    };
    let finding = match is_fault {
        true => Finding::error(Code::InstallFailed, message).help(help),
        false => Finding::note(Code::Installing, message).help(help),
    };
    if pods.is(Gravity::CrashLoop) || has_timed_out && pods.advanced_at.is_none() {
        return Trouble::lasting(finding);
    }
    if let Some(trouble) = operator.relapses() {
        return if pods.has_fault() {
            Trouble::lasting(finding)
        } else {
            trouble
        };
    }
    let predecessor = scene
        .predecessor(csv)
        .filter(|_| !has_pods)
        .and_then(|old| old.advanced_at());
    Trouble::patient(finding, own.max(predecessor).max(pods.advanced_at))
        .with_grace(pods.grace)
        .refused_if(is_refused)
}

/// OLM goes by the condition Available, which holds between two crashes, and for no replicas at all.
pub fn after_success(scene: &Scene, csv: &Object<InstalledCsv>) -> Option<Trouble> {
    let operator = Operator { scene, csv };
    let mut names = csv.spec.deployments.iter();
    names
        .find_map(|name| operator.ailing_deployment(name))
        .or_else(|| operator.relapses())
}

impl Operator<'_> {
    fn deployments(&self) -> impl Iterator<Item = &Object<Deployment>> {
        let names = self.csv.spec.deployments.iter();
        names.filter_map(|name| self.scene.state.deployments.find(self.scene.name, name))
    }

    fn pods(&self, deployments: &[String], start: Option<Timestamp>) -> Report {
        let pods = deployments.iter().flat_map(|name| self.scene.pods_of(name));
        Report::after(self.scene.state, &Vec::from_iter(pods.copied()), start)
    }

    fn see_pods(&self) -> String {
        let describe = self
            .scene
            .kubectl
            .run(self.scene.name, &["describe", "pods"]);
        format!("look at its pods: {describe}")
    }

    /// Why a Deployment may make no pod, such as a quota or Pod Security, and where to look.
    fn refusal(&self, deployment: &Object<Deployment>) -> Option<(String, String)> {
        let condition = Condition::holding(&deployment.status.conditions, "ReplicaFailure")?;
        let clause = format!(
            "the cluster refuses the pods of its Deployment {}: {}",
            deployment.name(),
            condition.message
        );
        let describe = self.scene.kubectl.run(
            "",
            &["describe", &format!("namespaces/{}", self.scene.name)],
        );
        Some((
            clause,
            format!(
                "change the pod in the bundle, or the namespace's labels and quotas: {describe}"
            ),
        ))
    }

    fn ailing_deployment(&self, name: &String) -> Option<Trouble> {
        let (scene, id) = (self.scene, self.csv.id());
        let deployment = scene.state.deployments.find(scene.name, name);
        let pods = self.pods(std::slice::from_ref(name), None);
        if let Some(deployment) = deployment.filter(|one| {
            one.spec.replicas == Some(0) && !self.csv.spec.idle_deployments.contains(name)
        }) {
            let message = format!("{id} has succeeded, but its Deployment {name} runs no pod");
            let finding = Finding::warning(Code::InstallFailed, message);
            return Some(Trouble::open_ended(repairs::scale_up(
                scene.kubectl,
                deployment,
                finding,
            )));
        }
        let refusal = deployment.and_then(|one| self.refusal(one));
        let is_refused = refusal.is_some() || pods.is(Gravity::Refused);
        let is_crash_loop = pods.is(Gravity::CrashLoop);
        let is_fault = refusal.is_some() || pods.has_fault();
        let (clause, look) = refusal.or_else(|| {
            pods.ailment
                .map(|one| (format!("its pod {}", one.clause), one.look))
        })?;
        let message = format!("{id} has succeeded, but {clause}");
        let finding = |severity| Finding::new(severity, Code::InstallFailed, &message).help(&look);
        if is_crash_loop {
            return Some(Trouble::lasting(finding(Severity::Error)));
        }
        if pods.has_ready {
            return is_fault.then(|| Trouble::lasting(finding(Severity::Warning)));
        }
        let finding = match is_fault {
            true => finding(Severity::Error),
            false => Finding::note(Code::Installing, &message).help(&look),
        };
        let since = pods.advanced_at.max(self.csv.advanced_at());
        Some(
            Trouble::patient(finding, since)
                .with_grace(pods.grace)
                .refused_if(is_refused)
                .doubted_if(true),
        )
    }

    /// A CSV that keeps falling back is not well until it has held for longer than it did before.
    fn relapses(&self) -> Option<Trouble> {
        let (now, csv) = (self.scene.state.now, self.csv);
        let history = &csv.status.history;
        let last = history.relapses.last()?;
        // A healthy upgrade fails for a moment too, and so does a CSV whose pod is deleted.
        let is_alike = |one: &&Relapse| {
            (&one.phase, &one.reason) == (&last.phase, &last.reason)
                && (one.phase == "Failed" || one.held < QUICK_RELAPSE)
                && now.duration_since(one.time) < RELAPSE_WINDOW
        };
        let recent = Vec::from_iter(history.relapses.iter().filter(is_alike));
        // The history may have room for only two long rounds.
        let is_loop =
            recent.len() > 2 || history.is_full() && recent.len() == history.relapses.len();
        let longest = recent.iter().skip(1).map(|one| one.held).max()?;
        let has_held =
            csv.has_succeeded() && now.duration_since(csv.advanced_at()?) > longest + RECOVERY;
        if !is_loop || has_held {
            return None;
        }
        let message = format!(
            "{} has left the phase Succeeded {} times in a few minutes, and is now {}",
            csv.id(),
            recent.len(),
            csv.standing()
        );
        let describe = self.scene.kubectl.on("describe", csv, &[]);
        let help = format!(
            "its pods keep failing, or something keeps changing its Deployments: {describe}"
        );
        Some(Trouble::lasting(
            Finding::error(Code::InstallFailed, message).help(help),
        ))
    }
}
