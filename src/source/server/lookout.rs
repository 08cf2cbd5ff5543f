//! Finds out with one call whether the catalog of a running server has changed.
//!
//! olmcat states the digest of its catalog. Any other server is asked for its listing, which lacks
//! default channels, deprecations and some manifests. opm changes those only by starting again, so the
//! connection is kept, and a new one counts as a change.

use std::time::Duration;

use prost::Message;
use tonic::transport::Channel as Connection;

use super::{CONNECT_TIMEOUT, CallError, Error, answer_within, client_of};
use crate::{
    api::{self, RegistryClient},
    runtime::Runtime,
};

type Client = RegistryClient<Connection>;

#[derive(Default)]
pub struct Lookout {
    /// The connection to a server that states no digest, and the runtime that it lives in.
    kept: Option<(Client, Runtime)>,
    connections: u64,
}

impl Lookout {
    /// A text that changes when the catalog does.
    pub fn revision(&mut self, address: &str, silence: Duration) -> Result<String, Error> {
        if let Some((mut client, runtime)) = self.kept.take()
            && let Ok(listing) = runtime.block_on(hash_of_listing(&mut client, silence))
        {
            self.kept = Some((client, runtime));
            return Ok(format!("{} {listing}", self.connections));
        }
        let failed = |cause| Error::NoListing {
            address: address.to_owned(),
            cause,
        };
        let runtime = Runtime::new()?;
        let connection = api::connect_once(address, CONNECT_TIMEOUT.min(silence));
        let mut client = client_of(runtime.block_on(connection)?);
        let stated = runtime.block_on(stated_digest(&mut client, silence));
        if let Ok(Some(digest)) = stated {
            return Ok(digest);
        }
        if let Err(cause @ CallError::TimedOut(_)) = stated {
            return Err(failed(cause));
        }
        let listing = runtime.block_on(hash_of_listing(&mut client, silence));
        let listing = listing.map_err(failed)?;
        self.kept = Some((client, runtime));
        self.connections += 1;
        Ok(format!("{} {listing}", self.connections))
    }
}

async fn stated_digest(
    client: &mut Client,
    silence: Duration,
) -> Result<Option<String>, CallError> {
    let call = client.list_packages(api::ListPackageRequest {});
    let (headers, mut names, _) = answer_within(silence, call).await?.into_parts();
    // The call is read to its end, so that the server does not count it as cancelled.
    while answer_within(silence, names.message()).await?.is_some() {}
    let digest = headers.get(api::DIGEST_HEADER);
    Ok(digest.and_then(|value| Some(value.to_str().ok()?.to_owned())))
}

/// The hash does not depend on the order of the bundles, which some servers leave to chance.
async fn hash_of_listing(
    client: &mut Client,
    silence: Duration,
) -> Result<blake3::Hash, CallError> {
    let call = client.list_bundles(api::ListBundlesRequest {});
    let mut listing = answer_within(silence, call).await?.into_inner();
    let mut hashes = Vec::new();
    while let Some(bundle) = answer_within(silence, listing.message()).await? {
        hashes.push(*blake3::hash(&bundle.encode_to_vec()).as_bytes());
    }
    hashes.sort_unstable();
    Ok(blake3::hash(hashes.as_flattened()))
}
