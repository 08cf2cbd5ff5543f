//! The one way to the terminal: data on stdout, everything else on stderr.

use std::{
    borrow::Cow,
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
};

use anstyle::{AnsiColor, Style};

pub const ERROR: Style = AnsiColor::BrightRed.on_default().bold();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();

/// `-o` of a command that has no formats of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

/// Writes data to stdout. Colour is dropped unless that is a terminal and `NO_COLOR` is unset. A
/// reader that goes away, as `head` does, is no error.
pub fn data(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    to(anstream::stdout().lock(), write)
}

/// As [`data`], for what has no colour. Its bytes pass untouched.
pub fn plain_data(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    to(io::stdout().lock(), write)
}

fn to(out: impl Write, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    let mut out = io::BufWriter::with_capacity(64 << 10, out);
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(anyhow::Error::new(error).context("cannot write the output"))
        }
        _ => Ok(()),
    }
}

pub fn json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    plain_data(|out| {
        serde_json::to_writer_pretty(&mut *out, value)?;
        writeln!(out)
    })
}

/// `-o` of a command that prints Kubernetes objects.
#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum ObjectFormat {
    #[default]
    Yaml,
    Json,
}

/// As `kubectl apply -f -` reads them.
pub fn objects(objects: &[serde_json::Value], format: ObjectFormat) -> anyhow::Result<()> {
    match format {
        ObjectFormat::Yaml => plain_data(|out| {
            objects
                .iter()
                .try_for_each(|object| write!(out, "---\n{}", crate::document::to_yaml(object)))
        }),
        ObjectFormat::Json => {
            json(&serde_json::json!({"apiVersion": "v1", "kind": "List", "items": objects}))
        }
    }
}

/// A line for the person at the terminal, on stderr.
pub fn say(text: impl Display) {
    // With stderr gone there is nobody left to tell.
    let _ = writeln!(anstream::stderr(), "{text}");
}

pub fn warn(text: impl Display) {
    say(format_args!(
        "{WARNING}warning{WARNING:#}: {}",
        printable(&text.to_string())
    ));
}

/// Catalog text with its control characters spelt out, so that it cannot drive the terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return text.into();
    }
    text.chars()
        .map(|c| {
            if c.is_control() {
                c.escape_default().to_string()
            } else {
                c.to_string()
            }
        })
        .collect()
}

/// 1 if `failed`, else 0.
pub fn status(failed: bool) -> ExitCode {
    ExitCode::from(u8::from(failed))
}

pub fn failure(error: &anyhow::Error) -> ExitCode {
    say(format_args!(
        "{ERROR}error{ERROR:#}: {}",
        printable(&format!("{error:#}"))
    ));
    ExitCode::FAILURE
}

/// Prints help or a usage error; `code` is the exit code for the error.
pub fn usage(error: &clap::Error, code: u8) -> ExitCode {
    let _ = error.print();
    ExitCode::from(if error.use_stderr() { code } else { 0 })
}
