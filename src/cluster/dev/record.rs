//! The ConfigMap in which `dev` keeps what OLM has made for it, and which run is in charge.
//!
//! An InstallPlan lists the objects of an install, but it goes with its Subscription, and OLM removes
//! only some of those objects along with the CSV. So each plan is copied here before anything is deleted.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Error, Look, Result, Workspace};
use crate::{
    cluster::{object::Object, requests::Collection, state::State, writes::Address},
    install,
    kube::{
        Gvk, Olm, kinds,
        olm::{InstallPlan, Kind, Subscription, marks},
    },
    plan::hop,
};

const KIND: &str = "ConfigMap";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    /// The run that is in charge.
    holder: String,
    pub(super) is_for_olm_v1: bool,
    /// The value of `--from` whose version has been seen to run.
    pub tried: Option<String>,
    pub(super) made: Vec<Made>,
    /// The `spec.config` of the last Subscription, which only a user can have set.
    pub(super) config: Value,
    /// OLM's names for the operators that a cleanup has begun to remove.
    pub(super) operators: BTreeSet<String>,
    /// The plans that have been looked at, of which some may be those of other operators.
    noted_plans: Vec<String>,
    #[serde(skip)]
    resource_version: String,
    #[serde(skip)]
    pub(super) created_at: Timestamp,
}

/// An object that one of `dev`'s InstallPlans has made, unless it was there before.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Made {
    #[serde(flatten)]
    pub api: Gvk,
    pub name: String,
    /// When the plan was made, in seconds since 1970. An object that is older is somebody else's.
    since: i64,
    /// Whether it belongs to an operator from another catalog.
    pub is_dependency: bool,
    /// Whether OLM leaves it behind when the CSV is deleted.
    pub lingers: bool,
}

/// The parts of an InstallPlan that its usual view leaves out.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Step {
    resolving: String,
    resource: Resource,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Resource {
    #[serde(flatten)]
    api: Gvk,
    name: String,
    source_name: String,
    source_namespace: String,
    manifest: String,
}

pub fn api() -> Gvk {
    Gvk::new("", "v1", KIND)
}

pub fn crd_api() -> Gvk {
    Gvk::new("apiextensions.k8s.io", "v1", kinds::CRD)
}

impl Made {
    /// A CRD that is `dev`'s if it was made `since` then.
    pub(super) fn crd(name: String, since: i64) -> Self {
        Self {
            api: crd_api(),
            name,
            since,
            is_dependency: false,
            lingers: true,
        }
    }

    /// Whether it is removed along with the operator.
    pub(super) fn goes(&self, with_dependencies: bool) -> bool {
        with_dependencies || !self.is_dependency
    }

    pub fn is_crd(&self) -> bool {
        self.api.kind == kinds::CRD
    }

    /// Whether the object that has its name, and was created then, has come from the plan.
    pub fn accounts_for(&self, created_at: Option<Timestamp>) -> bool {
        created_at.is_some_and(|time| time.as_second() >= self.since)
    }

    pub(super) fn address(&self, namespace: &str) -> Address {
        let namespace = kinds::is_namespaced(&self.api.kind).then_some(namespace);
        Address::new(&self.api, namespace, &self.name)
    }
}

impl Record {
    /// The entry for an object that one of its plans has made.
    pub(super) fn entry_for<K: Kind>(&self, object: &Object<K>) -> Option<&Made> {
        let entry = self.entry(K::KIND, object.name())?;
        entry.accounts_for(object.created_at()).then_some(entry)
    }

    pub(super) fn entry(&self, kind: &str, name: &str) -> Option<&Made> {
        let mut made = self.made.iter();
        made.find(|one| one.api.kind == kind && one.name == name)
    }

    /// The first plan to name an object is the one that has made it.
    pub(super) fn add(&mut self, made: Made) {
        if self.entry(&made.api.kind, &made.name).is_none() {
            self.made.push(made);
        }
    }

    fn data(&self) -> Value {
        json!({"record": json!(self).to_string()})
    }
}

impl Workspace {
    fn record_address(&self) -> Address {
        self.address(&api(), &self.name())
    }

