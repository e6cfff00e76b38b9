//! Events, commands and files that a member sends.

use std::ffi::{c_char, c_void};

use freshwire_world as world;

use super::member::{self, Member};
use super::shelf::Shelf;
use crate::boundary::*;
use crate::command::Call;
use crate::status::Status;

/// Every member.
pub const AUDIENCE_EVERYONE: u32 = 1;
/// The members in a room, and the observers who watch it.
pub const AUDIENCE_ROOM: u32 = 2;
/// The members who have joined a group.
pub const AUDIENCE_GROUP: u32 = 3;
/// One member, or several.
pub const AUDIENCE_MEMBERS: u32 = 4;
/// The hub's application.
pub const AUDIENCE_HUB: u32 = 5;

/// Whom an event is for. Its sender never gets it. This struct never grows.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Audience {
    /// A FRESHWIRE_AUDIENCE_ constant.
    kind: u32,
    /// How many `members` there are.
    member_count: u32,
    /// The room, the group or the one member.
    name: *const c_char,
    /// Several members, if `name` is null. A received event lists even a single one here.
    members: *const *const c_char,
}

impl Audience {
    unsafe fn read(self) -> Result<world::Audience> {
        let name = || text(self.name, "to.name");
        Ok(match self.kind {
            AUDIENCE_EVERYONE => world::Audience::Everyone,
            AUDIENCE_ROOM => world::Audience::room(name()?),
            AUDIENCE_GROUP => world::Audience::group(name()?),
            AUDIENCE_MEMBERS if !self.name.is_null() => world::Audience::member(name()?),
            AUDIENCE_MEMBERS => {
                let names = texts(self.members, self.member_count as usize, "to.members")?;
                world::Audience::Members(names.into_iter().map(String::from).collect())
            }
            AUDIENCE_HUB => world::Audience::Hub,
            kind => {
                return Err(bad_argument(format_args!(
                    "{kind} is no FRESHWIRE_AUDIENCE_ constant"
                )));
            }
        })
    }

    pub(super) fn of(audience: &world::Audience, shelf: &mut Shelf) -> Self {
        let (kind, name, members) = match audience {
            world::Audience::Everyone => (AUDIENCE_EVERYONE, None, &[][..]),
            world::Audience::Room(room) => (AUDIENCE_ROOM, Some(&**room), &[][..]),
            world::Audience::Group(group) => (AUDIENCE_GROUP, Some(&**group), &[][..]),
            world::Audience::Members(names) => (AUDIENCE_MEMBERS, None, &names[..]),
            world::Audience::Hub => (AUDIENCE_HUB, None, &[][..]),
            _ => (0, None, &[][..]),
        };
        let members: Vec<_> = members.iter().map(|name| shelf.text(name)).collect();
        let (member_count, members) = (members.len() as u32, shelf.list(&members));
        Self { kind, member_count, name: shelf.optional_text(name), members }
    }
}

fn unless_full<T>(outcome: std::result::Result<T, world::Error>) -> Result<Option<T>> {
    match outcome {
        Err(world::Error::Full) => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}

/// Sends an event. It is received once and in order, with the member's objects as they are now.
/// The timeout is for room, and ends in FRESHWIRE_FULL.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_member_send(
    member: *mut Member,
    to: Audience,
    topic: *const c_char,
    data: *const c_void,
    len: usize,
    timeout_ns: i64,
) -> Status {
    entry(|| {
        let (topic, data) = (text(topic, "topic")?, slice(data.cast::<u8>(), len, "data")?);
        let send = |_| unless_full(member::member(member)?.try_send(to.read()?, topic, data));
        Ok(poll(timeout_ns, send)?.ok_or(world::Error::Full)?)
    })
}

/// Like freshwire_send_command, for a command to the member `to`, or if that is null to the hub's
/// application. It ends as not run if there is no such member.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_member_command(
    member: *mut Member,
    to: *const c_char,
    data: *const c_void,
    len: usize,
    call: *mut *mut Call,
    timeout_ns: i64,
) -> Status {
    entry(|| {
        let (out, timeout) = (Out::new(call, "call")?, duration(timeout_ns, "timeout_ns")?);
        let (to, data) = (optional_text(to, "to")?, slice(data.cast::<u8>(), len, "data")?);
        let started = poll(timeout_ns, |waited| {
            unless_full(member::member(member)?.try_command(
                to,
                data,
                timeout.saturating_sub(waited),
            ))
        })?;
        out.put(Call::register(started.ok_or(world::Error::Full)?)?);
        Ok(())
    })
}

/// Offers the member `to` the file at `path` under `name`. Receiving drives the transfer on at both
/// ends, and tells of it in FRESHWIRE_UPDATE_FILE. `id` may be null.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_member_send_file(
    member: *mut Member,
    to: *const c_char,
    name: *const c_char,
    path: *const c_char,
    id: *mut u64,
) -> Status {
    entry(|| {
        let (to, name) = (text(to, "to")?, text(name, "name")?);
        Out::optional(id).put(member::member(member)?.send_file(
            to,
            name,
            file_path(path, "path")?,
        )?);
        Ok(())
    })
}

/// Accepts an offered file into a folder, or under a path of its own. It appears there when it is
/// whole and its checksum is right, and never replaces a file.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_member_accept_file(
    member: *mut Member,
    id: u64,
    path: *const c_char,
) -> Status {
    entry(|| Ok(member::member(member)?.accept_file(id, file_path(path, "path")?)?))
}

/// Declines an offered file, or ends a transfer in either direction.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub extern "C" fn freshwire_member_cancel_file(member: *mut Member, id: u64) -> Status {
    entry(|| Ok(member::member(member)?.cancel_file(id)?))
}
