//! A bundle from plain manifests. Every input object ends with a stated fate.

mod csv;
mod rbac;
mod webhooks;

use serde::Serialize;
use serde_json::Value;

use super::mapping_at;
use crate::catalog::{self, Bundle, Code, Finding, Manifest, Origin, ValueExt, Version, kinds};

pub struct Settings<'a> {
    pub package: &'a str,
    pub version: &'a Version,
    pub replaces: Option<&'a str>,
    /// A CSV that supplies the descriptive fields.
    pub base: Option<Value>,
}

/// What became of one input object.
#[derive(Serialize)]
pub struct Account {
    pub kind: String,
    pub name: String,
    pub fate: String,
}

pub struct Made {
    /// `None` if an error stands in the way.
    pub bundle: Option<Bundle>,
    pub accounts: Vec<Account>,
    pub findings: Vec<Finding>,
}

struct Item {
    object: Value,
    origin: Origin,
    fate: Option<String>,
    /// It becomes a file of the bundle.
    is_kept: bool,
}

struct Input {
    items: Vec<Item>,
    findings: Vec<Finding>,
}

impl Item {
    fn kind(&self) -> &str {
        self.object["kind"].text()
    }

    fn name(&self) -> &str {
        self.object["metadata"]["name"].text()
    }

    fn namespace(&self) -> &str {
        self.object["metadata"]["namespace"].text()
    }

    fn keep(&mut self, fate: &str) {
        (self.fate, self.is_kept) = (Some(fate.to_owned()), true);
    }
}

impl Input {
    /// The places of the objects of these kinds, less repeats.
    fn of_kind(&self, kinds: &[&str]) -> Vec<usize> {
        (0..self.items.len())
            .filter(|i| {
                kinds.contains(&self.items[*i].kind())
                    && self.items[*i].fate.as_deref() != Some(REPEAT)
            })
            .collect()
    }

    fn warn(&mut self, place: usize, code: Code, problem: &str, help: &str) {
        let item = &self.items[place];
        let finding = Finding::warning(
            code,
            format!("the {} {} {problem}", item.kind(), item.name()),
        );
        self.findings
            .push(finding.help(help).at(item.origin.at("/kind")));
    }

    fn report_repeats(&mut self) {
        for i in 0..self.items.len() {
            let (earlier, item) = (&self.items[..i], &self.items[i]);
            let is_same = |other: &&Item| {
                (other.kind(), other.name(), other.namespace())
                    == (item.kind(), item.name(), item.namespace())
            };
            let Some(first) = earlier.iter().find(is_same) else {
                continue;
            };
            if first.object != item.object {
                let finding = Finding::error(
                    Code::DuplicateObject,
                    format!(
                        "the {} {} is given twice, differently",
                        item.kind(),
                        item.name()
                    ),
                );
                self.findings.push(
                    finding
                        .help(format!("keep this one or the one in {}", first.origin.file))
                        .at(item.origin.at("/metadata/name")),
                );
            }
            self.items[i].fate = Some(REPEAT.to_owned());
        }
    }

    fn require_a_deployment(&mut self) {
        if !self.of_kind(&["Deployment"]).is_empty() {
            return;
        }
        let finding = match self
            .of_kind(&[
                "DaemonSet",
                "StatefulSet",
                "ReplicaSet",
                "DeploymentConfig",
                "Job",
                "CronJob",
                "Pod",
            ])
            .first()
            .map(|i| &self.items[*i])
        {
            Some(workload) => {
                let (kind, name) = (workload.kind(), workload.name());
                let message = format!(
                    "the only workload is the {kind} {name}, and OLM cannot run it: a CSV describes Deployments and nothing else"
                );
                let help = format!(
                    "run the operator as a Deployment and have it create the {kind}; or install these manifests without OLM"
                );
                Finding::error(Code::NoDeployments, message)
                    .help(help)
                    .at(workload.origin.at("/kind"))
            }
            None => Finding::error(
                Code::NoDeployments,
                "there is no Deployment among the manifests, so the bundle would run nothing",
            )
            .help("add the operator's Deployment"),
        };
        self.findings.push(finding);
    }

    /// Whatever no other step has claimed.
    fn settle_the_rest(&mut self) {
        for i in 0..self.items.len() {
            if self.items[i].fate.is_some() {
                continue;
            }
            if kinds::is_installable(self.items[i].kind()) {
                self.items[i].keep("kept as a manifest");
            } else {
                self.items[i].fate = Some("LEFT OUT: OLM cannot install this kind".to_owned());
                self.warn(
                    i,
                    Code::UninstallableObject,
                    "is left out, because OLM cannot install that kind",
                    "have the operator create it, or apply it separately",
                );
            }
        }
    }
}

const REPEAT: &str = "a repeat of an earlier object";

pub fn bundle(manifests: &[Manifest], settings: Settings) -> Made {
    let item = |manifest: &Manifest| Item {
        object: manifest.json.to_value(),
        origin: manifest.origin.clone(),
        fate: None,
        is_kept: false,
    };
    let mut input = Input {
        items: manifests.iter().map(item).collect(),
        findings: Vec::new(),
    };
    input.report_repeats();
    input.require_a_deployment();
    if input.findings.iter().any(Finding::is_error) {
        return Made {
            bundle: None,
            accounts: Vec::new(),
            findings: input.findings,
        };
    }
    let package = settings.package;
    let csv = Manifest {
        json: (&csv::make(&mut input, settings)).into(),
        origin: Origin::default(),
    };
    input.settle_the_rest();
    let Input {
        items,
        mut findings,
    } = input;
    let (mut accounts, mut manifests) = (Vec::new(), vec![csv.clone()]);
    for mut item in items {
        accounts.push(Account {
            kind: item.kind().to_owned(),
            name: item.name().to_owned(),
            fate: item.fate.unwrap_or_default(),
        });
        if item.is_kept {
            // OLM chooses the namespace, and the cluster sets the rest.
            mapping_at(&mut item.object, &["metadata"])
                .retain(|key, _| ["name", "labels", "annotations"].contains(&key.as_str()));
            mapping_at(&mut item.object, &[]).shift_remove("status");
            manifests.push(Manifest {
                json: (&item.object).into(),
                origin: item.origin,
            });
        }
    }
    let bundle = catalog::csv::bundle(package, &csv, manifests, Vec::new())
        .map_err(|finding| findings.push(*finding))
        .ok();
    Made {
        bundle,
        accounts,
        findings,
    }
}
