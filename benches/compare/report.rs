//! The results, as a Markdown table.

#[derive(Clone, Copy)]
pub enum Unit {
    Seconds,
    Bytes,
    Count,
}

impl Unit {
    fn show(self, value: f64) -> String {
        match self {
            Self::Seconds if value < 1e-3 => format!("{:.0} µs", value * 1e6),
            Self::Seconds if value < 0.1 => format!("{:.1} ms", value * 1e3),
            Self::Seconds if value < 1.0 => format!("{:.0} ms", value * 1e3),
            Self::Seconds => format!("{value:.1} s"),
            Self::Bytes => format!("{:.1} MiB", value / f64::from(1 << 20)),
            Self::Count => format!("{value:.0}"),
        }
    }
}

pub fn header() {
    table("Work", "olmcat", "opm");
}

pub fn table(title: &str, first: &str, second: &str) {
    println!("\n| {title} | {first} | {second} | Ratio |\n|---|---|---|---|");
}

/// The ratio is the second figure over the first.
pub fn row(work: &str, unit: Unit, first: f64, second: Option<f64>) {
    let ratio = second
        .filter(|_| first > 0.0)
        .map(|second| format!("{:.1}×", second / first))
        .unwrap_or_default();
    println!(
        "| {work} | {} | {} | {ratio} |",
        unit.show(first),
        second.map(|value| unit.show(value)).unwrap_or_default()
    );
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
