//! What to do when the ServiceAccount that an OperatorGroup installs with lacks rights.

use std::collections::BTreeSet;

use super::{between, scene::Scene};
use crate::{
    cluster::{kubectl::in_turn, object::Object},
    kube::{kinds, olm::InstallPlan},
};

/// It follows advice such as `create it`, and comes before the command of [`grant`].
pub const WHAT_IS_GRANTED: &str = "with every right on the kinds that the operator is made of. \
                                   Those include roles, so the account can then grant itself more";

/// OLM makes these of every CSV, with the same account, after the plan has run.
const MADE_OF_A_CSV: [&str; 7] = [
    "clusterserviceversion.operators.coreos.com",
    "deployment.apps",
    "role.rbac.authorization.k8s.io",
    "rolebinding.rbac.authorization.k8s.io",
    "secret",
    "service",
    "serviceaccount",
];

/// The ServiceAccount of this namespace that the API server has refused, by OLM's words.
pub fn refused_account<'a>(scene: &Scene, cause: &'a str) -> Option<&'a str> {
    let user = between(cause, "ser \"system:serviceaccount:", "\"")?;
    let (namespace, account) = user.split_once(':')?;
    let is_installer = scene
        .groups
        .iter()
        .all(|group| group.spec.service_account_name == account);
    (namespace == scene.name && is_installer).then_some(account)
}

/// The API server names only the first right that is missing, so the rest is taken from the plan.
pub fn grant(scene: &Scene, account: &str, plan: &Object<InstallPlan>) -> String {
    let mut own = BTreeSet::from(MADE_OF_A_CSV.map(str::to_owned));
    let mut cluster_wide = BTreeSet::new();
    for object in plan.status.steps.iter().map(|step| &step.resource) {
        let resource = format!("{}.{}", object.kind.to_lowercase(), object.group);
        let scope = if kinds::is_namespaced(&object.kind) {
            &mut own
        } else {
            &mut cluster_wide
        };
        // OLM installs CRDs with its own rights.
        if object.kind != kinds::CRD {
            scope.insert(resource.trim_end_matches('.').to_owned());
        }
    }
    // The name of the plan makes the roles new ones, so that no command fails on an earlier one.
    let name = format!("olm-{}-{}", scene.name, plan.name());
    let subject = format!("{}:{account}", scene.name);
    let mut commands = Vec::new();
    for (kind, resources) in [("role", own), ("clusterrole", cluster_wide)] {
        if !resources.is_empty() {
            let resources = Vec::from_iter(resources).join(",");
            let (binding, flag) = (format!("{kind}binding"), format!("--{kind}"));
            let create = |arguments: &[&str]| {
                scene
                    .kubectl
                    .run(scene.name, &[&["create"], arguments].concat())
            };
            commands.push(create(&[
                kind,
                &name,
                "--verb",
                "*",
                "--resource",
                &resources,
            ]));
            commands.push(create(&[
                &binding,
                &name,
                &flag,
                &name,
                "--serviceaccount",
                &subject,
            ]));
        }
    }
    in_turn(commands)
}
