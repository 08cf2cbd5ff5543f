//! `olmcat serve`, which also takes the flags of `opm serve` and `registry-server`.

mod log;
mod report;

use std::{
    convert::Infallible,
    io::Write,
    net::TcpListener,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, bail};
use tokio::signal::unix::{SignalKind, signal};

use self::{
    log::{Log, LogFormat},
    report::Report,
};
use super::{
    duration::duration,
    reading::once_each,
    sources::{ChangeFlags, Reading, SOURCE_HELP},
};
use crate::{
    disk,
    load::{self, KeptIndex, Publisher, Reloader, Request, Triggers},
    publish::opm_cache::{self, Modes},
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
    /// Ask images, git repositories and servers this often whether they have changed, such as 5m
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    poll: Option<Duration>,
    /// Also serve a page, OLM v1's catalog API and metrics here, such as localhost:8080
    #[arg(long, value_name = "ADDR")]
    http: Option<String>,
    /// Serve that port with TLS. This file and the key are read again when they change
    #[arg(long, value_name = "PEM", requires_all = ["http", "tls_key"])]
    tls_cert: Option<PathBuf>,
    /// The private key of that certificate
    #[arg(long, value_name = "PEM", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The catalog's name on that page and in that API
    #[arg(long, default_value = "catalog")]
    name: String,
    /// Exit if an error leaves something out, and refuse a whole reload that does
    #[arg(long)]
    strict: bool,
    /// The format of the log
    #[arg(
        long,
        value_enum,
        default_value_t,
        value_name = "FORMAT",
        env = "OLMCAT_LOG_FORMAT"
    )]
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
    /// With --cache-only, also write the cache that opm itself starts from, for extractContent
    #[arg(long, requires_all = ["cache_only", "cache_dir"])]
    opm_cache: bool,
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
        let log = report.log;
        let mut source = self.reading.options();
        source.registry.report = Some(Arc::new(move |text| log.info(text)));
        source.registry.warn = Some(once_each(move |text| log.warn(text)));
        source.may_prompt &= self.poll.is_none();
        source.polls_files = self.poll.is_some() && !self.watch;
        let request = Request {
            roots: load::unopened(&self.specs()?),
            source,
            ..Request::default()
        };
        let overlays = load::unopened(&self.changes.overlay);
        let request = self.changes.apply_with(overlays, request);
        let is_strict = self.strict || self.is_cache_only();
        Ok(Reloader::new(
            request,
            self.poll,
            self.kept_index(),
            is_strict,
            report,
        ))
    }

    fn certificate(&self, log: Log) -> anyhow::Result<Option<server::Certificate>> {
        let Some((certificate, key)) = self.tls_cert.clone().zip(self.tls_key.clone()) else {
            return Ok(None);
        };
        let tell = move |renewal| match renewal {
            Ok(()) => log.info("The HTTP port has its new certificate"),
            Err(error) => log.warn(format!("the HTTP port keeps its old certificate: {error}")),
        };
        Ok(Some(server::Certificate::read(
            certificate,
            key,
            Box::new(tell),
        )?))
    }

    fn warn_of_idle_flags(&self, log: Log) {
        if !matches!(self.opm.pprof_addr.as_deref(), None | Some("")) {
            log.warn("--pprof-addr is ignored: olmcat is not a Go program; --http serves metrics");
        }
        let remote = self.sources.iter().find(|spec| spec.is_remote());
        if let Some(spec) = remote.filter(|_| self.watch && self.poll.is_none()) {
            log.warn(format!("--watch does not follow {spec}; --poll does"));
        }
    }
}

pub fn run(args: &Args) -> ExitCode {
    let log = Log::start(args.log_format, args.debug == Some(true));
    args.warn_of_idle_flags(log);
    let outcome = if args.is_cache_only() {
        build_cache(args, log)
    } else {
        serve(args, log)
    };
    // The thread that loads ends with the process, and still holds the checkouts of git sources.
    disk::clean_up();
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
        has_tls: false,
        is_watching: false,
        poll: None,
    };
    let index = args.reloader(&report)?.load()?;
    if let Some(folder) = args.opm.cache_dir.as_ref().filter(|_| args.opm.opm_cache) {
        let configs = match &args.specs()?[..] {
            [Spec::Path(path)] if path.is_dir() => path.clone(),
            _ => bail!("--opm-cache needs one folder as the source, since opm serves nothing else"),
        };
        opm_cache::write(&index, &configs, folder, Modes::AsOnDisk)?;
    }
    log.info(format!("Indexed {}", index.totals.contents()));
    Ok(())
}

/// Listens at once, and loads on another thread, so that probes get answers in the meantime.
fn serve(args: &Args, log: Log) -> anyhow::Result<()> {
    let certificate = args.certificate(log)?;
    let on_every_interface = format!(":{}", args.opm.port);
    let grpc = server::listen(args.listen.as_ref().unwrap_or(&on_every_interface))?;
    let http = args.http.as_deref().map(server::listen).transpose()?;
    let report = Report {
        log,
        grpc: Some(grpc.local_addr()?),
        http: http.as_ref().map(TcpListener::local_addr).transpose()?,
        has_tls: certificate.is_some(),
        is_watching: args.watch,
        poll: args.poll,
    };
    let web = http.map(|listener| server::Web {
        listener,
        name: args.name.clone(),
        certificate,
        is_watching: args.watch || args.poll.is_some(),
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
