//! One bundle while the rules look at it, and the findings that they have reported.

use super::{Options, dropped_keys};
use crate::{
    admission::{ApiServer, Refusal, Verdict},
    catalog::{Bundle, Package, Payload},
    finding::{Code, Finding, ObjectRef, Severity},
    json::{Decoded, Json},
    kube::{Csv, Manifest, kinds},
};

pub struct BundleCheck<'a> {
    pub package: &'a Package,
    pub bundle: &'a Bundle,
    pub options: &'a Options,
    /// The bundle's own CSV, or the one that was made from its metadata.
    pub decoded_csv: Option<&'a Decoded<Csv>>,
    /// Where it is to be installed. It is empty if it should work in any namespace.
    pub namespace: &'a str,
    findings: Vec<Finding>,
}

impl<'a> BundleCheck<'a> {
    pub fn new(
        package: &'a Package,
        bundle: &'a Bundle,
        csv: Option<&'a Json>,
        options: &'a Options,
    ) -> Self {
        Self {
            package,
            bundle,
            options,
            decoded_csv: csv.map(Json::view),
            namespace: "",
            findings: Vec::new(),
        }
    }

    pub fn csv(&self) -> Option<&'a Csv> {
        self.decoded_csv.map(|csv| &csv.value)
    }

    /// Whether a value of the wrong type lies at, above or below this place in the CSV.
    ///
    /// That value has a finding of its own, and reads as empty. A rule that would complain about an
    /// empty value asks this first, so that the user is not told to add what they have written.
    pub fn csv_has_wrong_type_in(&self, pointer: &str) -> bool {
        self.decoded_csv
            .is_some_and(|csv| csv.has_wrong_type_in(pointer))
    }

    /// Whether the catalog holds every object that OLM installs, so that a missing one is a fault.
    pub fn has_all_objects(&self) -> bool {
        self.bundle.payload() == Payload::Objects
    }

    /// The model of the cluster that the bundle is meant for.
    pub fn api_server(&self) -> ApiServer {
        ApiServer {
            release: self.options.target.release(),
            is_thorough: self.options.deep,
        }
    }

    /// For a fault that stops OLM v0 alone. Where OLM v1 installs, it is no error.
    pub fn only_for_v0(&self, mut finding: Finding) -> Finding {
        if self.options.target.is_v1() {
            finding.severity = finding.severity.max(Severity::Warning);
            finding.message += "; OLM v1 passes over this";
        }
        finding
    }

    /// The start of a message, such as `the Role reader in etcd.v1.0.0`.
    pub fn describe(&self, manifest: &Manifest) -> String {
        format!("{} in {}", manifest.description(), self.bundle.name)
    }

    /// Reports what a cluster does with one of the bundle's objects.
    pub fn report_verdict(&mut self, manifest: &Manifest, code: Code, verdict: &Verdict) {
        for refusal in &verdict.refusals {
            let finding = refused(code.clone(), &self.describe(manifest), refusal);
            self.report_in(manifest, &refusal.pointer, finding);
        }
        if self.options.deep {
            dropped_keys::report(self, manifest, &verdict.dropped);
        }
    }

    /// Reports why a cluster refuses the `subject` that OLM makes of the part of the CSV at `base`.
    pub fn report_refusals(
        &mut self,
        base: &str,
        subject: &str,
        code: Code,
        refusals: Vec<Refusal>,
    ) {
        let subject = format!("{subject} of {}", self.bundle.name);
        let faults = self.decoded_csv.map_or(&[][..], |csv| &csv.faults);
        for refusal in refusals
            .iter()
            .filter(|found| !found.follows_from(faults, base))
        {
            let finding = refused(code.clone(), &subject, refusal);
            self.report_in_csv(format!("{base}{}", refusal.pointer), finding);
        }
    }

    /// Runs a `rule` all of whose findings are [`BundleCheck::only_for_v0`].
    pub fn under_v0(&mut self, rule: impl FnOnce(&mut Self)) {
        let first = self.findings.len();
        rule(self);
        for finding in self.findings.split_off(first) {
            self.findings.push(self.only_for_v0(finding));
        }
    }

    /// Whether a rule has already said something about this place.
    pub fn has_reported(&self, manifest: &Manifest, pointer: &str) -> bool {
        let place = Some(manifest.origin.at(pointer));
        self.findings.iter().any(|finding| finding.origin == place)
    }

    /// Reports a finding that already has its place.
    pub fn report(&mut self, finding: Finding) {
        self.findings.push(finding.in_bundle(&self.bundle.name));
    }

    /// Reports a finding about the place in a manifest that the JSON pointer names.
    pub fn report_in(&mut self, manifest: &Manifest, pointer: impl AsRef<str>, finding: Finding) {
        let origin = manifest.origin.at(pointer);
        self.report(finding.at(origin).about(manifest.reference()));
    }

    /// Reports a finding about a place in the CSV. For a made CSV it points at the bundle's blob.
    pub fn report_in_csv(&mut self, pointer: impl AsRef<str>, finding: Finding) {
        match self.bundle.csv() {
            Some(csv) => self.report_in(csv, pointer, finding),
            None => {
                let csv = ObjectRef::new(kinds::CSV, &self.bundle.name);
                self.report(finding.at(self.bundle.origin.at("/name")).about(csv));
            }
        }
    }

    pub fn finish(self) -> Vec<Finding> {
        self.findings
    }
}

fn refused(code: Code, subject: &str, refusal: &Refusal) -> Finding {
    let message = format!("a cluster refuses {subject}: {}", refusal.problem);
    let help = refusal.help.as_deref();
    Finding::error(code, message).help(help.unwrap_or("correct it, or the install fails"))
}
