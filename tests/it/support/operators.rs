//! Small operators that a test writes as bundle folders, each with just the difference that it is about.

use serde_json::{Value, json};

use super::{
    Desk,
    api_server::{merge, object},
};

/// One version. Its CRD has the kind `Knot` in the group `PACKAGE.example.com`.
#[derive(Clone)]
pub struct Operator {
    package: &'static str,
    major: u32,
    channels: &'static str,
    pub csv: Value,
    pub crd: Value,
    objects: Vec<Value>,
    dependencies: Vec<Value>,
}

/// A version of the package `rope`.
pub fn rope(major: u32) -> Operator {
    operator("rope", major)
}

/// Version `MAJOR.0.0`, which replaces the one before.
pub fn operator(package: &'static str, major: u32) -> Operator {
    let group = format!("{package}.example.com");
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("knots.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": "Knot", "plural": "knots"}},
    });
    let csv = json!({
        "apiVersion": "operators.coreos.com/v1alpha1",
        "kind": "ClusterServiceVersion",
        "metadata": {"name": format!("{package}.v{major}.0.0")},
        "spec": {
            "version": format!("{major}.0.0"),
            "replaces": if major > 1 { format!("{package}.v{}.0.0", major - 1) } else { String::new() },
            "displayName": "Rope",
            "customresourcedefinitions": {"owned": [{"name": crd["metadata"]["name"], "kind": "Knot"}]},
            "install": {"strategy": "deployment", "spec": {}},
        },
    });
    let plain = Operator {
        package,
        major,
        channels: "stable",
        csv,
        crd,
        objects: Vec::new(),
        dependencies: Vec::new(),
    };
    plain
        .versions(&["v1"])
        .modes(&["OwnNamespace", "AllNamespaces"])
        .deployment(package, package)
        .rights("permissions", "pods", &["get"])
}

impl Operator {
    pub fn crd_object(&self) -> Value {
        self.crd.clone()
    }

    pub fn name(&self) -> &str {
        self.csv["metadata"]["name"].as_str().unwrap()
    }

    /// Merges a patch over the spec of its CSV.
    pub fn spec(mut self, patch: Value) -> Self {
        merge(&mut self.csv["spec"], &patch);
        self
    }

    pub fn crd_spec(mut self, patch: Value) -> Self {
        merge(&mut self.crd["spec"], &patch);
        self
    }

    pub fn annotation(mut self, key: &str, value: &str) -> Self {
        self.csv["metadata"]["annotations"][key] = value.into();
        self
    }

    pub fn channels(self, channels: &'static str) -> Self {
        Self { channels, ..self }
    }

    pub fn modes(self, modes: &[&str]) -> Self {
        let modes = modes
            .iter()
            .map(|mode| json!({"type": mode, "supported": true}));
        self.spec(json!({"installModes": Vec::from_iter(modes)}))
    }

    /// Its only deployment, which selects pods by the label `app`.
    pub fn deployment(self, name: &str, app: &str) -> Self {
        let image = format!("example.com/{}:{}", self.package, self.major);
        let pod = json!({"serviceAccountName": self.package, "containers": [{"name": "main", "image": image}]});
        let template = json!({"metadata": {"labels": {"app": app}}, "spec": pod});
        let spec = json!({"selector": {"matchLabels": {"app": app}}, "template": template});
        self.spec(json!({"install": {"spec": {"deployments": [{"name": name, "spec": spec}]}}}))
    }

    /// `key` is `permissions` or `clusterPermissions`.
    pub fn rights(self, key: &str, resource: &str, verbs: &[&str]) -> Self {
        let rule = json!({"apiGroups": [""], "resources": [resource], "verbs": verbs});
        let permission = json!({"serviceAccountName": self.package, "rules": [rule]});
        self.spec(json!({"install": {"spec": {key: [permission]}}}))
    }