    pub(super) async fn read_record(&self) -> Result<Option<Record>> {
        let Address {
            collection, name, ..
        } = self.record_address();
        let found = self.cluster().get(&collection, &name).await;
        let Some(object) = found.map_err(|error| self.unreadable(error))? else {
            return Ok(None);
        };
        let metadata = &object["metadata"];
        if metadata["labels"][marks::DEV] != self.package {
            return Err(Error::NameTaken { kind: KIND, name });
        }
        let text = |value: &Value| value.as_str().unwrap_or("").to_owned();
        let record = serde_json::from_str(&text(&object["data"]["record"]));
        Ok(Some(Record {
            resource_version: text(&metadata["resourceVersion"]),
            created_at: text(&metadata["creationTimestamp"])
                .parse()
                .unwrap_or_default(),
            ..record.map_err(|source| Error::UnreadableRecord { name, source })?
        }))
    }

    /// Fails unless this run is still the one in charge.
    pub(super) async fn read_own_record(&self) -> Result<Record> {
        let subject = format!("{} in namespace {}", self.package, self.namespace);
        match self.read_record().await? {
            Some(record) if record.holder == self.holder => Ok(record),
            Some(_) => Err(Error::TakenOver(subject)),
            None => Err(Error::RecordGone(subject)),
        }
    }

    /// Fails if the record has changed since it was read.
    pub(super) async fn save(&self, record: &mut Record) -> Result<()> {
        let patch = json!({
            "metadata": {"resourceVersion": record.resource_version},
            "data": record.data(),
        });
        let saved = self.cluster().patch(&self.record_address(), &patch).await?;
        let version = saved["metadata"]["resourceVersion"].as_str();
        record.resource_version = version.unwrap_or("").to_owned();
        Ok(())
    }

    /// Takes charge of what an earlier run has left, and says whether there was one. If that run is
    /// still alive, it stops at its next look.
    pub async fn take_over(&self) -> Result<bool> {
        let Some(mut record) = self.read_record().await? else {
            return Ok(false);
        };
        record.holder.clone_from(&self.holder);
        self.save(&mut record).await?;
        Ok(true)
    }

    /// Makes the namespace if need be, and the record, which comes before all else.
    pub async fn open(&self) -> Result<()> {
        if self.take_over().await? {
            return Ok(());
        }
        self.make_namespace().await?;
        let record = Record {
            holder: self.holder.clone(),
            is_for_olm_v1: self.olm == Olm::V1,
            made: self.crds_of_earlier_runs(&self.selector()).await?,
            ..Record::default()
        };
        let object = self.object(&api(), &self.name(), ("data", record.data()));
        self.cluster().create(&object).await?;
        Ok(())
    }

    pub(super) async fn delete_record(&self) -> Result<()> {
        Ok(self.cluster().delete(&self.record_address()).await?)
    }

    /// Remembers that the version of `--from` has run, so that the upgrade comes next.
    pub async fn note_tried(&self, look: &mut Look, from: Option<&str>) -> Result<()> {
        look.record.tried = from.map(str::to_owned);
        self.save(&mut look.record).await
    }

    /// Records what a bundle will leave behind, before OLM can start on it. A plan may be deleted with
    /// its Subscription before a look has seen it, and yet be run.
    pub async fn expect(&self, look: &mut Look, lingering: &[(Gvk, String)]) -> Result<()> {
        let record = &mut look.record;
        let mut new = Vec::from_iter(lingering);
        new.retain(|(api, name)| record.entry(&api.kind, name).is_none());
        if new.is_empty() {
            return Ok(());
        }
        let now = self.cluster().time().await;
        let now = Timestamp::try_from(now.map_err(|error| self.unreadable(error))?);
        record.made.extend(new.into_iter().map(|(api, name)| Made {
            api: api.clone(),
            name: name.clone(),
            since: now.as_ref().map_or(i64::MAX, |now| now.as_second()),
            is_dependency: false,
            lingers: true,
        }));
        self.save(record).await
    }

