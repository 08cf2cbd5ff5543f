//! The checks on OLM v1's objects.
//!
//! An extension is healthy if OLM has succeeded with its latest spec, and its Deployments are available.
//! `Installed` says nothing of that: it stays True while an upgrade fails, and OLM waits for no pod.

mod catalogs;
mod content;
mod refusals;
mod rights;

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};

pub use self::content::{Content, OpenImage};
use super::{
    pods::{Gravity, Report},
    repairs::scale_up,
    trouble::Trouble,
};
use crate::{
    cluster::{object::Object, state::State, v1},
    finding::{Code, Finding, Severity},
    kube::olm::{
        Condition, Deployment, Kind, marks,
        v1::{ClusterCatalog, ClusterExtension},
    },
    wording,
};

/// OLM says nothing until it has read the catalogs, pulled the bundle and applied it.
const BUNDLE_PULL_TIME: SignedDuration = SignedDuration::from_secs(35);

/// One extension, with all that its checks need.
struct Case<'a> {
    state: &'a State,
    extension: &'a Object<ClusterExtension>,
    catalogs: Vec<&'a Object<ClusterCatalog>>,
    content: &'a Content<'a>,
    /// When anything last happened that gives OLM cause to try again.
    stirred_at: Option<Timestamp>,
}

pub fn check(state: &State, content: &Content) -> Vec<Trouble> {
    let (mut troubles, failing) = catalogs::check(state);
    for extension in state.extensions.all() {
        let catalogs = v1::selected(extension, state.cluster_catalogs.all());
        let conditions = extension
            .status
            .conditions
            .iter()
            .filter_map(Condition::since);
        let of_catalogs = catalogs.iter().filter_map(|one| one.changed_at());
        let case = Case {
            stirred_at: conditions
                .chain(of_catalogs)
                .max()
                .max(extension.edited_at()),
            state,
            extension,
            catalogs,
            content,
        };
        let package = &extension.wanted().package_name;
        troubles.extend(case.check(&failing).into_iter().map(|trouble| {
            trouble.map(|finding| {
                if package.is_empty() {
                    finding
                } else {
                    finding.in_package(package)
                }
            })
        }));
    }
    troubles
}