    /// The versions of its CRD, of which the last is stored.
    pub fn versions(mut self, names: &[&str]) -> Self {
        let fields = json!({"type": "object", "properties": {"turns": {"type": "integer"}}});
        let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": fields}}});
        let stored = names.last().unwrap();
        let version = |name| json!({"name": name, "served": true, "storage": name == stored, "schema": schema});
        self.crd["spec"]["versions"] = names.iter().map(version).collect();
        self.csv["spec"]["customresourcedefinitions"]["owned"][0]["version"] = json!(stored);
        self
    }

    /// Merges a patch over the schema of the field `spec.turns`.
    pub fn turns(mut self, patch: Value) -> Self {
        let pointer = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/turns";
        merge(self.crd.pointer_mut(pointer).unwrap(), &patch);
        self
    }

    /// Gives its CRD another name.
    pub fn crd_named(mut self, plural: &str, group: &str) -> Self {
        let name = json!(format!("{plural}.{group}"));
        self.crd["metadata"]["name"] = name.clone();
        self.csv["spec"]["customresourcedefinitions"]["owned"][0]["name"] = name;
        self.crd_spec(json!({"group": group, "names": {"plural": plural}}))
    }

    /// Ships an object, which is named `extra` unless `rest` says otherwise.
    pub fn ships(mut self, api_version: &str, kind: &str, rest: Value) -> Self {
        let mut object =
            json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "extra"}});
        merge(&mut object, &rest);
        self.objects.push(object);
        self
    }

    pub fn needs(mut self, package: &str, range: &str) -> Self {
        let value = json!({"packageName": package, "version": range});
        self.dependencies
            .push(json!({"type": "olm.package", "value": value}));
        self
    }

    /// What a cluster holds once OLM has installed it from the catalog `ours`.
    pub fn installed(&self) -> Vec<Value> {
        let csv = object("ClusterServiceVersion", self.name(), self.csv.clone());
        let mut crd = self.crd.clone();
        crd["status"] = json!({"storedVersions": ["v1"]});
        let deployment = &self.csv["spec"]["install"]["spec"]["deployments"][0];
        let spec = json!({"name": self.package, "channel": "stable", "source": "ours", "sourceNamespace": "olm"});
        vec![
            object(
                "Subscription",
                self.package,
                json!({"spec": spec, "status": {"installedCSV": self.name()}}),
            ),
            object(
                "Deployment",
                self.package,
                json!({"spec": deployment["spec"]}),
            ),
            csv,
            crd,
        ]
    }
}

impl Desk {
    /// Makes the example's lighthouse 2.0.0 require buoy, which then needs its install mode too.
    pub fn depend_on_buoy(&self, dependencies: &str) {
        self.write(
            "c/lighthouse/2.0.0/metadata/dependencies.yaml",
            dependencies,
        );
        for version in ["0.1.0", "0.2.0"] {
            let modes = "installModes:\n  - type: AllNamespaces\n    supported: true\n";
            self.edit(
                &format!("c/buoy/{version}/csv.yaml"),
                "installModes:\n",
                modes,
            );
        }
    }

    /// Makes `folder` a catalog of just these operators.
    pub fn catalog(&self, folder: &str, operators: &[Operator]) {
        if self.path(folder).exists() {
            self.remove(folder);
        }
        for operator in operators {
            let bundle = format!("{folder}/{}/{}", operator.package, operator.major);
            let write = |name: &str, content: &Value| {
                self.write(&format!("{bundle}/{name}"), format!("{content:#}"))
            };
            write("manifests/csv.json", &operator.csv);
            write("manifests/crd.json", &operator.crd);
            for (place, object) in operator.objects.iter().enumerate() {
                write(&format!("manifests/{place}.json"), object);
            }
            let annotations = json!({
                "operators.operatorframework.io.bundle.package.v1": operator.package,
                "operators.operatorframework.io.bundle.channels.v1": operator.channels,
                "operators.operatorframework.io.bundle.channel.default.v1": "stable",
            });
            write(
                "metadata/annotations.yaml",
                &json!({"annotations": annotations}),
            );
            write(
                "metadata/dependencies.yaml",
                &json!({"dependencies": operator.dependencies}),
            );
        }
    }
}
