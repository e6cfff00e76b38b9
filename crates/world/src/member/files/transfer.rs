//! What a member is told of a file on its way.

/// A file on its way to or from this member, as it was at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Transfer {
    /// The same at both ends.
    pub id: u64,
    /// The other member.
    pub member: String,
    /// Whether the other member sends it.
    pub is_incoming: bool,
    /// The sender's name for the file. It has no path in it.
    pub name: String,
    /// Its size in bytes.
    pub size: u64,
    /// The bytes that its receiver has.
    pub received: u64,
    /// How far it is.
    pub state: TransferState,
}

/// How far a [`Transfer`] is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TransferState {
    /// It waits for [`accept_file`](crate::Member::accept_file) or
    /// [`cancel_file`](crate::Member::cancel_file).
    Offered,
    /// It is on its way.
    Moving,
    /// Its receiver has stored it, with this checksum.
    Done {
        /// The SHA-256 of its bytes.
        sha256: [u8; 32],
    },
    /// It has ended for this reason. No part of it is left at its receiver.
    Failed(String),
}
