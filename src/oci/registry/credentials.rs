//! Finds credentials in the places where podman and docker keep them.
//!
//! No message here may hold a secret, so none quotes a file or the answer of a helper.

use std::{
    collections::BTreeMap,
    io::{self, Seek, Write},
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use oci_spec::distribution::Reference;
use serde::Deserialize;

use crate::{
    oci::options::{path_variable, under},
    system,
};

/// `docker login` stores the credentials for Docker Hub under this name.
const DOCKER_HUB_SERVER: &str = "https://index.docker.io/v1/";
/// In the list of helpers of `registries.conf`, this name stands for the files.
const THE_FILES: &str = "containers-auth.json";
/// A helper may be waiting for someone to unlock a keyring.
const HELPER_PATIENCE: Duration = Duration::from_secs(120);

pub enum Secret {
    /// The text is `USER:PASSWORD`.
    Password(String),
    /// A lasting token, for which the registry's token service gives short-lived ones.
    IdentityToken(String),
}

/// What the user has stored for one repository.
#[derive(Default)]
pub struct Credentials {
    /// The secret, and the file or the helper that it came from.
    pub found: Option<(Secret, String)>,
    /// Why some place could not be asked. The search goes on, since a public image needs no login.
    pub failures: Vec<String>,
}

/// Tools in Go write `null` for what is empty, so each field is optional.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AuthFile {
    auths: Option<BTreeMap<String, Entry>>,
    cred_helpers: Option<BTreeMap<String, String>>,
    creds_store: Option<String>,
}

#[derive(Deserialize)]
struct Entry {
    auth: Option<String>,
    username: Option<String>,
    password: Option<String>,
    #[serde(alias = "identityToken")]
    identitytoken: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct HelperAnswer {
    username: String,
    secret: String,
}

/// The outcome of asking one place. An error is a sentence for the user.
type Lookup = Result<Option<(Secret, String)>, String>;

impl Credentials {
    /// Takes the first that fit `reference`. `helpers` are those that `registries.conf` names.
    pub fn find(reference: &Reference, helpers: &[String]) -> Self {
        let only_files = [THE_FILES.to_owned()];
        let helpers = if helpers.is_empty() {
            &only_files
        } else {
            helpers
        };
        let mut credentials = Self::default();
        for helper in helpers {
            if helper == THE_FILES {
                for file in files() {
                    credentials.or_else(|| in_file(&file, reference));
                }
            } else {
                credentials.or_else(|| from_helper(helper, reference.registry()));
            }
        }
        credentials
    }

