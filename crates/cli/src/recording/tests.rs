//! Every cut and every changed byte of one recording.

use std::fs::{self, File};
use std::io::{Seek, SeekFrom, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use tempfile::NamedTempFile;

use super::{Entry, Reader, Source, Writer};

const CHUNKS: usize = 3;

/// A recording with one entry in each chunk, and the file's length once each was written.
fn recording() -> (NamedTempFile, Vec<u64>) {
    let file = NamedTempFile::new().unwrap();
    let source = Source::World { map: String::new() };
    let mut writer = Writer::create(file.path(), true, source).unwrap();
    let write = |number: usize| {
        writer.write(&Entry::Left { id: number.to_string() }, Duration::ZERO).unwrap();
        writer.close_chunk().unwrap();
        file.path().metadata().unwrap().len()
    };
    let lengths = (0..CHUNKS).map(write).collect();
    writer.finish("done".into()).unwrap();
    (file, lengths)
}

/// The entries' ids, and whether the file is cut short.
fn read(path: &Path) -> Result<(String, bool)> {
    let (mut reader, mut ids) = (Reader::open(path)?, String::new());
    while let Some(moment) = reader.next()? {
        if let Entry::Left { id } = moment.entry {
            ids += &id;
        }
    }
    Ok((ids, reader.summary.is_cut_short))
}

#[test]
fn cut_at_any_length_it_opens_up_to_its_last_whole_chunk() {
    /// The message index that follows each of these chunks.
    const INDEX_BYTES: u64 = 31;
    let (file, lengths) = recording();
    assert_eq!(read(file.path()).unwrap(), ("012".into(), false));
    for length in (0..file.path().metadata().unwrap().len()).rev() {
        file.as_file().set_len(length).unwrap();
        let whole = lengths.iter().filter(|&&end| end - INDEX_BYTES <= length).count();
        match read(file.path()) {
            Ok(found) => assert_eq!(found, ("012"[..whole].into(), true), "{length}"),
            Err(error) => assert!(
                length < 200 && format!("{error:#}").contains("nothing was recorded"),
                "{length}: {error:#}"
            ),
        }
    }
}

#[test]
fn zeros_after_a_loss_of_power_count_as_a_cut() {
    let (file, lengths) = recording();
    file.as_file().set_len(lengths[1]).unwrap();
    file.as_file().set_len(lengths[1] + 4096).unwrap();
    assert_eq!(read(file.path()).unwrap(), ("01".into(), true));
}

#[test]
fn a_changed_byte_is_an_error_or_changes_no_entry() {
    let (file, lengths) = recording();
    let put = |mut file: &File, place: u64, byte: u8| {
        file.seek(SeekFrom::Start(place)).and_then(|_| file.write_all(&[byte])).unwrap();
    };
    for (place, byte) in (0..).zip(fs::read(file.path()).unwrap()) {
        put(file.as_file(), place, !byte);
        if let Ok((ids, _)) = read(file.path()) {
            assert!(place >= lengths[CHUNKS - 1] && ids == "012", "{place}: {ids}");
        }
        put(file.as_file(), place, byte);
    }
}
