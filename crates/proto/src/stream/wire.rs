//! What the two ends of a stream say, in bytes.

use super::{FrameHead, Gap, GapCause, MAX_LABEL_BYTES, Refusal, StreamId, Terms};
use crate::wire::{Malformed, Reader, put_counted, put_signed, put_varint};
use crate::{Stamp, Time};

const OFFER: u8 = 7;
const HEAD: u8 = 8;
const SLICE: u8 = 9;
const GAP: u8 = 10;
const RETRACT: u8 = 11;
const END: u8 = 12;
const REPLY: u8 = 13;
const REFUSAL: u8 = 14;

const OFFER_LOSSLESS: u64 = 1;
const HEAD_DEPENDENT: u64 = 1;
const HEAD_EXPIRES: u64 = 2;

const CAUSES: [GapCause; 5] =
    [GapCause::Expired, GapCause::Overrun, GapCause::Retracted, GapCause::Skipped, GapCause::Lost];

const READER_LEFT: u64 = 0;
const TOO_MANY_STREAMS: u64 = 1;
const TOO_MUCH_MEMORY: u64 = 2;
const FAILED: u64 = 3;

/// One packet frame that concerns a stream. The last two go from the receiver to the sender.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Message<'a> {
    Offer { frame_bytes: usize, window: usize, is_lossless: bool, description: &'a [u8] },
    Head { number: u64, size: u64, head: Head<'a> },
    Slice { number: u64, size: u64, offset: u64, bytes: &'a [u8] },
    Mark { number: u64, mark: Mark },
    Reply(Reply),
    Refusal { code: u64, figures: [u64; 2], text: &'a [u8] },
}

/// A [`FrameHead`] with its times on the sender's wire clock.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Head<'a> {
    virtual_time: u64,
    stamp: Stamp,
    is_dependent: bool,
    metadata: &'a [u8],
}

/// An item that is not a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    Gap(Gap),
    Retract { through: u64 },
    End,
}

/// The receiver's state. No field ever falls, so replies may come in any order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Reply {
    /// In a lossless stream, only frames numbered below this may begin.
    pub(super) credit: u64,
    pub(super) skip_to: u64,
    /// How many items had been released when the reader last needed an independent frame.
    pub(super) needed_independent_at: u64,
}

impl<'a> Head<'a> {
    pub(super) fn new(head: &'a FrameHead, origin: Time) -> Self {
        let on_wire = |time: Time| match time {
            Time::NEVER => time,
            _ => Time::ZERO.plus_micros(time.micros_after(origin)),
        };
        let FrameHead { virtual_time, stamp, is_dependent, ref metadata } = *head;
        let stamp = Stamp { born: on_wire(stamp.born), expires: on_wire(stamp.expires) };
        Self { virtual_time, stamp, is_dependent, metadata }
    }

    pub(super) fn to_owned(self) -> FrameHead {
        let Self { virtual_time, stamp, is_dependent, metadata } = self;
        FrameHead { virtual_time, stamp, is_dependent, metadata: metadata.into() }
    }

    fn write(&self, out: &mut Vec<u8>) {
        let Stamp { born, expires } = self.stamp;
        let flags =
            flag(self.is_dependent, HEAD_DEPENDENT) | flag(expires != Time::NEVER, HEAD_EXPIRES);
        put_varint(out, self.virtual_time);
        put_varint(out, flags);
        put_signed(out, born.micros_after(Time::ZERO));
        if expires != Time::NEVER {
            put_signed(out, expires.micros_after(born));
        }
        put_counted(out, self.metadata);
    }

    fn read(reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        let [virtual_time, flags] = integers(reader)?;
        let mut stamp = Stamp::lasting(Time::ZERO.plus_micros(reader.signed()?));
        if flags & HEAD_EXPIRES != 0 {
            stamp.expires = stamp.born.plus_micros(reader.signed()?);
        }
        let is_dependent = flags & HEAD_DEPENDENT != 0;
        Ok(Self { virtual_time, stamp, is_dependent, metadata: label(reader)? })
    }
}

impl<'a> Message<'a> {
    pub(crate) const FIRST_KIND: u8 = OFFER;
    pub(crate) const LAST_KIND: u8 = REFUSAL;

    pub(super) fn offer(terms: &'a Terms) -> Self {
        let Terms { frame_bytes, window, is_lossless, ref description } = *terms;
        Self::Offer { frame_bytes, window, is_lossless, description }
    }

    pub(super) fn refusal(refusal: &'a Refusal, released: u64) -> Self {
        let (code, figures, text) = match *refusal {
            Refusal::ReaderLeft => (READER_LEFT, [released, 0], ""),
            Refusal::TooManyStreams { limit } => (TOO_MANY_STREAMS, [limit, 0], ""),
            Refusal::TooMuchMemory { needed, available } => {
                (TOO_MUCH_MEMORY, [needed, available], "")
            }
            Refusal::Failed(ref text) => (FAILED, [0, 0], text.as_str()),
        };
        Self::Refusal { code, figures, text: &text.as_bytes()[..text.len().min(MAX_LABEL_BYTES)] }
    }