    fn or_else(&mut self, look_up: impl FnOnce() -> Lookup) {
        if self.found.is_none() {
            match look_up() {
                Ok(found) => self.found = found,
                Err(failure) => self.failures.push(failure),
            }
        }
    }
}

fn files() -> Vec<PathBuf> {
    let user = rustix::process::getuid().as_raw();
    let places = [
        path_variable("REGISTRY_AUTH_FILE"),
        under("DOCKER_CONFIG", "config.json"),
        under("XDG_RUNTIME_DIR", "containers/auth.json"),
        // podman logs in here where there is no login session, as under sudo or in CI.
        Some(format!("/run/containers/{user}/auth.json").into()),
        under("XDG_CONFIG_HOME", "containers/auth.json"),
        under("HOME", ".config/containers/auth.json"),
        under("HOME", ".docker/config.json"),
    ];
    let mut files = Vec::new();
    for file in places.into_iter().flatten() {
        if file.exists() && !files.contains(&file) {
            files.push(file);
        }
    }
    files
}

fn in_file(path: &Path, reference: &Reference) -> Lookup {
    let name = path.display();
    let text = fs_err::read_to_string(path).map_err(|error| error.to_string())?;
    let text = text.trim_start_matches('\u{feff}');
    if text.trim().is_empty() {
        return Ok(None);
    }
    let file: AuthFile = serde_json::from_str(text).map_err(|error| {
        let fault = match error.is_data() {
            true => "a value has the wrong type for a file of credentials",
            false => "this is not valid JSON",
        };
        format!("{name}:{}: {fault}", error.line())
    })?;
    let registry = reference.registry();
    let mut helpers = file.cred_helpers.iter().flatten();
    let own_helper = helpers.find(|(key, _)| scope_of(key) == registry);
    if let Some((_, helper)) = own_helper.filter(|(_, helper)| !helper.is_empty()) {
        return from_helper(helper, registry);
    }
    let repository = format!("{registry}/{}/", reference.repository());
    let mut fitting = Vec::from_iter(file.auths.iter().flatten());
    fitting.retain(|(key, _)| repository.starts_with(&format!("{}/", scope_of(key))));
    // The key with the longest path comes first, and a plain name before a URL.
    fitting.sort_by_key(|(key, _)| (std::cmp::Reverse(scope_of(key).len()), key.len()));
    for (key, entry) in fitting {
        let invalid = || format!("{name}: `auth` of {key:?} is not USER:PASSWORD in base64");
        if let Some(secret) = entry.secret().map_err(|()| invalid())? {
            return Ok(Some((secret, name.to_string())));
        }
    }
    match file.creds_store.filter(|store| !store.is_empty()) {
        Some(store) => from_helper(&store, registry),
        None => Ok(None),
    }
}

/// The registry, or the path in one, that a key is for. The path of a URL is only that of the API.
fn scope_of(key: &str) -> String {
    let (host, path) = match key.split_once("://") {
        Some((_, rest)) => (rest.split('/').next().unwrap_or(rest), ""),
        None => key.split_at(key.find('/').unwrap_or(key.len())),
    };
    let is_hub = ["index.docker.io", "registry-1.docker.io"].contains(&host);
    let host = if is_hub { "docker.io" } else { host };
    format!("{host}{}", path.trim_end_matches('/'))
}

impl Entry {
    /// An entry is empty if it only marks a login that a helper keeps.
    fn secret(&self) -> Result<Option<Secret>, ()> {
        let stated = |field: &Option<String>| field.clone().filter(|text| !text.is_empty());
        if let Some(token) = stated(&self.identitytoken) {
            return Ok(Some(Secret::IdentityToken(token)));
        }
        let Some(mut encoded) = stated(&self.auth) else {
            let pair = stated(&self.username).zip(stated(&self.password));
            return Ok(pair.map(|(user, password)| Secret::Password(format!("{user}:{password}"))));
        };
        // `base64` wraps its output, and Go reads over the line breaks.
        encoded.retain(|c| !c.is_ascii_whitespace() && c != '=');
        let login = BASE64_STANDARD_NO_PAD.decode(encoded).map_err(drop)?;
        let login = String::from_utf8(login).map_err(drop)?;
        let is_pair = login.contains(':');
        is_pair.then_some(Some(Secret::Password(login))).ok_or(())
    }
}

fn from_helper(helper: &str, registry: &str) -> Lookup {
    let program = format!("docker-credential-{helper}");
    let failed = |cause| format!("the credential helper {program} failed: {cause}");
    let mut secret = ask_helper(&program, registry).map_err(failed)?;
    if secret.is_none() && registry == "docker.io" {
        secret = ask_helper(&program, DOCKER_HUB_SERVER).map_err(failed)?;
    }
    Ok(secret.map(|secret| (secret, program)))
}

fn ask_helper(program: &str, server: &str) -> Result<Option<Secret>, String> {
    let run = || {
        let mut input = tempfile::tempfile()?;
        input.write_all(server.as_bytes())?;
        input.rewind()?;
        let mut command = Command::new(program);
        system::output_unless(command.arg("get").stdin(input), HELPER_PATIENCE, || true)
    };
    let output = match run() {
        Ok(Some(output)) => output,
        Ok(None) => return Err("it gave no answer within two minutes".to_owned()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return Err("it is not on the PATH, or its #! line names no program".to_owned());
        }
        Err(error) => return Err(error.to_string()),
    };
    if output.status.success() {
        let answer = serde_json::from_slice(&output.stdout);
        let HelperAnswer { username, secret } =
            answer.map_err(|_| "its answer is not the JSON of a login")?;
        return Ok(match username.as_str() {
            _ if secret.is_empty() => None,
            "<token>" => Some(Secret::IdentityToken(secret)),
            _ => Some(Secret::Password(format!("{username}:{secret}"))),
        });
    }
    let said = [output.stderr, b"\n".to_vec(), output.stdout].concat();
    let said = String::from_utf8_lossy(&said);
    if said.contains("credentials not found") {
        return Ok(None);
    }
    // A helper explains itself on either stream. What looks like JSON may be a login, and is not shown.
    let words = said.split('{').next().unwrap_or("").split_whitespace();
    match Vec::from_iter(words.take(40)).join(" ") {
        words if words.is_empty() => Err(output.status.to_string()),
        words => Err(words),
    }
}
