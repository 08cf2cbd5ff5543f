//! The certificate of the HTTP port. Its files are read again when they change, as they do when
//! cert-manager or OpenShift renews a mounted Secret.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
};

use rustls::{
    ServerConfig,
    sign::{CertifiedKey, SingleCertAndKey},
};
use tokio_rustls::TlsAcceptor;

use crate::{disk::Stamp, tls};

/// It is told of each renewal: whether that is in use now, or else why not.
pub type Renewal = Box<dyn Fn(Result<(), tls::Error>) + Send + Sync>;

pub struct Certificate {
    /// The certificate with its chain, and the key.
    files: [PathBuf; 2],
    current: Mutex<Loaded>,
    tell: Renewal,
}

struct Loaded {
    /// How the files looked just before they were last read, whether or not that succeeded.
    stamps: [Option<Stamp>; 2],
    acceptor: TlsAcceptor,
}

impl Certificate {
    pub fn read(certificate: PathBuf, key: PathBuf, tell: Renewal) -> Result<Self, tls::Error> {
        let files = [certificate, key];
        let loaded = Loaded {
            stamps: stamps_of(&files),
            acceptor: acceptor_for(tls::identity(&files[0], &files[1])?),
        };
        Ok(Self {
            files,
            current: Mutex::new(loaded),
            tell,
        })
    }

    /// For one new connection. While the files do not make a pair, the last good one stays in use.
    pub(super) fn acceptor(&self) -> TlsAcceptor {
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        let stamps = stamps_of(&self.files);
        if stamps != current.stamps {
            current.stamps = stamps;
            let renewed = tls::identity(&self.files[0], &self.files[1]);
            (self.tell)(renewed.map(|identity| current.acceptor = acceptor_for(identity)));
        }
        current.acceptor.clone()
    }
}

fn stamps_of(files: &[PathBuf; 2]) -> [Option<Stamp>; 2] {
    files.each_ref().map(|file| Stamp::of(file))
}

fn acceptor_for(identity: CertifiedKey) -> TlsAcceptor {
    let mut config = ServerConfig::builder_with_provider(tls::provider().into())
        .with_safe_default_protocol_versions()
        .expect("ring has TLS 1.2 and 1.3")
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(SingleCertAndKey::from(identity)));
    config.alpn_protocols = vec![b"http/1.1".to_vec(), b"http/1.0".to_vec()];
    Arc::new(config).into()
}
