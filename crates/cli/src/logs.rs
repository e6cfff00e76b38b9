//! Structured logs on standard error, for the commands that run as services.

use std::io;
use std::process::ExitCode;

use anyhow::Result;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

#[derive(Clone, Copy, clap::Args)]
#[command(next_help_heading = "Logs (on standard error)")]
pub(crate) struct LogFlags {
    /// Lines for people, or one JSON object a line
    #[arg(long, value_name = "FORMAT", value_enum, default_value = "text")]
    log_format: Format,

    /// The least that is logged; info has logins and relays, and debug each refusal
    #[arg(long, value_name = "LEVEL", value_enum, default_value = "info")]
    log_level: Least,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Least {
    Error,
    Warn,
    Info,
    Debug,
}

impl LogFlags {
    /// Runs `service` with its logs on. In JSON, the error that ends it is one more of those lines.
    pub(crate) fn around(self, service: impl FnOnce() -> Result<()>) -> Result<ExitCode> {
        self.start();
        match service() {
            Ok(()) => Ok(ExitCode::SUCCESS),
            Err(error) if self.log_format == Format::Json => {
                tracing::error!("{error:#}");
                Ok(ExitCode::FAILURE)
            }
            Err(error) => Err(error),
        }
    }

    fn start(self) {
        let level = match self.log_level {
            Least::Error => Level::ERROR,
            Least::Warn => Level::WARN,
            Least::Info => Level::INFO,
            Least::Debug => Level::DEBUG,
        };
        // What other libraries say at their lower levels may hold a secret.
        let ours =
            Targets::new().with_target("freshwire", level).with_default(level.min(Level::WARN));
        let logs = tracing_subscriber::fmt().with_writer(io::stderr).with_max_level(level);
        // Its report of a closed standard error would panic.
        let logs = logs.with_ansi(false).with_target(false).log_internal_errors(false);
        // This fails only in a host program that has its own subscriber, which then gets the logs.
        let _ = match self.log_format {
            Format::Text => logs.finish().with(ours).try_init(),
            Format::Json => logs.json().flatten_event(true).finish().with(ours).try_init(),
        };
    }
}
