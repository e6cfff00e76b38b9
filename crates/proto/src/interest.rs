//! Which of a publisher's lanes and streams a subscriber asks for.

use std::collections::BTreeSet;

use rangemap::RangeSet;

use crate::wire::{Malformed, Reader, put_counted, put_varint};

/// Which of a publisher's lanes and streams a subscriber asks for. By default, all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Interest {
    lanes: Option<RangeSet<u64>>,
    streams: Option<BTreeSet<String>>,
}

impl Interest {
    /// Asks for these lanes and no others.
    pub fn set_lanes(&mut self, numbers: impl IntoIterator<Item = u32>) {
        self.lanes = Some(numbers.into_iter().map(u64::from).map(|it| it..it + 1).collect());
    }

    /// Asks for these streams and no others.
    pub fn set_streams(&mut self, names: impl IntoIterator<Item = String>) {
        self.streams = Some(names.into_iter().collect());
    }

    /// Whether it asks for this lane.
    #[inline]
    pub fn has_lane(&self, number: u32) -> bool {
        self.lanes.as_ref().is_none_or(|lanes| lanes.contains(&number.into()))
    }

    /// Whether it asks for this stream.
    pub fn has_stream(&self, name: &str) -> bool {
        self.streams.as_ref().is_none_or(|streams| streams.contains(name))
    }

    /// Its form in a hello or a local handshake: no bytes if it asks for everything.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = Vec::new();
        if *self == Self::default() {
            return out;
        }
        put_count(&mut out, self.lanes.as_ref().map(RangeSet::len));
        let mut end = 0;
        for run in self.lanes.iter().flat_map(RangeSet::iter) {
            put_varint(&mut out, run.start - end);
            put_varint(&mut out, run.end - run.start - 1);
            end = run.end;
        }
        put_count(&mut out, self.streams.as_ref().map(BTreeSet::len));
        self.streams.iter().flatten().for_each(|name| put_counted(&mut out, name.as_bytes()));
        out
    }

    /// Reads what [`Interest::to_bytes`] wrote.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        Self::read(bytes).ok()
    }

    pub(crate) fn read(bytes: &[u8]) -> Result<Self, Malformed> {
        if bytes.is_empty() {
            return Ok(Self::default());
        }
        let (mut reader, mut end) = (Reader::new(bytes), 0);
        let lanes = read_list(&mut reader, |reader| {
            let start = end + read_lane_step(reader)?;
            end = start + read_lane_step(reader)? + 1;
            Ok(start..end)
        })?;
        let streams = read_list(&mut reader, |reader| {
            let name = String::from_utf8(reader.counted()?.to_vec());
            name.map_err(|_| Malformed("a stream's name is not UTF-8"))
        })?;
        Ok(Self { lanes, streams })
    }
}

/// 0 stands for "all".
fn put_count(out: &mut Vec<u8>, count: Option<usize>) {
    put_varint(out, count.map_or(0, |count| count as u64 + 1));
}

fn read_list<T, List: FromIterator<T>>(
    reader: &mut Reader,
    mut read_item: impl FnMut(&mut Reader) -> Result<T, Malformed>,
) -> Result<Option<List>, Malformed> {
    let count = reader.varint()?.checked_sub(1);
    count.map(|count| (0..count).map(|_| read_item(reader)).collect()).transpose()
}

fn read_lane_step(reader: &mut Reader) -> Result<u64, Malformed> {
    let step = u32::try_from(reader.varint()?);
    step.map(u64::from).map_err(|_| Malformed("a lane's number is wider than 32 bits"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interest_has_these_bytes_and_a_cut_one_is_refused() {
        let mut interest = Interest::default();
        assert_eq!(interest.to_bytes(), b"");
        interest.set_lanes([9, 1, 3, 2]);
        assert_eq!(interest.to_bytes(), b"\x03\x01\x02\x05\x00\x00");
        interest.set_streams(["v".into()]);
        let bytes = interest.to_bytes();
        assert_eq!(bytes, b"\x03\x01\x02\x05\x00\x02\x01v");
        assert_eq!(Interest::from_bytes(&bytes), Some(interest));
        assert!((1..bytes.len()).all(|cut| Interest::from_bytes(&bytes[..cut]).is_none()));
    }

    #[test]
    fn none_is_not_all_and_the_last_lane_counts() {
        let mut interest = Interest::default();
        interest.set_lanes([u32::MAX]);
        interest.set_streams([]);
        let interest = Interest::from_bytes(&interest.to_bytes()).unwrap();
        assert!(interest.has_lane(u32::MAX) && !interest.has_lane(0) && !interest.has_stream("v"));
    }
}
