//! Prints findings in Markdown, for a comment on a pull request.

use std::io::{self, Write};

use super::{findings, output::printable};
use crate::finding::{Finding, fold};

pub fn write(out: &mut dyn Write, findings: &[Finding]) -> io::Result<()> {
    writeln!(out, "**{}**", findings::tally(findings))?;
    let mut all = fold(findings);
    all.sort_by_key(|folded| folded.finding.severity);
    for folded in all {
        let finding = folded.finding;
        write!(
            out,
            "\n- **{}** ({})",
            finding.severity,
            escaped(finding.code.as_str())
        )?;
        if let Some(file) = finding.file() {
            let line = finding
                .line()
                .map_or(String::new(), |line| format!(":{line}"));
            write!(out, " in {}{line}", escaped(file))?;
        }
        writeln!(out, ": {}", escaped(&finding.message))?;
        if let Some(repeats) = folded.repeats() {
            writeln!(out, "  - Note: {}", escaped(&repeats))?;
        }
        if let Some(help) = &finding.help {
            writeln!(out, "  - Help: {}", escaped(help))?;
        }
    }
    Ok(())
}

/// Keeps a catalog's text from making markup, and from calling on a person or a ticket.
fn escaped(text: &str) -> String {
    let mut safe = String::new();
    for c in printable(text).chars() {
        if "\\`*_[]<>&|~$".contains(c) {
            safe.push('\\');
        }
        safe.push(c);
        if matches!(c, '@' | '#') {
            safe += "&#8288;";
        }
    }
    safe
}
