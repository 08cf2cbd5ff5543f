//! Opens a source, and later finds out with one request whether it has changed.

use std::time::{Duration, Instant};

use super::{Error, Options, Root, Spec, discover, image, root::is_pipe, server::Lookout};
use crate::{disk::Stamp, oci::Remote};

/// A registry may ask for a rest of any length, and a server must not go deaf for days.
const LONGEST_REST: Duration = Duration::from_secs(3600);

/// Follows one source.
#[derive(Default)]
pub struct Feed {
    /// What the source was when it was last opened: a digest, a commit, or a hash of some other sign.
    revision: Option<String>,
    /// A client is kept from one look to the next, for its login or its connection.
    registry: Option<Remote>,
    server: Option<Lookout>,
    /// The registry has asked not to be disturbed before then.
    rests_until: Option<Instant>,
}

impl Feed {
    /// Opens the source of `root` again, unless it is as it was when this feed last did so.
    pub fn poll(&mut self, root: &Root, options: &Options) -> Result<Option<Root>, Error> {
        let known = self.revision.as_ref();
        let (revision, root) = match root.spec() {
            Spec::Image(location) => {
                let remote = match &mut self.registry {
                    Some(remote) => Ok(remote),
                    empty => Remote::open(location, &options.registry).map(|new| empty.insert(new)),
                };
                let unpacked = remote.map_err(image::Error::from).and_then(|remote| {
                    let is_same = known.is_some() && Some(&remote.revision()?) == known;
                    (!is_same).then(|| image::unpack(remote)).transpose()
                });
                let unpacked = unpacked.map_err(|cause| {
                    let rest = cause.retry_after().map(|rest| rest.min(LONGEST_REST));
                    self.rests_until = rest.map(|rest| Instant::now() + rest);
                    let label = root.label.clone();
                    Error::Image {
                        label,
                        cause: cause.into(),
                    }
                })?;
                let Some(unpacked) = unpacked else {
                    return Ok(None);
                };
                (
                    unpacked.revision.clone(),
                    Root::of_image(location, unpacked, options),
                )
            }
            Spec::Git(address) => {
                let failed = Error::git(address);
                if known.is_some() && !address.has_moved(options).map_err(failed)? {
                    return Ok(None);
                }
                let fetched = address.unfetched().fetched(options).map_err(failed)?;
                let revision = fetched.revision().to_owned();
                (revision, Root::open(&Spec::Git(fetched), options)?)
            }
            spec => {
                let revision = self.sign_of(root, options)?;
                if self.revision.as_ref() == Some(&revision) {
                    return Ok(None);
                }
                (revision, Root::open(spec, options)?)
            }
        };
        self.revision = Some(revision);
        Ok(Some(root))
    }

    /// A text that changes with a source that is read in place. It is taken before the source is read,
    /// so that a change in between is seen at the next look.
    fn sign_of(&mut self, root: &Root, options: &Options) -> Result<String, Error> {
        match root.spec() {
            Spec::Server(address) => {
                let lookout = self.server.get_or_insert_default();
                Ok(lookout.revision(address, options.registry.silence())?)
            }
            Spec::Path(path) | Spec::Labelled { path, .. }
                if options.polls_files && !is_pipe(path) =>
            {
                let mut hasher = blake3::Hasher::new();
                for file in discover::files(std::slice::from_ref(root)) {
                    hasher.update(format!("{file:?} {:?}", Stamp::of(&file)).as_bytes());
                }
                Ok(hasher.finalize().to_string())
            }
            _ => Ok(String::new()),
        }
    }

    /// The digest or the commit that was fetched last, if the source has such a thing.
    pub fn fetched_revision(&self, root: &Root) -> Option<&str> {
        let has_one = match root.spec() {
            Spec::Image(_) => self.revision.as_ref()?.starts_with("sha256:"),
            other => matches!(other, Spec::Git(_)),
        };
        self.revision.as_deref().filter(|_| has_one)
    }

    /// Makes the next poll open the source, whether or not it has changed.
    pub fn forget(&mut self) {
        self.revision = None;
    }

    /// Whether a poll now would come sooner than the registry has asked for.
    pub fn is_resting(&self) -> bool {
        self.rests_until.is_some_and(|until| Instant::now() < until)
    }

    /// Takes the images that it has passed out of the cache.
    pub fn tidy(&mut self) {
        if let Some(remote) = &mut self.registry {
            remote.cache.discard_unused();
        }
    }
}
