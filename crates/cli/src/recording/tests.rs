//! Recordings that are cut, changed in a byte, or mutated.

use std::fs::{self, File};
use std::io::{Seek, SeekFrom, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use mcap::MAGIC;
use mcap::records::op;
use tempfile::NamedTempFile;

use super::fields::Fields;
use super::{Entry, Reader, Source, Writer};
use crate::mutation::mutated;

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

/// The opcode and the body of each record of the data section.
fn outer_records(file: &[u8]) -> Vec<(u8, &[u8])> {
    let mut rest = Fields(&file[MAGIC.len()..]);
    let records = std::iter::from_fn(|| {
        let (opcode, length) = rest.head()?;
        Some((opcode, rest.bytes(length)?))
    });
    records.take_while(|&(opcode, _)| opcode != op::DATA_END).collect()
}

fn put_record(out: &mut Vec<u8>, opcode: u8, body: &[u8]) {
    out.push(opcode);
    out.extend((body.len() as u64).to_le_bytes());
    out.extend(body);
}

/// The header, the metadata and each record of the chunks, with no checksum over them.
fn unchunked(file: &[u8]) -> Vec<(u8, &[u8])> {
    /// The times, the size, the checksum, no compression, and the length.
    const CHUNK_HEAD_BYTES: usize = 24 + 4 + 4 + 8;
    let mut records = Vec::new();
    for (opcode, body) in outer_records(file) {
        if opcode == op::CHUNK {
            let mut rest = Fields(&body[CHUNK_HEAD_BYTES..]);
            while let Some((opcode, length)) = rest.head() {
                records.push((opcode, rest.bytes(length).unwrap()));
            }
        } else if opcode != op::MESSAGE_INDEX {
            records.push((opcode, body));
        }
    }
    records
}

/// By the seed, the damage is within one record, anywhere in a chunk, or anywhere in the file. The
/// lengths and the checksum around it are right, so that it reaches the parser.
fn damaged(records: &[(u8, &[u8])], seed: u64) -> Vec<u8> {
    let (depth, victim) = (seed % 3, (seed / 3) as usize % records.len());
    let (mut file, mut inner) = (MAGIC.to_vec(), Vec::new());
    for (index, &(opcode, body)) in records.iter().enumerate() {
        let out = if index < 2 { &mut file } else { &mut inner };
        let body = if (depth, index) == (0, victim) { mutated(body, seed) } else { body.to_vec() };
        put_record(out, opcode, &body);
    }
    if depth == 1 {
        inner = mutated(&inner, seed);
    }
    let mut chunk = vec![0; 24];
    chunk.extend(crc32fast::hash(&inner).to_le_bytes());
    chunk.extend([0; 4]);
    chunk.extend((inner.len() as u64).to_le_bytes());
    chunk.extend(inner);
    put_record(&mut file, op::CHUNK, &chunk);
    if depth == 2 { mutated(&file, seed) } else { file }
}

#[test]
fn a_mutated_recording_is_explained_or_read() {
    let channel: &[u8] = include_bytes!("../../tests/cli/recording/channel-1.mcap");
    let world: &[u8] = include_bytes!("../../tests/cli/recording/world-1.mcap");
    let file = NamedTempFile::new().unwrap();
    for valid in [channel, world] {
        let records = unchunked(valid);
        let (mut read_whole, mut errors) = (0, String::new());
        for seed in 0..600 {
            fs::write(file.path(), damaged(&records, seed)).unwrap();
            match read(file.path()) {
                Ok(_) => read_whole += 1,
                Err(error) => {
                    // Words of ours, and not the system's about a read that failed.
                    let cause = error.root_cause().to_string();
                    let is_clear = cause.starts_with("it") || cause.starts_with("another tool");
                    assert!(is_clear, "seed {seed}: {error:#}");
                    errors += &cause;
                }
            }
        }
        assert!(read_whole > 0);
        for words in ["a bad entry", "a record overruns its chunk"] {
            assert!(errors.contains(words), "no seed led to {words:?}");
        }
    }
}
