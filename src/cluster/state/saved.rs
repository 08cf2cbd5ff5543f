//! Picks the state of a cluster out of files that were saved from it.

use std::{collections::HashSet, time::SystemTime};

use jiff::{SignedDuration, Timestamp};

use super::{Clock, Listing, State, listing::Coverage};
use crate::{
    cluster::object::Object,
    finding::Finding,
    kube::{
        Manifest, api_group,
        csv::OPERATOR_NAMESPACE,
        olm::{Deployment, Event, InstallPlan, InstalledCsv, Job, Kind, Pod, marks},
    },
    source::Saved,
};

/// OLM gives up on an install, a plan or an unpack Job after minutes, so none lasts this long.
const LONGEST_STEP: SignedDuration = SignedDuration::from_hours(1);

/// An object is decoded on any thread, and this then puts it into its listing.
type Delivery = Box<dyn FnOnce(&mut Gathering) + Send>;

#[derive(Default)]
struct Gathering {
    state: State,
    /// The name of each copied CSV that has been kept, with the namespace of its original.
    copies: HashSet<(String, Option<String>)>,
}

impl State {
    /// Also returns the findings of reading the files.
    pub fn from_saved(files: &Saved, global_namespace: Option<&str>) -> (Self, Vec<Finding>) {
        let mut gathering = Gathering::default();
        let mut date = None;
        let findings = files.read(&pick, &mut |(is_of_olm, deliver), saved_at| {
            deliver(&mut gathering);
            date = date.max(is_of_olm.then_some(saved_at));
        });
        let mut state = gathering.state;
        state.subscriptions.close();
        state.groups.close();
        state.plans.close();
        state.csvs.close();
        state.catalogs.close();
        state.extensions.close();
        state.cluster_catalogs.close();
        state.deployments.close();
        state.jobs.close();
        state.pods.close();
        state.events.close();
        state.find_global_namespace(global_namespace);
        state.set_clock(date.unwrap_or_else(SystemTime::now));
        (state, findings)
    }

    /// Objects do not say when they were saved, so the date of their files is taken for it. A copy
    /// of a file has a later date, which shows if a step that OLM would have ended is still open.
    fn set_clock(&mut self, date: SystemTime) {
        let latest = self.latest_change().unwrap_or(Timestamp::MIN);
        let date = Timestamp::try_from(date).unwrap_or(latest);
        let is_copy = latest > Timestamp::MIN && date.duration_since(latest) > LONGEST_STEP;
        (self.now, self.clock) = match is_copy && self.has_timed_step() {
            true => (latest, Clock::LatestChange),
            false => (date.max(latest), Clock::FileDate),
        };
    }

    fn latest_change(&self) -> Option<Timestamp> {
        let times = [
            self.subscriptions.latest(|one| one.updated_at()),
            self.groups.latest(|_| None),
            self.plans.latest(|one| one.advanced_at()),
            self.csvs.latest(|one| one.status.history.changed_at),
            self.catalogs.latest(|one| one.observed_at()),
            self.extensions.latest(|one| one.edited_at()),
            self.cluster_catalogs.latest(|one| one.changed_at()),
            self.pods.latest(|_| None),
            self.events.latest(Event::time),
        ];
        times.into_iter().max().flatten()
    }

    fn has_timed_step(&self) -> bool {
        let (mut csvs, mut plans) = (self.csvs.all().iter(), self.plans.all().iter());
        let mut subscriptions = self.subscriptions.all().iter();
        // OLM waits for ever for a CRD whose names the cluster does not accept.
        let runs = |plan: &Object<InstallPlan>| {
            plan.status.phase == "Installing"
                && plan.failure().is_empty()
                && plan.awaited_crd().is_none()
        };
        let is_open = csvs
            .any(|csv| csv.status.phase == "Installing" && csv.status.history.is_installing)
            || plans.any(runs)
            || subscriptions.any(|one| one.condition("BundleUnpacking").is_some());
        is_open && self.olm_without_pods().next().is_none()
    }
}

/// Says whether the object is one of OLM's kinds, and how to keep it.
fn pick(manifest: &Manifest) -> Option<(bool, Delivery)> {
    let delivery = None
        .or_else(|| deliver(manifest, |_| true, |all| &mut all.subscriptions))
        .or_else(|| deliver(manifest, |_| true, |all| &mut all.groups))
        .or_else(|| deliver(manifest, |_| true, |all| &mut all.plans))
        .or_else(|| deliver(manifest, |_| true, |all| &mut all.catalogs))
        .or_else(|| deliver(manifest, |_| true, |all| &mut all.extensions))
        .or_else(|| deliver(manifest, |_| true, |all| &mut all.cluster_catalogs))
        .or_else(|| deliver_csv(manifest));
    if let Some(delivery) = delivery {
        return Some((true, delivery));
    }
    let is_unpacker = |job: &Job| job.bundle_image().is_some();
    let is_operator = |one: &Deployment| {
        let owner = one.label(marks::OWNER).or(one.label(marks::EXTENSION));
        owner.is_some() || one.is_of_olm() || one.is_of_olm_v1()
    };
    let is_telling = |event: &Event| event.involved_object.kind == Pod::KIND;
    let is_run_by_olm = |pod: &Pod| {
        let marks = [
            pod.label(marks::CATALOG),
            pod.label(marks::JOB),
            pod.annotation(OPERATOR_NAMESPACE),
            pod.annotation(marks::TARGET_NAMESPACES),
        ];
        marks.iter().any(Option::is_some)
    };
    let delivery = None
        .or_else(|| deliver(manifest, is_operator, |all| &mut all.deployments))
        .or_else(|| deliver(manifest, is_unpacker, |all| &mut all.jobs))
        .or_else(|| deliver(manifest, is_run_by_olm, |all| &mut all.pods))
        .or_else(|| deliver(manifest, is_telling, |all| &mut all.events))?;
    Some((false, delivery))
}

fn decode<K: Kind>(manifest: &Manifest) -> Option<Object<K>> {
    // Other projects have kinds of the same name, such as Knative's Subscription.
    let is_foreign = api_group(manifest.api_version()).is_some_and(|group| group != K::GROUP);
    let is_wanted = manifest.kind() == K::KIND && !is_foreign;
    is_wanted.then(|| Object::<K>::decode(manifest.json.text(), manifest.origin.clone()).trimmed())
}

fn deliver<K: Kind + Send + 'static>(
    manifest: &Manifest,
    matters: impl Fn(&K) -> bool,
    listing: fn(&mut State) -> &mut Listing<K>,
) -> Option<Delivery> {
    let object = decode::<K>(manifest).filter(|object| matters(object))?;
    Some(Box::new(move |all| {
        listing(&mut all.state).objects.push(object)
    }))
}

/// Of the copies that an operator has in a thousand namespaces, one is enough.
fn deliver_csv(manifest: &Manifest) -> Option<Delivery> {
    let csv = decode::<InstalledCsv>(manifest)?;
    Some(Box::new(move |all| {
        let original = || (csv.name().to_owned(), csv.home().map(str::to_owned));
        if !csv.is_copy() || all.copies.insert(original()) {
            all.state.csvs.objects.push(csv);
        }
    }))
}

impl<K: Kind> Listing<K> {
    fn close(&mut self) {
        self.coverage = Coverage::Saved;
        self.sort();
    }

    fn latest(&self, time: impl Fn(&K) -> Option<Timestamp>) -> Option<Timestamp> {
        let times = self
            .objects
            .iter()
            .map(|one| time(one).max(one.created_at()));
        times.max().flatten()
    }
}
