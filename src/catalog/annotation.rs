//! The annotations of a bundle folder, which are also the labels of a bundle image.

use indexmap::IndexMap;

pub const MEDIA_TYPE: &str = "operators.operatorframework.io.bundle.mediatype.v1";
const MANIFESTS: &str = "operators.operatorframework.io.bundle.manifests.v1";
const METADATA: &str = "operators.operatorframework.io.bundle.metadata.v1";
pub const PACKAGE: &str = "operators.operatorframework.io.bundle.package.v1";
pub const CHANNELS: &str = "operators.operatorframework.io.bundle.channels.v1";
pub const DEFAULT_CHANNEL: &str = "operators.operatorframework.io.bundle.channel.default.v1";

pub const OF_BUNDLE: [&str; 6] = [
    MEDIA_TYPE,
    MANIFESTS,
    METADATA,
    PACKAGE,
    CHANNELS,
    DEFAULT_CHANNEL,
];

/// The only media type that OLM installs.
pub const REGISTRY_V1: &str = "registry+v1";

/// The labels of a catalog image, which say where its content is.
pub const CONFIGS: &str = "operators.operatorframework.io.index.configs.v1";
pub const DATABASE: &str = "operators.operatorframework.io.index.database.v1";

/// Those of a registry+v1 bundle. An empty default channel is not stated.
pub fn of_bundle(
    package: &str,
    channels: &[&str],
    default_channel: &str,
) -> IndexMap<String, String> {
    let all = [
        (MEDIA_TYPE, REGISTRY_V1),
        (MANIFESTS, "manifests/"),
        (METADATA, "metadata/"),
        (PACKAGE, package),
        (CHANNELS, &channels.join(",")),
        (DEFAULT_CHANNEL, default_channel),
    ];
    all.into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .collect()
}

/// The annotations that a bundle `states`, with each of `usual` that it lacks.
pub fn completed(
    mut states: IndexMap<String, String>,
    usual: IndexMap<String, String>,
) -> IndexMap<String, String> {
    for (key, value) in usual {
        // These two say where olmcat has put the files, whatever the bundle's own folders were called.
        if [MANIFESTS, METADATA].contains(&key.as_str()) || !states.contains_key(&key) {
            states.insert(key, value);
        }
    }
    states
}
