//! One Kubernetes object: its text, where it was written, and its typed views.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    Crd, Csv, Gvk, KubeVersion,
    crd::InstalledCrd,
    kinds,
    release::{self, Lifetime},
};
use crate::{
    finding::{ObjectRef, Origin},
    json::{self, Decoded, Json},
};

#[derive(Clone, Debug)]
pub struct Manifest {
    /// The text that is served.
    pub json: Json,
    pub origin: Origin,
}

/// What says which object a manifest is. A field that is absent or is not text is empty.
#[derive(Default)]
struct Identity {
    api_version: String,
    kind: String,
    name: String,
    /// The pointer of the first of them that is stated, and is not text.
    not_text: Option<&'static str>,
}

impl Identity {
    /// These keys usually come first, so this stops before a CRD's large schema. They match only in
    /// their own case, because opm and OLM read them from an untyped object.
    fn read(text: &str) -> Self {
        let mut identity = Self::default();
        let wanted = json::fields(text)
            .filter(|(key, _)| matches!(&**key, "apiVersion" | "kind" | "metadata"))
            .take(3);
        for (key, value) in wanted {
            match &*key {
                "apiVersion" => identity.api_version = identity.text_of(value, "/apiVersion"),
                "kind" => identity.kind = identity.text_of(value, "/kind"),
                _ => {
                    if let Some((_, name)) = json::fields(value).find(|(key, _)| key == "name") {
                        identity.name = identity.text_of(name, "/metadata/name");
                    }
                }
            }
        }
        identity
    }

    fn text_of(&mut self, value: &str, pointer: &'static str) -> String {
        let decoded = json::decode::<String>(value);
        if decoded.faults.is_empty() {
            return decoded.value;
        }
        self.not_text.get_or_insert(pointer);
        String::new()
    }
}

impl Manifest {
    fn identity(&self) -> &Identity {
        self.json.read_once(Identity::read)
    }

    pub fn api_version(&self) -> &str {
        &self.identity().api_version
    }

    pub fn kind(&self) -> &str {
        &self.identity().kind
    }

    pub fn name(&self) -> &str {
        &self.identity().name
    }

    pub fn metadata(&self) -> &ObjectMeta {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct AnyObject {
            metadata: ObjectMeta,
        }
        &self.json.view::<AnyObject>().value.metadata
    }

    pub fn namespace(&self) -> Option<&str> {
        self.metadata().namespace.as_deref()
    }

    pub fn api(&self) -> Gvk {
        Gvk::of_object(self.api_version(), self.kind())
    }

    /// The pointer of its `apiVersion`, `kind` or name if that reads as empty because it is not text.
    pub fn identity_fault(&self) -> Option<&'static str> {
        self.identity().not_text
    }

    /// The releases that serve its API version, if its kind is one of those that have moved.
    pub fn lifetime(&self) -> Option<Lifetime> {
        release::lifetimes(self.kind()).find(|known| known.api_version == self.api_version())
    }

    /// The first release on which OLM v0 cannot create it. OLM converts RBAC objects of any version.
    pub fn removed_in(&self) -> Option<KubeVersion> {
        self.lifetime()
            .filter(|_| !kinds::is_rbac(self.kind()))?
            .removed
    }

    /// Whether it leaves its name to the cluster.
    pub fn has_generated_name(&self) -> bool {
        let metadata = json::fields(self.json.text()).find(|(key, _)| key == "metadata");
        metadata.is_some_and(|(_, text)| json::fields(text).any(|(key, _)| key == "generateName"))
    }

    pub fn is_csv(&self) -> bool {
        self.kind() == kinds::CSV
    }

    pub fn is_crd(&self) -> bool {
        self.kind() == kinds::CRD
    }

    /// Its text read as a ClusterServiceVersion, whatever kind it states.
    pub fn as_csv(&self) -> &Decoded<Csv> {
        self.json.view()
    }

    /// Its text read as a CustomResourceDefinition, whatever kind it states.
    pub fn as_crd(&self) -> &Decoded<Crd> {
        self.json.view()
    }

    /// Its text read as a type of `k8s-openapi`, whatever API version it states. Such a type refuses
    /// a whole object of another version, though the versions that a bundle may hold are alike.
    pub fn as_any_version<T>(&self) -> &Decoded<T>
    where
        T: DeserializeOwned + Default + Send + Sync + 'static,
    {
        /// A text keeps one result for each type, and this is not that of [`Json::view`].
        struct Versionless<T>(Decoded<T>);
        let read = |text: &str| {
            let others =
                json::fields(text).filter(|(key, _)| !key.eq_ignore_ascii_case("apiVersion"));
            let written = others.map(|(key, value)| format!("{}:{value}", Value::from(key)));
            let text = format!("{{{}}}", Vec::from_iter(written).join(","));
            Versionless(json::decode(&text))
        };
        &self.json.read_once(read).0
    }

    /// The versions that a CRD of a running cluster has stored resources in.
    pub fn stored_versions(&self) -> &[String] {
        &self
            .json
            .view::<InstalledCrd>()
            .value
            .status
            .stored_versions
    }

    /// Words such as `the Role reader`.
    pub fn description(&self) -> String {
        let kind = if self.is_crd() { "CRD" } else { self.kind() };
        format!("the {kind} {}", self.name())
    }

    /// Names it in a finding. OLM chooses the namespace of a bundle's objects, so none is given.
    pub fn reference(&self) -> ObjectRef {
        ObjectRef::new(self.kind(), self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn identity(text: &str) -> [String; 3] {
        let found = Identity::read(text);
        [found.api_version, found.kind, found.name]
    }

    #[test]
    fn the_identity_is_found_in_any_order_and_only_at_the_top() {
        let text =
            r#"{"spec":{"kind":"No"},"metadata":{"labels":{"name":"no"},"name":"a"},"kind":"B"}"#;
        assert_eq!(identity(text), ["", "B", "a"]);
        assert_eq!(
            identity(r#"{"Kind":"A","apiVersion":1,"metadata":[]}"#),
            [""; 3]
        );
        assert_eq!(identity(r#"["kind","A"]"#), [""; 3]);
    }
}
