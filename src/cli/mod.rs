//! The command line: a file for each command, and all terminal output.

mod bundle;
mod catalogs;
mod choice;
mod dev;
mod diff;
mod doctor;
mod duration;
mod explain;
mod extract;
mod findings;
mod graph;
mod help;
mod image;
mod index;
mod kube;
mod list;
mod man;
mod manifests;
mod markdown;
mod out_dir;
mod outline;
mod output;
mod path;
mod plan;
mod probe;
mod reading;
#[cfg(test)]
mod reference;
mod render;
mod sarif;
mod serve;
mod since;
mod sources;
mod subscribe;
mod table;
mod target;
mod validate;

use std::{ffi::OsString, path::Path, process::ExitCode};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

/// A catalog server for the Operator Lifecycle Manager that says what is wrong
#[derive(Parser)]
#[command(name = "olmcat", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve a catalog to OLM
    Serve(serve::Args),
    /// Build or update an index file, which a server starts from at once
    Index(index::Args),
    /// Ask a server whether it is healthy
    Probe(probe::Args),
    /// Find everything that is wrong with a catalog
    Validate(validate::Args),
    /// Say what OLM will do to install or upgrade an operator, and whether that works
    Plan(plan::Args),
    /// Install an operator in a cluster, and follow each save
    Dev(dev::Args),
    /// Show a catalog's packages, one package's channels and bundles, or its images
    List(list::Args),
    /// Draw a package's upgrade graph
    Graph(graph::Args),
    /// Show each step that OLM would take from an installed version
    Path(path::Args),
    /// Show what changed between two catalogs, and fail if that hurts someone
    Diff(diff::Args),
    /// Write any catalog or template as a file-based catalog
    Render(render::Args),
    /// Build a catalog image or a bundle image, with no daemon
    Image(image::Args),
    /// Print or apply the objects that make OLM install a package
    Subscribe(subscribe::Args),
    /// Find why a server, a catalog or a Subscription is stuck
    Doctor(doctor::Args),
    /// Print what OLM would create for an operator, to install it without OLM
    Manifests(manifests::Args),
    /// Make a bundle from plain manifests
    Bundle(bundle::Args),
    /// Say what a finding's code means, with an example and the fix
    Explain(explain::Args),
    /// Print the completion script for a shell
    Completions {
        /// The shell that is to read it
        shell: clap_complete::Shell,
    },
    /// Print or write the man pages. Read one with `olmcat man plan | man -l -`
    Man(man::Args),
    #[command(
        hide = true,
        override_usage = "opm alpha bundle extract [OPTIONS] --configmapname <NAME>"
    )]
    Extract(extract::Args),
}

/// Runs the command that `args` name, the first being the program's name.
///
/// The exit code is 0 for success, 1 for errors found or work failed, and 2 for wrong usage.
pub fn run(args: impl IntoIterator<Item = OsString>) -> ExitCode {
    let mut args: Vec<OsString> = args.into_iter().collect();
    // Pod specs that were written for opm call the program by other names, or with opm's longer commands.
    let program = args.first().and_then(|path| Path::new(path).file_name());
    let starts_with = |words: &[&str]| {
        args.get(1..=words.len())
            .is_some_and(|start| start == words)
    };
    match program.and_then(|name| name.to_str()) {
        Some("grpc_health_probe") => return probe::run_compatible(args),
        Some("registry-server") => args.insert(1, "serve".into()),
        _ if starts_with(&["registry", "serve"]) => drop(args.remove(1)),
        _ if starts_with(&["alpha", "bundle", "extract"]) => drop(args.drain(1..3)),
        _ => {}
    }
    let matches = help::grouped(Cli::command()).try_get_matches_from(args);
    match matches.and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => dispatch(&cli.command).unwrap_or_else(|error| output::failure(&error)),
        Err(error) => output::usage(&without_login(error), 2),
    }
}

/// clap quotes a value that it refuses, and an address may hold a password.
fn without_login(mut error: clap::Error) -> clap::Error {
    use clap::error::{ContextKind, ContextValue};
    for kind in [ContextKind::InvalidValue, ContextKind::InvalidArg] {
        if let Some(ContextValue::String(value)) = error.get(kind)
            && let Some((scheme, rest)) = value.split_once("://")
            && let Some((_, place)) = rest
                .split("@sha256:")
                .next()
                .and_then(|rest| rest.rsplit_once('@'))
        {
            error.insert(kind, ContextValue::String(format!("{scheme}://…@{place}")));
        }
    }
    error
}

fn dispatch(command: &Command) -> anyhow::Result<ExitCode> {
    // `serve` and `dev` hear signals themselves. Any other command with a source may write files, if only the checkout of a source.
    if !matches!(
        command,
        Command::Serve(_) | Command::Dev(_) | Command::Probe(_)
    ) {
        crate::disk::clean_up_on_interrupt()?;
    }
    match command {
        Command::Serve(args) => Ok(serve::run(args)),
        Command::Index(args) => index::run(args),
        Command::Probe(args) => probe::run(args),
        Command::Validate(args) => validate::run(args),
        Command::Plan(args) => plan::run(args),
        Command::Dev(args) => dev::run(args),
        Command::List(args) => list::run(args),
        Command::Graph(args) => graph::run(args),
        Command::Path(args) => path::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Render(args) => render::run(args),
        Command::Image(args) => image::run(args),
        Command::Subscribe(args) => subscribe::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::Manifests(args) => manifests::run(args),
        Command::Bundle(args) => bundle::run(args),
        Command::Extract(args) => extract::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Man(args) => man::run(args, Cli::command()),
        Command::Completions { shell } => completions(*shell),
    }
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<ExitCode> {
    // The generator panics if a write fails, as it does on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "olmcat", &mut script);
    output::data(|out| out.write_all(&script))?;
    Ok(ExitCode::SUCCESS)
}
