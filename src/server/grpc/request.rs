//! A registry call's request, as a query of the index.

use std::time::Duration;

use http::Request;
use hyper::body::Incoming;
use prost::Message;
use tonic::{Status, Streaming, codec::Codec};
use tonic_prost::ProstCodec;

use crate::{
    api,
    catalog::{Gvk, schema},
    index::Query,
};

/// Requests hold a few names.
pub const MAX_REQUEST_BYTES: usize = 64 << 10;
const REQUEST_DEADLINE: Duration = Duration::from_secs(30);

async fn message<T: Message + Default + 'static>(request: Request<Incoming>) -> Result<T, Status> {
    let decoder = ProstCodec::<(), T>::default().decoder();
    let mut messages =
        Streaming::new_request(decoder, request.into_body(), None, Some(MAX_REQUEST_BYTES));
    let whole = async {
        let first = messages.message().await?;
        // Answering before the request has ended would reset the stream.
        match (first, messages.message().await?) {
            (Some(message), None) => Ok(message),
            _ => Err(Status::invalid_argument(
                "this call takes exactly one message",
            )),
        }
    };
    tokio::time::timeout(REQUEST_DEADLINE, whole)
        .await
        .map_err(|_| Status::deadline_exceeded("the request did not arrive"))?
}

pub async fn query(rpc: &str, request: Request<Incoming>) -> Result<Query, Status> {
    if request
        .headers()
        .get("grpc-encoding")
        .is_some_and(|encoding| encoding != "identity")
    {
        return Err(Status::unimplemented(
            "compressed requests are not supported",
        ));
    }
    Ok(match rpc {
        "ListPackages" => message::<()>(request).await.map(|()| Query::Packages)?,
        "ListBundles" => message::<()>(request)
            .await
            .map(|()| Query::Bundles(String::new(), 0))?,
        "GetPackage" => Query::Package(message::<api::GetPackageRequest>(request).await?.name),
        "GetBundle" => {
            let api::GetBundleRequest {
                pkg_name,
                channel_name,
                csv_name,
            } = message(request).await?;
            Query::Bundle {
                package: pkg_name,
                channel: channel_name,
                name: csv_name,
            }
        }
        "GetBundleForChannel" => {
            let api::GetBundleInChannelRequest {
                pkg_name,
                channel_name,
            } = message(request).await?;
            Query::Head {
                package: pkg_name,
                channel: channel_name,
            }
        }
        "GetBundleThatReplaces" => {
            let api::GetReplacementRequest {
                csv_name,
                pkg_name,
                channel_name,
            } = message(request).await?;
            Query::Successor {
                package: pkg_name,
                channel: channel_name,
                older: csv_name,
            }
        }
        "GetChannelEntriesThatReplace" => Query::Successors(
            message::<api::GetAllReplacementsRequest>(request)
                .await?
                .csv_name,
        ),
        "GetChannelEntriesThatProvide" => Query::Providers(api_asked_for(request).await?),
        "GetLatestChannelEntriesThatProvide" => {
            Query::LatestProviders(api_asked_for(request).await?)
        }
        "GetDefaultBundleThatProvides" => Query::DefaultProvider(api_asked_for(request).await?),
        _ => custom_query(request).await?,
    })
}

/// The three provider requests have the fields of a GroupVersionKind.
async fn api_asked_for(request: Request<Incoming>) -> Result<Gvk, Status> {
    let api::GroupVersionKind {
        group,
        version,
        kind,
        ..
    } = message(request).await?;
    Ok(Gvk {
        group,
        version,
        kind,
    })
}

async fn custom_query(request: Request<Incoming>) -> Result<Query, Status> {
    let is_acknowledged = request
        .headers()
        .get("x-acknowledge-experimental")
        .is_some_and(|value| value == "true");
    let api::ExperimentalListPackageCustomSchemasRequest {
        schema,
        package_name: package,
    } = message(request).await?;
    if !is_acknowledged {
        return Err(Status::ok(""));
    }
    if !schema::is_valid_key(&schema) || !(package.is_empty() || schema::is_valid_key(&package)) {
        return Err(Status::invalid_argument(
            "schema is required, and it and packageName hold only letters, digits, `.`, `_` and `-`",
        ));
    }
    Ok(Query::Custom { schema, package })
}
