//! Plays OLM on an [`ApiServer`], as far as `dev` depends on it. It installs the head of the channel
//! that a Subscription names, from the catalog at the CatalogSource's address, and lets it succeed.

use std::{thread, time::Duration};

use futures_util::TryStreamExt;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tonic::transport::Endpoint;

use super::{
    Desk, ReservedPort,
    api_server::{ApiServer, NAMESPACE, merge, object},
};
use crate::api::{self, registry_client::RegistryClient};

/// OLM plays until this is dropped.
pub struct Stage {
    pub cluster: ApiServer,
    pub port: ReservedPort,
    _stop: oneshot::Sender<()>,
}

impl Stage {
    /// `before` is what the cluster holds at the start.
    pub fn new(desk: &Desk, before: &[Value]) -> Self {
        let cluster = ApiServer::start(desk);
        before.iter().for_each(|one| cluster.put(one.clone()));
        cluster.date_new_objects();
        let (stop, mut stopped) = oneshot::channel();
        let played = cluster.clone();
        thread::spawn(move || {
            let mut runtime = tokio::runtime::Builder::new_current_thread();
            runtime.enable_all().build().unwrap().block_on(async {
                while stopped.try_recv() == Err(oneshot::error::TryRecvError::Empty) {
                    take_turn(&played).await;
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
            });
        });
        Self {
            cluster,
            port: ReservedPort::new(),
            _stop: stop,
        }
    }

    /// The command line that runs `dev` against it.
    pub fn dev(&self, arguments: &str) -> String {
        self.line(arguments, &self.port.address())
    }

    /// The same, but that `dev` listens elsewhere, so that OLM never reaches its catalog.
    pub fn dev_unreached(&self, arguments: &str) -> String {
        self.line(arguments, "127.0.0.1:0")
    }

    fn line(&self, arguments: &str, listen: &str) -> String {
        let address = self.port.address();
        format!(
            "dev {arguments} -n {NAMESPACE} --kubeconfig kubeconfig --address {address} --listen {listen}"
        )
    }
}

async fn take_turn(cluster: &ApiServer) -> Option<()> {
    let is_of_dev = |one: &Value| !one["metadata"]["labels"]["olmcat.dev"].is_null();
    let catalog = cluster.all("CatalogSource").into_iter().find(is_of_dev)?;
    let address = format!("http://{}", catalog["spec"]["address"].as_str()?);
    let endpoint = Endpoint::from_shared(address).unwrap();
    let mut client = RegistryClient::new(endpoint.connect().await.ok()?);
    let subscription = cluster.all("Subscription").into_iter().find(is_of_dev)?;
    let (spec, old) = (&subscription["spec"], &subscription["status"]["currentCSV"]);
    let name = spec["name"].as_str()?.to_owned();
    let package = client
        .get_package(api::GetPackageRequest { name })
        .await
        .ok()?;
    let channels = package.into_inner().channels;
    let head = &channels
        .iter()
        .find(|one| spec["channel"] == one.name)?
        .csv_name;
    let listing = client.list_bundles(api::ListBundlesRequest {}).await.ok()?;
    let bundles: Vec<api::Bundle> = listing.into_inner().try_collect().await.ok()?;
    let bundle = bundles.iter().find(|one| one.csv_name == *head)?;
    let mut upgraded = bundle.skips.iter().chain([&bundle.replaces]);
    if old.is_null() || upgraded.any(|name| old == name) {
        if catalog["status"].is_null() {
            let status = json!({"status": {"connectionState": {"lastObservedState": "READY"}}});
            cluster.put(object(
                "CatalogSource",
                catalog["metadata"]["name"].as_str()?,
                status,
            ));
        }
        install(cluster, &subscription, bundle);
    }
    Some(())
}

fn install(cluster: &ApiServer, subscription: &Value, bundle: &api::Bundle) {
    let name = &bundle.csv_name;
    let objects = bundle
        .object
        .iter()
        .map(|text| serde_json::from_str(text).unwrap());
    let objects: Vec<Value> = objects.collect();
    let step = |one: &Value| {
        let api_version = one["apiVersion"].as_str().unwrap();
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        json!({"resolving": name, "status": "Created", "resource": {
            "group": group, "version": version, "kind": one["kind"], "name": one["metadata"]["name"],
            "sourceName": subscription["spec"]["source"], "sourceNamespace": NAMESPACE,
        }})
    };
    let own_name = subscription["metadata"]["name"].as_str().unwrap();
    let plan = format!("install-{own_name}-{name}");
    let status = json!({"phase": "Complete", "plan": Vec::from_iter(objects.iter().map(step))});
    let spec = json!({"clusterServiceVersionNames": [name], "approved": true});
    cluster.put(object(
        "InstallPlan",
        &plan,
        json!({"spec": spec, "status": status}),
    ));

    let property = |one: &api::Property| json!({"type": one.r#type, "value": serde_json::from_str::<Value>(&one.value).unwrap()});
    let properties = json!({"properties": Vec::from_iter(bundle.properties.iter().map(property))});
    for mut one in objects {
        let kind = one["kind"].as_str().unwrap().to_owned();
        if kind == "ClusterServiceVersion" {
            let annotations = json!({"operatorframework.io/properties": properties.to_string()});
            let marks =
                json!({"metadata": {"annotations": annotations}, "status": {"phase": "Succeeded"}});
            merge(&mut one, &marks);
        }
        cluster.put(object(
            &kind,
            one["metadata"]["name"].as_str().unwrap(),
            one.clone(),
        ));
    }
    let status = json!({"currentCSV": name, "installedCSV": name, "state": "AtLatestKnown", "installPlanRef": {"name": plan}});
    cluster.put(object("Subscription", own_name, json!({"status": status})));
    if let Some(old) = subscription["status"]["currentCSV"].as_str() {
        cluster.remove("ClusterServiceVersion", old);
    }
}
