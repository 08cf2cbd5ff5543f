//! The arguments that commands share, and loading what they name.

use std::{
    io::IsTerminal,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::bail;
use indicatif::{ProgressBar, ProgressStyle};

use super::{findings, output};
use crate::{
    catalog::{Bundle, Catalog, Package, graph::Mode},
    convert::filter::{Filter, Selector},
    finding::Finding,
    index::{self, Index},
    kube::KubeVersion,
    load::{self, Build, Built, Changes, Request, open, pull_bundle},
    oci,
    source::{self, Spec, releases::Part},
    wording,
};

pub const SOURCE_HELP: &str =
    "A folder, a file, `-`, docker://IMAGE, oci:DIR[:TAG] or grpc://HOST:PORT";

#[derive(clap::Args)]
pub struct Sources {
    #[arg(required = true, value_name = "SOURCE", help = SOURCE_HELP)]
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
            ..source::Options::default()
        }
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

impl Sources {
    pub fn request(&self) -> anyhow::Result<Request> {
        self.reading.request(&self.sources)
    }

    /// Reads one package, without its manifests, and says what of it was left out.
    pub fn outline(&self, name: &str) -> anyhow::Result<Arc<Package>> {
        Ok(load_package(&self.request()?, name)?.find_package(name)?)
    }
}

/// Indexes just one package, and says what of it was left out.
pub fn load_package(request: &Request, name: &str) -> anyhow::Result<Arc<Index>> {
    let index = load(&Request {
        only: Some(name.to_owned()),
        ..request.clone()
    })?;
    let findings = index.findings_of(name)?;
    findings::say(findings.iter().filter(|finding| finding.left_out));
    Ok(index)
}

/// Pulls a bundle image, and says what of it was left out.
pub fn pull(image: &str, options: &source::Options) -> anyhow::Result<Bundle> {
    let pulled = pull_bundle(image, options)?;
    findings::say(pulled.findings.iter().filter(|finding| finding.left_out));
    Ok(pulled.bundle)
}

impl ChangeFlags {
    /// Adds these changes to a request, and opens the overlays.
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
            trial: None,
        };
        request.check.target.kube_version = self.kube_version;
        Ok(request)
    }
}

/// Runs a build, with a progress bar if it takes long and someone is watching.
pub fn run(build: Build) -> Result<Built, load::Error> {
    with_progress(|progress| Build { progress, ..build }.run())
}

/// Gives `work` a function to report its progress to, which draws the bar.
pub fn with_progress<T>(work: impl FnOnce(load::Progress) -> T) -> T {
    const SHOW_AFTER: Duration = Duration::from_millis(300);
    let style = ProgressStyle::with_template("Reading {bar:30} {bytes} of {total_bytes}");
    let bar = ProgressBar::new(0).with_style(style.unwrap_or(ProgressStyle::default_bar()));
    let progress = |done, total| {
        if bar.elapsed() > SHOW_AFTER {
            bar.set_length(total);
            bar.set_position(done);
        }
    };
    let outcome = work(&progress);
    bar.finish_and_clear();
    outcome
}

/// Loads a request into a temporary index.
pub fn load(request: &Request) -> anyhow::Result<Arc<Index>> {
    Ok(run(Build::new(request))?.index)
}

/// The warning that an index from an earlier run is not reused.
pub fn rebuilding(path: &Path, cause: &index::Error) -> String {
    let cause = wording::with_causes(cause);
    format!(
        "{} is damaged ({cause}), so it is built again",
        path.display()
    )
}

/// Stops a command that writes if something was left out, unless the user accepts that. It first
/// shows those findings for which `matters` holds.
pub fn refuse_losses(
    index: &Index,
    keep_going: bool,
    matters: impl Fn(&&Finding) -> bool,
) -> anyhow::Result<()> {
    let shown = index.findings_to_show()?;
    findings::say(shown.iter().filter(matters));
    load::refuse_empty(index)?;
    if index.totals.losses == 0 {
        return Ok(());
    }
    let losses = shown.iter().filter(|finding| finding.left_out);
    let errors = wording::count(losses.count(), "error");
    if !keep_going {
        bail!("{errors} left something out, so nothing was written; --keep-going writes the rest");
    }
    output::warn(format_args!("going on without what {errors} left out"));
    Ok(())
}
