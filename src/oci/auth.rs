//! Finds credentials and certificate authorities in the places where docker and podman keep them.

use std::{
    env,
    path::{Path, PathBuf},
};

use docker_credential::{DockerCredential, get_credential_from_reader};
use fs_err as fs;
use oci_client::{
    client::{Certificate, CertificateEncoding},
    secrets::RegistryAuth,
};
use rustls_pki_types::{CertificateDer, pem::PemObject};

use super::Error;

/// `docker login` stores the credentials for Docker Hub under this name.
const DOCKER_HUB_SERVER: &str = "https://index.docker.io/v1/";
/// A registry that hands out refresh tokens takes one as the password of this user.
const REFRESH_TOKEN_USER: &str = "00000000-0000-0000-0000-000000000000";

/// What the user has stored for one registry.
pub struct Credentials {
    pub auth: RegistryAuth,
    /// The file that they came from, unless they are anonymous.
    pub file: Option<PathBuf>,
}

/// The path in an environment variable. An empty variable counts as unset.
pub fn path_variable(name: &str) -> Option<PathBuf> {
    let value = env::var_os(name).filter(|value| !value.is_empty())?;
    Some(value.into())
}

fn under(variable: &str, path: &str) -> Option<PathBuf> {
    Some(path_variable(variable)?.join(path))
}

/// The credentials in the first file that has any for `registry`.
pub fn credentials(registry: &str) -> Credentials {
    let files = [
        path_variable("REGISTRY_AUTH_FILE"),
        under("DOCKER_CONFIG", "config.json"),
        under("XDG_RUNTIME_DIR", "containers/auth.json"),
        under("XDG_CONFIG_HOME", "containers/auth.json"),
        under("HOME", ".config/containers/auth.json"),
        under("HOME", ".docker/config.json"),
    ];
    for file in files.into_iter().flatten() {
        if let Some(auth) = credentials_in(&file, registry) {
            return Credentials {
                auth,
                file: Some(file),
            };
        }
    }
    Credentials {
        auth: RegistryAuth::Anonymous,
        file: None,
    }
}

/// Errors are dropped here, because that of a credential helper quotes its output, which may hold a secret.
fn credentials_in(file: &Path, registry: &str) -> Option<RegistryAuth> {
    let text = fs::read(file).ok()?;
    let look_up = |server| get_credential_from_reader(&text[..], server).ok();
    let mut found = look_up(registry);
    if found.is_none() && registry == "docker.io" {
        found = look_up(DOCKER_HUB_SERVER);
    }
    Some(match found? {
        DockerCredential::UsernamePassword(user, password) => RegistryAuth::Basic(user, password),
        DockerCredential::IdentityToken(token) => {
            RegistryAuth::Basic(REFRESH_TOKEN_USER.to_owned(), token)
        }
    })
}

/// The authorities to trust besides the system's: those in `certs.d` for `registry`, and those in `ca_file`.
pub fn authorities(registry: &str, ca_file: Option<&Path>) -> Result<Vec<Certificate>, Error> {
    let folders = [
        under("HOME", ".config/containers/certs.d"),
        Some("/etc/containers/certs.d".into()),
        Some("/etc/docker/certs.d".into()),
    ];
    let mut files = Vec::new();
    for folder in folders.into_iter().flatten() {
        let Ok(entries) = fs::read_dir(folder.join(registry)) else {
            continue;
        };
        let paths = entries.flatten().map(|entry| entry.path());
        files.extend(paths.filter(|path| path.extension().is_some_and(|end| end == "crt")));
    }
    files.extend(ca_file.map(Path::to_owned));

    let mut certificates = Vec::new();
    for file in files {
        certificates.extend(certificates_in(&file)?);
    }
    Ok(certificates)
}

fn certificates_in(file: &Path) -> Result<Vec<Certificate>, Error> {
    let text = fs::read(file)?;
    let mut certificates = Vec::new();
    for section in CertificateDer::pem_slice_iter(&text) {
        let der = section.map_err(|cause| Error::InvalidPem {
            file: file.to_owned(),
            cause,
        })?;
        certificates.push(Certificate {
            encoding: CertificateEncoding::Der,
            data: der.to_vec(),
        });
    }
    if certificates.is_empty() {
        return Err(Error::NoCertificate(file.to_owned()));
    }
    Ok(certificates)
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
            "A comment.\n".to_owned(),
            section("CERTIFICATE", "b25l"),
            section("PUBLIC KEY", "a2V5"),
            section("CERTIFICATE", "dHdv"),
        ];
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(file.path(), text.concat()).unwrap();

        let certificates = certificates_in(file.path()).unwrap();
        let contents: Vec<&[u8]> = certificates.iter().map(|found| &found.data[..]).collect();
        assert_eq!(contents, [b"one", b"two"]);
    }
}
