//! The arguments that commands share, and loading what they name.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::bail;
use indicatif::{ProgressBar, ProgressStyle};

pub use super::reading::Reading;
use super::{findings, output};
use crate::{
    catalog::{Bundle, Catalog, Package},
    convert::filter::{Filter, Selector},
    finding::Finding,
    index::{self, Index},
    kube::KubeVersion,
    load::{self, Build, Built, Changes, Request, open, pull_bundle},
    source::{self, Root, Spec},
    wording,
};

pub const SOURCE_HELP: &str = "A folder, a file, `-`, git+URL[#REF[:PATH]], docker://IMAGE, oci:DIR[:TAG], docker-archive:FILE or grpc://HOST:PORT";

#[derive(clap::Args)]
pub struct Sources {
    #[arg(required = true, value_name = "SOURCE", help = SOURCE_HELP, help_heading = None)]
    pub sources: Vec<Spec>,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Changing the catalog")]
pub struct ChangeFlags {
    /// Put this bundle at the head of the channels that it declares
    #[arg(long, value_name = "BUNDLE")]
    pub overlay: Vec<Spec>,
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
    pub fn apply(&self, request: Request) -> anyhow::Result<Request> {
        let overlays = open(&self.overlay, &request.source)?;
        Ok(self.apply_with(overlays, request))
    }

    /// Does the same, with roots that the caller has made of the overlays.
    pub fn apply_with(&self, overlays: Vec<Root>, mut request: Request) -> Request {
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
        request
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
