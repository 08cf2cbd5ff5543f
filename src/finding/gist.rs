//! What a finding says, without the words that change while the fault stays the same.

use super::{Code, Finding, Severity};
use crate::wording;

/// Findings with equal gists tell of the same fault, though perhaps in different bundles or files.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Gist<'a> {
    code: &'a Code,
    severity: Severity,
    package: Option<&'a str>,
    /// The kind, the namespace and the name.
    object: Option<(&'a str, Option<&'a str>, String)>,
    message: String,
}

impl<'a> Gist<'a> {
    /// `message` is the finding's own, from which the caller may have taken out more.
    pub fn new(finding: &'a Finding, message: &str) -> Self {
        let bundle = finding.bundle.as_deref();
        let object = finding.object.as_ref().map(|object| {
            let name = without_bundle(&object.name, bundle);
            (object.kind.as_str(), object.namespace.as_deref(), name)
        });
        let message = without_bundle(message, bundle);
        Self {
            code: &finding.code,
            severity: finding.severity,
            package: finding.package.as_deref(),
            object,
            // In any other message, a different number means a different port, place or API.
            message: match finding.code {
                // It states a size, which any edit changes.
                Code::TooLarge => message.replace(|c: char| c.is_ascii_digit(), ""),
                // A bundle has one of these, and the image in it is only an example.
                Code::UnpinnedImage => String::new(),
                _ => message,
            },
        }
    }

    /// What it says of any object at all.
    pub fn without_object(self) -> Self {
        Self {
            object: None,
            ..self
        }
    }
}

/// Masks the bundle's own name, and its own version, which may be part of a tag or a range.
fn without_bundle(text: &str, bundle: Option<&str>) -> String {
    let Some(name) = bundle else {
        return text.to_owned();
    };
    let text = mask(text, name);
    match wording::version_in(name) {
        Some(version) => mask(&text, &version.to_string()),
        None => text,
    }
}

/// Masks `part` wherever it is not a piece of a longer number, as `1.0.1` is of `1.0.10`.
fn mask(text: &str, part: &str) -> String {
    let is_digit = |c: char| c.is_ascii_digit();
    let mut masked = String::new();
    let mut done = 0;
    for (start, _) in text.match_indices(part) {
        let end = start + part.len();
        if !text[..start].ends_with(is_digit) && !text[end..].starts_with(is_digit) {
            masked += &text[done..start];
            masked.push('\0');
            done = end;
        }
    }
    masked + &text[done..]
}
