//! Joining a world, and what a member asks to hear of.

use std::ffi::{c_char, c_void};
use std::sync::Arc;

use freshwire_world::{Invitation, MemberBuilder};

use super::object::Place;
use super::receive::Updates;
use super::shelf::Shelf;
use crate::boundary::*;
use crate::options::{self, Options, apply, given};
use crate::status::Status;

/// One participant in a world, through a hub or a relay. Keep receiving: that is also what
/// reconnects it and moves its files. freshwire_close logs it out, and freshwire_open_stream opens
/// a frame stream for those who see it, which ends with the connection.
pub struct Member {
    pub(super) inner: Arc<freshwire_world::Member>,
    /// What the last look-up has lent.
    pub(super) shelf: Shelf,
}

impl Object for Member {
    const TYPES: &[Type] = &[Type::Member];
}

/// It has a lock of its own, so the handle is free for other calls meanwhile.
pub(crate) fn member<T>(handle: *mut T) -> Result<Arc<freshwire_world::Member>> {
    Ok(Id::of(handle).lock::<Member>()?.inner.clone())
}

/// The choices for joining a world.
#[repr(C)]
pub struct JoinOptions {
    size: usize,
    /// The settings of its channel. The limits on keys, state and events' bytes are set for you.
    options: *const Options,
    /// Further hubs or relays of the same world, for when those before them do not answer.
    fallbacks: *const *const c_char,
    fallback_count: usize,
    /// Where the avatar starts. Default: a spawn point of the map's first room.
    at: *const Place,
    /// The avatar's first payload.
    payload: *const c_void,
    payload_len: usize,
    /// Up to 4 KiB for the hub's application to check, such as a password.
    credential: *const c_void,
    credential_len: usize,
    /// How long the first connection may take. Later ones have no limit. Default: 10 s.
    timeout_ns: i64,
    /// Takes this FRESHWIRE_PATH_ or fails.
    path: u32,
    /// Joins with no avatar, to watch rooms of its choice.
    observer: u32,
}

/// The terms of an invitation.
#[repr(C)]
pub struct InviteOptions {
    size: usize,
    /// Admits only this name, and lets it take over from whoever has it. Default: any name.
    name: *const c_char,
    /// Also lets its holder run a relay.
    relay: u64,
}

// SAFETY: a size, then numbers and pointers with no padding.
unsafe impl Record for JoinOptions {}
// SAFETY: as above.
unsafe impl Record for InviteOptions {}

unsafe fn enter(
    world: *const c_char,
    name: *const c_char,
    options: *const JoinOptions,
    member: *mut *mut Member,
    finish: fn(
        MemberBuilder,
    ) -> std::result::Result<freshwire_world::Member, freshwire_world::Error>,
) -> Result {
    let (out, from) = (Out::new(member, "member")?, read(options, "options")?);
    let mut to = freshwire_world::Member::builder(text(world, "world")?, text(name, "name")?)
        .options(options::options(from.options)?)
        .path(options::path(from.path)?)
        .payload(slice(from.payload.cast::<u8>(), from.payload_len, "payload")?)
        .credential(slice(from.credential.cast::<u8>(), from.credential_len, "credential")?);
    to = texts(from.fallbacks, from.fallback_count, "fallbacks")?
        .into_iter()
        .fold(to, MemberBuilder::fallback);
    to = apply(to, unless_zero(from.timeout_ns, "timeout_ns")?, MemberBuilder::timeout);
    to = match (from.observer != 0, from.at.is_null()) {
        (true, false) => {
            return Err(bad_argument("an observer stands nowhere; leave out `at`"));
        }
        (true, true) => to.observer(true),
        (false, false) => to.at(required(from.at, "at")?.read()?),
        (false, true) => to,
    };
    let driver = read(from.options, "options")?.driver()?;
    let inner = Arc::new(finish(to)?);
    let updates = Updates::new(inner.clone(), driver);
    let main = Member { inner, shelf: Shelf::default() };
    out.put(Id::with_sides(Type::Member, main, updates)?.pointer());
    Ok(())
}

/// Joins a world through a ticket, or the name of a hub or relay on this host. `name` is 1 to 64
/// bytes, and unique in the world.
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_member_join(
    world: *const c_char,
    name: *const c_char,
    options: *const JoinOptions,
    member: *mut *mut Member,
) -> Status {
    entry(|| enter(world, name, options, member, MemberBuilder::join))
}

/// Like freshwire_member_join, but returns at once. Receiving drives it on, and gives
/// FRESHWIRE_UPDATE_CONNECTED or the failure.
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_member_start(
    world: *const c_char,
    name: *const c_char,
    options: *const JoinOptions,
    member: *mut *mut Member,
) -> Status {
    entry(|| enter(world, name, options, member, MemberBuilder::start))
}

/// Writes a ticket that admits members for `valid_for_ns`, in whole seconds, signed with a hub's or
/// relay's `own` ticket. A member that is connected stays when it expires, but cannot come back.
/// `needed` may be null; it counts the NUL.
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_ticket_invite(
    own: *const c_char,
    valid_for_ns: i64,
    options: *const InviteOptions,
    buffer: *mut c_char,
    capacity: usize,
    needed: *mut usize,
) -> Status {
    entry(|| {
        let from = read(options, "options")?;
        let mut to = Invitation::new(duration(valid_for_ns, "valid_for_ns")?);
        to = apply(to, optional_text(from.name, "name")?, Invitation::name);
        to = apply(to, given(from.relay), |to, _| to.relay(true));
        let ticket = to.issue(&text(own, "own")?.parse()?)?;
        write_text(&ticket.to_string(), buffer, capacity, needed)
    })
}

/// Sets the rooms that an observer sees. FRESHWIRE_UPDATE_SYNCED follows their snapshot.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_member_watch(
    member: *mut Member,
    rooms: *const *const c_char,
    count: usize,
) -> Status {
    entry(|| Ok(self::member(member)?.watch(texts(rooms, count, "rooms")?)?))
}

/// Joins a group, to get its events. A group is only a name, and exists while it has members.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_member_join_group(
    member: *mut Member,
    group: *const c_char,
) -> Status {
    entry(|| Ok(self::member(member)?.join_group(text(group, "group")?)?))
}

/// Leaves a group.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_member_leave_group(
    member: *mut Member,
    group: *const c_char,
) -> Status {
    entry(|| Ok(self::member(member)?.leave_group(text(group, "group")?)?))
}

/// Asks for `sender`'s frame stream. FRESHWIRE_UPDATE_STREAM comes whenever that stream is open and
/// the sender's avatar is in view, and its reader ends when either is no longer so.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_member_subscribe(
    member: *mut Member,
    sender: *const c_char,
    stream: *const c_char,
) -> Status {
    entry(|| Ok(self::member(member)?.subscribe(text(sender, "sender")?, text(stream, "stream")?)?))
}

/// No longer asks for `sender`'s frame stream.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_member_unsubscribe(
    member: *mut Member,
    sender: *const c_char,
    stream: *const c_char,
) -> Status {
    entry(|| {
        Ok(self::member(member)?.unsubscribe(text(sender, "sender")?, text(stream, "stream")?)?)
    })
}

/// Asks for FRESHWIRE_UPDATE_SYNCED once the hub has taken all that this member has done so far,
/// and the snapshot of what it sees from there has arrived.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub extern "C" fn freshwire_member_sync(member: *mut Member) -> Status {
    entry(|| Ok(self::member(member)?.sync()?))
}
