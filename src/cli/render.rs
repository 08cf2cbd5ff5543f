//! `olmcat render` writes its sources as a file-based catalog, to stdout or to a folder.

use std::{io, path::PathBuf, process::ExitCode};

use super::{
    out_dir::{self, OutFlags},
    output,
    sources::{self, ChangeFlags, Sources},
};
use crate::{
    convert::fbc::Encoding,
    index::Index,
    publish::catalog::{self, Style, Syntax},
};

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Json,
    Yaml,
}

#[derive(clap::Args)]
pub struct Args {
    /// Write a folder for each package here, instead of to stdout
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    out_flags: OutFlags,
    /// How bundles that have an image describe themselves: csv-metadata or bundle-object [default: as they do]
    #[arg(long)]
    encoding: Option<Encoding>,
    /// Write the rest even if errors leave something out
    #[arg(long)]
    keep_going: bool,
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT", help = output::FORMAT_HELP)]
    output: Format,
    #[command(flatten)]
    sources: Sources,
    #[command(flatten)]
    changes: ChangeFlags,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let destination = match &args.out {
        Some(folder) => Some(args.out_flags.destination(folder)?),
        None => None,
    };
    let request = args.changes.apply(args.sources.request()?)?;
    let index = sources::load(&request)?;
    sources::refuse_losses(&index, args.keep_going, |_| true)?;

    let syntax = match args.output {
        Format::Json => Syntax::Json,
        Format::Yaml => Syntax::Yaml,
    };
    let style = Style {
        syntax,
        encoding: args.encoding,
    };
    let Some(destination) = destination else {
        print(&index, style)?;
        return Ok(ExitCode::SUCCESS);
    };
    let report = catalog::write_folder(&index, &request, style, destination)?;
    out_dir::tell(&report);
    output::say(format_args!(
        "Wrote {} to {}",
        index.totals.contents(),
        destination.path.display()
    ));
    Ok(ExitCode::SUCCESS)
}

fn print(index: &Index, style: Style) -> anyhow::Result<()> {
    output::plain_data(|out| {
        catalog::write_stream(index, style, out).map_err(|error| match error {
            // The error keeps its kind, since a reader that has gone away is no failure.
            catalog::Error::Stream(cause) => cause,
            other => io::Error::other(other),
        })
    })
}
