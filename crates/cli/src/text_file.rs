//! Text files as people save them.

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result};

/// Reads UTF-8 or UTF-16 text, without its byte order mark and with `\n` ending every line.
pub(crate) fn read(path: &Path) -> io::Result<String> {
    fs::read(path).map(|bytes| decode(&bytes))
}

/// Reads certificates or a key. The error names the file.
pub(crate) fn read_pem(path: &Path) -> Result<Vec<u8>> {
    let text = read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text.into_bytes())
}

/// The lines that are neither blank nor comments, trimmed.
pub(crate) fn entries(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'))
}

fn decode(bytes: &[u8]) -> String {
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => decode_utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => decode_utf16(rest, u16::from_be_bytes),
        _ => String::from_utf8_lossy(bytes).into_owned(),
    };
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

fn decode_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> String {
    let units: Vec<u16> = bytes.as_chunks().0.iter().copied().map(unit).collect();
    String::from_utf16_lossy(&units)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn encodings_and_line_ends_make_no_difference() {
        let saved: [&[u8]; 5] = [
            b"a\nb",
            b"\xef\xbb\xbfa\r\nb",
            b"a\rb",
            b"\xff\xfea\0\r\0\n\0b\0",
            b"\xfe\xff\0a\0\n\0b",
        ];
        for bytes in saved {
            assert_eq!(decode(bytes), "a\nb");
        }
    }
}
