//! The server's loading thread: the first load, then each reload, and what to tell about them.

use std::{convert::Infallible, net::SocketAddr, path::PathBuf, sync::Arc};

use anyhow::ensure;

use super::{Args, log::Log};
use crate::{
    catalog::{
        Code, Finding,
        diff::{How, What},
        suggest,
    },
    cli::sources,
    index::Index,
    load::{Build, Built, Publisher, Reloaded, Request, Triggers},
    source::Spec,
    system,
};

/// Of gRPC, and of HTTP.
type Addresses = (SocketAddr, Option<SocketAddr>);

pub struct Loader<'a> {
    args: &'a Args,
    log: Log,
    request: Request,
    /// Where the index is kept.
    out: Option<PathBuf>,
}

impl<'a> Loader<'a> {
    pub fn new(args: &'a Args, log: Log) -> anyhow::Result<Self> {
        let mut specs: Vec<Spec> = args
            .sources
            .iter()
            .cloned()
            .chain(args.opm.database.clone().map(Spec::Path))
            .collect();
        if specs.is_empty() {
            let Some(found) = args.default_source.iter().find(|path| path.exists()) else {
                let places = suggest::list(
                    args.default_source
                        .iter()
                        .map(|path| path.to_string_lossy()),
                );
                anyhow::bail!(
                    "there is nothing to serve: no source was given, and none is at {places}"
                );
            };
            specs.push(Spec::Path(found.clone()));
        }
        let request = args.changes.apply(args.reading.request(&specs)?)?;
        let out = args.index.clone().or_else(|| {
            Some(
                args.opm
                    .cache_dir
                    .as_ref()
                    .filter(|dir| !dir.as_os_str().is_empty())?
                    .join("index.db"),
            )
        });
        Ok(Self {
            args,
            log,
            request,
            out,
        })
    }

    fn build(&self, build: Build) -> anyhow::Result<Built> {
        if self.log.shows_progress() {
            sources::run(build)
        } else {
            build.run()
        }
    }

    pub fn first(&mut self) -> anyhow::Result<Arc<Index>> {
        let is_cache_only = self.args.opm.cache_only == Some(true);
        let previous = self
            .out
            .as_ref()
            .map(|path| sources::reusable(path, |text| self.log.warn(text)))
            .transpose()?
            .flatten();
        let build = Build {
            previous: previous.as_ref(),
            out: self.out.as_deref(),
            ..Build::new(&self.request)
        };
        let built = match self.build(build) {
            Err(error)
                if self.out.is_some()
                    && error.is::<crate::index::Unwritable>()
                    && !is_cache_only =>
            {
                self.log
                    .warn(format!("{error:#}; serving from a temporary index"));
                let built = self.build(Build { out: None, ..build });
                self.out = None;
                built
            }
            outcome => outcome,
        }?;
        let (losses, index) = (built.index.totals.losses, built.index);
        let is_refused = losses > 0 && (self.args.strict || is_cache_only);
        if is_refused || index.totals.packages == 0 {
            self.log.findings(&sources::worth_telling(&index)?);
            sources::refuse_empty(&index)?;
        }
        ensure!(
            !is_refused,
            "{} left something out",
            suggest::count(losses, "error")
        );
        if previous.is_some() && built.read > 0 {
            self.log.info(format!(
                "The kept index was out of date: read {} again",
                suggest::count(built.read, "package")
            ));
        }
        index.persist()?;
        Ok(index)
    }

    pub fn run(
        mut self,
        publisher: &Publisher,
        mut triggers: Triggers,
        addresses: Addresses,
    ) -> anyhow::Result<Infallible> {
        if self.args.watch {
            triggers.watch(&mut self.request, self.out.as_deref())?;
        }
        let mut current = self.first()?;
        publisher.publish(current.clone(), Vec::new());
        self.greet(&current, addresses)?;
        loop {
            system::release_memory();
            if let Err(error) = triggers.wait() {
                self.log.warn(format!("{error:#}"));
            }
            let build = Build {
                previous: Some(&current),
                out: self.out.as_deref(),
                keeps_last_good: true,
                ..Build::new(&self.request)
            };
            let built = self.build(build);
            if triggers.is_stale() {
                continue;
            }
            match built.and_then(|built| self.accept(built, &current)) {
                Ok(Built { index, held, .. }) => {
                    publisher.publish(index.clone(), held.clone());
                    let old = std::mem::replace(&mut current, index);
                    if let Err(error) = self.report(&old, &current, &held) {
                        self.log
                            .warn(format!("reloaded, but cannot tell what changed: {error:#}"));
                    }
                }
                Err(error) => {
                    let message =
                        format!("the reload failed, so the last good catalog stays: {error:#}");
                    publisher.publish(
                        current.clone(),
                        vec![Finding::error(Code::Unreadable, &message)],
                    );
                    self.log.warn(message);
                }
            }
        }
    }

