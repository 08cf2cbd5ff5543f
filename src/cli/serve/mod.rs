//! `olmcat serve`, which also takes the flags of `opm serve` and `registry-server`.

mod log;
mod report;

use std::{
    convert::Infallible,
    io::Write,
    net::TcpListener,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, bail};
use tokio::signal::unix::{SignalKind, signal};

use self::{
    log::{Log, LogFormat},
    report::Report,
};
use super::sources::{ChangeFlags, Reading, SOURCE_HELP};
use crate::{
    load::{KeptIndex, Publisher, Reloader, Triggers},
    runtime::block_on,
    server,
    source::Spec,
    wording,
};

#[derive(clap::Args, Clone)]
pub struct Args {
    #[arg(value_name = "SOURCE", help = SOURCE_HELP, required_unless_present_any = ["database", "default_source"])]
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
    // The rest are accepted and have no effect: olmcat rebuilds a stale cache, never changes a
    // database of opm, and has no Go profiler.
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    cache_enforce_integrity: Option<bool>,
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    skip_migrate: Option<bool>,
    #[arg(long, hide = true)]
    pprof_addr: Option<String>,
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pprof_capture_profiles: Option<bool>,
}

impl Args {
    fn is_cache_only(&self) -> bool {
        self.opm.cache_only == Some(true)
    }

    fn specs(&self) -> anyhow::Result<Vec<Spec>> {
        let mut specs = self.sources.clone();
        specs.extend(self.opm.database.clone().map(Spec::Path));
        if !specs.is_empty() {
            return Ok(specs);
        }
        let defaults = &self.default_source;
        let Some(found) = defaults.iter().find(|path| path.exists()) else {
            let places = wording::list(defaults.iter().map(|path| path.to_string_lossy()));
            bail!("there is nothing to serve: no source was given, and none is at {places}");
        };
        Ok(vec![Spec::Path(found.clone())])
    }

    fn kept_index(&self) -> Option<KeptIndex> {
        let path = match (&self.index, &self.opm.cache_dir) {
            (Some(file), _) => file.clone(),
            (None, Some(folder)) if !folder.as_os_str().is_empty() => folder.join("index.db"),
            (None, _) => return None,
        };
        Some(KeptIndex {
            path,
            must_be_usable: self.index.is_some(),
            must_be_written: self.is_cache_only(),
        })
    }

    fn reloader<'a>(&self, report: &'a Report) -> anyhow::Result<Reloader<'a>> {
        let request = self.reading.request(&self.specs()?)?;
        Ok(Reloader {
            request: self.changes.apply(request)?,
            kept: self.kept_index(),
            is_strict: self.strict || self.is_cache_only(),
            observer: report,
        })
    }
}

pub fn run(args: &Args) -> ExitCode {
    let log = Log::start(args.log_format, args.debug == Some(true));
    if !matches!(args.opm.pprof_addr.as_deref(), None | Some("")) {
        log.warn("--pprof-addr is ignored: olmcat is not a Go program; --http serves metrics");
    }
    let outcome = if args.is_cache_only() {
        build_cache(args, log)
    } else {
        serve(args, log)
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            leave_termination_message(&args.opm.termination_log, &error);
            log.failure(&error)
        }
    }
}

/// Writes why the server has failed to the file that Kubernetes shows in the pod's status.
fn leave_termination_message(path: &Path, error: &anyhow::Error) {
    // Kubernetes mounts the default file. Outside a pod, nothing must be made under /dev.
    if path.starts_with("/dev") && !path.exists() {
        return;
    }
    // Appending harms no file that was named by mistake, and a container starts with an empty one.
    let opened = std::fs::File::options()
        .append(true)
        .create(true)
        .open(path);
    // The log has the same message, so a failure here loses nothing.
    let _ = opened.and_then(|mut file| writeln!(file, "{error:#}"));
}

fn build_cache(args: &Args, log: Log) -> anyhow::Result<()> {
    let report = Report {
        log,
        grpc: None,
        http: None,
        is_watching: false,
    };
    let index = args.reloader(&report)?.load()?;
    log.info(format!("Indexed {}", index.totals.contents()));
    Ok(())
}

/// Listens at once, and loads on another thread, so that probes get answers in the meantime.
fn serve(args: &Args, log: Log) -> anyhow::Result<()> {
    let on_every_interface = format!(":{}", args.opm.port);
    let grpc = server::listen(args.listen.as_ref().unwrap_or(&on_every_interface))?;
    let http = args.http.as_deref().map(server::listen).transpose()?;
    let report = Report {
        log,
        grpc: Some(grpc.local_addr()?),
        http: http.as_ref().map(TcpListener::local_addr).transpose()?,
        is_watching: args.watch,
    };
    let web = http.map(|listener| server::Web {
        listener,
        name: args.name.clone(),
        is_watching: args.watch,
    });
    block_on(async {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut hangup = signal(SignalKind::hangup())?;
        let (publisher, snapshots) = Publisher::new();
        let (triggers, trigger) = Triggers::new();
        let (failure, mut failed) = tokio::sync::oneshot::channel();
        let args = args.clone();
        std::thread::Builder::new()
            .spawn(move || {
                let Err(error) = keep_loading(&args, &report, &publisher, triggers);
                let _ = failure.send(error);
            })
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
        server::serve(grpc, web, snapshots, stop).await?
    })
}

fn keep_loading(
    args: &Args,
    report: &Report,
    publisher: &Publisher,
    mut triggers: Triggers,
) -> anyhow::Result<Infallible> {
    let mut reloader = args.reloader(report)?;
    if args.watch {
        reloader.watch(&mut triggers)?;
    }
    Ok(reloader.run(publisher, triggers)?)
}
