//! Why an install stopped before OLM had its say.

use crate::{cluster::error::Error, wording};

/// In these variants, `id` is an object's `namespace/name`.
#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    /// A request failed.
    #[error(transparent)]
    Cluster(#[from] Error),
    /// The user may not see what is in the namespace already.
    #[error("you may not list the {kind}s of {namespace}, so a second one cannot be ruled out")]
    MayNotList {
        kind: &'static str,
        namespace: String,
    },
    /// The namespace is broken for every operator.
    #[error(
        "namespace {namespace} has several OperatorGroups, so OLM installs nothing there; delete all but one"
    )]
    SeveralGroups { namespace: String },
    /// The OperatorGroup that is there targets namespaces that the operator cannot watch.
    #[error(
        "the OperatorGroup {id} does not fit this operator's install modes, \
         and a namespace can have only one; choose another namespace with -n"
    )]
    GroupDoesNotFit { id: String },
    /// The name for the new Subscription is that of a Subscription to another package.
    #[error("the Subscription {id} is for package {package}; choose another namespace with -n")]
    NameTaken { id: String, package: String },
    /// An extension that `subscribe` has not made has the package, or the name.
    #[error(
        "the ClusterExtension {name} is there already, for package {package}, and an operator can have only one; `olmcat plan --cluster` says what that one will do"
    )]
    OtherExtension { name: String, package: String },
    /// It is under the other OLM, or it holds the package's one ClusterExtension. The text is its namespace.
    #[error(
        "a run of dev for this package is in the way; remove it with `olmcat dev --cleanup -n {0}`"
    )]
    OfDev(String),
    /// The text is the namespace.
    #[error("the operator is to watch only the namespace {0}, and this cluster's OLM v1 lacks the feature gate {gate}; have it support AllNamespaces, and give no --watch-namespace", gate = crate::kube::olm::v1::SINGLE_NAMESPACE_GATE)]
    NoGate(String),
    /// Objects that others have made would have to change. The differences have been reported.
    #[error("nothing was changed; --force makes these changes")]
    NeedsForce,
    /// Approving the plan would also install or upgrade these CSVs.
    #[error(
        "the InstallPlan {id} also holds {}, for other Subscriptions, so it is not approved; \
         --force approves it all",
        wording::list_all(csvs)
    )]
    SharedPlan { id: String, csvs: Vec<String> },
}
