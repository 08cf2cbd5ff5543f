//! The reasons for which a template cannot be read or expanded.

use super::{BASIC, SEMVER, SUBSTITUTES};
use crate::{json::Fault, wording};

/// A part of a template that has no meaning where it stands.
#[derive(Debug, thiserror::Error)]
#[error("{problem}")]
pub struct ShapeError {
    /// The JSON pointer of that part.
    pub pointer: String,
    pub problem: ShapeProblem,
}

#[derive(Debug, thiserror::Error)]
pub enum ShapeProblem {
    /// The template's `schema` is none of the known ones.
    #[error("{0} is no kind of template; the kinds are {BASIC}, {SEMVER} and {SUBSTITUTES}")]
    UnknownKind(String),

    /// A value is not of the `wanted` type.
    #[error("{pointer} must be {wanted}")]
    WrongType {
        pointer: String,
        wanted: &'static str,
    },

    /// A value has the right type but cannot be held, such as a number that is out of range.
    #[error("{0}")]
    Unreadable(Fault),

    /// Two keys differ at most in their case.
    #[error("`{key}` is given twice")]
    RepeatedKey { key: String },

    /// A key looks like one of the `known` ones.
    #[error("`{key}` means nothing here{}", wording::hint(key, known.iter().copied()))]
    MisspeltKey {
        key: String,
        known: Vec<&'static str>,
    },

    /// A key looks like none of the `known` ones, in a mapping that may have no others.
    #[error("`{key}` means nothing here; the keys are {}", wording::list(known))]
    UnknownKey {
        key: String,
        known: Vec<&'static str>,
    },
}

/// A template that is well formed, but does not describe a catalog.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A bundle or a substitution has an empty image.
    #[error("a bundle names no image")]
    NoImage,

    /// The caller did not pass a bundle for one of the template's images.
    #[error("{image} was not pulled")]
    NotPulled { image: String },

    /// A semver template has bundles of several packages, or has none.
    #[error("its bundles must all be of one package, and there must be some")]
    NotOnePackage,

    /// A semver template wants its default channel to be of a type that it does not generate.
    #[error("defaultChannelTypePreference is {preferred:?}, but no such channels are generated")]
    PreferenceNotGenerated { preferred: String },

    /// Two images in one tier of a semver template have the same version and release.
    #[error("{first} and {second} have the same version, so they cannot be ordered")]
    SameVersion { first: String, second: String },

    /// Two substitutions have the same image.
    #[error("{image} is the substitute of two bundles")]
    RepeatedSubstitute { image: String },

    /// Two substitutions have the same base.
    #[error("{base} has two substitutes; make the first the base of the second")]
    RepeatedBase { base: String },

    /// A substitution's base is not in the package of its image.
    #[error("the base of {image} is {base:?}, which is no bundle of {package}")]
    UnknownBase {
        image: String,
        base: String,
        package: String,
    },

    /// A substitution's base has no `olm.package` property with a semantic version.
    #[error("{base} states no version")]
    BaseWithoutVersion { base: String },

    /// A substitute would be no upgrade from its base.
    #[error("{image} must have a higher version or release than its base, {base}")]
    SubstituteNotHigher { image: String, base: String },
}
