//! Pulls from and pushes to the fake registry, also when it wants a password or fails.

use super::desk;
use crate::support::{Desk, Fault, Outcome, Registry, WHOLE, files};

const LOGIN: &str = "keeper:open-sesame";
const UPLOAD: &str = "PUT /v2/acme/catalog/blobs/";
const SET_TAG: &str = "PUT /v2/acme/catalog/manifests/v1";
const GET_TAG: &str = "GET /v2/acme/catalog/manifests/v1";

/// The arguments that name the tests' image in `registry`.
fn image(registry: &Registry) -> String {
    format!("docker://{}/acme/catalog:v1 --plain-http", registry.address)
}

/// The command that pushes `source` as the tests' image.
fn push(source: &str, registry: &Registry) -> String {
    format!("image {source} --binary amd64 --to {}", image(registry))
}

/// A registry that has the example catalog, and the start of a request for the catalog's layer.
fn registry_with_catalog(desk: &Desk) -> (Registry, String) {
    let registry = Registry::start();
    desk.ok(&push("c", &registry));
    let manifest = registry.manifest("acme/catalog", "v1");
    let digest = manifest["layers"][1]["digest"].as_str().unwrap();
    let get_layer = format!("GET /v2/acme/catalog/blobs/{digest}");
    (registry, get_layer)
}

#[test]
fn a_pushed_image_is_pulled_by_its_tag_and_by_its_digest() {
    let desk = desk();
    let registry = Registry::start();
    let pinned = desk.ok(&push("c", &registry));
    let digest = desk.ok("image c --binary amd64 --to oci:out");
    assert_eq!(
        pinned,
        format!("{}/acme/catalog@{digest}", registry.address)
    );

    assert_eq!(desk.served(&image(&registry)), WHOLE);
    assert_eq!(
        desk.served(&format!("docker://{pinned} --plain-http")),
        WHOLE
    );
    let absent = image(&registry).replace(":v1", ":v2");
    desk.fails(&format!("list {absent}"), "has no such image or tag");
}

#[test]
fn an_image_for_several_platforms_is_pushed_whole_and_pulled_for_one() {
    let desk = desk();
    let registry = Registry::start();
    desk.ok(&push("c --binary arm64", &registry));
    let index = registry.manifest("acme/catalog", "v1");
    assert_eq!(index["manifests"].as_array().unwrap().len(), 2);

    assert_eq!(desk.served(&image(&registry)), WHOLE);
    assert_eq!(
        registry.requests("GET /v2/acme/catalog/manifests/sha256:"),
        1
    );
}

#[test]
fn no_blob_travels_twice() {
    let desk = desk();
    let (registry, get_layer) = registry_with_catalog(&desk);
    assert_eq!(registry.requests(UPLOAD), 3);
    for _ in 0..2 {
        assert_eq!(desk.served(&image(&registry)), WHOLE);
        desk.remove(".cache/trees");
    }
    assert_eq!(registry.requests(&get_layer), 1);

    // Another catalog needs a new layer and a new configuration, but has the same server.
    desk.ok(&push("c/buoy", &registry));
    assert_eq!(registry.requests(UPLOAD), 5);
    assert_eq!(desk.served(&image(&registry)), "buoy:2");
}

#[test]
fn a_token_is_fetched_with_the_users_password() {
    let desk = desk();
    let registry = Registry::with_login(LOGIN);
    let run_as = |login: &str, line: &str| {
        desk.write("auth.json", registry.auth_file(login));
        Outcome::of(desk.command(line).env("REGISTRY_AUTH_FILE", "auth.json"))
    };
    for line in [push("c", &registry), format!("list {}", image(&registry))] {
        desk.fails(&line, "wants a password");

        let refused = run_as("keeper:a-wrong-secret", &line);
        assert_eq!(refused.code, Some(1));
        let message = refused.stderr;
        assert!(
            message.contains("refused the user name and password in auth.json"),
            "{message}"
        );
        assert!(!message.contains("a-wrong-secret"), "{message}");

        let accepted = run_as(LOGIN, &line);
        assert_eq!(accepted.code, Some(0), "{}", accepted.stderr);
    }
}

#[test]
fn a_push_is_repeated_after_a_passing_fault() {
    let desk = desk();
    let registry = Registry::start();
    registry.fail_once(UPLOAD, Fault::Status(503));
    registry.fail_once(SET_TAG, Fault::Status(429));
    desk.ok(&push("c", &registry));
    assert_eq!(registry.requests(UPLOAD), 4);
    assert_eq!(registry.requests(SET_TAG), 2);
    assert_eq!(desk.served(&image(&registry)), WHOLE);
}

