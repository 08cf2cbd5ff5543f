//! What OLM v1 refuses, beyond what OLM v0 does.

mod webhooks;

use std::{collections::HashSet, path::Path};

use super::{BundleCheck, Options};
use crate::{
    catalog::{Bundle, Format, Package, property::Written},
    finding::{Code, EMPTY_FILE, Finding, Severity},
    install,
    kube::{
        Csv, Manifest, Olm, csv, is_dns_subdomain, kinds,
        olm::{marks::TARGET_NAMESPACES, v1::SINGLE_NAMESPACE_GATE},
    },
    wording,
};

pub fn check_package(package: &Package, options: &Options, findings: &mut Vec<Finding>) {
    if !options.target.is_v1() {
        return;
    }
    for channel in package
        .channels
        .iter()
        .filter(|one| !is_dns_subdomain(&one.name))
    {
        let message = format!(
            "no ClusterExtension can name the channel {:?} of {}",
            channel.name, package.name
        );
        let finding = Finding::warning(Code::OlmV1, message)
            .help("use only lower-case letters, digits, `-` and `.`; until then, users have to choose by version");
        findings.push(finding.at(channel.origin.clone()).in_channel(&channel.name));
    }
}

/// These rules need no CSV.
pub fn check_bundle(check: &mut BundleCheck) {
    if check.options.target.is_v1() {
        check_image(check);
        check_dependencies(check);
        check_objects(check);
    }
}

pub fn check(check: &mut BundleCheck, csv: &Csv) {
    if check.options.target.is_v1() {
        check_install_modes(check, csv);
        check_deployments(check, csv);
        check_annotations(check, csv);
        webhooks::check(check, csv);
        if !csv.spec.api_services.owned.is_empty() {
            let help = "serve the API through a CRD, or install it with OLM v0: no feature gate admits this";
            let finding = refused(check.bundle, "it owns an APIService", help);
            check.report_in_csv("/spec/apiservicedefinitions/owned/0", finding);
        }
    }
}

/// OLM v1 reads all that lies in `manifests/`, so what a reader has passed over there stops it, unless it is empty.
pub fn weigh_strays(options: &Options, findings: &mut [Finding]) {
    for finding in findings.iter_mut().filter(|_| options.target.is_v1()) {
        let folder = finding.file().and_then(|file| Path::new(file).parent());
        if finding.code == Code::IgnoredFile
            && finding.message != EMPTY_FILE
            && folder.is_some_and(|path| path.ends_with("manifests"))
        {
            finding.code = Code::OlmV1;
            finding.severity = Severity::Error;
            finding.message = format!(
                "OLM v1 refuses an image that is built from this bundle: {}",
                finding.message
            );
        }
    }
}

fn refused(bundle: &Bundle, reason: &str, help: &str) -> Finding {
    let message = format!("OLM v1 refuses {}: {reason}", bundle.name);
    Finding::error(Code::OlmV1, message).help(help)
}

fn check_image(check: &mut BundleCheck) {
    let bundle = check.bundle;
    if !bundle.image.is_empty() {
        return;
    }
    let help =
        "publish it with `olmcat image --bundle-image`, which pushes an image of each bundle";
    let is_folder = matches!(
        check.package.format,
        Format::Bundles | Format::PackageManifests
    ) || bundle.annotations_origin.is_some();
    let finding = if is_folder || check.options.target.has_bundle_images {
        let message = format!("OLM v1 installs {} only once it has an image", bundle.name);
        Finding::note(Code::OlmV1, message).help(help)
    } else {
        refused(
            bundle,
            "it has no image, and manifests in a catalog are never used",
            help,
        )
    };
    check.report(finding.at(bundle.origin.clone()));
}

fn check_dependencies(check: &mut BundleCheck) {
    let bundle = check.bundle;
    let mut dependencies = bundle
        .properties
        .iter()
        .filter(|one| one.is_dependency())
        .peekable();
    if let Some(origin) = dependencies.peek().map(|first| bundle.origin_of(first)) {
        let needs = dependencies.filter_map(|one| Some(one.requirement()?.to_string()));
        let reason = format!("it declares dependencies ({})", wording::few(needs, "and"));
        let help = "remove them, and tell users what to install first: no feature gate admits them";
        check.report(refused(bundle, &reason, help).at(origin));
    }
}

