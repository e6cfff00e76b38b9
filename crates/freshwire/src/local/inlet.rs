//! The reading end: takes from the four queues by priority, and checks what it takes.

use std::sync::Arc;

use freshwire_proto::{
    Key, Kind, Limits, MAX_NAME_BYTES, Payload, Priority, Record, Stamp, Time, Turns,
};
use freshwire_shm::{Board, Consumer, Corrupt, Header, INLINE_BYTES, Ringer, Segment, Taken};

use super::flood::Flood;
use super::format::{PRIORITIES, decode_kind, kind};
use super::lanes::Close;
use super::link::LocalLink;
use crate::link::{Link, Topic};

const PRIORITY_BITS: u64 = (1 << PRIORITIES) - 1;
const NORMAL: usize = Priority::Normal as usize;
const ONLY_NORMAL: u64 = 1 << NORMAL;
/// Bodies up to this size are copied through a buffer that is kept, and may allocate nothing.
const SCRATCH_BYTES: usize = 512;

pub(crate) struct Inlet {
    link: Arc<LocalLink>,
    peer: Board,
    queues: [Consumer; PRIORITIES],
    /// For each queue, the close in another queue that must be read first.
    fences: [Option<Close>; PRIORITIES],
    turns: Turns,
    picked: Option<usize>,
    flood: Flood,
    ringer: Ringer,
    decoder: Decoder,
    /// The queues that may be read: all, or none once memory has proved corrupt.
    trusted: u64,
}

struct Decoder {
    limits: Limits,
    /// Our clock minus the peer's. Not zero only across time namespaces.
    clock_lead: i64,
    scratch: Vec<u8>,
}

impl Inlet {
    pub(super) fn new(link: Arc<LocalLink>, segment: &Segment, clock_lead: i64) -> Self {
        Self {
            peer: segment.peer_board(),
            queues: std::array::from_fn(|queue| segment.consumer(queue)),
            fences: [None; PRIORITIES],
            turns: Turns::default(),
            picked: None,
            flood: Flood::default(),
            ringer: link.ringer(Topic::Room),
            decoder: Decoder { limits: link.limits(), clock_lead, scratch: Vec::new() },
            trusted: PRIORITY_BITS,
            link,
        }
    }

    /// The next record, if it is a small value, event or lossy unit with no lifetime. Anything
    /// else, faults included, is left for [`pop`](Self::pop). With no other outcome to merge, the
    /// compiler builds the record where its reader wants it, which halves a round trip.
    #[inline(always)]
    pub(crate) fn pop_plain(&mut self, count: impl FnOnce(Time, usize, u64)) -> Option<Record> {
        let queue = if self.open_queues() == ONLY_NORMAL { NORMAL } else { self.pick()? };
        let taken = self.queues[queue].take().ok()??;
        let Header { kind: code, lane, key, born, expires, replaced } = taken.header;
        let kind = match code {
            kind::STATE | kind::NAMED_STATE => Kind::State,
            kind::EVENT => Kind::Event,
            kind::LOSSY => Kind::Lossy,
            _ => return None,
        };
        if Time::from_nanos(expires) != Time::NEVER || taken.body_bytes() > INLINE_BYTES {
            return None;
        }
        let born = self.decoder.own_time(born);
        let name_bytes = if code == kind::NAMED_STATE { key as usize } else { 0 };
        count(born, taken.body_bytes().saturating_sub(name_bytes), replaced);
        let body = taken.inline_body()?;
        let (key, data_bytes) = match code {
            kind::NAMED_STATE => inline_name(taken.inline_body()?, taken.body_bytes(), key)?,
            _ => (Key::from(key), taken.body_bytes()),
        };
        taken.finish().ok()?;
        if self.flood.count_record() {
            self.queues[queue].look_ahead();
        }
        self.release();
        let stamp = Stamp::lasting(born);
        let payload = Payload::from_prefix(&body, data_bytes);
        Some(Record { kind, lane, priority: Priority::ALL[queue], key, stamp, replaced, payload })
    }

    /// Waits for a record, for a stream, or for the peer to be anything but reachable.
    #[inline(always)]
    pub(crate) fn wait(&mut self, deadline: impl FnOnce() -> Time) {
        if !self.has_record() {
            self.wait_while_empty(deadline());
        }
    }

    fn wait_while_empty(&mut self, deadline: Time) {
        if self.flood.give_way(self.link.spins()) && self.has_record() {
            return;
        }
        self.link.wait_until(
            Topic::Record,
            deadline,
            #[inline(always)]
            || self.has_record() || !self.link.is_reachable() || self.link.streams().any_arrived(),
        );
    }

    pub(crate) fn pop(&mut self) -> Option<Record> {
        loop {
            let queue = self.pick()?;
            let mut record = None;
            if let Err(fault) = self.take(queue, &mut record) {
                self.give_up(fault);
                return None;
            }
            self.release();
            if record.is_some() {
                return record;
            }
        }
    }

