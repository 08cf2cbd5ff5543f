//! The requests that change a cluster.

use http::{Request, header};
use serde_json::{Value, json};

use super::{
    client::{Cluster, FIELD_MANAGER},
    error::{Error, RequestError},
    object::Object,
    requests::{Collection, JSON},
};
use crate::kube::{Gvk, olm::Kind};

const MERGE_PATCH: &str = "application/merge-patch+json";

/// One object of a cluster, by what a request needs to reach it.
pub struct Address {
    pub collection: Collection,
    pub kind: String,
    pub name: String,
}

impl Address {
    pub fn new(api: &Gvk, namespace: Option<&str>, name: &str) -> Self {
        Self {
            collection: Collection::of_api(api, namespace),
            kind: api.kind.clone(),
            name: name.to_owned(),
        }
    }

    pub fn of<K: Kind>(object: &Object<K>) -> Self {
        Self::new(
            &K::api(),
            Some(object.namespace()).filter(|name| !name.is_empty()),
            object.name(),
        )
    }

    pub fn of_value(object: &Value) -> Self {
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str);
        let api = Gvk::of_object(
            text("/apiVersion").unwrap_or(""),
            text("/kind").unwrap_or(""),
        );
        let name = text("/metadata/name").or(text("/metadata/generateName"));
        Self::new(&api, text("/metadata/namespace"), name.unwrap_or(""))
    }

    fn failure(&self, verb: &'static str, source: RequestError) -> Error {
        Error::Write {
            verb,
            kind: self.kind.clone(),
            name: self.name.clone(),
            source,
        }
    }
}

impl Cluster {
    async fn write(
        &self,
        request: http::request::Builder,
        form: &str,
        body: &Value,
    ) -> Result<Value, RequestError> {
        let request = request.header(header::CONTENT_TYPE, form);
        self.send(request, body.to_string().into_bytes()).await
    }

    /// Gives the object as it was stored. It fails if the object exists, so it never replaces one that
    /// somebody made in the meantime.
    pub(super) async fn create(&self, object: &Value) -> Result<Value, Error> {
        let address = Address::of_value(object);
        let uri = format!("{}?fieldManager={FIELD_MANAGER}", address.collection.path());
        let answer = self.write(Request::post(uri), JSON, object).await;
        answer.map_err(|source| address.failure("create", source))
    }

    /// Applies a JSON merge patch, which leaves the fields that it does not name as they are.
    pub(super) async fn patch(&self, address: &Address, patch: &Value) -> Result<Value, Error> {
        let path = address.collection.path_of(&address.name);
        let request = Request::patch(format!("{path}?fieldManager={FIELD_MANAGER}"));
        let answer = self.write(request, MERGE_PATCH, patch).await;
        answer.map_err(|source| address.failure("change", source))
    }

    pub(super) async fn change<K: Kind>(
        &self,
        object: &Object<K>,
        patch: Value,
    ) -> Result<(), Error> {
        self.patch(&Address::of(object), &patch).await.map(drop)
    }

    /// Starts to delete an object, along with what it owns. It is no error if the object is gone.
    pub(super) async fn delete(&self, address: &Address) -> Result<(), Error> {
        let request = Request::delete(address.collection.path_of(&address.name));
        let options = json!({"propagationPolicy": "Background"});
        match self.write(request, JSON, &options).await {
            Err(source) if !source.is_not_found() => Err(address.failure("delete", source)),
            _ => Ok(()),
        }
    }
}
