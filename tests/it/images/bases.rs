//! `image --base`, on bases such as Docker would push.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::desk;
use crate::support::{Registry, WHOLE};

const DOCKER: &str = "application/vnd.docker";

/// A layer with the empty file `file`, in which `/bin` is a link to `usr/bin`.
fn base_layer(file: &str) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    let mut header = tar::Header::new_gnu();
    header.set_size(0);
    archive.append_data(&mut header, file, &[][..]).unwrap();
    header.set_entry_type(tar::EntryType::Symlink);
    archive.append_link(&mut header, "bin", "usr/bin").unwrap();
    archive.into_inner().unwrap()
}

/// A map with so many keys that a random order would show.
fn many(prefix: &str, value: Value) -> Value {
    let entry = |n| (format!("{prefix}{n}"), value.clone());
    (0..12).rev().map(entry).collect()
}

/// Stores a base that holds `file` as `base:ARCHITECTURE`, and gives its descriptor.
fn put_base(registry: &Registry, architecture: &str, file: &str) -> Value {
    let tar = base_layer(file);
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    gzip.write_all(&tar).unwrap();
    let layer_type = format!("{DOCKER}.image.rootfs.diff.tar.gzip");
    let mut layer = registry.put_blob("base", &layer_type, gzip.finish().unwrap());
    layer["annotations"] = many("layer.", json!("note"));

    let diff_id = format!("sha256:{}", hex::encode(Sha256::digest(&tar)));
    let config = json!({
        "architecture": architecture,
        "os": "linux",
        "created": "2020-01-02T03:04:05Z",
        "docker_version": "20.10.7",
        "config": {
            "User": "root",
            "Env": ["PATH=/usr/bin", "OLMCAT_SOURCE=/elsewhere", "LANG=C"],
            "Entrypoint": null,
            "Cmd": ["sh"],
            "WorkingDir": "/work",
            "ExposedPorts": {"8080/tcp": {}},
            "Healthcheck": {"Test": ["NONE"]},
            "Labels": many("label.", json!("text")),
            "Volumes": many("/volume", json!({})),
        },
        "rootfs": {"type": "layers", "diff_ids": [diff_id]},
        "history": [{"created_by": "ADD root.tar /", "vendor": "acme"}],
    });
    let config_type = format!("{DOCKER}.container.image.v1+json");
    let mut config = registry.put_blob("base", &config_type, config.to_string());
    config["data"] = json!("e30=");
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": format!("{DOCKER}.distribution.manifest.v2+json"),
        "config": config,
        "layers": [layer],
        "annotations": many("manifest.", json!("note")),
        "vendor": {"build": 7},
    });
    registry.put_manifest("base", architecture, &manifest)
}

/// Stores `base:all`, which lists a base for each of these architectures.
fn put_index(registry: &Registry, architectures: &[&str]) {
    let mut entries = Vec::new();
    for architecture in architectures {
        let mut entry = put_base(registry, architecture, "etc/motd");
        entry["platform"] = json!({"architecture": architecture, "os": "linux", "os.version": "6"});
        entries.push(entry);
    }
    let index = json!({
        "schemaVersion": 2,
        "mediaType": format!("{DOCKER}.distribution.manifest.list.v2+json"),
        "manifests": entries,
        "annotations": many("index.", json!("note")),
    });
    registry.put_manifest("base", "all", &index);
}

/// The command that builds `out:v1` on the base with this tag. It names no binary.
fn build_on(registry: &Registry, tag: &str) -> String {
    let address = &registry.address;
    format!("image c --plain-http --base {address}/base:{tag} --to docker://{address}/out:v1")
}

#[test]
fn an_image_keeps_every_field_of_its_base() {
    let desk = desk();
    let registry = Registry::start();
    put_base(&registry, "amd64", "etc/motd");
    desk.ok(&format!("{} --binary amd64", build_on(&registry, "amd64")));
    let base = registry.manifest("base", "amd64");
    let manifest = registry.manifest("out", "v1");
    let config = registry.config("out", &manifest);

    let mut expected = base.clone();
    expected["mediaType"] = json!("application/vnd.oci.image.manifest.v1+json");
    expected["config"] = manifest["config"].clone();
    expected["layers"][0]["mediaType"] = json!("application/vnd.oci.image.layer.v1.tar+gzip");
    extend(&mut expected["layers"], &manifest["layers"], 2);
    assert_eq!(manifest, expected);
    // This field embedded the configuration of the base, which the image no longer has.
    assert_eq!(manifest["config"].get("data"), None);

    let mut expected = registry.config("base", &base);
    extend(&mut expected["history"], &config["history"], 2);
    extend(
        &mut expected["rootfs"]["diff_ids"],
        &config["rootfs"]["diff_ids"],
        2,
    );
    let container = &mut expected["config"];
    container["User"] = json!("1001");
    container["Env"] = json!([
        "PATH=/usr/bin:/bin",
        "LANG=C",
        "OLMCAT_SOURCE=/catalog/index.db"
    ]);
    container["Entrypoint"] = json!(["/bin/olmcat"]);
    container["Cmd"] = json!(["serve"]);
    container["ExposedPorts"]["50051/tcp"] = json!({});
    container["Labels"]["operators.operatorframework.io.index.configs.v1"] = json!("/configs");
    assert_eq!(config, expected);

    let server_files = registry.files("out", &manifest["layers"][1]);
    assert!(server_files.keys().eq(["usr/bin/olmcat"]));
}

