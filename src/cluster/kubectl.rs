//! Writes kubectl commands for the user to paste into a shell. olmcat runs none of them.

use std::path::Path;

use serde_json::Value;

use super::object::Object;
use crate::{
    kube::{
        Olm,
        olm::{
            CatalogSource, Deployment, Event, InstallPlan, InstalledCsv, Job, Kind, OperatorGroup,
            Pod, Subscription,
            v1::{ClusterCatalog, ClusterExtension},
        },
    },
    wording,
};

#[derive(Clone, Default)]
pub struct Kubectl {
    /// The flags that chose the cluster. Without them, a command could delete from another one.
    flags: Vec<String>,
}

impl Kubectl {
    pub fn new(kubeconfig: Option<&Path>, context: Option<&str>) -> Self {
        let mut flags = Vec::new();
        if let Some(path) = kubeconfig {
            let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
            flags.extend(["--kubeconfig".to_owned(), path.display().to_string()]);
        }
        if let Some(context) = context {
            flags.extend(["--context".to_owned(), context.to_owned()]);
        }
        Self { flags }
    }

    /// The flags, each after a space. olmcat's own commands take the same.
    pub fn flags(&self) -> String {
        let words = self.flags.iter().map(|flag| wording::word(flag));
        words.fold(String::new(), |all, word| format!("{all} {word}"))
    }

    /// An empty `namespace` stands for none.
    pub fn run(&self, namespace: &str, arguments: &[&str]) -> String {
        let mut words = vec!["kubectl"];
        words.extend(self.flags.iter().map(String::as_str));
        if !namespace.is_empty() {
            words.extend(["-n", namespace]);
        }
        words.extend(arguments);
        Vec::from_iter(words.into_iter().map(wording::word)).join(" ")
    }

    /// Runs a `verb` such as `delete` on one object.
    pub fn on<K: Kind>(&self, verb: &str, object: &Object<K>, rest: &[&str]) -> String {
        let target = target::<K>(object.name());
        self.run(object.namespace(), &[&[verb, &target], rest].concat())
    }

    /// Applies a JSON merge patch, in which null removes a field. It may be one to the status.
    pub fn patch<K: Kind>(&self, object: &Object<K>, patch: &Value) -> String {
        self.patch_named::<K>(object.key(), patch)
    }

    /// Does the same to an object that was not read.
    pub fn patch_named<K: Kind>(&self, (namespace, name): (&str, &str), patch: &Value) -> String {
        let (target, text) = (target::<K>(name), patch.to_string());
        let mut arguments = vec!["patch", &target, "--type", "merge", "-p", &text];
        if patch.get("status").is_some() {
            arguments.extend(["--subresource", "status"]);
        }
        self.run(namespace, &arguments)
    }

    pub fn create(&self, namespace: &str, object: &Value) -> String {
        let create = self.run(namespace, &["create", "-f", "-"]);
        format!(
            "printf %s {} | {create}",
            wording::word(&object.to_string())
        )
    }
}

/// The name follows its resource in one word, so that it can never be taken for a flag.
pub fn target<K: Kind>(name: &str) -> String {
    format!("{}/{name}", K::resource())
}

/// Joins commands so that each runs only if the one before it has worked.
pub fn in_turn(commands: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(commands).join(" && ")
}

/// The command whose output `doctor -f` reads.
pub fn save_command(olm: Olm) -> String {
    let mut resources = match olm {
        Olm::V0 => vec![
            CatalogSource::resource(),
            OperatorGroup::resource(),
            Subscription::resource(),
            InstallPlan::resource(),
            InstalledCsv::resource(),
            Deployment::resource(),
            Job::resource(),
        ],
        Olm::V1 => vec![
            ClusterCatalog::resource(),
            ClusterExtension::resource(),
            Deployment::resource(),
        ],
    };
    resources.extend([Pod::resource(), Event::resource()]);
    format!("kubectl get -A -o yaml {}", resources.join(","))
}