    fn accept(&self, built: Built, current: &Index) -> anyhow::Result<Built> {
        sources::refuse_empty(&built.index)?;
        if self.args.strict && built.index.totals.losses > 0 {
            self.log
                .findings(&Reloaded::between(current, &built.index)?.findings);
            anyhow::bail!("an error would leave something out, and --strict is set");
        }
        built.index.persist()?;
        Ok(built)
    }

    fn greet(&self, index: &Index, (address, web): Addresses) -> anyhow::Result<()> {
        let (log, totals) = (self.log, index.totals);
        if totals.errors + totals.warnings > 0 || !self.request.changes.is_empty() {
            log.findings(&sources::worth_telling(index)?);
        }
        log.info(format!("Serving {} on {address}", sources::contents(index)));
        if totals.errors + totals.warnings > 0 {
            let (errors, warnings) = (
                suggest::count(totals.errors, "error"),
                suggest::count(totals.warnings, "warning"),
            );
            let left_out = if totals.losses == 0 {
                "nothing is left out"
            } else {
                "what is left out is shown above"
            };
            log.info(format!(
                "It has {errors} and {warnings}, which `olmcat validate` explains; {left_out}"
            ));
        }
        let reachable = |address: SocketAddr| {
            if address.ip().is_unspecified() {
                format!("localhost:{}", address.port())
            } else {
                address.to_string()
            }
        };
        if let Some(web) = web {
            log.info(format!("Browse it at http://{}", reachable(web)));
        }
        if log.is_for_people() {
            log.info(format!(
                "Try: grpcurl -plaintext {} api.Registry/ListPackages",
                reachable(address)
            ));
        }
        if self.args.watch {
            log.info("Watching for changes".to_owned());
        }
        Ok(())
    }

    fn report(&self, old: &Index, new: &Index, held: &[Finding]) -> anyhow::Result<()> {
        let log = self.log;
        let Reloaded { changes, findings } = Reloaded::between(old, new)?;
        log.findings(&findings);
        if !held.is_empty() {
            log.findings(held);
            let mut packages: Vec<&str> = held
                .iter()
                .map(|finding| finding.package.as_deref().unwrap_or("the catalog"))
                .collect();
            packages.dedup();
            log.warn(format!(
                "the last good state of {} stays until this is fixed",
                suggest::list(packages)
            ));
        }
        for (package, changes) in &changes {
            let [added, removed, edited] = &[How::Added, How::Removed, How::Changed].map(|how| {
                let bundles = changes
                    .iter()
                    .filter(|change| change.what == What::Bundle && change.change == how);
                bundles
                    .filter_map(|change| change.name.as_ref())
                    .collect::<Vec<_>>()
            });
            let parts = [("added", added), ("removed", removed), ("changed", edited)]
                .into_iter()
                .filter(|(_, names)| !names.is_empty());
            let parts: Vec<String> = parts
                .map(|(verb, names)| format!("{verb} {}", suggest::list(names)))
                .collect();
            log.info(format!(
                "Reloaded {package}: {}",
                if parts.is_empty() {
                    "its channels or details changed".to_owned()
                } else {
                    parts.join("; ")
                }
            ));
            if !edited.is_empty() {
                log.warn(format!(
                    "{} changed in place: where it is installed, OLM needs a new version or a reinstall to notice",
                    suggest::list(edited)
                ));
            }
        }
        if changes.is_empty() && held.is_empty() {
            log.info("Reloaded: nothing that is served has changed".to_owned());
        }
        Ok(())
    }
}
