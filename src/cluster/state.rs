//! OLM's objects at one moment, from a cluster or from a file.

use serde_json::Value;

use crate::catalog::{Finding, Origin, ValueExt};

pub const CATALOG: &str = "CatalogSource";
pub const GROUP: &str = "OperatorGroup";
pub const SUBSCRIPTION: &str = "Subscription";
pub const PLAN: &str = "InstallPlan";

pub struct Object {
    pub value: Value,
    pub origin: Origin,
}

#[derive(Default)]
pub struct State {
    pub objects: Vec<Object>,
    /// The kinds that were listed in full. Of any other, an object that is not here may still exist.
    pub complete: Vec<&'static str>,
    /// The namespace that was asked about, if only one was.
    pub namespace: Option<String>,
    /// What could not be seen.
    pub findings: Vec<Finding>,
}

impl Object {
    pub fn kind(&self) -> &str {
        self.value["kind"].text()
    }

    pub fn name(&self) -> &str {
        self.value["metadata"]["name"].text()
    }

    pub fn namespace(&self) -> &str {
        self.value["metadata"]["namespace"].text()
    }

    /// `namespace/name`
    pub fn id(&self) -> String {
        format!("{}/{}", self.namespace(), self.name())
    }

    pub fn spec(&self, key: &str) -> &str {
        self.value["spec"][key].text()
    }

    pub fn status(&self, key: &str) -> &str {
        self.value["status"][key].text()
    }

    /// The condition of that type, if it holds.
    pub fn condition(&self, kind: &str) -> Option<&Value> {
        self.value["status"]["conditions"]
            .items()
            .iter()
            .find(|condition| condition["type"] == kind && condition["status"] == "True")
    }

    /// Of a Subscription: the name of its latest InstallPlan.
    pub fn plan_name(&self) -> &str {
        self.value["status"]["installPlanRef"]["name"]
            .as_str()
            .unwrap_or(self.value["status"]["installplan"]["name"].text())
    }

    /// Of an InstallPlan.
    pub fn plans(&self, csv: &str) -> bool {
        self.value["spec"]["clusterServiceVersionNames"]
            .items()
            .iter()
            .any(|name| *name == csv)
    }
}

impl State {
    pub fn all<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Object> {
        self.objects
            .iter()
            .filter(move |object| object.kind() == kind)
    }

    pub fn within<'a>(
        &'a self,
        kind: &'a str,
        namespace: &'a str,
    ) -> impl Iterator<Item = &'a Object> {
        self.all(kind)
            .filter(move |object| object.namespace() == namespace)
    }

    pub fn find<'a>(&'a self, kind: &'a str, namespace: &'a str, name: &str) -> Option<&'a Object> {
        self.within(kind, namespace)
            .find(|object| object.name() == name)
    }
}
