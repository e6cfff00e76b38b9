//! Lets many messages to many channels leave in few packets.

use std::fmt;

use crate::net;

/// Runs `sends`, and only then transmits what it has queued on network channels.
///
/// A channel normally transmits the first message of a burst at once. A server that sends several
/// messages to each of many peers saves most of its packets and system calls by gathering them.
/// Local channels are not affected. Calls may be nested, and the outermost transmits.
///
/// A call that blocks on a channel first lets go of what is held back for that channel.
///
/// ```
/// use freshwire::{Channel, Outgoing, SendError, SharedBytes};
///
/// fn tick(peers: &mut [Channel], poses: &[SharedBytes]) -> Result<(), SendError> {
///     for peer in peers {
///         freshwire::gather(|| {
///             (0..).zip(poses).try_for_each(|(key, pose)| peer.set(key, Outgoing::shared(pose)))
///         })?;
///     }
///     Ok(())
/// }
/// ```
pub fn gather<T>(sends: impl FnOnce() -> T) -> T {
    let _gathering = net::Gathering::begin();
    sends()
}

/// Messages that are queued, and are transmitted when this is dropped.
///
/// Most of a send's cost is in encrypting and transmitting. A server moves that to another core
/// by dropping this there. Channels may transmit earlier for reasons of their own.
#[must_use = "dropping this transmits at once, as `gather` does"]
pub struct Gathered {
    _held: net::Held,
}

impl Gathered {
    /// Runs `sends` as [`gather`] does. Inside another gathering, that one transmits.
    pub fn new(sends: impl FnOnce()) -> Self {
        let gathering = net::Gathering::begin();
        sends();
        Self { _held: gathering.map(net::Gathering::hold).unwrap_or_default() }
    }
}

impl fmt::Debug for Gathered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gathered").finish_non_exhaustive()
    }
}
