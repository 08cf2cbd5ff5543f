//! The one model: packages, channels, bundles, their upgrade graph, and findings about them.
//!
//! Nothing here knows files, SQL, protobuf or the terminal.

pub mod annotation;
mod bundle;
mod code;
pub mod crd;
pub mod csv;
pub mod diff;
mod dns;
mod finding;
mod fold;
pub mod graph;
mod json;
pub mod kinds;
pub mod kube;
mod lookup;
pub mod made_csv;
mod origin;
mod overview;
mod package;
pub mod property;
mod range;
pub mod schema;
pub mod suggest;
mod version;

pub use bundle::{Bundle, MESSAGE_LIMIT, Manifest, RelatedImage};
pub use code::Code;
pub use dns::{is_dns_label, is_dns_subdomain};
pub use finding::{Excerpt, Finding, Need, Severity};
pub use fold::{Folded, fold};
pub use json::{Json, ValueExt};
pub use lookup::Miss;
pub use origin::{Origin, Span, pointer_segment};
pub use overview::Overview;
pub use package::{Channel, CustomBlob, Edge, Entry, Extra, Format, Icon, Package};
pub use property::{Gvk, Property, Requirement};
pub use range::Range;
pub use version::{Rank, Version, typed_version};