#[test]
fn a_pull_is_repeated_after_a_passing_fault() {
    let desk = desk();
    let (registry, get_layer) = registry_with_catalog(&desk);
    registry.fail_once(GET_TAG, Fault::Status(502));
    registry.fail_once(&get_layer, Fault::CutOff);
    assert_eq!(desk.served(&image(&registry)), WHOLE);
    assert_eq!(registry.requests(GET_TAG), 2);
    assert_eq!(registry.requests(&get_layer), 2);
}

#[test]
fn a_request_is_given_up_after_four_attempts() {
    let desk = desk();
    let (registry, _) = registry_with_catalog(&desk);
    for _ in 0..5 {
        registry.fail_once(GET_TAG, Fault::Status(503));
    }
    desk.fails(&format!("list {}", image(&registry)), "HTTP 503: try later");
    assert_eq!(registry.requests(GET_TAG), 4);
}

#[test]
fn a_refused_push_is_not_repeated_and_leaves_the_tag_alone() {
    let desk = desk();
    let (registry, _) = registry_with_catalog(&desk);
    let earlier_uploads = registry.requests(UPLOAD);
    registry.fail_once(UPLOAD, Fault::Status(413));
    desk.fails(&push("c/buoy", &registry), "HTTP 413");
    assert_eq!(registry.requests(UPLOAD), earlier_uploads + 1);
    assert_eq!(desk.served(&image(&registry)), WHOLE);
}

#[test]
fn what_arrives_corrupt_is_neither_used_nor_cached() {
    let desk = desk();
    let (registry, get_layer) = registry_with_catalog(&desk);
    for request in [GET_TAG, &get_layer] {
        registry.fail_once(request, Fault::Corrupt);
        desk.fails(&format!("list {}", image(&registry)), "is corrupt");
    }
    // The cache has the manifest, the configuration and the server's layer, which came before the corrupt one.
    assert_eq!(files(&desk.path(".cache")).len(), 3);
    assert_eq!(desk.served(&image(&registry)), WHOLE);
}

#[test]
fn a_registry_without_tls_needs_plain_http() {
    let desk = desk();
    let (registry, _) = registry_with_catalog(&desk);
    let over_tls = image(&registry).replace("--plain-http", "");
    desk.fails(&format!("list {over_tls}"), "add --plain-http");
    desk.fails(
        &format!("list {over_tls} --ca-file c/buoy/package.yaml"),
        "holds no PEM certificate",
    );
}

/// Pushes each bundle of `source` as `PACKAGE:vVERSION`.
pub fn push_bundles(desk: &Desk, source: &str) -> Registry {
    let registry = Registry::start();
    let template = format!("{}/{{package}}:v{{version}}", registry.address);
    desk.ok(&format!(
        "image {source} --binary amd64 --to oci:out --plain-http --bundle-image {template}"
    ));
    registry
}

#[test]
fn a_pushed_bundle_keeps_its_metadata_and_its_labels() {
    const PROPERTIES: &str = "# Why: see the release notes.\n\
        properties:\n\
        - {type: olm.maxOpenShiftVersion, value: '4.18'}\n";
    let desk = desk();
    let folder = "c/lighthouse/1.1.0/metadata";
    desk.edit(
        &format!("{folder}/annotations.yaml"),
        "annotations:\n",
        "annotations:\n  com.redhat.openshift.versions: 4.10\n",
    );
    desk.write(&format!("{folder}/properties.yaml"), PROPERTIES);
    desk.write(&format!("{folder}/README.md"), "mine");
    desk.ok("index c --out i.db");

    for source in ["c", "i.db"] {
        let registry = push_bundles(&desk, source);
        let manifest = registry.manifest("lighthouse", "v1.1.0");
        let config = registry.config("lighthouse", &manifest);
        let labels = &config["config"]["Labels"];
        assert_eq!(labels["com.redhat.openshift.versions"], "4.10");

        let files = registry.files("lighthouse", &manifest["layers"][0]);
        let annotations = &files["metadata/annotations.yaml"];
        assert!(annotations.contains("com.redhat.openshift.versions: \"4.10\""));
        assert_eq!(files["metadata/properties.yaml"], PROPERTIES);
        assert_eq!(files["metadata/README.md"], "mine");
    }
}

#[test]
fn no_bundle_is_pushed_if_two_would_share_a_tag() {
    let desk = desk();
    let registry = Registry::start();
    let template = format!("{}/{{package}}:latest", registry.address);
    desk.fails(
        &format!("image c --binary amd64 --to oci:out --plain-http --bundle-image {template}"),
        "would both be pushed to",
    );
    assert_eq!(registry.requests(""), 0);
}
