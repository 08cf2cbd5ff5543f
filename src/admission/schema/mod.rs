//! The schema of a CRD. This file walks it, and the others each judge one side of a node.

mod keywords;
mod lists;
mod rules;
mod structure;
mod values;

use std::{collections::HashMap, fmt::Display};

pub use self::values::misfit;
use super::{Refusal, cel};
use crate::{
    json::pointer_segment,
    kube::{KubeVersion, schema::Schema},
};

/// Earlier releases drop most of the extensions that this module judges.
const FIRST_WITH_V1: u64 = 16;

/// What the rest of the CRD asks of its schema.
pub struct Demands {
    pub release: KubeVersion,
    /// The older API version allows no defaults and no CEL rules, but any `type`.
    pub is_v1: bool,
    /// Whether unknown fields are dropped. The schema must then be structural: it gives each field a type.
    pub is_pruned: bool,
    pub has_status: bool,
}

/// What is wrong with the schema at `pointer`.
pub fn check(root: &Schema, pointer: &str, demands: &Demands) -> Vec<Refusal> {
    let mut walk = Walk {
        demands,
        is_structural: demands.release.0 >= FIRST_WITH_V1
            && (demands.is_pruned || structure::has_extensions(root)),
        pointer: pointer.to_owned(),
        field: String::new(),
        pattern_errors: HashMap::new(),
        total_cost: 0,
        refusals: Vec::new(),
    };
    keywords::check_root(&mut walk, root);
    let standing = Standing {
        is_root: true,
        is_combined: false,
        is_root_metadata: false,
        is_entry: false,
        has_old_self: true,
        most_instances: Some(1),
    };
    walk.visit(root, standing);
    rules::check_total_cost(&mut walk);
    walk.refusals
}

struct Walk<'a> {
    demands: &'a Demands,
    is_structural: bool,
    /// The place of the current node in the CRD.
    pointer: String,
    /// The field of a resource that the current node describes, such as `.spec.ports[]`.
    field: String,
    /// A schema repeats a few patterns hundreds of times.
    pattern_errors: HashMap<&'a str, Option<String>>,
    total_cost: cel::Cost,
    refusals: Vec<Refusal>,
}

/// What a node's ancestors mean for it.
#[derive(Clone, Copy)]
struct Standing {
    is_root: bool,
    /// It lies within `allOf`, `anyOf`, `oneOf` or `not`, where a schema may only test values.
    is_combined: bool,
    /// It lies within the resource's `apiVersion`, `kind` or `metadata`.
    is_root_metadata: bool,
    /// It lies within `additionalProperties`.
    is_entry: bool,
    /// Whether a value can be paired with its earlier state. The items of a plain list cannot.
    has_old_self: bool,
    /// How many values of it one resource can hold, if its ancestors limit that.
    most_instances: Option<u64>,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, schema: &'a Schema, standing: Standing) {
        let known = self.refusals.len();
        keywords::check(self, schema, standing);
        if self.is_structural {
            self.with_descendants(|walk| lists::check(walk, schema));
            structure::check(self, schema, standing);
        }
        let inner = Standing {
            is_root: false,
            ..standing
        };
        for (name, property) in &schema.properties {
            let is_metadata = matches!(&**name, "apiVersion" | "kind" | "metadata");
            let inner = Standing {
                is_root_metadata: inner.is_root_metadata || (standing.is_root && is_metadata),
                ..inner
            };
            let place = ["/properties/", &pointer_segment(name)];
            self.enter(place, [".", name], property, inner);
        }
        if let Some(item) = schema.item() {
            let inner = Standing {
                has_old_self: inner.has_old_self && schema.list_type.as_deref() == Some("map"),
                ..inner.repeated(schema.max_items)
            };
            self.enter(["/items", ""], ["[]", ""], item, inner);
        }
        if let Some(entry) = schema.entry() {
            let inner = Standing {
                is_entry: true,
                ..inner.repeated(schema.max_properties)
            };
            self.enter(["/additionalProperties", ""], [".*", ""], entry, inner);
        }
        for (place, part) in structure::combined_parts(schema) {
            let inner = Standing {
                is_combined: true,
                ..inner
            };
            self.enter([&place, ""], ["", ""], part, inner);
        }
        // A default or a rule cannot be judged against a schema that is itself wrong.
        if self.refusals.len() == known && self.demands.is_v1 && !standing.is_combined {
            self.with_descendants(|walk| {
                values::check_default(walk, schema, standing);
                rules::check(walk, schema, standing);
            });
        }
    }

    /// The steps come in parts, so that nothing is allocated for a node.
    fn enter(
        &mut self,
        place: [&str; 2],
        field: [&str; 2],
        schema: &'a Schema,
        standing: Standing,
    ) {
        let lengths = (self.pointer.len(), self.field.len());
        self.pointer.extend(place);
        self.field.extend(field);
        self.visit(schema, standing);
        self.pointer.truncate(lengths.0);
        self.field.truncate(lengths.1);
    }

    /// Refuses the current node. `key` leads to the keyword at fault, and `problem` follows the field's name.
    fn refuse(&mut self, key: &str, problem: impl Display, help: impl Into<String>) {
        let problem = match self.field.strip_prefix('.') {
            Some(field) => format!("the field {field} {problem}"),
            None => format!("the root of the schema {problem}"),
        };
        let refusal = Refusal::new(&format!("{}/{key}", self.pointer), problem);
        let refusal = refusal.reading(&format!("{}/type", self.pointer));
        self.refusals.push(refusal.help(help));
    }

    /// Runs rules that also read what lies below the node, where a value of the wrong type may be the real cause.
    fn with_descendants(&mut self, judge: impl FnOnce(&mut Self)) {
        let known = self.refusals.len();
        judge(self);
        for refusal in &mut self.refusals[known..] {
            refusal.reads.push(self.pointer.clone());
        }
    }
}

impl Standing {
    fn repeated(self, most: Option<i64>) -> Self {
        let most = most.map(|most| u64::try_from(most).unwrap_or(0));
        Self {
            most_instances: self
                .most_instances
                .zip(most)
                .map(|(a, b)| a.saturating_mul(b)),
            ..self
        }
    }
}

/// The keywords among these that are set.
fn set_among<const N: usize>(
    keywords: [(&'static str, bool); N],
) -> impl Iterator<Item = &'static str> {
    let set = keywords.into_iter().filter(|(_, is_set)| *is_set);
    set.map(|(keyword, _)| keyword)
}
