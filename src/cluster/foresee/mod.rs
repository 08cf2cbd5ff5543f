//! Makes plans for the namespaces of a running cluster. It changes nothing there.

mod extensions;
mod moving;
mod namespace;
mod site;
mod survey;

use std::collections::BTreeSet;

use self::site::Site;
pub use self::{moving::Takeover, survey::Survey};
use super::object::{Object, reference};
use crate::{
    catalog::{Member, QueryError},
    finding::{Code, Finding, Severity},
    kube::{
        Target,
        olm::{Kind, Subscription},
    },
    plan::{self, Aim, Namespace, Plan, Request, Resolver, Setting},
    wording,
};

/// What a user asks about a cluster.
#[derive(Clone, Copy)]
pub struct Inquiry<'a> {
    pub catalogs: &'a [Member<'a>],
    /// Without one, every installed operator is planned.
    pub request: Option<&'a Request<'a>>,
    /// The target flags, of which those count that add to what the cluster says.
    pub flags: &'a Target,
    /// The release that the cluster itself is to be upgraded to.
    pub next_release: Option<&'a Target>,
}

impl Survey {
    /// The namespaces that subscribe to the package. Without one, it is those that have any operator.
    pub fn namespaces(&self, package: Option<&str>) -> BTreeSet<&str> {
        let is_wanted =
            |one: &&Object<Subscription>| package.is_none_or(|name| one.spec.package == name);
        let subscribed = self
            .subscriptions
            .iter()
            .filter(is_wanted)
            .map(Object::namespace);
        let csvs = self.csvs.iter().filter(|_| package.is_none());
        subscribed
            .chain(csvs.map(|(csv, _)| csv.namespace()))
            .collect()
    }

    /// Says what the user may not list, if there is anything.
    pub fn forbidden(&self) -> Option<Finding> {
        let kinds = wording::list(Some(&self.unseen).filter(|kinds| !kinds.is_empty())?);
        let message = format!("you may not list all {kinds}, so a failure may be missed");
        Some(Finding::warning(Code::Forbidden, message).help("ask for `list` on them"))
    }

    pub fn plan(&self, name: &str, inquiry: Inquiry) -> Result<Plan, QueryError> {
        let catalogs = self.catalogs_of(name, inquiry.catalogs);
        let mut resolver = Resolver::new(&catalogs);
        let mut findings = Vec::new();
        let mut namespace = self.describe(name, inquiry, &resolver, &mut findings)?;
        // One Subscription that does not resolve stops all in its namespace.
        if findings.iter().any(Finding::is_error) {
            if inquiry.request.is_some() {
                return Ok(Plan {
                    findings,
                    ..Plan::default()
                });
            }
            namespace.subscriptions.clear();
        }
        let is_asked = |one: &plan::Subscription| {
            inquiry
                .request
                .is_some_and(|asked| asked.package == one.package)
        };
        let aim = match (
            inquiry.request,
            namespace.subscriptions.iter().position(is_asked),
        ) {
            (Some(request), None) => match request.add_to(&mut namespace, &mut resolver) {
                Ok(aim) => aim,
                Err(refusal) => return Plan::refused(refusal),
            },
            (_, Some(place)) => Aim::Head(place),
            (None, None) => Aim::AllHeads,
        };
        findings.extend(self.group_fault(name, aim));
        let (site, target) = (Site::new(self, name), self.target_with(inquiry.flags));
        let setting = Setting {
            target: &target,
            live: Some(&site),
            next_release: inquiry.next_release,
        };
        let mut plan = Plan::make(&mut resolver, &namespace, aim, &setting)?;
        findings.extend(self.left_broken(&namespace, aim, &plan));
        plan.findings.splice(0..0, findings);
        Ok(plan)
    }

    fn target_with(&self, flags: &Target) -> Target {
        let mut target = self.target.clone();
        target.added_apis.extend(flags.added_apis.iter().cloned());
        target
    }

    /// An operator that does not run, and has no upgrade ahead of it, would pass for one at its head.
    fn left_broken(&self, namespace: &Namespace, aim: Aim, plan: &Plan) -> Vec<Finding> {
        let moves = plan.steps.iter().flat_map(|step| &step.bundles);
        let replaced: BTreeSet<_> = moves
            .filter_map(|one| Some(&one.action.from.as_ref()?.name))
            .collect();
        let finding = |(place, subscription): (usize, &plan::Subscription)| {
            let is_asked = aim == Aim::AllHeads || aim == Aim::Head(place);
            let name = subscription
                .installed
                .as_ref()
                .filter(|name| is_asked && !replaced.contains(name))?;
            let mut csvs = self.csvs.iter().map(|(csv, _)| csv);
            let csv = csvs.find(|csv| csv.namespace() == namespace.name && csv.name() == name)?;
            let message = format!(
                "{name} in {} {}, and no upgrade follows",
                namespace.name,
                namespace::trouble(csv)?
            );
            let finding = Finding::error(Code::InstallFailed, message)
                .help("`olmcat doctor` says what is wrong");
            Some(csv.blame("/status", finding.in_package(&subscription.package)))
        };
        namespace
            .subscriptions
            .iter()
            .enumerate()
            .filter_map(finding)
            .collect()
    }

    fn group_fault(&self, namespace: &str, aim: Aim) -> Option<Finding> {
        let groups = within(&self.groups, namespace);
        let finding = match groups.len() {
            1 => return None,
            0 if aim == Aim::AllHeads && within(&self.subscriptions, namespace).is_empty() => {
                return None;
            }
            0 => {
                // Whoever is about to subscribe can still create one.
                let severity = if aim == Aim::Install {
                    Severity::Warning
                } else {
                    Severity::Error
                };
                let message = format!(
                    "the namespace {namespace} has no OperatorGroup, and OLM does nothing until it has one"
                );
                Finding::new(severity, Code::NoOperatorGroup, message)
                    .help("`olmcat subscribe` makes the one that this plan assumes")
            }
            _ => {
                let names = wording::list(groups.iter().map(|group| group.name()));
                let message = format!(
                    "the namespace {namespace} has the OperatorGroups {names}, and OLM does nothing until it has just one"
                );
                Finding::error(Code::MultipleOperatorGroups, message).help("delete all but one")
            }
        };
        Some(finding.about(reference("Namespace", "", namespace)))
    }
}

fn within<'a, K: Kind>(objects: &'a [Object<K>], namespace: &str) -> Vec<&'a Object<K>> {
    objects
        .iter()
        .filter(|one| one.namespace() == namespace)
        .collect()
}
