//! The shared memory of one channel.
//!
//! ```text
//! segment  | magic and version | creator's board | joiner's board | creator's queues | joiner's queues |
//! board    | pulse | open queues | farewell (3 lines) | bells that it waits on | tails that it advances |
//! ```
//!
//! Each field of a board has a pair of cache lines to itself, and both boards share one page. The
//! layout follows from the capacities that the two sides agreed on, and is never read from memory.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::queue::Place;
use crate::region::Region;
use crate::sys::Mapping;
use crate::{Bell, Capacity, Consumer, Corrupt, Producer, Progress, Ringer, sys};

/// Changes whenever two builds could no longer share a segment.
pub const LAYOUT_VERSION: u16 = 1;
/// Queues in each direction.
pub const QUEUES: usize = 5;
/// Bells in each direction.
pub const BELLS: usize = 3;

const MAGIC: u64 = u64::from_le_bytes(*b"\0\0frshwr") | LAYOUT_VERSION as u64;
const LINE: usize = 128;
/// A unit of the layout, whatever size the system's pages have.
const PAGE: usize = 4096;

const PULSE: usize = 0;
const OPEN_QUEUES: usize = LINE;
const FAREWELL: usize = 2 * LINE;
const FAREWELL_TEXT: usize = FAREWELL + 8;
const FIRST_BELL: usize = 5 * LINE;
const FIRST_TAIL: usize = FIRST_BELL + BELLS * LINE;
const BOARD_BYTES: usize = FIRST_TAIL + QUEUES * LINE;

const _: () = assert!(LINE + 2 * BOARD_BYTES <= PAGE);

/// One of the two processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Side {
    /// The one that made the memory.
    Creator,
    /// The one that was given it.
    Joiner,
}

impl Side {
    fn other(self) -> Self {
        match self {
            Self::Creator => Self::Joiner,
            Self::Joiner => Self::Creator,
        }
    }

    fn board(self) -> usize {
        LINE + self as usize * BOARD_BYTES
    }
}

/// One side's view of a channel's memory. Make each producer, consumer and bell once.
pub struct Segment {
    region: Region,
    side: Side,
    /// By the side that produces.
    places: Vec<Place>,
}

impl Segment {
    /// Makes the memory, and returns it with the descriptor for the other side.
    pub fn create(capacities: [Capacity; QUEUES]) -> io::Result<(Self, OwnedFd)> {
        let (places, bytes) = lay_out(capacities)?;
        let file = sys::create_memory(bytes)?;
        let region = Region::new(Mapping::new(&file, bytes)?);
        region.word(0).store(MAGIC, Relaxed);
        for side in [Side::Creator, Side::Joiner] {
            (0..BELLS).for_each(|bell| Bell::initialise(&region, bell_offset(side, bell)));
        }
        Ok((Self { region, side: Side::Creator, places }, file))
    }

    /// Maps memory that the other side made with the same capacities.
    pub fn join(file: BorrowedFd<'_>, capacities: [Capacity; QUEUES]) -> io::Result<Self> {
        let (places, bytes) = lay_out(capacities)?;
        let segment =
            Self { region: Region::new(Mapping::new(file, bytes)?), side: Side::Joiner, places };
        segment.check().map_err(|fault| io::Error::new(io::ErrorKind::InvalidData, fault))?;
        Ok(segment)
    }

    /// Checks the mark at the start of the memory.
    pub fn check(&self) -> Result<(), Corrupt> {
        let intact = self.region.word(0).load(Relaxed) == MAGIC;
        intact.then_some(()).ok_or(Corrupt::Mark)
    }

    /// The writing end of an outgoing queue.
    pub fn producer<T: Copy + Default>(&self, queue: usize) -> Producer<T> {
        Producer::new(&self.region, self.places[self.side as usize * QUEUES + queue])
    }

    /// How far the other side has come in an outgoing queue.
    pub fn progress(&self, queue: usize) -> Progress {
        Progress::new(&self.region, self.places[self.side as usize * QUEUES + queue])
    }

    /// The reading end of an incoming queue.
    pub fn consumer(&self, queue: usize) -> Consumer {
        Consumer::new(&self.region, self.places[self.side.other() as usize * QUEUES + queue])
    }

    /// A bell that this side waits on.
    pub fn bell(&self, bell: usize) -> Bell {
        Bell::new(self.region.clone(), bell_offset(self.side, bell))
    }

