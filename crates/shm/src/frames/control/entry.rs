//! The ring's entries and the summaries, word by word.
//!
//! ```text
//! frame    | position + 1 | details | time | born | expires | start | bytes | annex |
//! gap      | position + 1 | details | first | last | frames |
//! details  | metadata bytes: 16 | hops: 8 | pieces: 8 | dependent: 8 | 0 for a frame, or cause + 1: 8 |
//! summary  | count | details, first, last and frames of each gap |
//! ```
//!
//! The reader copies these while the producer may be writing them. It trusts a copy only after
//! its swap of the cursor has shown that the producer was not.

use std::sync::atomic::Ordering::Relaxed;

use super::WORD;
use super::gap::{Gap, GapCause, Gaps, MAX_RUNS};
use crate::queue::Corrupt;
use crate::region::Region;

pub(super) const BYTES: usize = WORD + size_of::<Words>();
pub(super) const GAP_BYTES: usize = 4 * WORD;

const _: () = assert!(BYTES == 64);

/// An entry without its position.
pub(super) type Words = [u64; 7];

/// Where a frame is, and all that is known of it without touching its bytes. The reader's copy
/// comes from another process, so each place must be checked before it is used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Descriptor {
    /// Its virtual time.
    pub time: u64,
    /// When it was made, in nanoseconds of the monotonic clock.
    pub born: i64,
    /// When its validity ends, likewise.
    pub expires: i64,
    /// Where its buffer starts in the producer's data area.
    pub start: u64,
    /// Its size, over all pieces.
    pub bytes: u64,
    /// Where its metadata and its list of pieces are in that area.
    pub annex: u64,
    /// The size of its metadata.
    pub metadata_bytes: u16,
    /// How many pieces the annex lists. With none, its bytes are at `start`.
    pub pieces: u8,
    /// How many times it has been forwarded.
    pub hops: u8,
    /// Whether it is of no use without the frame before it.
    pub dependent: bool,
}

pub(super) enum Entry {
    Frame(Descriptor),
    Gap(Gap),
}

#[inline(always)]
pub(super) fn frame_words(frame: &Descriptor) -> Words {
    let [low, high] = frame.metadata_bytes.to_le_bytes();
    let details = [0, frame.dependent.into(), frame.pieces, frame.hops, low, high, 0, 0];
    let Descriptor { time, born, expires, start, bytes, annex, .. } = *frame;
    [u64::from_le_bytes(details), time, born as u64, expires as u64, start, bytes, annex]
}

pub(super) fn gap_words(gap: &Gap) -> [u64; 4] {
    [gap.cause as u64 + 1, gap.first, gap.last, gap.frames]
}

#[inline(always)]
pub(super) fn decode(words: Words) -> Result<Entry, Corrupt> {
    let [details, time, born, expires, start, bytes, annex] = words;
    let [0, dependent, pieces, hops, low, high, ..] = details.to_le_bytes() else {
        return decode_gap([details, time, born, expires]).map(Entry::Gap);
    };
    Ok(Entry::Frame(Descriptor {
        time,
        born: born as i64,
        expires: expires as i64,
        start,
        bytes,
        annex,
        metadata_bytes: u16::from_le_bytes([low, high]),
        pieces,
        hops,
        dependent: dependent != 0,
    }))
}

#[inline(always)]
fn decode_gap([details, first, last, frames]: [u64; 4]) -> Result<Gap, Corrupt> {
    let cause = GapCause::ALL.into_iter().find(|&cause| cause as u64 + 1 == details);
    Ok(Gap::new(first, last, frames, cause.ok_or(Corrupt::Gap)?))
}

#[inline(always)]
pub(super) fn write_words(region: &Region, offset: usize, words: &[u64]) {
    let span = region.span(offset, size_of_val(words));
    for (index, &word) in words.iter().enumerate() {
        span.word(index * WORD).store(word, Relaxed);
    }
}

#[inline(always)]
pub(super) fn read_words<const N: usize>(region: &Region, offset: usize) -> [u64; N] {
    let span = region.span(offset, N * WORD);
    std::array::from_fn(|index| span.word(index * WORD).load(Relaxed))
}

pub(super) fn write_summary(region: &Region, offset: usize, gaps: &Gaps) {
    write_words(region, offset, &[gaps.as_slice().len() as u64]);
    for (index, gap) in gaps.as_slice().iter().enumerate() {
        write_words(region, offset + WORD + index * GAP_BYTES, &gap_words(gap));
    }
}

pub(super) fn read_summary(region: &Region, offset: usize) -> Result<Gaps, Corrupt> {
    let ([count], mut gaps) = (read_words(region, offset), Gaps::default());
    if count > MAX_RUNS as u64 {
        return Err(Corrupt::Gap);
    }
    for index in 0..count as usize {
        gaps.push(decode_gap(read_words(region, offset + WORD + index * GAP_BYTES))?);
    }
    Ok(gaps)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_format_is_fixed() {
        let frame = Descriptor {
            time: 1,
            born: 2,
            expires: 3,
            start: 4,
            bytes: 5,
            annex: 6,
            metadata_bytes: 0x0107,
            pieces: 8,
            hops: 9,
            dependent: true,
        };
        let words = [0x0107_0908_0100, 1, 2, 3, 4, 5, 6];
        assert_eq!(frame_words(&frame), words);
        assert!(matches!(decode(words), Ok(Entry::Frame(decoded)) if decoded == frame));

        let gap = Gap::new(7, 9, 2, GapCause::Retracted);
        assert_eq!(gap_words(&gap), [3, 7, 9, 2]);
        assert!(matches!(decode([3, 7, 9, 2, 0, 0, 0]), Ok(Entry::Gap(decoded)) if decoded == gap));
        assert!(decode([6, 7, 9, 2, 0, 0, 0]).is_err());
    }
}
