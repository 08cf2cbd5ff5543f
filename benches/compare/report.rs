//! Prints the figures as Markdown tables, as they are measured. In every figure, less is better.

use crate::each::{Each, Role};

/// A figure that is more than this many times the baseline's is marked as worse.
const TOLERANCE: f64 = 1.1;

/// What a figure measures.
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

/// The tables that set the programs side by side.
pub struct Report {
    has_baseline: bool,
    /// Describes each figure so far that is worse than the baseline's.
    worse: Vec<String>,
}

impl Report {
    pub fn new(has_baseline: bool) -> Self {
        Self {
            has_baseline,
            worse: Vec::new(),
        }
    }

    pub fn has_baseline(&self) -> bool {
        self.has_baseline
    }

    pub fn start_table(&self, title: &str) {
        let mut columns = vec![title, "olmcat"];
        if self.has_baseline {
            columns.extend(["Baseline", "olmcat / baseline"]);
        }
        columns.extend(["opm", "Ratio"]);
        print_heading(&columns);
    }

    /// Prints a row. The cells of a program that has no figure stay empty.
    pub fn row(&mut self, work: &str, unit: Unit, figures: &Each<f64>) {
        let olmcat = *figures.olmcat();
        let mut cells = vec![work.to_owned(), unit.show(olmcat)];
        if self.has_baseline {
            cells.extend(match figures.get(Role::Baseline) {
                Some(&old) => [unit.show(old), self.judge(work, unit, olmcat, old)],
                None => Default::default(),
            });
        }
        cells.extend(match figures.get(Role::Opm) {
            Some(&opm) => [unit.show(opm), ratio(opm, olmcat)],
            None => Default::default(),
        });
        print_row(&cells);
    }

    /// Prints a row in which only the olmcat under test takes part.
    pub fn own_row(&mut self, work: &str, unit: Unit, figure: f64) {
        let mut figures = Each::new();
        figures.push(Role::Olmcat, figure);
        self.row(work, unit, &figures);
    }

    /// Prints the time that the benchmark itself takes for work that no program can avoid.
    pub fn floor(&mut self, work: &str, seconds: f64) {
        let mut figures = Each::new();
        figures.push(Role::Olmcat, seconds);
        self.row(&format!("Floor: {work}"), Unit::Seconds, &figures);
    }

    /// Words the new figure's ratio to the old one, and takes note if it is worse.
    fn judge(&mut self, work: &str, unit: Unit, new: f64, old: f64) -> String {
        // An idle server should neither wake nor grow, and there is no ratio to a figure of zero.
        let (verdict, is_worse) = if old > 0.0 {
            (format!("{:.2}×", new / old), new > old * TOLERANCE)
        } else if new > 0.0 {
            ("more".to_owned(), true)
        } else {
            ("same".to_owned(), false)
        };
        if !is_worse {
            return verdict;
        }
        let figures = format!("{} against {}", unit.show(new), unit.show(old));
        self.worse.push(format!("{work}: {figures} ({verdict})"));
        format!("**{verdict}**")
    }

    /// Lists the figures that are worse than the baseline's, if there is a baseline.
    pub fn finish(self) {
        if !self.has_baseline {
            return;
        }
        let margin = (TOLERANCE - 1.0) * 100.0;
        if self.worse.is_empty() {
            println!("\nNo figure is more than {margin:.0}% worse than the baseline's.");
            return;
        }
        println!("\nThese figures are more than {margin:.0}% worse than the baseline's:\n");
        for figure in &self.worse {
            println!("- {figure}");
        }
    }
}

/// Starts a table that sets olmcat's figures for a small catalog beside those for a large one.
pub fn start_growth_table(title: &str, small: usize, large: usize) {
    print_heading(&[title, &small.to_string(), &large.to_string(), "Ratio"]);
}

/// Prints a row of such a table.
pub fn growth_row(work: &str, unit: Unit, small: f64, large: f64) {
    let growth = ratio(large, small);
    print_row(&[work.to_owned(), unit.show(small), unit.show(large), growth]);
}

fn ratio(numerator: f64, denominator: f64) -> String {
    if denominator > 0.0 {
        format!("{:.1}×", numerator / denominator)
    } else {
        String::new()
    }
}

fn print_heading(columns: &[&str]) {
    println!("\n| {} |", columns.join(" | "));
    println!("|{}", "---|".repeat(columns.len()));
}

fn print_row(cells: &[String]) {
    println!("| {} |", cells.join(" | "));
}
