//! Cuts an H.264 byte stream (Annex B) into pictures, and finds those at which decoding can start.
//!
//! The stream is a row of units, each behind the start code `00 00 01`. Once a picture has a
//! slice, it ends before the next delimiter, parameter set or SEI, or before a slice that starts
//! at macroblock 0. FFmpeg's parser cuts by the same rule. Slices in arbitrary order, which only
//! some Baseline encoders can make, would be cut wrongly.

use std::io::Read;

use anyhow::{Result, bail, ensure};
use memchr::memmem;

use super::cut::{Cut, read_some};

const START_CODE: &[u8] = &[0, 0, 1];
/// A start code, the unit's type and the first byte of a slice's header tell what a unit begins.
const TELLING_BYTES: usize = START_CODE.len() + 2;
const READ_BYTES: usize = 64 << 10;
/// More parameter sets than this are not in use at once.
const MOST_PARAMETER_SETS: usize = 64;

const SLICE: u8 = 1;
const PARTITION_A: u8 = 2;
const IDR_SLICE: u8 = 5;
const SEI: u8 = 6;
const SPS: u8 = 7;
const PPS: u8 = 8;
const DELIMITER: u8 = 9;
const RECOVERY_POINT: usize = 6;

const REMEDY: &str = "have ffmpeg write it with `-c:v libx264 -f h264`, or `-c:v copy -f h264`";

#[derive(Default)]
pub(super) struct Pictures {
    /// What was read and not handed out. It starts with a picture.
    pending: Vec<u8>,
    /// No picture ends before this offset.
    searched: usize,
    has_slice: bool,
    has_begun: bool,
    /// The parameter sets so far, newest last, if key frames are to be given them.
    parameter_sets: Option<Vec<Vec<u8>>>,
}

impl Pictures {
    /// With `repeats_parameters`, a key frame that lacks the parameter sets gets a copy. Some
    /// encoders send them only once, and a reader who missed that frame could decode nothing.
    pub(super) fn new(repeats_parameters: bool) -> Self {
        Self { parameter_sets: repeats_parameters.then(Vec::new), ..Self::default() }
    }

    pub(super) fn read(&mut self, input: &mut impl Read, buffer: &mut [u8]) -> Result<Option<Cut>> {
        let Some(end) = self.read_to_end_of_picture(input, buffer.len())? else { return Ok(None) };
        let mut picture: Vec<u8> = self.pending.drain(..end).collect();
        (self.searched, self.has_slice) = (0, false);
        let is_key = units(&picture).any(starts_decoding);
        if let Some(sets) = &mut self.parameter_sets {
            if is_key && !units(&picture).any(|unit| kind(unit) == SPS) {
                insert_parameters(&mut picture, sets);
            }
            remember_parameters(&picture, sets);
        }
        check_size(picture.len(), buffer.len())?;
        buffer[..picture.len()].copy_from_slice(&picture);
        Ok(Some(Cut { bytes: picture.len(), is_dependent: !is_key }))
    }

    fn read_to_end_of_picture(
        &mut self,
        input: &mut impl Read,
        most: usize,
    ) -> Result<Option<usize>> {
        loop {
            self.check_beginning()?;
            if let Some(end) = self.find_end() {
                return Ok(Some(end));
            }
            check_size(self.pending.len().saturating_sub(TELLING_BYTES), most)?;
            let known = self.pending.len();
            self.pending.resize(known + READ_BYTES, 0);
            let read = read_some(input, &mut self.pending[known..])?;
            self.pending.truncate(known + read);
            if read == 0 {
                ensure!(
                    self.has_slice || known == 0,
                    "the input ends before the picture's first slice; check that the encoder finished"
                );
                return Ok((known > 0).then_some(known));
            }
        }
    }

    /// Tells other formats apart, as soon as the first unit's type is in.
    fn check_beginning(&mut self) -> Result<()> {
        let Some(one) = self.pending.iter().position(|&byte| byte != 0).filter(|_| !self.has_begun)
        else {
            return Ok(());
        };
        match self.pending[one..] {
            [1] if one >= 2 => {}
            // A video parameter set or a delimiter of H.265. Neither is a valid start in H.264.
            [1, 0x40 | 0x46, ..] if one >= 2 => bail!("the input is H.265, not H.264; {REMEDY}"),
            [1, 0x01..0x80, ..] if one >= 2 => self.has_begun = true,
            _ => bail!("the input is not an H.264 byte stream, which begins 00 00 01; {REMEDY}"),
        }
        Ok(())
    }

    fn find_end(&mut self) -> Option<usize> {
        let from = self.searched;
        for start in memmem::find_iter(&self.pending[from..], START_CODE).map(|at| from + at) {
            let Some(&[_, _, _, header, first]) = self.pending.get(start..start + TELLING_BYTES)
            else {
                break;
            };
            let is_slice = matches!(kind(&[header]), SLICE | PARTITION_A | IDR_SLICE);
            // A slice's header begins with its first macroblock, and 0 is coded as a single 1 bit.
            let begins_picture = match kind(&[header]) {
                SEI | SPS | PPS | DELIMITER => true,
                _ => is_slice && first & 0x80 != 0,
            };
            if self.has_slice && begins_picture {
                // A picture's first start code has one more zero.
                return Some(start - usize::from(self.pending[start - 1] == 0));
            }
            self.has_slice |= is_slice;
        }
        self.searched = self.pending.len().saturating_sub(TELLING_BYTES - 1);
        None
    }
}

fn check_size(bytes: usize, most: usize) -> Result<()> {
    ensure!(bytes <= most, "the picture has more than {most} bytes; raise --max-frame-bytes");
    Ok(())
}

fn kind(unit: &[u8]) -> u8 {
    unit.first().map_or(0, |header| header & 0x1f)
}

