//! Tells what a cluster could do with an image that it is given as a catalog.

use crate::{
    catalog::annotation,
    oci::{self, ConfigSummary, Files, Location, Remote},
};

/// Where `opm generate dockerfile` and `olmcat image` put opm's cache.
const CACHE: &str = "/tmp/cache";

#[derive(Debug, PartialEq, Eq)]
pub enum CatalogImage {
    /// It starts a server. `has_label` says whether it also names a file-based catalog, which OLM v1 needs.
    Server {
        has_label: bool,
    },
    /// It holds a file-based catalog in `configs` and no server, and may hold opm's cache of it.
    Files {
        configs: String,
        cache: Option<String>,
        has_label: bool,
    },
    Bundle,
    /// It has neither a server nor a file-based catalog.
    Other,
}

impl CatalogImage {
    /// The layers are pulled only if the configuration leaves doubt.
    pub fn inspect(location: &Location, options: &oci::Options) -> Result<Self, oci::Error> {
        let mut remote = Remote::open(location, options)?;
        let image = remote.image()?;
        let label = image.config.label(annotation::CONFIGS);
        let has_label = label.is_some();
        if names_a_server(&image.config) {
            return Ok(Self::Server { has_label });
        }
        if !has_label && image.config.label(annotation::PACKAGE).is_some() {
            return Ok(Self::Bundle);
        }
        let files = remote.files(&image)?;
        let configs = label.unwrap_or("/configs");
        Ok(if may_serve(&image.config, &files) {
            Self::Server { has_label }
        } else if files.exists(configs) {
            let mut marks = ["digest", "pogreb.v1/digest"].iter();
            let has_cache = marks.any(|mark| files.exists(&format!("{CACHE}/{mark}")));
            Self::Files {
                configs: configs.to_owned(),
                cache: has_cache.then(|| CACHE.to_owned()),
                has_label,
            }
        } else if files.exists("manifests") && files.exists("metadata") {
            Self::Bundle
        } else {
            Self::Other
        })
    }
}

/// Whether the command is opm's or olmcat's `serve`, or `registry-server`. A `CMD` that is left over
/// on an image with no such program does not count.
fn names_a_server(config: &ConfigSummary) -> bool {
    let words = config.command_line().flat_map(str::split_whitespace);
    let names = Vec::from_iter(words.filter_map(|word| word.rsplit('/').next()));
    let has = |name| names.contains(&name);
    has("registry-server") || (has("serve") && (has("opm") || has("olmcat")))
}

/// A script may start the server. OLM's probe must then be there too, or the pod never turns ready.
fn may_serve(config: &ConfigSummary, files: &Files) -> bool {
    const FOLDERS: [&str; 6] = [
        "/bin",
        "/usr/bin",
        "/usr/local/bin",
        "/sbin",
        "/usr/sbin",
        "/usr/local/sbin",
    ];
    let has_probe = |folder: &&str| files.exists(&format!("{folder}/grpc_health_probe"));
    // A base image's own command is a bare shell, or a program with no subcommand.
    let is_idle =
        |word: &str| ["sh", "bash", "opm"].contains(&word.rsplit('/').next().unwrap_or(word));
    !config.command_line().all(is_idle) && FOLDERS.iter().any(has_probe)
}
