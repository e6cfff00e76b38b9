//! A packet being filled, and the list of what it carries.

use std::ops::Range;

use crate::entry::Entry;
use crate::frame::{END_OF_FLOATS, Frame};
use crate::stream::{Answered, Sent};
use crate::{LaneId, StreamId, Time};

/// Something that a packet carried, to be told of that packet's fate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Carried {
    Hello,
    Fin,
    Part(LaneId, Part),
    Stream(StreamId, Sent),
    Answer(StreamId, Answered),
}

/// What a packet carried of one lane.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Log(Range<u64>),
    Value(Version),
    Piece { transfer: u64, bytes: Range<u64> },
    Lossy { bytes: usize },
}

/// One write to the key in one slot of a lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Version {
    pub(crate) slot: usize,
    pub(crate) number: u64,
}

/// The packet has no room for what comes next.
#[derive(Debug)]
pub(crate) struct NoRoom;

pub(crate) struct Packet<'a> {
    out: &'a mut Vec<u8>,
    /// Where the pacer wants the packet to end.
    end: usize,
    /// Where it must end. An entry that cannot be cut may reach this, if it is the only one.
    hard_end: usize,
    /// The time in the header, to the microsecond, from which floating entries count.
    sent: Time,
    floats: Option<OpenFloats>,
    pub(crate) now: Time,
    pub(crate) cargo: Vec<Carried>,
}

#[derive(Clone, Copy)]
struct OpenFloats {
    lane: LaneId,
    epoch: u64,
    base: Time,
}

impl<'a> Packet<'a> {
    /// A smaller cut is not worth its frame.
    const LEAST_CUT_BYTES: usize = 16;

    pub(crate) fn new(
        now: Time,
        origin: Time,
        out: &'a mut Vec<u8>,
        (end, hard_end): (usize, usize),
        cargo: Vec<Carried>,
    ) -> Self {
        let sent = origin.plus_micros(now.micros_after(origin));
        Self { out, end, hard_end, sent, floats: None, now, cargo }
    }

    pub(crate) fn room(&self) -> usize {
        self.end.saturating_sub(self.out.len())
    }

    /// Whether it is not worth trying to add a cut.
    pub(crate) fn is_full(&self) -> bool {
        self.room() < Self::LEAST_CUT_BYTES
    }

    /// Appends a frame whatever the room.
    pub(crate) fn put_frame(&mut self, frame: Frame) {
        if self.floats.take().is_some() {
            self.out.push(END_OF_FLOATS);
        }
        frame.write(self.out);
    }

    /// Appends a frame whole, or not at all.
    pub(crate) fn put_whole(&mut self, frame: Frame) -> Result<(), NoRoom> {
        let (start, floats) = (self.out.len(), self.floats);
        self.put_frame(frame);
        if self.out.len() > self.end_for_whole() {
            self.out.truncate(start);
            self.floats = floats;
            return Err(NoRoom);
        }
        Ok(())
    }

    fn end_for_whole(&self) -> usize {
        if self.cargo.is_empty() { self.hard_end } else { self.end }
    }

    /// Appends the frame for as much of `bytes` as fits, and returns how much that was.
    pub(crate) fn put_cut<'b>(
        &mut self,
        bytes: &'b [u8],
        frame: impl Fn(&'b [u8]) -> Frame<'b>,
    ) -> Result<u64, NoRoom> {
        let (start, floats) = (self.out.len(), self.floats);
        self.put_frame(frame(&[]));
        // A length of 128 or more takes one byte more than the empty frame's did.
        let room = self.room().saturating_sub(1);
        self.out.truncate(start);
        self.floats = floats;
        if room < bytes.len().clamp(1, Self::LEAST_CUT_BYTES) {
            return Err(NoRoom);
        }
        let cut = &bytes[..room.min(bytes.len())];
        self.put_frame(frame(cut));
        Ok(cut.len() as u64)
    }

    /// Appends a floating entry whole, or not at all.
    pub(crate) fn put_float(
        &mut self,
        lane: LaneId,
        epoch: u64,
        entry: &Entry,
    ) -> Result<(), NoRoom> {
        let end = self.end_for_whole();
        let (start, floats) = (self.out.len(), self.floats);
        if start + entry.body_bytes(self.now) > end {
            return Err(NoRoom);
        }
        let mut base = match floats {
            Some(open) if (open.lane, open.epoch) == (lane, epoch) => open.base,
            _ => {
                self.put_frame(Frame::Floats { lane, epoch });
                self.sent
            }
        };
        entry.write(self.now, &mut base, self.out);
        if self.out.len() > end {
            self.out.truncate(start);
            self.floats = floats;
            return Err(NoRoom);
        }
        self.floats = Some(OpenFloats { lane, epoch, base });
        Ok(())
    }

    pub(crate) fn carries(&mut self, lane: LaneId, part: Part) {
        self.cargo.push(Carried::Part(lane, part));
    }
}
