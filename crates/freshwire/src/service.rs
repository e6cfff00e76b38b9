//! What a listener is called, and the ways to reach it.

use std::{fmt, io};

use freshwire_proto::MAX_NAME_BYTES;

use crate::NameError;

/// How a channel reaches its peer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Path {
    /// Shared memory, on one host.
    Local,
    /// Encrypted UDP.
    Network,
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Local => "local",
            Self::Network => "network",
        })
    }
}

/// A service's name and type. A client that names another type is refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Service {
    pub(crate) name: String,
    pub(crate) kind: Option<String>,
}

impl Service {
    pub(crate) fn new(name: &str, kind: Option<&str>) -> Result<Self, NameError> {
        check_name("name", name)?;
        kind.map_or(Ok(()), |kind| check_name("type", kind))?;
        Ok(Self { name: name.into(), kind: kind.map(Into::into) })
    }

    pub(crate) fn renamed(&self, name: &str) -> Result<Self, NameError> {
        Self::new(name, self.kind.as_deref())
    }
}

/// Any printable text will do: each path escapes what its files or tickets cannot hold.
fn check_name(what: &'static str, text: &str) -> Result<(), NameError> {
    let problem = if text.is_empty() {
        "it is empty"
    } else if text.len() > MAX_NAME_BYTES {
        "it is longer than 255 bytes"
    } else if text.contains(char::is_control) {
        "it holds a control character"
    } else if text.trim() != text {
        "it begins or ends with a space"
    } else if text.contains("://") {
        "it holds \"://\", which marks a ticket, and tickets begin with \"freshwire://\""
    } else {
        return Ok(());
    };
    Err(NameError { what, problem })
}

/// The services of this host that this user can reach by name.
pub fn services() -> io::Result<Vec<ServiceInfo>> {
    crate::local::services()
}

/// A service that listens on some host.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ServiceInfo {
    /// Its name.
    pub name: String,
    /// Its type, if it states one.
    pub service_type: Option<String>,
    /// Its UDP port, unless it serves its own host only.
    pub port: Option<u16>,
}
