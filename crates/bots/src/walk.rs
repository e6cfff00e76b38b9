//! Where the bots go.

use std::time::Duration;

use anyhow::{Result, ensure};
use freshwire_world::{Map, Position, Room};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg32;

use crate::Walk;

/// The test clients of Elumalai's "Proxy Server for the Collaborative Virtual Environment" step
/// 0.2 m at a time. This is that at 20 Hz.
const METRES_PER_SECOND: f32 = 4.0;
/// The ends of those clients' two lanes.
const LANES: [[Position; 2]; 2] =
    [[[5.2, 1.5, 5.0], [85.8, 1.5, 5.0]], [[5.2, 1.5, 25.0], [85.8, 1.5, 25.0]]];
const LANE_ROOMS: [[&str; 3]; 2] = [
    ["corridor-nw", "corridor-167", "corridor-ne"],
    ["corridor-main", "corridor-125", "corridor-se"],
];
/// How often a random walker's next goal is a door.
const DOOR_CHANCE: f64 = 0.3;
/// The share of a room's width that walkers leave free along each wall.
const WALL_MARGIN: f32 = 0.02;

/// What the walkers of a crowd share.
pub(crate) struct Ground {
    walk: Walk,
    stride: f32,
    rooms: Vec<Room>,
    /// For each room, its doors and where they lead.
    exits: Vec<Vec<(Position, usize)>>,
    random: Pcg32,
}

/// One bot's place and goal.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Walker {
    pub(crate) position: Position,
    room: usize,
    goal: Position,
    /// The room behind the goal, if that is a door.
    beyond: Option<usize>,
}

impl Ground {
    pub(crate) fn new(
        map: &Map,
        walk: Option<Walk>,
        interval: Duration,
        seed: u64,
    ) -> Result<Self> {
        let has_corridors = has_corridors(map);
        let walk = walk.unwrap_or(if has_corridors { Walk::Corridors } else { Walk::Random });
        ensure!(
            has_corridors || walk != Walk::Corridors,
            "this world lacks the corridors of the built-in map; walk at random instead"
        );
        let mut exits = vec![Vec::new(); map.rooms().len()];
        for door in map.doors() {
            let [one, other] = door.between();
            exits[one].push((door.position(), other));
            exits[other].push((door.position(), one));
        }
        let stride = METRES_PER_SECOND * interval.as_secs_f32();
        Ok(Self {
            walk,
            stride,
            rooms: map.rooms().into(),
            exits,
            random: Pcg32::seed_from_u64(seed),
        })
    }

    pub(crate) fn place(&mut self, bot: usize) -> Walker {
        if self.walk == Walk::Corridors {
            let ends = LANES[self.random.random_range(0..LANES.len())];
            let position = between(ends[0], ends[1], self.random.random());
            return Walker { position, room: 0, goal: ends[bot % 2], beyond: None };
        }
        let room = if self.walk == Walk::OneRoom { 0 } else { bot % self.rooms.len() };
        let position = self.spot_in(room);
        Walker { position, room, goal: self.spot_in(room), beyond: None }
    }

    pub(crate) fn step(&mut self, walker: &mut Walker) {
        let Walker { position, goal, .. } = *walker;
        let distance = (0..3).map(|axis| (goal[axis] - position[axis]).powi(2)).sum::<f32>().sqrt();
        if distance > self.stride {
            walker.position = between(position, goal, self.stride / distance);
        } else {
            walker.position = goal;
            self.choose_goal(walker);
        }
    }

    fn choose_goal(&mut self, walker: &mut Walker) {
        if self.walk == Walk::Corridors {
            let [west, east] = LANES[usize::from(LANES[1].contains(&walker.goal))];
            walker.goal = if walker.goal == west { east } else { west };
        } else if let Some(room) = walker.beyond.take() {
            // A door may join rooms that do not touch, so this is a jump.
            (walker.room, walker.position) = (room, self.nearest_in(room, walker.position));
            walker.goal = self.spot_in(room);
        } else if self.walk == Walk::Random
            && self.random.random_bool(DOOR_CHANCE)
            && let Some(&(door, room)) = self.exits[walker.room].choose(&mut self.random)
        {
            (walker.goal, walker.beyond) = (self.nearest_in(walker.room, door), Some(room));
        } else {
            walker.goal = self.spot_in(walker.room);
        }
    }

    /// Anywhere on the floor plan, at the height of a spawn point.
    fn spot_in(&mut self, room: usize) -> Position {
        let (min, max) = (self.rooms[room].min(), self.rooms[room].max());
        let [x, z] = [0, 2].map(|axis| between(min, max, self.random.random())[axis]);
        self.nearest_in(room, [x, self.rooms[room].spawns()[0][1], z])
    }

    fn nearest_in(&self, room: usize, position: Position) -> Position {
        let (min, max) = (self.rooms[room].min(), self.rooms[room].max());
        let (low, high) = (between(min, max, WALL_MARGIN), between(min, max, 1.0 - WALL_MARGIN));
        [0, 1, 2].map(|axis| position[axis].max(low[axis]).min(high[axis]))
    }
}

fn has_corridors(map: &Map) -> bool {
    let building = Map::building();
    let bounds = |map: &Map, name| {
        map.room_named(name).map(|room| (map.rooms()[room].min(), map.rooms()[room].max()))
    };
    LANE_ROOMS.as_flattened().iter().all(|name| bounds(map, name) == bounds(&building, name))
}

/// Never beyond either end, whatever the rounding.
fn between(from: Position, to: Position, share: f32) -> Position {
    [0, 1, 2].map(|axis| {
        let (from, to) = (from[axis], to[axis]);
        (from * (1.0 - share) + to * share).clamp(from.min(to), from.max(to))
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn rooms_visited(walk: Walk) -> BTreeSet<String> {
        let map = Map::building();
        let mut ground = Ground::new(&map, Some(walk), Duration::from_millis(200), 1).unwrap();
        let mut visited = BTreeSet::new();
        for _ in 0..10 {
            let mut walker = ground.place(0);
            for _ in 0..20_000 {
                ground.step(&mut walker);
                visited.insert(map.room_at(walker.position).expect("it stays on the map"));
            }
        }
        visited.into_iter().map(|room| map.rooms()[room].name().into()).collect()
    }

    #[test]
    fn each_walk_covers_its_rooms_and_no_others() {
        let corridors = LANE_ROOMS.as_flattened().iter().map(|&name| name.into()).collect();
        assert_eq!(rooms_visited(Walk::Corridors), corridors);
        assert_eq!(rooms_visited(Walk::OneRoom), ["lobby".into()].into());
        assert_eq!(rooms_visited(Walk::Random).len(), Map::building().rooms().len());
    }
}
