//! Roles that are bound to the operator's service accounts become the CSV's permissions.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::Input;
use crate::catalog::{Code, ValueExt};

/// `permissions` and `clusterPermissions`.
pub fn permissions(input: &mut Input, watches_all: bool) -> [Vec<Value>; 2] {
    let (accounts, home) = own_accounts(input);
    let mut granted: [IndexMap<String, Vec<Value>>; 2] = Default::default();
    let (mut absorbed, mut still_bound) = (BTreeSet::new(), BTreeSet::new());
    for i in input.of_kind(&["RoleBinding", "ClusterRoleBinding"]) {
        let binding = &input.items[i];
        let (is_cluster_wide, reference) = (
            binding.kind() == "ClusterRoleBinding",
            &binding.object["roleRef"],
        );
        let is_home =
            |namespace: &str| namespace.is_empty() || home.is_empty() || namespace == home;
        let is_own = |subject: &Value| {
            subject["kind"] == "ServiceAccount"
                && accounts.contains(subject["name"].text())
                && is_home(subject["namespace"].text())
        };
        let (own, others): (Vec<Value>, Vec<Value>) = binding.object["subjects"]
            .items()
            .iter()
            .cloned()
            .partition(is_own);
        let mut roles = input
            .of_kind(&[reference["kind"].text()])
            .into_iter()
            .filter(|role| input.items[*role].name() == reference["name"].text());
        let role = roles
            .clone()
            .find(|role| input.items[*role].namespace() == binding.namespace())
            .or(roles.next());
        if !is_cluster_wide && !is_home(binding.namespace()) {
            let problem = format!(
                "is for namespace {}, but OLM creates everything in the operator's own, so it is left out",
                binding.namespace()
            );
            input.warn(
                i,
                Code::ConversionLoss,
                &problem,
                "apply it separately, or grant these rights through a ClusterRole",
            );
            for place in role
                .filter(|role| input.items[*role].kind() == "Role")
                .into_iter()
                .chain([i])
            {
                input.items[place].fate =
                    Some("LEFT OUT: it belongs in another namespace".to_owned());
            }
            continue;
        }
        // The rules of an aggregated role are not known here.
        let Some(role) = role.filter(|role| input.items[*role].object["aggregationRule"].is_null())
        else {
            if !own.is_empty() {
                let problem = "binds a role whose rules are not in the input, so it is kept as it is and works only in the namespace that it names";
                input.warn(
                    i,
                    Code::ConversionLoss,
                    problem,
                    "add that role to the input, or install into that namespace",
                );
            }
            continue;
        };
        for subject in &own {
            let rules = granted[usize::from(is_cluster_wide)]
                .entry(subject["name"].text().to_owned())
                .or_default();
            let new: Vec<Value> = input.items[role].object["rules"]
                .items()
                .iter()
                .filter(|rule| !rules.contains(rule))
                .cloned()
                .collect();
            rules.extend(new);
            absorbed.insert(role);
        }
        let list = match (is_cluster_wide, watches_all) {
            (true, _) => "clusterPermissions",
            (false, false) => "permissions",
            (false, true) => {
                "permissions (OLM makes these cluster-wide when all namespaces are watched)"
            }
        };
        if others.is_empty() && !own.is_empty() {
            input.items[i].fate = Some(format!("in the CSV's {list}"));
        } else if !own.is_empty() {
            input.items[i].object["subjects"] = others.into();
            input.items[i].keep(&format!(
                "in the CSV's {list}, and kept for its other subjects"
            ));
        }
        still_bound
            .extend((input.items[i].fate.is_none() || input.items[i].is_kept).then_some(role));
    }
    for role in absorbed {
        let item = &mut input.items[role];
        let mut labels = item.object["metadata"]["labels"]
            .as_object()
            .into_iter()
            .flat_map(|labels| labels.keys());
        if still_bound.contains(&role) || labels.any(|key| key.contains("aggregate-to")) {
            item.keep("its rules are in the CSV, and it is kept for its other uses");
        } else {
            item.fate = Some("its rules are in the CSV".to_owned());
        }
    }
    for i in input.of_kind(&["ServiceAccount"]) {
        let item = &mut input.items[i];
        let has_more = !item.object["metadata"]["annotations"].is_null()
            || [
                "imagePullSecrets",
                "secrets",
                "automountServiceAccountToken",
            ]
            .iter()
            .any(|key| !item.object[key].is_null());
        if !has_more && granted.iter().any(|list| list.contains_key(item.name())) {
            item.fate = Some("created by OLM from the CSV's permissions".to_owned());
        }
    }
    granted.map(|list| {
        list.into_iter()
            .map(|(account, rules)| json!({"serviceAccountName": account, "rules": rules}))
            .collect()
    })
}

/// The accounts that the input defines or runs as, and the namespace that it runs in, if it says.
fn own_accounts(input: &Input) -> (BTreeSet<String>, String) {
    let deployments = input.of_kind(&["Deployment"]);
    let running = deployments.iter().map(|i| {
        let pod = &input.items[*i].object["spec"]["template"]["spec"];
        pod["serviceAccountName"]
            .as_str()
            .or(pod["serviceAccount"].as_str())
            .unwrap_or("default")
    });
    let defined = input
        .of_kind(&["ServiceAccount"])
        .into_iter()
        .map(|i| input.items[i].name());
    let home = deployments
        .first()
        .map(|i| input.items[*i].namespace())
        .unwrap_or_default();
    (
        running.chain(defined).map(str::to_owned).collect(),
        home.to_owned(),
    )
}
