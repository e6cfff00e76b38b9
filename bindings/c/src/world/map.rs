//! A world's rooms and doors.

use std::ffi::c_char;
use std::sync::Arc;

use super::member::{self, Member};
use crate::boundary::*;
use crate::library::{NAME_CAPACITY, fixed_name};
use crate::status::{NOT_FOUND, Status};

/// Rooms joined by doors. It never changes, but a later login may bring another.
pub struct Map(Arc<freshwire_world::Map>);

impl Object for Map {
    const TYPES: &[Type] = &[Type::Map];
}

/// A box with a name. Positions are x, y and z, where y is up.
#[repr(C)]
pub struct Room {
    size: usize,
    min: [f32; 3],
    max: [f32; 3],
    /// Where things appear that are put in the room by its name: three floats each, lent until the
    /// map is freed.
    spawns: *const f32,
    spawn_count: usize,
    name: [c_char; NAME_CAPACITY],
}

/// Joins two rooms, both ways.
#[repr(C)]
pub struct Door {
    size: usize,
    /// The rooms' numbers.
    between: [usize; 2],
    position: [f32; 3],
    reserved: u32,
}

// SAFETY: a size, then numbers and pointers with no padding.
unsafe impl Record for Room {}
// SAFETY: as above.
unsafe impl Record for Door {}

/// Gives the world's map, which is yours to free. FRESHWIRE_DISCONNECTED before the first login.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_member_map(member: *mut Member, map: *mut *mut Map) -> Status {
    entry(|| {
        let out = Out::new(map, "map")?;
        let map = member::member(member)?.map().ok_or(freshwire_world::Error::Disconnected)?;
        out.put(Id::new(Type::Map, Map(map))?.pointer());
        Ok(())
    })
}

/// Lists the rooms. A room's index here is its number everywhere. Newcomers start in the first.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_map_rooms(
    map: *mut Map,
    rooms: *mut Room,
    capacity: usize,
    count: *mut usize,
) -> Status {
    entry(|| {
        let (out, count) = (Records::many(rooms, capacity, "rooms")?, Out::new(count, "count")?);
        let describe = |room: &freshwire_world::Room| Room {
            size: 0,
            min: room.min(),
            max: room.max(),
            spawns: room.spawns().as_ptr().cast(),
            spawn_count: room.spawns().len(),
            name: fixed_name(room.name()),
        };
        out.put_all(Id::of(map).lock::<Map>()?.0.rooms().iter().map(describe).collect(), count)
    })
}

/// Lists the doors.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_map_doors(
    map: *mut Map,
    doors: *mut Door,
    capacity: usize,
    count: *mut usize,
) -> Status {
    entry(|| {
        let (out, count) = (Records::many(doors, capacity, "doors")?, Out::new(count, "count")?);
        let describe = |door: &freshwire_world::Door| Door {
            size: 0,
            between: door.between(),
            position: door.position(),
            reserved: 0,
        };
        out.put_all(Id::of(map).lock::<Map>()?.0.doors().iter().map(describe).collect(), count)
    })
}

/// Tells through how many doors one sees.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_map_reach(map: *mut Map, doors: *mut usize) -> Status {
    entry(|| {
        Out::new(doors, "doors")?.put(Id::of(map).lock::<Map>()?.0.reach());
        Ok(())
    })
}

/// Gives the number of the room with this name, or FRESHWIRE_NOT_FOUND.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_map_room_named(
    map: *mut Map,
    name: *const c_char,
    room: *mut usize,
) -> Status {
    entry(|| {
        let out = Out::new(room, "room")?;
        let room = Id::of(map).lock::<Map>()?.0.room_named(text(name, "name")?);
        out.put(room.ok_or_else(|| note(NOT_FOUND, "no room has that name"))?);
        Ok(())
    })
}

/// Gives the number of the first room that holds this position, or FRESHWIRE_NOT_FOUND.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_map_room_at(
    map: *mut Map,
    x: f32,
    y: f32,
    z: f32,
    room: *mut usize,
) -> Status {
    entry(|| {
        let out = Out::new(room, "room")?;
        let room = Id::of(map).lock::<Map>()?.0.room_at([x, y, z]);
        out.put(room.ok_or_else(|| note(NOT_FOUND, "the position is in no room"))?);
        Ok(())
    })
}

/// The visibility rule: whether a member in the room `from` sees what is in the room `to`.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_map_sees(
    map: *mut Map,
    from: usize,
    to: usize,
    sees: *mut u32,
) -> Status {
    entry(|| {
        Out::new(sees, "sees")?.put(Id::of(map).lock::<Map>()?.0.sees(from, to).into());
        Ok(())
    })
}
