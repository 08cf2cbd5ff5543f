//! `olmcat index` writes an index file, or brings one up to date.

use std::{path::PathBuf, process::ExitCode};

use serde_json::json;

use super::{
    output::{self, Format},
    sources::{self, ChangeFlags, Sources},
};
use crate::{index::Existing, load::Build, wording};

#[derive(clap::Args)]
pub struct Args {
    /// The index file. An older index there is updated; any other file is left alone
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Write the index even if errors leave something out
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
    let previous = match Existing::at(&args.out)? {
        Existing::Sound(index) => Some(index.into()),
        Existing::Nothing => None,
        Existing::Damaged(cause) => {
            output::warn(sources::rebuilding(&args.out, &cause));
            None
        }
    };
    let request = args.changes.apply(args.sources.request()?)?;
    request.refuse_as_output(&args.out)?;
    let built = sources::run(Build {
        previous: previous.as_ref(),
        out: Some(&args.out),
        ..Build::new(&request)
    })?;
    let index = built.index;
    sources::refuse_losses(&index, args.keep_going, |_| true)?;
    index.persist()?;
    match args.output {
        Format::Json => output::json(&json!({
            "file": args.out.to_string_lossy(),
            "digest": index.digest,
            "totals": index.totals,
            "packagesRead": built.read,
        }))?,
        Format::Text => {
            let read = wording::count(built.read, "package");
            output::say(format_args!(
                "{} holds {} (read {read})",
                args.out.display(),
                index.totals.contents()
            ));
        }
    }
    Ok(ExitCode::SUCCESS)
}
