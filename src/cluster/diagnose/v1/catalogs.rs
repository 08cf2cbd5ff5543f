//! Why a ClusterCatalog is not served, or serves what its image no longer holds.

use std::collections::HashSet;

use serde_json::json;

use crate::{
    cluster::{
        diagnose::{pods::PULL_TIME, trouble::Trouble},
        object::Object,
        state::State,
    },
    finding::{Code, Finding},
    kube::olm::{Condition, Kind, v1::ClusterCatalog},
    wording,
};

/// Also gives the names of those that are not served.
pub fn check(state: &State) -> (Vec<Trouble>, HashSet<&str>) {
    let (mut troubles, mut failing) = (Vec::new(), HashSet::new());
    for catalog in state.cluster_catalogs.all() {
        troubles.extend(catalog.wrong_types().into_iter().map(Trouble::lasting));
        if !catalog.is_switched_off()
            && let Some(trouble) = trouble(state, catalog)
        {
            failing.extend((!catalog.is_serving()).then(|| catalog.name()));
            // OpenShift comes with some, which fail in a disconnected cluster and are nothing to users of OLM v0.
            let is_idle = !state
                .extensions
                .all()
                .iter()
                .any(|one| one.selects(catalog));
            if is_idle && state.catalogs.len() + state.subscriptions.len() > 0 {
                troubles.push(trouble.into_remark());
            } else {
                troubles.push(trouble);
            }
        }
    }
    (troubles, failing)
}

fn trouble(state: &State, catalog: &Object<ClusterCatalog>) -> Option<Trouble> {
    if let Some(since) = catalog.deleted_at() {
        let finalizers = wording::list(catalog.metadata.finalizers.iter().flatten());
        let message = format!(
            "the ClusterCatalog {} is being deleted, and waits for {finalizers}",
            catalog.name()
        );
        let finding = Finding::warning(Code::Installing, message).help("check that catalogd runs");
        return Some(Trouble::patient(
            catalog.blame("/metadata", finding),
            Some(since),
        ));
    }
    let progress = Condition::current(
        &catalog.status.conditions,
        "Progressing",
        catalog.metadata.generation,
    );
    let failure = progress.filter(|one| one.reason != "Succeeded");
    if progress.is_some() && failure.is_none() && catalog.is_serving() {
        return None;
    }
    let followers = state
        .extensions
        .all()
        .iter()
        .filter(|one| one.selects(catalog));
    let followers = Vec::from_iter(followers.map(Object::name));
    let effect = match (catalog.is_serving(), &followers[..]) {
        (true, _) => ", and serves its older content".to_owned(),
        (false, []) => String::new(),
        (false, names) => format!(
            ", which stops the ClusterExtension {}, whatever catalog holds the package",
            wording::list(names)
        ),
    };
    let lead = format!("the ClusterCatalog {}", catalog.name());
    let Some(failure) = failure else {
        let message = format!("{lead} has not yet unpacked {}{effect}", catalog.image());
        let finding = Finding::warning(Code::Installing, message)
            .help("a large image takes minutes; if it is small, check that catalogd runs");
        let trouble = Trouble::patient(catalog.blame("/status", finding), catalog.changed_at());
        return Some(trouble.with_grace(PULL_TIME));
    };
    let words = &failure.message;
    let advice = if words.contains("missing the required label") {
        "name a catalog's image, such as one from `olmcat image`"
    } else if words.contains("x509") || words.contains("HTTP response to HTTPS") {
        "catalogd has its own certificates and registries.conf, apart from the nodes': make it trust the registry"
    } else if ["unauthorized", "denied", "authentication"]
        .iter()
        .any(|word| words.contains(word))
    {
        "check the image's name, and give catalogd a pull secret for it"
    } else if words.contains("error storing fbc") {
        "`olmcat validate` on the image names the file that it cannot read"
    } else {
        "push the image, or correct spec.source.image.ref"
    };
    let switch_off = state.kubectl.patch(
        catalog,
        &json!({"spec": {"availabilityMode": "Unavailable"}}),
    );
    let help = match catalog.is_serving() || followers.is_empty() {
        true => advice.to_owned(),
        false => format!("{advice}. Until then, OLM passes over it after: {switch_off}"),
    };
    let message = format!("{lead} cannot unpack {} ({words}){effect}", catalog.image());
    let finding = Finding::error(Code::CatalogUnreachable, message).help(help);
    Some(Trouble::settling(
        catalog.blame("/spec/source/image/ref", finding),
        catalog.edited_at(),
    ))
}
