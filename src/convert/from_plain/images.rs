//! Lists the images that the operator uses, which a mirror for a disconnected cluster must copy.

use std::collections::HashSet;

use indexmap::IndexMap;
use k8s_openapi::api::core::v1::EnvVar;

use super::{Input, base::Base, input::Item};
use crate::{
    check::image_fault,
    kube::csv::{RelatedImage, all_containers},
};

/// By convention, a variable with this prefix names an image that the operator runs.
const RELATED_PREFIX: &str = "RELATED_IMAGE_";

/// The images of the containers, those in their variables, and those that only the base lists.
pub fn related(input: &Input, base: &Base) -> Vec<RelatedImage> {
    // An image is listed once, under the first name that it is found with.
    let mut names: IndexMap<&str, String> = IndexMap::new();
    for pod in input.deployments().filter_map(Item::pod) {
        for container in all_containers(pod) {
            if let Some(image) = &container.image {
                names.entry(image).or_insert(container.name.clone());
            }
            for (image, name) in container.env.iter().flatten().filter_map(image_in) {
                names.entry(image).or_insert(name);
            }
        }
    }
    // The base is often an older CSV, so under a name that is taken it has an older image.
    let taken: HashSet<String> = names.values().cloned().collect();
    for listed in &base.related_images {
        if !taken.contains(&listed.name) {
            names.entry(&listed.image).or_insert(listed.name.clone());
        }
    }

    names.shift_remove("");
    let related_image = |(image, name): (&str, String)| RelatedImage {
        name,
        image: image.to_owned(),
    };
    names.into_iter().map(related_image).collect()
}

/// The image that a variable holds, and a name for it.
fn image_in(variable: &EnvVar) -> Option<(&str, String)> {
    let value = variable.value.as_deref()?;
    let looks_like_image =
        variable.name.ends_with("_IMAGE") && value.contains('/') && image_fault(value).is_none();
    if !variable.name.starts_with(RELATED_PREFIX) && !looks_like_image {
        return None;
    }
    let name = variable.name.trim_start_matches(RELATED_PREFIX);
    Some((value, name.to_lowercase().replace('_', "-")))
}
