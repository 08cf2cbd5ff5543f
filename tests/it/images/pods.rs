//! What OLM needs of images: as catalogs, with `extractContent`, and as its `--opmImage`.
//!
//! `.ci/olm/pods.sh` has a real OLM and a real opm do the same.

use std::io::Read;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{desk, push_to};
use crate::support::{
    Desk, Outcome, Registry,
    api_server::{ApiServer, object},
    olm_objects::{csv, subscription},
};

/// Adds an image with this configuration and the layers of `c:v1`, from the one at `first_layer` on.
fn variant(registry: &Registry, tag: &str, first_layer: usize, config: Value) {
    let mut manifest = registry.manifest("c", "v1");
    manifest["config"] = registry.put_blob("c", "", json!({"config": config}).to_string());
    manifest["layers"]
        .as_array_mut()
        .unwrap()
        .drain(..first_layer);
    registry.put_manifest("c", tag, &manifest);
}

fn subscribe(registry: &Registry, tag: &str) -> String {
    let image = format!("{}/c:{tag}", registry.address);
    format!("subscribe c --package lighthouse -n ops --plain-http --image {image}")
}

fn registry_with_catalog(desk: &Desk, flags: &str) -> Registry {
    let registry = Registry::start();
    let image = format!("{}/c:v1 --plain-http {flags}", registry.address);
    desk.ok(&push_to("c", &image));
    registry
}

fn spec_of(objects: &Value, kind: &str) -> Value {
    let mut all = objects["items"].as_array().unwrap().iter();
    all.find(|one| one["kind"] == kind).unwrap()["spec"].clone()
}

#[test]
fn an_image_holds_the_cache_that_opm_would_have_written() {
    let desk = desk();
    let files_of = |flags| {
        let registry = registry_with_catalog(&desk, flags);
        registry.files("c", &registry.manifest("c", "v1")["layers"][1])
    };
    let files = files_of("");
    let read = |name: &str| -> Value {
        serde_json::from_str(&files[&format!("tmp/cache/cache/{name}.json")]).unwrap()
    };
    let stable = &read("packages")["lighthouse"]["Channels"]["stable"];
    let head = stable["Head"].as_str().unwrap();
    let bundle = read(&format!("lighthouse_stable_{head}"));
    assert_eq!(bundle["replaces"], "lighthouse.v1.1.0");
    assert_eq!(stable["Bundles"][head]["replaces"], "lighthouse.v1.1.0");
    assert!(bundle["csvJson"].as_str().unwrap().contains(head));
    assert!(
        files_of("--no-opm-cache")
            .keys()
            .all(|name| !name.starts_with("tmp/"))
    );

    // The same files give the same cache in a Dockerfile, also over an earlier one.
    for (name, text) in files
        .iter()
        .filter(|(name, _)| name.starts_with("configs/"))
    {
        desk.write(name, text);
    }
    let build = "umask 022; chmod -R u=rwX,go=rX configs; \"$0\" serve configs --cache-dir d --cache-only --opm-cache";
    for _ in 0..2 {
        assert_eq!(desk.shell(build).code, Some(0));
        assert_eq!(desk.read("d/digest"), files["tmp/cache/digest"]);
    }
    desk.write("mine/cache/notes.txt", "mine");
    desk.fails(
        "serve configs --cache-dir mine --cache-only --opm-cache",
        "is in the way",
    );
}

#[test]
fn subscribe_fits_the_catalog_source_to_what_the_image_holds() {
    let desk = desk();
    let registry = registry_with_catalog(&desk, "");
    let label = json!({"operators.operatorframework.io.index.configs.v1": "/configs"});
    variant(&registry, "files", 1, json!({"Labels": label}));
    variant(
        &registry,
        "shell",
        0,
        json!({"Labels": label, "Cmd": ["/bin/sh"]}),
    );
    variant(&registry, "script", 0, json!({"Cmd": ["/start.sh"]}));
    variant(&registry, "empty", 2, json!({}));
    let extraction = |registry: &Registry, tag| {
        let spec = spec_of(&desk.json(&subscribe(registry, tag)), "CatalogSource");
        spec["grpcPodConfig"]["extractContent"].clone()
    };
    let both = json!({"catalogDir": "/configs", "cacheDir": "/tmp/cache"});
    for (tag, expected) in [
        ("v1", &Value::Null),
        ("script", &Value::Null),
        ("files", &both),
        ("shell", &both),
    ] {
        assert_eq!(extraction(&registry, tag), *expected, "{tag}");
    }
    let bare = registry_with_catalog(&desk, "--no-opm-cache");
    variant(&bare, "files", 1, json!({"Labels": label}));
    assert_eq!(
        extraction(&bare, "files"),
        json!({"catalogDir": "/configs"})
    );

    let to = format!("docker://{}/c:bundle --plain-http", registry.address);
    desk.ok(&format!("image c/lighthouse/1.0.0 --bundle --to {to}"));
    for flag in ["", "--olm-v1"] {
        let line = |tag| format!("{} {flag}", subscribe(&registry, tag));
        desk.fails(&line("bundle"), "is a bundle image");
        desk.fails(&line("empty"), "has neither a server nor");
    }
    desk.fails(
        &format!("subscribe {to} --package lighthouse"),
        "is a bundle image",
    );
    desk.fails(
        &format!("{} --olm-v1", subscribe(&registry, "script")),
        "lacks the label",
    );
    let unseen = desk.run(&subscribe(&registry, "not-yet"));
    assert!(
        unseen.code == Some(0) && unseen.stderr.contains("is not checked"),
        "{}",
        unseen.stderr
    );
}

