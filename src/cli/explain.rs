//! `olmcat explain`, which says what a finding's code means.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use serde::Serialize;
use serde_json::json;

use super::output::{self, Format, STRONG};
use crate::finding::Code;

#[derive(clap::Args)]
pub struct Args {
    /// A finding's code, such as multiple-heads [default: list them all]
    #[arg(value_parser = code)]
    code: Option<Code>,
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT", help = output::FORMAT_HELP)]
    output: Format,
}

/// A code is also taken as it is copied from a finding: `error[cycle]:`.
fn code(text: &str) -> Result<Code, String> {
    let inside = text.split(['[', ']']).nth(1).unwrap_or(text);
    let parsed = inside.trim().to_lowercase().parse();
    parsed.map_err(|error| {
        format!(
            "{error}\n`olmcat explain` lists the codes, and the manual's glossary has OLM's terms"
        )
    })
}

/// Other programs rely on these fields. The last three are Markdown.
#[derive(Serialize)]
struct Json<'a> {
    code: &'a Code,
    summary: String,
    meaning: &'a str,
    example: &'a str,
    fix: &'a str,
}

impl<'a> From<&'a Code> for Json<'a> {
    fn from(code: &'a Code) -> Self {
        let explanation = code.explanation();
        Self {
            code,
            summary: summary(code),
            meaning: explanation.meaning,
            example: explanation.example,
            fix: explanation.fix,
        }
    }
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    match (&args.code, args.output) {
        (Some(code), Format::Json) => output::json(&Json::from(code))?,
        (Some(code), Format::Text) => output::data(|out| write_explanation(out, code))?,
        (None, Format::Json) => {
            output::json(&json!({"codes": Vec::from_iter(Code::ALL.iter().map(Json::from))}))?;
        }
        (None, Format::Text) => {
            let rows = Code::ALL
                .iter()
                .map(|code| [code.to_string(), summary(code)]);
            output::data(|out| super::table::write(out, ["CODE", "MEANS"], rows))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// The first sentence of its meaning, with no full stop.
pub fn summary(code: &Code) -> String {
    let meaning = one_line(code.explanation().meaning);
    let first = meaning.split(". ").next().unwrap_or_default();
    first.trim_end_matches('.').to_owned()
}

/// The words of a paragraph of Markdown.
pub fn one_line(markdown: &str) -> String {
    let mut line = String::new();
    for event in Parser::new(markdown) {
        match event {
            Event::Text(text) | Event::Code(text) => line += &text,
            Event::SoftBreak => line.push(' '),
            _ => {}
        }
    }
    line
}

fn write_explanation(out: &mut dyn Write, code: &Code) -> io::Result<()> {
    const WIDTH: usize = 100;
    writeln!(out, "{STRONG}{code}{STRONG:#}")?;
    let mut text = String::new();
    for event in Parser::new(code.explanation().markdown) {
        match event {
            Event::Text(words) => text += &words,
            Event::Code(words) => text += &format!("`{words}`"),
            Event::SoftBreak => text.push(' '),
            Event::Start(Tag::Strong) => text += &format!("{STRONG}"),
            Event::End(TagEnd::Strong) => text += &format!("{STRONG:#}"),
            Event::End(TagEnd::Paragraph) => {
                // A command that is broken at a hyphen could not be copied.
                let options = textwrap::Options::new(WIDTH)
                    .word_splitter(textwrap::WordSplitter::NoHyphenation);
                writeln!(
                    out,
                    "\n{}",
                    textwrap::fill(&std::mem::take(&mut text), options)
                )?;
            }
            Event::End(TagEnd::CodeBlock) => {
                write!(
                    out,
                    "\n{}",
                    textwrap::indent(&std::mem::take(&mut text), "    ")
                )?;
            }
            _ => {}
        }
    }
    Ok(())
}
