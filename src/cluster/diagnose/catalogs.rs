//! Whether OLM can reach its catalogs.

use std::net::Ipv6Addr;

use k8s_openapi::api::core::v1::{ContainerStatus, Pod};

use super::kubectl;
use crate::{
    cluster::{object::Object, state::State},
    finding::{Code, Finding, Severity},
    kube::olm::{CATALOG_LABEL, CatalogSource},
    wording,
};

/// Returns the `namespace/name` of each catalog that OLM cannot reach.
pub fn check(state: &State, findings: &mut Vec<Finding>) -> Vec<String> {
    let mut failing = Vec::new();
    for catalog in state.catalogs.all() {
        if !matters(state, catalog) {
            continue;
        }
        findings.extend(catalog.wrong_types());
        for pod in state.pods.within(catalog.namespace()) {
            if serves(pod, catalog) || pod.has_wrong_type("/metadata/labels") {
                findings.extend(pod.wrong_types());
            }
        }
        if let Some(finding) = invalid_address(catalog).or_else(|| unreachable(state, catalog)) {
            findings.push(catalog.blame("/spec/address", finding));
            failing.push(catalog.id());
        }
    }
    failing
}

/// A catalog of another namespace than the one that was asked about matters only if a Subscription
/// names it, or fails because of it.
fn matters(state: &State, catalog: &Object<CatalogSource>) -> bool {
    let asked = state.namespace.as_deref();
    if asked.is_none_or(|asked| asked == catalog.namespace()) {
        return true;
    }
    let id = catalog.id();
    state.subscriptions.all().any(|subscription| {
        let failure = subscription.condition("ResolutionFailed");
        subscription.catalog_id() == id
            || failure.is_some_and(|failure| failure.message.contains(&format!("{id}:")))
    })
}

fn invalid_address(catalog: &Object<CatalogSource>) -> Option<Finding> {
    let address = &catalog.spec.address;
    let has_image = !catalog.spec.image.is_empty() || catalog.has_wrong_type("/spec/image");
    if address.is_empty() || has_image || catalog.connection() == "READY" {
        return None;
    }
    let (problem, corrected) = correct_address(address)?;
    let id = catalog.id();
    let message = format!("the address of CatalogSource {id}, {address}, is not valid: {problem}");
    let help = format!("set spec.address to \"{corrected}\"");
    Some(Finding::error(Code::InvalidAddress, message).help(help))
}

/// Says what is wrong with an address, and what was probably meant.
fn correct_address(address: &str) -> Option<(&'static str, String)> {
    // This is the one scheme that OLM's gRPC client resolves.
    if address.starts_with("dns:") {
        return None;
    }
    if let Some((_, rest)) = address.split_once("://") {
        let corrected = rest.trim_end_matches('/').to_owned();
        return Some(("it must not have a scheme", corrected));
    }
    let (host, port) = address.rsplit_once(':').unwrap_or((address, ""));
    let has_port = port.parse::<u16>().is_ok();
    if has_port && host.parse::<Ipv6Addr>().is_ok() {
        return Some(("an IPv6 address needs brackets", format!("[{host}]:{port}")));
    }
    if address.parse::<Ipv6Addr>().is_ok() {
        let corrected = format!("[{address}]:50051");
        return Some(("an IPv6 address needs brackets and a port", corrected));
    }
    if has_port {
        return None;
    }
    // The last colon of a bracketed IPv6 address is part of the host.
    let host = if address.ends_with(']') {
        address
    } else {
        host
    };
    Some(("it has no port", format!("{host}:50051")))
}

fn unreachable(state: &State, catalog: &Object<CatalogSource>) -> Option<Finding> {
    let setup_failure = &catalog.status.message;
    let (severity, cause) = match (catalog.connection(), pod_trouble(state, catalog)) {
        ("READY", _) | ("IDLE", None) => return None,
        (_, Some(trouble)) => (Severity::Error, format!(": its pod {trouble}")),
        ("CONNECTING", None) => (Severity::Warning, " yet: it is still connecting".to_owned()),
        ("", None) if setup_failure.is_empty() => return None,
        ("", None) => (Severity::Error, format!(": {setup_failure}")),
        (_, None) => (Severity::Error, String::new()),
    };
    let target = match catalog.spec.image.as_str() {
        "" => &catalog.spec.address,
        image => image,
    };
    let id = catalog.id();
    let message = format!("OLM cannot reach CatalogSource {id} at {target}{cause}");
    let finding = Finding::new(severity, Code::CatalogUnreachable, message);
    Some(finding.help(where_to_look(catalog)))
}

fn where_to_look(catalog: &Object<CatalogSource>) -> String {
    if !catalog.spec.image.is_empty() {
        let selector = format!("{CATALOG_LABEL}={}", catalog.name());
        let describe = kubectl(catalog.namespace(), &["describe", "pod", "-l", &selector]);
        return format!("look at its pod: {describe}");
    }
    let address = &catalog.spec.address;
    let loopback = ["localhost:", "127.", "[::1]"];
    if loopback.iter().any(|start| address.starts_with(start)) {
        return "check the port, and that the server runs; \
                in a pod, this address is OLM's own pod, not your machine"
            .to_owned();
    }
    let server = wording::word(&format!("grpc://{address}"));
    format!(
        "check the server with `olmcat doctor {server}`; OLM's NetworkPolicy allows only port 50051"
    )
}

fn serves(pod: &Pod, catalog: &Object<CatalogSource>) -> bool {
    let mut labels = pod.metadata.labels.iter().flatten();
    labels.any(|(key, value)| key == CATALOG_LABEL && value == catalog.name())
}

/// A clause about the catalog's pod, such as `is in ImagePullBackOff (...)`.
fn pod_trouble(state: &State, catalog: &Object<CatalogSource>) -> Option<String> {
    state
        .pods
        .within(catalog.namespace())
        .filter(|pod| serves(pod, catalog))
        .filter_map(|pod| pod.status.as_ref()?.container_statuses.as_ref())
        .flatten()
        .find_map(container_trouble)
}

fn container_trouble(container: &ContainerStatus) -> Option<String> {
    let waiting = container.state.as_ref()?.waiting.as_ref()?;
    let reason = waiting.reason.as_deref()?;
    // A reason of the wrong type reads as empty. The other two are those of a normal start.
    if ["", "ContainerCreating", "PodInitializing"].contains(&reason) {
        return None;
    }
    // What a crashed container last wrote says more than the kubelet's notice of a back-off.
    let last_state = container.last_state.as_ref();
    let last_words = last_state.and_then(|last| last.terminated.as_ref()?.message.as_deref());
    let detail = last_words.or(waiting.message.as_deref()).unwrap_or("");
    Some(format!("is in {reason} ({})", detail.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_address_is_corrected() {
        for (address, corrected) in [
            ("http://catalog:50051/", Some("catalog:50051")),
            ("fd00::1:50051", Some("[fd00::1]:50051")),
            ("fd00::a", Some("[fd00::a]:50051")),
            ("[fd00::1]", Some("[fd00::1]:50051")),
            ("catalog", Some("catalog:50051")),
            ("catalog:grpc", Some("catalog:50051")),
            ("catalog:50051", None),
            ("[fd00::1]:50051", None),
            ("dns:///catalog:50051", None),
        ] {
            let found = correct_address(address).map(|(_, corrected)| corrected);
            assert_eq!(found.as_deref(), corrected, "{address}");
        }
    }
}
