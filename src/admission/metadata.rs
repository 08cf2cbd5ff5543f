//! What objects of every kind share: names, labels, annotations and selectors.

use serde_json::Value;

use super::{
    forms::{ANNOTATION_KEY, Form, LABEL_KEY, LABEL_VALUE, is_label_key},
    table::{Rule::*, Table},
};
use crate::{json::ValueExt, wording};

const MOST_ANNOTATION_BYTES: usize = 256 << 10;

const FINALIZER: Form = Form::new("a name such as example.com/cleanup", is_label_key);

pub const LABELS: Table = &[("", &[Keys(LABEL_KEY)]), ("*", &[Is(LABEL_VALUE)])];

/// The kinds of the core API take a finalizer without a domain only if it is one of Kubernetes' own.
pub const CORE_FINALIZER: Form = Form::new("a name such as example.com/cleanup", |text| {
    text.contains('/') || matches!(text, "kubernetes" | "orphan" | "foregroundDeletion")
});

/// The name is left to each kind.
#[rustfmt::skip]
pub const METADATA: Table = &[
    ("labels", &[Follows(LABELS)]),
    ("annotations", &[Keys(ANNOTATION_KEY), Check(annotations_size)]),
    ("finalizers.*", &[Required, Is(FINALIZER)]),
    ("ownerReferences.*.apiVersion|kind|name|uid", &[Required]),
    // An object that was saved from a cluster has this, and cannot be created.
    ("resourceVersion", &[Forbidden]),
];

#[rustfmt::skip]
pub const SELECTOR: Table = &[
    ("matchLabels", &[Follows(LABELS)]),
    ("matchExpressions.*", &[Follows(REQUIREMENT)]),
    ("matchExpressions.*.operator", &[Required, OneOf(&["In", "NotIn", "Exists", "DoesNotExist"])]),
    ("matchExpressions.*.values.*", &[Since(27, &Is(LABEL_VALUE))]),
];

/// One expression of a selector, of labels or of nodes.
#[rustfmt::skip]
pub const REQUIREMENT: Table = &[
    ("key", &[Required, Is(LABEL_KEY)]),
    ("", &[When("operator", &["In", "NotIn"], &[("values", &[Required])])]),
    ("", &[When("operator", &["Exists", "DoesNotExist"], &[("values", &[Forbidden])])]),
];

fn annotations_size(annotations: &Value) -> Option<String> {
    let entries = annotations.as_object()?.iter();
    let size = entries
        .map(|(key, text)| key.len() + text.text().len())
        .sum();
    (size > MOST_ANNOTATION_BYTES)
        .then(|| format!("must fit in 256 KiB, not {}", wording::size(size)))
}
