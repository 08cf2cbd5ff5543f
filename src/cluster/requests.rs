//! The requests that a plan and a diagnosis make of an API server. Each of them reads, or is a dry run.

use std::{collections::HashMap, time::SystemTime};

use futures_util::future::join_all;
use http::{Method, Request, header};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{
    APIGroupList, APIResourceList, ListMeta, ObjectMeta,
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};

use super::{
    client::{Cluster, FIELD_MANAGER},
    error::RequestError,
    object::Object,
};
use crate::{
    finding::Origin,
    kube::{Gvk, olm::Kind},
};

/// Names come from catalogs, and none may add to a path or take the place of the query.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');
const PAGE_SIZE: usize = 250;
pub const JSON: &str = "application/json";
// An API that another server adds to the cluster may know only whole objects.
const ONLY_METADATA: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const ONE_METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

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

    pub fn crds() -> Self {
        Self::new(
            "apiextensions.k8s.io",
            "v1",
            None,
            "customresourcedefinitions",
        )
    }

    pub fn of<K: Kind>(namespace: Option<&str>) -> Self {
        Self::new(K::GROUP, K::VERSION, namespace, &K::plural())
    }

    pub fn of_api(api: &Gvk, namespace: Option<&str>) -> Self {
        Self::new(&api.group, &api.version, namespace, &api.plural())
    }

    pub fn path(&self) -> &str {
        &self.0
    }

    pub fn path_of(&self, name: &str) -> String {
        format!("{}{}", self.0, segment(name))
    }
}

/// Chooses among the objects of a collection. An empty selector takes them all.
#[derive(Clone, Default)]
pub struct Selector {
    pub labels: String,
    pub fields: String,
}

impl Selector {
    pub fn labels(labels: impl Into<String>) -> Self {
        Self {
            labels: labels.into(),
            ..Self::default()
        }
    }
}

#[derive(Deserialize)]
struct Page<T> {
    #[serde(default)]
    metadata: ListMeta,
    items: Option<Vec<T>>,
}

#[derive(Deserialize)]
struct Partial {
    #[serde(default)]
    metadata: ObjectMeta,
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
    pub(super) async fn send<T: DeserializeOwned>(
        &self,
        request: http::request::Builder,
        body: Vec<u8>,
    ) -> Result<T, RequestError> {
        let request = request.body(body).map_err(kube::Error::HttpError)?;
        Ok(self.client.request(request).await?)
    }

    pub(super) async fn read(&self, path: &str) -> Result<Value, RequestError> {
        self.send(Request::get(path), Vec::new()).await
    }

    /// The time by the API server's clock. Ages are measured by it, as this machine's may be wrong.
    pub(super) async fn time(&self) -> Result<SystemTime, RequestError> {
        let request = Request::get("/version").body(Vec::new().into());
        let answer = self.client.send(request.map_err(kube::Error::HttpError)?);
        let answer = answer.await?;
        let date = answer.headers().get(header::DATE);
        let stated = date.and_then(|date| httpdate::parse_http_date(date.to_str().ok()?).ok());
        Ok(stated.unwrap_or_else(SystemTime::now))
    }

    pub(super) async fn get(
        &self,
        from: &Collection,
        name: &str,
    ) -> Result<Option<Value>, RequestError> {
        match self.read(&from.path_of(name)).await {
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
        self.each_as(JSON, from, &Selector::labels(labels), visit)
            .await
    }

    /// Does what [`Cluster::each`] does, and decodes each object.
    pub(super) async fn each_object<K: Kind>(
        &self,
        namespace: Option<&str>,
        selector: &Selector,
        visit: &mut dyn FnMut(Object<K>),
    ) -> Result<(), RequestError> {
        let mut decode = |item: Box<RawValue>| visit(Object::decode(item.get(), Origin::default()));
        self.each_as(JSON, &Collection::of::<K>(namespace), selector, &mut decode)
            .await
    }

    pub(super) async fn names(&self, from: &Collection) -> Result<Vec<String>, RequestError> {
        let all = self.metadata(from, &Selector::default()).await?;
        Ok(all.into_iter().filter_map(|one| one.name).collect())
    }

    /// Lists objects without their content, which may be large or secret.
    pub(super) async fn metadata(
        &self,
        from: &Collection,
        selector: &Selector,
    ) -> Result<Vec<ObjectMeta>, RequestError> {
        let mut all = Vec::new();
        let mut add = |item: Partial| {
            all.push(ObjectMeta {
                managed_fields: None,
                annotations: None,
                ..item.metadata
            });
        };
        self.each_as(ONLY_METADATA, from, selector, &mut add)
            .await?;
        Ok(all)
    }

    /// Gets an object without its content.
    pub(super) async fn metadata_of(
        &self,
        from: &Collection,
        name: &str,
    ) -> Result<Option<ObjectMeta>, RequestError> {
        let request = Request::get(from.path_of(name)).header(header::ACCEPT, ONE_METADATA);
        match self.send::<Partial>(request, Vec::new()).await {
            Err(error) if error.is_not_found() => Ok(None),
            outcome => outcome.map(|found| Some(found.metadata)),
        }
    }

    async fn each_as<T: DeserializeOwned>(
        &self,
        form: &str,
        Collection(path): &Collection,
        selector: &Selector,
        visit: &mut dyn FnMut(T),
    ) -> Result<(), RequestError> {
        let labels = utf8_percent_encode(&selector.labels, ESCAPED);
        let fields = utf8_percent_encode(&selector.fields, ESCAPED);
        let query = format!("limit={PAGE_SIZE}&labelSelector={labels}&fieldSelector={fields}");
        let mut token = String::new();
        loop {
            let uri = format!(
                "{path}?{query}&continue={}",
                utf8_percent_encode(&token, ESCAPED)
            );
            let request = Request::get(uri).header(header::ACCEPT, form);
            let page: Page<T> = self.send(request, Vec::new()).await?;
            page.items.into_iter().flatten().for_each(&mut *visit);
            match page.metadata.continue_ {
                Some(next) if !next.is_empty() => token = next,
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
        self.send::<Value>(request, object.to_string().into_bytes())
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
