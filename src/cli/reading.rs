//! The flags that say how sources are read and fetched.

use std::{
    io::IsTerminal,
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use super::{duration::duration, output};
use crate::{
    catalog::graph::Mode,
    kube::quantity,
    load::{Request, open},
    oci::{self, Hosts},
    source::{
        self, Spec,
        releases::{Part, Split},
    },
};

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Reading")]
pub struct Reading {
    /// How bundle folders form channels: replaces, semver or semver-skippatch [default: from ci.yaml, else from the bundles]
    #[arg(long)]
    mode: Option<Mode>,
    /// Talk to this image registry without TLS; may be repeated. With no value, to all
    #[arg(long, value_name = "HOST:PORT", value_parser = host, num_args = 0..=1, require_equals = true, default_missing_value = "*", value_delimiter = ',')]
    plain_http: Vec<String>,
    /// Take any certificate from this image registry, or no TLS at all; may be repeated. With no value, from all
    #[arg(long, value_name = "HOST:PORT", value_parser = host, num_args = 0..=1, require_equals = true, default_missing_value = "*", value_delimiter = ',')]
    skip_tls_verify: Vec<String>,
    /// Also trust these certificate authorities for image registries
    #[arg(long, value_name = "PEM")]
    ca_file: Option<PathBuf>,
    /// Give up on a registry or a git server that is silent for this long [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    network_timeout: Option<Duration>,
    /// Keep the cache of pulled images within this size [default: 5Gi]
    #[arg(long, value_name = "SIZE", value_parser = size, env = "OLMCAT_CACHE_SIZE")]
    cache_size: Option<u64>,
}

/// Go's `true` and `false` are taken too, because opm has flags of these names. No host is named `false`.
fn host(text: &str) -> Result<String, &'static str> {
    match text {
        "*" | "true" => Ok("*".to_owned()),
        _ if text.parse::<http::uri::Authority>().is_ok() => Ok(text.to_owned()),
        _ => Err("write the registry's HOST or HOST:PORT, as in the image's name"),
    }
}

fn size(text: &str) -> Result<u64, &'static str> {
    let text = text.replace(' ', "").replace("KB", "k");
    let bytes = quantity(text.strip_suffix('B').unwrap_or(&text));
    let has_number = text.starts_with(|c: char| c.is_ascii_digit());
    match bytes {
        // A small `m` means a thousandth to Kubernetes, which nobody means here.
        Some(bytes) if has_number && !text.contains(['m', 'u', 'n']) => Ok(bytes as u64),
        _ => Err("write a size such as 500Mi or 10Gi"),
    }
}

impl Reading {
    pub fn options(&self) -> source::Options {
        let is_attended = std::io::stderr().is_terminal();
        let report: oci::Report = Arc::new(output::say);
        source::Options {
            mode: self.mode,
            registry: oci::Options {
                plain_http: Hosts(self.plain_http.clone()),
                unverified: Hosts(self.skip_tls_verify.clone()),
                ca_file: self.ca_file.clone(),
                timeout: self.network_timeout,
                tries_once: false,
                cache_size: self.cache_size,
                report: is_attended.then_some(report),
                warn: Some(once_each(output::warn)),
            },
            may_prompt: is_attended,
            ..source::Options::default()
        }
    }

    /// The catalogs that some sources hold. That fetches any git repositories among them.
    pub fn split(&self, specs: &[Spec]) -> Result<Split, source::Error> {
        Split::of(specs, &self.options())
    }

    /// Opens the sources of one catalog of a repository.
    pub fn request_for(&self, part: &Part) -> anyhow::Result<Request> {
        let mut request = self.request(&part.specs)?;
        request.source.excluded.clone_from(&part.excluded);
        Ok(request)
    }

    /// Opens the sources, which pulls any images among them.
    pub fn request(&self, specs: &[Spec]) -> anyhow::Result<Request> {
        let source = self.options();
        Ok(Request {
            roots: open(specs, &source)?,
            source,
            ..Request::default()
        })
    }
}

/// Says a warning only once in an hour, however many images a command pulls. A server that polls
/// for months thus repeats what still holds, and forgets the rest.
pub fn once_each(warn: impl Fn(String) + Send + Sync + 'static) -> oci::Report {
    static SAID: Mutex<Vec<(Instant, String)>> = Mutex::new(Vec::new());
    Arc::new(move |text| {
        let mut said = SAID.lock().unwrap_or_else(PoisonError::into_inner);
        said.retain(|(time, _)| time.elapsed() < Duration::from_secs(3600));
        if said.iter().all(|(_, earlier)| *earlier != text) {
            said.push((Instant::now(), text.clone()));
            warn(text);
        }
    })
}

#[cfg(test)]
mod tests {
    use super::size;

    #[test]
    fn a_size_is_taken_as_people_write_it() {
        for (text, bytes) in [
            ("0", 0),
            ("2Ki", 2048),
            ("1.5 GiB", 3 << 29),
            ("3MB", 3_000_000),
            ("4KB", 4000),
        ] {
            assert_eq!(size(text), Ok(bytes), "{text}");
        }
        for text in ["", "B", "-1Gi", "500m", "5gb", "much"] {
            assert!(size(text).is_err(), "{text}");
        }
    }
}
