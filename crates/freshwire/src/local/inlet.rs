//! The reading end: takes from the four queues by priority, and checks what it takes.

use std::sync::Arc;

use freshwire_proto::{
    Key, Kind, Limits, MAX_NAME_BYTES, Payload, Priority, Record, Stamp, Time, Turns,
};
use freshwire_shm::{Board, Consumer, Corrupt, Header, Ringer, Segment, Taken};

use super::format::{PRIORITIES, broken, decode_kind, kind};
use super::lanes::Close;
use super::link::LocalLink;
use crate::link::{Link, Topic};

const PRIORITY_BITS: u64 = (1 << PRIORITIES) - 1;
const NORMAL: usize = Priority::Normal as usize;
/// Bodies up to this size are copied through a buffer that is kept, and may allocate nothing.
const SCRATCH_BYTES: usize = 512;

pub(crate) struct Inlet {
    link: Arc<LocalLink>,
    peer: Board,
    queues: [Consumer; PRIORITIES],
    /// For each queue, the close in another queue that must be read first.
    fences: [Option<Close>; PRIORITIES],
    turns: Turns,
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
            ringer: link.ringer(Topic::Room),
            decoder: Decoder { limits: link.limits(), clock_lead, scratch: Vec::new() },
            trusted: PRIORITY_BITS,
            link,
        }
    }

    #[inline(always)]
    pub(crate) fn pop(&mut self) -> Option<Record> {
        loop {
            let taken = self.pick().and_then(
                #[inline(always)]
                |queue| queue.map(|queue| self.take(queue)).transpose(),
            );
            match taken {
                Ok(None) => return None,
                Ok(Some(record)) => {
                    self.link.ring(&mut self.ringer);
                    if record.is_some() {
                        return record;
                    }
                }
                Err(fault) => {
                    self.trusted = 0;
                    self.link.abort(broken(fault));
                    return None;
                }
            }
        }
    }

    /// The queue to take from next.
    #[inline(always)]
    fn pick(&mut self) -> Result<Option<usize>, Corrupt> {
        let open = self.peer.open_queues() & self.trusted;
        if open == 1 << NORMAL {
            return Ok((!self.queues[NORMAL].is_empty()).then_some(NORMAL));
        }
        self.pick_among(open)
    }

    fn pick_among(&mut self, open: u64) -> Result<Option<usize>, Corrupt> {
        let waits = |queue: usize| open & 1 << queue != 0 && !self.queues[queue].is_empty();
        let Some(priority) = self.turns.pick(std::array::from_fn(waits)) else { return Ok(None) };
        // A queue that is held back lends its turn to the one that it waits for.
        let mut queue = priority as usize;
        for _ in 0..PRIORITIES {
            self.fences[queue].take_if(|close| self.queues[close.queue].taken() >= close.records);
            match self.fences[queue] {
                Some(close) => queue = close.queue,
                None => return Ok(Some(queue)),
            }
        }
        Err(Corrupt("lanes wait for each other"))
    }

    /// Takes from a queue that is not empty. `None` is a record that is not for the reader.
    #[inline(always)]
    fn take(&mut self, queue: usize) -> Result<Option<Record>, Corrupt> {
        let taken = self.queues[queue].take()?.ok_or(Corrupt("a record is missing"))?;
        let Header { kind, lane, key, .. } = taken.header;
        let record = match kind {
            kind::VOID => None,
            kind::FENCE if (lane as usize) < PRIORITIES => {
                self.fences[queue] = Some(Close { queue: lane as usize, records: key });
                None
            }
            _ => Some(self.decoder.decode(&taken)?),
        };
        taken.finish()?;
        Ok(record)
    }
}

impl Decoder {
    #[inline(always)]
    fn decode(&mut self, taken: &Taken<'_>) -> Result<Record, Corrupt> {
        let Header { kind: code, lane, key, born, expires, replaced } = taken.header;
        let kind = decode_kind(code & !kind::NAMED).ok_or(Corrupt("a record is of no kind"))?;
        let (key, payload) = match taken.inline_body() {
            Some(body) if code & kind::NAMED == 0 => {
                (Key::from(key), Payload::from_prefix(&body, taken.body_bytes()))
            }
            _ => self.decode_body(kind, taken)?,
        };
        let expires = if taken.is_withdrawn() { i64::MIN } else { expires };
        let stamp = Stamp { born: self.own_time(born), expires: self.own_time(expires) };
        Ok(Record { kind, lane, key, stamp, replaced, payload })
    }

    #[inline(never)]
    fn decode_body(&mut self, kind: Kind, taken: &Taken<'_>) -> Result<(Key, Payload), Corrupt> {
        let mut large = Vec::new();
        let body = if taken.body_bytes() > SCRATCH_BYTES { &mut large } else { &mut self.scratch };
        body.clear();
        taken.read_body(body)?;
        let key = match taken.header.kind & kind::NAMED {
            0 => Key::from(taken.header.key),
            _ => split_off_name(body, kind, taken.header.key)?,
        };
        self.limits.check_size(kind, body.len()).or(Err(Corrupt("a message is too large")))?;
        let is_large = taken.body_bytes() > SCRATCH_BYTES;
        Ok((key, if is_large { large.into() } else { self.scratch.as_slice().into() }))
    }

    #[inline(always)]
    fn own_time(&self, nanos: i64) -> Time {
        match Time::from_nanos(nanos) {
            Time::NEVER => Time::NEVER,
            _ => Time::from_nanos(nanos.saturating_add(self.clock_lead)),
        }
    }
}

fn split_off_name(body: &mut Vec<u8>, kind: Kind, name_bytes: u64) -> Result<Key, Corrupt> {
    const BAD_NAME: Corrupt = Corrupt("a key's name is malformed");
    if name_bytes > MAX_NAME_BYTES as u64 || !matches!(kind, Kind::State | Kind::Removal) {
        return Err(BAD_NAME);
    }
    let data_bytes = body.len().checked_sub(name_bytes as usize).ok_or(BAD_NAME)?;
    let key = Key::from(str::from_utf8(&body[data_bytes..]).or(Err(BAD_NAME))?);
    body.truncate(data_bytes);
    Ok(key)
}
