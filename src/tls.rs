//! Reads certificates and keys from PEM files, for the clients of registries and for the HTTP port.

use std::{
    io,
    path::{Path, PathBuf},
};

use rustls::{InconsistentKeys, crypto::CryptoProvider, sign::CertifiedKey};
use rustls_pki_types::{
    CertificateDer, PrivateKeyDer,
    pem::{self, PemObject},
};

/// No message quotes a file, since that may hold a key.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The cause names the file.
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("{} is not valid PEM: it is cut short, or its base64 is damaged", .0.display())]
    InvalidPem(PathBuf),
    #[error("{} holds no PEM certificate", .0.display())]
    NoCertificate(PathBuf),
    #[error("{} holds a key, and no certificate; the two files may be swapped", .0.display())]
    KeyForCertificate(PathBuf),
    #[error("{} holds no PEM private key, or only an encrypted one", .0.display())]
    NoKey(PathBuf),
    #[error("the key in {} is of no known kind; use RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519", .0.display())]
    UnsupportedKey(PathBuf),
    #[error("the key in {} is not that of the first certificate in {}", .key.display(), .certificate.display())]
    WrongKey { certificate: PathBuf, key: PathBuf },
}

/// Gives the cryptography that TLS uses.
#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but builds with only a C compiler"
)]
pub fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

fn sections<T: PemObject>(file: &Path) -> Result<Vec<T>, Error> {
    let bytes = fs_err::read(file)?;
    // A byte-order mark would hide the first section from the parser, and raise no error.
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let all: Result<_, pem::Error> = T::pem_slice_iter(text).collect();
    all.map_err(|_| Error::InvalidPem(file.to_owned()))
}

/// The certificates in `file`, of which there is at least one.
pub fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    match sections(file)? {
        all if !all.is_empty() => Ok(all),
        _ if sections::<PrivateKeyDer>(file)?.is_empty() => Err(Error::NoCertificate(file.into())),
        _ => Err(Error::KeyForCertificate(file.into())),
    }
}

/// A certificate, followed by its chain, and the key that goes with it.
pub fn identity(certificate: &Path, key: &Path) -> Result<CertifiedKey, Error> {
    let chain = certificates(certificate)?;
    let private = sections::<PrivateKeyDer>(key)?.into_iter().next();
    let private = private.ok_or_else(|| Error::NoKey(key.to_owned()))?;
    let signer = provider().key_provider.load_private_key(private);
    let signer = signer.map_err(|_| Error::UnsupportedKey(key.to_owned()))?;
    let identity = CertifiedKey::new(chain, signer);
    // Any other error is about a certificate that rustls cannot parse and a peer may still take, such
    // as the version 1 that `openssl x509 -req` makes.
    if identity.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
        return Err(Error::WrongKey {
            certificate: certificate.to_owned(),
            key: key.to_owned(),
        });
    }
    Ok(identity)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pem_file_gives_each_certificate_and_nothing_else() {
        let section = |kind: &str, base64: &str| {
            format!("-----BEGIN {kind}-----\r\n{base64}\r\n-----END {kind}-----\r\n")
        };
        let text = [
            "\u{feff}".to_owned(),
            section("CERTIFICATE", "b25l"),
            "A comment.\n".to_owned(),
            section("PUBLIC KEY", "a2V5"),
            section("CERTIFICATE", "dHdv"),
        ];
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(file.path(), text.concat()).unwrap();

        let found = certificates(file.path()).unwrap();
        let contents: Vec<&[u8]> = found.iter().map(|one| &one[..]).collect();
        assert_eq!(contents, [b"one", b"two"]);
    }
}
