//! Lets many messages to many channels leave in few packets.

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
