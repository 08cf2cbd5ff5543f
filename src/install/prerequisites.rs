//! What a cluster must already have before an operator's objects are applied without OLM.

use crate::{catalog::Bundle, kube::Manifest};

/// The API groups that other projects define, each with what to install for it.
const ADD_ONS: [(&str, &str); 3] = [
    ("cert-manager.io/", "cert-manager, for its webhooks"),
    ("monitoring.coreos.com/", "the Prometheus operator's CRDs"),
    ("console.openshift.io/", "the OpenShift console's CRDs"),
];

/// A phrase for each dependency of `bundle`, and for each add-on whose kinds are among its `objects`.
pub fn prerequisites(bundle: &Bundle, objects: &[Manifest]) -> Vec<String> {
    let mut needs: Vec<String> = bundle.requirements().map(|one| one.to_string()).collect();
    for (group, add_on) in ADD_ONS {
        let is_of_group = |object: &Manifest| object.api_version().starts_with(group);
        if objects.iter().any(is_of_group) {
            needs.push(add_on.to_owned());
        }
    }
    needs
}
