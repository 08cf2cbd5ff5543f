//! Tables of what the fields of an object may hold, and the walk that applies them.
//!
//! A table is applied to an object after it was decoded into its type, so each value has the right
//! type and each key its right case. As in Go, empty text counts as a field that is not set.

use std::collections::HashSet;

use serde_json::Value;

use super::{Refusal, forms::Form};
use crate::{
    json::{pointer_segment, spelling},
    kube::KubeVersion,
    wording,
};

/// Each row has a path and the rules for what lies there.
///
/// In a path, `.` leads inwards, `a|b` is either key, and `*` is each item of a list or each value of
/// a mapping. The empty path is the value itself. Rules apply only if the field's parent exists.
pub type Table = &'static [(&'static str, &'static [Rule])];

pub enum Rule {
    /// It is set, and not empty.
    Required,
    /// It is there, though it may be empty.
    Present,
    /// If it is there, it is not empty. Go holds such a field as a pointer.
    NotEmpty,
    /// It is not set.
    Forbidden,
    /// It is not set, unless the cluster has at least this release.
    NewIn(u64),
    Is(Form),
    OneOf(&'static [&'static str]),
    Between(i64, i64),
    AtLeast(i64),
    /// It is a mapping whose keys have this form.
    Keys(Form),
    /// It is a list of at most so many items.
    AtMost(usize),
    /// It is a list in which no two items agree in all of these keys, or in which no item repeats
    /// if there are no keys. `protocol=TCP` is a key with its default.
    Unique(&'static [&'static str]),
    /// It is a mapping that sets just one of these keys.
    ExactlyOne(&'static [&'static str]),
    AtMostOne(&'static [&'static str]),
    Follows(Table),
    /// It follows the table if its key holds one of these values. `""` stands for a key that is not set.
    When(&'static str, &'static [&'static str], Table),
    Unless(&'static str, &'static [&'static str], Table),
    /// The rule holds from this release on.
    Since(u64, &'static Rule),
    Before(u64, &'static Rule),
    /// The function says what is wrong with a value that is there.
    Check(fn(&Value) -> Option<String>),
}

/// What `table` refuses in `value`, which lies at `pointer` in its object.
pub fn apply(table: Table, value: &Value, pointer: &str, release: KubeVersion) -> Vec<Refusal> {
    let mut walk = Walk {
        release,
        pointer: pointer.to_owned(),
        conditions: Vec::new(),
        refusals: Vec::new(),
    };
    walk.table(table, value);
    walk.refusals
}

struct Walk {
    release: KubeVersion,
    /// The place of the value that is being judged.
    pointer: String,
    /// The fields that made the current table apply, each as its pointer and as a clause.
    conditions: Vec<(String, String)>,
    refusals: Vec<Refusal>,
}

impl Walk {
    fn table(&mut self, table: Table, value: &Value) {
        if !value.is_null() {
            for (path, rules) in table {
                self.descend(path, rules, value);
            }
        }
    }

    fn descend(&mut self, path: &str, rules: &[Rule], value: &Value) {
        if path.is_empty() {
            // The first rule that a value breaks says enough about it.
            if let Some(problem) = rules.iter().find_map(|rule| self.judge(rule, value)) {
                self.refuse(&problem);
            }
            return;
        }
        let (step, rest) = path.split_once('.').unwrap_or((path, ""));
        let mut enter = |key: &str, inner: &Value| {
            let length = self.pointer.len();
            self.pointer.push('/');
            self.pointer.push_str(&pointer_segment(key));
            self.descend(rest, rules, inner);
            self.pointer.truncate(length);
        };
        match (step, value) {
            ("*", Value::Array(items)) => {
                for (i, item) in items.iter().enumerate() {
                    enter(&i.to_string(), item);
                }
            }
            ("*", Value::Object(fields)) => fields.iter().for_each(|(key, item)| enter(key, item)),
            (_, Value::Object(_)) => step.split('|').for_each(|key| enter(key, &value[key])),
            _ => {}
        }
    }

    fn refuse(&mut self, problem: &str) {
        let mut refusal = match self.conditions.last() {
            Some((_, clause)) => Refusal::of_field(&self.pointer, format!("{problem}, {clause}")),
            None => Refusal::of_field(&self.pointer, problem),
        };
        let conditions = self.conditions.iter();
        refusal.reads.extend(conditions.map(|(at, _)| at.clone()));
        self.refusals.push(refusal);
    }

    /// Says how `value` breaks the rule. A rule that holds a table reports for itself.
    fn judge(&mut self, rule: &Rule, value: &Value) -> Option<String> {
        match rule {
            Rule::Required => (!is_set(value)).then(|| "is required".to_owned()),
            Rule::Present => value.is_null().then(|| "is required".to_owned()),
            _ if value.is_null() => None,
            Rule::NotEmpty => (!is_set(value)).then(|| "must not be empty".to_owned()),
            Rule::Forbidden => is_set(value).then(|| "must not be set".to_owned()),
            Rule::NewIn(first) => (self.release.0 < *first)
                .then(|| format!("needs Kubernetes {} or later", KubeVersion(*first))),
            Rule::Is(form) => text_of(value).and_then(|text| form.problem(text)),
            Rule::OneOf(allowed) => text_of(value).and_then(|text| not_among(text, allowed)),
            Rule::Between(least, most) => {
                let number = value.as_i64().filter(|n| n < least || n > most)?;
                Some(format!("must be from {least} to {most}, not {number}"))
            }
            Rule::AtLeast(least) => {
                let number = value.as_i64().filter(|number| number < least)?;
                Some(format!("must be at least {least}, not {number}"))
            }
            Rule::Keys(form) => {
                self.keys(form, value);
                None
            }
            Rule::AtMost(most) => (value.as_array()?.len() > *most)
                .then(|| format!("may hold at most {}", wording::count(*most, "item"))),
            Rule::Unique(keys) => {
                self.unique(keys, value);
                None
            }
            Rule::ExactlyOne(keys) if !keys.iter().any(|key| is_set(&value[key])) => {
                Some(format!("needs {}", wording::alternatives(keys)))
            }
            Rule::ExactlyOne(keys) | Rule::AtMostOne(keys) => {
                let set: Vec<_> = keys.iter().filter(|key| is_set(&value[key])).collect();
                (set.len() > 1).then(|| format!("may have only one of {}", wording::list(set)))
            }
            Rule::Follows(table) => {
                self.table(table, value);
                None
            }
            Rule::When(key, values, table) | Rule::Unless(key, values, table) => {
                let state = Some(&value[key]).filter(|state| is_set(state));
                let is_among = values.contains(&&*state.map(spelling).unwrap_or_default());
                if is_among == matches!(rule, Rule::When(..)) {
                    self.table_because_of(key, table, value);
                }
                None
            }
            Rule::Since(first, rule) if self.release.0 >= *first => self.judge(rule, value),
            Rule::Before(first, rule) if self.release.0 < *first => self.judge(rule, value),
            Rule::Since(..) | Rule::Before(..) => None,
            Rule::Check(check) => check(value),
        }
    }

    fn table_because_of(&mut self, key: &str, table: Table, value: &Value) {
        let state = match &value[key] {
            unset if !is_set(unset) => "not set".to_owned(),
            Value::Array(_) | Value::Object(_) => "set".to_owned(),
            scalar => scalar.to_string(),
        };
        let pointer = format!("{}/{key}", self.pointer);
        self.conditions
            .push((pointer, format!("since {key} is {state}")));
        self.table(table, value);
        self.conditions.pop();
    }

    fn keys(&mut self, form: &Form, mapping: &Value) {
        for (key, _) in mapping.as_object().into_iter().flatten() {
            if let Some(problem) = form.problem(key) {
                let mut refusal =
                    Refusal::of_field(&self.pointer, format!("has a key that {problem}"));
                refusal.pointer = format!("{}/{}", self.pointer, pointer_segment(key));
                self.refusals.push(refusal);
            }
        }
    }

    fn unique(&mut self, keys: &[&str], list: &Value) {
        let mut seen = HashSet::new();
        for (i, item) in list.as_array().into_iter().flatten().enumerate() {
            let identity = identity(keys, item);
            if !identity.is_empty() && !seen.insert(identity.clone()) {
                let pointer = format!("{}/{i}", self.pointer);
                let refusal = Refusal::of_field(&pointer, format!("repeats {identity}"));
                self.refusals.push(refusal.reading(&self.pointer));
            }
        }
    }
}

/// Words what tells an item from the others of its list. It is empty if the first key is not set.
fn identity(keys: &[&str], item: &Value) -> String {
    let mut parts = Vec::new();
    for key in keys {
        let (key, default) = key.split_once('=').unwrap_or((key, ""));
        match &item[key] {
            value if is_set(value) => parts.push(format!("{key} {value}")),
            _ if parts.is_empty() => return String::new(),
            _ => parts.push(format!("{key} {default:?}")),
        }
    }
    if keys.is_empty() {
        return item.to_string();
    }
    format!("the {}", parts.join(" with "))
}

fn text_of(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// Says that `text` is none of the `allowed` words, if so.
pub fn not_among(text: &str, allowed: &[&str]) -> Option<String> {
    let problem = || format!("must be {}, not {text:?}", wording::alternatives(allowed));
    (!allowed.contains(&text)).then(problem)
}

/// An empty mapping is set, because that is how Kubernetes chooses a variant such as `emptyDir`.
fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Bool(_) | Value::Number(_) | Value::Object(_) => true,
    }
}
