//! Makes the part of a catalog image that serves.
//!
//! Its layer is the same in every image that is made with one binary, so a registry stores it once.

use std::{
    io,
    path::{Path, PathBuf},
};

use super::{CONFIGS, Error, INDEX};
use crate::{
    catalog::annotation,
    oci::{self, Binary, Config, Draft, Files, Layer, LayerWriter, Location, Remote},
};

/// OLM's probes run this program.
const PROBE: &str = "grpc_health_probe";
/// The links to olmcat. Existing pod specs start the server under the last two names.
const OTHER_NAMES: [&str; 3] = [PROBE, "opm", "registry-server"];
/// Every build of olmcat holds this text, as a part of the schema of its index.
const OLMCAT_SIGNATURE: &[u8] = b"CREATE INDEX bundles_by_package";

/// A catalog image that lacks only its catalog.
pub struct Server {
    /// There is one draft for each platform.
    pub(super) drafts: Vec<Draft>,
    /// The architectures of the base that were left out, because there is no binary for them.
    pub missing_architectures: Vec<String>,
}

impl Server {
    /// Has a platform for each of the `binaries`. If there are none, the running program is used.
    pub fn from_scratch(binaries: &[PathBuf]) -> Result<Self, Error> {
        let mut drafts = Vec::new();
        for binary in read_binaries(binaries)? {
            let mut draft = Draft::new(&binary.platform);
            draft.add(server_layer(&binary, "bin", true)?);
            configure(&mut draft.config);
            drafts.push(draft);
        }
        Ok(Self {
            drafts,
            missing_architectures: Vec::new(),
        })
    }

    /// Has the platforms of `base`. A binary is added if the user names any, or if the base has no olmcat.
    pub fn on_base(
        base: &Location,
        binaries: &[PathBuf],
        options: &oci::Options,
    ) -> Result<Self, Error> {
        let unreadable = |cause| Error::UnreadableBase {
            base: base.to_string(),
            cause,
        };
        let mut drafts = Vec::new();
        let mut missing_architectures = Vec::new();
        let mut available = Vec::new();
        let mut remote = Remote::open(base, options).map_err(unreadable)?;
        for image in remote.images().map_err(unreadable)? {
            let files = remote.files(&image).map_err(unreadable)?;
            let mut draft = remote.draft_on(image).map_err(unreadable)?;
            if files.exists(CONFIGS) {
                return Err(Error::BaseHasCatalog {
                    base: base.to_string(),
                });
            }
            if !binaries.is_empty() || !has_olmcat(&files) {
                // They are read only now, since the running program need not be static if it is not used.
                if available.is_empty() {
                    available = read_binaries(binaries)?;
                }
                let architecture = draft.config.platform().architecture;
                let fits = |binary: &&Binary| binary.platform.architecture == architecture;
                let Some(binary) = available.iter().find(fits) else {
                    missing_architectures.push(architecture);
                    continue;
                };
                // `/bin` is often a link, which a folder of that name would replace.
                let folder = files.real_path("/bin").map_err(unreadable)?;
                draft.add(server_layer(binary, &folder, !files.exists("/tmp"))?);
            }
            configure(&mut draft.config);
            drafts.push(draft);
        }
        if drafts.is_empty() {
            return Err(Error::NoServer {
                base: base.to_string(),
                architectures: missing_architectures,
            });
        }
        Ok(Self {
            drafts,
            missing_architectures,
        })
    }
}

fn has_olmcat(files: &Files) -> bool {
    files.exists("/bin/olmcat") && files.exists(&format!("/bin/{PROBE}"))
}

/// Reads the binaries at `paths`, or the running program if there are none.
pub fn read_binaries(paths: &[PathBuf]) -> Result<Vec<Binary>, Error> {
    if paths.is_empty() {
        let own = std::env::current_exe().map_err(Error::OwnFile)?;
        return Ok(vec![read_binary(&own)?]);
    }
    let mut binaries: Vec<Binary> = Vec::new();
    for path in paths {
        let binary = read_binary(path)?;
        if binaries
            .iter()
            .any(|other| other.platform == binary.platform)
        {
            return Err(Error::DuplicateBinary {
                architecture: binary.platform.architecture,
            });
        }
        binaries.push(binary);
    }
    Ok(binaries)
}

fn read_binary(path: &Path) -> Result<Binary, Error> {
    let binary = Binary::read(path).map_err(|cause| Error::UnusableBinary {
        path: path.to_owned(),
        cause,
    })?;
    if memchr::memmem::find(&binary.bytes, OLMCAT_SIGNATURE).is_none() {
        return Err(Error::NotOlmcat(path.to_owned()));
    }
    Ok(binary)
}

/// A layer with the binary and its links in `folder`, and with an empty `/tmp` if it `adds_tmp`.
fn server_layer(binary: &Binary, folder: &str, adds_tmp: bool) -> io::Result<Layer> {
    let mut layer = LayerWriter::new()?;
    layer.folder(folder, 0o755)?;
    layer.file(&format!("{folder}/olmcat"), 0o755, &binary.bytes)?;
    for name in OTHER_NAMES {
        layer.link(&format!("{folder}/{name}"), "olmcat")?;
    }
    if adds_tmp {
        layer.folder("tmp", 0o1777)?;
    }
    layer.finish()
}

/// Makes a container of the image serve its catalog. The user, port and command are those of the Dockerfile.
fn configure(config: &mut Config) {
    let container = &mut config.container;
    container.set_user(Some("1001".to_owned()));
    container.set_entrypoint(Some(vec!["/bin/olmcat".to_owned()]));
    container.set_cmd(Some(vec!["serve".to_owned()]));

    let mut ports = Vec::from_iter(container.exposed_ports().iter().flatten().cloned());
    ports.push("50051/tcp".to_owned());
    container.set_exposed_ports(Some(ports));

    let mut environment = Vec::from_iter(container.env().iter().flatten().cloned());
    add_bin_to_path(&mut environment);
    environment.retain(|variable| !variable.starts_with("OLMCAT_SOURCE="));
    environment.push(format!("OLMCAT_SOURCE={INDEX}"));
    container.set_env(Some(environment));

    let labels = &mut config.labels;
    labels.insert(annotation::CONFIGS.to_owned(), CONFIGS.to_owned());
}

/// OLM names its probe without a folder, so `/bin` must be on the path.
fn add_bin_to_path(environment: &mut Vec<String>) {
    let is_path = |variable: &&mut String| variable.starts_with("PATH=");
    match environment.iter_mut().find(is_path) {
        Some(path) if path.split(['=', ':']).any(|folder| folder == "/bin") => {}
        Some(path) => path.push_str(":/bin"),
        None => environment.push("PATH=/bin".to_owned()),
    }
}
