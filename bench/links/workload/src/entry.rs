//! One message, as a line of a script or of a log.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result};

/// The key that marks an event.
pub const EVENT: u32 = u32::MAX;

/// A message and the time, from the job's start, at which it is to be sent or was received.
///
/// As text it is `NANOSECONDS KEY SERIAL`. Its payload begins with the key and the serial, both
/// little-endian.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Since the start.
    pub time: Duration,
    /// A state key, counted from 0, or [`EVENT`].
    pub key: u32,
    /// Its place in the script.
    pub serial: u32,
}

impl Entry {
    /// Reads one entry a line.
    pub fn parse_all(text: &str) -> Result<Vec<Self>> {
        let parse = |line| Self::parse(line).with_context(|| format!("{line:?} is not an entry"));
        text.lines().map(parse).collect()
    }

    fn parse(line: &str) -> Option<Self> {
        let mut words = line.split(' ');
        Some(Self {
            time: Duration::from_nanos(words.next()?.parse().ok()?),
            key: words.next()?.parse().ok()?,
            serial: words.next()?.parse().ok()?,
        })
    }

    /// The message's bytes. No peer compresses, so zeros fill it.
    pub fn payload(&self, bytes: usize) -> Vec<u8> {
        let mut payload = [self.key.to_le_bytes(), self.serial.to_le_bytes()].concat();
        payload.resize(bytes, 0);
        payload
    }

    pub(crate) fn from_payload(time: Duration, payload: &[u8]) -> Option<Self> {
        let [key, serial, ..] = *payload.as_chunks().0 else { return None };
        Some(Self { time, key: u32::from_le_bytes(key), serial: u32::from_le_bytes(serial) })
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.time.as_nanos(), self.key, self.serial)
    }
}
