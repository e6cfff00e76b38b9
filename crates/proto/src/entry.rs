//! One message on the wire, the same in a lane's log and floating beside it.

use crate::wire::{Malformed, Reader, put_counted, put_signed, put_varint};
use crate::{Key, Limits, Payload, Stamp, Time};

/// What an entry does. The numbers are the low bits of its first byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Op {
    State = 1,
    Removal = 2,
    Event = 3,
    Command = 4,
    Lossy = 5,
    Open = 6,
    Close = 7,
    Mark = 8,
}

const OP_BITS: u8 = 0x0f;
const NAMED: u8 = 0x10;
const HAS_LIFETIME: u8 = 0x20;
const VOID: u8 = 0x40;
const NEW_KEY: u8 = 0x80;

impl Op {
    const ALL: [Self; 8] = [
        Self::State,
        Self::Removal,
        Self::Event,
        Self::Command,
        Self::Lossy,
        Self::Open,
        Self::Close,
        Self::Mark,
    ];

    /// Whether it writes a key, and so has a version.
    pub(crate) fn is_value(self) -> bool {
        matches!(self, Self::State | Self::Removal)
    }

    /// Whether it ends its lane's epoch.
    pub(crate) fn is_barrier(self) -> bool {
        !self.is_value() && self != Self::Lossy
    }

    fn has_key(self) -> bool {
        self.is_value() || matches!(self, Self::Command | Self::Open | Self::Mark)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Entry {
    pub(crate) op: Op,
    /// A value's key, a command's id, the number of the lane that opens, or a count of marks.
    pub(crate) key: Key,
    pub(crate) version: u64,
    /// While the peer may not know the key: how many writes it had before this one.
    pub(crate) earlier_writes: Option<u64>,
    pub(crate) stamp: Stamp,
    pub(crate) payload: Payload,
}

impl Entry {
    /// No entry is longer than its payload, its key's name and this.
    pub(crate) const MOST_HEADER_BYTES: usize = 64;

    #[inline]
    pub(crate) fn new(op: Op, key: Key, stamp: Stamp, payload: Payload) -> Self {
        Self { op, key, version: 0, earlier_writes: None, stamp, payload }
    }

    /// About how long it is on the wire, if it is written at `now`.
    #[inline]
    pub(crate) fn body_bytes(&self, now: Time) -> usize {
        let payload = if self.stamp.expires <= now { 0 } else { self.payload.len() };
        payload + self.key.as_name().map_or(0, str::len)
    }

    /// Appends the entry, without its bytes if it has expired by `now`. Its birth is written as a
    /// step from `base`, which then moves there.
    #[inline]
    pub(crate) fn write(&self, now: Time, base: &mut Time, out: &mut Vec<u8>) {
        let payload = self.write_head(now, base, out);
        out.extend_from_slice(payload);
    }

    /// As [`Entry::write`], but stops before the bytes that must follow, and returns them.
    pub(crate) fn write_head(&self, now: Time, base: &mut Time, out: &mut Vec<u8>) -> &Payload {
        let void = self.stamp.expires <= now;
        let has_lifetime = !void && self.stamp.expires != Time::NEVER;
        let flag = |on: bool, bit: u8| if on { bit } else { 0 };
        out.push(
            self.op as u8
                | flag(self.key.as_name().is_some(), NAMED)
                | flag(has_lifetime, HAS_LIFETIME)
                | flag(void, VOID)
                | flag(self.earlier_writes.is_some(), NEW_KEY),
        );
        match (self.key.as_integer(), self.key.as_name()) {
            (Some(integer), _) if self.op.has_key() => put_varint(out, integer),
            (_, Some(name)) => put_counted(out, name.as_bytes()),
            _ => {}
        }
        if self.op.is_value() {
            put_varint(out, self.version);
        }
        if let Some(earlier_writes) = self.earlier_writes {
            put_varint(out, earlier_writes);
        }
        let step = self.stamp.born.micros_after(*base);
        put_signed(out, step);
        *base = base.plus_micros(step);
        if has_lifetime {
            put_signed(out, self.stamp.expires.micros_after(*base));
        }
        static NOTHING: Payload = Payload::EMPTY;
        let payload = if void { &NOTHING } else { &self.payload };
        put_varint(out, payload.len() as u64);
        payload
    }

    /// What [`Entry::write`] does for an event, with no entry to build.
    #[inline]
    pub(crate) fn write_event(born: Time, data: &[u8], base: &mut Time, out: &mut Vec<u8>) {
        out.push(Op::Event as u8);
        let step = born.micros_after(*base);
        put_signed(out, step);
        *base = base.plus_micros(step);
        put_counted(out, data);
    }

    /// The birth and bytes of the next entry, if it is a whole, plain event.
    #[inline]
    pub(crate) fn read_event<'a>(reader: &mut Reader<'a>, base: Time) -> Option<(Time, &'a [u8])> {
        reader.skip_if(Op::Event as u8).then_some(())?;
        Some((base.plus_micros(reader.signed().ok()?), reader.counted().ok()?))
    }

    /// Reads what [`Entry::write`] wrote, and moves `base` only if that succeeds.
    #[inline]
    pub(crate) fn read(reader: &mut Reader, base: &mut Time) -> Result<Self, Malformed> {
        let (mut entry, payload) = Self::read_in_place(reader, base)?;
        entry.payload = payload.into();
        Ok(entry)
    }

    /// As [`Entry::read`], but leaves the payload where it is.
    #[inline]
    pub(crate) fn read_in_place<'a>(
        reader: &mut Reader<'a>,
        base: &mut Time,
    ) -> Result<(Self, &'a [u8]), Malformed> {
        let flags = reader.byte()?;
        let has = |bit: u8| flags & bit != 0;
        let op = Op::ALL.get(usize::from(flags & OP_BITS).wrapping_sub(1));
        let &op = op.ok_or(Malformed("an entry is of no known kind"))?;
        if has(NAMED | NEW_KEY) && !op.is_value() {
            return Err(Malformed("an entry that is no value names a key"));
        }
        let key = match (op.has_key(), has(NAMED)) {
            (true, true) => read_name(reader)?,
            (true, false) => reader.varint()?.into(),
            (false, _) => 0.into(),
        };
        let version = if op.is_value() { reader.varint()? } else { 0 };
        let earlier_writes = has(NEW_KEY).then(|| reader.varint()).transpose()?;
        let born = base.plus_micros(reader.signed()?);
        let expires = match (has(VOID), has(HAS_LIFETIME)) {
            (true, _) => born,
            (false, true) => born.plus_micros(reader.signed()?),
            (false, false) => Time::NEVER,
        };
        let payload = reader.counted()?;
        *base = born;
        let stamp = Stamp { born, expires };
        Ok((Self { op, key, version, earlier_writes, stamp, payload: Payload::EMPTY }, payload))
    }
}

