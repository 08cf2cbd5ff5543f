//! The gRPC port: the registry API, health and reflection.
//!
//! It runs hyper's connections itself, because tonic's server cannot send GOAWAY on demand.

mod cache;
mod call;
mod connection;
mod health;
mod late_frames;
mod replies;
mod request;

use std::{convert::Infallible, sync::Arc};

use tonic::{codec::CompressionEncoding::Gzip, service::Routes};
use tonic_health::pb::health_server::HealthServer;

pub use self::replies::Replies;
use self::{health::Health, request::MAX_REQUEST_BYTES};
use super::{ServeError, Server, accept::accept};
use crate::api;

/// Serves the connections of `listener`. It returns only if it cannot start.
pub async fn serve(
    server: Arc<Server>,
    listener: std::net::TcpListener,
) -> Result<Infallible, ServeError> {
    let standard = standard_services(&server)?;
    accept(listener, &server.connections, |stream, activity| {
        // Subscribing before the connection's task starts means that it misses no change.
        let goaway = server.goaway.subscribe();
        connection::serve(server.clone(), standard.clone(), stream, activity, goaway)
    })
    .await
}

/// Health and reflection, which tonic routes and encodes.
fn standard_services(server: &Arc<Server>) -> Result<Routes, ServeError> {
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(api::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let health = HealthServer::new(Health(server.clone())).accept_compressed(Gzip);
    let reflection_v1 = reflection().build_v1()?.accept_compressed(Gzip);
    let reflection_v1alpha = reflection().build_v1alpha()?.accept_compressed(Gzip);
    let routes = Routes::new(health.max_decoding_message_size(MAX_REQUEST_BYTES))
        .add_service(reflection_v1.max_decoding_message_size(MAX_REQUEST_BYTES))
        .add_service(reflection_v1alpha.max_decoding_message_size(MAX_REQUEST_BYTES));
    Ok(routes.prepare())
}
