//! An OperatorCondition, through which an operator can ask OLM not to upgrade it. It has the name of its CSV.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;

use super::{Condition, Kind};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct OperatorCondition {
    metadata: ObjectMeta,
    spec: Spec,
    status: Status,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Spec {
    /// What an administrator says, which goes before what the operator does.
    overrides: Vec<Condition>,
    conditions: Vec<Condition>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Status {
    conditions: Vec<Condition>,
}

impl OperatorCondition {
    /// The reason that is given against an upgrade, if there is one.
    pub fn objection(&self) -> Option<&str> {
        let is_about_upgrades = |one: &&Condition| one.kind == "Upgradeable";
        if let Some(overriding) = self.spec.overrides.iter().find(is_about_upgrades) {
            return (overriding.status != "True").then_some(&overriding.message);
        }
        let mut own = self.spec.conditions.iter().chain(&self.status.conditions);
        let first = own.find(is_about_upgrades)?;
        (first.status == "False").then_some(&first.message)
    }
}

impl Kind for OperatorCondition {
    const KIND: &str = "OperatorCondition";
    const VERSION: &str = "v2";

    fn metadata(&self) -> &ObjectMeta {
        &self.metadata
    }
}
