//! The objects that make OLM install a package.

use std::time::Duration;

use jiff::SignedDuration;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    catalog::{Bundle, Channel, Package},
    install::Placement,
    json::edit::without_empty,
    kube::olm::{
        CatalogSource, CatalogSourceSpec, ExtractContent, GrpcPodConfig, Kind, OperatorGroup,
        OperatorGroupSpec, RegistryPoll, Subscription, SubscriptionSpec, UpdateStrategy,
    },
};

/// OLM or OpenShift sets these namespaces up with an OperatorGroup that targets all namespaces.
pub(super) const SHARED_NAMESPACES: [&str; 2] = ["operators", "openshift-operators"];
/// These namespaces come with an OperatorGroup that is meant for the cluster's own operators.
pub(super) const SYSTEM_NAMESPACES: [&str; 3] = [
    "olm",
    "openshift-operator-lifecycle-manager",
    "openshift-monitoring",
];

/// Why an operator cannot be installed in a namespace that is known to have an OperatorGroup.
#[derive(Debug, thiserror::Error)]
pub enum NamespaceError {
    /// The namespace belongs to OLM or to OpenShift.
    #[error(
        "namespace {namespace} and its OperatorGroup are the cluster's own; choose another namespace with -n"
    )]
    Reserved { namespace: String },
    /// The operator is to watch only some namespaces.
    #[error(
        "the OperatorGroup of namespace {namespace} targets all namespaces, which does not fit here, \
         and a namespace can have only one; choose another namespace with -n"
    )]
    TargetsAll { namespace: String },
}

/// How the cluster gets at the catalog.
pub enum CatalogLocation<'a> {
    /// The `HOST:PORT` of a running server.
    Address(&'a str),
    /// A catalog image, which OLM runs.
    Image(&'a str),
}

/// How OLM pulls and runs the images of a catalog.
#[derive(Default)]
pub struct Pulling {
    /// How often it looks for a newer catalog image.
    pub poll: Option<Duration>,
    pub secrets: Vec<String>,
    /// It is set for a catalog image that has no server.
    pub extract: Option<ExtractContent>,
}

/// The choices that go into installing one package through OLM.
pub struct Installation<'a> {
    pub catalog: CatalogLocation<'a>,
    pub pulling: Pulling,
    pub package: &'a str,
    pub channel: &'a str,
    /// The name of the CSV to stay at. Without one, the operator follows its channel.
    pub pinned: Option<&'a str>,
    pub placement: Placement<'a>,
}

/// The name of the catalog for a package. OLM names a Service or a label after it, so it must fit a DNS label.
pub fn catalog_name(package: &str) -> String {
    let start = &package[..package.floor_char_boundary(50)];
    format!("catalog-{}", start.trim_end_matches('-'))
}

/// A clause for each of the three that the catalog calls deprecated.
pub fn deprecations(package: &Package, channel: &Channel, bundle: Option<&Bundle>) -> Vec<String> {
    let subjects = [
        (
            format!("the package {}", package.name),
            &package.deprecation,
        ),
        (
            format!("the channel {}", channel.name),
            &channel.deprecation,
        ),
    ];
    let own = bundle.map(|bundle| (bundle.name.clone(), &bundle.deprecation));
    let clause = |(subject, message): (String, &Option<String>)| {
        let message = message.as_ref()?.trim().trim_end_matches('.');
        Some(format!("{subject} is deprecated: {message}"))
    };
    subjects.into_iter().chain(own).filter_map(clause).collect()
}

