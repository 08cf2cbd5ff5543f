//! Images that break the specification in ways that other tools accept.

use serde_json::{Value, json};

use super::{desk, read_json};
use crate::support::{Desk, Registry, WHOLE};

/// A registry that holds the example catalog as `catalog:v1`.
fn registry_with_catalog(desk: &Desk) -> Registry {
    let registry = Registry::start();
    desk.ok(&format!(
        "image c --binary amd64 --to {}",
        image(&registry, "v1")
    ));
    registry
}

fn image(registry: &Registry, tag: &str) -> String {
    format!("docker://{}/catalog:{tag} --plain-http", registry.address)
}

fn remove(object: &mut Value, key: &str) {
    object.as_object_mut().unwrap().remove(key).unwrap();
}

#[test]
fn a_manifest_needs_only_its_digests() {
    let desk = desk();
    let registry = registry_with_catalog(&desk);
    let mut manifest = registry.manifest("catalog", "v1");
    remove(&mut manifest, "schemaVersion");
    remove(&mut manifest, "mediaType");
    manifest["annotations"] = json!({"a": null});
    manifest["subject"] = json!({"mediaType": "", "digest": "", "size": 0});
    manifest["config"] = json!({"digest": manifest["config"]["digest"], "platform": {}});
    for layer in manifest["layers"].as_array_mut().unwrap() {
        *layer = json!({"digest": layer["digest"], "size": -1});
    }
    registry.put_manifest("catalog", "odd", &manifest);
    assert_eq!(desk.served(&image(&registry, "odd")), WHOLE);

    manifest["layers"] = json!("none");
    registry.put_manifest("catalog", "broken", &manifest);
    desk.fails(
        &format!("list {}", image(&registry, "broken")),
        "its manifest is not valid: layers must be a list",
    );
}

#[test]
fn a_blob_of_unknown_size_is_pulled_whole() {
    let desk = desk();
    let registry = registry_with_catalog(&desk);
    let mut manifest = registry.manifest("catalog", "v1");
    let mut config = registry.config("catalog", &manifest);
    // So much cannot arrive in one piece.
    config["padding"] = json!("x".repeat(4 << 20));
    manifest["config"] = registry.put_blob("catalog", "", config.to_string());
    manifest["config"]["size"] = json!(-1);
    registry.put_manifest("catalog", "odd", &manifest);
    assert_eq!(desk.served(&image(&registry, "odd")), WHOLE);
}

#[test]
fn nothing_is_required_of_the_entries_of_an_index_that_are_not_used() {
    let desk = desk();
    let registry = registry_with_catalog(&desk);
    let entry = registry.put_manifest("catalog", "v1", &registry.manifest("catalog", "v1"));
    let index = json!({"manifests": [
        null,
        {"digest": "none", "platform": {"os": "windows"}},
        {"digest": "none", "platform": {}},
        {"digest": entry["digest"], "platform": {"os": "linux"}, "annotations": {"a": null}},
    ]});
    registry.put_manifest("catalog", "odd", &index);
    assert_eq!(desk.served(&image(&registry, "odd")), WHOLE);
}

#[test]
fn an_entry_of_a_layout_needs_only_its_digest_and_its_tag() {
    let desk = desk();
    desk.ok("image c --binary amd64 --to oci:out:v1");
    let mut index = read_json(&desk, "out/index.json");
    let entry = &mut index["manifests"][0];
    remove(entry, "mediaType");
    entry["size"] = json!(-1);
    entry["platform"] = json!({});
    entry["annotations"]["a"] = Value::Null;
    desk.write("out/index.json", index.to_string());
    assert_eq!(desk.served("oci:out:v1"), WHOLE);

    desk.edit("out/index.json", "sha256:", "../");
    desk.fails("list oci:out:v1", "its entry in index.json is not valid");
}

#[test]
fn a_configuration_has_to_be_valid_only_in_a_base() {
    let desk = desk();
    let registry = registry_with_catalog(&desk);
    for (field, value) in [
        ("ExposedPorts", json!(["50051/tcp"])),
        ("Volumes", json!([])),
        ("Cmd", json!("serve")),
    ] {
        let mut manifest = registry.manifest("catalog", "v1");
        let mut config = registry.config("catalog", &manifest);
        config["config"][field] = value;
        manifest["config"] = registry.put_blob("catalog", "", config.to_string());
        registry.put_manifest("catalog", "odd", &manifest);

        let odd = image(&registry, "odd");
        assert_eq!(desk.served(&odd), WHOLE, "{field}");
        desk.fails(
            &format!("image c --binary amd64 --to oci:out --base {odd}"),
            &format!("its configuration is not valid: config.{field}"),
        );
    }
}
