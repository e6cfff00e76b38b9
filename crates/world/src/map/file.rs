//! A map as TOML. Reading names the line of each mistake.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;
use std::str::FromStr;
use std::{array, fs};

use thiserror::Error;
use toml::Spanned;

use super::tables::{DoorTable, File, Numbers, RoomTable, Versioned, in_plain_words};
use super::{Door, MAX_SIGHTS, Map, Plan, Position, Room, RoomId};
use crate::name::Name;

const VERSION: u32 = 1;
const DEFAULT_REACH: u16 = 2;
const MAX_ROOMS: usize = 16_384;
/// Each member is sent the map as one message.
const MAX_BYTES: usize = 4 << 20;
const NOT_UTF8: &str = "this is not UTF-8; save the map with that encoding";

/// A mistake in a map.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
#[error("{}{problem}", line.map(|line| format!("line {line}: ")).unwrap_or_default())]
pub struct MapError {
    line: Option<usize>,
    problem: String,
}

impl MapError {
    /// Its line, counted from 1, if it has one.
    pub fn line(&self) -> Option<usize> {
        self.line
    }

    fn whole(problem: impl Into<String>) -> Self {
        Self { line: None, problem: problem.into() }
    }
}

impl Map {
    /// Reads a TOML file in UTF-8, or in UTF-16 with a byte-order mark. [`str::parse`] reads text.
    ///
    /// # Errors
    /// If the file cannot be read, or has a mistake.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, MapError> {
        let mut bytes = Vec::new();
        let read = |file: fs::File| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes);
        fs::File::open(path).and_then(read).map_err(|error| {
            MapError::whole(format!("the map cannot be read: {error}; check its path"))
        })?;
        check_size(&bytes)?;
        decode(bytes)?.parse()
    }

    /// The text of a file that gives this map, with every default written out.
    pub fn to_toml(&self) -> String {
        // A name holds no control characters, so these two are all that need escaping.
        let quoted = |room: &Room| room.name.replace('\\', r"\\").replace('"', "\\\"");
        let mut text = format!("version = {VERSION}\nreach = {}\n", self.reach());
        for room @ Room { min, max, spawns, .. } in self.rooms() {
            text += &format!("\n[[room]]\nname = \"{}\"\n", quoted(room));
            text += &format!("min = {min:?}\nmax = {max:?}\nspawns = {spawns:?}\n");
        }
        for door in self.doors() {
            let [from, to] = door.between().map(|room| quoted(&self.rooms()[room]));
            text += &format!("\n[[door]]\nbetween = [\"{from}\", \"{to}\"]\n");
            text += &format!("at = {:?}\n", door.position);
        }
        text
    }
}

fn check_size(bytes: &[u8]) -> Result<(), MapError> {
    if bytes.len() > MAX_BYTES {
        return Err(MapError::whole(
            "a map holds at most 4 MiB; check that this is the right file",
        ));
    }
    Ok(())
}

fn decode(bytes: Vec<u8>) -> Result<String, MapError> {
    let unit: fn([u8; 2]) -> u16 = match bytes[..] {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => {
            return String::from_utf8(bytes).map_err(|error| MapError {
                line: Some(line_at(error.as_bytes(), error.utf8_error().valid_up_to())),
                problem: NOT_UTF8.into(),
            });
        }
    };
    let (pairs, rest) = bytes.as_chunks();
    let units: Vec<u16> = pairs.iter().copied().map(unit).collect();
    let text = String::from_utf16(&units).ok().filter(|_| rest.is_empty());
    text.ok_or_else(|| MapError::whole("the map is broken UTF-16; save it as UTF-8"))
}

/// A line ends with LF, CRLF or CR.
fn line_at(text: &[u8], offset: usize) -> usize {
    let ends_line = |&at: &usize| b"\r\n".contains(&text[at]) && !text[at..].starts_with(b"\r\n");
    1 + (0..offset.min(text.len())).filter(ends_line).count()
}

impl FromStr for Map {
    type Err = MapError;

    fn from_str(text: &str) -> Result<Self, MapError> {
        check_size(text.as_bytes())?;
        if text.contains('\0') {
            return Err(MapError::whole(NOT_UTF8)); // UTF-16 with no byte-order mark, most likely
        }
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let plan = Source(&text).plan()?;
        if plan.rooms.is_empty() {
            let problem = "the map has no rooms; add a [[room]] with a name, a min and a max";
            return Err(MapError::whole(problem));
        }
        Self::new(plan).ok_or_else(|| {
            MapError::whole(format!(
                "over {MAX_SIGHTS} pairs of rooms see each other; lower the reach, or join rooms"
            ))
        })
    }
}

struct Source<'a>(&'a str);

