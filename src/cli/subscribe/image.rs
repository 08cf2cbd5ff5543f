//! Looks at the image that `subscribe` is to give a cluster, so that its pod will not fail.

use std::time::Duration;

use anyhow::bail;

use super::Args;
use crate::{
    catalog::{Catalog, QueryError, annotation},
    cli::{output, sources},
    kube::olm::ExtractContent,
    load::{self, Build, Request},
    oci::Location,
    source::{self, CatalogImage, Spec},
};

/// The cluster may reach a registry that this machine does not, so a look at the image is a short one.
fn impatient_options(args: &Args) -> source::Options {
    let mut options = args.sources.reading.options();
    options.registry.tries_once = true;
    options
        .registry
        .timeout
        .get_or_insert(Duration::from_secs(10));
    options
}

/// A catalog image, and what a look at it has shown.
pub struct Image<'a> {
    pub name: &'a str,
    /// What OLM v0 is to copy out, if the image has no server.
    pub extract: Option<ExtractContent>,
    is_readable: bool,
}

impl<'a> Image<'a> {
    /// Fails if the cluster could not use the image.
    pub fn check(args: &Args, name: &'a str) -> anyhow::Result<Self> {
        if name.contains("://") {
            bail!("--image takes a name such as HOST/NAME:TAG, and no URL");
        }
        let options = impatient_options(args).registry;
        // The name may also be a placeholder, which a script replaces later.
        let inspect = || {
            let location = Location::in_registry(name)?;
            anyhow::Ok(CatalogImage::inspect(&location, &options)?)
        };
        let found = inspect().inspect_err(|error| warn_unchecked(name, error));
        Ok(Self {
            name,
            is_readable: found.is_ok(),
            extract: match found {
                Ok(found) => content_to_extract(args, name, found)?,
                Err(_) => None,
            },
        })
    }

    /// Warns if `--image` lacks the bundle that was chosen from the sources, as when it was not pushed again.
    pub fn warn_if_lacking(&self, args: &Args, package: &str, bundle: &str) {
        if args.image.is_none() || !self.is_readable {
            return;
        }
        match self.holds(args, package, bundle) {
            Ok(true) => {}
            Ok(false) => output::warn(format_args!(
                "{} does not hold {bundle}, so OLM cannot install that; push the catalog again",
                self.name
            )),
            Err(error) => warn_unchecked(self.name, &error),
        }
    }

    fn holds(&self, args: &Args, package: &str, bundle: &str) -> anyhow::Result<bool> {
        let source = impatient_options(args);
        let roots = load::open(&[Spec::Image(Location::in_registry(self.name)?)], &source)?;
        let request = Request {
            roots,
            source,
            only: Some(package.to_owned()),
            ..Request::default()
        };
        let index = match sources::run(Build::new(&request)) {
            Err(load::Error::Query(QueryError::Miss(_))) => return Ok(false),
            outcome => outcome?.index,
        };
        Ok(index.find_package(package)?.bundle(bundle).is_some())
    }
}

fn warn_unchecked(image: &str, error: &anyhow::Error) {
    output::warn(format_args!(
        "{image} is not checked, because it cannot be read from here: {error:#}"
    ));
}

fn content_to_extract(
    args: &Args,
    image: &str,
    found: CatalogImage,
) -> anyhow::Result<Option<ExtractContent>> {
    const HOW: &str = "`olmcat image SOURCE --out docker://…` makes one";
    match found {
        CatalogImage::Bundle => {
            bail!("{image} is a bundle image, and OLM needs a catalog image; {HOW}")
        }
        CatalogImage::Other => bail!(
            "{image} has neither a server nor a file-based catalog, and OLM needs a catalog image; {HOW}"
        ),
        CatalogImage::Server { has_label: false }
        | CatalogImage::Files {
            has_label: false, ..
        } if args.olm_v1 => {
            bail!(
                "{image} lacks the label {}, which OLM v1 needs; {HOW}",
                annotation::CONFIGS
            )
        }
        CatalogImage::Server { .. } => Ok(None),
        CatalogImage::Files { configs, cache, .. } => Ok(Some(ExtractContent {
            catalog_dir: configs,
            cache_dir: cache.unwrap_or_default(),
        })),
    }
}
