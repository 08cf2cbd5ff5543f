//! Images in OCI layouts. Registries are checked in `.ci/`, against a real one.

use serde_json::Value;

use crate::support::{Desk, WHOLE};

/// As much of a static olmcat as `image` looks at: an ELF header, one segment, and its schema.
fn binary(machine: u8, segment: u8) -> Vec<u8> {
    let mut bytes = [0; 120];
    bytes[..7].copy_from_slice(b"\x7fELF\x02\x01\x01");
    for (place, value) in [
        (16, 2),
        (18, machine),
        (20, 1),
        (32, 64),
        (52, 64),
        (54, 56),
        (56, 1),
        (64, segment),
    ] {
        bytes[place] = value;
    }
    [&bytes[..], b"CREATE INDEX bundles_by_package"].concat()
}

fn desk() -> Desk {
    let desk = Desk::new();
    for (name, machine, segment) in [("amd64", 62, 1), ("arm64", 183, 1), ("dynamic", 62, 3)] {
        desk.write(name, binary(machine, segment));
    }
    desk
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
    let list: Value =
        serde_json::from_str(&desk.read(&format!("out/blobs/{}", digest.trim().replace(':', "/"))))
            .unwrap();
    assert_eq!(
        [0, 1].map(|i| list["manifests"][i]["platform"]["architecture"].clone()),
        ["amd64", "arm64"]
    );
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
    desk.fails("image c --binary amd64 --to oci:c", "holds other files");
    desk.edit("c/lighthouse/2.0.0/manifests/csv.yaml", "<2.0.0", "<v2.0.0");
    desk.fails("image c --binary amd64 --to oci:out", "opm would refuse");
    assert!(!desk.path("out").exists());
    desk.ok("image c --binary amd64 --to oci:out --keep-going");
}

#[test]
fn a_basic_template_passes_whole_entries_through() {
    let desk = Desk::new();
    let entries: Vec<Value> = serde_json::Deserializer::from_str(&desk.ok("render c"))
        .into_iter()
        .map(Result::unwrap)
        .collect();
    desk.write(
        "basic.json",
        serde_json::json!({"schema": "olm.template.basic", "entries": entries}).to_string(),
    );
    assert_eq!(desk.served("basic.json"), WHOLE);
    desk.write(
        "semver.yaml",
        "Schema: olm.semver\nStable: {Bundles: [{Image: NOT/valid}]}",
    );
    desk.fails(
        "render semver.yaml",
        "cannot expand the template semver.yaml",
    );
}
