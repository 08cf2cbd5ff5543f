//! Names that opm or Kubernetes would refuse.

use super::{BundleCheck, Options};
use crate::{
    catalog::{Edge, Format, Package, from_csv},
    finding::{Code, Finding},
    kube::{is_dns_label, is_dns_subdomain},
};

/// Says why no CSV can have this name. OLM names objects after a CSV, and puts its name in labels.
fn csv_name_fault(name: &str) -> Option<&'static str> {
    if name.len() > 63 {
        Some("it is longer than the 63 characters that a label holds")
    } else if !is_dns_subdomain(name) {
        Some(
            "only lower-case letters, digits, `-` and `.` are allowed, with a letter or digit at each end",
        )
    } else {
        None
    }
}

pub fn check_package(package: &Package, _: &Options, findings: &mut Vec<Finding>) {
    findings.extend(package_name(package));
    findings.extend(replaced_names(package));
}

fn package_name(package: &Package) -> Option<Finding> {
    let name = &package.name;
    if name.is_empty() || is_dns_label(name) {
        return None;
    }
    let pointer = match package.format {
        Format::Fbc => "/name",
        Format::PackageManifests => "/packageName",
        _ => "",
    };
    let message = format!("opm refuses the package name {name:?}");
    let finding = Finding::fatal_to_opm(Code::InvalidName, message)
        .help("use at most 63 lower-case letters, digits and dashes");
    Some(finding.at(package.origin.at(pointer)))
}

fn replaced_names(package: &Package) -> Vec<Finding> {
    let bundles = package.bundles_by_name();
    let mut findings = Vec::new();
    for channel in &package.channels {
        // An absent predecessor of a CSV is reported while the graph is built.
        for entry in channel.entries.iter().filter(|entry| !entry.from_csv) {
            let replaced = &entry.replaces;
            if replaced.is_empty() || bundles.contains_key(&**replaced) {
                continue;
            }
            let Some(cause) = csv_name_fault(replaced) else {
                continue;
            };
            let message = format!(
                "{} replaces {replaced:?}, which no CSV can be named: {cause}",
                entry.name
            );
            let finding = Finding::warning(Code::InvalidName, message)
                .help("write the whole name of one bundle")
                .at(entry.origin_of(Edge::Replaces));
            findings.push(finding.in_channel(&channel.name).in_bundle(&entry.name));
        }
    }
    findings
}

pub fn check(check: &mut BundleCheck) {
    let bundle = check.bundle;
    let name = &bundle.name;
    let stated = bundle.csv().map_or(&**name, |csv| csv.name());
    if let Some(cause) = csv_name_fault(stated) {
        let message = format!("a cluster cannot run a CSV named {stated}: {cause}");
        let help = format!(
            "name it like {}",
            from_csv::name(&check.package.name, &bundle.version)
        );
        let finding = Finding::error(Code::InvalidName, message).help(help);
        check.report_in_csv("/metadata/name", check.only_for_v0(finding));
    }
    if stated != name {
        let message = format!(
            "{name} holds a CSV named {stated}, so edges to it will not match once installed"
        );
        let finding = Finding::warning(Code::InvalidName, message)
            .help("give the bundle the name of its CSV");
        check.report_in_csv("/metadata/name", finding);
    }
    if !bundle.release.is_empty() {
        check_release(check);
    }
}

fn check_release(check: &mut BundleCheck) {
    let name = &check.bundle.name;
    let version = &check.bundle.version;
    let release = &check.bundle.release;
    let wanted = format!("{}-v{version}-{release}", check.package.name);
    if release.len() > 20 || semver::Prerelease::new(release).is_err() {
        let message = format!("opm refuses the release of {name}, {release:?}");
        let finding = Finding::fatal_to_opm(Code::InvalidVersion, message)
            .help("use at most 20 letters, digits, dashes and dots, with no leading zeros");
        check.report_in_csv("/spec/release", finding);
    } else if !version.build.is_empty() {
        let message = format!("{name} has both a release and build metadata, which opm refuses");
        let finding = Finding::fatal_to_opm(Code::InvalidVersion, message)
            .help(format!("remove `+{}` from the version", version.build));
        check.report_in_csv("/spec/version", finding);
    } else if *name != wanted {
        let message = format!("{name} has a release, so opm requires the name {wanted}");
        let finding = Finding::fatal_to_opm(Code::InvalidName, message)
            .help("rename it, or remove the release");
        check.report_in_csv("/metadata/name", finding);
    }
}
