//! The one model of a catalog: packages, channels, bundles and their upgrade graph.
//!
//! Nothing here knows files, SQL, protobuf or the terminal.

pub mod annotation;
mod bundle;
mod catalogs;
pub mod constraint;
pub mod from_csv;
pub mod graph;
pub mod listing;
mod lookup;
pub mod made_csv;
mod overview;
mod package;
pub mod property;
mod query;
mod range;
mod requirement;
pub mod schema;
pub mod search;
pub mod stamp;
mod version;
mod wanted_versions;

pub use self::{
    bundle::{Bundle, MESSAGE_LIMIT, MetadataFile, Payload, oversized_install_plan},
    catalogs::{Catalogs, Member},
    lookup::Miss,
    overview::Overview,
    package::{Channel, CustomBlob, Edge, Entry, Extra, Format, Package},
    property::{Meaning, Property},
    query::{Catalog, QueryError},
    range::{Range, RangeError},
    requirement::{Need, RequiredPackage, Requirement},
    version::{Rank, Version, typed_version},
    wanted_versions::WantedVersions,
};
