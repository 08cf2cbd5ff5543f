//! The one model: packages, channels, bundles, their upgrade graph, and findings about them.
//!
//! Nothing here knows files, SQL, protobuf or the terminal.

mod bundle;
mod code;
pub mod csv;
mod finding;
pub mod graph;
mod json;
pub mod kinds;
pub mod kube;
mod lookup;
pub mod made_csv;
mod origin;
mod package;
pub mod property;
mod range;
pub mod suggest;
mod version;

pub use bundle::{Bundle, Manifest, RelatedImage};
pub use code::Code;
pub use finding::{Excerpt, Finding, Severity};
pub use json::{Json, ValueExt};
pub use lookup::Miss;
pub use origin::{Origin, Span, pointer_segment};
pub use package::{Channel, CustomBlob, Edge, Entry, Extra, Format, Icon, Package};
pub use property::{Gvk, Property, Requirement};
pub use range::Range;
pub use version::{Rank, Version};
