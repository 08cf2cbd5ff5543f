//! Times in flags.

use std::time::Duration;

/// Go's syntax, such as `1m30s`.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    const HOW: &str = "write a time above zero, such as 5s or 500ms";
    let (mut rest, mut seconds) = (text, 0.0);
    while !rest.is_empty() {
        let is_number = |c: char| c.is_ascii_digit() || c == '.';
        let (number, after) = rest.split_at(rest.find(|c| !is_number(c)).ok_or(HOW)?);
        let (unit, after) = after.split_at(after.find(is_number).unwrap_or(after.len()));
        let units = [
            ("ns", 1e-9),
            ("us", 1e-6),
            ("µs", 1e-6),
            ("ms", 1e-3),
            ("s", 1.0),
            ("m", 60.0),
            ("h", 3600.0),
        ];
        let (_, scale) = units
            .into_iter()
            .find(|(name, _)| *name == unit)
            .ok_or(HOW)?;
        (rest, seconds) = (
            after,
            seconds + scale * number.parse::<f64>().map_err(|_| HOW)?,
        );
    }
    Duration::try_from_secs_f64(seconds.min(1e9))
        .ok()
        .filter(|time| !time.is_zero())
        .ok_or(HOW)
}
