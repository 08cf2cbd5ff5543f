//! The labels and annotations by which OLM ties its objects together.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ManagedFieldsEntry, ObjectMeta};

/// On a catalog's pod, the name of its CatalogSource.
pub const CATALOG: &str = "olm.catalogSource";
/// The same, on a pod that tries out a newer image and does not serve yet.
pub const CATALOG_UPDATE: &str = "catalogsource.operators.coreos.com/update";
/// On a copy of a CSV, the namespace of the original.
pub const COPIED_FROM: &str = "olm.copiedFrom";
/// On an operator's Deployment, the name of its CSV.
pub const OWNER: &str = "olm.owner";
/// On a CSV, the properties of the bundle that it came from.
pub const PROPERTIES: &str = "operatorframework.io/properties";
/// On the Subscription of a dependency, the InstallPlan that made it.
pub const GENERATED_BY: &str = "olm.generated-by";
/// On an OperatorGroup, the APIs that its operators own.
pub const PROVIDED_APIS: &str = "olm.providedAPIs";
/// On an OperatorGroup, whether its namespace does without the global catalogs.
pub const EXCLUDES_GLOBAL: &str = "olm.operatorframework.io/exclude-global-namespace-resolution";
/// On a pod, the name of its Job.
pub const JOB: &str = "job-name";
/// On each of OLM's own two Deployments, its name.
pub const APP: &str = "app";
/// Beside [`OWNER`], the namespace of that CSV.
pub const OWNER_NAMESPACE: &str = "olm.owner.namespace";
/// On each object that OLM has made.
pub const MANAGED: &str = "olm.managed";
/// On each object that OLM v1 has made, the name of its ClusterExtension.
pub const EXTENSION: &str = "olm.operatorframework.io/owner-name";
/// Helm touches only an object on which this says `Helm`.
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
/// Beside [`EXTENSION`], the kind of the owner.
pub const EXTENSION_KIND: &str = "olm.operatorframework.io/owner-kind";
/// On an operator's pod under either OLM, the namespaces that it watches.
pub const TARGET_NAMESPACES: &str = "olm.targetNamespaces";
/// On an object that `dev` has made, the package that it was made for.
pub const DEV: &str = "olmcat.dev";

/// Those that a diagnosis or `dev` reads from a trimmed object.
const ALL: [&str; 14] = [
    CATALOG,
    CATALOG_UPDATE,
    COPIED_FROM,
    OWNER,
    PROPERTIES,
    GENERATED_BY,
    PROVIDED_APIS,
    EXCLUDES_GLOBAL,
    JOB,
    APP,
    TARGET_NAMESPACES,
    EXTENSION,
    DEV,
    crate::kube::csv::OPERATOR_NAMESPACE,
];

/// Keeps the names, the times, the owners and these marks. The rest is often most of an object.
pub fn trim(metadata: &mut ObjectMeta) {
    for all in [&mut metadata.labels, &mut metadata.annotations] {
        let kept = all.take().into_iter().flatten();
        let kept = Vec::from_iter(kept.filter(|(key, _)| ALL.contains(&&**key)));
        *all = (!kept.is_empty()).then(|| kept.into_iter().collect());
    }
    let writes_spec = |entry: &ManagedFieldsEntry| {
        let fields = entry.fields_v1.as_ref();
        fields.is_some_and(|fields| fields.0.get("f:spec").is_some())
    };
    let entries = metadata.managed_fields.take().into_iter().flatten();
    let latest = entries.filter(writes_spec).filter_map(|entry| entry.time);
    metadata.managed_fields = latest.max().map(|time| {
        let time = Some(time);
        vec![ManagedFieldsEntry {
            time,
            ..ManagedFieldsEntry::default()
        }]
    });
    if metadata.deletion_timestamp.is_none() {
        metadata.finalizers = None;
    }
    (metadata.uid, metadata.generate_name) = (None, None);
}