impl Installation<'_> {
    /// What a user should know before applying it, as clauses.
    pub fn cautions(&self) -> Vec<String> {
        let mut cautions = Vec::new();
        if self.pinned.is_some() {
            cautions.push(format!(
                "a version is pinned by manual approval, which holds back every operator in namespace {}",
                self.placement.namespace
            ));
        }
        let CatalogLocation::Address(address) = self.catalog else {
            return cautions;
        };
        if ["localhost:", "127.", "[::1]:"]
            .iter()
            .any(|start| address.starts_with(start))
        {
            cautions.push(format!(
                "to OLM's pod, {address} is that pod itself; set an address at which the cluster reaches the server"
            ));
        }
        if !address.ends_with(":50051") {
            cautions.push(
                "where OLM's NetworkPolicy is enforced, it reaches catalogs only on port 50051"
                    .into(),
            );
        }
        cautions
    }

    /// The objects to apply without a look at the cluster.
    ///
    /// A second OperatorGroup stops every operator in its namespace, so a namespace that is known
    /// to have one gets none. Nor is that Namespace printed, or `kubectl delete -f` would remove it.
    pub fn objects_to_print(&self) -> Result<Vec<Value>, NamespaceError> {
        let namespace = self.placement.namespace.to_owned();
        if SYSTEM_NAMESPACES.contains(&&*namespace) {
            return Err(NamespaceError::Reserved { namespace });
        }
        if !SHARED_NAMESPACES.contains(&&*namespace) {
            return Ok(vec![
                self.namespace(),
                self.catalog_source(),
                self.operator_group(),
                self.subscription(),
            ]);
        }
        if !self.placement.watched.is_empty() {
            return Err(NamespaceError::TargetsAll { namespace });
        }
        Ok(vec![self.catalog_source(), self.subscription()])
    }

    /// The Namespace object.
    pub fn namespace(&self) -> Value {
        let name = self.placement.namespace;
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    }

    pub fn catalog_source(&self) -> Value {
        self.object::<CatalogSource>(&self.catalog_name(), self.catalog_spec())
    }

    /// It is named after the namespace, so that a second package there adds no second group.
    pub fn operator_group(&self) -> Value {
        let watched = self.placement.watched.iter();
        let spec = OperatorGroupSpec {
            target_namespaces: watched.map(ToString::to_string).collect(),
            ..OperatorGroupSpec::default()
        };
        self.object::<OperatorGroup>(self.placement.namespace, spec)
    }

    /// It is named after the package.
    pub fn subscription(&self) -> Value {
        self.object::<Subscription>(self.package, self.subscription_spec())
    }

    pub fn catalog_name(&self) -> String {
        catalog_name(self.package)
    }

    pub fn catalog_spec(&self) -> CatalogSourceSpec {
        let mut spec = CatalogSourceSpec {
            source_type: "grpc".to_owned(),
            secrets: self.pulling.secrets.clone(),
            ..CatalogSourceSpec::default()
        };
        match self.catalog {
            CatalogLocation::Address(address) => spec.address = address.to_owned(),
            CatalogLocation::Image(image) => {
                spec.image = image.to_owned();
                spec.grpc_pod_config = Some(GrpcPodConfig {
                    security_context_config: "restricted".to_owned(),
                    extract_content: self.pulling.extract.clone(),
                });
                spec.update_strategy = self.pulling.poll.map(|time| UpdateStrategy {
                    registry_poll: RegistryPoll {
                        interval: in_go_spelling(time),
                    },
                });
            }
        }
        spec
    }

    pub fn subscription_spec(&self) -> SubscriptionSpec {
        // OLM has no pin. It stays at a version only while nobody approves the next InstallPlan.
        let (approval, starting_csv) = match self.pinned {
            Some(csv) => ("Manual", csv),
            None => ("Automatic", ""),
        };
        SubscriptionSpec {
            package: self.package.to_owned(),
            channel: self.channel.to_owned(),
            source: self.catalog_name(),
            source_namespace: self.placement.namespace.to_owned(),
            install_plan_approval: approval.to_owned(),
            starting_csv: starting_csv.to_owned(),
            config: None,
        }
    }

    fn object<K: Kind>(&self, name: &str, spec: impl Serialize) -> Value {
        json!({
            "apiVersion": format!("{}/{}", K::GROUP, K::VERSION),
            "kind": K::KIND,
            "metadata": {"name": name, "namespace": self.placement.namespace},
            "spec": without_empty(json!(spec)),
        })
    }
}

/// Such as `1h30m`.
fn in_go_spelling(time: Duration) -> String {
    let time = SignedDuration::try_from(time).unwrap_or(SignedDuration::MAX);
    format!("{time:#}").replace(' ', "")
}
