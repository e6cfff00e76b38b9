//! A map for any number of members, on which each sees a chosen number of others.

use std::fmt::Write;

use freshwire_world::Map;

/// From each room of a ring one sees that room, and two to either side.
pub const ROOMS_IN_VIEW: usize = 5;
const ROOM_METRES: usize = 20;

/// How many rooms give each of `members`, spread evenly, about `visible` others in view.
pub fn rooms_for(members: usize, visible: usize) -> usize {
    (members * ROOMS_IN_VIEW / visible).max(ROOMS_IN_VIEW)
}

/// A row of square rooms, each with a door to the next, and the last with one to the first.
pub fn ring(rooms: usize) -> Map {
    let mut text = String::from("version = 1\nreach = 2\n");
    for room in 0..rooms {
        let (west, east, next) = (room * ROOM_METRES, (room + 1) * ROOM_METRES, (room + 1) % rooms);
        let _ = write!(
            text,
            "[[room]]\nname = 'r{room}'\nmin = [{west}, 0, 0]\nmax = [{east}, 3, {ROOM_METRES}]\n\
             [[door]]\nbetween = ['r{room}', 'r{next}']\nat = [{east}, 1, 10]\n"
        );
    }
    text.parse().expect("the ring is a map")
}