fn read_name(reader: &mut Reader) -> Result<Key, Malformed> {
    let name = str::from_utf8(reader.counted()?).map_err(|_| Malformed("a key is not UTF-8"))?;
    let key = Key::from(name);
    Limits::check_key(&key).map_err(|_| Malformed("a key's name is too long"))?;
    Ok(key)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pose() -> Entry {
        let stamp = Stamp { born: Time::from_nanos(3000), expires: Time::from_nanos(203_000) };
        let entry = Entry::new(Op::State, "x".into(), stamp, b"ab"[..].into());
        Entry { version: 300, earlier_writes: Some(2), ..entry }
    }

    #[test]
    fn a_value_has_these_bytes() {
        let mut out = Vec::new();
        pose().write(Time::ZERO, &mut Time::from_nanos(5000), &mut out);
        assert_eq!(out, b"\xb1\x01x\xac\x02\x02\x03\x90\x03\x02ab");
        assert_eq!(Entry::read(&mut Reader::new(&out), &mut Time::from_nanos(5000)), Ok(pose()));
    }

    #[test]
    fn the_short_cuts_for_events_agree_with_the_general_form() {
        let (born, mut general, mut short) = (Time::from_nanos(3000), Vec::new(), Vec::new());
        let (mut base, mut short_base) = (Time::ZERO, Time::ZERO);
        let event = Entry::new(Op::Event, 0.into(), Stamp::lasting(born), b"ab"[..].into());
        event.write(born, &mut base, &mut general);
        Entry::write_event(born, b"ab", &mut short_base, &mut short);
        assert_eq!((&short, short_base), (&general, base));
        let read = Entry::read_event(&mut Reader::new(&general), Time::ZERO);
        assert_eq!(read, Some((born, &b"ab"[..])));
    }

    #[test]
    fn an_expired_value_travels_without_its_bytes() {
        let (mut out, mut sent, mut received) = (Vec::new(), Time::ZERO, Time::ZERO);
        pose().write(pose().stamp.expires, &mut sent, &mut out);
        let entry = Entry::read(&mut Reader::new(&out), &mut received).unwrap();
        assert_eq!((entry.payload, entry.stamp.expires), (Payload::EMPTY, entry.stamp.born));
    }
}