/// The units of a picture, without their start codes and the zeros between them.
fn units(picture: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut starts = memmem::find_iter(picture, START_CODE).peekable();
    std::iter::from_fn(move || {
        let unit =
            &picture[starts.next()? + START_CODE.len()..*starts.peek().unwrap_or(&picture.len())];
        Some(&unit[..unit.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)])
    })
}

/// An encoder that refreshes gradually makes no second IDR picture, only recovery points.
fn starts_decoding(unit: &[u8]) -> bool {
    kind(unit) == IDR_SLICE || (kind(unit) == SEI && has_recovery_point(&unit[1..]))
}

/// An SEI is a row of messages, each with a type and a size that go on while their bytes are 255.
fn has_recovery_point(sei: &[u8]) -> bool {
    let is_escape = |at: usize| sei[..=at].ends_with(&[0, 0, 3]);
    let mut bytes = (0..sei.len()).filter(|&at| !is_escape(at)).map(|at| usize::from(sei[at]));
    let number = |bytes: &mut dyn Iterator<Item = usize>| {
        let (full, last) = bytes.enumerate().find(|&(_, byte)| byte < 255)?;
        Some(255 * full + last)
    };
    while let (Some(message), Some(size)) = (number(&mut bytes), number(&mut bytes)) {
        if message == RECOVERY_POINT {
            return true;
        }
        bytes.by_ref().take(size).for_each(drop);
    }
    false
}

fn remember_parameters(picture: &[u8], sets: &mut Vec<Vec<u8>>) {
    for unit in units(picture).filter(|unit| matches!(kind(unit), SPS | PPS)) {
        sets.retain(|set| set != unit);
        sets.push(unit.into());
    }
    sets.drain(..sets.len().saturating_sub(MOST_PARAMETER_SETS));
}

/// They go first, but behind a delimiter, and each SPS before the PPS that may refer to it.
fn insert_parameters(picture: &mut Vec<u8>, sets: &[Vec<u8>]) {
    let delimiter = units(picture).next().filter(|unit| kind(unit) == DELIMITER);
    let first = memmem::find(picture, START_CODE).unwrap_or(0);
    let at = delimiter.map_or(0, |unit| first + START_CODE.len() + unit.len());
    let ordered =
        [SPS, PPS].into_iter().flat_map(|it| sets.iter().filter(move |set| kind(set) == it));
    picture.splice(at..at, ordered.flat_map(|set| [&[0], START_CODE, set].concat()));
}

#[cfg(test)]
mod tests {
    use super::super::cut::Format;
    use super::super::cut::tests::cut_all;
    use super::*;

    const PARAMETERS: &[u8] = b"\0\0\0\x01\x67sps\0\0\0\x01\x68pps";
    const IDR: &[u8] = b"\0\0\0\x01\x65\x88idr";
    const P: &[u8] = b"\0\0\0\x01\x41\x9ap";
    const SECOND_SLICE: &[u8] = b"\0\0\x01\x41\x40second";
    const AUD: &[u8] = b"\0\0\0\x01\x09\xf0";

    fn unchanged() -> Format {
        Format::H264(Pictures::new(false))
    }

    #[test]
    fn a_picture_has_its_headers_and_all_its_slices() {
        let end_of_stream = b"\0\0\x01\x0b";
        let pictures = [
            ([PARAMETERS, b"\0\0\x01\x06\x05\x01\x06\x80", IDR].concat(), false),
            ([P, SECOND_SLICE, SECOND_SLICE].concat(), true),
            (b"\0\0\x01\x01\x9ashort start code".to_vec(), true),
            ([AUD, b"\0\0\x01\x06\x05\x01\x06\x80", P].concat(), true),
            ([IDR, end_of_stream].concat(), false),
        ];
        let input: Vec<u8> = pictures.iter().flat_map(|(bytes, _)| bytes.clone()).collect();
        assert_eq!(cut_all(unchanged, &input, 100), (pictures.to_vec(), String::new()));
    }

    #[test]
    fn a_recovery_point_is_a_key_frame_even_behind_another_message() {
        let picture = [b"\0\0\x01\x06\x01\x03\0\0\x03\x01\x06\x01\xc4\x80", P].concat();
        assert_eq!(cut_all(unchanged, &picture, 100).0, [(picture, false)]);
    }

    #[test]
    fn a_key_frame_without_parameter_sets_can_be_given_them() {
        let input = [PARAMETERS, IDR, P, IDR, AUD, IDR].concat();
        let (frames, _) = cut_all(|| Format::H264(Pictures::new(true)), &input, 100);
        let key = [PARAMETERS, IDR].concat();
        let frames: Vec<_> = frames.into_iter().map(|(bytes, _)| bytes).collect();
        assert_eq!(frames, [&key[..], P, &key, &[AUD, &key].concat()]);
    }

    #[test]
    fn other_input_is_named_and_whole_pictures_before_a_fault_are_kept() {
        for (input, pictures, words) in [
            (b"\0\0\0\x20ftypisom".to_vec(), 0, "not an H.264 byte stream"),
            (b"\0\0\x01\xba MPEG".to_vec(), 0, "not an H.264 byte stream"),
            (b"\0\0\0\x01\x40\x01\x0c".to_vec(), 0, "H.265"),
            ([IDR, PARAMETERS].concat(), 1, "before the picture's first slice"),
            ([IDR, P, &[7; 100], P].concat(), 1, "more than 50 bytes"),
            (vec![0; 100], 0, "more than 50 bytes"),
        ] {
            let (frames, error) = cut_all(unchanged, &input, 50);
            assert!(frames.len() == pictures && error.contains(words), "{frames:?}: {error}");
        }
    }
}
