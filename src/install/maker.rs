//! Who creates an operator's objects, which changes a few of them.

use crate::kube::Target;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Maker {
    /// A user applies them. They are those of OLM v1, and whatever else the operator needs to work.
    Kubectl,
    OlmV1,
    /// There, webhooks get their certificates from the service CA, and not from cert-manager.
    OlmV1OnOpenShift,
}

impl Maker {
    /// The OLM v1 of this cluster.
    pub fn of(target: &Target) -> Self {
        match target.openshift {
            Some(_) => Self::OlmV1OnOpenShift,
            None => Self::OlmV1,
        }
    }
}
