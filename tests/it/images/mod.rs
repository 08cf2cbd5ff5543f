//! Builds images and reads them as sources. This file tests those on disk.
//!
//! The checks in `.ci/` do the same against a real registry, skopeo and buildah.

mod archives;
mod bases;
mod cache;
mod certificates;
mod irregular;
mod logins;
mod mirrors;
mod patience;
mod pods;
mod registries;
mod templates;

use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::support::{Desk, WHOLE, files};

/// A desk with the static binaries `amd64` and `arm64`, and with one named `dynamic`.
pub fn desk() -> Desk {
    // These are numbers of the ELF format, for processors and for kinds of segment.
    const X86_64: u8 = 62;
    const AARCH64: u8 = 183;
    const LOAD: u8 = 1;
    const INTERPRETER: u8 = 3;
    let desk = Desk::new();
    desk.binary("amd64", X86_64, LOAD);
    desk.binary("arm64", AARCH64, LOAD);
    desk.binary("dynamic", X86_64, INTERPRETER);
    desk
}

/// The command that pushes `source` as an image of that name. Flags may follow both.
pub fn push_to(source: &str, image: &str) -> String {
    format!("image {source} --binary amd64 --to docker://{image}")
}

fn read_json(desk: &Desk, name: &str) -> Value {
    serde_json::from_str(&desk.read(name)).unwrap()
}

#[test]
fn an_image_is_reproducible_and_is_a_source() {
    let desk = desk();
    let digest = desk.ok("image c --binary amd64 --to oci:out:a");
    desk.copy("c", "elsewhere");
    assert_eq!(
        desk.ok("image elsewhere --binary amd64 --to oci:out:b"),
        digest
    );
    assert_eq!(desk.served("oci:out:b"), WHOLE);
    desk.fails("list oci:out:c", "the tags are a and b");
}

#[test]
fn several_binaries_give_several_platforms() {
    let desk = desk();
    let digest = desk.ok("image c --binary arm64 --binary amd64 --to oci:out");
    let blob = digest.trim().replace(':', "/");
    let index = read_json(&desk, &format!("out/blobs/{blob}"));
    assert_eq!(index["manifests"][0]["platform"]["architecture"], "amd64");
    assert_eq!(index["manifests"][1]["platform"]["architecture"], "arm64");
    assert_eq!(desk.served("oci:out"), WHOLE);
}

#[test]
fn refuses_an_image_that_would_not_start_or_that_opm_could_not_read() {
    let desk = desk();
    desk.fails(
        "image c --binary dynamic --to oci:out",
        "dynamically linked",
    );
    desk.fails(
        "image c --binary c/buoy/package.yaml --to oci:out",
        "not a Linux executable",
    );
    desk.fails(
        "image c --binary amd64 --binary amd64 --to oci:out",
        "two binaries are for amd64",
    );
    desk.fails("image c --binary amd64 --to oci:c", "holds other files");
    desk.edit("c/lighthouse/2.0.0/manifests/csv.yaml", "<2.0.0", "<v2.0.0");
    desk.fails("image c --binary amd64 --to oci:out", "opm would refuse");
    assert!(!desk.path("out").exists());
    desk.ok("image c --binary amd64 --to oci:out --keep-going");
}

