//! The Kubernetes API, through the usual kubeconfig.

use std::{path::Path, time::Duration};

use anyhow::{Context, anyhow, bail};
use kube::{
    Api, Client, Config,
    api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams},
    config::{KubeConfigOptions, Kubeconfig},
};
use serde_json::Value;

use super::state::{CATALOG, GROUP, Object, PLAN, SUBSCRIPTION, State};
use crate::catalog::{Code, Finding, Origin, ValueExt, kinds};

pub struct Cluster {
    client: Client,
    url: String,
}

fn status_code(error: &kube::Error) -> Option<u16> {
    if let kube::Error::Api(status) = error {
        Some(status.code)
    } else {
        None
    }
}

impl Cluster {
    pub async fn connect(kubeconfig: Option<&Path>, context: Option<&str>) -> anyhow::Result<Self> {
        crate::runtime::choose_tls();
        let options = KubeConfigOptions {
            context: context.map(str::to_owned),
            ..KubeConfigOptions::default()
        };
        let config = async {
            anyhow::Ok(match (kubeconfig, context) {
                (Some(path), _) => {
                    Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?
                }
                (None, Some(_)) => Config::from_kubeconfig(&options).await?,
                (None, None) => Config::infer().await?,
            })
        };
        let mut config = config.await.map_err(|error| {
            anyhow!("no usable kubeconfig: set KUBECONFIG, or give --kubeconfig ({error})")
        })?;
        (config.connect_timeout, config.read_timeout) =
            (Some(Duration::from_secs(10)), Some(Duration::from_secs(60)));
        Ok(Self {
            url: config.cluster_url.to_string(),
            client: Client::try_from(config).context("cannot use the kubeconfig")?,
        })
    }

    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    fn api(&self, kind: &str, namespace: Option<&str>) -> Api<DynamicObject> {
        let (group, version) = match kind {
            "Namespace" | "Pod" => ("", "v1"),
            GROUP => ("operators.coreos.com", "v1"),
            _ => ("operators.coreos.com", "v1alpha1"),
        };
        let (client, resource) = (
            self.client.clone(),
            ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind)),
        );
        match namespace {
            Some(namespace) => Api::namespaced_with(client, namespace, &resource),
            None => Api::all_with(client, &resource),
        }
    }

    /// `None` if the user may not list them.
    pub(super) async fn list(
        &self,
        kind: &str,
        namespace: Option<&str>,
    ) -> anyhow::Result<Option<Vec<Object>>> {
        let labels = match kind {
            "Pod" => "olm.catalogSource",
            // OLM copies a CSV into every namespace that it watches.
            kinds::CSV => "!olm.copiedFrom",
            _ => "",
        };
        let items = match self
            .api(kind, namespace)
            .list(&ListParams::default().labels(labels))
            .await
        {
            Ok(list) => list.items,
            Err(error) if status_code(&error) == Some(403) => return Ok(None),
            Err(error) if status_code(&error) == Some(404) => {
                bail!(
                    "the cluster at {} has no {kind} API, so OLM is not installed there",
                    self.url
                )
            }
            Err(error) => bail!(
                "cannot read the cluster at {}: {}",
                self.url,
                anyhow::Error::new(error).root_cause()
            ),
        };
        let object = |item: DynamicObject| {
            let mut value = serde_json::to_value(item)?;
            value["kind"] = kind.into();
            Ok(Object {
                value,
                origin: Origin::default(),
            })
        };
        items
            .into_iter()
            .map(object)
            .collect::<anyhow::Result<_>>()
            .map(Some)
    }

    /// Of one namespace, or of all. Only reads.
    pub async fn state(&self, namespace: Option<&str>) -> anyhow::Result<State> {
        let (mut state, mut unseen) = (
            State {
                namespace: namespace.map(str::to_owned),
                ..State::default()
            },
            Vec::new(),
        );
        for kind in [SUBSCRIPTION, GROUP, PLAN, kinds::CSV, CATALOG, "Pod"] {
            // Catalogs in other namespaces serve this one too.
            let is_shared = kind == CATALOG || kind == "Pod";
            match self.list(kind, namespace.filter(|_| !is_shared)).await? {
                Some(objects) => {
                    state.objects.extend(objects);
                    state.complete.push(kind);
                }
                None => match self.list(kind, namespace).await? {
                    Some(objects) => {
                        state.objects.extend(objects);
                        unseen.extend(
                            (kind == CATALOG)
                                .then(|| "CatalogSources in other namespaces".to_owned()),
                        );
                    }
                    None => unseen.push(format!("{kind}s")),
                },
            }
        }
        if !unseen.is_empty() {
            let message = format!(
                "you may not list {}, so a cause may be missed",
                crate::catalog::suggest::list(unseen)
            );
            let make = if state.complete.contains(&SUBSCRIPTION) {
                Finding::warning
            } else {
                Finding::error
            };
            state.findings.push(make(Code::Forbidden, message).help("ask for `list` on them, name your own namespace with -n, or run `doctor -f` on objects that an administrator saved"));
        }
        Ok(state)
    }

    pub(super) async fn has_namespace(&self, name: &str) -> bool {
        // A user who may not look is taken to have been given one.
        !matches!(self.api("Namespace", None).get_opt(name).await, Ok(None))
    }

    pub(super) async fn apply(&self, object: &Value) -> anyhow::Result<()> {
        let (kind, name) = (object["kind"].text(), object["metadata"]["name"].text());
        let api = self.api(kind, object["metadata"]["namespace"].as_str());
        let applied = api
            .patch(
                name,
                &PatchParams::apply("olmcat").force(),
                &Patch::Apply(object),
            )
            .await;
        applied
            .map(drop)
            .map_err(|error| anyhow!("cannot apply the {kind} {name}: {error}"))
    }

    pub(super) async fn approve(&self, plan: &Object) -> anyhow::Result<()> {
        let (api, patch) = (
            self.api(PLAN, Some(plan.namespace())),
            Patch::Merge(serde_json::json!({"spec": {"approved": true}})),
        );
        api.patch(plan.name(), &PatchParams::default(), &patch)
            .await
            .map(drop)
            .map_err(|error| anyhow!("cannot approve {}: {error}", plan.name()))
    }
}
