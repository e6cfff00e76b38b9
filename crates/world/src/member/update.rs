//! What a member is handed.

use freshwire::Command;
use freshwire::stream::Reader;

use crate::{Event, Object, Refusal, Transfer};

/// A change in what a member sees, a message for it, or news of its connection.
#[derive(Debug)]
#[non_exhaustive]
pub enum Update {
    /// An object has come into view.
    Entered(Object),
    /// An object in view has a newer value, or a new owner.
    Changed(Object),
    /// An object has gone out of view, or out of the world. This is how it was last seen.
    Left(Object),
    /// Everything in view has been handed over. It follows each `Connected`, and each
    /// [`watch`](crate::Member::watch) and [`sync`](crate::Member::sync).
    Synced,
    /// An event. Its sender's objects, as seen so far, are as they were when it was sent.
    Event(Event),
    /// A command, which pins as an event does.
    #[non_exhaustive]
    Command {
        /// The member who sent it, or `None` for the hub.
        sender: Option<String>,
        /// The request, and the way to answer it.
        command: Command,
    },
    /// A file has been offered, has moved on, or has ended.
    File(Box<Transfer>),
    /// A frame stream that this member has subscribed to has begun to reach it.
    #[non_exhaustive]
    Stream {
        /// The member whose stream it is.
        sender: String,
        /// The name that it was opened under.
        name: String,
        /// Its frames.
        reader: Reader,
    },
    /// An object has been handed over to this member, which can now change it.
    Granted(Object),
    /// An object is no longer this member's: it was handed over, removed by the hub, or refused.
    Revoked(Object),
    /// The hub or relay has refused something that this member sent. Just before
    /// `Disconnected`, it may also say that the member had fallen too far behind.
    Refused(Refusal),
    /// The member is logged in, for the first time or again. Its objects and groups are back.
    Connected,
    /// The connection has ended, and the member is looking for another. Everything leaves its view.
    /// Events sent or due around now may be lost.
    Disconnected,
    /// The hub or relay has fallen silent. Nothing is lost yet.
    Unreachable,
    /// It has been heard again, with nothing lost.
    Reachable,
    /// This member's site is cut off from the rest of the world. Its members still see each other.
    Isolated,
    /// The site is part of the world again.
    #[non_exhaustive]
    Rejoined {
        /// Whether events between the site and the rest may have been lost in the meantime.
        missed_events: bool,
    },
}
