//! Tests that drive the real binary, as its users do.

mod admission;
mod bundling;
mod codes;
mod commands;
mod compatibility;
mod developing;
mod doctoring;
mod faults;
mod fixes;
mod formats;
mod http;
mod images;
mod indexing;
mod layers;
mod leftovers;
mod limits;
mod olm;
mod olm_v1;
mod planning;
mod polling;
mod project;
mod reading;
mod releases;
mod reporting;
mod repositories;
mod serving;
mod stuck;
mod subscribing;
mod support;
mod vanishing;
mod watching;
mod writing;
mod wrong_types;

#[allow(dead_code, reason = "generated for the whole API")]
mod api {
    tonic::include_proto!("api");
}
