//! What the user has said about registries and the cache, and what the environment says.

use std::{env, path::PathBuf, sync::Arc, time::Duration};

/// A function that is called with a line of text for the user.
pub type Report = Arc<dyn Fn(String) + Send + Sync>;

/// Some registries, each as `HOST[:PORT]`. The name `*` stands for all.
#[derive(Clone, Default)]
pub struct Hosts(pub Vec<String>);

impl Hosts {
    pub(super) fn contains(&self, registry: &str) -> bool {
        let is_it = |host: &String| host == "*" || host.eq_ignore_ascii_case(registry);
        self.0.iter().any(is_it)
    }
}

/// How to talk to registries.
#[derive(Clone, Default)]
pub struct Options {
    /// These are spoken to without TLS.
    pub plain_http: Hosts,
    /// These may have any certificate, or no TLS at all.
    pub unverified: Hosts,
    /// A PEM file with more certificate authorities to trust.
    pub ca_file: Option<PathBuf>,
    /// See [`Options::silence`].
    pub timeout: Option<Duration>,
    /// A request that fails is not repeated, because the caller can do without its answer.
    pub tries_once: bool,
    /// The bytes that the cache may hold.
    pub cache_size: Option<u64>,
    /// It is told of each large transfer as that starts.
    pub report: Option<Report>,
    /// It is told of a fault that has not stopped the work.
    pub warn: Option<Report>,
}

impl Options {
    /// How long a server may be silent. A transfer that makes progress has no limit.
    pub fn silence(&self) -> Duration {
        self.timeout.unwrap_or(Duration::from_secs(30))
    }
}

/// The path in an environment variable. An empty variable counts as unset.
pub(super) fn path_variable(name: &str) -> Option<PathBuf> {
    let value = env::var_os(name).filter(|value| !value.is_empty())?;
    Some(value.into())
}

/// A path below the folder that an environment variable names.
pub(super) fn under(variable: &str, path: &str) -> Option<PathBuf> {
    Some(path_variable(variable)?.join(path))
}

/// The folders with podman's settings. The user's come first, and the distribution's last.
pub(super) fn settings_folders() -> Vec<PathBuf> {
    let folders = [
        under("XDG_CONFIG_HOME", "containers"),
        under("HOME", ".config/containers"),
        Some("/etc/containers".into()),
        Some("/usr/share/containers".into()),
    ];
    folders.into_iter().flatten().collect()
}
