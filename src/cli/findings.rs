//! Findings for people and for programs.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde_json::{Value, json};

use super::output::{self, printable};
use crate::catalog::{Code, Finding, Folded, Severity, fold, suggest};

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    /// Annotations for a pull request, in GitHub Actions
    Github,
}

/// The flags of a command whose data is findings.
#[derive(clap::Args)]
pub struct Report {
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    /// Do not report this code
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    allow: Vec<Code>,
}

impl Report {
    pub fn is_text(&self) -> bool {
        self.output == Format::Text
    }

    /// Prints the findings that are not allowed, and returns them.
    pub fn print(&self, findings: Vec<Finding>) -> anyhow::Result<Vec<Finding>> {
        self.print_with(findings, json!({}))
    }

    /// `json` holds the command's other data.
    pub fn print_with(
        &self,
        mut findings: Vec<Finding>,
        mut json: Value,
    ) -> anyhow::Result<Vec<Finding>> {
        findings.retain(|finding| !self.allow.contains(&finding.code));
        match self.output {
            Format::Json => {
                json["findings"] = to_json(&findings);
                output::json(&json)
            }
            Format::Github => output::data(|out| {
                findings
                    .iter()
                    .try_for_each(|finding| writeln!(out, "{}", annotation(finding)))
            }),
            Format::Text => output::data(|out| {
                fold(&findings)
                    .iter()
                    .try_for_each(|folded| writeln!(out, "{}\n", render(folded)))
            }),
        }?;
        Ok(findings)
    }
}

/// Prints findings on stderr, beside a command's real work.
pub fn say<'a>(findings: impl IntoIterator<Item = &'a Finding>) {
    for folded in fold(findings) {
        output::say(format_args!("{}\n", render(&folded)));
    }
}

/// A workflow command. Its text is escaped, so that a catalog cannot issue commands of its own.
fn annotation(finding: &Finding) -> String {
    let text = |text: &str| {
        printable(
            &text
                .replace('%', "%25")
                .replace('\r', "%0D")
                .replace('\n', "%0A"),
        )
        .into_owned()
    };
    let value = |value: &str| text(value).replace(':', "%3A").replace(',', "%2C");
    let level = if finding.severity == Severity::Note {
        "notice".to_owned()
    } else {
        finding.severity.to_string()
    };
    let file = finding
        .file()
        .map(|file| format!("file={},", value(file)))
        .unwrap_or_default();
    let line = finding
        .line()
        .map(|line| format!("line={line},"))
        .unwrap_or_default();
    let help = finding
        .help
        .as_ref()
        .map(|help| format!("\nhelp: {help}"))
        .unwrap_or_default();
    format!(
        "::{level} {file}{line}title={}::{}",
        finding.code,
        text(&format!("{}{help}", finding.message))
    )
}

fn to_json(findings: &[Finding]) -> Value {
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
        suggest::count(
            findings
                .iter()
                .filter(|finding| finding.severity == severity)
                .count(),
            &severity.to_string(),
        )
    };
    format!(
        "{} and {}",
        count(Severity::Error),
        count(Severity::Warning)
    )
}

fn render(folded @ Folded { finding, .. }: &Folded) -> String {
    let level = match finding.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let mut group = Group::with_title(
        level
            .primary_title(printable(&finding.message))
            .id(finding.code.as_str()),
    );
    if let Some(file) = finding.file().map(printable) {
        group = match &finding.excerpt {
            Some(at) if at.text.get(at.mark.clone()).is_some() && !at.text.is_empty() => group
                .element(
                    Snippet::source(&at.text)
                        .line_start(at.line)
                        .path(file)
                        .annotation(AnnotationKind::Primary.span(at.mark.clone())),
                ),
            Some(at) => group.element(Origin::path(file).line(at.line)),
            None => group.element(Origin::path(file)),
        };
    }
    if let Some(repeats) = folded.repeats() {
        group = group.element(Level::NOTE.message(printable(&repeats).into_owned()));
    }
    if let Some(help) = &finding.help {
        group = group.element(Level::HELP.message(printable(help)));
    }
    Renderer::styled().render(&[group])
}