fn check_objects(check: &mut BundleCheck) {
    let bundle = check.bundle;
    let mut crds = HashSet::new();
    for manifest in &bundle.manifests {
        let (pointer, reason, help) = if manifest.is_crd() && !crds.insert(manifest.name()) {
            (
                "/metadata/name",
                "it holds a CRD twice".to_owned(),
                "keep one",
            )
        } else if manifest.kind() == "Subscription" {
            let help = "remove it, and tell users what to install first";
            ("/kind", "it holds a Subscription".to_owned(), help)
        } else if manifest.is_csv() || !Olm::V1.installs(manifest.kind()) {
            continue;
        } else if is_look_alike(manifest) {
            let (name, kind) = (manifest.name(), manifest.kind());
            let reason = format!(
                "it takes {name} of {} for a built-in {kind}, and finds no such API when it installs it",
                manifest.api_version()
            );
            let help = "remove it from the bundle; an example belongs in the CSV's alm-examples annotation";
            ("/apiVersion", reason, help)
        } else if manifest.api_version().is_empty() && kinds::has_typed_client(manifest.kind()) {
            let reason = format!("{} has no apiVersion", manifest.description());
            ("/kind", reason, "add apiVersion")
        } else if manifest.name().is_empty() && manifest.has_generated_name() {
            let reason = format!("a {} has only a generateName", manifest.kind());
            ("/metadata/generateName", reason, "give it a name")
        } else {
            continue;
        };
        check.report_in(manifest, pointer, refused(bundle, &reason, help));
    }
}

/// OLM v1 sorts a bundle's objects by their kind alone, whatever their group.
fn is_look_alike(manifest: &Manifest) -> bool {
    let group = manifest.api().group;
    group.contains('.') && !group.ends_with(".k8s.io") && !kinds::is_from_add_on(manifest.kind())
}

fn check_install_modes(check: &mut BundleCheck, csv: &Csv) {
    const MODES: &str = "/spec/installModes";
    let modes = csv.install_modes();
    let is_unknown = check.bundle.csv().is_none() && csv.spec.install_modes.is_empty();
    let fits_gate = modes.contains(&"OwnNamespace") || modes.contains(&"SingleNamespace");
    let is_admitted = fits_gate && check.options.target.has_single_namespace_gate;
    if modes.contains(&"AllNamespaces")
        || is_admitted
        || is_unknown
        || check.csv_has_wrong_type_in(MODES)
    {
        return;
    }
    let help = match fits_gate {
        true => format!(
            "support that mode, or have the feature gate {SINGLE_NAMESPACE_GATE} turned on, which admits it; --feature-gate says that it is"
        ),
        false => "support that mode: no feature gate admits an operator that must watch several namespaces".to_owned(),
    };
    let reason = "it does not support the AllNamespaces install mode";
    check.report_in_csv(MODES, refused(check.bundle, reason, &help));
}

fn check_deployments(check: &mut BundleCheck, csv: &Csv) {
    let bundle = check.bundle;
    let mut names = HashSet::new();
    for (pointer, deployment) in csv.deployments() {
        if !names.insert(&deployment.name) {
            let finding = refused(bundle, "two deployments have one name", "rename one");
            check.report_in_csv(&pointer, finding);
        }
        if install::reads_own_namespace(deployment)
            && csv.annotation(csv::OPERATOR_NAMESPACE).is_none()
        {
            let message = format!(
                "the deployment {} of {} reads the annotation {}, which OLM v1 leaves empty",
                deployment.name,
                bundle.name,
                csv::OPERATOR_NAMESPACE
            );
            let finding =
                Finding::warning(Code::OlmV1, message).help("read metadata.namespace in its place");
            check.report_in_csv(pointer, finding);
        }
    }
}

fn check_annotations(check: &mut BundleCheck, csv: &Csv) {
    const PLACE: &str = "/metadata/annotations";
    let bundle = check.bundle;
    let is_list = |text| serde_json::from_str::<Option<Vec<Written>>>(text).is_ok();
    if csv
        .annotation(csv::PROPERTIES)
        .is_some_and(|text| !is_list(text))
    {
        let reason = "its annotation olm.properties is not a JSON list of properties";
        let finding = refused(bundle, reason, "correct it, or remove it");
        check.report_in_csv(format!("{PLACE}/{}", csv::PROPERTIES), finding);
    }
    let copied = match bundle.csv() {
        Some(manifest) => install::pod_annotations(bundle, manifest),
        None => csv.metadata.annotations.clone().unwrap_or_default(),
    };
    let templates = csv
        .deployments()
        .map(|(_, one)| one.spec.template.metadata.as_ref());
    let own = templates.map(|metadata| metadata.and_then(|found| found.annotations.clone()));
    // A CSV that was made from metadata shows no deployment, though its bundle has one.
    for own in own.chain(bundle.csv().is_none().then_some(None)) {
        let mut all = copied.clone();
        all.extend(own.unwrap_or_default());
        all.insert(TARGET_NAMESPACES.to_owned(), String::new());
        if let Some(refusal) = check.api_server().annotations(&all).first() {
            let reason = format!(
                "it copies the CSV's annotations to each pod, where {}",
                refusal.problem
            );
            let help = "shorten or correct them; alm-examples is often the longest";
            return check.report_in_csv(PLACE, refused(bundle, &reason, help));
        }
    }
}
