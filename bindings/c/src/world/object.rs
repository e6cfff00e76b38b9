//! Objects: changing those that a member owns, and looking up those that it sees.

use std::ffi::{c_char, c_void};

use freshwire_world as world;

use super::member::{self, Member};
use super::shelf::Shelf;
use crate::boundary::*;
use crate::status::{NOT_FOUND, Status};

/// Where to put an object: see freshwire_place_at, _in and _carried. This struct never grows.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Place {
    /// Unless null, at one of this room's spawn points.
    room: *const c_char,
    position: [f32; 3],
    /// With its owner's avatar, wherever that goes.
    is_carried: u32,
}

impl Place {
    pub(super) unsafe fn read<'a>(self) -> Result<world::Place<'a>> {
        Ok(match optional_text(self.room, "room")? {
            _ if self.is_carried != 0 => world::Place::Carried,
            Some(room) => world::Place::In(room),
            None => world::Place::At(self.position),
        })
    }
}

/// An object as it was at one moment. Every member but an observer has one for itself, its avatar.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct WorldObject {
    size: usize,
    /// Unique in the world. An avatar's is "@" and its member's name.
    id: *const c_char,
    /// The member who owns it, or null for the hub.
    owner: *const c_char,
    /// Aligned to 8 bytes, and never null.
    payload: *const c_void,
    payload_len: usize,
    /// The number of its room in the map.
    room: usize,
    position: [f32; 3],
    is_avatar: u32,
    /// The time since its owner set this position and payload, as of the call.
    age_ns: i64,
    /// Whether it stays when its owner leaves.
    stays: u64,
    /// The member who has left it with the hub, and who may take it back, or null.
    kept_for: *const c_char,
}

// SAFETY: a size, then numbers and pointers with no padding.
unsafe impl Record for WorldObject {}

impl WorldObject {
    pub(super) fn of(object: &world::Object, shelf: &mut Shelf) -> Self {
        Self {
            size: size_of::<Self>(),
            id: shelf.text(object.id()),
            owner: shelf.optional_text(object.owner()),
            payload: shelf.bytes(object.payload()),
            payload_len: object.payload().len(),
            room: object.room(),
            position: object.position(),
            is_avatar: object.is_avatar().into(),
            age_ns: nanos(object.age()),
            stays: object.stays().into(),
            kept_for: shelf.optional_text(object.kept_for()),
        }
    }
}

/// Moves the avatar, and the member's view with it. A newer value replaces one that still waits.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_member_move_to(member: *mut Member, place: Place) -> Status {
    entry(|| Ok(member::member(member)?.move_to(place.read()?)?))
}

/// Moves the avatar and sets its payload, as one value.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_member_move_with(
    member: *mut Member,
    place: Place,
    payload: *const c_void,
    len: usize,
) -> Status {
    entry(|| {
        let payload = slice(payload.cast::<u8>(), len, "payload")?;
        Ok(member::member(member)?.move_with(place.read()?, payload)?)
    })
}

/// Sets the avatar's payload.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_member_set_payload(
    member: *mut Member,
    payload: *const c_void,
    len: usize,
) -> Status {
    entry(|| {
        Ok(member::member(member)?.set_payload(slice(payload.cast::<u8>(), len, "payload")?)?)
    })
}

/// Makes an object, or changes one that the member owns. If the id is another's and out of view,
/// that comes back as FRESHWIRE_UPDATE_REFUSED and FRESHWIRE_UPDATE_REVOKED.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_member_put(
    member: *mut Member,
    id: *const c_char,
    place: Place,
    payload: *const c_void,
    len: usize,
) -> Status {
    entry(|| {
        let payload = slice(payload.cast::<u8>(), len, "payload")?;
        Ok(member::member(member)?.put(text(id, "id")?, place.read()?, payload)?)
    })
}

/// Marks an object to stay when the member leaves, or not to. The hub then keeps it, and a member
/// of the same name can take it back with freshwire_member_put.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_member_set_stays(
    member: *mut Member,
    id: *const c_char,
    stays: u32,
) -> Status {
    entry(|| Ok(member::member(member)?.set_stays(text(id, "id")?, stays != 0)?))
}

/// Asks the hub to give an object, as it is now, to the member `to`, or if that is null to keep it.
/// The answer is FRESHWIRE_UPDATE_REVOKED or FRESHWIRE_UPDATE_REFUSED.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_member_hand_over(
    member: *mut Member,
    id: *const c_char,
    to: *const c_char,
) -> Status {
    entry(|| Ok(member::member(member)?.hand_over(text(id, "id")?, optional_text(to, "to")?)?))
}

/// Removes an object that the member owns.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_member_remove(member: *mut Member, id: *const c_char) -> Status {
    entry(|| Ok(member::member(member)?.remove(text(id, "id")?)?))
}

/// Looks up an object that the member owns, or one in view as of the last update received.
/// FRESHWIRE_NOT_FOUND if there is none. Its pointers are lent until the member's next look-up.
/// Threads: any, on the sending side. A look-up on any thread ends the last one's loans.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_member_get_object(
    member: *mut Member,
    id: *const c_char,
    object: *mut WorldObject,
) -> Status {
    entry(|| {
        let out = Records::one(object, "object")?;
        let member = &mut *Id::of(member).lock::<Member>()?;
        let found = member.inner.object(text(id, "id")?);
        let found = found.ok_or_else(|| note(NOT_FOUND, "no object with that id is in view"))?;
        member.shelf.clear();
        out.put(WorldObject::of(&found, &mut member.shelf));
        Ok(())
    })
}

/// Lists the others' objects in view, as of the last update received. It is a look-up.
/// Threads: any, on the sending side. A look-up on any thread ends the last one's loans.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_member_visible(
    member: *mut Member,
    objects: *mut WorldObject,
    capacity: usize,
    count: *mut usize,
) -> Status {
    entry(|| list(member, world::Member::visible, objects, capacity, count))
}

/// Lists the objects that the member owns, with its avatar. It is a look-up.
/// Threads: any, on the sending side. A look-up on any thread ends the last one's loans.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_member_owned(
    member: *mut Member,
    objects: *mut WorldObject,
    capacity: usize,
    count: *mut usize,
) -> Status {
    entry(|| list(member, world::Member::owned, objects, capacity, count))
}

unsafe fn list(
    member: *mut Member,
    which: fn(&world::Member) -> Vec<world::Object>,
    objects: *mut WorldObject,
    capacity: usize,
    count: *mut usize,
) -> Result {
    let (out, count) = (Records::many(objects, capacity, "objects")?, Out::new(count, "count")?);
    let Member { inner, shelf } = &mut *Id::of(member).lock::<Member>()?;
    shelf.clear();
    out.put_all(which(inner).iter().map(|it| WorldObject::of(it, shelf)).collect(), count)
}
