//! Pulls from and pushes to a registry, as podman and skopeo do.
//!
//! `conf` says which servers have an image. A `Session` logs in to one of them, over a `Transport`.
//! This file makes the requests of the distribution API, and repeats one whose failure may pass.

mod conf;
mod credentials;
mod error;
mod session;
mod transport;
mod trust;

use std::{
    collections::BTreeMap,
    io::{Seek, Write},
    time::Duration,
};

use http::{Method, StatusCode, header};
use oci_spec::{distribution::Reference, image::Digest};

use self::{
    conf::Conf,
    session::{Purpose, Session},
    transport::{Request, Response},
};
pub use self::{conf::ConfError, error::RegistryError};
use super::{
    Built, Error, Options,
    blob::{self, Blob, MAX_JSON_BYTES},
};

/// The OCI manifest and index, and Docker's counterparts, which have the same fields.
const ACCEPTED_MANIFESTS: &str = "application/vnd.oci.image.manifest.v1+json, \
    application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, \
    application/vnd.docker.distribution.manifest.list.v2+json";
/// The pauses before a request is repeated, unless the registry asks for longer ones.
const PAUSES: [Duration; 3] = [
    Duration::from_millis(250),
    Duration::from_millis(500),
    Duration::from_secs(1),
];
/// If a registry asks for a longer pause, the user is told so at once.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const MIB: u64 = 1 << 20;

/// A client for one image reference. Its methods block, so they must not be called from async code.
pub struct Registry {
    /// One for each server that may have the image, in the order in which they are asked.
    sessions: Vec<Session>,
    /// The place of the session that has answered last. It is asked first for the image's parts.
    latest: usize,
    /// The registry has answered a HEAD request without a digest, so those are a waste.
    needs_get: bool,
    options: Options,
}

impl Registry {
    /// Reads settings and certificates, but makes no request yet.
    pub fn to_pull(reference: &Reference, options: &Options) -> Result<Self, Error> {
        Self::new(reference, Purpose::Pull, options)
    }

    fn new(reference: &Reference, purpose: Purpose, options: &Options) -> Result<Self, Error> {
        let conf = Conf::read()?;
        let endpoints = match purpose {
            Purpose::Pull => conf.to_pull(reference)?,
            Purpose::Push => vec![conf.to_push(reference)?],
        };
        let session = |endpoint| Session::new(endpoint, purpose, &conf.helpers, options);
        Ok(Self {
            sessions: endpoints
                .into_iter()
                .map(session)
                .collect::<Result<_, _>>()?,
            latest: 0,
            needs_get: false,
            options: options.clone(),
        })
    }

    /// The digest that the tag stands for now. Registries do not count this request as a pull.
    pub fn tagged_digest(&mut self) -> Result<String, Error> {
        if !self.needs_get {
            self.latest = 0;
            let response = self.retry(|session| ask_for_manifest(session, Method::HEAD, None))?;
            match transport::header_text(&response, "docker-content-digest") {
                Some(digest) if digest.starts_with("sha256:") => return Ok(digest.to_owned()),
                _ => self.needs_get = true,
            }
        }
        Ok(blob::digest_of(&self.manifest(None)?).to_string())
    }

    /// Fetches the manifest with this digest, or else the one that the tag stands for.
    pub fn manifest(&mut self, digest: Option<&Digest>) -> Result<Vec<u8>, Error> {
        if digest.is_none() {
            self.latest = 0;
        }
        let manifest = self.retry(|session| {
            let response = ask_for_manifest(session, Method::GET, digest)?;
            let stated = transport::header_text(&response, "docker-content-digest");
            let stated = stated.filter(|text| text.starts_with("sha256:"));
            let expected = digest.map(Digest::as_ref).or(stated).map(str::to_owned);
            let bytes = session.read(response, MAX_JSON_BYTES)?;
            // The digest of a manifest in Docker's first format leaves out its signatures.
            let is_signed = memchr::memmem::find(&bytes, b"\"fsLayers\"").is_some();
            let is_wrong = |expected: String| expected != blob::digest_of(&bytes).as_ref();
            if expected.is_some_and(is_wrong) && (digest.is_some() || !is_signed) {
                return Err(session.unusable("corrupt: the manifest has another digest"));
            }
            Ok(bytes)
        })?;
        // A mirror's tag may lag behind the registry's, so the user has to know who answered.
        let session = &self.sessions[self.latest];
        if let Some(report) = &self.options.report
            && session.is_mirror
            && digest.is_none()
        {
            report(format!("Pulling from the mirror {}", session.reference));
        }
        Ok(manifest)
    }

