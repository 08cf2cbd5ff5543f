//! Catalog templates, which name bundle images and leave the rest of a catalog to be derived.
//!
//! Nothing here pulls an image. The caller pulls the [`Template::images`], and passes the bundles to
//! [`Template::expand`].

mod basic;
mod blob;
mod error;
mod semver;
mod shape;
mod substitutes;

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

pub use self::error::{Error, ShapeError};
use self::{
    basic::Basic, error::ShapeProblem, semver::Semver, shape::Shape, substitutes::Substitutes,
};
use super::fbc;
use crate::{
    catalog::{Bundle, Package},
    json::{self, Json},
};

const BASIC: &str = "olm.template.basic";
const SEMVER: &str = "olm.semver";
const SUBSTITUTES: &str = "olm.template.substitutes";

/// For each image, the name of its package and its bundle.
pub type Pulled = HashMap<String, (String, Bundle)>;

/// A template of which every part is understood.
pub struct Template(Kind);

enum Kind {
    Basic(Basic),
    Semver(Semver),
    Substitutes(Substitutes),
}

/// The field that says which kind of template a document is.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Header {
    schema: String,
}

impl Template {
    /// Refuses a template of which some part would be passed over, such as a misspelt key.
    pub fn read(document: &Json) -> Result<Self, ShapeError> {
        let kind = match document.view::<Header>().value.schema.as_str() {
            BASIC => Kind::Basic(decode(document, &shape::BASIC)?),
            SEMVER => Kind::Semver(decode(document, &shape::SEMVER)?),
            SUBSTITUTES => Kind::Substitutes(decode(document, &shape::SUBSTITUTES)?),
            other => {
                return Err(ShapeError {
                    pointer: "/schema".to_owned(),
                    problem: ShapeProblem::UnknownKind(other.to_owned()),
                });
            }
        };
        Ok(Self(kind))
    }

    /// The bundle images that [`Template::expand`] needs.
    pub fn images(&self) -> Result<BTreeSet<&str>, Error> {
        let images: BTreeSet<&str> = match &self.0 {
            Kind::Basic(basic) => basic.images().collect(),
            Kind::Semver(semver) => semver.images().collect(),
            Kind::Substitutes(substitutes) => substitutes.images().collect(),
        };
        if images.contains("") {
            return Err(Error::NoImage);
        }
        Ok(images)
    }

    /// The blobs of the file-based catalog that the template stands for.
    pub fn expand(&self, pulled: &Pulled) -> Result<Vec<Value>, Error> {
        match &self.0 {
            Kind::Basic(basic) => basic.expand(pulled),
            Kind::Semver(semver) => semver.expand(pulled),
            Kind::Substitutes(substitutes) => substitutes.expand(pulled),
        }
    }
}

fn decode<T: DeserializeOwned + Default>(document: &Json, shape: &Shape) -> Result<T, ShapeError> {
    shape.check(&document.to_value(), "")?;
    let decoded = json::decode::<T>(document.text());
    match decoded.faults.into_iter().next() {
        Some(fault) => Err(ShapeError {
            pointer: fault.pointer.clone(),
            problem: ShapeProblem::Unreadable(fault),
        }),
        None => Ok(decoded.value),
    }
}

/// The name of an image's package, and its bundle.
fn find<'a>(pulled: &'a Pulled, image: &str) -> Result<(&'a str, &'a Bundle), Error> {
    match pulled.get(image) {
        Some((package, bundle)) => Ok((package, bundle)),
        None => Err(Error::NotPulled {
            image: image.to_owned(),
        }),
    }
}

/// The `olm.bundle` blob of a pulled bundle.
fn render(package: &str, bundle: &Bundle) -> Value {
    let package = Package {
        name: package.to_owned(),
        ..Package::default()
    };
    fbc::bundle(&package, bundle, None)
}
