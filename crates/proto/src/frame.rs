//! The frames that follow a packet's header.

use std::time::Duration;

use crate::stream::Message;
use crate::window::{Level, Load, Window};
use crate::wire::{Malformed, Reader, put_counted, put_signed, put_varint};
use crate::{LaneId, StreamId, Time};

/// Ends the entries of a [`Frame::Floats`], unless the packet ends there.
pub(crate) const END_OF_FLOATS: u8 = 0;
/// The same byte, so that zeros can follow any packet.
pub(crate) const PADDING: u8 = 0;
const HELLO: u8 = 1;
const FIN: u8 = 2;
const LEVEL: u8 = 3;
const LOG: u8 = 4;
const FLOATS: u8 = 5;
const PIECE: u8 = 6;
const CADENCE: u8 = 15;
/// From here up a frame is a counted string, which a peer that does not know it skips.
const FIRST_OPTIONAL: u8 = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Frame<'a> {
    Hello(&'a [u8]),
    /// All that the sender sent is acknowledged, and it has closed.
    Fin,
    /// What waits for the reader in one window. A window that a packet leaves out is empty.
    Level(Window, Level),
    /// Bytes of a lane's log.
    Log {
        lane: LaneId,
        offset: u64,
        bytes: &'a [u8],
    },
    /// Entries follow that belong to this epoch of the lane.
    Floats {
        lane: LaneId,
        epoch: u64,
    },
    /// Bytes of a floating entry that is larger than a packet.
    Piece {
        of: Whole,
        offset: u64,
        bytes: &'a [u8],
    },
    Stream(StreamId, Message<'a>),
    /// How far apart the sender's bursts are, in whole milliseconds that fit a byte.
    Cadence(Duration),
    Optional,
}

/// The entry that a piece is part of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Whole {
    pub(crate) lane: LaneId,
    pub(crate) epoch: u64,
    pub(crate) transfer: u64,
    /// The lane's transfers before this one are finished or abandoned.
    pub(crate) oldest_transfer: u64,
    pub(crate) bytes: u64,
}

impl<'a> Frame<'a> {
    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        let mut put = |kind: u8, fields: &[u64]| {
            out.push(kind);
            fields.iter().for_each(|&field| put_varint(out, field));
        };
        match *self {
            Self::Hello(_) => put(HELLO, &[]),
            Self::Fin => put(FIN, &[]),
            Self::Level(window, Level { load, oldest }) => {
                put(LEVEL, &[window.index() as u64, load.count as u64, load.bytes as u64]);
                put_signed(out, oldest.micros_after(Time::ZERO));
            }
            Self::Log { lane, offset, .. } => put(LOG, &[lane.0, offset]),
            Self::Floats { lane, epoch } => put(FLOATS, &[lane.0, epoch]),
            Self::Piece { of, offset, .. } => {
                let older = of.transfer - of.oldest_transfer;
                put(PIECE, &[of.lane.0, of.epoch, of.oldest_transfer, older, of.bytes, offset]);
            }
            Self::Stream(id, message) => return message.write(id, out),
            Self::Cadence(interval) => out.extend([CADENCE, interval.as_millis() as u8]),
            Self::Optional => put(FIRST_OPTIONAL, &[0]),
        }
        if let Self::Hello(bytes) | Self::Log { bytes, .. } | Self::Piece { bytes, .. } = self {
            put_counted(out, bytes);
        }
    }

    pub(crate) fn read(reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        Ok(match reader.byte()? {
            PADDING => {
                *reader = Reader::new(&[]);
                Self::Optional
            }
            CADENCE => Self::Cadence(Duration::from_millis(reader.byte()?.into())),
            HELLO => Self::Hello(reader.counted()?),
            FIN => Self::Fin,
            LEVEL => {
                let window = Window::from_index(reader.byte()?);
                let load = Load { count: reader.size()?, bytes: reader.size()? };
                let oldest = Time::ZERO.plus_micros(reader.signed()?);
                Self::Level(window.ok_or(Malformed("no such window"))?, Level { load, oldest })
            }
            LOG => {
                let (lane, offset) = (LaneId(reader.varint()?), reader.varint()?);
                Self::Log { lane, offset, bytes: reader.counted()? }
            }
            FLOATS => Self::Floats { lane: LaneId(reader.varint()?), epoch: reader.varint()? },
            PIECE => {
                let (lane, epoch) = (LaneId(reader.varint()?), reader.varint()?);
                let oldest_transfer = reader.varint()?;
                let transfer = oldest_transfer.saturating_add(reader.varint()?);
                let of = Whole { lane, epoch, transfer, oldest_transfer, bytes: reader.varint()? };
                Self::Piece { of, offset: reader.varint()?, bytes: reader.counted()? }
            }
            kind @ Message::FIRST_KIND..=Message::LAST_KIND => {
                Self::Stream(StreamId(reader.varint()?), Message::read(kind, reader)?)
            }
            FIRST_OPTIONAL.. => reader.counted().map(|_| Self::Optional)?,
            _ => return Err(Malformed("a frame is of no known kind")),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_have_these_bytes() {
        let lane = LaneId::DEFAULT;
        let level = Level { load: Load { count: 2, bytes: 300 }, oldest: Time::from_nanos(-1000) };
        let of = Whole { lane, epoch: 7, transfer: 5, oldest_transfer: 4, bytes: 2000 };
        let cases: [(Frame, &[u8]); 8] = [
            (Frame::Hello(b"hi"), b"\x01\x02hi"),
            (Frame::Fin, b"\x02"),
            (Frame::Level(Window::NOTES, level), b"\x03\x04\x02\xac\x02\x01"),
            (Frame::Log { lane, offset: 9, bytes: b"ab" }, b"\x04\x02\x09\x02ab"),
            (Frame::Floats { lane, epoch: 7 }, b"\x05\x02\x07"),
            (Frame::Piece { of, offset: 9, bytes: b"a" }, b"\x06\x02\x07\x04\x01\xd0\x0f\x09\x01a"),
            (Frame::Cadence(Duration::from_millis(40)), b"\x0f\x28"),
            (Frame::Optional, b"\x40\x00"),
        ];
        for (frame, bytes) in cases {
            let mut out = Vec::new();
            frame.write(&mut out);
            assert_eq!(out, bytes);
            assert_eq!(Frame::read(&mut Reader::new(bytes)), Ok(frame));
        }
    }

    #[test]
    fn only_optional_frames_may_be_unknown() {
        let mut reader = Reader::new(b"\x7f\x02xy\x3f");
        assert_eq!(Frame::read(&mut reader), Ok(Frame::Optional));
        assert!(Frame::read(&mut reader).is_err());
    }
}
