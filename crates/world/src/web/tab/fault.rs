//! Errors as a tab gets them.

use std::fmt;

use freshwire::CommandError;
use serde::Serialize;

use crate::{Error, Refusal};

/// What the module throws.
#[derive(Serialize)]
pub(super) struct Fault {
    kind: String,
    message: String,
}

impl Fault {
    pub(super) fn new(kind: &str, message: impl fmt::Display) -> Self {
        Self { kind: kind.into(), message: message.to_string() }
    }

    pub(super) fn garbled(why: &str) -> Self {
        let advice = "use the module that this gateway serves";
        Self::new("other", format!("the gateway cannot read a message, as {why}; {advice}"))
    }
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        let mut kind = format!("{:?}", refusal.kind());
        kind[..1].make_ascii_lowercase();
        Self::new(&kind, refusal)
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(refusal) => refusal.into(),
            Error::Disconnected => Self::new("disconnected", error),
            Error::Full => Self::new("full", error),
            Error::TimedOut => Self::new("timedOut", error),
            Error::Closed => Self::new("closed", error),
            // The cause may name this host's files, and the tab has not been admitted.
            error => {
                tracing::warn!(%error, "the gateway cannot reach its world");
                Self::new("connect", "the gateway cannot reach its hub; check that it runs")
            }
        }
    }
}

impl From<&CommandError> for Fault {
    fn from(error: &CommandError) -> Self {
        let kind = match error {
            CommandError::Failed(_) => "failed",
            CommandError::NotRun(_) => "notRun",
            _ => "unknown",
        };
        Self::new(kind, error)
    }
}
