//! What unit tests share.

use std::sync::Arc;

use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::{
    index::Index,
    load::{Build, Request},
    source::Root,
};

/// The same cases on every run, so that a failure is never luck.
pub fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(50051),
        failure_persistence: None,
        ..Config::default()
    }
}

/// An index of `packages` packages, named `p0` and so on, each with one property of `bytes` bytes.
pub fn index(packages: usize, bytes: usize) -> Arc<Index> {
    let blobs = (0..packages).map(|i| format!("p{i}")).flat_map(|name| {
        let properties = json!([
            {"type": "olm.package", "value": {"packageName": name, "version": "1.0.0"}},
            {"type": "ballast", "value": "x".repeat(bytes)},
        ]);
        [
            json!({"schema": "olm.package", "name": name, "defaultChannel": "stable"}),
            json!({"schema": "olm.channel", "package": name, "name": "stable", "entries": [{"name": "v1"}]}),
            json!({"schema": "olm.bundle", "package": name, "name": "v1", "image": "a/b", "properties": properties}),
        ]
    });
    index_of(blobs)
}

/// An index of the file-based catalog that these blobs make.
pub fn index_of(blobs: impl IntoIterator<Item = Value>) -> Arc<Index> {
    let text: String = blobs.into_iter().map(|blob| blob.to_string()).collect();
    let request = Request {
        roots: vec![Root::in_memory("test".to_owned(), text.into())],
        ..Request::default()
    };
    Build::new(&request).run().unwrap().index
}
