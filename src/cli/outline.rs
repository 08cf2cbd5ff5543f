//! Prints what is added, changed and removed as an indented list, for a terminal or in Markdown.

use std::io::{self, Write};

use super::output::{ERROR, FAINT, GOOD, STRONG, WARNING, printable};
use crate::{install::grants::Scope, plan::hop::Right};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    Heading,
    Plain,
    Added,
    Changed,
    Removed,
    /// It is added, and deserves a second look.
    Notable,
}

#[derive(Default)]
pub struct Outline {
    /// Each has its depth, its sign and its text.
    lines: Vec<(usize, Sign, String)>,
}

impl Outline {
    /// The text may come from a catalog.
    pub fn add(&mut self, depth: usize, sign: Sign, text: impl AsRef<str>) {
        self.lines
            .push((depth, sign, printable(text.as_ref()).into_owned()));
    }

    /// `watched` words the namespaces that the operator watches.
    pub fn add_rights(&mut self, depth: usize, rights: &[Right], watched: &str) {
        for scope in Scope::ALL {
            let place = scope.words(watched);
            let mut gained = rights
                .iter()
                .filter(|right| right.scope == scope)
                .peekable();
            if gained.peek().is_some() {
                self.add(depth, Sign::Plain, format!("rights gained {place}:"));
            }
            for right in gained {
                let sign = if right.sensitive {
                    Sign::Notable
                } else {
                    Sign::Added
                };
                self.add(depth + 1, sign, right.to_string());
            }
        }
    }

    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        for (place, (depth, sign, text)) in self.lines.iter().enumerate() {
            let indent = "  ".repeat(*depth);
            let gap = if *depth == 0 && place > 0 { "\n" } else { "" };
            match sign {
                Sign::Heading => writeln!(out, "{gap}{indent}{STRONG}{text}{STRONG:#}"),
                Sign::Plain => writeln!(out, "{indent}{FAINT}{text}{FAINT:#}"),
                Sign::Added => writeln!(out, "{indent}{GOOD}+{GOOD:#} {text}"),
                Sign::Changed => writeln!(out, "{indent}{WARNING}~{WARNING:#} {text}"),
                Sign::Removed => writeln!(out, "{indent}{ERROR}-{ERROR:#} {text}"),
                Sign::Notable => {
                    writeln!(out, "{indent}{ERROR}!{ERROR:#} {STRONG}{text}{STRONG:#}")
                }
            }?;
        }
        if self.lines.is_empty() {
            return Ok(());
        }
        writeln!(out)
    }

    /// It is a block of the language `diff`, which is coloured by the first character of each line.
    /// No line starts with a catalog's text, and the fence is longer than any in that text.
    pub fn write_markdown(&self, out: &mut dyn Write) -> io::Result<()> {
        let runs = self
            .lines
            .iter()
            .flat_map(|(.., text)| text.split(|c| c != '`'));
        let Some(longest) = runs.map(str::len).max() else {
            return Ok(());
        };
        let fence = "`".repeat(longest.max(2) + 1);
        writeln!(out, "{fence}diff")?;
        for (depth, sign, text) in &self.lines {
            let mark = match sign {
                Sign::Heading | Sign::Plain => '#',
                Sign::Added => '+',
                Sign::Changed => '~',
                Sign::Removed => '-',
                Sign::Notable => '!',
            };
            writeln!(out, "{mark} {}{text}", "  ".repeat(*depth))?;
        }
        writeln!(out, "{fence}\n")
    }
}
