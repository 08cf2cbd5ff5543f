//! A CSV as an object of its own, which must fit the schema of OLM's CRD.
//!
//! OLM decodes a CSV and encodes it again before it creates it. That fills in required text with `""`
//! and drops unknown keys, so only a list or a pointer can be missing.

use std::collections::BTreeMap;

use serde_json::json;

use super::{
    ApiServer, Refusal,
    forms::{Form, LETTER_LABEL, SUBDOMAIN},
    metadata::METADATA,
    rbac,
    table::{Rule::*, Table},
};
use crate::{
    json::located,
    kube::{Csv, Olm, csv::Deployment},
};

/// The schema keys these lists, so it refuses a repeat that a Deployment would take.
#[rustfmt::skip]
pub const KEYED_LISTS: Table = &[
    ("containers|initContainers.*.env", &[Unique(&["name"])]),
    ("containers|initContainers.*.ports", &[Unique(&["containerPort", "protocol=TCP"])]),
    ("imagePullSecrets", &[Unique(&["name"])]),
    ("hostAliases", &[Unique(&["ip"])]),
];

/// OLM makes a ServiceAccount of this name.
const PERMISSION: Table = &[
    ("serviceAccountName", &[Required, Is(SUBDOMAIN)]),
    ("rules", &[Present]),
];

#[rustfmt::skip]
const API_SERVICE: Table = &[
    ("group", &[Required, Is(SUBDOMAIN)]),
    ("version", &[Required, Is(LETTER_LABEL)]),
    ("containerPort", &[Between(0, 65_535)]),
];

/// OLM puts a Service named `<deployment>-service` in front of a deployment that the API server calls.
const SERVED_NAME: Form = Form::new(
    "at most 55 lower-case letters, digits and dashes, starting with a letter, as OLM names a Service after it",
    |name| LETTER_LABEL.problem(&format!("{name}-service")).is_none(),
);

impl ApiServer {
    /// Judges the CSV, and the RBAC that OLM makes of it. Deployments and webhooks are judged apart.
    pub fn csv(&self, csv: &Csv, olm: Olm) -> Vec<Refusal> {
        match olm {
            Olm::V0 => self.csv_under_v0(csv),
            Olm::V1 => self.csv_under_v1(csv),
        }
    }

    /// Judges the annotations that OLM v1 gives a pod.
    pub fn annotations(&self, annotations: &BTreeMap<String, String>) -> Vec<Refusal> {
        self.apply(METADATA, &json!({"annotations": annotations}), "")
    }

    /// OLM v1 never creates the CSV itself, and makes a ClusterRole of each permission.
    fn csv_under_v1(&self, csv: &Csv) -> Vec<Refusal> {
        let mut refusals = Vec::new();
        for (pointer, Deployment { name, .. }) in csv.deployments() {
            // It turns dots into dashes, and cuts a name that is too long by more than one character.
            let end = if name.len() > 56 { 55 } else { name.len() };
            let stem = name[..name.floor_char_boundary(end)].replace('.', "-");
            if csv.is_called_by_api_server(name) && SUBDOMAIN.problem(name).is_none() {
                let refuse = |problem| Refusal::of_field(&format!("{pointer}/name"), problem);
                refusals.extend(SERVED_NAME.problem(&stem).map(refuse));
            }
        }
        for (pointer, permission) in csv.permissions() {
            let account: Table = &[("serviceAccountName", &[Is(SUBDOMAIN)])];
            for table in [account, rbac::CLUSTER_ROLE] {
                refusals.extend(self.apply(table, &json!(permission), &pointer));
            }
        }
        refusals
    }

    fn csv_under_v0(&self, csv: &Csv) -> Vec<Refusal> {
        let mut refusals = self.apply(METADATA, &json!(csv.metadata), "/metadata");
        for (pointer, deployment) in csv.deployments() {
            let place = format!("{pointer}/spec/template/spec");
            refusals.extend(self.apply(KEYED_LISTS, &json!(deployment.pod()), &place));
            let name = &deployment.name;
            if csv.is_called_by_api_server(name) && SUBDOMAIN.problem(name).is_none() {
                let refuse = |problem| Refusal::of_field(&format!("{pointer}/name"), problem);
                refusals.extend(SERVED_NAME.problem(name).map(refuse));
            }
        }
        let namespaced = csv.spec.install.spec.permissions.len();
        for (i, (pointer, permission)) in csv.permissions().enumerate() {
            let role = if i < namespaced {
                rbac::ROLE
            } else {
                rbac::CLUSTER_ROLE
            };
            let permission = json!(permission);
            refusals.extend(self.apply(PERMISSION, &permission, &pointer));
            refusals.extend(self.apply(role, &permission, &pointer));
        }
        let services = &csv.spec.api_services.owned;
        for (pointer, service) in located("/spec/apiservicedefinitions/owned", services) {
            let fields = json!({
                "group": service.group,
                "version": service.version,
                "containerPort": service.container_port,
            });
            refusals.extend(self.apply(API_SERVICE, &fields, &pointer));
        }
        refusals
    }
}