    /// Writes a blob to `file`, and checks its digest. If its `size` is not known, it may have `limit` bytes.
    pub fn download(
        &mut self,
        digest: &Digest,
        size: Option<u64>,
        limit: u64,
        mut file: &std::fs::File,
    ) -> Result<(), Error> {
        self.report("Pulling", digest, size.unwrap_or(0));
        let outcome = self.retry(|session| {
            let mut request = session.request(Method::GET, &format!("blobs/{digest}"))?;
            let response = session.send(&mut request)?;
            file.set_len(0)?;
            file.rewind()?;
            let mut hashing = blob::Hashing::new(file);
            // Tools state sizes that are slightly off. The limit only keeps a registry from filling the disk.
            let limit = size.map_or(limit, |size| size.saturating_add(MIB));
            session.read_with(response, limit, |bytes| hashing.write_all(bytes))?;
            match hashing.finish().1 == *digest {
                true => Ok(()),
                false => Err(session.unusable("corrupt: its content has another digest")),
            }
        });
        outcome.map_err(|cause| Error::Download {
            digest: digest.clone(),
            cause: Box::new(cause),
        })
    }

    /// Pushes what the repository lacks. The tag moves last, so a push that is cut off changes nothing.
    pub fn push(reference: &Reference, image: &Built, options: &Options) -> Result<(), Error> {
        let tag = reference.tag().filter(|_| reference.digest().is_none());
        let tag = tag.ok_or(Error::PushToDigest)?;
        let mut registry = Self::new(reference, Purpose::Push, options)?;
        for blob in &image.blobs {
            if !registry.retry(|session| has_blob(session, blob))? {
                registry.report("Pushing", &blob.digest, blob.size);
                registry.retry(|session| upload(session, blob))?;
            }
        }
        let children = image.children.iter();
        let children = children.map(|child| (child.digest.as_ref(), child));
        for (name, manifest) in children.chain([(tag, &image.top)]) {
            registry.retry(|session| {
                let request = session.request(Method::PUT, &format!("manifests/{name}"))?;
                session.send(&mut request.body(manifest.clone(), manifest.media_type.as_ref()))
            })?;
        }
        Ok(())
    }

    /// Runs `request` on each session until one succeeds, and then again on those whose failure may pass.
    fn retry<T>(
        &mut self,
        mut request: impl FnMut(&mut Session) -> Result<T, RegistryError>,
    ) -> Result<T, RegistryError> {
        let count = self.sessions.len();
        let mut hopeful = Vec::from_iter((self.latest..count).chain(0..self.latest));
        let mut errors = BTreeMap::new();
        let mut pauses = PAUSES.into_iter().filter(|_| !self.options.tries_once);
        loop {
            let mut asked_for = Duration::ZERO;
            for place in std::mem::take(&mut hopeful) {
                let error = match request(&mut self.sessions[place]) {
                    Ok(answer) => {
                        self.latest = place;
                        self.warn_of_passed_over(errors);
                        return Ok(answer);
                    }
                    Err(error @ RegistryError::Io(_)) => return Err(error),
                    Err(error) => error,
                };
                // Silence takes long, so it is given one more chance and not three.
                let is_silent = |error: &_| matches!(error, RegistryError::Silent { .. });
                let is_dead = is_silent(&error) && errors.get(&place).is_some_and(is_silent);
                let pause = error.retry_after().unwrap_or_default();
                if error.is_transient() && !is_dead && pause <= LONGEST_PAUSE {
                    hopeful.push(place);
                    asked_for = asked_for.max(pause);
                }
                errors.insert(place, error);
            }
            match pauses.next().filter(|_| !hopeful.is_empty()) {
                Some(pause) => std::thread::sleep(pause.max(asked_for)),
                None => break,
            }
        }
        let named = |(place, error)| self.naming_mirror(place, error);
        let mut errors = Vec::from_iter(errors.into_iter().map(named));
        Err(match errors.len() {
            1 => errors.remove(0),
            _ => RegistryError::Everywhere(errors),
        })
    }

