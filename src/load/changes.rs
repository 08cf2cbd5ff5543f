//! What the user asks to have changed between reading a package and serving it.

use crate::{
    catalog::{Finding, Package, graph, kube::KubeVersion},
    convert,
    source::{Root, Unit},
};

#[derive(Clone, Default)]
pub struct Changes {
    /// Bundles to put at the head of their channels.
    pub overlays: Vec<Root>,
    pub slim: bool,
    /// The cluster to rewrite API versions for.
    pub kube_version: Option<KubeVersion>,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.overlays.is_empty() && !self.slim && self.kube_version.is_none()
    }
}

/// The changes, worked out for one build.
pub struct Plan {
    slim: bool,
    kube_version: Option<KubeVersion>,
}

impl Plan {
    pub fn new(changes: &Changes) -> Self {
        Self { slim: changes.slim, kube_version: changes.kube_version }
    }

    /// Differs whenever the package would be changed differently.
    pub fn key(&self, _package: &str) -> String {
        format!("{:?}", (self.slim, self.kube_version))
    }

    pub fn apply(&self, package: &mut Package, overlay: Option<&Unit>, findings: &mut Vec<Finding>) {
        if let Some(overlay) = overlay {
            let (top, own) = overlay.read_overlay();
            findings.extend(own);
            graph::overlay(package, top, findings);
        }
        if self.slim {
            convert::slim(package, findings);
        }
    }
}
