//! `olmcat serve`, which also takes the flags of `opm serve` and `registry-server`.

mod loader;
mod log;

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, bail};
use tokio::signal::unix::{SignalKind, signal};

use self::{
    loader::Loader,
    log::{Log, LogFormat},
};
use super::sources::{ChangeFlags, Reading};
use crate::{
    load::{Publisher, Triggers},
    runtime::block_on,
    server,
    source::Spec,
};

#[derive(clap::Args, Clone)]
pub struct Args {
    /// A folder, a file, `-`, docker://IMAGE, oci:DIR[:TAG] or grpc://HOST:PORT
    #[arg(value_name = "SOURCE", required_unless_present_any = ["database", "default_source"])]
    sources: Vec<Spec>,
    /// What an image serves when it is given no source: the first of these paths that exists
    #[arg(long, hide = true, env = "OLMCAT_SOURCE", value_delimiter = ',')]
    default_source: Vec<PathBuf>,
    /// Where to serve gRPC [default: port 50051 on every interface]
    #[arg(long, value_name = "ADDR", conflicts_with = "port")]
    listen: Option<String>,
    /// Keep the index in this file, and read only what changed since it was written
    #[arg(long, value_name = "FILE")]
    index: Option<PathBuf>,
    /// Reload when the sources change, and make OLM notice
    #[arg(long)]
    watch: bool,
    /// Also serve a page, OLM v1's catalog API and metrics here, such as localhost:8080
    #[arg(long, value_name = "ADDR")]
    http: Option<String>,
    /// The catalog's name on that page and in that API
    #[arg(long, default_value = "catalog")]
    name: String,
    /// Exit if an error leaves something out
    #[arg(long)]
    strict: bool,
    #[arg(long, value_enum, default_value_t, env = "OLMCAT_LOG_FORMAT")]
    log_format: LogFormat,
    /// Log every call
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    debug: Option<bool>,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    changes: ChangeFlags,
    #[command(flatten)]
    opm: OpmFlags,
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "As in opm")]
struct OpmFlags {
    /// The gRPC port, on every interface
    #[arg(short, long, default_value_t = 50051)]
    port: u16,
    /// An SQLite index to serve
    #[arg(short, long, value_name = "FILE")]
    database: Option<PathBuf>,
    /// Keep the index in this folder
    #[arg(long, value_name = "DIR", conflicts_with = "index")]
    cache_dir: Option<PathBuf>,
    /// Build the index and exit; 1 if anything was left out
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    cache_only: Option<bool>,
    /// Where to write why the server failed
    #[arg(
        short,
        long,
        value_name = "FILE",
        default_value = "/dev/termination-log"
    )]
    termination_log: PathBuf,
    // A stale cache is rebuilt, no database is migrated, and there is no Go profiler.
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    cache_enforce_integrity: Option<bool>,
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    skip_migrate: Option<bool>,
    #[arg(long, hide = true)]
    pprof_addr: Option<String>,
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pprof_capture_profiles: Option<bool>,
}

pub fn run(args: &Args) -> ExitCode {
    let log = Log::start(args.log_format, args.debug == Some(true));
    let Err(error) = serve(args, log) else {
        return ExitCode::SUCCESS;
    };
    let path = &args.opm.termination_log;
    // Kubernetes mounts the default one; elsewhere it must not be made.
    if path.exists() || !path.starts_with("/dev") {
        let _ = std::fs::write(path, format!("{error:#}\n"));
    }
    log.failure(&error)
}

fn serve(args: &Args, log: Log) -> anyhow::Result<()> {
    if args
        .opm
        .pprof_addr
        .as_ref()
        .is_some_and(|address| !address.is_empty())
    {
        log.warn(
            "--pprof-addr is ignored: olmcat is not a Go program; --http serves metrics".to_owned(),
        );
    }
    if args.opm.cache_only == Some(true) {
        let index = Loader::new(args, log)?.first()?;
        log.info(format!("Indexed {}", super::sources::contents(&index)));
        return Ok(());
    }
    let listener = server::listen(
        &args
            .listen
            .clone()
            .unwrap_or_else(|| format!(":{}", args.opm.port)),
    )?;
    let web = args.http.as_deref().map(server::listen).transpose()?;
    let addresses = (
        listener.local_addr()?,
        web.as_ref().map(|web| web.local_addr()).transpose()?,
    );
    let web = web.map(|listener| server::Web {
        listener,
        name: args.name.clone(),
        is_watching: args.watch,
    });
    block_on(async {
        let (mut terminate, mut interrupt) = (
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
        );
        let mut hangup = signal(SignalKind::hangup())?;
        let ((publisher, snapshots), (triggers, trigger)) = (Publisher::new(), Triggers::new());
        let (failure, mut failed) = tokio::sync::oneshot::channel();
        let own_args = args.clone();
        let load = move || {
            let Err(error) = Loader::new(&own_args, log)
                .and_then(|loader| loader.run(&publisher, triggers, addresses));
            let _ = failure.send(error);
        };
        std::thread::Builder::new()
            .spawn(load)
            .context("cannot start a thread")?;
        let stop = async {
            loop {
                tokio::select! {
                    _ = terminate.recv() => return Ok(()),
                    _ = interrupt.recv() => return Ok(()),
                    _ = hangup.recv() => trigger.pull(),
                    error = &mut failed => match error {
                        Ok(error) => return Err(error),
                        Err(_) => bail!("loading failed; this is a bug in olmcat, please report it"),
                    },
                }
            }
        };
        server::serve(listener, web, snapshots, stop).await?
    })
}