/// Adds the last `count` items of the list `from` to `list`.
fn extend(list: &mut Value, from: &Value, count: usize) {
    let from = from.as_array().unwrap();
    let added = &from[from.len() - count..];
    list.as_array_mut().unwrap().extend_from_slice(added);
}

#[test]
fn an_image_on_a_base_is_reproducible_and_has_the_platforms_that_have_a_binary() {
    let desk = desk();
    let registry = Registry::start();
    put_index(&registry, &["s390x", "arm64", "amd64"]);
    let line = format!(
        "{} --binary amd64 --binary arm64",
        build_on(&registry, "all")
    );
    let first = desk.run(&line);
    assert!(
        first.stderr.contains("no binary for s390x"),
        "{}",
        first.stderr
    );
    assert_eq!(desk.ok(&line), first.stdout);

    let base = registry.manifest("base", "all");
    let index = registry.manifest("out", "v1");
    assert_eq!(index["annotations"], base["annotations"]);
    let entries = index["manifests"].as_array().unwrap();
    let platforms: Vec<&Value> = entries.iter().map(|entry| &entry["platform"]).collect();
    assert_eq!(platforms, [2, 1].map(|i| &base["manifests"][i]["platform"]));
    let image = format!("docker://{} --plain-http", first.stdout);
    assert_eq!(desk.served(&image), WHOLE);
}

#[test]
fn an_image_is_no_artifact_even_if_its_base_is_one() {
    let desk = desk();
    let registry = Registry::start();
    put_index(&registry, &["amd64", "arm64"]);
    let mut index = registry.manifest("base", "all");
    let subject = index["manifests"][0].clone();
    let attach = |object: &mut Value| {
        object["subject"] = subject.clone();
        object["artifactType"] = json!("application/example");
    };
    let mut manifest = registry.manifest("base", "amd64");
    attach(&mut manifest);
    attach(&mut index);
    index["manifests"][0] = registry.put_manifest("base", "amd64", &manifest);
    index["manifests"][0]["artifactType"] = manifest["artifactType"].clone();
    registry.put_manifest("base", "all", &index);

    let line = build_on(&registry, "all");
    desk.ok(&format!("{line} --binary amd64 --binary arm64"));
    let index = registry.manifest("out", "v1");
    let entry = &index["manifests"][0];
    let manifest = registry.manifest("out", entry["digest"].as_str().unwrap());
    for object in [&index, entry, &manifest] {
        assert_eq!(object.get("subject"), None);
        assert_eq!(object.get("artifactType"), None);
    }
}

#[test]
fn a_layer_of_a_base_gets_the_size_and_the_media_type_that_it_lacks() {
    let desk = desk();
    let registry = Registry::start();
    put_base(&registry, "amd64", "etc/motd");
    let mut base = registry.manifest("base", "amd64");
    let layer = base["layers"][0].clone();
    base["layers"][0] = json!({"digest": layer["digest"], "size": -1});
    registry.put_manifest("base", "amd64", &base);

    desk.ok(&format!("{} --binary amd64", build_on(&registry, "amd64")));
    assert_eq!(
        registry.manifest("out", "v1")["layers"][0],
        json!({
            "digest": layer["digest"],
            "size": layer["size"],
            "mediaType": "application/vnd.oci.image.layer.v1.tar+gzip",
        })
    );
}

#[test]
fn refuses_a_base_that_cannot_be_used() {
    let desk = desk();
    let registry = Registry::start();
    let refuses = |tag: &str, message: &str| {
        desk.fails(
            &format!("{} --binary amd64", build_on(&registry, tag)),
            message,
        );
    };
    refuses("absent", "cannot read the base");

    put_base(&registry, "amd64", "configs/catalog.json");
    refuses("amd64", "already holds a catalog in /configs");

    put_base(&registry, "s390x", "etc/motd");
    refuses("s390x", "holds no olmcat, and there is no binary for s390x");

    put_index(&registry, &[]);
    refuses("all", "it holds no Linux image");

    let mut manifest = registry.manifest("base", "s390x");
    manifest["layers"] = json!([]);
    registry.put_manifest("base", "short", &manifest);
    refuses(
        "short",
        "its manifest lists 0 layers, but its configuration 1",
    );

    manifest["config"]["digest"] = json!("sha256:../../escape");
    registry.put_manifest("base", "invalid", &manifest);
    refuses("invalid", "its manifest is not valid");
}
