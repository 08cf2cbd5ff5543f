//! Makes a catalog image, which has two parts: a [`Server`], and a layer with the [`Content`] on top.
//!
//! The parts are made one after the other, so that a caller can reject a bad binary or base before it
//! spends time on reading the sources.

mod bundles;
mod error;
mod server;

use std::{path::Path, sync::Arc};

use self::bundles::{BundlePusher, bundle_image};
pub use self::{
    bundles::NameTemplate,
    error::Error,
    server::{Server, read_binaries},
};
use super::{
    catalog::{self, Style},
    opm_cache::{self, Modes},
};
use crate::{
    catalog::{Bundle, Package, annotation},
    convert::fbc::Encoding,
    disk::Staging,
    finding::Finding,
    index::Index,
    load::{Build, Edit, Progress, Request},
    oci::{self, Built, Draft, Layer, LayerWriter, Location, Platform},
    source::{self, Root, Spec},
};

/// The folder of the image that holds the file-based catalog, for opm, OLM v1 and mirroring tools.
const CONFIGS: &str = "/configs";
/// The file of the image that olmcat serves.
const INDEX: &str = "/catalog/index.db";

/// The folder that a CatalogSource with `extractContent` usually names as its `cacheDir`.
const OPM_CACHE: &str = "/tmp/cache";

/// Fails if writing `target` would destroy a file of the user's, or one of the `sources`.
pub fn check_target(target: &Location, sources: &[Spec]) -> Result<(), Error> {
    target.check_writable().map_err(Error::TargetInUse)?;
    let is_replaced = |spec: &Spec| matches!(spec, Spec::Image(source) if target.replaces(source));
    if sources.iter().any(is_replaced) {
        return Err(Error::TargetIsSource {
            target: target.to_string(),
        });
    }
    Ok(())
}

/// The faults that would get into the image. olmcat serves in spite of them, but one is enough to stop opm.
pub fn faults_that_stop_opm(index: &Index) -> Result<Vec<Finding>, Error> {
    let mut findings = index.findings()?;
    findings.retain(|finding| finding.stops_opm && !finding.left_out);
    Ok(findings)
}

/// The catalog, as files and as a ready index. It is the same for every platform.
pub struct Content {
    layer: Layer,
    /// The bundle images that were pushed for it, each by its digest.
    pub bundle_images: Vec<String>,
}

impl Content {
    /// With a `template`, each inline bundle is pushed as an image, which the catalog then refers to.
    pub fn new(
        index: &Index,
        template: Option<&NameTemplate>,
        has_opm_cache: bool,
        options: &oci::Options,
        progress: Progress,
    ) -> Result<Self, Error> {
        let staging = Staging::inside(&std::env::temp_dir()).map_err(Error::TemporaryFolder)?;
        let mut pusher = None;
        let mut style = Style::default();
        if let Some(template) = template {
            pusher = Some(BundlePusher::new(template, options, index)?);
            style.encoding = Some(Encoding::CsvMetadata);
        }
        catalog::write_files(
            index,
            style,
            &mut |package, bundle| match &mut pusher {
                Some(pusher) => pusher.push(package, bundle),
                None => Ok(()),
            },
            &mut |name| staging.create(relative(CONFIGS).join(name)),
        )?;

        let root = staging.root();
        let own_index = write_index(&root, progress)?;
        let mut layer = LayerWriter::new()?;
        for folder in ["catalog", "configs"] {
            layer.tree(folder, &root.join(folder))?;
        }
        // Both stay writable for any user, since `serve --cache-dir` keeps its index there.
        for folder in ["tmp", "tmp/cache"] {
            layer.folder(folder, 0o1777)?;
        }
        if has_opm_cache {
            let [configs, cache] = [CONFIGS, OPM_CACHE].map(|path| root.join(relative(path)));
            opm_cache::write(&own_index, &configs, &cache, Modes::AsInImage)
                .map_err(Error::OpmCache)?;
            layer.children("tmp/cache", &cache)?;
        }
        Ok(Self {
            layer: layer.finish()?,
            bundle_images: pusher.map_or_else(Vec::new, BundlePusher::finish),
        })
    }
}

/// Builds the image's index from the image's own files below `root`, so that the two cannot differ.
fn write_index(root: &Path, progress: Progress) -> Result<Arc<Index>, Error> {
    let configs = Spec::Labelled {
        path: root.join(relative(CONFIGS)),
        label: CONFIGS.to_owned(),
    };
    let request = Request {
        roots: vec![Root::open(&configs, &source::Options::default())?],
        ..Request::default()
    };
    let out = root.join(relative(INDEX));
    let build = Build {
        out: Some(&out),
        is_portable: true,
        progress,
        ..Build::new(&request)
    };
    let index = build.run()?.index;
    index.persist()?;
    Ok(index)
}

/// A path of the image without its leading slash.
fn relative(path: &str) -> &Path {
    Path::new(path.trim_start_matches('/'))
}

/// Puts the image together, writes it to `target`, and gives its digest.
pub fn write(
    server: Server,
    content: &Content,
    target: &Location,
    options: &oci::Options,
) -> Result<String, Error> {
    let mut drafts = server.drafts;
    for draft in &mut drafts {
        draft.add(content.layer.clone());
    }
    push(&Built::new(drafts), target, options)
}

/// Writes an image that holds only the catalog's files, which is all that OLM v1 reads, and gives its digest.
pub fn write_configs(
    index: &Index,
    edit: Edit<Error>,
    target: &Location,
    options: &oci::Options,
) -> Result<String, Error> {
    let staging = Staging::inside(&std::env::temp_dir()).map_err(Error::TemporaryFolder)?;
    let style = Style {
        encoding: Some(Encoding::CsvMetadata),
        ..Style::default()
    };
    catalog::write_files(index, style, edit, &mut |name| staging.create(name))?;
    let mut layer = LayerWriter::new()?;
    layer.tree("configs", &staging.root())?;
    let mut draft = Draft::new(&Platform::new("amd64"));
    draft.add(layer.finish()?);
    let labels = &mut draft.config.labels;
    labels.insert(annotation::CONFIGS.to_owned(), CONFIGS.to_owned());
    push(&Built::new(vec![draft]), target, options)
}

/// Writes the image of one bundle, with no catalog, and gives its digest. `bundle` has its manifests.
pub fn write_bundle(
    package: &Package,
    bundle: &Bundle,
    target: &Location,
    options: &oci::Options,
) -> Result<String, Error> {
    push(&bundle_image(package, bundle)?, target, options)
}

fn push(image: &Built, target: &Location, options: &oci::Options) -> Result<String, Error> {
    let written = oci::push(image, target, options);
    written.map_err(|cause| Error::Write {
        target: target.to_string(),
        cause,
    })?;
    Ok(image.digest().to_owned())
}
