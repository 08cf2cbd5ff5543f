//! The reasons for which a bundle cannot be installed as it was asked for.

use crate::{json::Fault, wording};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// None of the bundle's manifests is a CSV.
    #[error("{bundle} has no ClusterServiceVersion")]
    NoCsv { bundle: String },

    /// A value that the placement or some object depends on has the wrong type.
    #[error("the CSV of {bundle} cannot be read: {fault}")]
    InvalidCsv { bundle: String, fault: Fault },

    /// The CSV lists no install mode as supported.
    #[error("{csv} supports no install mode")]
    NoInstallMode { csv: String },

    /// The namespaces to watch call for an install mode that the CSV does not support.
    #[error(
        "{csv} does not support the {needed} install mode, only {}; choose --watch-namespace to fit",
        wording::list(supported)
    )]
    UnsupportedInstallMode {
        csv: String,
        needed: &'static str,
        supported: Vec<String>,
    },

    /// In any other namespace OLM takes the CSV for a copy.
    #[error(
        "OLM starts {csv} only in the namespace {fixed:?}, which its annotation olm.operatorNamespace names"
    )]
    FixedNamespace { csv: String, fixed: String },

    /// The operator serves an aggregated API, which only OLM v0 can set up.
    #[error(
        "{bundle} cannot work without OLM: it owns the APIService {group}, whose certificates and RBAC only OLM sets up"
    )]
    OwnsApiService { bundle: String, group: String },

    /// The bundle asks OLM to install another operator.
    #[error("{bundle} cannot work without OLM: it holds the Subscription {subscription}")]
    HoldsSubscription {
        bundle: String,
        subscription: String,
    },

    /// The CSV's list of deployments is empty.
    #[error("{bundle} has no deployment, so its manifests would run nothing")]
    NoDeployment { bundle: String },

    /// The CSV owns a CRD that is not among the manifests.
    #[error("{bundle} owns the CRD {crd}, but does not hold it")]
    OwnedCrdMissing { bundle: String, crd: String },

    /// A webhook's `deploymentName` is not one of the CSV's deployments.
    #[error("a webhook is served by the deployment {deployment:?}, which the CSV lacks")]
    WebhookDeploymentMissing { deployment: String },

    /// One of a webhook's `conversionCRDs` is not among the manifests.
    #[error("a webhook converts the CRD {crd}, which the bundle lacks")]
    ConvertedCrdMissing { crd: String },

    /// A CRD serves the whole cluster, so its conversion cannot be limited to some namespaces.
    #[error("a conversion webhook needs an operator that watches all namespaces")]
    ConversionNeedsAllNamespaces,
}
