//! OLM decodes a CSV into Go types. One value of the wrong type fails the install, and makes the
//! package server drop the channel.

use serde_json::Value;

use super::Subject;
use crate::catalog::{Code, Finding, pointer_segment};

#[derive(Clone, Copy)]
enum Type {
    Text,
    Flag,
    Number,
    List,
    Mapping,
}
use Type::{Flag, List, Mapping, Number, Text};

/// In a path, `*` is each item of a list, and `+` each value of a mapping. What lies on the way to
/// either must be a list or a mapping in turn.
const CSV: &[(&str, Type)] = &[
    ("metadata/annotations/+", Text),
    ("metadata/labels/+", Text),
    ("spec/displayName", Text),
    ("spec/description", Text),
    ("spec/maturity", Text),
    ("spec/replaces", Text),
    ("spec/skips/*", Text),
    ("spec/keywords/*", Text),
    ("spec/labels/+", Text),
    ("spec/provider/name", Text),
    ("spec/maintainers/*/name", Text),
    ("spec/links/*/url", Text),
    ("spec/icon/*/base64data", Text),
    ("spec/installModes/*/supported", Flag),
    ("spec/relatedImages/*/name", Text),
    ("spec/customresourcedefinitions/owned/*/version", Text),
    ("spec/customresourcedefinitions/required/*/version", Text),
    ("spec/apiservicedefinitions/owned/*", Mapping),
    ("spec/webhookdefinitions/*/containerPort", Number),
    ("spec/install/spec/permissions/*/rules/*/verbs", List),
    ("spec/install/spec/clusterPermissions/*/rules/*/verbs", List),
    ("spec/install/spec/deployments/*/spec/replicas", Number),
    (
        "spec/install/spec/deployments/*/spec/template/metadata/labels/+",
        Text,
    ),
    (
        "spec/install/spec/deployments/*/spec/template/metadata/annotations/+",
        Text,
    ),
    (
        "spec/install/spec/deployments/*/spec/template/spec/containers/*/env/*/value",
        Text,
    ),
    (
        "spec/install/spec/deployments/*/spec/template/spec/containers/*/args/*",
        Text,
    ),
    (
        "spec/install/spec/deployments/*/spec/template/spec/containers/*/command/*",
        Text,
    ),
    (
        "spec/install/spec/deployments/*/spec/template/spec/containers/*/ports/*/containerPort",
        Number,
    ),
];

impl Type {
    fn fits(self, value: &Value) -> bool {
        matches!(
            (self, value),
            (_, Value::Null)
                | (Text, Value::String(_))
                | (Flag, Value::Bool(_))
                | (Number, Value::Number(_))
                | (List, Value::Array(_))
                | (Mapping, Value::Object(_))
        )
    }

    fn name(self) -> &'static str {
        match self {
            Text => "text",
            Flag => "true or false",
            Number => "a number",
            List => "a list",
            Mapping => "a mapping",
        }
    }
}

/// The first place on `path` that has the wrong type, and the type wanted there.
fn misfit(value: &Value, path: &str, leaf: Type) -> Option<(String, Type)> {
    let (step, rest) = path.split_once('/').unwrap_or((path, ""));
    let wanted = match step {
        "" => leaf,
        "*" => List,
        _ => Mapping,
    };
    if !wanted.fits(value) {
        return Some((String::new(), wanted));
    }
    let below = |key: &dyn Fn() -> String, child| {
        misfit(child, rest, leaf).map(|(pointer, wanted)| (format!("/{}{pointer}", key()), wanted))
    };
    match step {
        "" => None,
        "*" => value
            .as_array()?
            .iter()
            .enumerate()
            .find_map(|(i, item)| below(&|| i.to_string(), item)),
        "+" => value
            .as_object()?
            .iter()
            .find_map(|(key, item)| below(&|| pointer_segment(key).into(), item)),
        key => below(&|| key.to_owned(), value.get(key)?),
    }
}

pub fn check(subject: &mut Subject) {
    for (pointer, wanted) in CSV
        .iter()
        .filter_map(|(path, leaf)| misfit(subject.csv, path, *leaf))
    {
        let field = pointer[1..].replace('/', ".").replace("~1", "/");
        let message = format!(
            "OLM cannot decode the CSV of {}: {field} must be {}",
            subject.bundle.name,
            wanted.name()
        );
        let is_scalar = subject
            .csv
            .pointer(&pointer)
            .is_some_and(|value| value.is_number() || value.is_boolean());
        let help = if is_scalar && matches!(wanted, Text) {
            "put the value in quotes".to_owned()
        } else {
            format!("write {} here", wanted.name())
        };
        subject.report_in_csv(Finding::error(Code::InvalidCsv, message), help, pointer);
    }
}
