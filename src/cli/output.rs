//! All output to the terminal goes through here: data to stdout, and everything else to stderr.

use std::{
    borrow::Cow,
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
};

use anstyle::{AnsiColor, Style};

// In a format string, `{ERROR}` turns a style on and `{ERROR:#}` turns it off.
pub const ERROR: Style = AnsiColor::BrightRed.on_default().bold();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();

pub const FORMAT_HELP: &str = "The format of what goes to stdout";

/// The values of `-o` for a command that has no formats of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

/// Writes data to stdout. Colour is dropped unless that is a terminal and `NO_COLOR` is unset. A
/// reader that goes away, as `head` does, is no error.
pub fn data(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    write_buffered(anstream::stdout().lock(), write)
}

/// Writes data that has no colour, as [`data`] does, but without looking for escape sequences in it.
pub fn plain_data(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    write_buffered(io::stdout().lock(), write)
}

fn write_buffered(
    out: impl Write,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> anyhow::Result<()> {
    let mut out = io::BufWriter::with_capacity(64 << 10, out);
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(anyhow::Error::new(error).context("cannot write the output"))
        }
        _ => Ok(()),
    }
}

/// Writes a value to stdout as indented JSON.
pub fn json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    plain_data(|out| {
        serde_json::to_writer_pretty(&mut *out, value)?;
        writeln!(out)
    })
}

/// The values of `-o` for a command that prints Kubernetes objects.
#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum ObjectFormat {
    #[default]
    Yaml,
    Json,
}

/// Writes objects to stdout in a form that `kubectl apply -f -` reads.
pub fn objects(objects: &[serde_json::Value], format: ObjectFormat) -> anyhow::Result<()> {
    match format {
        ObjectFormat::Yaml => plain_data(|out| {
            for object in objects {
                write!(out, "---\n{}", crate::document::to_yaml(object))?;
            }
            Ok(())
        }),
        ObjectFormat::Json => {
            json(&serde_json::json!({"apiVersion": "v1", "kind": "List", "items": objects}))
        }
    }
}

/// Writes a line to stderr. Text from a catalog must go through [`printable`] first.
pub fn say(text: impl Display) {
    // With stderr gone there is nobody left to tell.
    let _ = writeln!(anstream::stderr(), "{text}");
}

/// Writes a warning to stderr, with its control characters spelt out.
pub fn warn(text: impl Display) {
    let text = text.to_string();
    say(format_args!(
        "{WARNING}warning{WARNING:#}: {}",
        printable(&text)
    ));
}

/// Spells out control characters, so that text from a catalog cannot drive the terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return text.into();
    }
    let mut escaped = String::new();
    for c in text.chars() {
        if c.is_control() {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}

/// The exit code of a command that ran to its end: 1 if it `failed`, and otherwise 0.
pub fn status(failed: bool) -> ExitCode {
    ExitCode::from(u8::from(failed))
}

/// Writes an error and its causes to stderr on one line, and returns the exit code 1.
pub fn failure(error: &anyhow::Error) -> ExitCode {
    let text = format!("{error:#}");
    say(format_args!("{ERROR}error{ERROR:#}: {}", printable(&text)));
    ExitCode::FAILURE
}

/// Prints help and returns 0, or prints a usage error and returns `code`.
pub fn usage(error: &clap::Error, code: u8) -> ExitCode {
    let _ = error.print();
    ExitCode::from(if error.use_stderr() { code } else { 0 })
}
