//! Whether OLM can reach its catalogs.

use std::net::Ipv6Addr;

use crate::{
    catalog::{Code, Finding, ValueExt},
    cluster::state::{CATALOG, Object, SUBSCRIPTION, State},
};

/// Returns the ids of the catalogs that it found at fault.
pub fn check(state: &State, findings: &mut Vec<Finding>) -> Vec<String> {
    let matters = |catalog: &&Object| {
        let is_used_by = |subscription: &Object| {
            (
                subscription.spec("sourceNamespace"),
                subscription.spec("source"),
            ) == (catalog.namespace(), catalog.name())
                || subscription
                    .condition("ResolutionFailed")
                    .is_some_and(|failed| {
                        failed["message"]
                            .text()
                            .contains(&format!("{}:", catalog.id()))
                    })
        };
        state
            .namespace
            .as_ref()
            .is_none_or(|asked| asked == catalog.namespace())
            || state.all(SUBSCRIPTION).any(is_used_by)
    };
    let mut failing = Vec::new();
    for catalog in state.all(CATALOG).filter(matters) {
        if let Some(finding) = invalid_address(catalog).or_else(|| unreachable(state, catalog)) {
            findings.push(finding.at(catalog.origin.at("/spec/address")));
            failing.push(catalog.id());
        }
    }
    failing
}

fn connection(catalog: &Object) -> &str {
    catalog.value["status"]["connectionState"]["lastObservedState"].text()
}

fn invalid_address(catalog: &Object) -> Option<Finding> {
    let address = catalog.spec("address");
    if address.is_empty()
        || !catalog.spec("image").is_empty()
        || connection(catalog) == "READY"
        || address.starts_with("dns:")
    {
        return None;
    }
    let (host, port) = address.rsplit_once(':').unwrap_or((address, ""));
    let (problem, fixed) = match address.split_once("://") {
        Some((_, rest)) => (
            "it must not have a scheme",
            rest.trim_end_matches('/').to_owned(),
        ),
        None if host.parse::<Ipv6Addr>().is_ok() && port.parse::<u16>().is_ok() => {
            ("an IPv6 address needs brackets", format!("[{host}]:{port}"))
        }
        None if address.parse::<Ipv6Addr>().is_ok() => (
            "an IPv6 address needs brackets and a port",
            format!("[{address}]:50051"),
        ),
        None if port.parse::<u16>().is_err() => (
            "it has no port",
            format!(
                "{}:50051",
                if address.ends_with(']') {
                    address
                } else {
                    host
                }
            ),
        ),
        None => return None,
    };
    let message = format!(
        "the address of CatalogSource {}, {address}, is not valid: {problem}",
        catalog.id()
    );
    Some(
        Finding::error(Code::InvalidAddress, message)
            .help(format!("set spec.address to \"{fixed}\"")),
    )
}

fn unreachable(state: &State, catalog: &Object) -> Option<Finding> {
    let (id, address, image) = (catalog.id(), catalog.spec("address"), catalog.spec("image"));
    let pod = pod_trouble(state, catalog);
    let (make, cause): (fn(Code, String) -> Finding, String) =
        match (connection(catalog), catalog.status("message"), pod) {
            ("READY", ..) | ("IDLE", _, None) | ("", "", None) => return None,
            (_, _, Some(trouble)) => (Finding::error, format!(": its pod {trouble}")),
            ("CONNECTING", ..) => (Finding::warning, " yet: it is still connecting".to_owned()),
            ("", message, _) => (Finding::error, format!(": {message}")),
            _ => (Finding::error, String::new()),
        };
    let target = if image.is_empty() { address } else { image };
    let help = if !image.is_empty() {
        format!(
            "look at its pod: {}",
            super::kubectl(
                catalog.namespace(),
                &[
                    "describe",
                    "pod",
                    "-l",
                    &format!("olm.catalogSource={}", catalog.name())
                ]
            )
        )
    } else if ["localhost:", "127.", "[::1]"]
        .iter()
        .any(|start| address.starts_with(start))
    {
        "check the port, and that the server runs; in a pod, this address is OLM's own pod, not your machine".to_owned()
    } else {
        format!(
            "check the server with `olmcat doctor {}`; OLM's NetworkPolicy allows only port 50051",
            crate::catalog::suggest::word(&format!("grpc://{address}"))
        )
    };
    Some(
        make(
            Code::CatalogUnreachable,
            format!("OLM cannot reach CatalogSource {id} at {target}{cause}"),
        )
        .help(help),
    )
}

fn pod_trouble(state: &State, catalog: &Object) -> Option<String> {
    let pods = state
        .within("Pod", catalog.namespace())
        .filter(|pod| pod.value["metadata"]["labels"]["olm.catalogSource"] == catalog.name());
    let mut containers = pods.flat_map(|pod| pod.value["status"]["containerStatuses"].items());
    containers.find_map(|container| {
        let waiting = &container["state"]["waiting"];
        let reason = waiting["reason"]
            .as_str()
            .filter(|reason| !["ContainerCreating", "PodInitializing"].contains(reason))?;
        let words = container["lastState"]["terminated"]["message"]
            .as_str()
            .unwrap_or(waiting["message"].text());
        Some(format!("is in {reason} ({})", words.trim()))
    })
}
