//! A model of what Kubernetes' API server refuses to create, with a file for each family of objects.
//!
//! The rules follow the server's own validation. Nothing here knows catalogs, or talks to a cluster.
//! Where the model cannot tell, it accepts: `docs/validate.md` lists those places.

mod cel;
mod container;
mod crd;
mod csv;
mod data;
mod deployment;
mod formats;
mod forms;
mod metadata;
mod network;
mod pattern;
mod pod;
mod rbac;
mod schema;
mod shipped;
mod table;
#[cfg(test)]
mod tests;
mod volumes;
mod webhook;

use std::fmt::Display;

use serde_json::Value;

pub use self::{
    cel::{ConstraintRule, RuleError, constraint_error},
    formats::is_enforced as is_enforced_format,
    schema::misfit,
};
use crate::{
    json::{Decoded, Fault, UnknownKey, field_name, is_within},
    kube::KubeVersion,
};

#[derive(Clone, Copy)]
pub struct ApiServer {
    pub release: KubeVersion,
    /// If this is not set, it looks only at the outline of a Deployment or a CRD, which takes no time.
    pub is_thorough: bool,
}

/// One reason to refuse an object.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub pointer: String,
    /// A clause such as `spec.replicas must be at least 0`.
    pub problem: String,
    pub help: Option<String>,
    /// The places, other than `pointer`, that it was judged by.
    reads: Vec<String>,
}

/// What becomes of an object that is sent.
#[derive(Default)]
pub struct Verdict {
    pub refusals: Vec<Refusal>,
    /// The keys that are dropped without a word.
    pub dropped: Vec<UnknownKey>,
}

impl ApiServer {
    fn apply(&self, table: table::Table, value: &Value, pointer: &str) -> Vec<Refusal> {
        table::apply(table, value, pointer, self.release)
    }
}

impl Refusal {
    fn new(pointer: &str, problem: impl Into<String>) -> Self {
        Self {
            pointer: pointer.to_owned(),
            problem: problem.into(),
            help: None,
            reads: Vec::new(),
        }
    }

    /// `problem` follows the name of the field.
    fn of_field(pointer: &str, problem: impl Display) -> Self {
        Self::new(pointer, format!("{} {problem}", field_name(pointer)))
    }

    fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    fn reading(mut self, pointer: &str) -> Self {
        self.reads.push(pointer.to_owned());
        self
    }

    /// Whether it only follows from one of these values of a wrong type, which has been read as
    /// something else. The refusal's own pointers start at `base`.
    pub fn follows_from(&self, faults: &[Fault], base: &str) -> bool {
        let own = format!("{base}{}", self.pointer);
        let reads: Vec<String> = self
            .reads
            .iter()
            .map(|place| format!("{base}{place}"))
            .collect();
        faults.iter().map(|fault| &fault.pointer).any(|fault| {
            let overlaps = |place: &String| is_within(place, fault) || is_within(fault, place);
            is_within(&own, fault) || reads.iter().any(overlaps)
        })
    }
}

impl Verdict {
    /// Each value of a wrong type is a refusal, and replaces those that follow from it.
    fn new<T>(decoded: &Decoded<T>, mut refusals: Vec<Refusal>) -> Self {
        refusals.retain(|refusal| !refusal.follows_from(&decoded.faults, ""));
        let faults = decoded.faults.iter();
        let of_fault =
            |fault: &Fault| Refusal::new(&fault.pointer, fault.to_string()).help(fault.help());
        Self {
            refusals: faults.map(of_fault).chain(refusals).collect(),
            dropped: decoded.unknown_keys.clone(),
        }
    }
}
