//! What a server says: plain words for a terminal, or JSON lines for a log collector.

use std::{fmt::Display, io::IsTerminal, process::ExitCode};

use tracing::Level;
use tracing_subscriber::{Layer, filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

use crate::{
    cli::{findings, output},
    finding::{Finding, Severity},
};

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy)]
pub struct Log(LogFormat);

impl Log {
    /// Sets up logging for the whole process. A verbose log has a line for every call.
    pub fn start(format: LogFormat, is_verbose: bool) -> Self {
        let layer = tracing_subscriber::fmt::layer()
            .with_writer(std::io::stderr)
            .with_target(false)
            .log_internal_errors(false);
        let layer = match format {
            LogFormat::Text => layer.boxed(),
            LogFormat::Json => layer.json().flatten_event(true).boxed(),
        };
        let level = if is_verbose {
            Level::DEBUG
        } else {
            Level::INFO
        };
        let only_ours = Targets::new().with_target("olmcat", level);
        // This fails only if a program that embeds olmcat has set up its own logging.
        let _ = tracing_subscriber::registry()
            .with(layer)
            .with(only_ours)
            .try_init();
        Self(format)
    }

    pub fn is_for_people(self) -> bool {
        self.0 == LogFormat::Text
    }

    pub fn shows_progress(self) -> bool {
        self.is_for_people() && std::io::stderr().is_terminal()
    }

    pub fn info(self, text: impl Display) {
        if self.is_for_people() {
            output::say(output::printable(&text.to_string()))
        } else {
            tracing::info!("{text}")
        }
    }

    pub fn warn(self, text: impl Display) {
        if self.is_for_people() {
            output::warn(text)
        } else {
            tracing::warn!("{text}")
        }
    }

    pub fn findings(self, all: &[Finding]) {
        if self.is_for_people() {
            return findings::say(all);
        }
        for finding in all {
            let code = finding.code.as_str();
            let file = finding.file();
            let line = finding.line();
            let Finding {
                package,
                help,
                message,
                ..
            } = finding;
            match finding.severity {
                Severity::Error => tracing::error!(code, package, file, line, help, "{message}"),
                Severity::Warning => tracing::warn!(code, package, file, line, help, "{message}"),
                Severity::Note => tracing::info!(code, package, file, line, help, "{message}"),
            }
        }
    }

    /// Logs why the server ends, and gives its exit code.
    pub fn failure(self, error: &anyhow::Error) -> ExitCode {
        if self.is_for_people() {
            return output::failure(error);
        }
        tracing::error!("{error:#}");
        ExitCode::FAILURE
    }
}
