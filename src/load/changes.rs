//! What the user asks to have changed between reading a package and serving it.

use std::collections::{BTreeMap, BTreeSet};

use super::outlines::Outlines;
use crate::{
    catalog::{Package, graph, stamp::Stamp},
    convert::{
        self,
        api_version::Converter,
        filter::{self, Choice, Filter},
    },
    finding::{Code, Finding, Origin},
    kube::KubeVersion,
    plan,
    source::{PackageSource, Root},
    wording,
};

#[derive(Clone, Default)]
pub struct Changes {
    /// Bundles to put at the head of their channels.
    pub overlays: Vec<Root>,
    pub filter: Filter,
    /// The cluster to rewrite API versions for.
    pub kube_version: Option<KubeVersion>,
    /// Whether to drop the descriptions from the CRDs of bundles that are too large.
    pub slim: bool,
    /// What `dev` needs, if it is the one to serve.
    pub trial: Option<Trial>,
}

#[derive(Clone, Debug)]
pub struct Trial {
    /// The package that is being worked on. Each bundle gets a [`Stamp`] in its name.
    pub package: String,
    /// A CSV that the package no longer holds. The head of each channel is made to skip it.
    pub skipped: Option<String>,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.overlays.is_empty()
            && self.filter.is_empty()
            && !self.slim
            && self.trial.is_none()
            && self.kube_version.is_none()
    }
}

/// The changes, worked out for the packages of one build.
pub struct Plan<'a> {
    changes: &'a Changes,
    overlays: &'a [PackageSource],
    /// What stays of each package. It is `None` if nothing is filtered.
    choices: Option<BTreeMap<String, Choice>>,
}

impl<'a> Plan<'a> {
    pub fn new(
        changes: &'a Changes,
        package_sources: &[PackageSource],
        overlays: &'a [PackageSource],
    ) -> Result<Self, plan::Error> {
        let mut plan = Self {
            changes,
            overlays,
            choices: None,
        };
        if !changes.filter.is_empty() {
            // The filter chooses among the bundles of the overlays too.
            let read = |place: usize| {
                let (mut package, mut findings) = package_sources[place].read();
                plan.apply_overlay(&mut package, &mut findings);
                package
            };
            let choices = changes
                .filter
                .choose(&Outlines::new(package_sources, read))?;
            plan.choices = Some(choices);
        }
        Ok(plan)
    }

    /// Whether anything of the package stays. The empty name stands for the custom blobs that name
    /// no package, which pass every filter.
    pub fn includes(&self, package: &str) -> bool {
        match &self.choices {
            Some(choices) => package.is_empty() || choices.contains_key(package),
            None => true,
        }
    }

    /// Warns of each source of which the filter keeps nothing. `shares` has the label of each
    /// source, and the names of its packages.
    pub fn unused_sources(&self, shares: &[(String, BTreeSet<String>)]) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (label, names) in shares {
            if names.is_empty() || names.iter().any(|name| self.includes(name)) {
                continue;
            }
            let names = wording::list(names);
            let message = format!("--package keeps nothing of {label}, which holds {names}");
            let finding = Finding::warning(Code::Filtered, message)
                .help("--package applies to every source; repeat it to keep one of these too")
                .at(Origin::file(label.as_str()));
            findings.push(finding);
        }
        findings
    }

    pub fn overlay(&self, package: &str) -> Option<&'a PackageSource> {
        self.overlays.iter().find(|overlay| overlay.name == package)
    }

    fn choice(&self, package: &str) -> Option<&Choice> {
        self.choices.as_ref()?.get(package)
    }

    /// A text that differs whenever the package would be changed differently.
    pub fn key(&self, package: &str) -> String {
        let changes = self.changes;
        let choice = self.choice(package);
        let settings = (changes.slim, changes.kube_version, &changes.trial, choice);
        format!("{settings:?}")
    }

    fn apply_overlay(&self, package: &mut Package, findings: &mut Vec<Finding>) {
        if let Some(overlay) = self.overlay(&package.name) {
            let (bundles, own_findings) = overlay.read_overlay();
            findings.extend(own_findings);
            graph::overlay(package, bundles, findings);
        }
    }

    /// Makes the changes to one package, and adds a finding for each.
    pub fn apply(&self, package: &mut Package, findings: &mut Vec<Finding>) {
        self.apply_overlay(package, findings);
        if let Some(choice) = self.choice(&package.name) {
            filter::keep_only(package, choice, findings);
        }
        if let Some(version) = self.changes.kube_version {
            let mut converter = Converter::new(version);
            for bundle in package.all_bundles_mut() {
                // OLM takes a bundle that has an image from that image, whatever is served here.
                if bundle.image.is_empty() {
                    converter.bundle(bundle, findings);
                }
            }
        }
        if self.changes.slim {
            convert::slim(package, findings);
        }
        if let Some(trial) = &self.changes.trial {
            trial.apply(package);
        }
    }
}

impl Trial {
    fn apply(&self, package: &mut Package) {
        for bundle in &mut package.bundles {
            Stamp::put_on(bundle, &self.package);
        }
        let Some(skipped) = self
            .skipped
            .as_ref()
            .filter(|_| package.name == self.package)
        else {
            return;
        };
        for channel in &mut package.channels {
            let head = channel.graph().head().map(|head| head.name.clone());
            let mut entries = channel.entries.iter_mut();
            if let Some(head) = entries.find(|entry| Some(&entry.name) == head.as_ref()) {
                head.skips.push(skipped.clone());
            }
        }
    }
}
