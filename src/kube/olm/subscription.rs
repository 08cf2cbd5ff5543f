//! A Subscription, which asks OLM to install a package and to follow one of its channels.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use serde::{Deserialize, Serialize};

use super::{Condition, Kind, marks};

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
    /// What it changes in the operator's Deployments.
    #[serde(skip_serializing)]
    pub config: Option<serde_json::Map<String, serde_json::Value>>,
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
    pub conditions: Vec<Condition>,
    catalog_health: Vec<CatalogHealth>,
    last_updated: Option<Time>,
}

/// OLM lists one for each catalog that the Subscription can see.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CatalogHealth {
    catalog_source_ref: CatalogReference,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct CatalogReference {
    namespace: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct PlanReference {
    name: String,
}

impl Subscription {
    /// The condition of this type, if its status is `True`.
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        Condition::holding(&self.status.conditions, kind)
    }

    /// The condition which says that unpacking a bundle has failed, or else that it is under way.
    pub fn unpacking(&self) -> Option<&Condition> {
        self.condition("BundleUnpackFailed")
            .or(self.condition("BundleUnpacking"))
    }

    /// Without one, OLM follows the package's default channel.
    pub fn channel(&self) -> Option<&str> {
        Some(&*self.spec.channel).filter(|name| !name.is_empty())
    }

    /// When OLM last wrote its status. It does that in some loops too, so this shows no progress.
    pub fn updated_at(&self) -> Option<Timestamp> {
        Some(self.status.last_updated.as_ref()?.0)
    }

    /// OLM's global namespace, if OLM has shown this Subscription a catalog from there.
    pub fn global_namespace(&self) -> Option<&str> {
        let own = self.metadata.namespace.as_deref()?;
        let seen = self.status.catalog_health.iter();
        let mut namespaces = seen.map(|health| &*health.catalog_source_ref.namespace);
        namespaces.find(|namespace| !namespace.is_empty() && *namespace != own)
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

    fn trim(&mut self) {
        marks::trim(&mut self.metadata);
        let conditions = &mut self.status.conditions;
        conditions.retain(|condition| condition.status == "True");
        conditions.shrink_to_fit();
    }
}
