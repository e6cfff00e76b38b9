//! Cuts standard input into frames.

use std::io::{self, Read};

use anyhow::{Context, Result, bail, ensure};

use super::h264::Pictures;

/// A frame that was read into the caller's buffer.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Cut {
    pub(super) bytes: usize,
    /// It cannot be decoded without the frame before it.
    pub(super) is_dependent: bool,
}

pub(super) enum Format {
    /// Every frame fills the buffer.
    Fixed,
    /// Each frame follows its size, in four bytes with the highest first.
    LengthPrefixed,
    H264(Pictures),
}

impl Format {
    /// Reads the next frame, unless the input has ended between two.
    pub(super) fn read(&mut self, input: &mut impl Read, buffer: &mut [u8]) -> Result<Option<Cut>> {
        let bytes = match self {
            Self::Fixed => read_fixed(input, buffer)?,
            Self::LengthPrefixed => read_prefixed(input, buffer)?,
            Self::H264(pictures) => return pictures.read(input, buffer),
        };
        Ok(bytes.map(|bytes| Cut { bytes, is_dependent: false }))
    }
}

fn read_fixed(input: &mut impl Read, buffer: &mut [u8]) -> Result<Option<usize>> {
    match (fill(input, buffer)?, buffer.len()) {
        (0, _) => Ok(None),
        (read, size) if read == size => Ok(Some(size)),
        (read, size) => bail!(
            "the input ends after {read} of its {size} bytes; check --frame-bytes, and that the producer finished"
        ),
    }
}

fn read_prefixed(input: &mut impl Read, buffer: &mut [u8]) -> Result<Option<usize>> {
    let mut prefix = [0; 4];
    match fill(input, &mut prefix)? {
        0 => return Ok(None),
        read => ensure!(
            read == prefix.len(),
            "the input ends after {read} of the 4 bytes of its length; check that the producer finished"
        ),
    }
    let (size, most) = (u32::from_be_bytes(prefix) as usize, buffer.len());
    if size > most {
        let reversed = u32::from_le_bytes(prefix) as usize;
        ensure!(
            reversed > most,
            "its length reads as {size} bytes, or {reversed} backwards; write lengths big-endian, or raise --max-frame-bytes"
        );
        bail!(
            "its length is {size} bytes, and the limit {most}; raise --max-frame-bytes, or check that each frame follows a 4-byte big-endian length"
        );
    }
    let read = fill(input, &mut buffer[..size])?;
    ensure!(
        read == size,
        "the input ends after {read} of its {size} bytes; check that the producer finished"
    );
    Ok(Some(size))
}

/// Reads until `buffer` is full or the input ends, and returns how much that was.
fn fill(input: &mut impl Read, buffer: &mut [u8]) -> Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match read_some(input, &mut buffer[filled..])? {
            0 => break,
            read => filled += read,
        }
    }
    Ok(filled)
}

pub(super) fn read_some(input: &mut impl Read, buffer: &mut [u8]) -> Result<usize> {
    loop {
        match input.read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            outcome => return outcome.context("cannot read the input"),
        }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// Gives its bytes a few at a time, as a pipe may.
    struct Trickle<'a>(&'a [u8], usize);

    impl Read for Trickle<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            let most = buffer.len().min(self.1);
            self.0.read(&mut buffer[..most])
        }
    }

    /// The frames of `input` with whether each is dependent, and the error that ended it. They
    /// must not depend on how the input is chunked.
    pub(crate) fn cut_all(
        format: fn() -> Format,
        input: &[u8],
        most: usize,
    ) -> (Vec<(Vec<u8>, bool)>, String) {
        let outcomes = [1, 2, 3, 7, usize::MAX].map(|chunk| {
            let (mut format, mut input) = (format(), Trickle(input, chunk));
            let (mut frames, mut buffer) = (Vec::new(), vec![0; most]);
            loop {
                match format.read(&mut input, &mut buffer) {
                    Ok(Some(cut)) => frames.push((buffer[..cut.bytes].to_vec(), cut.is_dependent)),
                    Ok(None) => return (frames, String::new()),
                    Err(error) => return (frames, error.to_string()),
                }
            }
        });
        assert!(outcomes.iter().all(|outcome| *outcome == outcomes[0]), "{outcomes:?}");
        outcomes[0].clone()
    }

    #[test]
    fn fixed_frames_come_whole_and_a_short_last_one_is_an_error() {
        let (frames, error) = cut_all(|| Format::Fixed, b"abcdefgh", 3);
        assert_eq!(frames, [(b"abc".to_vec(), false), (b"def".to_vec(), false)]);
        assert!(error.contains("after 2 of its 3 bytes"), "{error}");
        assert_eq!(cut_all(|| Format::Fixed, b"", 3), (vec![], String::new()));
    }

    #[test]
    fn prefixed_frames_may_be_empty_or_fill_the_buffer() {
        let (frames, error) = cut_all(|| Format::LengthPrefixed, b"\0\0\0\0\0\0\0\x03abc", 3);
        assert_eq!((frames, &*error), (vec![(vec![], false), (b"abc".to_vec(), false)], ""));
    }

    #[test]
    fn a_bad_prefix_is_explained() {
        for (input, words) in [
            (&b"\0\0"[..], "2 of the 4 bytes of its length"),
            (b"\0\0\0\x03ab", "after 2 of its 3 bytes"),
            (b"\x03\0\0\0abc", "big-endian, or raise"),
            (b"\0\0\0\x04abcd", "4 bytes, and the limit 3"),
        ] {
            let (frames, error) = cut_all(|| Format::LengthPrefixed, input, 3);
            assert!(frames.is_empty() && error.contains(words), "{error}");
        }
    }
}
