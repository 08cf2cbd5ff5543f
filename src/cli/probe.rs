//! `olmcat probe`, and `grpc_health_probe`, which OLM's pod probes execute.

use std::{ffi::OsString, process::ExitCode, time::Duration};

use clap::Parser;
use tonic::metadata::{MetadataKey, MetadataValue};
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

use super::{
    duration::duration,
    output::{self, Format},
};
use crate::{api, runtime::block_on};

#[derive(clap::Args)]
pub struct Args {
    /// The server, as HOST:PORT
    #[arg(default_value = "localhost:50051", value_name = "ADDR")]
    address: String,
    /// The service to ask about; OLM 0.10 asks about `Registry`
    #[arg(long, default_value = "", hide_default_value = true)]
    service: String,
    /// How long to wait, such as 500ms
    #[arg(long, default_value = "5s", value_parser = duration)]
    timeout: Duration,
    #[arg(short, long, value_enum, default_value_t)]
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

type Header = (
    MetadataKey<tonic::metadata::Ascii>,
    MetadataValue<tonic::metadata::Ascii>,
);

/// With grpc_health_probe's exit codes.
enum Failure {
    Connection = 2,
    Call = 3,
    NotServing = 4,
}

fn header(text: &str) -> Result<Header, &'static str> {
    let parsed = text
        .split_once(':')
        .and_then(|(name, value)| Some((name.trim().parse().ok()?, value.trim().parse().ok()?)));
    parsed.ok_or("write it as `name: value`")
}

async fn check(
    address: &str,
    service: &str,
    headers: &[Header],
    [connect, call]: [Duration; 2],
) -> Result<(), (Failure, String)> {
    let connection = api::connect(address, connect)
        .await
        .map_err(|error| (Failure::Connection, format!("{error:#}")))?;
    let mut request = tonic::Request::new(HealthCheckRequest {
        service: service.to_owned(),
    });
    for (name, value) in headers {
        request.metadata_mut().append(name.clone(), value.clone());
    }
    match tokio::time::timeout(call, HealthClient::new(connection).check(request)).await {
        Err(_) => Err((
            Failure::Call,
            format!("{address} did not answer the health check within {call:?}"),
        )),
        Ok(Err(status)) => Err((
            Failure::Call,
            format!(
                "the health check failed: {:?}: {}",
                status.code(),
                status.message()
            ),
        )),
        Ok(Ok(answer)) => match answer.get_ref().status() {
            ServingStatus::Serving => Ok(()),
            other => Err((
                Failure::NotServing,
                format!("{address} is {}", other.as_str_name()),
            )),
        },
    }
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let address = args
        .address
        .strip_prefix("grpc://")
        .unwrap_or(&args.address);
    let problem = block_on(async {
        Ok(check(address, &args.service, &[], [args.timeout; 2])
            .await
            .err())
    })?
    .map(|(_, problem)| problem);
    match (args.output, &problem) {
        (Format::Json, _) => output::json(
            &serde_json::json!({"address": address, "serving": problem.is_none(), "problem": problem}),
        )?,
        (Format::Text, None) => output::data(|out| writeln!(out, "SERVING"))?,
        (Format::Text, Some(problem)) => anyhow::bail!("{problem}"),
    }
    Ok(output::status(problem.is_some()))
}

pub fn run_compatible(args: Vec<OsString>) -> ExitCode {
    // Go writes long flags with one dash.
    let doubled = args.into_iter().map(|arg| match arg.to_str() {
        Some(flag) if flag.starts_with('-') && !flag.starts_with("--") && flag != "-h" => {
            format!("-{flag}").into()
        }
        _ => arg,
    });
    let args = match Compatible::try_parse_from(doubled) {
        Ok(args) => args,
        Err(error) => return output::usage(&error, 1),
    };
    if args.v == Some(true) {
        output::say(format_args!(
            "asking {} about service {:?}",
            args.addr, args.service
        ));
    }
    let timeouts = [args.connect_timeout, args.rpc_timeout];
    match block_on(async { Ok(check(&args.addr, &args.service, &args.rpc_header, timeouts).await) })
    {
        Ok(Ok(())) => {
            output::say("status: SERVING");
            ExitCode::SUCCESS
        }
        Ok(Err((failure, problem))) => {
            output::say(output::printable(&problem));
            ExitCode::from(failure as u8)
        }
        Err(error) => output::failure(&error),
    }
}
