//! Puts what happens while a server loads into words for its log.

use std::{net::SocketAddr, time::Duration};

use jiff::SignedDuration;

use super::log::Log;
use crate::{
    cli::sources,
    diff::{Change, How, What},
    finding::Finding,
    index::Index,
    load::{self, Build, Built, Event, Observer, Reloaded},
    wording,
};

pub struct Report {
    pub log: Log,
    /// Where gRPC is served. Nothing is with `--cache-only`.
    pub grpc: Option<SocketAddr>,
    pub http: Option<SocketAddr>,
    pub has_tls: bool,
    pub is_watching: bool,
    pub poll: Option<Duration>,
}

impl Observer for Report {
    fn tell(&self, event: Event) {
        let log = self.log;
        match event {
            Event::CannotKeep(error) => {
                let cause = wording::with_causes(error);
                log.warn(format!("{cause}; serving from a temporary index"));
            }
            Event::KeptIsSource(path) => log.warn(format!(
                "{} is one of the sources, so no index is kept there",
                path.display()
            )),
            Event::KeptIsOfOthers(path) => log.warn(format!(
                "{} is not served instead, because it was made of other sources or with other flags",
                path.display()
            )),
            Event::KeptIsDamaged(path, cause) => log.warn(sources::rebuilding(path, cause)),
            Event::KeptWasOutdated(read) => log.info(format!(
                "The kept index was out of date: read {} again",
                wording::count(read, "package")
            )),
            Event::Fetched(label, revision) => log.info(format!("Fetched {label} at {revision}")),
            Event::Reachable(label) => log.info(format!("{label} can be read again")),
            Event::Findings(findings) => log.findings(findings),
            Event::Serving(index) => self.greet(index),
            Event::CannotWatch(error) => log.warn(wording::with_causes(error)),
            Event::Overwritten => {
                log.warn("the index was overwritten while it was served, so it is loaded again");
            }
            Event::Recovered(index) => {
                log.info(format!("Reloaded: serving {}", index.totals.contents()));
            }
            Event::Reloaded(reloaded, held) => self.reloaded(reloaded, held),
            Event::CannotCompare(error) => log.warn(format!(
                "reloaded, but cannot tell what changed: {}",
                wording::with_causes(error)
            )),
            Event::ReloadFailed(finding) => log.warn(&finding.message),
        }
    }

    fn run(&self, build: Build) -> Result<Built, load::Error> {
        if self.log.shows_progress() {
            sources::run(build)
        } else {
            build.run()
        }
    }
}

impl Report {
    fn greet(&self, index: &Index) {
        let Some(grpc) = self.grpc else { return };
        let log = self.log;
        let totals = index.totals;
        log.info(format!("Serving {} on {grpc}", totals.contents()));
        if totals.errors + totals.warnings > 0 {
            let errors = wording::count(totals.errors, "error");
            let warnings = wording::count(totals.warnings, "warning");
            let left_out = match totals.losses {
                0 => "nothing is left out",
                _ => "what is left out is shown above",
            };
            log.info(format!(
                "It has {errors} and {warnings}, which `olmcat validate` explains; {left_out}"
            ));
        }
        if let Some(http) = self.http {
            let scheme = if self.has_tls { "https" } else { "http" };
            log.info(format!("Browse it at {scheme}://{}", reachable(http)));
        }
        if log.is_for_people() {
            let address = reachable(grpc);
            log.info(format!(
                "Try: grpcurl -plaintext {address} api.Registry/ListPackages"
            ));
        }
        if self.is_watching {
            log.info("Watching for changes");
        }
        if let Some(interval) = self
            .poll
            .and_then(|time| SignedDuration::try_from(time).ok())
        {
            log.info(format!("Polling for changes every {interval:#}"));
        }
    }

    fn reloaded(&self, reloaded: &Reloaded, held: &[Finding]) {
        let log = self.log;
        log.findings(&reloaded.findings);
        if !held.is_empty() {
            log.findings(held);
            let mut packages: Vec<&str> = held
                .iter()
                .map(|finding| finding.package.as_deref())
                .collect::<Option<_>>()
                .unwrap_or(vec!["the catalog"]);
            packages.dedup();
            log.warn(format!(
                "the last good state of {} stays until this is fixed",
                wording::list(packages)
            ));
        }
        for (package, changes) in &reloaded.changes {
            self.package_changed(package, changes);
        }
        if reloaded.changes.is_empty() && held.is_empty() {
            log.info("Reloaded: nothing that is served has changed");
        }
    }

    fn package_changed(&self, package: &str, changes: &[Change]) {
        let verbs = [
            (How::Added, "added"),
            (How::Removed, "removed"),
            (How::Changed, "changed"),
        ];
        let mut parts = Vec::new();
        for (how, verb) in verbs {
            if let Some(names) = bundles(changes, how) {
                parts.push(format!("{verb} {names}"));
            }
        }
        if parts.is_empty() {
            parts.push("its channels or details changed".to_owned());
        }
        let log = self.log;
        log.info(format!("Reloaded {package}: {}", parts.join("; ")));
        if let Some(names) = bundles(changes, How::Changed) {
            log.warn(format!(
                "{names} changed in place: where it is installed, OLM needs a new version or a \
                 reinstall to notice"
            ));
        }
    }
}

/// Lists the bundles that have changed in one way, if there are any.
fn bundles(changes: &[Change], how: How) -> Option<String> {
    let names: Vec<&String> = changes
        .iter()
        .filter(|change| change.what == What::Bundle && change.change == how)
        .filter_map(|change| change.name.as_ref())
        .collect();
    (!names.is_empty()).then(|| wording::list(names))
}

/// An address that a client on this machine can dial.
fn reachable(address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        format!("localhost:{}", address.port())
    } else {
        address.to_string()
    }
}
