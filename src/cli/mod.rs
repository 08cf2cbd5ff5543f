//! The command line: a file for each command, and all terminal output.

mod findings;
mod output;

use std::{ffi::OsString, process::ExitCode};

use clap::{Parser, Subcommand};

/// A catalog server for the Operator Lifecycle Manager that says what is wrong
#[derive(Parser)]
#[command(name = "olmcat", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {}

/// Runs the command that `args` name, the first being the program's name.
///
/// The exit code is 0 for success, 1 for errors found or work failed, and 2 for wrong usage.
pub fn run(args: impl IntoIterator<Item = OsString>) -> ExitCode {
    let cli = match Cli::try_parse_from(args) {
        Ok(cli) => cli,
        Err(error) => return output::usage(&error, 2),
    };
    dispatch(cli.command).unwrap_or_else(|error| output::failure(&error))
}

fn dispatch(command: Command) -> anyhow::Result<ExitCode> {
    match command {}
}
