//! Tests that drive the real binary, as its users do.

mod bundling;
mod commands;
mod compatibility;
mod faults;
mod formats;
mod http;
mod images;
mod indexing;
mod limits;
mod olm;
mod project;
mod reading;
mod rules;
mod serving;
mod support;
mod watching;

#[allow(dead_code, reason = "generated for the whole API")]
mod api {
    tonic::include_proto!("api");
}
