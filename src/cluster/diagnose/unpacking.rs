//! Why a bundle image is not unpacked. OLM says that on every Subscription of the namespace, and
//! does not say which Job it waits for.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{
    pods::{Gravity, Report},
    repairs::destroying,
    scene::{Scene, blame},
    trouble::Trouble,
};
use crate::{
    cluster::{kubectl::in_turn, object::Object},
    finding::{Code, Finding},
    kube::olm::{Condition, Job, Kind, Subscription, marks},
    wording,
};

/// OLM notes on a Subscription that it waits within this time of making the Job.
const NOTICE: SignedDuration = SignedDuration::from_secs(10);
/// The name of a pod starts with at least this much of the name of its Job.
const KEPT_OF_A_NAME: usize = 57;

struct Unpacker<'a> {
    job: &'a Object<Job>,
    pods: Report,
    /// Whether it is known to unpack a package that this namespace does not follow.
    is_foreign: bool,
}

/// OLM leaves these conditions behind when it makes the plan, and removes them only when it next
/// resolves the namespace without a fault.
pub fn check(scene: &Scene) -> Option<Trouble> {
    let has_plan =
        |one: &Subscription| one.status.state == "UpgradePending" && !one.plan_name().is_empty();
    let waiting = scene
        .subscriptions
        .iter()
        .filter(|one| one.unpacking().is_some() && !has_plan(one));
    let subscription = waiting.min_by_key(|one| !one.status.installed_csv.is_empty())?;
    let condition = subscription.unpacking()?;
    let unpackers = unpackers(scene, subscription);
    // During a slow upgrade it fails to resolve, and it does not try again for many minutes.
    let failure = subscription.condition("ResolutionFailed");
    if failure.is_some_and(|one| one.message.contains("is not referenced by a subscription")) {
        if !scene.state.jobs.is_complete() && unpackers.is_empty() {
            let message = format!(
                "Subscription {} says {}, which may be left from its last upgrade",
                subscription.id(),
                condition.kind
            );
            let finding = Finding::warning(Code::NotChecked, message).help(format!(
                "only the Jobs tell: {}",
                describe_jobs(scene, subscription)
            ));
            return Some(Trouble::lasting(blame(
                subscription,
                "/status/conditions",
                finding,
            )));
        }
        if unpackers
            .iter()
            .all(|one| one.is_foreign || one.job.is_complete())
        {
            return None;
        }
    }
    let trouble = match &*condition.kind {
        "BundleUnpackFailed" => failed(scene, subscription, condition, &unpackers),
        _ => under_way(scene, subscription, condition, &unpackers),
    };
    Some(trouble.map(|finding| blame(subscription, "/spec/source", finding)))
}

/// The Jobs that the Subscription may be waiting for, the oldest first.
fn unpackers<'a>(scene: &Scene<'a>, subscription: &Object<Subscription>) -> Vec<Unpacker<'a>> {
    let state = scene.state;
    let seen = state
        .catalogs_seen_from(scene.name)
        .into_iter()
        .map(Object::namespace);
    let namespaces = BTreeSet::from_iter(seen.chain([&*subscription.spec.source_namespace]));
    let mut jobs = Vec::from_iter(
        namespaces
            .into_iter()
            .flat_map(|name| state.jobs.within(name)),
    );
    // Other namespaces unpack beside the global catalogs too.
    let images = images_of_own_packages(scene);
    let is_own = |job: &&Object<Job>| {
        images
            .iter()
            .any(|image| Some(&**image) == job.bundle_image())
    };
    if jobs.iter().any(|job| is_own(job) && !job.is_complete()) {
        jobs.retain(is_own);
    }
    let latest = subscription
        .updated_at()
        .and_then(|time| time.checked_add(NOTICE).ok());
    jobs.retain(|job| is_own(job) || job.created_at() <= Some(latest.unwrap_or(Timestamp::MAX)));
    jobs.sort_by_key(|job| job.created_at());
    let unpacker = |job: &'a Object<Job>| {
        let start = job.name().get(..KEPT_OF_A_NAME).unwrap_or(job.name());
        let pods = state.pods.starting_with(job.namespace(), start).iter();
        let pods = Vec::from_iter(pods.filter(|pod| pod.label(marks::JOB) == Some(job.name())));
        Unpacker {
            job,
            pods: Report::of(state, &pods),
            is_foreign: !images.is_empty() && !is_own(&job),
        }
    };
    jobs.into_iter().map(unpacker).collect()
}

fn images_of_own_packages(scene: &Scene) -> Vec<String> {
    let Some(view) = scene.contents.view(scene.name) else {
        return Vec::new();
    };
    let packages = scene
        .subscriptions
        .iter()
        .filter_map(|one| Some(view.package_of(one)?.1));
    let images = packages
        .flat_map(|package| Vec::from_iter(package.bundles.iter().map(|one| one.image.clone())));
    images.collect()
}

fn describe_jobs(scene: &Scene, subscription: &Subscription) -> String {
    let namespace = &subscription.spec.source_namespace;
    scene
        .kubectl
        .run(namespace, &["describe", &Job::resource()])
}

impl Unpacker<'_> {
    /// What is wrong with it, in a clause that starts with a semicolon.
    fn symptom(&self) -> Option<String> {
        let (image, ailment) = (self.job.bundle_image()?, self.pods.ailment.as_ref()?);
        Some(format!("; for {image}, the pod {}", ailment.clause))
    }
}

