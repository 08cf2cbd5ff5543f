//! Derives the install modes from the way that the operator learns which namespaces to watch.
//!
//! By convention it reads them from the variable `WATCH_NAMESPACE`, and watches all if that is empty.

use k8s_openapi::api::core::v1::EnvVar;
use serde_json::{Value, json};

use super::Input;
use crate::{finding::Code, json::edit};

const OWN: &str = "OwnNamespace";
const SINGLE: &str = "SingleNamespace";
const MULTI: &str = "MultiNamespace";
const ALL: &str = "AllNamespaces";

/// The field of a pod in which OLM lists the namespaces that its OperatorGroup targets.
const TARGETS_FIELD: &str = "metadata.annotations['olm.targetNamespaces']";

/// The install modes that the operator supports.
#[derive(Clone, Copy)]
pub struct InstallModes(&'static [&'static str]);

impl InstallModes {
    pub const ONLY_ALL_NAMESPACES: Self = Self(&[ALL]);

    pub fn can_watch_all(self) -> bool {
        self.0.contains(&ALL)
    }

    /// The CSV's `installModes`, which lists the unsupported ones too.
    pub fn to_value(self) -> Value {
        let listed = |mode| json!({"type": mode, "supported": self.0.contains(&mode)});
        [OWN, SINGLE, MULTI, ALL].map(listed).into()
    }
}

/// Where a `WATCH_NAMESPACE` variable gets its value from.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    OperatorGroup,
    OwnNamespace,
    /// The manifest names the namespaces, which a bundle cannot know.
    FixedText,
}

/// If several variables say what to watch, the last one decides. One that names its namespaces is
/// changed to read them from the OperatorGroup.
pub fn derive(input: &mut Input) -> InstallModes {
    let mut last_source = None;
    let mut last_changed = None;
    for index in input.of_kind(&["Deployment"]) {
        let deployment = &mut input.items[index].edited;
        for container in edit::mappings_in(deployment, "/spec/template/spec/containers") {
            for (variable, written) in edit::items_as::<EnvVar>(container, "/env") {
                let Some(source) = source_of(&variable) else {
                    continue;
                };
                last_source = Some(source);
                if source == Source::FixedText {
                    *written = json!({
                        "name": variable.name,
                        "valueFrom": {"fieldRef": {"fieldPath": TARGETS_FIELD}},
                    });
                    last_changed = Some(index);
                }
            }
        }
    }
    if let Some(index) = last_changed {
        input.warn(
            index,
            Code::ConversionLoss,
            "named the namespaces to watch; it now watches the one that its OperatorGroup targets",
            "target that namespace when you install it",
        );
    }
    match last_source {
        None => InstallModes::ONLY_ALL_NAMESPACES,
        Some(Source::OperatorGroup) => InstallModes(&[OWN, SINGLE, ALL]),
        Some(Source::OwnNamespace) => InstallModes(&[OWN]),
        Some(Source::FixedText) => InstallModes(&[OWN, SINGLE]),
    }
}

/// There is no source if the variable is about something else, or is empty.
fn source_of(variable: &EnvVar) -> Option<Source> {
    // Some operators give the name a prefix, or write it in the plural.
    let singular = variable.name.trim_end_matches('S');
    if !singular.ends_with("WATCH_NAMESPACE") {
        return None;
    }
    let reference = variable.value_from.as_ref();
    let field = reference.and_then(|reference| reference.field_ref.as_ref());
    match field.map(|field| field.field_path.as_str()) {
        Some(TARGETS_FIELD) => Some(Source::OperatorGroup),
        Some("metadata.namespace") => Some(Source::OwnNamespace),
        _ if variable.value.as_deref().is_none_or(str::is_empty) => None,
        _ => Some(Source::FixedText),
    }
}
