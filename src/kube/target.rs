//! The cluster that a catalog is meant for, as far as the user has described it.

use std::str::FromStr;

use super::{Gvk, KubeVersion, OpenShiftVersion, is_dns_label, is_dns_subdomain};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Target {
    /// It is always set if `openshift` is.
    pub kube_version: Option<KubeVersion>,
    /// The third number of that version, which only a running cluster tells.
    pub kube_patch: Option<u64>,
    pub openshift: Option<OpenShiftVersion>,
    /// The APIs that add-ons have brought.
    pub added_apis: Vec<AddedApi>,
    pub olm: Olm,
    /// Whether its OLM v1 has the feature gate that lets an operator watch one namespace.
    pub has_single_namespace_gate: bool,
    /// Whether it gets the catalog in a form in which each bundle has an image, whatever the sources say.
    pub has_bundle_images: bool,
    pub knowledge: Knowledge,
}

/// The generation of OLM that installs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Olm {
    /// It is driven by Subscriptions.
    #[default]
    V0,
    /// It is driven by ClusterExtensions.
    V1,
}

/// How far a target can be taken to name every API of its cluster.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Knowledge {
    /// A catalog is meant for many clusters, and any of them may have add-ons.
    #[default]
    Rough,
    /// It is one cluster. If its release is named, it has only the APIs of that and the added ones.
    Described,
    /// The added APIs are all that a running cluster serves.
    Discovered,
}

/// One version of an API group. If its kind is empty, it stands for all the kinds of that version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AddedApi(Gvk);

/// A text does not name an API. The caller quotes the text, so the message does not.
#[derive(Debug, thiserror::Error)]
#[error("write GROUP/VERSION or GROUP/VERSION/KIND, such as monitoring.coreos.com/v1")]
pub struct AddedApiError;

impl Target {
    pub fn is_v1(&self) -> bool {
        self.olm == Olm::V1
    }

    /// The release whose rules apply. It is the newest one unless the user has named another.
    pub fn release(&self) -> KubeVersion {
        self.kube_version.unwrap_or(KubeVersion::NEWEST)
    }

    /// An API whose kind is empty stands for all the kinds of its version.
    pub fn add<'a>(&mut self, apis: impl IntoIterator<Item = &'a Gvk>) {
        for api in apis {
            if !self.has_added(api) {
                self.added_apis.push(AddedApi(api.clone()));
            }
        }
    }

    /// Whether the cluster is known to have this API, beyond what its release tells.
    pub fn has_added(&self, api: &Gvk) -> bool {
        self.added_apis.iter().any(|AddedApi(added)| {
            (&added.group, &added.version) == (&api.group, &api.version)
                && (added.kind.is_empty() || added.kind == api.kind)
        })
    }
}

impl FromStr for AddedApi {
    type Err = AddedApiError;

    /// Takes what Helm's flag of the same name takes, and so each line of `kubectl api-versions`.
    fn from_str(text: &str) -> Result<Self, AddedApiError> {
        let api = match text.split('/').collect::<Vec<_>>()[..] {
            ["v1"] => Gvk::new("", "v1", ""),
            ["v1", kind] => Gvk::new("", "v1", kind),
            [group, version] => Gvk::new(group, version, ""),
            [group, version, kind] => Gvk::new(group, version, kind),
            _ => return Err(AddedApiError),
        };
        let is_group_valid = api.group.is_empty() || is_dns_subdomain(&api.group);
        if is_group_valid && is_dns_label(&api.version) {
            Ok(Self(api))
        } else {
            Err(AddedApiError)
        }
    }
}
