//! What a member is handed, as C sees it.

use std::ffi::{c_char, c_void};

use freshwire_world::{self as world, TransferState};

use super::message::Audience;
use super::object::WorldObject;
use super::shelf::Shelf;
use crate::boundary::*;
use crate::command::Command;
use crate::inbox::Loan;
use crate::status::Status;
use crate::stream::Reader;

/// `object` has come into view.
pub const UPDATE_ENTERED: u32 = 1;
/// `object`, which is in view, has a newer value or a new owner.
pub const UPDATE_CHANGED: u32 = 2;
/// `object` has gone out of view, or out of the world. This is how it was last seen.
pub const UPDATE_LEFT: u32 = 3;
/// Everything in view has been handed over. It follows each login, watch and sync.
pub const UPDATE_SYNCED: u32 = 4;
/// An event. Its sender's objects, as received so far, are as they were when it was sent.
pub const UPDATE_EVENT: u32 = 5;
/// An event that wants a reply, through `command`.
pub const UPDATE_COMMAND: u32 = 6;
/// A file has been offered, has moved on, or has ended: see `transfer`.
pub const UPDATE_FILE: u32 = 7;
/// A frame stream that the member has subscribed to, named in `topic`. Keep `reader` to read it.
pub const UPDATE_STREAM: u32 = 8;
/// `object` has been handed over to this member, which can now change it.
pub const UPDATE_GRANTED: u32 = 9;
/// `object` is no longer this member's: it was handed over, removed by the hub, or refused.
pub const UPDATE_REVOKED: u32 = 10;
/// The hub or relay has refused something: `refusal` is the rule, and `data` has the words.
pub const UPDATE_REFUSED: u32 = 11;
/// The member is logged in, for the first time or again. Its objects and groups are back.
pub const UPDATE_CONNECTED: u32 = 12;
/// The connection has ended, and the member is looking for another. Everything leaves its view.
/// Events sent or due around now may be lost.
pub const UPDATE_DISCONNECTED: u32 = 13;
/// The hub or relay has fallen silent. Nothing is lost yet.
pub const UPDATE_UNREACHABLE: u32 = 14;
/// It has been heard again, with nothing lost.
pub const UPDATE_REACHABLE: u32 = 15;
/// The member's site is cut off from the rest of the world. Its members still see each other.
pub const UPDATE_ISOLATED: u32 = 16;
/// The site is part of the world again: see `missed_events`.
pub const UPDATE_REJOINED: u32 = 17;

/// It waits for freshwire_member_accept_file or freshwire_member_cancel_file.
pub const TRANSFER_OFFERED: u32 = 1;
/// It is on its way.
pub const TRANSFER_MOVING: u32 = 2;
/// Its receiver has stored it.
pub const TRANSFER_DONE: u32 = 3;
/// It has ended, and no part of it is left at its receiver.
pub const TRANSFER_FAILED: u32 = 4;

/// A file on its way to or from a member, as it was at one moment.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Transfer {
    size: usize,
    /// The same at both ends.
    id: u64,
    /// The other member.
    member: *const c_char,
    /// The sender's name for the file. It has no path in it.
    name: *const c_char,
    /// The file's size, and how much of it its receiver has.
    bytes: u64,
    received: u64,
    /// A FRESHWIRE_TRANSFER_ constant.
    state: u32,
    /// Whether the other member sends it.
    is_incoming: u32,
    /// Why it has failed, or null.
    failure: *const c_char,
    /// Its checksum, once it is done.
    sha256: [u8; 32],
}

/// A change in what a member sees, a message for it, or news of its connection. Fields that its
/// kind lacks are zero. Its pointers and handles are lent until the member's next receive or free.
#[repr(C)]
pub struct Update {
    size: usize,
    /// A FRESHWIRE_UPDATE_ constant. Ignore kinds that you do not know.
    kind: u32,
    refusal: Status,
    object: *const WorldObject,
    /// Who sent an event, command or stream, which cannot be forged. Null for the hub.
    sender: *const c_char,
    topic: *const c_char,
    /// Never null. The bytes are aligned to 8, and a NUL follows them.
    data: *const c_void,
    len: usize,
    /// The time since an event or command was sent, as of the receive.
    age_ns: i64,
    audience: *const Audience,
    /// See freshwire_keep.
    command: *mut Command,
    /// See freshwire_keep.
    reader: *mut Reader,
    transfer: *const Transfer,
    /// Whether events between the site and the rest may have been lost while it was cut off.
    missed_events: u64,
}

