//! Conversions: to file-based catalogs, to and from plain manifests, and between API versions.
//!
//! Nothing here knows the servers.

mod schema;
mod slim;

pub use slim::slim;