#[test]
fn a_layout_keeps_what_other_tools_wrote_in_its_index() {
    let desk = desk();
    let foreign = json!({"digest": "of a kind that olmcat does not know", "vendor": "acme"});
    let index = json!({"schemaVersion": 2, "manifests": [foreign], "annotations": {"a": "b"}});
    desk.write("out/index.json", index.to_string());
    desk.write("out/oci-layout", r#"{"imageLayoutVersion": "1.0.0"}"#);

    desk.ok("image c --binary amd64 --to oci:out:v1");
    let written = read_json(&desk, "out/index.json");
    assert_eq!(written["manifests"][0], foreign);
    assert_eq!(written["annotations"], index["annotations"]);
    assert_eq!(desk.served("oci:out:v1"), WHOLE);
}

#[test]
fn an_archive_replaces_only_an_archive_of_its_own() {
    let desk = desk();
    desk.write("notes.txt", "mine");
    desk.fails(
        "image c --binary amd64 --to docker-archive:notes.txt",
        "is left as it is",
    );
    assert_eq!(desk.read("notes.txt"), "mine");
    desk.ok("image c --binary amd64 --to docker-archive:a.tar");
    desk.ok("image c/buoy --binary amd64 --to docker-archive:a.tar:example.com/a:v1");
}

#[test]
fn parallel_writers_keep_each_others_tags() {
    let desk = desk();
    let write = |tag| desk.ok(&format!("image c/buoy --binary amd64 --to oci:out:v{tag}"));
    for round in 0..3 {
        std::thread::scope(|scope| {
            for writer in 0..8 {
                scope.spawn(move || write(8 * round + writer));
            }
        });
    }
    let index = read_json(&desk, "out/index.json");
    assert_eq!(index["manifests"].as_array().unwrap().len(), 24);
}

#[test]
fn a_target_needs_a_valid_tag_that_is_not_its_source() {
    let desk = desk();
    for target in [
        "oci:out:-v1",
        "oci:out:a..b",
        "oci:out:v1!",
        "docker-archive:a.tar:UPPER",
        "docker-archive:a.tar:a:-",
    ] {
        let outcome = desk.run(&format!("image c --binary amd64 --to {target}"));
        assert_eq!(outcome.code, Some(2), "{target}");
    }
    desk.ok("image c --binary amd64 --to oci:out:v1.0-rc_1");
    desk.fails(
        "image oci:out --package buoy --binary amd64 --to oci:./out:v1.0-rc_1",
        "is one of the sources",
    );
    assert_eq!(desk.served("oci:out"), WHOLE);
}

#[test]
fn damage_in_the_cache_is_never_served() {
    let desk = desk();
    desk.ok("image c --binary amd64 --to oci:out");
    let clean = desk.digest("oci:out");

    let remove = |file: &Path| fs::remove_file(file).unwrap();
    let change = |file: &Path| {
        let text = fs::read_to_string(file).unwrap();
        fs::write(file, text.replace("alpha", "omega")).unwrap();
    };
    let add_a_neighbour = |file: &Path| {
        let blob = r#"{"schema": "more", "package": "buoy"}"#;
        fs::write(file.with_file_name("more.json"), blob).unwrap();
    };
    let damages: [fn(&Path); 3] = [remove, change, add_a_neighbour];
    for damage in damages {
        let cached = files(&desk.path(".cache/trees"));
        let buoy = cached
            .iter()
            .find(|file| file.ends_with("buoy/catalog.json"));
        damage(buoy.unwrap());
        assert_eq!(desk.digest("oci:out"), clean);
    }
}

#[test]
fn one_bundle_becomes_an_image_of_its_own() {
    let desk = Desk::new();
    let digest = desk.ok("image c/lighthouse/1.2.0 --bundle --to oci:out:a");
    assert_eq!(desk.served("oci:out:a"), "lighthouse:1");
    assert_eq!(desk.digest("oci:out:a"), desk.digest("c/lighthouse/1.2.0"));
    let chosen = "image c --package lighthouse@1.2.0 --bundle --to oci:out:b";
    assert_eq!(desk.ok(chosen), digest);
    desk.fails(
        "image c/buoy --bundle --to oci:out:c",
        "buoy.v0.1.0 and buoy.v0.2.0; name one",
    );

    // Too large to be inline is what an image is for, but OLM must be able to unpack it.
    desk.inflate("1.1.0", 1_600_000);
    desk.ok("image c/lighthouse/1.1.0 --bundle --to oci:out:d");
    // Gzipped, this is under 1 MiB, but OLM then puts it into base64.
    let mut random = fastrand::Rng::with_seed(1);
    let noise = String::from_iter((0..1_150_000).map(|_| random.alphanumeric()));
    desk.edit(
        "c/lighthouse/1.0.0/manifests/crd.yaml",
        "Where it stands.",
        &noise,
    );
    desk.fails(
        "image c/lighthouse/1.0.0 --bundle --to oci:out:e",
        "error[too-large]",
    );
    desk.fails("list oci:out:e", "the tags are a, b and d");
}
