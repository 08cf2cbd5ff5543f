//! Pushes editions to a registry, which is the only place from which OLM v1 takes anything.

use std::collections::HashMap;

use super::{Result, edition::Edition};
use crate::{
    catalog::{Bundle, Package},
    oci::{self, Location, LocationError},
    publish::image,
};

/// Each tag starts with this, so that none of the user's own is ever moved.
const PREFIX: &str = "olmcat-dev";

/// A repository of images, with no tag.
#[derive(Clone)]
pub struct Repository(String);

#[derive(Debug, thiserror::Error)]
pub enum InvalidRepository {
    #[error(transparent)]
    Invalid(#[from] LocationError),
    #[error("name a repository with no tag, such as quay.io/acme/scratch")]
    Tagged,
    #[error(
        "a name with no dot would be taken for an account on Docker Hub; add the port, as in {0}:5000"
    )]
    NoHost(String),
}

impl std::str::FromStr for Repository {
    type Err = InvalidRepository;

    /// A name with no slash is that of a registry, and never of an image on Docker Hub.
    fn from_str(text: &str) -> Result<Self, InvalidRepository> {
        let text = text.trim_start_matches("docker://").trim_end_matches('/');
        let repository = match text.rsplit_once('/') {
            None if text.contains(['.', ':']) || text == "localhost" => {
                Self(format!("{text}/{PREFIX}"))
            }
            None => return Err(InvalidRepository::NoHost(text.to_owned())),
            Some((_, last)) if last.contains([':', '@']) => return Err(InvalidRepository::Tagged),
            Some(_) => Self(text.to_owned()),
        };
        repository.tagged("a")?;
        Ok(repository)
    }
}

impl Repository {
    /// A version may hold a plus, but a tag may not.
    fn tagged(&self, name: &str) -> Result<Location, LocationError> {
        Location::in_registry(&format!("{}:{PREFIX}-{}", self.0, name.replace('+', "_")))
    }
}

pub struct Shipper {
    target: Repository,
    /// The same repository, as the cluster names it.
    seen_as: Repository,
    options: oci::Options,
    /// For each bundle's name, the digest of its stamp when it was last pushed, and its image then.
    pushed: HashMap<String, (String, String)>,
}

/// Each is named by its digest.
#[derive(Default)]
pub struct Images {
    pub catalog: String,
    pub head: String,
}

impl Shipper {
    pub fn new(target: Repository, seen_as: Option<Repository>, options: oci::Options) -> Self {
        Self {
            seen_as: seen_as.unwrap_or(target.clone()),
            target,
            options,
            pushed: HashMap::new(),
        }
    }

    /// Pushes the bundles that have changed, and then the catalog.
    pub fn ship(&mut self, edition: &Edition) -> Result<Images> {
        let (goal, mut head) = (&edition.goal, String::new());
        let target = self.tagged(&goal.package.name)?;
        let options = self.options.clone();
        let mut give_image = |package: &Package, bundle: &mut Bundle| {
            if bundle.image.is_empty() {
                let stamp = goal.digests.get(&bundle.name).map_or("", String::as_str);
                bundle.image = self.image_of(package, bundle, stamp)?;
            }
            if bundle.name == goal.head {
                head.clone_from(&bundle.image);
            }
            Ok(())
        };
        let digest = image::write_configs(&edition.index, &mut give_image, &target, &options)?;
        let catalog = format!("{}@{digest}", self.seen_as.0);
        Ok(Images { catalog, head })
    }

    fn tagged(&self, name: &str) -> Result<Location, image::Error> {
        self.target
            .tagged(name)
            .map_err(image::Error::InvalidBundleImage)
    }

    fn image_of(
        &mut self,
        package: &Package,
        bundle: &Bundle,
        stamp: &str,
    ) -> Result<String, image::Error> {
        if let Some((_, image)) = self
            .pushed
            .get(&bundle.name)
            .filter(|(known, _)| known == stamp)
        {
            return Ok(image.clone());
        }
        let digest =
            image::write_bundle(package, bundle, &self.tagged(&bundle.name)?, &self.options)?;
        let image = format!("{}@{digest}", self.seen_as.0);
        self.pushed
            .insert(bundle.name.clone(), (stamp.to_owned(), image.clone()));
        Ok(image)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_is_named_with_or_without_a_path_but_never_with_a_tag() {
        let tagged = |text: &str| {
            Some(
                text.parse::<Repository>()
                    .ok()?
                    .tagged("a.v1+2")
                    .ok()?
                    .to_string(),
            )
        };
        for (text, repository) in [
            ("localhost:5000", "localhost:5000/olmcat-dev"),
            ("docker://example.com/a/b/", "example.com/a/b"),
        ] {
            assert_eq!(
                tagged(text),
                Some(format!("docker://{repository}:olmcat-dev-a.v1_2"))
            );
        }
        for text in ["example.com/a:v1", "example.com/A", "kind-registry", ""] {
            assert_eq!(tagged(text), None, "{text}");
        }
    }
}
