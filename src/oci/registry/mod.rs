//! Pulls from and pushes to one repository of a registry, and repeats a request whose failure may pass.

mod error;

use std::{
    io::{self, Read, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use backon::{BlockingRetryable, ExponentialBuilder};
use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use http::HeaderValue;
use oci_client::{
    Client, Reference, RegistryOperation,
    client::{ClientConfig, ClientProtocol},
    errors::OciDistributionError as ClientError,
    manifest::{
        IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE,
        OCI_IMAGE_MEDIA_TYPE,
    },
};
use oci_spec::image::Digest;
use tempfile::NamedTempFile;
use tokio::runtime::Runtime;

pub use self::error::RegistryError;
use super::{
    Built, Error, Options, Report,
    auth::{self, Credentials},
    blob::{self, Blob},
    cache,
};

/// The OCI manifest and index, and Docker's counterparts, which have the same fields.
const ACCEPTED_MANIFESTS: [&str; 4] = [
    OCI_IMAGE_MEDIA_TYPE,
    OCI_IMAGE_INDEX_MEDIA_TYPE,
    IMAGE_MANIFEST_MEDIA_TYPE,
    IMAGE_MANIFEST_LIST_MEDIA_TYPE,
];
/// A request is repeated after 250 ms, 500 ms and 1 s.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(250))
    .with_max_times(3);
const MIB: u64 = 1 << 20;

/// A client for one image reference. Its methods block, so they must not be called from async code.
pub struct Registry {
    runtime: Runtime,
    client: Client,
    reference: Reference,
    credentials: Credentials,
    report: Option<Report>,
}

impl Registry {
    /// Looks up credentials and certificates, but makes no request yet.
    pub fn new(reference: Reference, options: &Options) -> Result<Self, Error> {
        crate::runtime::choose_tls();
        let registry = reference.registry();
        let protocol = match options.plain_http {
            true => ClientProtocol::Http,
            false => ClientProtocol::Https,
        };
        let config = ClientConfig {
            protocol,
            extra_root_certificates: auth::authorities(registry, options.ca_file.as_deref())?,
            connect_timeout: Some(Duration::from_secs(15)),
            read_timeout: Some(Duration::from_secs(300)),
            use_monolithic_push: true,
            user_agent: concat!("olmcat/", env!("CARGO_PKG_VERSION")),
            ..ClientConfig::default()
        };
        let client = Client::try_from(config).map_err(|cause| Error::TlsSetup(cause.into()))?;
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        Ok(Self {
            runtime,
            client,
            credentials: auth::credentials(registry),
            reference,
            report: options.report.clone(),
        })
    }

    /// Fetches the manifest with this digest, or else the one that the reference names.
    pub fn manifest(&self, digest: Option<&Digest>) -> Result<Vec<u8>, Error> {
        let reference = match digest {
            Some(digest) => self.reference.clone_with_digest(digest.to_string()),
            None => self.reference.clone(),
        };
        let auth = &self.credentials.auth;
        let (bytes, _) = self.retry(|| {
            self.client
                .pull_manifest_raw(&reference, auth, &ACCEPTED_MANIFESTS)
        })?;
        if let Some(wanted) = reference.digest()
            && wanted != blob::digest_of(&bytes).as_ref()
        {
            return Err(Error::CorruptManifest);
        }
        Ok(bytes.into())
    }

    /// Pulls a blob unless the cache has it, and gives the path of the verified copy there.
    ///
    /// If its `size` is not known, the download ends at `fallback_limit`.
    pub fn blob(
        &self,
        digest: &Digest,
        size: Option<u64>,
        fallback_limit: u64,
    ) -> Result<PathBuf, Error> {
        let folder = cache::blobs()?;
        let place = folder.join(blob::hex_of(digest)?);
        if blob::verify(&place, digest).is_ok() {
            return Ok(place);
        }
        if let Some(size) = size {
            self.report("Pulling", digest, size);
        }
        let limit = size.unwrap_or(fallback_limit);
        let downloaded = self.retry(|| self.download(digest, limit, &folder));
        let file = downloaded.map_err(|cause| Error::Download {
            digest: digest.clone(),
            cause: Box::new(cause),
        })?;
        blob::verify(file.path(), digest)?;
        fs_err::rename(file.path(), &place)?;
        Ok(place)
    }

    /// Writes a blob to a temporary file in `folder`.
    async fn download(
        &self,
        digest: &Digest,
        limit: u64,
        folder: &Path,
    ) -> Result<NamedTempFile, ClientError> {
        let digest: &str = digest.as_ref();
        let mut file = NamedTempFile::new_in(folder)?;
        let mut body = self
            .client
            .pull_blob_stream(&self.reference, digest)
            .await?;
        let mut received = 0;
        while let Some(bytes) = body.stream.try_next().await? {
            // A registry must not fill the disk with more than it announced.
            if received > limit {
                break;
            }
            received += bytes.len() as u64;
            file.write_all(&bytes)?;
        }
        Ok(file)
    }

    /// Pushes what the repository lacks. The tag moves last, so a push that is cut off changes nothing.
    pub fn push(&self, image: &Built) -> Result<(), Error> {
        if self.reference.digest().is_some() {
            return Err(Error::PushToDigest);
        }
        let auth = &self.credentials.auth;
        self.retry(|| {
            self.client
                .auth(&self.reference, auth, RegistryOperation::Push)
        })?;
        for blob in &image.blobs {
            self.push_blob(blob)?;
        }
        for child in &image.children {
            let by_digest = self.reference.clone_with_digest(child.digest.to_string());
            self.push_manifest(&by_digest, child)?;
        }
        self.push_manifest(&self.reference, &image.top)
    }

    fn push_blob(&self, blob: &Blob) -> Result<(), Error> {
        let digest: &str = blob.digest.as_ref();
        if self.retry(|| self.client.blob_exists(&self.reference, digest))? {
            return Ok(());
        }
        self.report("Pushing", &blob.digest, blob.size);
        self.retry(|| async {
            let body = chunks(blob.open()?);
            self.client
                .push_blob_stream(&self.reference, body, digest, Some(blob.size))
                .await
        })?;
        Ok(())
    }

    fn push_manifest(&self, reference: &Reference, manifest: &Blob) -> Result<(), Error> {
        let media_type = HeaderValue::from_str(manifest.media_type.as_ref());
        let media_type = media_type.map_err(io::Error::other)?;
        let mut bytes = Vec::new();
        manifest.open()?.read_to_end(&mut bytes)?;
        self.retry(|| {
            self.client
                .push_manifest_raw(reference, bytes.clone(), media_type.clone())
        })?;
        Ok(())
    }

    /// Runs `request` until it succeeds, fails for good, or has used up its attempts.
    fn retry<T, F>(&self, request: impl Fn() -> F) -> Result<T, RegistryError>
    where
        F: Future<Output = Result<T, ClientError>>,
    {
        let attempt = || self.runtime.block_on(request());
        let outcome = attempt.retry(BACKOFF).when(error::is_transient).call();
        outcome.map_err(|error| {
            let credentials_file = self.credentials.file.as_deref();
            RegistryError::explain(&error, self.reference.registry(), credentials_file)
        })
    }

    /// Tells of a transfer, unless it is small enough to be over at once.
    fn report(&self, verb: &str, digest: &Digest, size: u64) {
        if let Some(report) = &self.report
            && size >= MIB
        {
            let digest: &str = digest.as_ref();
            let repository = self.reference.repository();
            let mebibytes = size / MIB;
            report(format!(
                "{verb} {digest:.19} of {repository} ({mebibytes} MiB)"
            ));
        }
    }
}

/// Turns a reader into the body of a request, with one mebibyte in memory at a time.
fn chunks(mut reader: impl Read) -> impl Stream<Item = Result<Bytes, ClientError>> {
    let next_chunk = move || {
        let mut chunk = Vec::new();
        match reader.by_ref().take(MIB).read_to_end(&mut chunk) {
            Ok(0) => None,
            Ok(_) => Some(Ok(chunk.into())),
            Err(error) => Some(Err(error.into())),
        }
    };
    futures_util::stream::iter(std::iter::from_fn(next_chunk))
}
