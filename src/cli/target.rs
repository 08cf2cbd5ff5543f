//! The flags that describe a cluster. They mean the same in every command that has them.

use std::str::FromStr;

use clap::error::ErrorKind;

use crate::kube::{AddedApi, KubeVersion, Olm, OpenShiftVersion, Target};

#[derive(clap::Args)]
#[command(next_help_heading = "The cluster that it is meant for")]
pub struct TargetFlags {
    /// Judge by this Kubernetes release
    #[arg(long, value_name = "X.Y")]
    kube_version: Option<KubeVersion>,
    /// Judge by this OpenShift release, with its Kubernetes release and its APIs
    #[arg(long, value_name = "X.Y")]
    openshift: Option<OpenShiftVersion>,
    /// The cluster also has these APIs, such as monitoring.coreos.com/v1
    #[arg(long, value_name = "GROUP/VERSION")]
    api_versions: Vec<ApiList>,
    #[command(flatten)]
    olm: OlmFlags,
}

#[derive(clap::Args)]
pub struct OlmFlags {
    /// Judge by OLM v1, and not by OLM v0
    #[arg(long)]
    olm_v1: bool,
    /// OLM v1 has this feature gate turned on
    #[arg(long, value_name = "GATE", requires = "olm_v1")]
    feature_gate: Option<FeatureGate>,
}

/// The one gate that changes which bundles OLM v1 takes.
#[derive(Clone, Copy, clap::ValueEnum)]
#[value(rename_all = "verbatim")]
enum FeatureGate {
    SingleOwnNamespaceInstallSupport,
}

/// APIs between commas, or on lines of their own as `kubectl api-versions` prints them.
#[derive(Clone)]
struct ApiList(Vec<AddedApi>);

impl FromStr for ApiList {
    type Err = <AddedApi as FromStr>::Err;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let words = text.split(',').flat_map(str::split_whitespace);
        Ok(Self(words.map(str::parse).collect::<Result<_, _>>()?))
    }
}

impl TargetFlags {
    pub fn names_openshift(&self) -> bool {
        self.openshift.is_some()
    }

    /// Fails with a usage error if the flags describe no cluster that can exist.
    pub fn target(&self) -> Result<Target, clap::Error> {
        let implied = self.openshift.map(OpenShiftVersion::kubernetes);
        if let (Some(openshift), Some(implied), Some(stated)) =
            (self.openshift, implied, self.kube_version)
            && implied != stated
        {
            let message = format!(
                "OpenShift {openshift} is built on Kubernetes {implied}, not {stated}; leave out --kube-version\n"
            );
            return Err(clap::Error::raw(ErrorKind::ArgumentConflict, message));
        }
        Ok(Target {
            kube_version: implied.or(self.kube_version),
            openshift: self.openshift,
            added_apis: self
                .api_versions
                .iter()
                .flat_map(|list| list.0.clone())
                .collect(),
            ..self.olm.target()
        })
    }
}

impl OlmFlags {
    pub fn target(&self) -> Target {
        Target {
            olm: if self.olm_v1 { Olm::V1 } else { Olm::V0 },
            has_single_namespace_gate: self.feature_gate.is_some(),
            ..Target::default()
        }
    }
}
