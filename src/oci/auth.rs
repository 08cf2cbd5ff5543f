//! Credentials and certificate authorities, from where docker and podman keep them.

use std::{env, fs, path::PathBuf};

use anyhow::Context;
use docker_credential::{DockerCredential, get_credential_from_reader};
use oci_client::{
    Reference,
    client::{Certificate, CertificateEncoding},
    secrets::RegistryAuth,
};

fn under(variable: &str, path: &str) -> Option<PathBuf> {
    let base = PathBuf::from(env::var_os(variable).filter(|base| !base.is_empty())?);
    Some(if path.is_empty() {
        base
    } else {
        base.join(path)
    })
}

/// The credentials, and the file that holds them. A helper's output is never shown: it may hold a secret.
pub fn credentials(reference: &Reference) -> (RegistryAuth, Option<PathBuf>) {
    let files = [
        under("REGISTRY_AUTH_FILE", ""),
        under("DOCKER_CONFIG", "config.json"),
        under("XDG_RUNTIME_DIR", "containers/auth.json"),
        under("XDG_CONFIG_HOME", "containers/auth.json"),
        under("HOME", ".config/containers/auth.json"),
        under("HOME", ".docker/config.json"),
    ];
    let registry = reference.registry();
    let servers = [registry]
        .into_iter()
        .chain((registry == "docker.io").then_some("https://index.docker.io/v1/"));
    for file in files.into_iter().flatten() {
        let Ok(text) = fs::read(&file) else { continue };
        let (user, password) = match servers
            .clone()
            .find_map(|server| get_credential_from_reader(&text[..], server).ok())
        {
            Some(DockerCredential::UsernamePassword(user, password)) => (user, password),
            // The user name that registries with refresh tokens take for one.
            Some(DockerCredential::IdentityToken(token)) => {
                ("00000000-0000-0000-0000-000000000000".to_owned(), token)
            }
            None => continue,
        };
        return (RegistryAuth::Basic(user, password), Some(file));
    }
    (RegistryAuth::Anonymous, None)
}

/// Those beyond the system's own.
pub fn authorities(registry: &str, named: Option<&PathBuf>) -> anyhow::Result<Vec<Certificate>> {
    let folders = [
        under("HOME", ".config/containers/certs.d"),
        Some("/etc/containers/certs.d".into()),
        Some("/etc/docker/certs.d".into()),
    ];
    let entries = folders.into_iter().flatten().flat_map(|folder| {
        fs::read_dir(folder.join(registry))
            .into_iter()
            .flatten()
            .flatten()
    });
    let files = entries
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "crt"));
    let mut certificates = Vec::new();
    for file in files.chain(named.cloned()) {
        const END: &str = "-----END CERTIFICATE-----";
        let text =
            fs::read_to_string(&file).with_context(|| format!("cannot read {}", file.display()))?;
        anyhow::ensure!(
            text.contains(END),
            "{} holds no PEM certificate",
            file.display()
        );
        let each = text.split_inclusive(END).filter(|part| part.ends_with(END));
        certificates.extend(each.map(|part| Certificate {
            encoding: CertificateEncoding::Pem,
            data: part.into(),
        }));
    }
    Ok(certificates)
}
