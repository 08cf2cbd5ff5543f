//! Reads the request of a registry call, and turns it into a query of the index.

use std::time::Duration;

use http::{HeaderValue, Request};
use hyper::body::Incoming;
use prost::Message;
use tonic::{
    Status, Streaming,
    codec::{Codec, CompressionEncoding},
    metadata::MetadataValue,
};
use tonic_prost::ProstCodec;

use crate::{api, catalog::schema, index::Query, kube::Gvk};

/// A real request holds only a few names.
pub const MAX_REQUEST_BYTES: usize = 64 << 10;
const REQUEST_DEADLINE: Duration = Duration::from_secs(30);

/// `rpc` is the name of one of the registry's methods. An `Err` is the status that ends the call.
pub async fn read_query(rpc: &str, request: Request<Incoming>) -> Result<Query, Status> {
    let query = match rpc {
        "ListPackages" => {
            read_message::<api::ListPackageRequest>(request).await?;
            Query::Packages
        }
        "ListBundles" => {
            read_message::<api::ListBundlesRequest>(request).await?;
            Query::Bundles(String::new(), 0)
        }
        "GetPackage" => {
            let message: api::GetPackageRequest = read_message(request).await?;
            Query::Package(message.name)
        }
        "GetBundle" => {
            let message: api::GetBundleRequest = read_message(request).await?;
            Query::Bundle {
                package: message.pkg_name,
                channel: message.channel_name,
                name: message.csv_name,
            }
        }
        "GetBundleForChannel" => {
            let message: api::GetBundleInChannelRequest = read_message(request).await?;
            Query::Head {
                package: message.pkg_name,
                channel: message.channel_name,
            }
        }
        "GetBundleThatReplaces" => {
            let message: api::GetReplacementRequest = read_message(request).await?;
            Query::Successor {
                package: message.pkg_name,
                channel: message.channel_name,
                older: message.csv_name,
            }
        }
        "GetChannelEntriesThatReplace" => {
            let message: api::GetAllReplacementsRequest = read_message(request).await?;
            Query::Successors(message.csv_name)
        }
        "GetChannelEntriesThatProvide" => Query::Providers(read_api(request).await?),
        "GetLatestChannelEntriesThatProvide" => Query::LatestProviders(read_api(request).await?),
        "GetDefaultBundleThatProvides" => Query::DefaultProvider(read_api(request).await?),
        // The only other method is ExperimentalListPackageCustomSchemas.
        _ => read_custom_query(request).await?,
    };
    Ok(query)
}

/// Reads the body of a request, which must be exactly one message.
async fn read_message<T: Message + Default + 'static>(
    request: Request<Incoming>,
) -> Result<T, Status> {
    let decoder = ProstCodec::<(), T>::default().decoder();
    let compression = compression_of(&request)?;
    let body = request.into_body();
    let mut messages = Streaming::new_request(decoder, body, compression, Some(MAX_REQUEST_BYTES));
    let read_to_end = async {
        let first = messages.message().await?;
        // Answering before the request has ended would reset the stream.
        let second = messages.message().await?;
        match (first, second) {
            (Some(message), None) => Ok(message),
            _ => Err(Status::invalid_argument(
                "this call takes exactly one message",
            )),
        }
    };
    match tokio::time::timeout(REQUEST_DEADLINE, read_to_end).await {
        Ok(outcome) => outcome,
        Err(_) => Err(Status::deadline_exceeded("the request did not arrive")),
    }
}

/// Answers are never compressed, which gRPC allows whatever the request was.
fn compression_of(request: &Request<Incoming>) -> Result<Option<CompressionEncoding>, Status> {
    match request
        .headers()
        .get("grpc-encoding")
        .map(HeaderValue::as_bytes)
    {
        None | Some(b"identity") => Ok(None),
        Some(b"gzip") => Ok(Some(CompressionEncoding::Gzip)),
        Some(_) => {
            let mut refusal = Status::unimplemented("a request may be compressed only with gzip");
            let accepted = MetadataValue::from_static("identity,gzip");
            refusal
                .metadata_mut()
                .insert("grpc-accept-encoding", accepted);
            Err(refusal)
        }
    }
}

/// Reads any of the three requests for providers, which all have the fields of a GroupVersionKind.
async fn read_api(request: Request<Incoming>) -> Result<Gvk, Status> {
    let message: api::GroupVersionKind = read_message(request).await?;
    Ok(Gvk {
        group: message.group,
        version: message.version,
        kind: message.kind,
    })
}

async fn read_custom_query(request: Request<Incoming>) -> Result<Query, Status> {
    let acknowledgement = request.headers().get("x-acknowledge-experimental");
    let is_acknowledged = acknowledgement.is_some_and(|value| value == "true");
    let message: api::ExperimentalListPackageCustomSchemasRequest = read_message(request).await?;
    if !is_acknowledged {
        // A client that does not send that header gets an empty answer, and no error.
        return Err(Status::ok(""));
    }
    let package = message.package_name;
    let is_valid_package = package.is_empty() || schema::is_valid_key(&package);
    if !schema::is_valid_key(&message.schema) || !is_valid_package {
        return Err(Status::invalid_argument(
            "schema is required, and it and packageName hold only letters, digits, `.`, `_` and `-`",
        ));
    }
    Ok(Query::Custom {
        schema: message.schema,
        package,
    })
}
