//! Pulls, builds and pushes container images, with no daemon.
//!
//! A [`Location`] says where an image is, and a [`Remote`] reads it there, through the [`Cache`]. A pulled
//! [`Image`] is unpacked into [`Files`]. A new image starts as a [`Draft`] for each platform, and is
//! [`Built`] before its [`push`].
//!
//! Nothing here knows about catalogs.

mod binary;
mod blob;
mod build;
mod cache;
mod config;
mod docker_archive;
mod error;
mod files;
mod layer;
mod layout;
mod location;
mod options;
mod overlay;
mod registry;
mod remote;
mod views;

pub use self::{
    binary::{Binary, BinaryError},
    build::{Built, Draft},
    cache::{Cache, Lease},
    config::{Config, Platform},
    error::Error,
    files::Files,
    layer::{Layer, LayerWriter},
    location::{Location, LocationError},
    options::{Hosts, Options, Report},
    remote::{Image, Remote, push},
    views::ConfigSummary,
};
