//! The library's errors, in words that fit a command line.

use std::path::Path;

use anyhow::anyhow;
use freshwire::{BindError, ConnectError, OptionsError};
use freshwire_world::Error;

pub(crate) const NO_TOKEN: &str =
    "the ticket has no token; a shell cuts it off at `&`, so put it in quotes";

/// Better words than the library's, for the mistakes that are made on a command line.
pub(crate) fn explain(error: &ConnectError, target: &str) -> Option<anyhow::Error> {
    Some(match error {
        ConnectError::Options(error) => as_flag(error),
        ConnectError::WrongToken if !target.contains("token=") => anyhow!(NO_TOKEN),
        ConnectError::NotFound { name } if looks_like_an_address(name) => {
            anyhow!("an address alone lets nobody in; use the ticket of the listener at {name}")
        }
        ConnectError::NotFound { name } if Path::new(name).is_file() => {
            anyhow!("no service is named {name:?}; for the ticket in that file, write @{name}")
        }
        _ => return None,
    })
}

/// The same for a listener.
pub(crate) fn explain_bind(error: &BindError) -> Option<anyhow::Error> {
    if let BindError::Options(error) = error { Some(as_flag(error)) } else { None }
}

/// The same for a world that is served here, or reached through any of `targets`.
pub(crate) fn explain_world(error: Error, targets: &[String]) -> anyhow::Error {
    let better = match &error {
        Error::Connect(cause) => targets.iter().find_map(|target| explain(cause, target)),
        Error::Bind(cause) => explain_bind(cause),
        _ => None,
    };
    better.unwrap_or_else(|| error.into())
}

/// The library's complaint, with the flag's name in place of the method's.
fn as_flag(error: &OptionsError) -> anyhow::Error {
    let flag = format!("--{}", error.option().replace('_', "-"));
    anyhow!(error.to_string().replace(&format!("the option `{}`", error.option()), &flag))
}

fn looks_like_an_address(text: &str) -> bool {
    text.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok())
}