    fn naming_mirror(&self, place: usize, error: RegistryError) -> RegistryError {
        match self.sessions[place].is_mirror {
            true => RegistryError::OfMirror(error.into()),
            false => error,
        }
    }

    /// A mirror may well lack an image. Any other failure of one must not go unseen.
    fn warn_of_passed_over(&self, errors: BTreeMap<usize, RegistryError>) {
        for (place, error) in errors {
            let is_lacking = matches!(error, RegistryError::NotFound { .. });
            if let Some(warn) = &self.options.warn
                && place != self.latest
                && self.sessions[place].is_mirror
                && !is_lacking
            {
                warn(format!("a mirror is passed over: {error}"));
            }
        }
    }

    /// Tells of a transfer, unless it is small enough to be over at once.
    fn report(&self, verb: &str, digest: &Digest, size: u64) {
        if let Some(report) = &self.options.report
            && size >= MIB
        {
            let digest: &str = digest.as_ref();
            let repository = self.sessions[self.latest].reference.repository();
            let mebibytes = size / MIB;
            report(format!(
                "{verb} {digest:.19} of {repository} ({mebibytes} MiB)"
            ));
        }
    }
}

fn is_not_found(error: &RegistryError) -> bool {
    matches!(error, RegistryError::Status { status, .. } if *status == StatusCode::NOT_FOUND)
}

fn ask_for_manifest(
    session: &mut Session,
    method: Method,
    digest: Option<&Digest>,
) -> Result<Response, RegistryError> {
    let name = digest.map(Digest::as_ref).or(session.reference.tag());
    let name = name.unwrap_or("latest").to_owned();
    let request = session.request(method, &format!("manifests/{name}"))?;
    let sign = if digest.is_some() { '@' } else { ':' };
    match session.send(&mut request.header(header::ACCEPT, ACCEPTED_MANIFESTS)) {
        Err(error) if is_not_found(&error) => Err(RegistryError::NotFound {
            host: session.reference.registry().to_owned(),
            name: format!("{}{sign}{name}", session.reference.repository()),
        }),
        outcome => outcome,
    }
}

fn has_blob(session: &mut Session, blob: &Blob) -> Result<bool, RegistryError> {
    let mut request = session.request(Method::HEAD, &format!("blobs/{}", blob.digest))?;
    match session.send(&mut request) {
        Err(error) if is_not_found(&error) => Ok(false),
        // An answer to HEAD has no body. The upload will be refused too, and with the reason.
        Err(RegistryError::Denied { .. }) => Ok(false),
        outcome => outcome.map(|_| true),
    }
}

/// Only the answer that opens the upload has to have a `Location`. ECR leaves it out of the others.
fn upload(session: &mut Session, blob: &Blob) -> Result<(), RegistryError> {
    let mut opening = session.request(Method::POST, "blobs/uploads/")?;
    let response = session.send(&mut opening)?;
    let Some(mut url) = transport::location(&response, &opening.url) else {
        return Err(session.unusable("without the Location to upload to"));
    };
    url.query_pairs_mut()
        .append_pair("digest", blob.digest.as_ref());
    let request = Request::new(Method::PUT, url);
    session.send(&mut request.body(blob.clone(), "application/octet-stream"))?;
    Ok(())
}