fn under_way(
    scene: &Scene,
    subscription: &Object<Subscription>,
    condition: &Condition,
    unpackers: &[Unpacker],
) -> Trouble {
    let open = Vec::from_iter(unpackers.iter().filter(|one| !one.job.is_complete()));
    let is_at_fault = |one: &&&Unpacker| one.pods.has_fault();
    let worst = open.iter().rfind(is_at_fault).or(open.last());
    let mut message = format!(
        "Subscription {} waits for a Job to pull and unpack a bundle image",
        subscription.id()
    );
    match worst.and_then(|one| one.symptom()) {
        Some(symptom) => message += &symptom,
        None if condition.message.is_empty() => {}
        None => message += &format!(": {}", first_sentence(&condition.message)),
    }
    let help = match worst.and_then(|one| one.pods.ailment.as_ref()) {
        Some(ailment) => ailment.look.clone(),
        None => {
            let jobs = describe_jobs(scene, subscription);
            format!("check that the cluster can pull the image and start the Job's pod: {jobs}")
        }
    };
    let well = unpackers.iter().filter(|one| !is_at_fault(&one));
    let progress = well.map(|one| {
        let completed = Condition::holding(&one.job.status.conditions, "Complete");
        one.pods
            .advanced_at
            .max(completed.and_then(Condition::since))
    });
    // A Job that others wait for may get on while this one does not.
    let progress = progress
        .max()
        .flatten()
        .filter(|_| !open.iter().any(|one| is_at_fault(&one)));
    let since = progress.max(worst.and_then(|one| one.job.created_at()));
    let since = since
        .or(subscription.updated_at())
        .max(subscription.edited_at());
    let since = since.max(scene.stirred_at.filter(|_| open.is_empty()));
    let grace = worst.map(|one| one.pods.grace).unwrap_or_default();
    Trouble::patient(
        Finding::warning(Code::BundleUnpacking, message).help(help),
        since,
    )
    .with_grace(grace)
    .refused_if(worst.is_some_and(|one| one.pods.is(Gravity::Refused)))
}

fn failed(
    scene: &Scene,
    subscription: &Object<Subscription>,
    condition: &Condition,
    unpackers: &[Unpacker],
) -> Trouble {
    let (id, cause) = (subscription.id(), &condition.message);
    // OLM reports an InstallPlan that it could not store under the same condition.
    if cause.contains("too large") || cause.contains("larger than max") {
        let package = &subscription.spec.package;
        let message = format!(
            "the inline manifests of {package} are too large for an InstallPlan, so Subscription {id} never installs"
        );
        let help = "serve the catalog with --slim, or publish the bundle with `olmcat image --bundle-image`";
        return Trouble::lasting(Finding::error(Code::TooLarge, message).help(help));
    }
    if condition.reason == "EnsureInstallPlanFailed" {
        let message = format!("OLM cannot make an InstallPlan for Subscription {id}: {cause}");
        let finding = Finding::error(Code::InstallFailed, message)
            .help("mend what that names; OLM tries again by itself");
        return Trouble::patient(finding, scene.stirred_at);
    }
    let has_failed =
        |one: &&Unpacker| Condition::holding(&one.job.status.conditions, "Failed").is_some();
    let failed = Vec::from_iter(unpackers.iter().filter(has_failed));
    let symptom = failed
        .last()
        .and_then(|one| one.symptom())
        .unwrap_or_default();
    let images = Vec::from_iter(failed.iter().filter_map(|one| one.job.bundle_image()));
    let what = match &images[..] {
        [] => "the bundle".to_owned(),
        [only] => (*only).to_owned(),
        _ => format!("at least one of {}", wording::list(&images)),
    };
    let message = format!(
        "OLM could not unpack {what} for Subscription {id}: {}{symptom}",
        first_sentence(cause)
    );
    let finding = Finding::error(Code::BundleUnpacking, message);
    let advice = "see to it that the cluster can pull that image and that it holds a bundle";
    if failed.is_empty() {
        let jobs = describe_jobs(scene, subscription);
        return Trouble::lasting(
            finding.help(format!("{advice}, then delete the failed Job: {jobs}")),
        );
    }
    let mut commands = Vec::from_iter(
        failed
            .iter()
            .map(|one| scene.kubectl.on("delete", one.job, &[])),
    );
    // OLM looks at a failed Job again only after minutes, unless the Subscription changes.
    commands.push(
        scene
            .kubectl
            .patch(subscription, &json!({"status": {"conditions": null}})),
    );
    let images = wording::list_all(&Vec::from_iter(images.into_iter().map(str::to_owned)));
    let loss =
        format!("the failed Job for {images}, with its log, whichever namespace it unpacks for");
    let fix = destroying(loss, in_turn(commands));
    Trouble::lasting(finding.fix(format!("{advice}; then have OLM try again"), fix))
}

/// OLM follows its cause with several sentences of general advice.
fn first_sentence(message: &str) -> &str {
    let cuts = [". Auto-retry", ". Common causes"]
        .into_iter()
        .filter_map(|start| message.find(start));
    &message[..cuts.min().unwrap_or(message.len())]
}