    #[inline]
    pub(crate) fn write(&self, stream: StreamId, out: &mut Vec<u8>) {
        let mut put = |kind: u8, fields: &[u64]| {
            out.push(kind);
            put_varint(out, stream.0);
            fields.iter().for_each(|&field| put_varint(out, field));
        };
        match *self {
            Self::Offer { frame_bytes, window, is_lossless, description } => {
                put(OFFER, &[frame_bytes as u64, window as u64, flag(is_lossless, OFFER_LOSSLESS)]);
                put_counted(out, description);
            }
            Self::Head { number, size, head } => {
                put(HEAD, &[number, size]);
                head.write(out);
            }
            Self::Slice { number, size, offset, bytes } => {
                put(SLICE, &[number, size, offset]);
                put_counted(out, bytes);
            }
            Self::Mark { number, mark: Mark::Gap(gap) } => {
                put(GAP, &[number, gap.first, gap.last, gap.frames, gap.cause as u64]);
            }
            Self::Mark { number, mark: Mark::Retract { through } } => {
                put(RETRACT, &[number, through])
            }
            Self::Mark { number, mark: Mark::End } => put(END, &[number]),
            Self::Reply(Reply { credit, skip_to, needed_independent_at }) => {
                put(REPLY, &[credit, skip_to, needed_independent_at]);
            }
            Self::Refusal { code, figures: [first, second], text } => {
                put(REFUSAL, &[code, first, second]);
                put_counted(out, text);
            }
        }
    }

    /// Reads what follows the stream's id.
    #[inline]
    pub(crate) fn read(kind: u8, reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        Ok(match kind {
            OFFER => {
                let (frame_bytes, window) = (reader.size()?, reader.size()?);
                let is_lossless = reader.varint()? & OFFER_LOSSLESS != 0;
                Self::Offer { frame_bytes, window, is_lossless, description: label(reader)? }
            }
            HEAD => {
                let [number, size] = integers(reader)?;
                Self::Head { number, size, head: Head::read(reader)? }
            }
            SLICE => {
                let [number, size, offset] = integers(reader)?;
                Self::Slice { number, size, offset, bytes: reader.counted()? }
            }
            GAP => {
                let [number, first, last, frames] = integers(reader)?;
                let cause = CAUSES.get(reader.size()?).copied().unwrap_or(GapCause::Lost);
                Self::Mark { number, mark: Mark::Gap(Gap { first, last, frames, cause }) }
            }
            RETRACT => {
                let [number, through] = integers(reader)?;
                Self::Mark { number, mark: Mark::Retract { through } }
            }
            END => Self::Mark { number: reader.varint()?, mark: Mark::End },
            REPLY => {
                let [credit, skip_to, needed_independent_at] = integers(reader)?;
                Self::Reply(Reply { credit, skip_to, needed_independent_at })
            }
            _ => {
                let [code, first, second] = integers(reader)?;
                Self::Refusal { code, figures: [first, second], text: label(reader)? }
            }
        })
    }
}

/// The inverse of [`Message::refusal`]. A code that is not known counts by its text.
pub(super) fn read_refusal(code: u64, [first, second]: [u64; 2], text: &[u8]) -> Refusal {
    match code {
        READER_LEFT => Refusal::ReaderLeft,
        TOO_MANY_STREAMS => Refusal::TooManyStreams { limit: first },
        TOO_MUCH_MEMORY => Refusal::TooMuchMemory { needed: first, available: second },
        _ => Refusal::Failed(String::from_utf8_lossy(text).into_owned()),
    }
}

fn flag(is_set: bool, bit: u64) -> u64 {
    if is_set { bit } else { 0 }
}

#[inline]
fn integers<const N: usize>(reader: &mut Reader) -> Result<[u64; N], Malformed> {
    let mut fields = [0; N];
    for field in &mut fields {
        *field = reader.varint()?;
    }
    Ok(fields)
}

fn label<'a>(reader: &mut Reader<'a>) -> Result<&'a [u8], Malformed> {
    let bytes = reader.counted()?;
    (bytes.len() <= MAX_LABEL_BYTES)
        .then_some(bytes)
        .ok_or(Malformed("a stream's label is too long"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frame::Frame;

    #[test]
    fn messages_have_these_bytes() {
        let stamp = Stamp { born: Time::from_nanos(3000), expires: Time::from_nanos(5000) };
        let head = Head { virtual_time: 9, stamp, is_dependent: true, metadata: b"m" };
        let terms =
            Terms { frame_bytes: 300, window: 4, is_lossless: true, description: vec![b'd'] };
        let gap = Gap { first: 5, last: 8, frames: 2, cause: GapCause::Skipped };
        let refusal = Refusal::TooMuchMemory { needed: 6, available: 5 };
        let reply = Reply { credit: 1, skip_to: 2, needed_independent_at: 3 };
        let cases: [(Message, &[u8]); 9] = [
            (Message::offer(&terms), b"\x07\x03\xac\x02\x04\x01\x01d"),
            (Message::Head { number: 1, size: 2, head }, b"\x08\x03\x01\x02\x09\x03\x06\x04\x01m"),
            (
                Message::Slice { number: 1, size: 9, offset: 7, bytes: b"ab" },
                b"\x09\x03\x01\x09\x07\x02ab",
            ),
            (Message::Mark { number: 1, mark: Mark::Gap(gap) }, b"\x0a\x03\x01\x05\x08\x02\x03"),
            (Message::Mark { number: 1, mark: Mark::Retract { through: 7 } }, b"\x0b\x03\x01\x07"),
            (Message::Mark { number: 1, mark: Mark::End }, b"\x0c\x03\x01"),
            (Message::Reply(reply), b"\x0d\x03\x01\x02\x03"),
            (Message::refusal(&Refusal::ReaderLeft, 7), b"\x0e\x03\x00\x07\x00\x00"),
            (Message::refusal(&refusal, 7), b"\x0e\x03\x02\x06\x05\x00"),
        ];
        for (message, bytes) in cases {
            let (frame, mut out) = (Frame::Stream(StreamId(3), message), Vec::new());
            frame.write(&mut out);
            assert_eq!(out, bytes);
            assert_eq!(Frame::read(&mut Reader::new(bytes)), Ok(frame));
        }
    }

    #[test]
    fn causes_are_numbered_in_their_order() {
        assert_eq!(CAUSES.map(|cause| cause as usize), [0, 1, 2, 3, 4]);
    }
}
