//! What OLM's package server needs from the head of each channel.

use super::Options;
use crate::{
    catalog::Package,
    finding::{Code, Finding},
};

pub fn check_package(package: &Package, options: &Options, findings: &mut Vec<Finding>) {
    if !options.deep {
        return;
    }
    let bundles = package.bundles_by_name();
    for channel in &package.channels {
        let head = channel.graph().head();
        let Some(head) = head.and_then(|entry| bundles.get(&*entry.name)) else {
            continue;
        };
        if head.csv().is_some() || head.csv_metadata.is_some() {
            continue;
        }
        let message = format!(
            "{} is the head of channel {} and has neither a CSV nor olm.csv.metadata, \
             so OLM's package server does not list that channel",
            head.name, channel.name
        );
        let finding = Finding::warning(Code::MissingCsv, message)
            .help("render the bundle from its image again, which adds one of them")
            .at(head.origin.at("/name"));
        findings.push(finding.in_channel(&channel.name).in_bundle(&head.name));
    }
}
