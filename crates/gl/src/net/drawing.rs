//! The content of one frame: as a painter builds it, and as a picture plays what arrived of it.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::mem;

use freshwire::MAX_LOSSY_BYTES;

use super::Canvas;
use super::wire::{Holes, Parcel};
use crate::{Splitter, Unit, varint};

pub(super) const DAMAGED: &str = "its drawing is damaged; use one release on both sides";
/// Units are joined up to this many vertices, which bounds the memory that a draw takes.
const MAX_JOINED_VERTICES: usize = 1 << 16;

/// A whole drawing, ready to send.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Drawing {
    pub(super) script: Vec<u8>,
    pub(super) parcels: Vec<Vec<u8>>,
    pub(super) primitives: usize,
}

impl Drawing {
    pub(super) fn bytes(&self) -> usize {
        self.script.len() + self.parcels.iter().map(Vec::len).sum::<usize>()
    }
}

/// A drawing in the making.
#[derive(Debug, Default)]
pub(super) struct Sketch {
    drawing: Drawing,
    draws: usize,
    /// The state bytes since the last draw.
    pub(super) state: Vec<u8>,
    /// The parcel that is being filled.
    units: Vec<u8>,
    primitives: usize,
    unit: Vec<u8>,
}

impl Sketch {
    pub(super) fn draw(&mut self, mut splitter: Splitter) {
        const ROOM: usize = MAX_LOSSY_BYTES - Parcel::MAX_HEADER_BYTES - Parcel::MAX_LABEL_BYTES;
        if splitter.remaining() == 0 {
            return;
        }
        self.end_state();
        while let before @ 1.. = splitter.remaining() {
            self.unit.clear();
            if splitter.next_unit(ROOM.saturating_sub(self.units.len()), &mut self.unit) {
                Parcel::put_unit(&mut self.units, self.draws, &self.unit);
                self.primitives += before - splitter.remaining();
            }
            if splitter.remaining() > 0 {
                self.end_parcel();
            }
        }
        self.draws += 1;
    }

    /// Hands the drawing over, and begins the next.
    pub(super) fn take(&mut self) -> Drawing {
        self.end_state();
        if !self.units.is_empty() {
            self.end_parcel();
        }
        self.draws = 0;
        mem::take(&mut self.drawing)
    }

    fn end_state(&mut self) {
        varint::put_bytes(&mut self.drawing.script, &self.state);
        self.state.clear();
    }

    fn end_parcel(&mut self) {
        let (index, primitives) = (self.drawing.parcels.len(), mem::take(&mut self.primitives));
        self.drawing.parcels.push(Parcel { index, primitives, units: &self.units }.encode());
        self.drawing.primitives += primitives;
        self.units.clear();
    }
}

/// What has arrived of a drawing.
#[derive(Debug, Default)]
pub(super) struct Arrived {
    pub(super) number: u64,
    pub(super) script: Vec<u8>,
    /// Each parcel's units, by its index.
    parcels: BTreeMap<usize, Box<[u8]>>,
    parcel_bytes: usize,
    pub(super) primitives: usize,
    /// What the swap says that there was.
    pub(super) parcels_sent: usize,
    pub(super) primitives_sent: usize,
    is_repair_asked: bool,
}

impl Arrived {
    pub(super) fn new(number: u64) -> Self {
        Self { number, ..Self::default() }
    }

    pub(super) fn add(&mut self, bytes: &[u8]) -> Result<(), &'static str> {
        let parcel = Parcel::decode(bytes).ok_or(DAMAGED)?;
        if let Entry::Vacant(place) = self.parcels.entry(parcel.index) {
            place.insert(parcel.units.into());
            self.primitives += parcel.primitives;
            self.parcel_bytes += bytes.len();
        }
        Ok(())
    }

    pub(super) fn bytes(&self) -> usize {
        self.script.len() + self.parcel_bytes
    }

    pub(super) fn parcels(&self) -> usize {
        self.parcels.len()
    }

    pub(super) fn is_whole(&self) -> bool {
        self.parcels.len() >= self.parcels_sent
    }

    pub(super) fn wants_repair(&self) -> bool {
        !self.is_whole() && !self.is_repair_asked
    }

    pub(super) fn ask_for_repair(&mut self) -> Holes {
        self.is_repair_asked = true;
        let lacking = (0..self.parcels_sent).filter(|index| !self.parcels.contains_key(index));
        Holes { drawing: self.number, parcels: lacking.collect() }
    }

    /// Gives the canvas all the state, with each draw that arrived in its place.
    pub(super) fn play(&self, program: u64, canvas: &mut impl Canvas) -> Result<(), String> {
        let mut script = &self.script[..];
        let mut runs_played = 0;
        let mut joined: Option<Unit> = None;
        for mut units in self.parcels.values().map(|units| &units[..]) {
            while !units.is_empty() {
                let (draw, unit) = Parcel::take_unit(&mut units).ok_or(DAMAGED)?;
                let unit = Unit::decode(unit).map_err(|error| error.to_string())?;
                let is_same_draw = draw + 1 == runs_played;
                let apart = match &mut joined {
                    Some(run) if is_same_draw && run.vertices.len() < MAX_JOINED_VERTICES => {
                        run.join(unit).err()
                    }
                    _ => Some(unit),
                };
                if let Some(run) = apart.and_then(|unit| joined.replace(unit)) {
                    canvas.draw(program, &run)?;
                }
                while runs_played <= draw {
                    play_state(&mut script, program, canvas)?;
                    runs_played += 1;
                }
            }
        }
        if let Some(run) = joined {
            canvas.draw(program, &run)?;
        }
        while !script.is_empty() {
            play_state(&mut script, program, canvas)?;
        }
        Ok(())
    }
}

fn play_state(script: &mut &[u8], program: u64, canvas: &mut impl Canvas) -> Result<(), String> {
    match varint::take_bytes(script).ok_or(DAMAGED)? {
        [] => Ok(()),
        bytes => canvas.state(program, bytes),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parcel_that_comes_again_takes_no_memory_that_is_not_counted() {
        let mut arrived = Arrived::new(1);
        for units in [&[][..], &[7; 1000]] {
            arrived.add(&Parcel { index: 0, primitives: 0, units }.encode()).unwrap();
        }
        assert!(arrived.parcels[&0].len() <= arrived.bytes());
    }
}
