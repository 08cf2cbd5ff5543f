//! The functions that the targets in `.ci/fuzz/` call. This module exists only in their builds.

use crate::{
    catalog::{Range, Version},
    check, convert,
    disk::Staging,
    document::{self, to_yaml},
    index::Prepared,
    oci::{Files, Location},
    source::{self, Root},
};

/// Reads any bytes as documents.
///
/// The result must be JSON, must be the same when blocks are reused, and must survive being written
/// as YAML and read again.
pub fn document(bytes: &[u8]) {
    let Ok(text) = document::decode(bytes) else {
        return;
    };
    let reuse = document::Reuse::from_size(1);
    for part in document::parts(&text) {
        document::peek(part, ["schema", "kind"]);
        document::locate(part, &["/a/0", "/kind"]);
        let whole = part
            .to_json(document::Scalars::Typed)
            .map_err(|error| error.to_string());
        // The first round fills the memory of blocks, and the second one uses it.
        for _ in 0..2 {
            let reused = reuse
                .parse(part)
                .map(|found| found.map(|found| found.json.text().to_owned()));
            assert_eq!(reused.map_err(|error| error.to_string()), whole);
        }
        let Ok(Some(json)) = whole else { continue };
        serde_json::from_str::<serde::de::IgnoredAny>(&json).expect("the output is JSON");
        let Ok(value @ serde_json::Value::Object(_)) = serde_json::from_str(&json) else {
            continue;
        };
        let yaml = to_yaml(&value);
        let again = document::parse_embedded(&yaml)
            .next()
            .expect("a document")
            .expect("the YAML that was written parses");
        assert!(same(&again.json.to_value(), &value), "{yaml}");
    }
}

/// Compares two values but not their numbers, because `1.0` may come back as `1`.
fn same(a: &serde_json::Value, b: &serde_json::Value) -> bool {
    use serde_json::Value::{Array, Number, Object};
    match (a, b) {
        (Number(_), Number(_)) => true,
        (Array(a), Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Object(a), Object(b)) => {
            a.len() == b.len()
                && a.iter()
                    .all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
        }
        _ => a == b,
    }
}

/// Parses any text as a range of versions, and uses the result.
pub fn range(text: &str) {
    if let Ok(range) = text.parse::<Range>() {
        range.contains(&Version::new(1, 2, 3));
    }
}

/// Takes any bytes the whole way from a file-based catalog to the index's rows, and back to blobs.
///
/// The loader would catch a panic in one package, so it is not used here.
pub fn fbc(bytes: &[u8]) {
    let root = Root::in_memory("input".to_owned(), bytes.to_vec());
    let options = source::Options::default();
    let Ok(sources) = source::discover(&[root], &options, &|_| Ok(Default::default())) else {
        return;
    };
    let all_rules = check::Options {
        target: crate::kube::Target {
            olm: crate::kube::Olm::V1,
            ..Default::default()
        },
        deep: true,
        notes: true,
    };
    for source in sources.package_sources {
        let (package, mut findings) = source.read();
        findings.extend(check::package(&package, &all_rules));
        source.locate(&mut findings);
        for channel in &package.channels {
            assert!(channel.graph().head().is_some());
        }
        Prepared::new(&package, &findings, check::needs(&package))
            .expect("any package can be stored");
        for bundle in &package.bundles {
            convert::fbc::bundle(&package, bundle, Some(convert::fbc::Encoding::BundleObject));
        }
    }
}

/// Parses any text as an image's name, which must print as something that parses to the same.
pub fn reference(text: &str) {
    check::image_fault(text);
    if let Ok(location) = text.parse::<Location>() {
        assert_eq!(location.to_string().parse(), Ok(location));
    }
}

/// Unpacks any bytes as an image layer, which must write nothing outside its folder.
pub fn layer(bytes: &[u8]) {
    let outer = tempfile::tempdir().expect("a temporary folder");
    let mut files = Files::new(Staging::inside(&std::env::temp_dir()).expect("a temporary folder"));
    if files.apply(bytes).is_ok() {
        let _ = files.copy_out("configs", &outer.path().join("out"));
    }
    let entries = outer.path().read_dir().expect("it is still there");
    for entry in entries.flatten() {
        assert_eq!(entry.file_name(), "out");
    }
}
