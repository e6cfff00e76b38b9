//! The start of every packet: its number, its send time, and perhaps an acknowledgement.

use std::ops::Range;
use std::time::Duration;

use crate::Time;
use crate::wire::{Malformed, Reader, put_varint};

/// The most ranges in one acknowledgement.
pub(super) const MAX_RANGES: usize = 64;
/// The most arrival times in one acknowledgement.
pub(super) const MAX_ARRIVALS: usize = 8;
/// No range is added to an acknowledgement that is already this long.
const RANGES_BYTES: usize = 140;
/// Times on the wire stay below this (71 years), so sums of them cannot overflow.
const MAX_MICROS: u64 = 1 << 51;

/// What a packet says about itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Header {
    /// Counts from 1. A bare acknowledgement has 0.
    pub(crate) number: u64,
    /// When it left, on its sender's clock.
    pub(crate) sent: Time,
    pub(crate) has_ack: bool,
}

impl Header {
    pub(super) fn write(&self, out: &mut Vec<u8>) {
        put_varint(out, self.number << 1 | u64::from(self.has_ack));
        put_micros(out, self.sent - Time::ZERO);
    }

    pub(super) fn read(reader: &mut Reader) -> Result<Self, Malformed> {
        let first = reader.varint()?;
        let sent = Time::ZERO + read_micros(reader)?;
        Ok(Self { number: first >> 1, sent, has_ack: first & 1 == 1 })
    }
}

/// When a packet arrived, counted back from the send time of the acknowledgement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Arrival {
    pub(super) number: u64,
    pub(super) held: Duration,
}

/// An acknowledgement. One value is reused for all, so that none allocates.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Ack {
    /// The numbers that arrived: newest first, never empty, with a hole between any two.
    pub(super) ranges: Vec<Range<u64>>,
    /// The latest arrivals, in the order that they came.
    pub(super) arrivals: Vec<Arrival>,
}

impl Ack {
    pub(super) fn write(&self, out: &mut Vec<u8>) {
        let largest = self.ranges[0].end - 1;
        put_varint(out, largest);
        let count_at = out.len();
        out.push(0);
        let mut above = None;
        for range in &self.ranges {
            if out.len() - count_at > RANGES_BYTES {
                break;
            }
            if let Some(above) = above.replace(range.start) {
                put_varint(out, above - range.end - 1);
            }
            put_varint(out, range.end - range.start - 1);
            out[count_at] += 1;
        }
        out.push(self.arrivals.len() as u8);
        for arrival in &self.arrivals {
            put_varint(out, largest - arrival.number);
            put_micros(out, arrival.held);
        }
    }

    pub(super) fn read(&mut self, reader: &mut Reader) -> Result<(), Malformed> {
        let largest = reader.varint()?;
        let ranges = usize::from(reader.byte()?);
        if !(1..=MAX_RANGES).contains(&ranges) || largest == u64::MAX {
            return Err(Malformed("an acknowledgement has no ranges, or too many"));
        }
        self.ranges.clear();
        for _ in 0..ranges {
            let last = match self.ranges.last() {
                Some(above) => below(below(above.start, 2)?, reader.varint()?)?,
                None => largest,
            };
            self.ranges.push(below(last, reader.varint()?)?..last + 1);
        }
        let arrivals = usize::from(reader.byte()?);
        if arrivals > MAX_ARRIVALS {
            return Err(Malformed("an acknowledgement has too many arrival times"));
        }
        self.arrivals.clear();
        for _ in 0..arrivals {
            let number = below(largest, reader.varint()?)?;
            self.arrivals.push(Arrival { number, held: read_micros(reader)? });
        }
        Ok(())
    }
}

fn below(number: u64, distance: u64) -> Result<u64, Malformed> {
    number.checked_sub(distance).ok_or(Malformed("an acknowledgement reaches below zero"))
}

fn put_micros(out: &mut Vec<u8>, duration: Duration) {
    put_varint(out, duration.as_micros() as u64);
}

fn read_micros(reader: &mut Reader) -> Result<Duration, Malformed> {
    match reader.varint()? {
        micros @ ..MAX_MICROS => Ok(Duration::from_micros(micros)),
        _ => Err(Malformed("a packet's time is out of range")),
    }
}
