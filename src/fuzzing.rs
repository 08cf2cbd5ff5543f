//! What the targets in `.ci/fuzz/` call. It exists only in their builds.

use crate::{
    catalog::{Range, Version},
    check, convert,
    document::{self, to_yaml},
    index::Prepared,
    oci::{Files, Location},
    source::{self, Root},
};

/// What is read must be JSON, the same with blocks reused, and must survive being written as YAML and read again.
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
        let again = document::parse(&yaml)
            .next()
            .expect("a document")
            .expect("the YAML that was written parses");
        assert!(same(&again.json.to_value(), &value), "{yaml}");
    }
}

/// `1.0` may come back as `1`.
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

pub fn range(text: &str) {
    if let Ok(range) = text.parse::<Range>() {
        range.contains(&Version::new(1, 2, 3));
    }
}

/// The whole way from text to rows and back to blobs, with no panic caught.
pub fn fbc(bytes: &[u8]) {
    let root = Root::in_memory("input".to_owned(), bytes.to_vec());
    let Ok(sources) = source::discover(&[root], &source::Options::default(), &|_| Ok(Vec::new()))
    else {
        return;
    };
    for unit in sources.units {
        let (package, mut findings) = unit.read();
        findings.extend(check::package(
            &package,
            &check::Options {
                kube_version: None,
                olm_v1: true,
                notes: true,
            },
        ));
        unit.locate(&mut findings);
        assert!(
            package
                .channels
                .iter()
                .all(|channel| channel.graph().head().is_some())
        );
        Prepared::new(&package, &findings, check::needs(&package))
            .expect("any package can be stored");
        package.bundles.iter().for_each(|bundle| {
            drop(convert::fbc::bundle(
                &package,
                bundle,
                Some(convert::fbc::Encoding::BundleObject),
            ))
        });
    }
}

pub fn reference(text: &str) {
    check::image_fault(text);
    if let Ok(location) = text.parse::<Location>() {
        assert_eq!(location.to_string().parse(), Ok(location));
    }
}

pub fn layer(bytes: &[u8]) {
    let outer = tempfile::tempdir().expect("a temporary folder");
    let mut files = Files::new(tempfile::tempdir().expect("a temporary folder"));
    let _ = files
        .apply(bytes)
        .and_then(|()| files.copy_out("configs", &outer.path().join("out")));
    assert!(
        outer
            .path()
            .read_dir()
            .expect("it is still there")
            .flatten()
            .all(|entry| entry.file_name() == "out")
    );
}
