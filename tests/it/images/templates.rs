//! Catalog templates, which name the images of their bundles.

use serde_json::{Value, json};

use super::{desk, registries::push_bundles};
use crate::support::{Desk, WHOLE};

/// A desk, and the image of lighthouse 1.1.0 in a registry.
fn desk_with_bundle_image() -> (Desk, String) {
    let desk = desk();
    let registry = push_bundles(&desk, "c");
    (desk, format!("{}/lighthouse:v1.1.0", registry.address))
}

fn rendered_blobs(desk: &Desk, source: &str) -> Vec<Value> {
    let text = desk.ok(&format!("render {source} --plain-http"));
    let blobs = serde_json::Deserializer::from_str(&text).into_iter();
    blobs.map(Result::unwrap).collect()
}

#[test]
fn a_basic_template_passes_whole_entries_through() {
    let desk = Desk::new();
    let template = json!({"schema": "olm.template.basic", "entries": rendered_blobs(&desk, "c")});
    desk.write("basic.json", template.to_string());
    assert_eq!(desk.served("basic.json"), WHOLE);
}

#[test]
fn a_template_needs_valid_image_names() {
    let desk = Desk::new();
    desk.write(
        "semver.yaml",
        "Schema: olm.semver\nStable: {Bundles: [{Image: NOT/valid}]}",
    );
    desk.fails(
        "render semver.yaml",
        "cannot expand the template semver.yaml",
    );
}

#[test]
fn a_semver_template_takes_the_description_and_the_icon_from_its_bundle() {
    let (desk, image) = desk_with_bundle_image();
    let template = "Schema: olm.semver\nStable: {Bundles: [{Image: 'IMAGE'}]}";
    desk.write("t.yaml", template.replace("IMAGE", &image));

    let package = &rendered_blobs(&desk, "t.yaml")[0];
    let description = package["description"].as_str().unwrap();
    assert!(description.starts_with("An example of"));
    assert_eq!(package["icon"]["mediatype"], "image/svg+xml");
}

#[test]
fn a_basic_template_adds_its_related_images_to_those_of_the_bundle() {
    let (desk, image) = desk_with_bundle_image();
    let template = "schema: olm.template.basic\nentries:\n\
        - {schema: olm.package, name: lighthouse, defaultChannel: a}\n\
        - {schema: olm.channel, package: lighthouse, name: a, entries: [{name: lighthouse.v1.1.0}]}\n\
        - {schema: olm.bundle, image: 'IMAGE', relatedImages: [{name: lamp, image: example.com/lamp}]}\n";
    desk.write("t.yaml", template.replace("IMAGE", &image));

    let related = rendered_blobs(&desk, "t.yaml")[2]["relatedImages"].to_string();
    assert!(related.contains("example.com/lamp"), "{related}");
    assert!(related.contains("pause:3.10"), "{related}");
}

#[test]
fn a_template_is_refused_if_any_of_it_would_be_ignored() {
    let (desk, image) = desk_with_bundle_image();
    let start = "Schema: olm.semver\nFast: {Bundles: [{Image: 'IMAGE'}]}\n";
    for (rest, message) in [
        (
            "Stabel: {Bundles: [{Image: 'IMAGE'}]}",
            "line 3: `Stabel` means nothing here; did you mean \"stable\"?",
        ),
        (
            "Stable: [{Image: 'IMAGE'}]",
            "line 3: /Stable must be a mapping",
        ),
        ("Fast: {Bundles: []}", "line 3: `Fast` is given twice"),
        (
            "---\nStable: {Bundles: [{Image: 'IMAGE'}]}",
            "line 4: a template is one document",
        ),
    ] {
        desk.write("t.yaml", format!("{start}{rest}").replace("IMAGE", &image));
        desk.fails("render t.yaml --plain-http", message);
    }
}
