//! A node port or a cluster IP belongs to one Service.
//!
//! OLM v0 updates a Service only if creating it fails because it exists. A cluster hands out the addresses
//! before it looks at the name, so a Service with a fixed one even stands in its own way.

use k8s_openapi::api::core::v1::Service;

use super::{Fault, Footprint, Parts};
use crate::{
    finding::{Code, Finding},
    json::located,
    kube::{Manifest, Olm},
};

pub fn taken(footprint: &Footprint, new: &Parts, object: &Manifest) -> Option<Fault> {
    // Another Service of the bundle may have let go of the address by then.
    let stays = |other: &&Manifest| {
        (new.olm == Olm::V0 && other.name() == object.name()) || new.counterpart(other).is_none()
    };
    let (pointer, address, owner) =
        fixed_addresses(object)
            .into_iter()
            .find_map(|(pointer, address)| {
                let has_it = |other: &&Manifest| {
                    fixed_addresses(other)
                        .iter()
                        .any(|(_, own)| *own == address)
                };
                let owner = footprint.objects().filter(stays).find(has_it)?;
                Some((pointer, address, owner))
            })?;
    let clause = format!(
        "has OLM create {} with the {address}, which the installed Service {} holds",
        object.description(),
        owner.name()
    );
    let help = "leave it out, and the cluster keeps the one that the Service has; or have users delete the Service first";
    let finding = Finding::error(Code::AddressTaken, clause).help(help);
    Some(Fault::in_object(object, &pointer, finding))
}

/// The pointer of each, and words such as `node port 30080`.
fn fixed_addresses(object: &Manifest) -> Vec<(String, String)> {
    let service = (object.kind() == "Service").then(|| &object.as_any_version::<Service>().value);
    let Some(spec) = service.and_then(|service| service.spec.as_ref()) else {
        return Vec::new();
    };
    let mut found = Vec::new();
    for (pointer, port) in located("/spec/ports", spec.ports.iter().flatten()) {
        let number = port.node_port.filter(|number| *number != 0);
        found.extend(number.map(|number| (pointer + "/nodePort", format!("node port {number}"))));
    }
    let address = spec
        .cluster_ip
        .as_ref()
        .filter(|text| !matches!(&***text, "" | "None"));
    found.extend(address.map(|address| {
        (
            "/spec/clusterIP".to_owned(),
            format!("cluster IP {address}"),
        )
    }));
    found
}
