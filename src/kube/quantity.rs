//! Quantities, in which Kubernetes states amounts of CPU, memory and storage.

/// The amount that a text such as `100m`, `1.5Gi` or `2e3` stands for, if Kubernetes can read it.
pub fn quantity(text: &str) -> Option<f64> {
    let text = Some(text.trim()).filter(|text| !text.is_empty())?;
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let suffix = unsigned.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    // Kubernetes takes a number without digits for zero.
    let digits = format!("0{}", &unsigned[..unsigned.len() - suffix.len()]);
    let position = |letters: &str, letter: &str| {
        let found = letters.find(letter).filter(|_| letter.len() == 1)?;
        i32::try_from(found).ok()
    };
    let (power_of_ten, power_of_1024) = if suffix.is_empty() {
        (0, 0)
    } else if let Some(letter) = suffix.strip_suffix('i') {
        (0, position("KMGTPE", letter)? + 1)
    } else if let Some(place) = position("num", suffix) {
        (3 * place - 9, 0)
    } else if let Some(place) = position("kMGTPE", suffix) {
        (3 * place + 3, 0)
    } else {
        (suffix.strip_prefix(['e', 'E'])?.parse().ok()?, 0)
    };
    // One parse of the whole number gives `300m` and `0.3` the same bits.
    let amount: f64 = format!("{digits}e{power_of_ten}").parse().ok()?;
    let sign = if text.starts_with('-') { -1.0 } else { 1.0 };
    Some(sign * amount * 1024_f64.powi(power_of_1024))
}

#[cfg(test)]
mod tests {
    use super::quantity;

    #[test]
    fn reads_each_kind_of_suffix() {
        let amounts = [
            ("300m", 0.3),
            (".3", 0.3),
            ("1.5Ki", 1536.0),
            ("2E3", 2000.0),
            ("2E", 2e18),
            (" -1k ", -1000.0),
        ];
        for (text, amount) in amounts {
            assert_eq!(quantity(text), Some(amount), "{text}");
        }
        for text in [
            "", "64 MB", "1GB", "1K", "1mi", "1i", "1.2.3", "1e", "--1", "1MGi",
        ] {
            assert_eq!(quantity(text), None, "{text}");
        }
    }
}
