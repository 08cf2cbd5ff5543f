//! The configuration of an image that is being built: its platform, its labels, and how a container of it starts.
//!
//! The types of `oci-spec` are not enough to write one back. They drop the fields that they do not know,
//! such as Docker's `Healthcheck`, and they keep labels, ports and volumes in an order that differs from
//! run to run. [`Config`] makes up for both.

use indexmap::IndexMap;
use oci_spec::image::{self, Digest, History, ImageConfiguration, Os};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Error, overlay::overlay, views::ConfigSummary};
use crate::json;

/// The processor that an image is for. The system is always Linux.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Platform {
    /// The name that Go has for it, such as `amd64`.
    pub architecture: String,
    /// The version of the processor, such as `v7` for 32-bit ARM.
    pub variant: Option<String>,
}

impl Platform {
    pub fn new(architecture: &str) -> Self {
        Self {
            architecture: architecture.to_owned(),
            variant: None,
        }
    }

    /// The form that an image index lists.
    pub(super) fn to_spec(&self) -> image::Platform {
        let mut platform = image::Platform::default();
        platform.set_os(Os::Linux);
        platform.set_architecture(self.architecture.as_str().into());
        platform.set_variant(self.variant.clone());
        platform
    }
}

/// A configuration that can be changed and written again with nothing lost.
pub struct Config {
    /// The labels, in the order in which they are written.
    pub labels: IndexMap<String, String>,
    /// The user, command, environment and so on. Its own labels are unset, in favour of `labels`.
    pub container: image::Config,
    /// The other fields that the specification defines.
    image: ImageConfiguration,
    /// The JSON that it was read from, which still has the fields that the types lack.
    original: Value,
}

impl Config {
    /// The configuration of an image that has no layers yet.
    pub(super) fn new(platform: &Platform) -> Self {
        let mut image = ImageConfiguration::default();
        image.set_os(Os::Linux);
        image.set_architecture(platform.architecture.as_str().into());
        image.set_variant(platform.variant.clone());
        Self {
            labels: IndexMap::new(),
            container: image::Config::default(),
            image,
            original: Value::Null,
        }
    }

    /// Fails if any field has the wrong type, because no container of the new image would start.
    pub(super) fn read(original: Value) -> Result<Self, Error> {
        // The specification requires a platform and a root file system, but a container runtime
        // pulls an image that states neither.
        let mut completed = json!(Self::new(&Platform::new("")).image);
        overlay(&mut completed, &without_nulls(&original));
        let text = completed.to_string();

        let mut image: ImageConfiguration = decode(&text)?;
        let mut container = image::Config::default();
        if let Some(stated) = image.config() {
            container = stated.clone();
            container.set_labels(None);
        }
        image.set_config(None);
        Ok(Self {
            labels: ConfigSummary::of(&completed).labels,
            container,
            image,
            original,
        })
    }

    pub fn platform(&self) -> Platform {
        Platform {
            architecture: self.image.architecture().to_string(),
            variant: self.image.variant().clone(),
        }
    }

    pub(super) fn layer_count(&self) -> usize {
        self.image.rootfs().diff_ids().len()
    }

    /// Records one more layer, by its digest before compression.
    pub(super) fn add_layer(&mut self, diff_id: &Digest) {
        let earlier_layers = self.layer_count();
        let diff_ids = self.image.rootfs_mut().diff_ids_mut();
        diff_ids.push(diff_id.to_string());

        // Tools pair the history with the layers, so a base that lacks entries gets empty ones.
        let history = self.image.history_mut().get_or_insert_default();
        let has_layer = |step: &&History| step.empty_layer() != Some(true);
        for _ in history.iter().filter(has_layer).count()..earlier_layers {
            history.push(History::default());
        }
        let mut step = History::default();
        step.set_created_by(Some("olmcat".to_owned()));
        history.push(step);
    }

    /// The JSON to write, which is the same in every run.
    pub(super) fn to_json(&self) -> Value {
        let mut image = self.image.clone();
        image.set_config(Some(self.container.clone()));
        let mut known = json!(image);
        let container = &mut known["config"];
        for set in ["ExposedPorts", "Volumes"] {
            if let Some(members) = container.get_mut(set) {
                members.sort_all_objects();
            }
        }
        container["Labels"] = json!(self.labels);

        let mut whole = self.original.clone();
        overlay(&mut whole, &known);
        whole
    }
}

/// The tools that write images are in Go, which writes `null` for a field that is empty.
fn without_nulls(value: &Value) -> Value {
    let Value::Object(fields) = value else {
        return value.clone();
    };
    fields
        .iter()
        .filter(|(_, field)| !field.is_null())
        .map(|(key, field)| (key.clone(), without_nulls(field)))
        .collect()
}

/// Decodes as container runtimes do, and fails if a value would be lost.
fn decode<T: DeserializeOwned + Default>(text: &str) -> Result<T, Error> {
    let decoded = json::decode::<T>(text);
    match decoded.faults.iter().find(|fault| fault.loses_value()) {
        Some(fault) => Err(Error::InvalidConfig {
            fault: fault.to_string(),
        }),
        None => Ok(decoded.value),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::oci::blob::digest_of;

    fn parse(value: &Value) -> Result<Config, Error> {
        Config::read(value.clone())
    }

    #[test]
    fn a_configuration_is_written_back_byte_for_byte() {
        let original = json!({
            "docker_version": "20.10.7",
            "os": "linux",
            "architecture": "arm",
            "variant": "v7",
            "config": {
                "Labels": {"z": "1", "a": "2", "m": "3", "b": "4"},
                "Volumes": {"/z": {}, "/a": {}, "/m": {}, "/b": {}},
                "Healthcheck": {"Test": ["NONE"]},
                "Cmd": null,
            },
            "rootfs": {"diff_ids": ["sha256:1"], "type": "layers"},
            "history": [{"created_by": "ADD", "vendor": "acme"}],
        });
        let written = parse(&original).unwrap().to_json();
        assert_eq!(written.to_string(), original.to_string());
    }

    #[test]
    fn new_ports_are_written_in_sorted_order() {
        let ports: Vec<String> = (10..30).map(|port| format!("{port}/tcp")).collect();
        let mut config = Config::new(&Platform::new("amd64"));
        config.container.set_exposed_ports(Some(ports.clone()));

        let written = config.to_json();
        let set = written["config"]["ExposedPorts"].as_object().unwrap();
        assert!(set.keys().eq(&ports));
    }

    #[test]
    fn absent_and_null_fields_are_empty_but_a_wrong_type_is_an_error() {
        for sparse in [
            json!({}),
            json!({"config": null, "rootfs": {"diff_ids": null}}),
            json!({"config": {"Labels": null, "Volumes": null, "Env": null}}),
        ] {
            let config = parse(&sparse).unwrap();
            assert!(config.labels.is_empty() && config.layer_count() == 0);
        }
        let error = parse(&json!({"config": {"Env": "A=1"}})).err().unwrap();
        assert_eq!(
            error.to_string(),
            "its configuration is not valid: config.Env must be a list"
        );
    }

    #[test]
    fn every_layer_gets_an_entry_in_the_history() {
        let mut config = parse(&json!({
            "rootfs": {"diff_ids": ["sha256:1"]},
            "history": [{"empty_layer": true}],
        }))
        .unwrap();
        config.add_layer(&digest_of(b""));
        assert_eq!(
            config.to_json()["history"],
            json!([{"empty_layer": true}, {}, {"created_by": "olmcat"}])
        );
    }
}
