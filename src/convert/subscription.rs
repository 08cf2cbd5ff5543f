//! The objects that make OLM install a package.

use serde_json::{Value, json};

use super::{to_plain::Placement, without_empty};
use crate::catalog::csv::API_VERSION;

pub enum Catalog<'a> {
    Address(&'a str),
    Image(&'a str),
}

pub struct Subscription<'a> {
    pub catalog: Catalog<'a>,
    pub package: &'a str,
    pub channel: &'a str,
    /// The CSV to hold it at.
    pub pinned: Option<&'a str>,
    pub placement: Placement<'a>,
}

impl Subscription<'_> {
    /// Namespace, CatalogSource, OperatorGroup and Subscription.
    pub fn objects(&self) -> [Value; 4] {
        let Self {
            package,
            channel,
            pinned,
            placement: Placement { namespace, watched },
            ..
        } = self;
        // OLM names a Service after the CatalogSource.
        let source = format!(
            "catalog-{}",
            package[..package.floor_char_boundary(50)].trim_end_matches('-')
        );
        let catalog = match self.catalog {
            Catalog::Address(address) => json!({"sourceType": "grpc", "address": address}),
            Catalog::Image(image) => {
                json!({"sourceType": "grpc", "image": image, "grpcPodConfig": {"securityContextConfig": "restricted"}})
            }
        };
        let approval = if pinned.is_some() {
            "Manual"
        } else {
            "Automatic"
        };
        let own = json!({"name": package, "channel": channel, "source": source, "sourceNamespace": namespace, "installPlanApproval": approval, "startingCSV": pinned});
        let object = |api: &str, kind: &str, name: &str, spec: Value| json!({"apiVersion": api, "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": without_empty(spec)});
        [
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}),
            object(API_VERSION, "CatalogSource", &source, catalog),
            // Named after the namespace, so that a second package there does not add a second group.
            object(
                "operators.coreos.com/v1",
                "OperatorGroup",
                namespace,
                json!({"targetNamespaces": watched}),
            ),
            object(API_VERSION, "Subscription", package, own),
        ]
    }
}
