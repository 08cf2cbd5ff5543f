//! Parses the lengths of time that flags take.

use std::time::Duration;

use jiff::fmt::friendly::SpanParser;

const HOW: &str = "write a time above zero, such as 5s or 500ms; the largest unit is h";
/// A longer time is cut to this, about 30 years, so that adding it to a clock cannot overflow.
const LONGEST: Duration = Duration::from_secs(1_000_000_000);

/// Takes Go's syntax, such as `1m30s`, because the flags of `grpc_health_probe` do.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    // Go takes the units in any order and a fraction on each, which jiff does not. So jiff is given
    // one number and its unit at a time.
    let mut total = Duration::ZERO;
    let mut rest = text;
    while !rest.is_empty() {
        let (number, after) = split_where(rest, |c| !is_part_of_number(c));
        let (unit, after) = split_where(after, is_part_of_number);
        total = total.saturating_add(term(number, unit).ok_or(HOW)?);
        rest = after;
    }
    if total.is_zero() {
        return Err(HOW);
    }
    Ok(total.min(LONGEST))
}

fn term(number: &str, unit: &str) -> Option<Duration> {
    if !number.contains(|c: char| c.is_ascii_digit()) {
        return None;
    }
    // Go allows `.5s` and `5.s`, whereas jiff needs a digit on both sides of the point.
    let number = number.strip_suffix('.').unwrap_or(number);
    let parsed = SpanParser::new().parse_unsigned_duration(format!("0{number}{unit}"));
    parsed.ok()
}

fn is_part_of_number(c: char) -> bool {
    c.is_ascii_digit() || c == '.'
}

fn split_where(text: &str, starts_second_part: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(starts_second_part).unwrap_or(text.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_what_go_takes() {
        for (text, micros) in [
            ("500ms", 500_000),
            ("1m30s", 90_000_000),
            ("30s1m", 90_000_000),
            ("1.5m30s", 120_000_000),
            (".5s", 500_000),
            ("5.s", 5_000_000),
            ("1h", 3_600_000_000),
            ("2us3µs4000ns", 9),
        ] {
            assert_eq!(duration(text), Ok(Duration::from_micros(micros)), "{text}");
        }
        assert_eq!(duration("9999999999h"), Ok(LONGEST));
    }

    #[test]
    fn refuses_what_is_no_time_above_zero() {
        for text in [
            "", "0s", "5", "s", ".s", "-5s", "1..5s", "5s ago", "1d", "5x", "é",
        ] {
            assert_eq!(duration(text), Err(HOW), "{text}");
        }
    }
}
