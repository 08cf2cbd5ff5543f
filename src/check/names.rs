//! Names that opm or Kubernetes would refuse.

use super::Subject;
use crate::catalog::{Code, Edge, Finding, Format, Package, csv, is_dns_label, is_dns_subdomain};

/// OLM names an object after a CSV, and puts the name in labels.
fn csv_name_fault(name: &str) -> Option<&'static str> {
    if name.len() > 63 {
        return Some("it is longer than the 63 characters that a label holds");
    }
    (!is_dns_subdomain(name))
        .then_some("only lower-case letters, digits, `-` and `.` are allowed, with a letter or digit at each end")
}

pub fn check_package(package: &Package, findings: &mut Vec<Finding>) {
    let name = &package.name;
    if !name.is_empty() && !is_dns_label(name) {
        let key = match package.format {
            Format::Fbc => "/name",
            Format::PackageManifests => "/packageName",
            _ => "",
        };
        let finding = Finding::refusal(
            Code::InvalidName,
            format!("opm refuses the package name {name:?}"),
        );
        findings.push(
            finding
                .help("use at most 63 lower-case letters, digits and dashes")
                .at(package.origin.at(key)),
        );
    }
    // Other formats report an absent predecessor while their graph is built.
    let bundles = package.bundles_by_name();
    for entry in package
        .channels
        .iter()
        .flat_map(|channel| &channel.entries)
        .filter(|entry| !entry.from_csv)
    {
        if let Some(cause) = csv_name_fault(&entry.replaces)
            .filter(|_| !entry.replaces.is_empty() && !bundles.contains_key(&*entry.replaces))
        {
            let message = format!(
                "{} replaces {:?}, which no CSV can be named: {cause}",
                entry.name, entry.replaces
            );
            let finding = Finding::warning(Code::InvalidName, message)
                .help("write the whole name of one bundle");
            findings.push(
                finding
                    .at(entry.origin_of(Edge::Replaces))
                    .in_bundle(&entry.name),
            );
        }
    }
}

pub fn check(subject: &mut Subject) {
    let (package, bundle) = (&subject.package.name, subject.bundle);
    let (name, version, release) = (&bundle.name, &bundle.version, &bundle.release);
    let stated = bundle.csv().map_or(&**name, |csv| csv.name());
    if let Some(cause) = csv_name_fault(stated) {
        let finding = Finding::error(
            Code::InvalidName,
            format!("a cluster cannot run a CSV named {stated}: {cause}"),
        );
        let help = format!("name it like {}", csv::name(package, version));
        subject.report_in_csv(finding, help, "/metadata/name");
    }
    if stated != name {
        let finding = Finding::warning(
            Code::InvalidName,
            format!(
                "{name} holds a CSV named {stated}, so edges to it will not match once installed"
            ),
        );
        subject.report_in_csv(
            finding,
            "give the bundle the name of its CSV",
            "/metadata/name",
        );
    }
    if release.is_empty() {
        return;
    }
    let wanted = format!("{package}-v{version}-{release}");
    if release.len() > 20 || semver::Prerelease::new(release).is_err() {
        let finding = Finding::refusal(
            Code::InvalidVersion,
            format!("opm refuses the release of {name}, {release:?}"),
        );
        subject.report_in_csv(
            finding,
            "use at most 20 letters, digits, dashes and dots, with no leading zeros",
            "/spec/release",
        );
    } else if !version.build.is_empty() {
        let finding = Finding::refusal(
            Code::InvalidVersion,
            format!("{name} has both a release and build metadata, which opm refuses"),
        );
        subject.report_in_csv(
            finding,
            format!("remove `+{}` from the version", version.build),
            "/spec/version",
        );
    } else if *name != wanted {
        let finding = Finding::refusal(
            Code::InvalidName,
            format!("{name} has a release, so opm requires the name {wanted}"),
        );
        subject.report_in_csv(
            finding,
            "rename it, or remove the release",
            "/metadata/name",
        );
    }
}
