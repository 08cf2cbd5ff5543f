//! Decides which certificate a registry may show, and which olmcat shows to it.

use std::{
    io,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
};

use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        self, ResolvesClientCert,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    crypto::{self, WebPkiSupportedAlgorithms},
    server::ParsedCertificate,
    sign::CertifiedKey,
};
use rustls_pki_types::{CertificateDer, ServerName, UnixTime};

use crate::{oci::options::settings_folders, tls};

/// Those of `SSL_CERT_FILE` and `SSL_CERT_DIR`, or else the system's. An image may have none.
static SYSTEM_AUTHORITIES: LazyLock<Vec<CertificateDer>> =
    LazyLock::new(|| rustls_native_certs::load_native_certs().certs);

/// The certificates that the user has given for one registry.
pub struct Trust {
    authorities: Vec<CertificateDer<'static>>,
    identities: Vec<Arc<CertifiedKey>>,
}

impl Trust {
    /// Reads `ca_file`, and the folders for `registry` in the `certs.d` of podman and of docker.
    pub fn read(registry: &str, ca_file: Option<&Path>) -> Result<Self, tls::Error> {
        let mut authorities = ca_file.map_or(Ok(Vec::new()), tls::certificates)?;
        let mut identities = Vec::new();
        for file in files_for(registry) {
            let (certificate, key) = (file.with_extension("cert"), file.with_extension("key"));
            let lacks = |missing: &Path| {
                let message = format!(
                    "{} has no {} beside it; a client certificate needs both, and an authority's ends in .crt",
                    file.display(),
                    missing.file_name().unwrap_or_default().display()
                );
                Err(io::Error::other(message).into())
            };
            match file.extension().and_then(|end| end.to_str()) {
                Some("crt") => authorities.extend(tls::certificates(&file)?),
                Some("cert") if !key.exists() => return lacks(&key),
                Some("key") if !certificate.exists() => return lacks(&certificate),
                Some("cert") => identities.push(tls::identity(&certificate, &key)?.into()),
                _ => {}
            }
        }
        Ok(Self {
            authorities,
            identities,
        })
    }

    /// Unless it `verifies`, the client takes any certificate.
    pub fn config(&self, verifies: bool) -> ClientConfig {
        let provider = Arc::new(tls::provider());
        let algorithms = provider.signature_verification_algorithms;
        let mut trusted = Vec::new();
        if verifies {
            trusted.extend(SYSTEM_AUTHORITIES.iter().map(|one| one.as_ref().into()));
            trusted.extend(self.authorities.iter().cloned());
        }
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().cloned());
        let verifier = Verifier {
            verifies,
            trusted,
            roots,
            algorithms,
        };
        ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .expect("ring has TLS 1.2 and 1.3")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_client_cert_resolver(Arc::new(Identities(self.identities.clone())))
    }
}

/// As in podman, a folder that the user may not read is passed over.
fn files_for(registry: &str) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for folder in settings_folders().iter().chain([&"/etc/docker".into()]) {
        let entries = folder.join("certs.d").join(registry).read_dir();
        let entries = entries.into_iter().flatten().flatten();
        let mut paths = Vec::from_iter(entries.map(|entry| entry.path()));
        // A link to a certificate that is not mounted is no fault.
        paths.retain(|path| path.is_file());
        paths.sort();
        files.extend(paths);
    }
    files
}

#[derive(Debug)]
struct Verifier {
    verifies: bool,
    /// The certificates that `roots` were made of.
    trusted: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

/// Whether a certificate is in date, and is refused only for not hanging from an authority as a server's should.
///
/// webpki looks at the dates first. It reports a certificate that is marked as a CA in an error of its own
/// type, which rustls does not export, so that one is known by its name.
fn lacks_only_an_issuer(error: &rustls::Error) -> bool {
    match error {
        rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer) => true,
        error => is_marked_as_ca(error),
    }
}

pub fn is_marked_as_ca(error: &rustls::Error) -> bool {
    format!("{error:?}").contains("CaUsedAsEndEntity")
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.verifies {
            let parsed = ParsedCertificate::try_from(shown)?;
            let (roots, algorithms) = (&self.roots, self.algorithms.all);
            match client::verify_server_cert_signed_by_trust_anchor(
                &parsed, roots, chain, now, algorithms,
            ) {
                // As in Go, a certificate that is itself trusted needs no issuer. `openssl req -x509` makes such.
                Err(error) if lacks_only_an_issuer(&error) && self.trusted.contains(shown) => {}
                outcome => outcome?,
            }
            client::verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        match self.verifies {
            true => crypto::verify_tls12_signature(message, shown, signature, &self.algorithms),
            false => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        match self.verifies {
            true => crypto::verify_tls13_signature(message, shown, signature, &self.algorithms),
            false => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[derive(Debug)]
struct Identities(Vec<Arc<CertifiedKey>>);

impl ResolvesClientCert for Identities {
    /// Prefers a certificate whose chain holds the name of an issuer that the server asks for.
    fn resolve(&self, issuers: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        let names = |certificate: &CertificateDer| {
            let mut asked = issuers.iter();
            asked.any(|issuer| memchr::memmem::find(certificate, issuer).is_some())
        };
        let fitting = self.0.iter().find(|one| one.cert.iter().any(names));
        fitting.or(self.0.first()).cloned()
    }

    fn has_certs(&self) -> bool {
        !self.0.is_empty()
    }
}
