//! A Subscription, which asks OLM to install a package and to follow one of its channels.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};

use super::{Condition, Kind};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Subscription {
    pub metadata: ObjectMeta,
    pub spec: SubscriptionSpec,
    pub status: SubscriptionStatus,
}

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SubscriptionSpec {
    #[serde(rename = "name")]
    pub package: String,
    pub channel: String,
    /// The name of the CatalogSource.
    pub source: String,
    pub source_namespace: String,
    /// `Manual`, or `Automatic`, which is also what OLM takes an empty value for.
    pub install_plan_approval: String,
    #[serde(rename = "startingCSV")]
    pub starting_csv: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SubscriptionStatus {
    /// A word such as `AtLatestKnown`. It is empty until OLM has resolved the Subscription.
    pub state: String,
    /// The CSV that OLM is heading for.
    #[serde(rename = "currentCSV")]
    pub current_csv: String,
    #[serde(rename = "installedCSV")]
    pub installed_csv: String,
    install_plan_ref: Option<PlanReference>,
    /// Older releases of OLM name the InstallPlan only here.
    #[serde(rename = "installplan")]
    old_install_plan_ref: PlanReference,
    conditions: Vec<Condition>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct PlanReference {
    name: String,
}

impl Subscription {
    /// The condition of this type, if its status is `True`.
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        let mut conditions = self.status.conditions.iter();
        conditions.find(|condition| condition.kind == kind && condition.status == "True")
    }

    /// The name of its latest InstallPlan, which is empty if it has had none.
    pub fn plan_name(&self) -> &str {
        match &self.status.install_plan_ref {
            Some(plan) if !plan.name.is_empty() => &plan.name,
            _ => &self.status.old_install_plan_ref.name,
        }
    }

    /// The names of the CSV that it is heading for and of the one that it has installed.
    pub fn csv_names(&self) -> impl Iterator<Item = &str> {
        let names = [&*self.status.current_csv, &*self.status.installed_csv];
        names.into_iter().filter(|name| !name.is_empty())
    }

    /// Its CatalogSource, as `namespace/name`.
    pub fn catalog_id(&self) -> String {
        format!("{}/{}", self.spec.source_namespace, self.spec.source)
    }
}

impl Kind for Subscription {
    const KIND: &str = "Subscription";

    fn metadata(&self) -> &ObjectMeta {
        &self.metadata
    }
}
