//! The OpenShift releases that a bundle says it is for, against each other and against what it holds.

use super::BundleCheck;
use crate::{
    catalog::{Bundle, Property, property::MAX_OPENSHIFT_VERSION, typed_version},
    finding::{Code, Finding, Origin},
    json::spelling,
    kube::{Csv, OpenShiftRange, OpenShiftVersion},
};

/// Red Hat's pipelines put a bundle into the catalog of each release in this range.
const VERSIONS: &str = "com.redhat.openshift.versions";

/// One of the two statements, and its place.
struct Stated<T> {
    value: T,
    text: String,
    origin: Origin,
}

pub fn check(check: &mut BundleCheck, csv: &Csv) {
    let maximum = maximum(check);
    let range = range(check);
    if let Some(maximum) = &maximum {
        check_maximum(check, maximum, range.as_ref());
    }
    if let Some(range) = &range {
        check_range(check, csv, range);
    }
    let ends = [
        maximum.as_ref().map(|found| found.value),
        range.as_ref().and_then(|found| found.value.last),
    ];
    let origins = [
        range.map(|found| found.origin),
        maximum.map(|found| found.origin),
    ];
    if let Some(origin) = origins.into_iter().flatten().next() {
        check_removed_apis(check, ends.into_iter().flatten().min(), &origin);
    }
}

/// `problem` follows the name of the bundle in the message.
fn warn(check: &mut BundleCheck, origin: &Origin, problem: &str, help: &str) {
    let message = format!("{} {problem}", check.bundle.name);
    check.report(
        Finding::warning(Code::OpenShiftVersion, message)
            .help(help)
            .at(origin.clone()),
    );
}

fn maximum_properties(bundle: &Bundle) -> impl DoubleEndedIterator<Item = &Property> {
    let properties = bundle.properties.iter();
    properties.filter(|found| found.kind == MAX_OPENSHIFT_VERSION)
}

/// The last release that a bundle allows, if it names one. If OLM cannot read that, it holds back
/// every upgrade of the cluster, and the error is a clause that says why.
pub fn max_openshift_version(bundle: &Bundle) -> Option<Result<OpenShiftVersion, String>> {
    let mut properties = maximum_properties(bundle);
    let text = spelling(&properties.next()?.value.to_value());
    if properties.next().is_some() {
        return Some(Err(format!("has two {MAX_OPENSHIFT_VERSION} properties")));
    }
    let numbers = text.trim().trim_start_matches('v').split('.');
    let numbers: Option<Vec<u64>> = numbers.map(|number| number.parse().ok()).collect();
    match numbers.as_deref() {
        Some([major, minor] | [major, minor, 0]) => format!("{major}.{minor}").parse().ok().map(Ok),
        _ => Some(Err(format!("has the {MAX_OPENSHIFT_VERSION} {text:?}"))),
    }
}

fn maximum(check: &mut BundleCheck) -> Option<Stated<OpenShiftVersion>> {
    let bundle = check.bundle;
    let origin = bundle.origin_of(maximum_properties(bundle).next_back()?);
    match max_openshift_version(bundle)? {
        Ok(value) => Some(Stated {
            value,
            text: value.to_string(),
            origin,
        }),
        Err(problem) => {
            let problem = format!(
                "{problem}, so OLM blocks every minor upgrade of OpenShift while it is installed"
            );
            warn(
                check,
                &origin,
                &problem,
                "state it once, as two numbers in quotes, such as \"4.20\"",
            );
            None
        }
    }
}

fn range(check: &mut BundleCheck) -> Option<Stated<OpenShiftRange>> {
    let bundle = check.bundle;
    let text = bundle
        .annotations
        .get(VERSIONS)
        .filter(|text| !text.is_empty())?
        .clone();
    let origin = bundle.origin_of_annotation(VERSIONS);
    match text.parse::<OpenShiftRange>() {
        Ok(value) if value.contains(value.first) => Some(Stated {
            value,
            text,
            origin,
        }),
        _ => {
            let problem = format!("has the {VERSIONS} {text:?}, which names no OpenShift release");
            let help = "write v4.16 for that and later ones, =v4.16 for that alone, or v4.16-v4.18";
            warn(check, &origin, &problem, help);
            None
        }
    }
}

fn check_maximum(
    check: &mut BundleCheck,
    maximum: &Stated<OpenShiftVersion>,
    range: Option<&Stated<OpenShiftRange>>,
) {
    let most = maximum.value;
    if let Some(range) = range
        && range.value.last.unwrap_or(range.value.first) > most
    {
        let problem = format!(
            "is published for OpenShift {}, but its {MAX_OPENSHIFT_VERSION} is {most}",
            range.text
        );
        warn(
            check,
            &maximum.origin,
            &problem,
            "raise the maximum, or publish it for fewer releases",
        );
    }
    if let Some(target) = check
        .options
        .target
        .openshift
        .filter(|target| *target >= most)
    {
        let problem = format!(
            "supports OpenShift only up to {most}, so OLM blocks the upgrade of a {target} cluster that runs it"
        );
        let help = format!("publish a version with a higher {MAX_OPENSHIFT_VERSION}");
        // To hold the cluster at the last supported release is what the maximum is for.
        if target > most {
            warn(check, &maximum.origin, &problem, &help);
        } else if check.options.notes {
            let note = Finding::note(
                Code::OpenShiftVersion,
                format!("{} {problem}", check.bundle.name),
            );
            check.report(note.help(help).at(maximum.origin.clone()));
        }
    }
}

fn check_range(check: &mut BundleCheck, csv: &Csv, range: &Stated<OpenShiftRange>) {
    let text = &range.text;
    if let Some(target) = check.options.target.openshift
        && !range.value.contains(target)
    {
        let problem = format!("is published for OpenShift {text}, which leaves out {target}");
        warn(
            check,
            &range.origin,
            &problem,
            &format!("widen {VERSIONS} if it works there"),
        );
    }
    let first = range.value.first;
    if let Some(least) = csv.spec.min_kube_version.as_deref().and_then(typed_version)
        && (least.major, least.minor) > (1, first.kubernetes().0)
    {
        let problem = format!(
            "is published for OpenShift {text}, but its minKubeVersion of {least} keeps it Pending on {first}"
        );
        warn(
            check,
            &range.origin,
            &problem,
            "start the range later, or lower minKubeVersion",
        );
    }
}

/// `last` is the last release that the bundle allows, if it names one.
fn check_removed_apis(check: &mut BundleCheck, last: Option<OpenShiftVersion>, origin: &Origin) {
    let manifests = check.bundle.manifests.iter();
    let removals =
        manifests.filter_map(|manifest| Some((manifest.removed_in()?, manifest.api_version())));
    let Some((removed, api)) = removals.min() else {
        return;
    };
    if last.is_none_or(|last| last.kubernetes() >= removed) {
        let end = OpenShiftVersion::last_before(removed);
        let problem = format!(
            "uses {api}, which OpenShift serves only up to {end}, but allows later releases"
        );
        let help = format!(
            "end {VERSIONS} at v{end} and set {MAX_OPENSHIFT_VERSION} to \"{end}\", or use a current API"
        );
        warn(check, origin, &problem, &help);
    }
}