    /// Adds to the record what the plans that it has not seen yet are making.
    pub(super) async fn note_plans(&self, state: &State, record: &mut Record) -> Result<()> {
        let before = record.clone();
        let mut plans = Vec::from_iter(state.plans.within(&self.namespace));
        record
            .noted_plans
            .retain(|name| plans.iter().any(|plan| plan.name() == name));
        plans.sort_by_key(|plan| plan.spec.generation);
        for plan in plans {
            let is_new = plan.created_at() >= Some(record.created_at)
                && !record.noted_plans.iter().any(|name| name == plan.name());
            // A plan without a phase has no steps yet.
            if is_new && !plan.status.phase.is_empty() {
                let steps = self.steps_of(plan).await?;
                self.note_plan(plan, &steps, state, record);
                record.noted_plans.push(plan.name().to_owned());
            }
        }
        if record.made != before.made || record.noted_plans.last() != before.noted_plans.last() {
            self.save(record).await?;
        }
        Ok(())
    }

    async fn steps_of(&self, plan: &Object<InstallPlan>) -> Result<Vec<Step>> {
        let plans = Collection::of::<InstallPlan>(Some(&self.namespace));
        let found = self.cluster().get(&plans, plan.name()).await;
        let whole = found.map_err(|error| self.unreadable(error))?;
        let steps = whole.map(|whole| Vec::deserialize(&whole["status"]["plan"]));
        Ok(steps.and_then(|steps| steps.ok()).unwrap_or_default())
    }

    /// A namespace has one plan for all its Subscriptions, so some steps may be for other operators.
    fn note_plan(
        &self,
        plan: &Object<InstallPlan>,
        steps: &[Step],
        state: &State,
        record: &mut Record,
    ) {
        let is_from_own_catalog = |step: &Step| {
            let resource = &step.resource;
            resource.source_name == self.name() && resource.source_namespace == self.namespace
        };
        let steps_for = |csv: &str| Vec::from_iter(steps.iter().filter(|one| one.resolving == csv));
        let is_own = |csv: &str| {
            let mut subscriptions = state.subscriptions.within(&self.namespace).iter();
            steps_for(csv).into_iter().any(is_from_own_catalog)
                || subscriptions.any(|one| {
                    one.csv_names().any(|name| name == csv) && record.entry_for(one).is_some()
                })
        };
        let is_brought_along = |csv: &str| {
            let mut steps = steps_for(csv).into_iter();
            steps.any(|step| step.resource.api.kind == Subscription::KIND)
        };
        let csvs = Vec::from_iter(plan.spec.csv_names.iter().map(String::as_str));
        let mut own = Vec::from_iter(csvs.iter().copied().filter(|csv| is_own(csv)));
        // In a plan that is shared, nothing says whose dependency an operator is.
        let is_whole =
            !own.is_empty() && csvs.iter().all(|csv| is_own(csv) || is_brought_along(csv));
        let since = plan.created_at().unwrap_or_default().as_second();
        if is_whole {
            own = csvs;
            record.add(Made {
                api: InstallPlan::api(),
                name: plan.name().to_owned(),
                since,
                is_dependency: !steps.iter().any(is_from_own_catalog),
                lingers: false,
            });
        }
        for step in steps.iter().filter(|step| own.contains(&&*step.resolving)) {
            if let Some(api) = step.resource.api_to_record() {
                record.add(Made {
                    lingers: hop::lingers(&api.kind) && !step.resource.is_marked_as_owned(),
                    api,
                    name: step.resource.name.clone(),
                    since,
                    is_dependency: !is_from_own_catalog(step),
                });
            }
        }
    }
}

impl Resource {
    /// Whether OLM has labelled it as a CSV's, as it does the accounts and roles that it generates.
    fn is_marked_as_owned(&self) -> bool {
        self.manifest.contains(&format!("\"{}\"", marks::OWNER))
    }

    /// There is none for an object that is not `dev`'s to remove.
    fn api_to_record(&self) -> Option<Gvk> {
        let kind = match &*self.api.kind {
            // OLM has a name of its own for a bundle's Secret. A plain one is a catalog's pull secret.
            "BundleSecret" => "Secret",
            "Secret" => return None,
            kind => kind,
        };
        // OLM removes these by itself, and a user may not be able to.
        let is_left_to_olm =
            kind != kinds::CRD && !kinds::is_namespaced(kind) && self.is_marked_as_owned();
        if is_left_to_olm || !kinds::is_installable(kind) || self.name.is_empty() {
            return None;
        }
        Some(match kind {
            kinds::CRD => crd_api(),
            _ => install::api_of_kind(kind, &format!("{}/{}", self.api.group, self.api.version)),
        })
    }
}