// SAFETY: a size, then numbers and pointers with no padding.
unsafe impl Record for Update {}

impl Transfer {
    fn of(transfer: &world::Transfer, shelf: &mut Shelf) -> Self {
        let (state, failure, sha256) = match &transfer.state {
            TransferState::Offered => (TRANSFER_OFFERED, None, None),
            TransferState::Done { sha256 } => (TRANSFER_DONE, None, Some(*sha256)),
            TransferState::Failed(why) => (TRANSFER_FAILED, Some(&**why), None),
            _ => (TRANSFER_MOVING, None, None),
        };
        Self {
            size: size_of::<Self>(),
            id: transfer.id,
            member: shelf.text(&transfer.member),
            name: shelf.text(&transfer.name),
            bytes: transfer.size,
            received: transfer.received,
            state,
            is_incoming: transfer.is_incoming.into(),
            failure: shelf.optional_text(failure),
            sha256: sha256.unwrap_or_default(),
        }
    }
}

impl Update {
    fn notice(kind: u32) -> Self {
        static NO_DATA: u64 = 0;
        Self { kind, data: (&raw const NO_DATA).cast(), ..Self::zeroed() }
    }

    fn with_data(kind: u32, data: &[u8], shelf: &mut Shelf) -> Self {
        Self { kind, data: shelf.bytes(data), len: data.len(), ..Self::zeroed() }
    }

    fn of_object(kind: u32, object: &world::Object, shelf: &mut Shelf) -> Self {
        let object = WorldObject::of(object, shelf);
        Self { object: shelf.record(object), ..Self::notice(kind) }
    }

    pub(super) fn of(
        from: world::Update,
        shelf: &mut Shelf,
        loans: &mut Vec<Loan>,
    ) -> Result<Self> {
        use world::Update as From;
        let mut lend = |id| {
            loans.push(Loan::new(id));
            id
        };
        Ok(match from {
            From::Entered(object) => Self::of_object(UPDATE_ENTERED, &object, shelf),
            From::Changed(object) => Self::of_object(UPDATE_CHANGED, &object, shelf),
            From::Left(object) => Self::of_object(UPDATE_LEFT, &object, shelf),
            From::Granted(object) => Self::of_object(UPDATE_GRANTED, &object, shelf),
            From::Revoked(object) => Self::of_object(UPDATE_REVOKED, &object, shelf),
            From::Event(event) => {
                let audience = Audience::of(event.audience(), shelf);
                Self {
                    sender: shelf.optional_text(event.sender()),
                    topic: shelf.text(event.topic()),
                    age_ns: nanos(event.age()),
                    audience: shelf.record(audience),
                    ..Self::with_data(UPDATE_EVENT, event.data(), shelf)
                }
            }
            From::Command { sender, command, .. } => {
                let update = Self::with_data(UPDATE_COMMAND, command.data(), shelf);
                Self {
                    sender: shelf.optional_text(sender.as_deref()),
                    age_ns: nanos(command.age()),
                    command: lend(Id::new(Type::Command, Command(Some(command)))?).pointer(),
                    ..update
                }
            }
            From::File(transfer) => {
                let transfer = Transfer::of(&transfer, shelf);
                Self { transfer: shelf.record(transfer), ..Self::notice(UPDATE_FILE) }
            }
            From::Stream { sender, name, reader, .. } => Self {
                sender: shelf.text(&sender),
                topic: shelf.text(&name),
                reader: lend(Id::new(Type::Reader, Reader(reader))?).pointer(),
                ..Self::notice(UPDATE_STREAM)
            },
            From::Refused(refusal) => Self {
                refusal: refusal_status(&refusal),
                ..Self::with_data(UPDATE_REFUSED, refusal.to_string().as_bytes(), shelf)
            },
            From::Rejoined { missed_events, .. } => {
                Self { missed_events: missed_events.into(), ..Self::notice(UPDATE_REJOINED) }
            }
            From::Synced => Self::notice(UPDATE_SYNCED),
            From::Connected => Self::notice(UPDATE_CONNECTED),
            From::Disconnected => Self::notice(UPDATE_DISCONNECTED),
            From::Unreachable => Self::notice(UPDATE_UNREACHABLE),
            From::Reachable => Self::notice(UPDATE_REACHABLE),
            From::Isolated => Self::notice(UPDATE_ISOLATED),
            _ => Self::notice(0),
        })
    }
}