    #[inline(always)]
    fn has_record(&self) -> bool {
        match self.open_queues() {
            ONLY_NORMAL => !self.queues[NORMAL].is_empty(),
            open => self.waiting(open).contains(&true),
        }
    }

    #[inline(always)]
    fn open_queues(&self) -> u64 {
        self.peer.open_queues() & self.trusted
    }

    #[inline]
    fn waiting(&self, open: u64) -> [bool; PRIORITIES] {
        std::array::from_fn(|queue| open & 1 << queue != 0 && !self.queues[queue].is_empty())
    }

    /// The queue to take from next. The choice stands until [`release`](Self::release).
    #[inline(always)]
    fn pick(&mut self) -> Option<usize> {
        match self.open_queues() {
            ONLY_NORMAL => (!self.queues[NORMAL].is_empty()).then_some(NORMAL),
            open => {
                self.picked = self.picked.or_else(|| self.pick_among(open));
                self.picked
            }
        }
    }

    fn pick_among(&mut self, open: u64) -> Option<usize> {
        let mut queue = self.turns.pick(self.waiting(open))? as usize;
        // A queue that is held back lends its turn to the one that it waits for.
        for _ in 0..PRIORITIES {
            self.fences[queue].take_if(|close| self.queues[close.queue].taken() >= close.records);
            match self.fences[queue] {
                Some(close) => queue = close.queue,
                None => return Some(queue),
            }
        }
        self.give_up(Corrupt::Fences);
        None
    }

    /// Follows each finished record.
    #[inline(always)]
    fn release(&mut self) {
        self.picked = None;
        self.link.ring(&mut self.ringer);
    }

    #[cold]
    fn give_up(&mut self, fault: Corrupt) {
        (self.trusted, self.picked) = (0, None);
        self.link.give_up(fault);
    }

    /// Takes from a queue that is not empty. A record that is for the reader goes `into` its place:
    /// inside a `Result` it would be moved in pieces at odd offsets, each of which stalls the CPU.
    #[inline(always)]
    fn take(&mut self, queue: usize, into: &mut Option<Record>) -> Result<(), Corrupt> {
        let taken = self.queues[queue].take()?.ok_or(Corrupt::Sequence)?;
        let Header { kind, lane, key, .. } = taken.header;
        match kind {
            kind::VOID => {}
            kind::FENCE if (lane as usize) < PRIORITIES => {
                self.fences[queue] = Some(Close { queue: lane as usize, records: key });
            }
            _ => self.decoder.decode(&taken, Priority::ALL[queue], into)?,
        }
        taken.finish()
    }
}

impl Decoder {
    #[inline(always)]
    fn decode(
        &mut self,
        taken: &Taken<'_>,
        priority: Priority,
        into: &mut Option<Record>,
    ) -> Result<(), Corrupt> {
        let Header { kind: code, lane, key, born, expires, replaced } = taken.header;
        let kind = decode_kind(code & !kind::NAMED).ok_or(Corrupt::Kind)?;
        let is_large = taken.body_bytes() > SCRATCH_BYTES;
        let mut large = Vec::new();
        let body = if is_large { &mut large } else { &mut self.scratch };
        body.clear();
        taken.read_body(body)?;
        let (key, data_bytes) = match (code & kind::NAMED, kind) {
            (0, _) => Some((Key::from(key), body.len())),
            (_, Kind::State | Kind::Removal) => name(body, key),
            _ => None,
        }
        .ok_or(Corrupt::Name)?;
        body.truncate(data_bytes);
        self.limits.check_size(kind, data_bytes).or(Err(Corrupt::Size))?;
        let payload = if is_large { large.into() } else { self.scratch.as_slice().into() };
        let expires = if taken.is_withdrawn() { i64::MIN } else { expires };
        let stamp = Stamp { born: self.own_time(born), expires: self.own_time(expires) };
        *into = Some(Record { kind, lane, priority, key, stamp, replaced, payload });
        Ok(())
    }

    #[inline(always)]
    fn own_time(&self, nanos: i64) -> Time {
        match Time::from_nanos(nanos) {
            Time::NEVER => Time::NEVER,
            _ => Time::from_nanos(nanos.saturating_add(self.clock_lead)),
        }
    }
}

/// The key whose name ends `body`, and the size of the data before it.
fn name(body: &[u8], name_bytes: u64) -> Option<(Key, usize)> {
    let name_bytes = usize::try_from(name_bytes).ok().filter(|&bytes| bytes <= MAX_NAME_BYTES)?;
    let (data, name) = body.split_at_checked(body.len().checked_sub(name_bytes)?)?;
    Some((Key::from(str::from_utf8(name).ok()?), data.len()))
}

/// Takes a copy of its own, so that the caller's can stay in registers.
#[inline(never)]
fn inline_name(body: [u8; INLINE_BYTES], bytes: usize, name_bytes: u64) -> Option<(Key, usize)> {
    name(&body[..bytes], name_bytes)
}
