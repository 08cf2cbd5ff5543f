//! Writes JSON values as YAML that Kubernetes reads back unchanged.
//!
//! A YAML 1.2 writer will not do: it leaves `yes` and `on` unquoted, which are booleans to Kubernetes.

use serde_json::Value;

use super::scalar::{self, Plain};

/// Writes one block-style document, without a leading `---`.
pub fn to_yaml(value: &Value) -> String {
    let mut out = String::new();
    node(&mut out, value, 0);
    out
}

/// Writes `value` where `out` ends, and indents its further lines by `indent`.
fn node(out: &mut String, value: &Value, indent: usize) {
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            for (i, (key, value)) in fields.iter().enumerate() {
                pad(out, if i == 0 { 0 } else { indent });
                field(out, key, value, indent);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (i, item) in items.iter().enumerate() {
                pad(out, if i == 0 { 0 } else { indent });
                out.push_str("- ");
                node(out, item, indent + 2);
            }
        }
        Value::String(text) if indent > 0 && fits_a_block(text) => {
            out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
            for line in text.lines() {
                pad(out, if line.is_empty() { 0 } else { indent });
                out.extend([line, "\n"]);
            }
        }
        Value::String(text) => out.extend([&one_line(text), "\n"]),
        other => out.extend([&other.to_string(), "\n"]),
    }
}

fn field(out: &mut String, key: &str, value: &Value, indent: usize) {
    /// YAML allows no longer key without the `?` form.
    const LONGEST_KEY: usize = 1000;
    let key = one_line(key);
    if key.len() > LONGEST_KEY {
        out.extend(["? ", &key, "\n"]);
        pad(out, indent);
    } else {
        out.push_str(&key);
    }
    let indent_below = match value {
        Value::Object(fields) if !fields.is_empty() => Some(indent + 2),
        Value::Array(items) if !items.is_empty() => Some(indent),
        _ => None,
    };
    out.push_str(if indent_below.is_some() { ":\n" } else { ": " });
    pad(out, indent_below.unwrap_or(0));
    node(out, value, indent_below.unwrap_or(indent + 2));
}

fn pad(out: &mut String, spaces: usize) {
    out.extend(std::iter::repeat_n(' ', spaces));
}

/// YAML 1.1 takes some of these for line breaks and refuses the others.
fn needs_escape(c: char) -> bool {
    c.is_control()
        || matches!(
            c,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

/// Whether `text` has several lines, and survives being written as a `|` block.
fn fits_a_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with([' ', '\n'])
        && !text.ends_with("\n\n")
        && !text.lines().any(|line| line.ends_with(' '))
        && !text.contains(|c| c != '\n' && needs_escape(c))
}

/// Writes `text` as a scalar of one line, in quotes only if it needs them.
fn one_line(text: &str) -> String {
    // Other readers take some texts that start with a digit for dates or base-60 numbers.
    let is_like_a_time = text.starts_with(|c: char| c.is_ascii_digit())
        && (text.contains(':')
            || text
                .bytes()
                .all(|byte| byte.is_ascii_digit() || byte == b'-'));
    let is_plain = text.starts_with(|c: char| c.is_alphanumeric() || matches!(c, '/' | '_' | '$'))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && !text.contains(needs_escape)
        && !is_like_a_time
        && scalar::resolve(text) == Plain::Text;
    if is_plain {
        return text.to_owned();
    }
    let quoted = Value::from(text).to_string();
    if !quoted.contains(needs_escape) {
        return quoted;
    }
    let mut escaped = String::new();
    for c in quoted.chars() {
        if needs_escape(c) {
            escaped += &format!("\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn reads_as_people_write_it() {
        let value =
            json!({"a": [{"b": "yes", "c": "1.2.3"}, [], ["010"]], "on": {"text": "one\n\ntwo\n"}});
        let expected = "a:\n- b: \"yes\"\n  c: 1.2.3\n- []\n- - \"010\"\n\"on\":\n  text: |\n    one\n\n    two\n";
        assert_eq!(to_yaml(&value), expected);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn any_text_comes_back(key in "[ay<\n :#-]{0,4}|k{1100}", text in "[a1y.\n\t :#'\"\u{85}\u{2028}é-]{0,8}") {
            let value = json!({&key: text, "list": [text, {&key: [text]}]});
            let yaml = to_yaml(&value);
            let read: Vec<Value> = crate::document::parse_embedded(&yaml).map(|read| read.unwrap().json.to_value()).collect();
            prop_assert_eq!(&read, std::slice::from_ref(&value), "{}", yaml);
            prop_assert_eq!(serde_yaml::from_str::<Value>(&yaml).unwrap(), value);
        }
    }
}
