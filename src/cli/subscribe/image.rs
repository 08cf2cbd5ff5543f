//! Looks at the image that `subscribe` is to give a cluster, so that its pod will not fail.

use anyhow::bail;

use super::Args;
use crate::{
    catalog::annotation,
    cli::output,
    kube::olm::ExtractContent,
    oci::{self, Location},
    source::CatalogImage,
};

/// Fails if the cluster could not use the image. For one with no server, gives what OLM v0 is to copy out.
pub fn check(args: &Args, image: &str) -> anyhow::Result<Option<ExtractContent>> {
    // The cluster may reach a registry that this machine does not, so the look is a short one.
    let options = args.sources.reading.options().registry;
    let options = oci::Options {
        tries_once: true,
        timeout: options.timeout.or(Some(std::time::Duration::from_secs(10))),
        ..options
    };
    // The name may also be a placeholder, which a script replaces later.
    let inspect = || {
        anyhow::Ok(CatalogImage::inspect(
            &Location::in_registry(image)?,
            &options,
        )?)
    };
    let found = match inspect() {
        Ok(found) => found,
        Err(error) => {
            output::warn(format_args!(
                "{image} is taken for a catalog image unseen, because it cannot be read from here: {error:#}"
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
