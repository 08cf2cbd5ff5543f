//! Makes a bundle from plain manifests, and says what became of each of them.
//!
//! Each step takes the objects that it understands into the CSV and gives them a [`Fate`]. What no
//! step has taken is kept as a manifest if OLM can install it, and is otherwise left out.

mod apis;
mod base;
mod certificates;
mod csv;
mod fate;
mod images;
mod input;
mod install_modes;
mod rbac;
mod views;
mod volumes;
mod webhooks;

use indexmap::IndexMap;
use serde::Serialize;

use self::{fate::Fate, input::Input};
use super::api_version::Converter;
use crate::{
    catalog::{Bundle, Channel, Format, Package, Version, annotation, from_csv},
    check,
    finding::{Code, Finding, Origin, Severity},
    json::Json,
    kube::{KubeVersion, Manifest},
};

/// What the bundle needs that plain manifests do not say.
pub struct Settings<'a> {
    pub package: &'a str,
    pub version: &'a Version,
    /// The channels that it joins. The first is the package's default.
    pub channels: Vec<&'a str>,
    /// The version or the CSV name of the bundle that it upgrades.
    pub replaces: Option<&'a str>,
    /// A CSV that supplies the descriptive fields. Without it, a CSV among the manifests does.
    pub base: Option<&'a Manifest>,
    /// The release whose API versions the bundle's objects must have.
    pub kube_version: Option<KubeVersion>,
}

/// What became of one input object.
#[derive(Serialize)]
pub struct Account {
    pub kind: String,
    pub name: String,
    pub fate: String,
}

#[derive(Default)]
pub struct Outcome {
    /// There is no bundle if one of the findings is an error.
    pub bundle: Option<Bundle>,
    pub accounts: Vec<Account>,
    /// These are about the conversion, and about the bundle as `validate` would judge it.
    pub findings: Vec<Finding>,
}

impl Settings<'_> {
    /// The content of the bundle's `metadata/annotations.yaml`.
    pub fn annotations(&self) -> IndexMap<String, String> {
        annotation::of_bundle(self.package, &self.channels, self.default_channel())
    }

    fn default_channel(&self) -> &str {
        self.channels.first().copied().unwrap_or("")
    }
}

pub fn bundle(mut manifests: Vec<Manifest>, settings: &Settings) -> Outcome {
    let mut outcome = Outcome::default();
    if let Some(target) = settings.kube_version {
        // Webhook configurations go into the CSV, so their API version does not matter.
        let kept = manifests
            .iter_mut()
            .filter(|manifest| !manifest.kind().ends_with("WebhookConfiguration"));
        outcome.findings = Converter::new(target).manifests(kept);
    }

    let mut input = Input::new(manifests);
    if input.findings.iter().any(Finding::is_error) {
        outcome.findings.extend(input.findings);
        return outcome;
    }
    let csv = Manifest {
        json: Json::from(&csv::make(&mut input, settings)),
        origin: Origin::default(),
    };
    let mut manifests = vec![csv.clone()];
    for index in 0..input.items.len() {
        let fate = input.final_fate(index);
        let item = &input.items[index];
        outcome.accounts.push(Account {
            kind: item.kind().to_owned(),
            name: item.name().to_owned(),
            fate: fate.to_string(),
        });
        if fate.is_kept() {
            manifests.push(item.to_bundle_manifest());
        }
    }
    outcome.findings.extend(input.findings);

    match from_csv::bundle(settings.package, &csv, manifests, Vec::new()) {
        Ok(bundle) => outcome.accept_if_valid(bundle, settings),
        Err(finding) => outcome.findings.push(*finding),
    }
    outcome
}

impl Outcome {
    fn has_error(&self) -> bool {
        self.findings.iter().any(Finding::is_error)
    }

    /// A bundle whose conversion failed is not checked, as the rules would only repeat the error.
    fn accept_if_valid(&mut self, bundle: Bundle, settings: &Settings) {
        if !self.has_error() {
            self.findings.extend(validate(&bundle, settings));
        }
        if !self.has_error() {
            self.bundle = Some(bundle);
        }
    }
}

/// Applies the rules of `validate` to a package that holds this bundle alone.
fn validate(bundle: &Bundle, settings: &Settings) -> Vec<Finding> {
    let mut package = Package::new(settings.package, Format::Bundles, Origin::default());
    package.channels.push(Channel {
        name: settings.default_channel().to_owned(),
        entries: bundle.csv().map(from_csv::entry).into_iter().collect(),
        ..Channel::default()
    });
    package.bundles.push(bundle.clone());
    let mut options = check::Options::default();
    options.target.kube_version = settings.kube_version;
    let mut findings = check::package(&package, &options);
    for finding in &mut findings {
        // A bundle that is too large to serve inline can still be published as an image.
        if finding.code == Code::TooLarge {
            finding.severity = Severity::Warning;
        }
    }
    findings
}