    /// Rings a bell that the other side waits on. `heavy_barriers` says that both sides have them.
    pub fn ringer(&self, bell: usize, heavy_barriers: bool) -> Ringer {
        Ringer::new(&self.region, bell_offset(self.side.other(), bell), heavy_barriers)
    }

    /// The board that this side writes.
    pub fn own_board(&self) -> Board {
        Board { region: self.region.part(self.side.board(), BOARD_BYTES) }
    }

    /// The board that the other side writes.
    pub fn peer_board(&self) -> Board {
        Board { region: self.region.part(self.side.other().board(), BOARD_BYTES) }
    }
}

fn bell_offset(waiter: Side, bell: usize) -> usize {
    assert!(bell < BELLS);
    waiter.board() + FIRST_BELL + bell * LINE
}

fn lay_out(capacities: [Capacity; QUEUES]) -> io::Result<(Vec<Place>, usize)> {
    let (mut places, mut end) = (Vec::new(), PAGE);
    for producer in [Side::Creator, Side::Joiner] {
        for (queue, capacity) in capacities.into_iter().enumerate() {
            let tail = producer.other().board() + FIRST_TAIL + queue * LINE;
            let place = Place::new(tail, end, capacity)
                .ok_or_else(|| io::Error::other("the limits are too large for shared memory"))?;
            end = place.end().next_multiple_of(PAGE);
            places.push(place);
        }
    }
    Ok((places, end))
}

/// How a side ended the channel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Farewell {
    /// On purpose, with everything that it sent in the queues.
    Closed,
    /// Because the other side had no room for an event.
    Lagged,
    /// For the reason given.
    Aborted(String),
}

/// What one side tells the other outside the queues.
pub struct Board {
    region: Region,
}

impl Board {
    const CLOSED: u64 = 1;
    const LAGGED: u64 = 2;
    /// Plus the length of the reason.
    const ABORTED: u64 = 3;
    const REASON_BYTES: usize = FIRST_BELL - FAREWELL_TEXT;

    /// Shows that this side runs.
    pub fn beat(&self) {
        self.region.word(PULSE).fetch_add(1, Relaxed);
    }

    /// A number that changes with every beat.
    pub fn pulse(&self) -> u64 {
        self.region.word(PULSE).load(Relaxed)
    }

    /// A number that changes with every record that the side takes.
    pub fn taken(&self) -> u64 {
        let tail = |queue| self.region.word(FIRST_TAIL + queue * LINE).load(Relaxed);
        (0..QUEUES).map(tail).fold(0, u64::wrapping_add)
    }

    /// Says that a queue is in use. Looking into the others would allocate their first pages.
    pub fn open_queue(&self, queue: usize) {
        self.region.word(OPEN_QUEUES).fetch_or(1 << queue, Release);
    }

    /// One bit for each queue in use.
    #[inline(always)]
    pub fn open_queues(&self) -> u64 {
        self.region.word(OPEN_QUEUES).load(Acquire)
    }

    /// Leaves word of how this side ended. A long reason is cut.
    pub fn set_farewell(&self, farewell: &Farewell) {
        let word = match farewell {
            Farewell::Closed => Self::CLOSED,
            Farewell::Lagged => Self::LAGGED,
            Farewell::Aborted(reason) => {
                let reason = &reason.as_bytes()[..reason.len().min(Self::REASON_BYTES)];
                self.region.span(0, BOARD_BYTES).write(FAREWELL_TEXT, reason);
                Self::ABORTED + reason.len() as u64
            }
        };
        self.region.word(FAREWELL).store(word, Release);
    }

    /// How the side ended, if it has said.
    pub fn farewell(&self) -> Result<Option<Farewell>, Corrupt> {
        match self.region.word(FAREWELL).load(Acquire) {
            0 => Ok(None),
            Self::CLOSED => Ok(Some(Farewell::Closed)),
            Self::LAGGED => Ok(Some(Farewell::Lagged)),
            word if word - Self::ABORTED <= Self::REASON_BYTES as u64 => {
                let (mut reason, bytes) = (Vec::new(), (word - Self::ABORTED) as usize);
                self.region.span(0, BOARD_BYTES).read_onto(FAREWELL_TEXT, bytes, &mut reason);
                let reason = String::from_utf8_lossy(&reason).replace(char::is_control, " ");
                Ok(Some(Farewell::Aborted(reason)))
            }
            _ => Err(Corrupt::Farewell),
        }
    }
}
