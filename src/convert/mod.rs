//! Conversions: to file-based catalogs, from templates and plain manifests, and between API versions.
//!
//! Nothing here reads or writes a file, or knows the servers.

pub mod api_version;
pub mod bundle_files;
mod crd_conversion;
pub mod extension;
pub mod fbc;
mod file_name;
pub mod filter;
pub mod from_plain;
pub mod outlook;
mod rewire;
mod schema;
mod slim;
pub mod subscription;
pub mod template;

pub use self::{file_name::file_name, slim::slim};
