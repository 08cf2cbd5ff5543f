//! Rules over a package, a file for each family. They never change it and do not know where it came from.
//!
//! An error would be refused by OLM or opm, could not work, or strands users. A warning works,
//! though probably not as meant. A note is a matter of style.

mod apis;
mod crds;
mod csv;
mod dependencies;
mod edges;
mod images;
mod names;
mod objects;
mod olm_v1;
mod shape;
mod size;
mod style;
mod workloads;

use std::collections::HashSet;

use serde_json::Value;

pub use self::{dependencies::needs, images::image_fault};
use crate::catalog::{Bundle, Finding, Manifest, Origin, Package, ValueExt, kube::KubeVersion};

/// What the catalog is checked for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    pub kube_version: Option<KubeVersion>,
    pub olm_v1: bool,
    pub notes: bool,
}

/// One bundle under check.
struct Subject<'a> {
    package: &'a Package,
    bundle: &'a Bundle,
    options: &'a Options,
    /// The outline of its own or its made CSV; null if it has neither.
    csv: &'a Value,
    findings: Vec<Finding>,
}

/// Every finding about a settled package, its unserved channels and bundles included.
pub fn package(package: &Package, options: &Options) -> Vec<Finding> {
    let mut findings = Vec::new();
    names::check_package(package, &mut findings);
    edges::check(package, &mut findings);
    style::check_package(package, options, &mut findings);
    let heads: HashSet<&str> = package
        .channels
        .iter()
        .filter_map(|channel| Some(&*channel.graph().head()?.name))
        .collect();
    for bundle in package.all_bundles() {
        // Parsing every bundle's metadata would slow each start, and OLM shows only that of heads.
        let is_wanted = bundle.csv().is_some()
            || heads.contains(&*bundle.name)
            || *options != Options::default();
        let csv = is_wanted.then(|| package.csv_of(bundle)).flatten();
        let csv = csv.as_ref().map_or(&Value::Null, |csv| csv.outline());
        let mut subject = Subject {
            package,
            bundle,
            options,
            csv,
            findings: Vec::new(),
        };
        for rule in [
            names::check,
            images::check,
            dependencies::check,
            size::check,
            objects::check,
            apis::check,
            crds::check,
        ] {
            rule(&mut subject);
        }
        for rule in [
            shape::check,
            csv::check,
            workloads::check,
            olm_v1::check,
            style::check,
        ] {
            if !csv.is_null() {
                rule(&mut subject);
            }
        }
        findings.extend(
            subject
                .findings
                .into_iter()
                .map(|finding| finding.in_bundle(&bundle.name)),
        );
    }
    findings
}

impl<'a> Subject<'a> {
    /// A place in the CSV, or the bundle's blob if the CSV is a made one.
    fn in_csv(&self, pointer: impl AsRef<str>) -> Origin {
        self.bundle.csv().map_or_else(
            || self.bundle.origin.at("/name"),
            |csv| csv.origin.at(pointer),
        )
    }

    fn report(&mut self, finding: Finding, help: impl Into<String>, origin: Origin) {
        self.findings.push(finding.help(help).at(origin));
    }

    fn report_in_csv(
        &mut self,
        finding: Finding,
        help: impl Into<String>,
        pointer: impl AsRef<str>,
    ) {
        self.report(finding, help, self.in_csv(pointer));
    }

    /// False if all that OLM installs is in an image, with at most a CSV here for display.
    fn shows_its_manifests(&self) -> bool {
        self.bundle.image.is_empty() || self.bundle.manifests.len() > 1
    }

    fn crds(&self) -> impl Iterator<Item = &'a Manifest> + use<'a> {
        self.bundle
            .manifests
            .iter()
            .filter(|manifest| manifest.is_crd())
    }

    /// The items of one of the CSV's lists, each with its pointer.
    fn list(&self, pointer: &'a str) -> impl Iterator<Item = (String, &'a Value)> + use<'a> {
        let items = self.csv.pointer(pointer).map_or(&[][..], ValueExt::items);
        items
            .iter()
            .enumerate()
            .map(move |(i, item)| (format!("{pointer}/{i}"), item))
    }

    fn deployments(&self) -> impl Iterator<Item = (String, &'a Value)> + use<'a> {
        self.list("/spec/install/spec/deployments")
    }

    fn containers(&self) -> Vec<(String, &'a Value)> {
        let mut containers = Vec::new();
        for (pointer, deployment) in self.deployments() {
            for key in ["containers", "initContainers"] {
                let items = deployment["spec"]["template"]["spec"][key]
                    .items()
                    .iter()
                    .enumerate();
                containers
                    .extend(items.map(|(i, item)| {
                        (format!("{pointer}/spec/template/spec/{key}/{i}"), item)
                    }));
            }
        }
        containers
    }

    fn permissions(&self) -> impl Iterator<Item = (String, &'a Value)> + use<'a> {
        self.list("/spec/install/spec/permissions")
            .chain(self.list("/spec/install/spec/clusterPermissions"))
    }
}

/// Whether an RBAC rule grants one of `verbs` on a resource, by name or by `*`.
fn grants(rule: &Value, group: &str, resource: &str, verbs: &[&str]) -> bool {
    let has = |key: &str, wanted: &[&str]| {
        rule[key]
            .items()
            .iter()
            .any(|item| *item == "*" || wanted.contains(&item.text()))
    };
    has("apiGroups", &[group]) && has("resources", &[resource]) && has("verbs", verbs)
}
