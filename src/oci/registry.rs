//! One repository of a registry, with retries, and errors in plain words.

use std::{error::Error as _, io::Read, path::PathBuf, time::Duration};

use anyhow::{Context, anyhow, ensure};
use futures_util::TryStreamExt;
use oci_client::{
    Client, Reference, RegistryOperation,
    client::{ClientConfig, ClientProtocol},
    errors::{OciDistributionError as Error, OciErrorCode},
    secrets::RegistryAuth,
};
use tokio::runtime::Runtime;

use super::{
    INDEX, MANIFEST, Options, auth,
    blob::{self, Blob},
    build::Built,
    cache,
};

const ACCEPTED: [&str; 4] = [
    MANIFEST,
    INDEX,
    "application/vnd.docker.distribution.manifest.v2+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
];
const ATTEMPTS: u32 = 4;

pub struct Registry {
    runtime: Runtime,
    client: Client,
    reference: Reference,
    credentials: RegistryAuth,
    credentials_file: Option<PathBuf>,
    options: Options,
}

impl Registry {
    pub fn new(reference: &Reference, options: &Options) -> anyhow::Result<Self> {
        crate::runtime::choose_tls();
        let config = ClientConfig {
            protocol: if options.plain_http {
                ClientProtocol::Http
            } else {
                ClientProtocol::Https
            },
            extra_root_certificates: auth::authorities(
                reference.registry(),
                options.ca_file.as_ref(),
            )?,
            connect_timeout: Some(Duration::from_secs(15)),
            read_timeout: Some(Duration::from_secs(300)),
            use_monolithic_push: true,
            user_agent: concat!("olmcat/", env!("CARGO_PKG_VERSION")),
            ..ClientConfig::default()
        };
        let client = Client::try_from(config)
            .context("cannot set up TLS; are CA certificates installed?")?;
        let (credentials, credentials_file) = auth::credentials(reference);
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        Ok(Self {
            runtime,
            client,
            reference: reference.clone(),
            credentials,
            credentials_file,
            options: options.clone(),
        })
    }

    fn report(&self, verb: &str, digest: &str, size: u64) {
        if let Some(report) = self.options.report.as_ref().filter(|_| size >= 1 << 20) {
            report(format!(
                "{verb} {} of {} ({} MiB)",
                digest.get(..19).unwrap_or(digest),
                self.reference.repository(),
                size >> 20
            ));
        }
    }

    fn retry<T>(&self, call: impl AsyncFn() -> Result<T, Error>) -> anyhow::Result<T> {
        let mut attempt = 1;
        loop {
            match self.runtime.block_on(call()) {
                Err(error) if attempt < ATTEMPTS && may_pass(&error) => {
                    std::thread::sleep(Duration::from_millis(125 << attempt))
                }
                outcome => return outcome.map_err(|error| self.explain(&error)),
            }
            attempt += 1;
        }
    }

    fn explain(&self, error: &Error) -> anyhow::Error {
        let (registry, cause) = (self.reference.registry(), cause(error));
        let has = |codes: &[OciErrorCode]| matches!(error, Error::RegistryError { envelope, .. } if envelope.errors.iter().any(|found| codes.contains(&found.code)));
        let is_refused = matches!(
            error,
            Error::UnauthorizedError { .. } | Error::AuthenticationFailure(_)
        ) || matches!(status(error), Some(401 | 403))
            || has(&[OciErrorCode::Unauthorized, OciErrorCode::Denied]);
        match (error, &self.credentials_file) {
            (_, Some(file)) if is_refused => {
                anyhow!(
                    "{registry} refused the user name and password in {}; log in again",
                    file.display()
                )
            }
            (_, None) if is_refused => {
                anyhow!(
                    "{registry} wants a password, or the repository does not exist; log in with docker or podman"
                )
            }
            _ if has(&[
                OciErrorCode::ManifestUnknown,
                OciErrorCode::NameUnknown,
                OciErrorCode::NotFound,
            ]) =>
            {
                anyhow!("{registry} has no such image or tag")
            }
            (Error::DigestError(_), _) => anyhow!("what {registry} sent is corrupt: {cause}"),
            _ if cause.contains("certificate") => {
                anyhow!("{cause}; for a private authority, add --ca-file")
            }
            _ if cause.contains("corrupt message") => {
                anyhow!("{registry} does not speak TLS; add --plain-http if that is meant")
            }
            _ => anyhow!("{cause}"),
        }
    }

    /// The one that the reference names, or the one with this digest.
    pub fn manifest(&self, digest: Option<&str>) -> anyhow::Result<Vec<u8>> {
        let reference = digest.map_or_else(
            || self.reference.clone(),
            |digest| self.reference.clone_with_digest(digest.to_owned()),
        );
        let (bytes, _) = self.retry(async || {
            self.client
                .pull_manifest_raw(&reference, &self.credentials, &ACCEPTED)
                .await
        })?;
        ensure!(
            reference
                .digest()
                .is_none_or(|digest| digest == blob::digest_of(&bytes)),
            "the manifest is corrupt: it has another digest"
        );
        Ok(bytes.into())
    }

