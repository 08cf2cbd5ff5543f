//! Prints findings: with an excerpt for people, as JSON, SARIF or Markdown, or as annotations for GitHub.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde::Serialize;
use serde_json::Map;

use super::{
    markdown,
    outline::Outline,
    output::{self, printable},
    sarif,
};
use crate::{
    finding::{Code, Excerpt, Finding, Fix, Folded, ObjectRef, Severity, fold},
    wording,
};

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    /// Annotations for a pull request, in GitHub Actions
    Github,
    /// SARIF 2.1.0, as GitHub code scanning reads it
    Sarif,
    /// For a comment on a pull request
    Markdown,
}

/// The flags of a command whose data is findings.
#[derive(clap::Args)]
pub struct Report {
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT", help = output::FORMAT_HELP)]
    output: Format,
    /// Do not report this code
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    allow: Vec<Code>,
}

impl Report {
    /// Whether the output is for people, so that a command may add lines of its own.
    pub fn is_text(&self) -> bool {
        self.output == Format::Text
    }

    /// Whether the user has asked not to be told of this.
    pub fn allows(&self, finding: &Finding) -> bool {
        self.allow.contains(&finding.code)
    }

    /// Prints the findings that are not allowed, and returns them.
    pub fn print(&self, findings: Vec<Finding>) -> anyhow::Result<Vec<Finding>> {
        self.print_with(findings, Map::new(), &Outline::default())
    }

    /// Does what [`Report::print`] does. In JSON, the fields of `other_data` precede `findings`.
    /// People get the `outline` in their place.
    pub fn print_with(
        &self,
        mut findings: Vec<Finding>,
        other_data: impl Serialize,
        outline: &Outline,
    ) -> anyhow::Result<Vec<Finding>> {
        findings.retain(|finding| !self.allows(finding));
        match self.output {
            Format::Json => output::json(&JsonReport {
                other_data,
                findings: findings.iter().map(JsonFinding::from).collect(),
            })?,
            Format::Sarif => output::json(&sarif::log(&findings))?,
            Format::Github => output::data(|out| {
                for finding in &findings {
                    writeln!(out, "{}", github_annotation(finding))?;
                }
                Ok(())
            })?,
            Format::Markdown => output::plain_data(|out| {
                outline.write_markdown(out)?;
                markdown::write(out, &findings)
            })?,
            Format::Text => output::data(|out| {
                outline.write_text(out)?;
                for folded in fold(&findings) {
                    writeln!(out, "{}\n", render(&folded))?;
                }
                Ok(())
            })?,
        }
        Ok(findings)
    }
}

/// Prints findings on stderr, beside a command's real work.
pub fn say<'a>(findings: impl IntoIterator<Item = &'a Finding>) {
    for folded in fold(findings) {
        output::say(format_args!("{}\n", render(&folded)));
    }
}

/// Counts findings as they are shown to people, such as `2 errors and 1 warning, in 5 places`.
pub fn tally(findings: &[Finding]) -> String {
    count(findings, &[Severity::Error, Severity::Warning])
}

/// Does what [`tally`] does, but names a severity of which there is none only if it is in `always`.
pub fn count(findings: &[Finding], always: &[Severity]) -> String {
    let groups = fold(findings);
    let mut counts = Vec::new();
    for severity in [Severity::Error, Severity::Warning, Severity::Note] {
        let has_it = |group: &&Folded| group.finding.severity == severity;
        let number = groups.iter().filter(has_it).count();
        if number > 0 || always.contains(&severity) {
            counts.push(wording::count(number, &severity.to_string()));
        }
    }
    let counts = wording::list(counts);
    if groups.len() == findings.len() {
        counts
    } else {
        format!("{counts}, in {} places", findings.len())
    }
}

#[derive(Serialize)]
struct JsonReport<'a, T> {
    #[serde(flatten)]
    other_data: T,
    findings: Vec<JsonFinding<'a>>,
}

