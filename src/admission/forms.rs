//! The forms that Kubernetes requires of names and other text.

use std::net::IpAddr;

use crate::kube::{is_dns_label, is_dns_subdomain, quantity};

pub struct Form {
    /// It completes the words "must be".
    wanted: &'static str,
    fits: fn(&str) -> bool,
}

impl Form {
    pub const fn new(wanted: &'static str, fits: fn(&str) -> bool) -> Self {
        Self { wanted, fits }
    }

    /// Says what `text` should be, if it is not.
    pub fn problem(&self, text: &str) -> Option<String> {
        (!(self.fits)(text)).then(|| format!("must be {}, not {text:?}", self.wanted))
    }
}

pub const DNS_LABEL: Form = Form::new(
    "at most 63 lower-case letters, digits and inner dashes",
    is_dns_label,
);
/// A label of RFC 1035, which is older and stricter than the usual one.
pub const LETTER_LABEL: Form = Form::new(
    "at most 63 lower-case letters, digits and inner dashes, starting with a letter",
    is_letter_label,
);
pub const KIND: Form = Form::new(
    "at most 63 letters, digits and inner dashes, starting with a letter",
    |text| is_letter_label(&text.to_ascii_lowercase()),
);
pub const SUBDOMAIN: Form = Form::new(
    "at most 253 lower-case letters, digits, and inner dashes and dots",
    is_dns_subdomain,
);
/// The name of an RBAC object, which only has to fit into a URL.
pub const PATH_SEGMENT: Form = Form::new("a name without `/` or `%`", |text| {
    !text.contains(['/', '%']) && !matches!(text, "." | "..")
});
pub const LABEL_VALUE: Form = Form::new(
    "at most 63 letters, digits, and inner `-`, `_` and `.`",
    is_label_value,
);
pub const LABEL_KEY: Form = Form::new(
    "at most 63 letters, digits, and inner `-`, `_` and `.`, after an optional `domain/`",
    is_label_key,
);
pub const ANNOTATION_KEY: Form = Form::new(LABEL_KEY.wanted, |text| {
    is_label_key(&text.to_ascii_lowercase())
});
pub const PORT_NAME: Form = Form::new(
    "a port name: at most 15 lower-case letters, digits and single inner dashes, with a letter among them",
    |text| {
        text.len() <= 15
            && is_dns_label(text)
            && !text.contains("--")
            && text.contains(|c: char| c.is_ascii_lowercase())
    },
);
/// A key of a ConfigMap or a Secret, which may become the name of a file.
pub const DATA_KEY: Form = Form::new("at most 253 letters, digits, `-`, `_` and `.`", |text| {
    text.len() <= 253 && is_word(text) && text != "." && !text.starts_with("..")
});
pub const VARIABLE: Form = Form::new("printable ASCII without `=`", |text| {
    text.bytes()
        .all(|byte| matches!(byte, b' '..=b'~') && byte != b'=')
});
pub const PLAIN_VARIABLE: Form = Form::new(
    "letters, digits, `-`, `_` and `.`, with no digit first",
    |text| is_word(text) && !text.starts_with(|c: char| c.is_ascii_digit()),
);
pub const QUANTITY: Form = Form::new("a quantity such as 100m, 1.5 or 64Mi", |text| {
    quantity(text).is_some()
});
pub const NOT_NEGATIVE: Form = Form::new("zero or more", |text| {
    quantity(text).is_none_or(|amount| amount >= 0.0)
});
pub const PERCENTAGE: Form = Form::new("a number, or a percentage such as 25%", |text| {
    percentage(text).is_some()
});
pub const AT_MOST_ALL: Form = Form::new("at most 100%", |text| {
    percentage(text).is_none_or(|share| share <= 100)
});
pub const NO_BACKSTEPS: Form = Form::new("a path without `..`", has_no_backsteps);
pub const INNER_PATH: Form = Form::new("a relative path without `..`", |text| {
    !text.starts_with('/') && has_no_backsteps(text)
});
/// The kubelet keeps files of its own in a volume, whose names start with two dots.
pub const FILE_PATH: Form = Form::new(INNER_PATH.wanted, |text| {
    (INNER_PATH.fits)(text) && !text.starts_with("..")
});
pub const IP: Form = Form::new("an IP address", |text| text.parse::<IpAddr>().is_ok());
pub const CIDR: Form = Form::new("a range of addresses such as 10.0.0.0/8", |text| {
    let Some((address, bits)) = text.trim().split_once('/') else {
        return false;
    };
    match (address.parse(), bits.parse::<u8>()) {
        (Ok(IpAddr::V4(_)), Ok(bits)) => bits <= 32,
        (Ok(IpAddr::V6(_)), Ok(bits)) => bits <= 128,
        _ => false,
    }
});

fn is_letter_label(text: &str) -> bool {
    is_dns_label(text) && text.starts_with(|c: char| c.is_ascii_lowercase())
}

fn is_word(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    !text.is_empty() && text.bytes().all(is_allowed)
}

fn is_label_value(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    text.len() <= 63 && is_word(text) && text.starts_with(is_plain) && text.ends_with(is_plain)
}

pub fn is_label_key(text: &str) -> bool {
    match text.split_once('/') {
        Some((domain, name)) => is_dns_subdomain(domain) && is_label_value(name),
        None => is_label_value(text),
    }
}

/// The number in a text such as `25%`.
pub fn percentage(text: &str) -> Option<u64> {
    let digits = text.strip_suffix('%').filter(|rest| !rest.starts_with('+'));
    digits?.parse().ok()
}

fn has_no_backsteps(path: &str) -> bool {
    path.split('/').all(|step| step != "..")
}