    /// Its verified copy in the cache.
    pub fn blob(&self, digest: &str, size: u64) -> anyhow::Result<PathBuf> {
        let folder = cache::folder("blobs")?;
        let place = folder.join(blob::hex_of(digest)?);
        if blob::verify(&place, digest).is_ok() {
            return Ok(place);
        }
        self.report("Pulling", digest, size);
        let staging = self.retry(async || {
            let (mut staging, mut received) = (tempfile::NamedTempFile::new_in(&folder)?, 0);
            let mut stream = self
                .client
                .pull_blob_stream(&self.reference, digest)
                .await?
                .stream;
            // A registry must not fill the disk with more than it announced.
            while let Some(bytes) = stream.try_next().await?.filter(|_| received <= size) {
                received += bytes.len() as u64;
                std::io::Write::write_all(&mut staging, &bytes)?;
            }
            Ok(staging)
        });
        let staging = staging.with_context(|| format!("{digest} is corrupt or did not arrive"))?;
        blob::verify(staging.path(), digest)?;
        staging.persist(&place)?;
        Ok(place)
    }

    /// The tag moves last, so that a push that is cut off changes nothing.
    pub fn push(&self, image: &Built) -> anyhow::Result<()> {
        ensure!(
            self.reference.digest().is_none(),
            "an image is pushed to a tag, not to a digest"
        );
        self.retry(async || {
            self.client
                .store_auth_if_needed(self.reference.resolve_registry(), &self.credentials)
                .await;
            self.client
                .auth(&self.reference, &self.credentials, RegistryOperation::Push)
                .await
        })?;
        for blob in &image.blobs {
            if !self.retry(async || self.client.blob_exists(&self.reference, &blob.digest).await)? {
                self.report("Pushing", &blob.digest, blob.size);
                self.retry(async || {
                    self.client
                        .push_blob_stream(
                            &self.reference,
                            chunks(blob)?,
                            &blob.digest,
                            Some(blob.size),
                        )
                        .await
                })?;
            }
        }
        let by_digest = image.children.iter().map(|child| {
            (
                self.reference.clone_with_digest(child.digest.clone()),
                child,
            )
        });
        for (reference, manifest) in by_digest.chain([(self.reference.clone(), &image.top)]) {
            let (mut bytes, media_type) = (
                Vec::new(),
                http::HeaderValue::from_str(&manifest.media_type)?,
            );
            manifest.open()?.read_to_end(&mut bytes)?;
            self.retry(async || {
                self.client
                    .push_manifest_raw(&reference, bytes.clone(), media_type.clone())
                    .await
            })?;
        }
        Ok(())
    }
}

fn chunks(
    blob: &Blob,
) -> std::io::Result<impl futures_util::Stream<Item = Result<bytes::Bytes, Error>> + use<>> {
    let mut reader = blob.open()?;
    Ok(futures_util::stream::iter(std::iter::from_fn(move || {
        let mut chunk = Vec::new();
        match reader.by_ref().take(1 << 20).read_to_end(&mut chunk) {
            Ok(0) => None,
            outcome => Some(outcome.map(|_| chunk.into()).map_err(Error::from)),
        }
    })))
}

/// The innermost message. The outer ones quote URLs, which may hold tokens.
fn cause(error: &Error) -> String {
    match error {
        Error::ServerError { code, message, .. } => {
            format!(
                "HTTP {code}: {}",
                &message[..message.floor_char_boundary(200)]
            )
        }
        Error::RequestError(error) if error.is_status() => {
            format!("HTTP {}", error.status().unwrap_or_default())
        }
        Error::RegistryError { envelope, .. } => envelope.to_string(),
        _ => std::iter::successors(error.source(), |error| (*error).source())
            .last()
            .map_or_else(|| error.to_string(), ToString::to_string),
    }
}

fn status(error: &Error) -> Option<u16> {
    match error {
        Error::ServerError { code, .. } => Some(*code),
        Error::RequestError(error) => error.status().map(|status| status.as_u16()),
        _ => None,
    }
}

fn may_pass(error: &Error) -> bool {
    match error {
        _ if status(error).is_some() => matches!(status(error), Some(429 | 500..)),
        Error::RegistryError { envelope, .. } => envelope
            .errors
            .iter()
            .any(|found| found.code == OciErrorCode::Toomanyrequests),
        Error::RequestError(_) | Error::IoError(_) => !["certificate", "corrupt message", "digest"]
            .iter()
            .any(|word| cause(error).contains(word)),
        _ => false,
    }
}