/// Other programs rely on these fields. One that does not apply is null.
#[derive(Serialize)]
struct JsonFinding<'a> {
    code: &'a Code,
    severity: Severity,
    package: Option<&'a str>,
    channel: Option<&'a str>,
    bundle: Option<&'a str>,
    object: Option<&'a ObjectRef>,
    file: Option<&'a str>,
    line: Option<usize>,
    message: &'a str,
    help: Option<&'a str>,
    /// Only `doctor` has fixes, so other commands do without the field.
    #[serde(skip_serializing_if = "Option::is_none")]
    fix: Option<&'a Fix>,
}

impl<'a> From<&'a Finding> for JsonFinding<'a> {
    fn from(finding: &'a Finding) -> Self {
        Self {
            code: &finding.code,
            severity: finding.severity,
            package: finding.package.as_deref(),
            channel: finding.channel.as_deref(),
            bundle: finding.bundle.as_deref(),
            object: finding.object.as_ref(),
            file: finding.file(),
            line: finding.line(),
            message: &finding.message,
            help: finding.help.as_deref(),
            fix: finding.fix.as_deref(),
        }
    }
}

/// Writes a finding as a workflow command of GitHub Actions.
fn github_annotation(finding: &Finding) -> String {
    let level = match finding.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Note => "notice",
    };
    let mut properties = Vec::new();
    if let Some(file) = finding.file() {
        // In a property, these two characters are separators as well.
        let file = github_escape(file).replace(':', "%3A").replace(',', "%2C");
        properties.push(format!("file={file}"));
    }
    if let Some(line) = finding.line() {
        properties.push(format!("line={line}"));
    }
    properties.push(format!("title={}", finding.code));
    let mut text = finding.message.clone();
    if let Some(help) = &finding.help {
        text += &format!("\nhelp: {help}");
    }
    format!(
        "::{level} {}::{}",
        properties.join(","),
        github_escape(&text)
    )
}

/// Keeps text on one line, so that a catalog cannot issue workflow commands of its own.
fn github_escape(text: &str) -> String {
    let escaped = text
        .replace('%', "%25")
        .replace('\r', "%0D")
        .replace('\n', "%0A");
    printable(&escaped).into_owned()
}

/// Lays a finding out as a compiler does, with the line at fault.
fn render(folded: &Folded) -> String {
    let finding = &folded.finding;
    let level = match finding.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let title = level.primary_title(printable(&finding.message));
    let mut group = Group::with_title(title.id(finding.code.as_str()));
    if let Some(file) = finding.file().map(printable) {
        group = match &finding.excerpt {
            Some(excerpt) if can_be_marked(excerpt) => {
                let snippet = Snippet::source(&excerpt.text)
                    .line_start(excerpt.line)
                    .path(file)
                    .annotation(AnnotationKind::Primary.span(excerpt.mark.clone()));
                group.element(snippet)
            }
            Some(excerpt) => group.element(Origin::path(file).line(excerpt.line)),
            None => group.element(Origin::path(file)),
        };
    }
    if let Some(repeats) = folded.repeats() {
        group = group.element(Level::NOTE.message(printable(&repeats).into_owned()));
    }
    let command = finding.fix.as_ref().map_or("", |fix| &fix.command);
    if let Some(help) = &finding.help {
        let advice = help.strip_suffix(command).unwrap_or(help).trim_end();
        group = group.element(Level::HELP.message(printable(advice)));
    }
    let text = Renderer::styled().render(&[group]);
    // A command stands on a line of its own, so that all of that line can be pasted.
    match command {
        "" => text,
        command => format!("{text}\n    {}", printable(command)),
    }
}

/// An excerpt may come from an index file, so its mark cannot be trusted to lie within its text.
fn can_be_marked(excerpt: &Excerpt) -> bool {
    !excerpt.text.is_empty() && excerpt.text.get(excerpt.mark.clone()).is_some()
}
