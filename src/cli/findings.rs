//! Findings for people and for programs.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde_json::{Value, json};

use super::output::{self, Format, printable};
use crate::catalog::{Finding, Severity, suggest};

/// Prints findings as a command's data.
pub fn print(findings: &[Finding], format: Format) -> anyhow::Result<()> {
    match format {
        Format::Json => output::json(&json!({"findings": to_json(findings)})),
        Format::Text => {
            output::data(|out| findings.iter().try_for_each(|finding| writeln!(out, "{}\n", render(finding))))
        }
    }
}

/// Prints findings on stderr, beside a command's real work.
pub fn say(findings: &[Finding]) {
    for finding in findings {
        output::say(format_args!("{}\n", render(finding)));
    }
}

pub fn to_json(findings: &[Finding]) -> Value {
    let one = |finding: &Finding| {
        json!({
            "code": finding.code,
            "severity": finding.severity,
            "package": finding.package,
            "file": finding.file(),
            "line": finding.line(),
            "message": finding.message,
            "help": finding.help,
        })
    };
    findings.iter().map(one).collect()
}

/// `2 errors and 1 warning`.
pub fn tally(findings: &[Finding]) -> String {
    let count = |severity: Severity| {
        suggest::count(findings.iter().filter(|finding| finding.severity == severity).count(), &severity.to_string())
    };
    format!("{} and {}", count(Severity::Error), count(Severity::Warning))
}

fn render(finding: &Finding) -> String {
    let level = match finding.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let mut group = Group::with_title(level.primary_title(printable(&finding.message)).id(finding.code.as_str()));
    if let Some(file) = finding.file().map(printable) {
        group = match &finding.excerpt {
            Some(at) if at.text.get(at.mark.clone()).is_some() && !at.text.is_empty() => group.element(
                Snippet::source(&at.text)
                    .line_start(at.line)
                    .path(file)
                    .annotation(AnnotationKind::Primary.span(at.mark.clone())),
            ),
            Some(at) => group.element(Origin::path(file).line(at.line)),
            None => group.element(Origin::path(file)),
        };
    }
    if let Some(help) = &finding.help {
        group = group.element(Level::HELP.message(printable(help)));
    }
    Renderer::styled().render(&[group])
}
