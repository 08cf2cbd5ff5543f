//! The annotations of a bundle folder, which are also the labels of a bundle image.

use indexmap::IndexMap;

const MEDIA_TYPE: &str = "operators.operatorframework.io.bundle.mediatype.v1";
pub const PACKAGE: &str = "operators.operatorframework.io.bundle.package.v1";
pub const CHANNELS: &str = "operators.operatorframework.io.bundle.channels.v1";
pub const DEFAULT_CHANNEL: &str = "operators.operatorframework.io.bundle.channel.default.v1";

/// The labels of a catalog image, which say where its content is.
pub const CONFIGS: &str = "operators.operatorframework.io.index.configs.v1";
pub const DATABASE: &str = "operators.operatorframework.io.index.database.v1";

/// Those of a registry+v1 bundle. An empty default channel is not stated.
pub fn of_bundle(
    package: &str,
    channels: &[&str],
    default_channel: &str,
) -> IndexMap<&'static str, String> {
    let all = [
        (MEDIA_TYPE, "registry+v1"),
        (
            "operators.operatorframework.io.bundle.manifests.v1",
            "manifests/",
        ),
        (
            "operators.operatorframework.io.bundle.metadata.v1",
            "metadata/",
        ),
        (PACKAGE, package),
        (CHANNELS, &channels.join(",")),
        (DEFAULT_CHANNEL, default_channel),
    ];
    all.into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(key, value)| (key, value.to_owned()))
        .collect()
}
