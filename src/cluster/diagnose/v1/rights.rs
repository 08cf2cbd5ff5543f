//! Works out which rights an extension's ServiceAccount lacks. OLM often names only the first.

use k8s_openapi::api::rbac::v1::PolicyRule;

use super::Case;
use crate::{
    cluster::{diagnose::between, v1},
    finding::{Code, Finding},
    install::installer::Rights,
    kube::{Olm, OpenShiftVersion, Target, grants::Thing, olm},
    plan::{Plan, Setting},
    wording,
};

/// There is none unless OLM's `words` tell of missing rights.
pub fn explain(case: &Case, words: &str) -> Option<Finding> {
    let named = named_in(words, &case.extension.spec.namespace);
    if named.is_empty() {
        return None;
    }
    let account = v1::installer(case.extension);
    let mut destroys = case
        .extension
        .installed()
        .map(|_| "any CRD that a new version drops, with all its resources".to_owned());
    let (mut missing, advice) = match plan(case) {
        Ok(Some(plan)) => {
            let needed = plan.all_installer_rights();
            destroys = plan.deleted_crds();
            let held = case
                .content
                .held_rights(account, &needed)
                .unwrap_or_default();
            (
                needed.beyond(&held),
                "give it all that it lacks, for this version and each upgrade ahead".to_owned(),
            )
        }
        _ if words.contains("pre-authorization failed") => (
            Rights::default(),
            "give it the rights that OLM lists".to_owned(),
        ),
        outcome => {
            let way = match outcome {
                Err(cause) => format!(
                    "The catalog cannot be read ({cause}), so name its content with --catalog to get them all"
                ),
                Ok(_) => "With --pull or --catalog, `doctor` works them all out".to_owned(),
            };
            (
                Rights::default(),
                format!(
                    "OLM names only the first rights that are missing. {way}. Or give it these, and look again"
                ),
            )
        }
    };
    missing.extend(&named);
    let message = format!(
        "{} is stuck, because its ServiceAccount {}/{} lacks {}",
        case.subject(),
        account.namespace,
        account.name,
        v1::rights::in_words(&missing)
    );
    let finding = Finding::error(Code::InstallerRights, message);
    Some(v1::rights::with_grant(
        finding,
        &advice,
        destroys,
        &missing,
        account,
        &case.state.kubectl,
    ))
}

/// There is one if the catalogs show the bundles on the extension's way.
fn plan(case: &Case) -> Result<Option<Plan>, String> {
    let Some(catalogs) = case.content.catalogs(case, true)? else {
        return Ok(None);
    };
    let release = Target::default().release();
    let target = Target {
        olm: Olm::V1,
        openshift: case
            .content
            .is_openshift()
            .then(|| OpenShiftVersion::built_on(release)),
        ..Target::default()
    };
    let setting = Setting::imagined(&target);
    let plan = Plan::of_extension(&catalogs, &v1::describe(case.extension), &setting);
    let plan = plan.map_err(|error| wording::with_causes(&error))?;
    Ok((!plan.installer_rights.is_empty()).then_some(plan))
}

/// Reads the three forms in which OLM and the API server name rights.
fn named_in(words: &str, own_namespace: &str) -> Rights {
    let mut rights = Rights::default();
    let list = |text: &str, key: &str| -> Option<Vec<String>> {
        let items = between(text, &format!("{key}:["), "]")?.split([',', ' ']);
        Some(
            items
                .map(|item| item.trim_matches('"').to_owned())
                .collect(),
        )
    };
    let mut add_rule = |namespace: &str, text: &str| {
        let rule = PolicyRule {
            api_groups: list(text, "APIGroups"),
            resources: list(text, "Resources"),
            resource_names: list(text, "ResourceNames"),
            non_resource_urls: list(text, "NonResourceURLs"),
            verbs: list(text, "Verbs").unwrap_or_default(),
        };
        // A message is far too short to pass the limit.
        let _ = rights.within(namespace).add_rules(&[rule]);
    };
    let mut is_of_role = false;
    for line in words.lines().map(str::trim) {
        if let Some(namespace) = between(line, "Namespace:\"", "\"") {
            add_rule(namespace, line);
        } else if line.starts_with('{') {
            add_rule(if is_of_role { own_namespace } else { "" }, line);
        }
        if let Some((before, _)) = line.rsplit_once(".rbac.authorization.k8s.io \"") {
            is_of_role = before.ends_with(" roles") || before.ends_with(" rolebindings");
        }
    }
    for (place, _) in words.match_indices(" is forbidden: User \"system:serviceaccount:") {
        let name = words[..place]
            .strip_suffix('"')
            .and_then(|start| start.rsplit('"').next());
        add_refused(&mut rights, name, &words[place..]);
    }
    if words.contains("cannot set blockOwnerDeletion") {
        let finalizers = Thing::resource(olm::v1::GROUP, "clusterextensions/finalizers", None);
        rights.within("").add(finalizers, ["update"]);
    }
    rights
}

/// One refused verb on an object means that OLM will need the others too.
fn add_refused(rights: &mut Rights, name: Option<&str>, text: &str) -> Option<()> {
    let resource = between(text, " resource \"", "\"")?;
    let (group, rest) = text.split_once("in API group \"")?.1.split_once('"')?;
    let namespace = rest
        .strip_prefix(" in the namespace \"")
        .and_then(|rest| rest.split('"').next());
    match between(text, " cannot ", " ")? {
        verb @ ("list" | "watch") => {
            let kind = Thing::resource(group, resource, None);
            rights
                .within(namespace.unwrap_or(""))
                .add(kind, [verb, "list", "watch"]);
        }
        _ => rights.add_object(namespace.unwrap_or(""), group, resource, name),
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_refusal_gives_its_rules() {
        let user = r#"User "system:serviceaccount:tools:setup""#;
        for (words, meant) in [
            (
                format!(r#"x: deployments.apps "tug" is forbidden: {user} cannot get resource "deployments" in API group "apps" in the namespace "tools""#),
                "list/watch on deployments.apps, create on deployments.apps in tools and delete/get/patch/update on deployments.apps/tug in tools",
            ),
            (
                format!(r#"x: services is forbidden: {user} cannot list resource "services" in API group "" at the cluster scope"#),
                "list/watch on services",
            ),
            (
                "x: roles.rbac.authorization.k8s.io \"a\" is forbidden: user \"u\" is attempting to grant RBAC permissions not currently held:\n\
                 {APIGroups:[\"\"], Resources:[\"pods\"], Verbs:[\"get\" \"list\"]}".to_owned(),
                "get/list on pods in tools",
            ),
            (
                "needs:\n  Namespace:\"\" APIGroups:[] Resources:[pods] ResourceNames:[a] Verbs:[get]\n  Namespace:\"\" Verbs:[get] NonResourceURLs:[/metrics]".to_owned(),
                "get on pods/a and get on /metrics",
            ),
            ("no bundles found".to_owned(), "none"),
        ] {
            assert_eq!(v1::rights::in_words(&named_in(&words, "tools")), meant);
        }
    }
}
