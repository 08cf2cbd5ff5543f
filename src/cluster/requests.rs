//! The requests that a plan makes of an API server. Each of them reads, or is a dry run.

use std::collections::HashMap;

use futures_util::future::join_all;
use http::{Method, Request, header};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResourceList};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::Value;

use super::{
    client::{Cluster, FIELD_MANAGER},
    error::RequestError,
};
use crate::kube::Gvk;

/// Names come from catalogs, and none may add to a path or take the place of the query.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');
const PAGE_SIZE: usize = 250;
const JSON: &str = "application/json";
const ONLY_METADATA: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

/// Where the objects of one kind are, in one namespace or in the whole cluster.
#[derive(Clone)]
pub struct Collection(String);

impl Collection {
    pub fn new(group: &str, version: &str, namespace: Option<&str>, plural: &str) -> Self {
        let mut segments = match group {
            "" => vec!["api", version],
            group => vec!["apis", group, version],
        };
        segments.extend(namespace.into_iter().flat_map(|name| ["namespaces", name]));
        segments.push(plural);
        Self(segments.into_iter().map(segment).collect())
    }
}

fn segment(text: &str) -> String {
    format!("/{}", utf8_percent_encode(text, ESCAPED))
}

/// The APIs that a cluster serves.
#[derive(Default)]
pub struct Discovery {
    /// The plural of each, and whether its objects lie in namespaces.
    pub kinds: HashMap<Gvk, (String, bool)>,
    /// The versions of groups whose server does not say which kinds it has. Their kind is empty.
    pub silent: Vec<Gvk>,
}

impl Cluster {
    async fn send(
        &self,
        request: http::request::Builder,
        body: Vec<u8>,
    ) -> Result<Value, RequestError> {
        let request = request.body(body).map_err(kube::Error::HttpError)?;
        Ok(self.client.request(request).await?)
    }

    pub(super) async fn read(&self, path: &str) -> Result<Value, RequestError> {
        self.send(Request::get(path), Vec::new()).await
    }

    pub(super) async fn get(
        &self,
        from: &Collection,
        name: &str,
    ) -> Result<Option<Value>, RequestError> {
        match self.read(&format!("{}{}", from.0, segment(name))).await {
            Err(error) if error.is_not_found() => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    /// Visits each object that has the `labels`. It reads them in pages, since there may be very many.
    pub(super) async fn each(
        &self,
        from: &Collection,
        labels: &str,
        visit: &mut dyn FnMut(Value),
    ) -> Result<(), RequestError> {
        self.each_as(JSON, from, labels, visit).await
    }

    pub(super) async fn names(&self, from: &Collection) -> Result<Vec<String>, RequestError> {
        let mut names = Vec::new();
        let mut add =
            |item: Value| names.extend(item["metadata"]["name"].as_str().map(str::to_owned));
        self.each_as(ONLY_METADATA, from, "", &mut add).await?;
        Ok(names)
    }

    async fn each_as(
        &self,
        form: &str,
        Collection(path): &Collection,
        labels: &str,
        visit: &mut dyn FnMut(Value),
    ) -> Result<(), RequestError> {
        let labels = utf8_percent_encode(labels, ESCAPED);
        let mut token = String::new();
        loop {
            let from = utf8_percent_encode(&token, ESCAPED);
            let uri = format!("{path}?limit={PAGE_SIZE}&labelSelector={labels}&continue={from}");
            let mut page = self
                .send(Request::get(uri).header(header::ACCEPT, form), Vec::new())
                .await?;
            if let Some(Value::Array(items)) = page.get_mut("items").map(Value::take) {
                items.into_iter().for_each(&mut *visit);
            }
            match page["metadata"]["continue"].as_str() {
                Some(next) if !next.is_empty() => token = next.to_owned(),
                _ => return Ok(()),
            }
        }
    }

    /// Asks whether the cluster would create the object, or would put it in place of the one that
    /// it `replaces`. `as_user` names a user to act as.
    pub(super) async fn dry_run(
        &self,
        Collection(path): &Collection,
        object: &Value,
        replaces: Option<&str>,
        as_user: Option<&str>,
    ) -> Result<(), RequestError> {
        let (method, name) = match replaces {
            Some(name) => (Method::PUT, segment(name)),
            None => (Method::POST, String::new()),
        };
        let uri =
            format!("{path}{name}?dryRun=All&fieldValidation=Ignore&fieldManager={FIELD_MANAGER}");
        let mut request = Request::builder()
            .method(method)
            .uri(uri)
            .header(header::CONTENT_TYPE, JSON);
        if let Some(user) = as_user {
            request = request.header("Impersonate-User", user);
        }
        self.send(request, object.to_string().into_bytes())
            .await
            .map(drop)
    }

    /// One API server that is down must not hide the others, which the client's own discovery lets it.
    pub(super) async fn discover(&self) -> Result<Discovery, RequestError> {
        let groups = APIGroupList::deserialize(self.read("/apis").await?)
            .map_err(kube::Error::SerdeError)?;
        let mut versions = vec![("", "v1", "/api/v1".to_owned())];
        for group in &groups.groups {
            for found in &group.versions {
                let path = format!("/apis{}{}", segment(&group.name), segment(&found.version));
                versions.push((&group.name, &found.version, path));
            }
        }
        let answers = join_all(versions.iter().map(|(_, _, path)| self.read(path))).await;
        let mut discovery = Discovery::default();
        for ((group, version, _), answer) in versions.iter().zip(answers) {
            let Some(list) = answer
                .ok()
                .and_then(|list| APIResourceList::deserialize(list).ok())
            else {
                discovery.silent.push(Gvk::new(group, version, ""));
                continue;
            };
            // A subresource such as `pods/status` has the kind of its parent, which comes first.
            for resource in list.resources {
                let api = Gvk::new(group, version, &resource.kind);
                discovery
                    .kinds
                    .entry(api)
                    .or_insert((resource.name, resource.namespaced));
            }
        }
        Ok(discovery)
    }
}
