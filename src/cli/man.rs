//! `olmcat man`, which writes man pages from the definitions of the commands.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::{Command, error::ErrorKind};

use super::output;
use crate::{
    disk::{Destination, OutFolder, Present},
    wording,
};

#[derive(clap::Args)]
pub struct Args {
    /// The command whose page to print [default: the page of olmcat itself]
    #[arg(conflicts_with = "out")]
    command: Option<String>,
    /// Write every page here, instead of one to stdout
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// In --out, replace the files that this command writes. All others stay
    #[arg(long, requires = "out")]
    force: bool,
}

pub fn run(args: &Args, program: Command) -> anyhow::Result<ExitCode> {
    let mut program = program.disable_help_subcommand(true);
    program.build();
    let commands = Vec::from_iter(program.get_subcommands().filter(|one| !one.is_hide_set()));
    if let Some(path) = &args.out {
        let mut folder = OutFolder::new(Destination {
            path,
            force: args.force,
            prune: false,
        })?;
        for command in commands.iter().copied().chain([&program]) {
            let (name, text) = page(command)?;
            folder.write(Path::new(&name), &text)?;
        }
        folder.commit(Present::default(), Vec::new)?;
        let count = wording::count(commands.len() + 1, "man page");
        output::say(format_args!("Wrote {count} to {}", path.display()));
        return Ok(ExitCode::SUCCESS);
    }
    let command = match args.command.as_deref() {
        None => &program,
        Some(name) => match commands.iter().find(|one| one.get_name() == name) {
            Some(command) => command,
            None => {
                let hint = wording::hint(name, commands.iter().map(|one| one.get_name()));
                let message = format!("there is no command {name:?}{hint}\n");
                let error = clap::Error::raw(ErrorKind::InvalidValue, message);
                return Ok(output::usage(&error, 2));
            }
        },
    };
    let (_, text) = page(command)?;
    output::plain_data(|out| out.write_all(&text))?;
    Ok(ExitCode::SUCCESS)
}

/// The name of its file, and its text.
fn page(command: &Command) -> std::io::Result<(String, Vec<u8>)> {
    let source = concat!("olmcat ", env!("CARGO_PKG_VERSION"));
    let man = clap_mangen::Man::new(command.clone()).source(source);
    let mut text = Vec::new();
    man.render(&mut text)?;
    Ok((man.get_filename(), text))
}
