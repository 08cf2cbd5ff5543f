//! Says whether OLM v1 could take over what a Subscription has installed, at the version that runs.

use serde::Serialize;

use super::{Inquiry, Survey, within};
use crate::{
    catalog::{Catalogs, Meaning, QueryError},
    cluster::{describe, object::Object},
    finding::{Code, Finding},
    kube::{
        Csv, is_dns_subdomain,
        olm::{InstalledCsv, Subscription, v1::SINGLE_NAMESPACE_GATE},
    },
    plan::extension_name,
    plan::{Extension, Operator},
    wording,
};

/// Its fields are also those of `-o json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Takeover {
    pub namespace: String,
    pub subscription: String,
    pub package: String,
    pub installed: String,
    /// It is null if the sources do not show enough to tell.
    pub possible: Option<bool>,
    /// Why it is not possible, or cannot be told.
    pub reasons: Vec<String>,
    #[serde(skip)]
    pub findings: Vec<Finding>,
}

impl Survey {
    /// One for each Subscription of the package, or else for each, that has installed something.
    pub fn takeovers(&self, inquiry: Inquiry) -> Result<Vec<Takeover>, QueryError> {
        let mut all = Vec::new();
        for subscription in &self.subscriptions {
            let package = &subscription.spec.package;
            let is_asked = inquiry.request.is_none_or(|asked| asked.package == package);
            let Some(csv) = self.csv_of(subscription).filter(|_| is_asked) else {
                continue;
            };
            let mut findings = self.obstacles(subscription, csv, inquiry)?;
            findings.sort_by_key(|one| one.severity);
            let is_refused = findings.iter().any(Finding::is_error);
            let is_unsure = findings
                .iter()
                .any(|one| matches!(one.code, Code::NotChecked | Code::Forbidden));
            findings.retain(|one| one.is_error() || !is_refused);
            let reasons = findings.iter().map(|one| one.message.clone()).collect();
            for finding in &mut findings {
                let lead = if is_refused {
                    "OLM v1 cannot take over"
                } else {
                    "for OLM v1 to take over"
                };
                finding.message = format!(
                    "{lead} Subscription {}: {}",
                    subscription.id(),
                    finding.message
                );
                finding.package = Some(package.clone());
                if finding.object.is_none() {
                    *finding = subscription.blame("", finding.clone());
                }
            }
            all.push(Takeover {
                namespace: subscription.namespace().to_owned(),
                subscription: subscription.name().to_owned(),
                package: package.clone(),
                installed: csv.name().to_owned(),
                possible: (is_refused || !is_unsure).then_some(!is_refused),
                reasons,
                findings,
            });
        }
        Ok(all)
    }

    fn csv_of(&self, subscription: &Object<Subscription>) -> Option<&Object<InstalledCsv>> {
        let csvs = self.csvs.iter().map(|(csv, _)| csv);
        let own = csvs.filter(|csv| csv.namespace() == subscription.namespace());
        let mut names = subscription.csv_names();
        names.find_map(|name| own.clone().find(|csv| csv.name() == name))
    }