impl Source<'_> {
    fn plan(&self) -> Result<Plan, MapError> {
        if let Some(version) = self.read::<Versioned>()?.version.filter(|v| *v.get_ref() != VERSION)
        {
            let problem =
                format!("only version {VERSION} is known; correct it, or upgrade Freshwire");
            return Err(self.mistake(&version, problem));
        }
        let file: File = self.read()?;
        if let Some(table) = file.room.get(MAX_ROOMS) {
            let problem = format!("a map has at most {MAX_ROOMS} rooms; join some");
            return Err(self.mistake(&table.name, problem));
        }
        let (mut rooms, mut ids) = (Vec::<Room>::new(), HashMap::new());
        for (table, id) in file.room.iter().zip(0..) {
            let room = self.room(table)?;
            if ids.insert(table.name.get_ref().as_str(), id).is_some() {
                let problem = format!("two rooms are named {:?}; rename one", room.name);
                return Err(self.mistake(&table.name, problem));
            }
            if let Some(other) = rooms.iter().find(|other| overlap(&room, other)) {
                let (name, other) = (&room.name, &other.name);
                let problem = format!("{name:?} overlaps {other:?}; rooms may share only a wall");
                return Err(self.mistake(&table.min, problem));
            }
            rooms.push(room);
        }
        let doors = file.door.iter().map(|table| self.door(table, &ids, &rooms));
        let doors = doors.collect::<Result<_, _>>()?;
        Ok(Plan { reach: file.reach.unwrap_or(DEFAULT_REACH), rooms, doors })
    }

    fn read<T: serde::de::DeserializeOwned>(&self) -> Result<T, MapError> {
        toml::from_str(self.0).map_err(|error| {
            let line = error.span().map(|span| line_at(self.0.as_bytes(), span.start));
            let text = line.and_then(|line| self.0.lines().nth(line - 1)).unwrap_or_default();
            MapError { line, problem: in_plain_words(error.message()) + &lookalike_in(text) }
        })
    }

    fn room(&self, table: &RoomTable) -> Result<Room, MapError> {
        let name = table.name.get_ref().clone();
        Name::new("a room's name", &name).map_err(|bad| self.mistake(&table.name, bad))?;
        let (min, max) = (self.position(&table.min)?, self.position(&table.max)?);
        if let Some(axis) = (0..3).find(|&axis| min[axis] >= max[axis]) {
            let axis = ["x", "y", "z"][axis];
            let problem = format!("the max of {name:?} must exceed its min in {axis}; raise it");
            return Err(self.mistake(&table.max, problem));
        }
        let mut room = Room { name, min, max, spawns: Vec::new() };
        for numbers in table.spawns.iter() {
            let spawn = self.position(numbers)?;
            if !room.contains(spawn) {
                let problem = format!("this spawn point is outside {:?}; move it in", room.name);
                return Err(self.mistake(numbers, problem));
            }
            room.spawns.push(spawn);
        }
        if room.spawns.is_empty() {
            room.spawns.push(array::from_fn(|axis| min[axis].midpoint(max[axis])));
        }
        Ok(room)
    }

    fn door(
        &self,
        table: &DoorTable,
        ids: &HashMap<&str, RoomId>,
        rooms: &[Room],
    ) -> Result<Door, MapError> {
        let id = |name: &Spanned<String>| {
            ids.get(name.get_ref().as_str()).copied().ok_or_else(|| {
                let advice = match name.get_ref().is_ascii() {
                    true => "check its spelling",
                    false => "copy the name from its room, as letters that look alike can differ",
                };
                let problem = format!("no room is named {:?}; {advice}", name.get_ref());
                self.mistake(name, problem)
            })
        };
        let between = match &table.between.get_ref()[..] {
            [a, b] if a != b => [id(a)?, id(b)?],
            _ => {
                let problem = "a door is between two different rooms; name both";
                return Err(self.mistake(&table.between, problem));
            }
        };
        let [a, b] = between.map(|room| &rooms[usize::from(room)]);
        let shared_wall =
            |axis: usize| a.min[axis].max(b.min[axis]).midpoint(a.max[axis].min(b.max[axis]));
        let position = table.at.as_ref().map(|at| self.position(at)).transpose()?;
        Ok(Door { between, position: position.unwrap_or_else(|| array::from_fn(shared_wall)) })
    }

    fn position(&self, numbers: &Numbers) -> Result<Position, MapError> {
        let position = Position::try_from(&numbers.get_ref()[..]).ok();
        position.filter(|position| position.iter().all(|part| part.is_finite())).ok_or_else(|| {
            self.mistake(numbers, "a position is three finite numbers; write it as [x, y, z]")
        })
    }

    fn mistake<T>(&self, at: &Spanned<T>, problem: impl ToString) -> MapError {
        let line = Some(line_at(self.0.as_bytes(), at.span().start));
        MapError { line, problem: problem.to_string() }
    }
}

/// Points out what a word processor or a web page has put in place of a space, a quote or a minus.
fn lookalike_in(line: &str) -> String {
    let is_lookalike = |&c: &char| !c.is_ascii() && c.is_whitespace() || "“”‘’–−".contains(c);
    let code = line.split('#').next().unwrap_or_default();
    code.chars().find(is_lookalike).map_or_else(String::new, |c| {
        format!("; the line has {c:?}, so type its spaces, quotes and minus signs again")
    })
}

fn overlap(a: &Room, b: &Room) -> bool {
    (0..3).all(|axis| a.min[axis] < b.max[axis] && b.min[axis] < a.max[axis])
}
