//! What an unquoted YAML scalar means to Kubernetes, which follows YAML 1.1 as go-yaml reads it.

/// The meaning of a plain scalar, which is YAML's word for an unquoted one.
#[derive(Debug, PartialEq)]
pub enum Plain {
    Text,
    Null,
    Bool(bool),
    Integer(i128),
    Float(f64),
}

/// Tells what `text` means if it is written without quotes.
pub fn resolve(text: &str) -> Plain {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Plain::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            Plain::Bool(true)
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            Plain::Bool(false)
        }
        _ if text.starts_with(|c| matches!(c, '0'..='9' | '+' | '-' | '.')) => {
            number(text).unwrap_or(Plain::Text)
        }
        _ => Plain::Text,
    }
}

fn number(text: &str) -> Option<Plain> {
    if matches!(text, ".nan" | ".NaN" | ".NAN")
        || matches!(unsigned(text), ".inf" | ".Inf" | ".INF")
    {
        return Some(Plain::Float(f64::NAN));
    }
    let digits = if text.starts_with('.') {
        text.to_owned()
    } else {
        text.replace('_', "")
    };
    if let Some(integer) = integer(&digits) {
        return Some(Plain::Integer(integer));
    }
    // Rust would also take words such as `+inf` for floats.
    let is_numeric = |byte| matches!(byte, b'0'..=b'9' | b'+' | b'-' | b'.' | b'e' | b'E');
    let float: f64 = digits.parse().ok()?;
    (digits.bytes().all(is_numeric) && float.is_finite()).then_some(Plain::Float(float))
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

fn integer(text: &str) -> Option<i128> {
    let digits = unsigned(text);
    let (radix, digits) = match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &digits[2..]),
        [b'0', b'o' | b'O', ..] => (8, &digits[2..]),
        [b'0', b'b' | b'B', ..] => (2, &digits[2..]),
        [b'0', _, ..] => (8, &digits[1..]),
        _ => (10, digits),
    };
    if digits.starts_with('+') {
        return None;
    }
    let size = i128::from(u64::from_str_radix(digits, radix).ok()?);
    let value = if text.starts_with('-') { -size } else { size };
    (value >= i128::from(i64::MIN)).then_some(value)
}

impl Plain {
    /// The JSON of any meaning but text. Infinity and NaN have none.
    pub fn to_json(&self) -> Option<String> {
        match *self {
            Self::Text | Self::Null => Some("null".to_owned()),
            Self::Bool(value) => Some(value.to_string()),
            Self::Integer(value) => Some(value.to_string()),
            Self::Float(value) if value == 0.0 || (1e-6..1e21).contains(&value.abs()) => {
                Some(value.to_string())
            }
            Self::Float(value) => value.is_finite().then(|| format!("{value:e}")),
        }
    }
}