    fn obstacles(
        &self,
        subscription: &Object<Subscription>,
        csv: &Object<InstalledCsv>,
        inquiry: Inquiry,
    ) -> Result<Vec<Finding>, QueryError> {
        let (namespace, name) = (subscription.namespace(), &subscription.spec.package);
        let mut findings = self.of_the_cluster(subscription, csv);
        let catalogs = self.catalogs_of(namespace, inquiry.catalogs);
        let (place, package) = match catalogs.find_package(name, Some(&subscription.spec.source)) {
            Err(QueryError::Miss(_)) => {
                let message = "the sources lack its package, so its bundle is not judged";
                let finding = Finding::warning(Code::NotChecked, message);
                findings.push(finding.help("add its catalog with --catalog"));
                return Ok(findings);
            }
            outcome => outcome?,
        };
        let Some(bundle) = package.bundle(csv.name()) else {
            let message = format!(
                "the catalog no longer has {}, so OLM v1 cannot install that version",
                csv.name()
            );
            findings.push(
                Finding::error(Code::UnknownStartingCsv, message)
                    .help("let OLM v0 upgrade it first"),
            );
            return Ok(findings);
        };
        if let Some(channel) = subscription
            .channel()
            .filter(|name| !is_dns_subdomain(name))
        {
            let message = format!("no ClusterExtension can name its channel, {channel:?}");
            findings
                .push(Finding::warning(Code::OlmV1, message).help("choose by a range of versions"));
        }
        let targets = within(&self.groups, namespace)
            .first()
            .map(|group| group.targets())
            .unwrap_or_default();
        let extension = Extension {
            name: extension_name(name),
            package: name.clone(),
            versions: bundle.version.to_string().parse().ok(),
            takes_over: true,
            namespace: namespace.to_owned(),
            watched: targets.first().filter(|_| targets.len() == 1).cloned(),
            ..Extension::default()
        };
        let own = Catalogs::new(vec![catalogs.members()[place].clone()]);
        let inquiry = Inquiry {
            next_release: None,
            ..inquiry
        };
        let plan = self.plan_extension(&own, &extension, inquiry)?;
        let matters = |one: &Finding| {
            one.is_error() || matches!(one.code, Code::OlmV1 | Code::NotChecked | Code::Forbidden)
        };
        findings.extend(plan.findings.into_iter().filter(matters));
        // A bundle that cannot watch all namespaces has been refused for that.
        let is_told = package.csv_of(bundle).is_some_and(|csv| {
            let modes = csv.view::<Csv>().value.install_modes();
            !modes.is_empty() && !modes.contains(&"AllNamespaces")
        });
        if targets.len() > 1
            || (targets.len() == 1 && !self.has_single_namespace_gate(inquiry) && !is_told)
        {
            let message = format!(
                "its OperatorGroup watches only {}, and OLM v1 would have it watch all namespaces",
                wording::list(&targets)
            );
            let help = match targets.len() {
                1 => format!(
                    "widen the group first, or have the feature gate {SINGLE_NAMESPACE_GATE} turned on, and say so with --feature-gate"
                ),
                _ => "widen the group first: no feature gate admits several namespaces".to_owned(),
            };
            findings.push(Finding::error(Code::UnsupportedInstallMode, message).help(help));
        }
        Ok(findings)
    }

    /// The obstacles that no catalog is needed for.
    fn of_the_cluster(
        &self,
        subscription: &Object<Subscription>,
        csv: &Object<InstalledCsv>,
    ) -> Vec<Finding> {
        let (package, mut findings) = (&subscription.spec.package, Vec::new());
        let twins = self
            .subscriptions
            .iter()
            .filter(|one| one.spec.package == *package && one.key() != subscription.key());
        let twins = Vec::from_iter(twins.map(Object::id));
        if !twins.is_empty() {
            let message = format!(
                "{} installs the same package, and an extension shares its CRDs with no other",
                wording::list(twins)
            );
            findings.push(
                Finding::error(Code::DependencyConflict, message)
                    .help("keep one installation, which watches all namespaces"),
            );
        }
        if subscription
            .spec
            .config
            .as_ref()
            .is_some_and(|config| !config.is_empty())
        {
            let help = "remove it, or have the feature gate DeploymentConfig turned on, and carry it over to spec.config.inline.deploymentConfig";
            findings.push(
                Finding::error(Code::OlmV1, "it has a spec.config, which would be lost").help(help),
            );
        }
        let own = describe::operator(csv, Some(subscription));
        let neighbours = self
            .csvs
            .iter()
            .map(|(other, _)| other)
            .filter(|other| other.namespace() == csv.namespace() && other.name() != csv.name());
        let dependents = Vec::from_iter(
            neighbours
                .filter(|other| requires(&describe::operator(other, None), &own))
                .map(Object::name),
        );
        if !dependents.is_empty() {
            let message = format!(
                "{} requires it, so OLM v0 would install it again",
                wording::list(dependents)
            );
            findings.push(
                Finding::error(Code::DependencyConflict, message)
                    .help("leave it with OLM v0 for as long as that one is there"),
            );
        }
        findings
    }
}

fn requires(dependent: &Operator, provider: &Operator) -> bool {
    dependent
        .properties
        .iter()
        .any(|property| match property.meaning() {
            Meaning::RequiredPackage(required) => required.value.package_name == provider.package,
            Meaning::RequiredApi(api) => provider
                .properties
                .iter()
                .any(|own| own.provided_api() == Some(&api.value)),
            _ => false,
        })
}
