//! The cards that describe a host's services. Every system keeps them alike, in one folder.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Write};
use std::path::Path;
use std::thread;
use std::time::Duration;

use ring::digest::{SHA256, digest};

use crate::{ServiceInfo, clock};

pub(super) const FOLDER_VARIABLE: &str = "FRESHWIRE_DIR";
pub(super) const CARD_EXTENSION: &str = "fwcard";
const CARD_VERSION: &str = "freshwire service 1";
const MAX_CARD_BYTES: u64 = 4096;
const HASH_BYTES: usize = 16;
const LOCK_POLL: Duration = Duration::from_millis(1);

/// Four lines: the version, the name, the type and the port. The last two may be empty.
pub(super) fn write_card(mut card: File, service: &ServiceInfo) -> io::Result<()> {
    let kind = service.service_type.as_deref().unwrap_or_default();
    let port = service.port.map(|port| port.to_string()).unwrap_or_default();
    card.write_all(format!("{CARD_VERSION}\n{}\n{kind}\n{port}\n", service.name).as_bytes())
}

/// `None` unless the card is whole.
pub(super) fn read_card(path: &Path) -> Option<ServiceInfo> {
    path.symlink_metadata().ok().filter(|file| file.is_file())?;
    let mut text = String::new();
    File::open(path).ok()?.take(MAX_CARD_BYTES).read_to_string(&mut text).ok()?;
    let [CARD_VERSION, name, kind, port, _, ..] = text.split('\n').collect::<Vec<_>>()[..] else {
        return None;
    };
    let service = crate::Service::new(name, Some(kind).filter(|kind| !kind.is_empty())).ok()?;
    Some(ServiceInfo { name: service.name, service_type: service.kind, port: port.parse().ok() })
}

/// A stem for the files of `name` that is short, and that any file system takes.
pub(super) fn hashed(name: &str) -> String {
    let hash = digest(&SHA256, name.as_bytes());
    let hex = hash.as_ref()[..HASH_BYTES].iter().map(|byte| format!("{byte:02x}"));
    format!("#{}", hex.collect::<String>())
}

/// Takes the lock under which cards are added and removed.
pub(super) fn lock_within(file: &File, patience: Duration) -> io::Result<()> {
    let deadline = clock::now() + patience;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if clock::now() < deadline => thread::sleep(LOCK_POLL),
            Err(TryLockError::WouldBlock) => {
                return Err(io::Error::other("another process keeps it locked"));
            }
        }
    }
}
