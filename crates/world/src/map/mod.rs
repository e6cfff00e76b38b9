//! Rooms, the doors between them, and who sees whom.

mod file;
mod tables;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::mem;

pub use file::MapError;
use serde::{Deserialize, Serialize};

use crate::{Place, Refusal, RefusalKind};

/// `[x, y, z]`, where `y` is up.
pub type Position = [f32; 3];

pub(crate) type RoomId = u16;

/// Every member holds, for each room, the rooms seen from it. This keeps that within 8 MiB.
const MAX_SIGHTS: usize = 1 << 22;

/// Rooms joined by doors. From each room one sees it and those within [`reach`](Self::reach) doors.
#[derive(Clone, Debug, PartialEq)]
pub struct Map {
    plan: Plan,
    ids: HashMap<String, RoomId>,
    /// For each room, those seen from it, in order.
    views: Vec<Vec<RoomId>>,
}

/// What a map is made from, and what travels.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Plan {
    reach: u16,
    rooms: Vec<Room>,
    doors: Vec<Door>,
}

/// A box with a name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Room {
    name: String,
    min: Position,
    max: Position,
    spawns: Vec<Position>,
}

/// Joins two rooms, both ways.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Door {
    between: [RoomId; 2],
    position: Position,
}

impl Map {
    /// The file of [`building`](Self::building), to start a map of your own from.
    pub const BUILDING_TOML: &str = include_str!("building.toml");

    /// The built-in map: one floor, with two long corridors.
    pub fn building() -> Self {
        Self::BUILDING_TOML.parse().expect("the built-in map is right")
    }

    /// What a relay has until its hub has answered.
    pub(crate) fn empty() -> Self {
        Self { plan: Plan::default(), ids: HashMap::new(), views: Vec::new() }
    }

    /// `None` if the plan has no room, a room with no spawn point, a door to nowhere, or too many
    /// rooms that see each other.
    pub(crate) fn new(plan: Plan) -> Option<Self> {
        let rooms = RoomId::try_from(plan.rooms.len()).ok().filter(|&rooms| rooms > 0)?;
        let mut neighbours = vec![Vec::new(); rooms.into()];
        for &Door { between: [a, b], .. } in &plan.doors {
            neighbours.get_mut(usize::from(a))?.push(b);
            neighbours.get_mut(usize::from(b))?.push(a);
        }
        let mut sights = 0;
        let views = (0..rooms).map(|room| {
            let view = within_reach(room, plan.reach, &neighbours);
            sights += view.len();
            (sights <= MAX_SIGHTS).then_some(view)
        });
        let views = views.collect::<Option<_>>()?;
        plan.rooms.iter().all(|room| !room.spawns.is_empty()).then(|| Self {
            ids: plan.rooms.iter().map(|room| room.name.clone()).zip(0..rooms).collect(),
            views,
            plan,
        })
    }

    /// All rooms. A room's index here is its number everywhere. Newcomers start in the first.
    pub fn rooms(&self) -> &[Room] {
        &self.plan.rooms
    }

    /// All doors.
    pub fn doors(&self) -> &[Door] {
        &self.plan.doors
    }

    /// Through how many doors one sees.
    pub fn reach(&self) -> usize {
        self.plan.reach.into()
    }

    /// The room with this name.
    pub fn room_named(&self, name: &str) -> Option<usize> {
        self.ids.get(name).map(|&room| room.into())
    }

    /// The first room that holds `position`.
    pub fn room_at(&self, position: Position) -> Option<usize> {
        self.rooms().iter().position(|room| room.contains(position))
    }

    /// The visibility rule: whether a member in the room `from` sees what is in the room `to`.
    pub fn sees(&self, from: usize, to: usize) -> bool {
        let (view, to) = (self.views.get(from), RoomId::try_from(to).ok());
        view.zip(to).is_some_and(|(view, to)| view.binary_search(&to).is_ok())
    }

    /// The rooms that are seen from `room`, itself among them, in order.
    pub fn seen_from(&self, room: usize) -> impl Iterator<Item = usize> {
        self.views.get(room).into_iter().flatten().map(|&room| room.into())
    }

    pub(crate) fn plan(&self) -> &Plan {
        &self.plan
    }

    pub(crate) fn view_from(&self, room: RoomId) -> &[RoomId] {
        &self.views[usize::from(room)]
    }

    pub(crate) fn id_of(&self, room: &str) -> Result<RoomId, Refusal> {
        self.ids.get(room).copied().ok_or_else(|| {
            RefusalKind::BadPlace.because(format!("no room is named {room:?}; see the map's rooms"))
        })
    }

    /// Where the object `id` goes. On a wall it stays in the room that it `was_in`.
    pub(crate) fn locate(
        &self,
        id: &str,
        place: Place,
        was_in: Option<RoomId>,
    ) -> Result<(RoomId, Position), Refusal> {
        match place {
            Place::At(position) => was_in
                .filter(|&room| self.holds(room, position))
                .or_else(|| self.room_at(position)?.try_into().ok())
                .map(|room| (room, position))
                .ok_or_else(|| misplaced(position)),
            Place::In(name) => {
                let room = self.id_of(name)?;
                let spawns = self.rooms()[usize::from(room)].spawns();
                let choice = foldhash::quality::FixedState::default().hash_one(id) as usize;
                Ok((room, spawns[choice % spawns.len()]))
            }
            Place::Carried => Err(RefusalKind::BadPlace.because(format!(
                "no avatar can carry {id:?}; give it a position or a room's name"
            ))),
        }
    }

    pub(crate) fn check(&self, room: RoomId, position: Position) -> Result<(), Refusal> {
        if self.holds(room, position) { Ok(()) } else { Err(misplaced(position)) }
    }

    fn holds(&self, room: RoomId, position: Position) -> bool {
        self.rooms().get(usize::from(room)).is_some_and(|room| room.contains(position))
    }
}

fn misplaced(position: Position) -> Refusal {
    RefusalKind::BadPlace.because(if position.iter().all(|part| part.is_finite()) {
        format!(
            "the position {position:?} is in no room; keep within the bounds of the map's rooms"
        )
    } else {
        format!("the position {position:?} is not made of finite numbers; check what computed it")
    })
}

fn within_reach(start: RoomId, reach: u16, neighbours: &[Vec<RoomId>]) -> Vec<RoomId> {
    let mut is_seen = vec![false; neighbours.len()];
    is_seen[usize::from(start)] = true;
    let (mut seen, mut edge) = (vec![start], 0..1);
    for _ in 0..reach {
        for index in edge.clone() {
            for &beyond in &neighbours[usize::from(seen[index])] {
                if !mem::replace(&mut is_seen[usize::from(beyond)], true) {
                    seen.push(beyond);
                }
            }
        }
        edge = edge.end..seen.len();
        if edge.is_empty() {
            break;
        }
    }
    seen.sort_unstable();
    seen
}

impl Room {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its lowest corner.
    pub fn min(&self) -> Position {
        self.min
    }

    /// Its highest corner.
    pub fn max(&self) -> Position {
        self.max
    }

    /// Where things appear that are put in the room by its name. There is at least one.
    pub fn spawns(&self) -> &[Position] {
        &self.spawns
    }

    /// Whether `position` is inside it or on its walls.
    pub fn contains(&self, position: Position) -> bool {
        (0..3).all(|axis| (self.min[axis]..=self.max[axis]).contains(&position[axis]))
    }
}

impl Door {
    /// The two rooms.
    pub fn between(&self) -> [usize; 2] {
        self.between.map(usize::from)
    }

    /// Where it is.
    pub fn position(&self) -> Position {
        self.position
    }
}
