//! Asks which rights an extension's ServiceAccount has, and says how to give it those that it lacks.

use http::{Request, header};
use k8s_openapi::api::{authorization::v1::SelfSubjectRulesReview, rbac::v1::PolicyRule};
use serde_json::json;

use crate::{
    cluster::{client::Cluster, error::RequestError, kubectl::Kubectl, requests::JSON},
    finding::{Finding, Fix},
    install::installer::{Account, Rights},
    kube::grants::Thing,
    wording,
};

/// A review is about one namespace. In one that does not exist, only the rights to the whole cluster show.
const NO_NAMESPACE: &str = "olmcat-no-such-namespace";

/// What the account holds wherever some rights are `needed`. The user must be allowed to act as it.
pub async fn held(
    cluster: &Cluster,
    account: Account<'_>,
    needed: &Rights,
) -> Result<Rights, RequestError> {
    let mut held = Rights::default();
    for namespace in needed.namespaces() {
        let asked = if namespace.is_empty() {
            NO_NAMESPACE
        } else {
            namespace
        };
        let request = Request::post("/apis/authorization.k8s.io/v1/selfsubjectrulesreviews")
            .header(header::CONTENT_TYPE, JSON)
            .header("Impersonate-User", account.user());
        let body = json!({"spec": {"namespace": asked}}).to_string();
        let review: SelfSubjectRulesReview = cluster.send(request, body.into_bytes()).await?;
        let status = review.status.unwrap_or_default();
        let of_resources = status.resource_rules.into_iter().map(|rule| PolicyRule {
            api_groups: rule.api_groups,
            resources: rule.resources,
            resource_names: rule.resource_names,
            verbs: rule.verbs,
            ..PolicyRule::default()
        });
        let of_paths = status
            .non_resource_rules
            .into_iter()
            .map(|rule| PolicyRule {
                non_resource_urls: rule.non_resource_urls,
                verbs: rule.verbs,
                ..PolicyRule::default()
            });
        // What is past the limit counts as not held, which can only add to the advice.
        let _ = held
            .within(namespace)
            .add_rules(&Vec::from_iter(of_resources.chain(of_paths)));
    }
    Ok(held)
}

/// Words such as `create on deployments.apps in tools`, for each kind of thing.
pub fn in_words(rights: &Rights) -> String {
    let mut phrases = Vec::new();
    for (namespace, grants) in rights.places() {
        let place = match &*namespace {
            "" => String::new(),
            name => format!(" in {name}"),
        };
        for (thing, verbs) in grants.iter() {
            let thing = match thing {
                Thing::Path(path) => path.clone(),
                Thing::Resource {
                    group,
                    name,
                    resource,
                } => {
                    let (resource, part) =
                        resource.split_at(resource.find('/').unwrap_or(resource.len()));
                    let kind = format!("{resource}.{group}");
                    let name = name
                        .as_ref()
                        .map_or(String::new(), |name| format!("/{name}"));
                    format!("{}{name}{part}", kind.trim_end_matches('.'))
                }
            };
            phrases.push(format!(
                "{} on {thing}{place}",
                Vec::from_iter(verbs.iter().map(String::as_str)).join("/")
            ));
        }
    }
    wording::list(phrases)
}

/// Gives a finding the command that grants what is `missing`. `advice` says what that amounts to. OLM then goes
/// on, and `destroys` is what it may delete on its way.
pub fn with_grant(
    finding: Finding,
    advice: &str,
    destroys: Option<String>,
    missing: &Rights,
    account: Account,
    kubectl: &Kubectl,
) -> Finding {
    // The digest makes the roles new ones, so that no command fails on an earlier one.
    let rules = json!(missing.objects("", account)).to_string();
    let name = format!(
        "{}-{}",
        account.name,
        &blake3::hash(rules.as_bytes()).to_hex()[..8]
    );
    let list =
        json!({"apiVersion": "v1", "kind": "List", "items": missing.objects(&name, account)});
    let fix = Fix {
        command: kubectl.create("", &list),
        destroys,
    };
    finding.fix(advice, fix)
}
