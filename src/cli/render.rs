//! `olmcat render`

use std::{
    fs,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Context;
use serde_json::Value;

use super::{
    out_dir::OutDir,
    output,
    sources::{self, ChangeFlags, Sources},
};
use crate::{
    convert::{fbc::Encoding, file_name},
    document::to_yaml,
    index::Index,
    load::{Edit, each_blob},
};

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Syntax {
    #[default]
    Json,
    Yaml,
}

#[derive(clap::Args)]
pub struct Args {
    /// Write a folder for each package here, instead of to stdout
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace the packages that were written to --out before
    #[arg(long, requires = "out")]
    force: bool,
    /// How bundles that have an image describe themselves: csv-metadata or bundle-object [default: as they do]
    #[arg(long)]
    encoding: Option<Encoding>,
    /// Write the rest even if errors leave something out
    #[arg(long)]
    keep_going: bool,
    #[arg(short, long, value_enum, default_value_t)]
    output: Syntax,
    #[command(flatten)]
    sources: Sources,
    #[command(flatten)]
    changes: ChangeFlags,
}

impl Syntax {
    fn file(self) -> &'static str {
        match self {
            Self::Json => "catalog.json",
            Self::Yaml => "catalog.yaml",
        }
    }

    fn write(self, out: &mut dyn Write, blob: &Value) -> io::Result<()> {
        match self {
            Self::Json => serde_json::to_writer_pretty(&mut *out, blob)
                .map_err(io::Error::from)
                .and_then(|()| writeln!(out)),
            Self::Yaml => write!(out, "---\n{}", to_yaml(blob)),
        }
    }
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    args.out
        .as_ref()
        .map(|out| OutDir::check(out, args.force))
        .transpose()?;
    let index = sources::load(&args.changes.apply(args.sources.request()?)?)?;
    sources::refuse_losses(&index, args.keep_going, |_| true)?;
    let Some(path) = &args.out else {
        let names = index.names()?;
        output::plain_data(|out| {
            let mut all = names.iter().map(|name| {
                each_blob(
                    &index,
                    name,
                    args.encoding,
                    &mut |_, _| Ok(()),
                    &mut |blob| Ok(args.output.write(out, blob)?),
                )
            });
            all.try_for_each(|outcome| {
                outcome.map_err(|error| error.downcast().unwrap_or_else(io::Error::other))
            })
        })?;
        return Ok(ExitCode::SUCCESS);
    };
    let out = OutDir::new(path)?;
    write_folders(
        &index,
        out.staging(),
        args.output,
        args.encoding,
        &mut |_, _| Ok(()),
    )?;
    let holds_only_a_catalog = |folder: &Path| {
        let names: Vec<_> = fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.file_name())
            .collect();
        names == [Syntax::Json.file()] || names == [Syntax::Yaml.file()]
    };
    out.commit(holds_only_a_catalog)?;
    output::say(format_args!(
        "{} holds {}",
        path.display(),
        sources::contents(&index)
    ));
    Ok(ExitCode::SUCCESS)
}

pub fn write_folders(
    index: &Index,
    root: &Path,
    syntax: Syntax,
    encoding: Option<Encoding>,
    edit: Edit,
) -> anyhow::Result<()> {
    for name in index.names()? {
        let (folder, mut file) = (
            root.join(if name.is_empty() {
                "_custom".to_owned()
            } else {
                file_name(&name)
            }),
            None,
        );
        let failure = || format!("cannot write package {name}");
        each_blob(index, &name, encoding, edit, &mut |blob| {
            let out = match &mut file {
                Some(out) => out,
                None => file.insert(BufWriter::new(
                    fs::create_dir_all(&folder)
                        .and_then(|()| fs::File::create(folder.join(syntax.file())))
                        .with_context(failure)?,
                )),
            };
            syntax.write(out, blob).with_context(failure)
        })?;
        file.as_mut()
            .map(Write::flush)
            .transpose()
            .with_context(failure)?;
    }
    Ok(())
}