impl Case<'_> {
    fn subject(&self) -> String {
        format!("the ClusterExtension {}", self.extension.name())
    }

    fn blame(&self, pointer: &str, finding: Finding) -> Finding {
        self.extension.blame(pointer, finding)
    }

    fn see_log(&self) -> String {
        let own = self
            .state
            .deployments
            .all()
            .iter()
            .find(|one| one.is_of_olm_v1());
        let namespace = own.map_or("olmv1-system", Object::namespace);
        let logs = [
            "logs",
            "deployments.apps/operator-controller-controller-manager",
        ];
        format!(
            "check that OLM runs, and search its log for {}: {}",
            self.extension.name(),
            self.state.kubectl.run(namespace, &logs)
        )
    }

    fn step(&self, clause: &str, since: Option<Timestamp>) -> Trouble {
        let finding = Finding::warning(Code::Installing, format!("{} {clause}", self.subject()));
        Trouble::patient(self.blame("/status", finding.help(self.see_log())), since)
    }

    /// `failing` names the catalogs that have a finding already.
    fn check(&self, failing: &HashSet<&str>) -> Vec<Trouble> {
        let extension = self.extension;
        let wrong_types = extension.wrong_types();
        if !wrong_types.is_empty() {
            return wrong_types.into_iter().map(Trouble::lasting).collect();
        }
        if let Some(since) = extension.deleted_at() {
            let finalizers = wording::list(extension.metadata.finalizers.iter().flatten());
            return vec![self.step(
                &format!("is being deleted, and waits for {finalizers}"),
                Some(since),
            )];
        }
        let mut troubles = Vec::from_iter(self.deprecation());
        let conditions = &extension.status.conditions;
        let progress = Condition::current(conditions, "Progressing", extension.metadata.generation);
        let is_installed = Condition::holding(conditions, "Installed").is_some()
            && extension.installed().is_some();
        match progress {
            None => troubles.push(
                self.step("waits for OLM to take up its spec", extension.edited_at())
                    .with_grace(BUNDLE_PULL_TIME),
            ),
            Some(progress) if progress.reason == "Succeeded" && is_installed => {
                troubles.extend(self.at_rest());
                troubles.extend(self.without_deployment());
            }
            Some(progress) if progress.reason == "RollingOut" => {
                troubles.push(self.step(
                    &format!("is being rolled out ({})", progress.message),
                    self.stirred_at,
                ));
            }
            Some(progress) => {
                let is_explained = failing
                    .iter()
                    .any(|name| progress.message.contains(&format!("from catalog {name:?}")));
                troubles.extend((!is_explained).then(|| refusals::explain(self, progress)));
            }
        }
        troubles.extend(self.deployments().filter_map(|one| self.availability(one)));
        troubles
    }

    fn deprecation(&self) -> Option<Trouble> {
        let conditions = &self.extension.status.conditions;
        let parts = [
            ("PackageDeprecated", "package"),
            ("ChannelDeprecated", "channel"),
            ("BundleDeprecated", "version"),
        ];
        let told = parts.into_iter().filter_map(|(kind, part)| {
            Some(format!(
                "its {part} ({})",
                Condition::holding(conditions, kind)?.message.trim()
            ))
        });
        let told = Vec::from_iter(told);
        let message = format!(
            "for {}, the catalog deprecates {}",
            self.subject(),
            wording::list(Some(&told).filter(|all| !all.is_empty())?)
        );
        let finding =
            Finding::warning(Code::Deprecated, message).help("do as the catalog's message says");
        Some(Trouble::lasting(self.blame("/status/conditions", finding)))
    }

    /// OLM says Succeeded without a catalog too, and wherever it has come to a halt.
    fn at_rest(&self) -> Vec<Trouble> {
        if let Some(finding) = self.without_catalog() {
            let message = format!("{}, so it gets no upgrades", finding.message);
            return vec![Trouble::lasting(Finding {
                message,
                severity: Severity::Warning,
                ..finding
            })];
        }
        let route = self.content.catalogs(self, false).and_then(|catalogs| {
            let route = catalogs.map(|catalogs| v1::describe(self.extension).route(&catalogs));
            route
                .transpose()
                .map_err(|error| wording::with_causes(&error))
        });
        let route = match route {
            Ok(Some(route)) => route,
            Ok(None) => return Vec::new(),
            Err(cause) => {
                let message = format!(
                    "the catalogs of {} cannot be read, so a dead end may be missed: {cause}",
                    self.subject()
                );
                let finding = Finding::warning(Code::NotChecked, message)
                    .help("name their content with --catalog");
                return vec![Trouble::lasting(self.blame("", finding))];
            }
        };
        if let Some(next) = route.steps.iter().flatten().next() {
            return vec![self.step(
                &format!("has not yet moved to {}", next.offer.bundle().name),
                self.stirred_at,
            )];
        }
        // Sources that lack its package were not meant for this extension.
        let findings = route
            .findings
            .into_iter()
            .filter(|one| one.code != Code::UnknownPackage);
        let word = |finding: Finding| {
            let message = format!(
                "OLM calls {} up to date, but {}",
                self.subject(),
                finding.message
            );
            Trouble::lasting(self.blame("/status/install", Finding { message, ..finding }))
        };
        findings.map(word).collect()
    }

    /// Files that hold some catalogs are taken to hold all.
    fn without_catalog(&self) -> Option<Finding> {
        let all = &self.state.cluster_catalogs;
        if !self.catalogs.is_empty() || (!all.is_complete() && all.len() == 0) {
            return None;
        }
        let names = all.all().iter().map(Object::name);
        let cause = match self.extension.named_catalog() {
            Some(name) if all.find("", name).is_some_and(|one| one.is_switched_off()) => {
                format!("selects the ClusterCatalog {name}, which is set to Unavailable")
            }
            Some(name) if all.find("", name).is_none() => format!(
                "selects the ClusterCatalog {name}, which does not exist{}",
                wording::hint(name, names)
            ),
            _ => "selects no ClusterCatalog that is available".to_owned(),
        };
        let finding = Finding::error(Code::CatalogMissing, format!("{} {cause}", self.subject()));
        Some(self.blame(
            "/spec/source/catalog/selector",
            finding.help("create the catalog, or correct the selector"),
        ))
    }

    fn deployments(&self) -> impl Iterator<Item = &Object<Deployment>> {
        let all = self
            .state
            .deployments
            .within(&self.extension.spec.namespace)
            .iter();
        all.filter(|one| {
            one.label(marks::EXTENSION) == Some(self.extension.name()) && one.deleted_at().is_none()
        })
    }

    /// A bundle need not have one, and OLM makes one that was deleted again.
    fn without_deployment(&self) -> Option<Trouble> {
        let all = &self.state.deployments;
        let is_known = all.is_complete()
            || all.is_saved() && !all.within(&self.extension.spec.namespace).is_empty();
        if !is_known || self.deployments().next().is_some() {
            return None;
        }
        let message = format!("{} is installed, but has no Deployment", self.subject());
        let help = format!("if its bundle has one, {}", self.see_log());
        let finding = Finding::warning(Code::InstallFailed, message).help(help);
        Some(Trouble::lasting(self.blame("/status/install", finding)))
    }

    fn availability(&self, deployment: &Object<Deployment>) -> Option<Trouble> {
        if deployment.spec.replicas == Some(0) {
            let message = format!(
                "{} is installed, but its Deployment {} runs no pod",
                self.subject(),
                deployment.id()
            );
            let finding = deployment.blame(
                "/spec/replicas",
                Finding::warning(Code::InstallFailed, message),
            );
            return Some(Trouble::lasting(scale_up(
                &self.state.kubectl,
                deployment,
                finding,
            )));
        }
        if deployment.has_rolled_out() {
            return None;
        }
        let pods = self.state.pods.within(deployment.namespace()).iter();
        let pods = Vec::from_iter(pods.filter(|pod| pod.deployment() == Some(deployment.name())));
        let began_at = deployment.edited_at().max(self.stirred_at);
        let report = Report::after(self.state, &pods, began_at);
        let lead = format!(
            "{} is installed, but its Deployment {} is not available",
            self.subject(),
            deployment.id()
        );
        let refusal = Condition::holding(&deployment.status.conditions, "ReplicaFailure");
        let describe = format!(
            "look at it: {}",
            self.state.kubectl.on("describe", deployment, &[])
        );
        let is_refused =
            refusal.is_some() || report.is(Gravity::Refused) || report.is(Gravity::CrashLoop);
        let finding = match (&report.ailment, refusal) {
            (_, Some(refusal)) => {
                Finding::error(Code::InstallFailed, format!("{lead}: {}", refusal.message))
                    .help(describe)
            }
            (Some(ailment), None) => {
                let message = format!("{lead}: pod {}", ailment.clause);
                let finding = match ailment.is_fault() {
                    true => Finding::error(Code::InstallFailed, message),
                    false => Finding::warning(Code::Installing, message),
                };
                finding.help(&ailment.look)
            }
            (None, None) => Finding::warning(Code::Installing, lead).help(describe),
        };
        let trouble = Trouble::patient(
            deployment.blame("/status", finding),
            began_at.max(report.advanced_at),
        );
        Some(trouble.with_grace(report.grace).refused_if(is_refused))
    }
}