#[test]
fn subscribe_warns_of_an_image_that_lacks_the_bundle() {
    let desk = desk();
    let registry = registry_with_catalog(&desk, "");
    let host = &registry.address;
    desk.ok(&push_to("c/buoy", &format!("{host}/c:buoy --plain-http")));
    let warns = |tag: &str, flag: &str| {
        let line = format!("subscribe c --package lighthouse --channel fast --plain-http {flag}");
        let outcome = desk.run(&format!("{line} --image {host}/c:{tag}"));
        assert_eq!(outcome.code, Some(0), "{}", outcome.stderr);
        outcome.stderr.contains("does not hold lighthouse.v2.")
    };
    assert!(!warns("v1", "") && warns("buoy", ""));
    desk.lighthouse("c/lighthouse/2.1.0", "2.1.0", "2.0.0");
    assert!(warns("v1", "") && warns("v1", "--olm-v1"));
    let url = format!("subscribe c --package buoy --image http://{host}/c:v1");
    desk.fails(&url, "no URL");
}

#[test]
fn subscribe_has_olm_poll_and_pull_with_a_secret() {
    let desk = desk();
    let line = "subscribe c --package lighthouse --image example.com/c:1";
    let printed = desk.json(&format!(
        "{line} --poll 90m --pull-secret a --pull-secret b"
    ));
    let spec = spec_of(&printed, "CatalogSource");
    assert_eq!(
        spec["updateStrategy"],
        json!({"registryPoll": {"interval": "1h30m"}})
    );
    assert_eq!(spec["secrets"], json!(["a", "b"]));
    let spec = spec_of(
        &desk.json(&format!("{line} --olm-v1 --poll 1h")),
        "ClusterCatalog",
    );
    assert_eq!(spec["source"]["image"]["pollIntervalMinutes"], 60);

    let digest = format!("@sha256:{} --poll 5m", "0".repeat(64));
    for wrong in [
        &*digest,
        " --olm-v1 --poll 90s",
        " --olm-v1 --pull-secret a",
        " --pull-secret A_b",
    ] {
        assert_eq!(desk.run(&format!("{line}{wrong}")).code, Some(2), "{wrong}");
    }
}

#[test]
fn applying_again_adds_what_is_asked_and_drops_an_extraction_that_no_longer_fits() {
    let desk = desk();
    let registry = registry_with_catalog(&desk, "");
    variant(&registry, "files", 1, json!({}));
    let cluster = ApiServer::start(&desk);
    cluster.put(subscription(json!({})));
    cluster.put(csv(json!({})));
    for (tag, flags) in [
        ("files", "--poll 5m --pull-secret a"),
        ("v1", "--pull-secret b"),
    ] {
        let line = subscribe(&registry, tag);
        desk.ok(&format!("{line} {flags} --apply --kubeconfig kubeconfig"));
    }
    let spec = cluster.only("CatalogSource")["spec"].clone();
    assert_eq!(
        spec["grpcPodConfig"],
        json!({"securityContextConfig": "restricted"})
    );
    assert_eq!(spec["secrets"], json!(["a", "b"]));
    assert_eq!(spec["updateStrategy"]["registryPoll"]["interval"], "5m");
}

#[test]
fn the_unpack_job_of_olm_fills_its_config_map() {
    const BUNDLE: &str = "c/lighthouse/1.0.0";
    let desk = desk();
    let cluster = ApiServer::start(&desk);
    let labels = json!({"olm.managed": "true"});
    cluster.put(object(
        "ConfigMap",
        "unpacked",
        json!({"metadata": {"labels": labels}}),
    ));
    // Both names become one key.
    desk.write(&format!("{BUNDLE}/manifests/a b.yaml"), "first");
    desk.write(&format!("{BUNDLE}/metadata/a+b.yaml"), "second");
    let extract = format!("alpha bundle extract -m {BUNDLE}/ -n ops -c unpacked -k kubeconfig");
    let outcome = Outcome::of(
        desk.command(&format!("{extract} -z"))
            .env("CONTAINER_IMAGE", "r/b:1"),
    );
    assert_eq!(outcome.code, Some(0), "{}", outcome.stderr);

    let filled = cluster.only("ConfigMap");
    let unpack = |packed: &Value| {
        let inner = BASE64_STANDARD.decode(packed.as_str().unwrap()).unwrap();
        let (gzipped, mut text) = (BASE64_STANDARD.decode(inner).unwrap(), String::new());
        flate2::read::GzDecoder::new(&gzipped[..])
            .read_to_string(&mut text)
            .unwrap();
        text
    };
    let texts = Vec::from_iter(
        filled["binaryData"]
            .as_object()
            .unwrap()
            .values()
            .map(unpack),
    );
    let file = |name| desk.read(&format!("{BUNDLE}/manifests/{name}.yaml"));
    assert_eq!(
        texts,
        ["first".into(), "second".into(), file("crd"), file("csv")]
    );
    let annotations = &filled["metadata"]["annotations"];
    assert_eq!(annotations["olm.contentEncoding"], "gzip+base64");
    assert_eq!(annotations["olm.sourceImage"], "r/b:1");
    assert_eq!(
        annotations["operators.operatorframework.io.bundle.package.v1"],
        "lighthouse"
    );
    assert_eq!(filled["metadata"]["labels"], labels);

    desk.fails(&format!("{extract} -l 100"), "exceeded 100 bytes limit");
    desk.fails(
        &extract.replace("unpacked", "absent"),
        "cannot fill the ConfigMap absent",
    );
    desk.ok(&extract);
    assert_eq!(cluster.only("ConfigMap")["data"]["csv.yaml"], file("csv"));
}
