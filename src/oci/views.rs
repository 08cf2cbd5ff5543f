//! The few fields that are needed to read an image.
//!
//! Other tools read images that break the specification in many small ways. So nothing is required here
//! but the digest of a part that is fetched. The types of `oci-spec` are for writing.

use indexmap::IndexMap;
use oci_spec::image::{Arch, Digest};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::Error;
use crate::json;

/// Reads `value` as a `T`, in which a field of the wrong type is empty.
pub fn view<T: DeserializeOwned + Default>(value: &Value) -> T {
    json::decode(&value.to_string()).value
}

/// The manifest of one image, or an index of several. Neither has to state its media type.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Manifest {
    /// Only an index has this list. Its entries stay JSON, which an image on a base writes again.
    pub manifests: Option<Vec<Value>>,
    pub config: Descriptor,
    pub layers: Option<Vec<Descriptor>>,
}

impl Manifest {
    /// Fails if the list of images or of layers is no list, since it would seem to be empty.
    pub fn read(value: &Value) -> Result<Self, Error> {
        let decoded = json::decode::<Self>(&value.to_string());
        for fault in decoded.faults {
            let hides = |list| json::is_within(list, &fault.pointer);
            if hides("/manifests") || hides("/layers") {
                return Err(Error::InvalidManifest { fault });
            }
        }
        Ok(decoded.value)
    }
}

/// What a manifest or an index says about one of its parts.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Descriptor {
    /// It is empty if none is stated.
    pub media_type: String,
    digest: String,
    size: i64,
    platform: Platform,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Platform {
    os: String,
    architecture: String,
}

/// How well an entry of an index suits this machine. The best comes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Native,
    OtherProcessor,
    /// The entry names no system, so it may not be an image at all.
    Unstated,
}

impl Descriptor {
    /// The digest of a part that a manifest or an index lists.
    pub fn digest(&self) -> Result<Digest, Error> {
        self.digest_in("manifest")
    }

    /// Like [`Self::digest`], but an error calls the place of the descriptor `part`.
    pub fn digest_in(&self, part: &'static str) -> Result<Digest, Error> {
        self.digest.parse().map_err(|cause| Error::InvalidDigest {
            part,
            digest: self.digest.clone(),
            cause: Box::new(cause),
        })
    }

    /// The size in bytes, if it is known. Tools write -1 or 0 if it is not.
    pub fn size(&self) -> Option<u64> {
        u64::try_from(self.size).ok().filter(|size| *size > 0)
    }

    /// It is `None` for another system than Linux, and so for attestations, which state `unknown`.
    pub fn fit(&self) -> Option<Fit> {
        let is_native = Arch::from(self.platform.architecture.as_str()) == Arch::default();
        match self.platform.os.as_str() {
            "linux" | "" if is_native => Some(Fit::Native),
            "linux" => Some(Fit::OtherProcessor),
            "" => Some(Fit::Unstated),
            _ => None,
        }
    }
}

/// The parts of a configuration that hint at where an image keeps its content.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct ConfigSummary {
    /// The labels, in the order in which they are written.
    pub labels: IndexMap<String, String>,
    entrypoint: Vec<String>,
    cmd: Vec<String>,
    working_dir: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Configuration {
    config: ConfigSummary,
}

impl ConfigSummary {
    pub(super) fn of(configuration: &Value) -> Self {
        view::<Configuration>(configuration).config
    }

    /// The value of one label.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    /// The words of the entry point, followed by those of the command.
    pub fn command_line(&self) -> impl Iterator<Item = &str> {
        self.entrypoint.iter().chain(&self.cmd).map(String::as_str)
    }

    /// The folder in which the command starts. It is empty if the image names none.
    pub fn working_dir(&self) -> &str {
        &self.working_dir
    }
}
