//! The pieces of a file on its way between two members. Routers pass them on at bulk priority, and
//! keep nothing: the two members do the rest.

use std::time::Duration;

use ring::digest;
use serde::{Deserialize, Serialize};

use crate::name::Name;
use crate::wire::Bytes;
use crate::{Refusal, RefusalKind};

pub(crate) const CHUNK_BYTES: u64 = 32 << 10;
/// What may be on its way. That fills 80 Mbit/s at a round trip of 100 ms.
pub(crate) const WINDOW_BYTES: u64 = 1 << 20;
/// A receiver reports each time that it has stored this much more.
pub(crate) const REPORT_BYTES: u64 = 128 << 10;
pub(crate) const PROBE_INTERVAL: Duration = Duration::from_secs(1);
/// A member's open transfers in each direction.
pub(crate) const MAX_TRANSFERS: usize = 16;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Parcel {
    pub(crate) from: Name,
    pub(crate) to: Name,
    /// Chosen at random by the file's sender.
    pub(crate) transfer: u64,
    pub(crate) part: Part,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Part {
    Offer {
        name: String,
        size: u64,
    },
    /// The receiver has this much, and wants more. The first one accepts the offer.
    Received {
        bytes: u64,
    },
    Chunk {
        offset: u64,
        data: Bytes,
    },
    End {
        sha256: [u8; 32],
    },
    Stored,
    /// Sent now and then, so that it comes back as an abort if the other member has gone.
    Probe,
    Abort {
        why: String,
    },
}

impl Part {
    /// What counts against a quota.
    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::Chunk { data, .. } => data.len(),
            Self::Abort { why } => why.len(),
            _ => 0,
        }
    }
}

impl Parcel {
    /// The abort that goes back to this parcel's sender, unless it is an ending itself.
    pub(crate) fn bounce(self, why: impl ToString) -> Option<Self> {
        let Self { from, to, transfer, part } = self;
        let abort =
            Self { from: to, to: from, transfer, part: Part::Abort { why: why.to_string() } };
        (!matches!(part, Part::Abort { .. } | Part::Stored)).then_some(abort)
    }
}

#[derive(Clone)]
pub(crate) struct Checksum(digest::Context);

impl Checksum {
    pub(crate) fn new() -> Self {
        Self(digest::Context::new(&digest::SHA256))
    }

    pub(crate) fn update(&mut self, data: &[u8]) {
        self.0.update(data);
    }

    pub(crate) fn value(&self) -> [u8; 32] {
        self.0.clone().finish().as_ref().try_into().expect("SHA-256 has 32 bytes")
    }
}

/// Checks an offer by a member that is `sending` so many files already, and returns its receiver.
pub(crate) fn check_offer(
    from: &Name,
    to: &str,
    name: &str,
    sending: usize,
) -> Result<Name, Refusal> {
    let to = Name::of_member(to)?;
    check_file_name(name)?;
    if to == *from {
        return Err(RefusalKind::BadName.because("that is this member; name another"));
    }
    if sending >= MAX_TRANSFERS {
        let text = format!("a member may send {MAX_TRANSFERS} files at once; wait for one");
        return Err(RefusalKind::OverQuota.because(text));
    }
    Ok(to)
}

pub(crate) fn no_such_transfer(id: u64) -> Refusal {
    let text = format!("no file waits under the id {id}; it may have ended already");
    RefusalKind::NotFound.because(text)
}

/// A name must be safe to join to a folder on any system.
pub(crate) fn check_file_name(name: &str) -> Result<(), Refusal> {
    Name::new("a file's name", name)?;
    if name.contains(['/', '\\', ':']) || name.chars().all(|c| c == '.') {
        let text = format!("the file name {name:?} has a path in it; give the bare name");
        return Err(RefusalKind::BadName.because(text));
    }
    Ok(())
}
