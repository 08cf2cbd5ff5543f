//! `olmcat probe`, and the same health check under the name `grpc_health_probe`, which is the
//! program that OLM's pod probes execute.

use std::{ffi::OsString, process::ExitCode, time::Duration};

use clap::Parser;
use tonic::metadata::{AsciiMetadataKey, AsciiMetadataValue, MetadataMap};

use super::{
    duration::duration,
    output::{self, Format},
};
use crate::{
    cluster::{Probe, ProbeError},
    runtime::block_on,
};

#[derive(clap::Args)]
pub struct Args {
    /// The server, as HOST:PORT
    #[arg(default_value = "localhost:50051", value_name = "ADDR")]
    address: String,
    /// The service to ask about; OLM 0.10 asks about `Registry`
    #[arg(long, default_value = "", hide_default_value = true)]
    service: String,
    /// How long to wait, such as 500ms
    #[arg(long, default_value = "5s", value_name = "DURATION", value_parser = duration)]
    timeout: Duration,
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT", help = output::FORMAT_HELP)]
    output: Format,
}

/// Checks the health of a gRPC server, in plain text
#[derive(Parser)]
#[command(name = "grpc_health_probe", version, args_override_self = true)]
struct Compatible {
    /// The server, as HOST:PORT
    #[arg(long)]
    addr: String,
    /// The service to ask about
    #[arg(long, default_value = "")]
    service: String,
    #[arg(long, default_value = "1s", value_parser = duration)]
    connect_timeout: Duration,
    #[arg(long, default_value = "1s", value_parser = duration)]
    rpc_timeout: Duration,
    /// A header to send, as `name: value`
    #[arg(long, value_parser = header)]
    rpc_header: Vec<Header>,
    /// Accepted; changes nothing
    #[arg(long)]
    user_agent: Option<String>,
    /// Accepted; the request is too small to compress
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    gzip: Option<bool>,
    /// Say what is being done
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    v: Option<bool>,
    /// Only `-tls=false` is supported
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = ["false"])]
    tls: Option<String>,
}

type Header = (AsciiMetadataKey, AsciiMetadataValue);

fn header(text: &str) -> Result<Header, &'static str> {
    const HOW: &str = "write it as `name: value`";
    let (name, value) = text.split_once(':').ok_or(HOW)?;
    let name = name.trim().parse().map_err(|_| HOW)?;
    let value = value.trim().parse().map_err(|_| HOW)?;
    Ok((name, value))
}

/// Returns what is wrong with the server, if anything is. An error is one of olmcat's own.
fn problem_of(probe: &Probe) -> anyhow::Result<Option<ProbeError>> {
    block_on(async { Ok(probe.run().await.err()) })
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let address = &args.address;
    let address = address.strip_prefix("grpc://").unwrap_or(address);
    let problem = problem_of(&Probe {
        address,
        service: &args.service,
        headers: MetadataMap::new(),
        connect_timeout: args.timeout,
        call_timeout: args.timeout,
    })?;
    let is_serving = problem.is_none();
    match (args.output, problem) {
        (Format::Json, problem) => output::json(&serde_json::json!({
            "address": address,
            "serving": is_serving,
            "problem": problem.map(|problem| problem.to_string()),
        }))?,
        (Format::Text, None) => output::data(|out| writeln!(out, "SERVING"))?,
        (Format::Text, Some(problem)) => return Err(problem.into()),
    }
    Ok(output::status(!is_serving))
}

/// Runs as `grpc_health_probe`, with that tool's flags and exit codes.
pub fn run_compatible(args: Vec<OsString>) -> ExitCode {
    let args = match Compatible::try_parse_from(args.into_iter().map(with_two_dashes)) {
        Ok(args) => args,
        Err(error) => return output::usage(&error, 1),
    };
    if args.v == Some(true) {
        output::say(format_args!(
            "asking {} about service {:?}",
            args.addr, args.service
        ));
    }
    let mut headers = MetadataMap::new();
    for (name, value) in args.rpc_header {
        headers.append(name, value);
    }
    let probe = Probe {
        address: &args.addr,
        service: &args.service,
        headers,
        connect_timeout: args.connect_timeout,
        call_timeout: args.rpc_timeout,
    };
    match problem_of(&probe) {
        Ok(None) => {
            output::say("status: SERVING");
            ExitCode::SUCCESS
        }
        Ok(Some(problem)) => {
            output::say(output::printable(&problem.to_string()));
            compatible_exit_code(&problem)
        }
        Err(error) => output::failure(&error),
    }
}

/// Go writes a long flag with one dash, where clap expects two.
fn with_two_dashes(arg: OsString) -> OsString {
    match arg.to_str() {
        Some(flag) if flag.starts_with('-') && !flag.starts_with("--") && flag != "-h" => {
            format!("-{flag}").into()
        }
        _ => arg,
    }
}

fn compatible_exit_code(problem: &ProbeError) -> ExitCode {
    ExitCode::from(match problem {
        ProbeError::Connect(_) => 2,
        ProbeError::NoAnswer { .. } | ProbeError::Failed { .. } => 3,
        ProbeError::NotServing { .. } => 4,
    })
}
