//! What an unquoted YAML scalar means to Kubernetes, which follows YAML 1.1 as go-yaml reads it.

#[derive(Debug, PartialEq)]
pub enum Plain {
    Text,
    Null,
    Bool(bool),
    Integer(i128),
    Float(f64),
}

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
    integer(&digits).map(Plain::Integer).or_else(|| {
        let is_numeric = digits
            .bytes()
            .all(|byte| matches!(byte, b'0'..=b'9' | b'+' | b'-' | b'.' | b'e' | b'E'));
        digits
            .parse()
            .ok()
            .filter(|float: &f64| is_numeric && float.is_finite())
            .map(Plain::Float)
    })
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
    let size = i128::from(
        u64::from_str_radix(digits, radix)
            .ok()
            .filter(|_| !digits.starts_with('+'))?,
    );
    Some(if text.starts_with('-') { -size } else { size })
        .filter(|value| *value >= i128::from(i64::MIN))
}

impl Plain {
    /// The JSON for anything but text; `None` for the numbers that JSON lacks.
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
