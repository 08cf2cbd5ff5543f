//! Looks at the image that `subscribe` is to give a cluster, so that its pod will not fail.

use std::time::Duration;

use anyhow::bail;

use super::Args;
use crate::{
    catalog::{Catalog, QueryError, annotation},
    cli::{output, sources},
    convert::subscription::CatalogLocation,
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

/// Warns if `--image` lacks the bundle that was chosen from the sources, as when it was not pushed again.
pub fn warn_if_lacking(args: &Args, package: &str, bundle: &str) {
    let (Some(_), Some(CatalogLocation::Image(image))) = (&args.image, args.catalog_location())
    else {
        return;
    };
    let has_it = || {
        let source = impatient_options(args);
        let roots = load::open(&[Spec::Image(Location::in_registry(image)?)], &source)?;
        let request = Request {
            roots,
            source,
            only: Some(package.to_owned()),
            ..Request::default()
        };
        let index = match sources::run(Build::new(&request)) {
            Err(load::Error::Query(QueryError::Miss(_))) => return anyhow::Ok(false),
            outcome => outcome?.index,
        };
        let found = index.find_package(package)?;
        Ok(found.bundles.iter().any(|one| one.name == bundle))
    };
    // An image that cannot be read has had its warning.
    if has_it().is_ok_and(|has_it| !has_it) {
        output::warn(format_args!(
            "{image} does not hold {bundle}, so OLM cannot install that; push the catalog again"
        ));
    }
}

/// Fails if the cluster could not use the image. For one with no server, gives what OLM v0 is to copy out.
pub fn check(args: &Args, image: &str) -> anyhow::Result<Option<ExtractContent>> {
    let options = impatient_options(args).registry;
    // The name may also be a placeholder, which a script replaces later.
    let inspect = || {
        anyhow::Ok(CatalogImage::inspect(
            &Location::in_registry(image)?,
            &options,
        )?)
    };
    if image.contains("://") {
        bail!("--image takes a name such as HOST/NAME:TAG, and no URL");
    }
    let found = match inspect() {
        Ok(found) => found,
        Err(error) => {
            output::warn(format_args!(
                "{image} is not checked, because it cannot be read from here: {error:#}"
            ));
            return Ok(None);
        }
    };
    const HOW: &str = "`olmcat image SOURCE --to docker://…` makes one";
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
