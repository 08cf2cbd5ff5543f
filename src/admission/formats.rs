//! The formats that a schema can give to a string.

use super::pattern;
use crate::kube::data::decode_base64;

const DATE: &str = r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])";
const TIME: &str = r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d([.,]\d+)?(Z|[+-]\d\d:\d\d)";
/// Kubernetes also reads days, weeks and whole words, and looks for them anywhere in the text.
const LOOSE_DURATION: &str =
    r"(?i)\d\s*([nuµm]s|[smhdw]|hr|wk|(nano|micro|milli|sec|min|hour|day|week)\pL*)(\PL|$)";
const IPV4: &str = r"(0*(25[0-5]|2[0-4]\d|1?\d?\d)\.){3}0*(25[0-5]|2[0-4]\d|1?\d?\d)";

/// Whether Kubernetes checks the strings of this format. It passes over one that it does not know.
pub fn is_enforced(format: &str) -> bool {
    const KNOWN: &str = "bsonobjectid uri email hostname ipv4 ipv6 cidr mac uuid uuid3 uuid4 uuid5 isbn \
        isbn10 isbn13 creditcard ssn hexcolor rgbcolor byte date duration datetime";
    let name = format.replace('-', "");
    KNOWN.split(' ').any(|known| known == name)
}

/// Of the formats that Kubernetes enforces, these are judged.
pub fn fits(format: &str, text: &str) -> bool {
    let is = |whole: &str| pattern::matches(&format!("(?i)^({whole})$"), text);
    match format {
        "byte" => !text.is_empty() && decode_base64(text).is_ok(),
        "cidr" => is(&format!(r"{IPV4}/\d+|[\da-f:.]*:[\da-f:.]*/\d+")),
        "date" => is(DATE),
        "date-time" | "datetime" => is(&format!("{DATE}T{TIME}")),
        "duration" => is_go_duration(text) || pattern::matches(LOOSE_DURATION, text),
        "ipv4" => is(&format!(r"([\da-f:]*:)?{IPV4}")),
        "ipv6" => text.parse::<std::net::Ipv6Addr>().is_ok(),
        _ => true,
    }
}

/// Go's own durations have no unit above the hour.
pub fn is_go_duration(text: &str) -> bool {
    pattern::matches(r"^[+-]?(0|((\d+\.?\d*|\.\d+)([nuµμm]s|[smh]))+)$", text)
}
