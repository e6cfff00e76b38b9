//! A peer program's arguments.

use std::time::Duration;

use anyhow::{Result, bail};

use crate::EVENT;

/// What a peer program is to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Play a script.
    Send,
    /// Send events as fast as they are taken.
    Flood,
    /// Log what arrives.
    Receive,
}

/// The arguments of a peer program, in the order of these fields.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    /// `send`, `flood` or `receive`.
    pub role: Role,
    /// Which library, or which of its set-ups.
    pub setup: String,
    /// Where to listen, or what the receiver announced.
    pub address: String,
    /// The script's time zero, in nanoseconds of [`now`](crate::now).
    pub start: Duration,
    /// When to exit, likewise.
    pub end: Duration,
    /// The size of a state value.
    pub state_bytes: usize,
    /// The size of an event.
    pub event_bytes: usize,
    /// 1 if an event should see exactly the state that was set before it, else 0.
    pub pinned: bool,
    /// The link's bits a second, for a set-up that is told them, else 0.
    pub told_rate: u64,
}

impl Job {
    /// Reads what [`to_args`](Self::to_args) wrote.
    pub fn from_args(args: &[String]) -> Result<Self> {
        let [role, setup, address, start, end, state_bytes, event_bytes, pinned, told_rate] = args
        else {
            bail!("this program is started by the bad-link benchmark, not by hand");
        };
        Ok(Self {
            role: match role.as_str() {
                "send" => Role::Send,
                "flood" => Role::Flood,
                "receive" => Role::Receive,
                _ => bail!("{role:?} is not a role"),
            },
            setup: setup.clone(),
            address: address.clone(),
            start: Duration::from_nanos(start.parse()?),
            end: Duration::from_nanos(end.parse()?),
            state_bytes: state_bytes.parse()?,
            event_bytes: event_bytes.parse()?,
            pinned: pinned == "1",
            told_rate: told_rate.parse()?,
        })
    }

    /// The arguments that start a peer on this job.
    pub fn to_args(&self) -> [String; 9] {
        [
            format!("{:?}", self.role).to_lowercase(),
            self.setup.clone(),
            self.address.clone(),
            self.start.as_nanos().to_string(),
            self.end.as_nanos().to_string(),
            self.state_bytes.to_string(),
            self.event_bytes.to_string(),
            u8::from(self.pinned).to_string(),
            self.told_rate.to_string(),
        ]
    }

    /// The size of a message with this key.
    pub fn bytes_of(&self, key: u32) -> usize {
        if key == EVENT { self.event_bytes } else { self.state_bytes }
    }
}
