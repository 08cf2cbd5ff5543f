//! The arguments that commands share, and loading what they name.

use std::{
    io::IsTerminal,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::bail;
use indicatif::{ProgressBar, ProgressStyle};

use super::{findings, output};
use crate::{
    catalog::{Bundle, Code, Finding, Package, graph::Mode, kube::KubeVersion, suggest},
    convert::filter::{Filter, Selector},
    index::{Existing, Index},
    load::{Build, Built, Changes, Request, open},
    oci,
    source::{self, Spec},
};

#[derive(clap::Args)]
pub struct Sources {
    /// A folder, a file, `-`, docker://IMAGE, oci:DIR[:TAG] or grpc://HOST:PORT
    #[arg(required = true, value_name = "SOURCE")]
    pub sources: Vec<Spec>,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Reading")]
pub struct Reading {
    /// How bundle folders form channels: replaces, semver or semver-skippatch [default: from ci.yaml, else from the bundles]
    #[arg(long)]
    mode: Option<Mode>,
    /// Talk to image registries without TLS
    #[arg(long)]
    plain_http: bool,
    /// Also trust these certificate authorities for image registries
    #[arg(long, value_name = "PEM")]
    ca_file: Option<PathBuf>,
}

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Changing the catalog")]
pub struct ChangeFlags {
    /// Put this bundle at the head of the channels that it declares
    #[arg(long, value_name = "BUNDLE")]
    overlay: Vec<Spec>,
    /// Keep only this package, channel or range of versions; may be repeated
    #[arg(long, value_name = "NAME[/CHANNEL][@RANGE]")]
    package: Vec<Selector>,
    /// Keep only the head of each channel
    #[arg(long)]
    heads: bool,
    /// Do not bring along what the kept bundles require
    #[arg(long)]
    no_dependencies: bool,
    /// Drop schema descriptions from the CRDs of bundles that are too large to install inline
    #[arg(long)]
    slim: bool,
    /// Rewrite CRDs and other objects to API versions that this Kubernetes release serves
    #[arg(long, value_name = "X.Y")]
    kube_version: Option<KubeVersion>,
}

impl Reading {
    pub fn options(&self) -> source::Options {
        let report: oci::Report = Arc::new(output::say);
        let report = std::io::stderr().is_terminal().then_some(report);
        source::Options {
            mode: self.mode,
            registry: oci::Options {
                plain_http: self.plain_http,
                ca_file: self.ca_file.clone(),
                report,
            },
            memo: None,
        }
    }

    pub fn request(&self, specs: &[Spec]) -> anyhow::Result<Request> {
        let source = self.options();
        Ok(Request {
            roots: open(specs, &source)?,
            source,
            ..Request::default()
        })
    }
}

impl Sources {
    pub fn request(&self) -> anyhow::Result<Request> {
        self.reading.request(&self.sources)
    }

    /// Reads one package, with the manifests of the bundles that `wants` picks, and says what of it was left out.
    pub fn package(
        &self,
        name: &str,
        wants: impl Fn(&Bundle) -> bool,
    ) -> anyhow::Result<(Package, Arc<Index>)> {
        let index = load(&Request {
            only: Some(name.to_owned()),
            ..self.request()?
        })?;
        let package = index.package(name, wants)?;
        findings::say(
            index
                .findings_of(name)?
                .iter()
                .filter(|finding| finding.left_out),
        );
        Ok((package, index))
    }
}

impl ChangeFlags {
    pub fn apply(&self, mut request: Request) -> anyhow::Result<Request> {
        let overlays = open(&self.overlay, &request.source)?;
        let filter = Filter {
            selectors: self.package.clone(),
            only_heads: self.heads,
            without_dependencies: self.no_dependencies,
        };
        request.changes = Changes {
            overlays,
            filter,
            slim: self.slim,
            kube_version: self.kube_version,
        };
        request.check.kube_version = self.kube_version;
        Ok(request)
    }
}

/// Runs a build, with a progress bar if it takes long and someone is watching.
pub fn run(build: Build) -> anyhow::Result<Built> {
    let bar = ProgressBar::new(0);
    bar.set_style(ProgressStyle::with_template(
        "Reading {bar:30} {bytes} of {total_bytes}",
    )?);
    let progress = |done, total| {
        if bar.elapsed().as_millis() > 300 {
            bar.set_length(total);
            bar.set_position(done);
        }
    };
    let built = Build {
        progress: &progress,
        ..build
    }
    .run();
    bar.finish_and_clear();
    built
}

pub fn load(request: &Request) -> anyhow::Result<Arc<Index>> {
    Ok(run(Build::new(request))?.index)
}

/// The index at `path`, if it is there and sound.
pub fn reusable(path: &Path, warn: impl FnOnce(String)) -> anyhow::Result<Option<Arc<Index>>> {
    Ok(match Existing::at(path)? {
        Existing::Sound(index) => Some(index.into()),
        Existing::Nothing => None,
        Existing::Damaged(cause) => {
            warn(format!(
                "{} is damaged ({cause:#}), so it is built again",
                path.display()
            ));
            None
        }
    })
}

/// `3 packages, 5 channels and 12 bundles`.
pub fn contents(index: &Index) -> String {
    let totals = index.totals;
    suggest::list(
        [
            (totals.packages, "package"),
            (totals.channels, "channel"),
            (totals.bundles, "bundle"),
        ]
        .map(|(n, noun)| suggest::count(n, noun)),
    )
}

/// What a command that serves or writes must tell: what is left out or changed, and what cannot install.
pub fn worth_telling(index: &Index) -> anyhow::Result<Vec<Finding>> {
    let mut findings = index.findings()?;
    findings.retain(|finding| {
        finding.left_out || finding.code.is_change() || finding.code == Code::TooLarge
    });
    Ok(findings)
}

pub fn refuse_empty(index: &Index) -> anyhow::Result<()> {
    if index.totals.packages > 0 {
        return Ok(());
    }
    match index
        .catalog_findings()?
        .into_iter()
        .find(|finding| finding.code == Code::EmptyCatalog)
    {
        Some(Finding { message, help, .. }) => bail!("{message}; {}", help.unwrap_or_default()),
        None => bail!("no package is left that can be served"),
    }
}

/// Stops a command that writes if something was left out, unless the user accepts that.
pub fn refuse_losses(
    index: &Index,
    keep_going: bool,
    matters: impl Fn(&&Finding) -> bool,
) -> anyhow::Result<()> {
    let told = worth_telling(index)?;
    findings::say(told.iter().filter(matters));
    refuse_empty(index)?;
    let losses = suggest::count(
        told.iter().filter(|finding| finding.left_out).count(),
        "error",
    );
    match (index.totals.losses, keep_going) {
        (0, _) => {}
        (_, true) => output::warn(format_args!("going on without what {losses} left out")),
        (_, false) => bail!(
            "{losses} left something out, so nothing was written; --keep-going writes the rest"
        ),
    }
    Ok(())
}
