//! Walks an MCAP file from its start, into its chunks, and with no need of its index.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Error, Result, anyhow, ensure};
use mcap::MAGIC;
use mcap::records::op;

use super::MAX_RECORD_BYTES;
use super::fields::Fields;

const HEAD_BYTES: usize = 9;

/// The records of the data section. Those of a chunk come only if it is whole and passes its check.
pub(super) struct Records {
    file: BufReader<File>,
    /// Whether the file has the closing magic, so that nothing in it can be put down to a cut.
    is_closed: bool,
    length: u64,
    /// Where the outer record in `body` stands in the file.
    place: Range<u64>,
    body: Vec<u8>,
    /// The records in `body` that have yet to be handed over, if it is a chunk.
    inner: Range<usize>,
    checksum: crc32fast::Hasher,
    has_ended: bool,
}

impl Records {
    pub(super) fn open(path: &Path) -> Result<Self> {
        // Opening a named pipe would wait for its writer.
        ensure!(path.metadata()?.is_file(), "it is not a plain file; name a recording");
        let mut file = File::open(path)?;
        let (length, magic_bytes) = (file.metadata()?.len(), MAGIC.len() as u64);
        let mut magic_at = |offset| -> Result<Vec<u8>> {
            let mut bytes = Vec::new();
            file.seek(SeekFrom::Start(offset))?;
            (&file).take(magic_bytes).read_to_end(&mut bytes)?;
            Ok(bytes)
        };
        let is_closed = length > 2 * magic_bytes && magic_at(length - magic_bytes)? == MAGIC;
        ensure!(
            MAGIC.starts_with(&magic_at(0)?),
            "it is not an MCAP file; name one that `freshwire record` wrote"
        );
        let mut checksum = crc32fast::Hasher::new();
        checksum.update(MAGIC);
        Ok(Self {
            file: BufReader::new(file),
            is_closed,
            length,
            place: 0..magic_bytes,
            body: Vec::new(),
            inner: 0..0,
            checksum,
            has_ended: false,
        })
    }

    pub(super) fn is_cut_short(&self) -> bool {
        !self.is_closed
    }

    /// The next record's opcode, and the range of its [`fields`](Self::fields).
    pub(super) fn next(&mut self) -> Result<Option<(u8, Range<usize>)>> {
        while self.inner.is_empty() {
            match if self.has_ended { None } else { self.read_outer()? } {
                Some(op::CHUNK) => self.inner = self.open_chunk()?,
                Some(op::DATA_END) | None => {
                    self.has_ended = true;
                    return Ok(None);
                }
                Some(opcode) => return Ok(Some((opcode, 0..self.body.len()))),
            }
        }
        let mut rest = self.fields(self.inner.clone());
        let record = rest.head().and_then(|(opcode, length)| Some((opcode, rest.bytes(length)?)));
        let (opcode, body) = record.ok_or_else(|| self.damage("a record overruns its chunk"))?;
        let start = self.inner.start + HEAD_BYTES;
        self.inner.start = start + body.len();
        Ok(Some((opcode, start..self.inner.start)))
    }

    pub(super) fn fields(&self, range: Range<usize>) -> Fields<'_> {
        Fields(&self.body[range])
    }

    /// The error for a fault in the present record.
    pub(super) fn damage(&self, fault: impl std::fmt::Display) -> Error {
        let offset = self.place.start;
        anyhow!(
            "it is damaged at byte {offset} ({fault}); \
             `head -c {offset}` copies the part before that, which opens"
        )
    }

    /// Reads a record into `body` and returns its opcode, unless the file is cut short there.
    fn read_outer(&mut self) -> Result<Option<u8>> {
        self.place.start = self.place.end;
        let Some(left) = self.length.checked_sub(self.place.start + HEAD_BYTES as u64) else {
            return self.cut();
        };
        let mut head = [0; HEAD_BYTES];
        self.file.read_exact(&mut head)?;
        // A loss of power can leave zeros at the end of a file, and no opcode is zero.
        let whole = Fields(&head).head().filter(|&(opcode, length)| opcode != 0 && length <= left);
        let Some((opcode, length)) = whole else { return self.cut() };
        if length > MAX_RECORD_BYTES as u64 {
            return Err(self.damage("a record is larger than any that is written"));
        }
        self.place.end += HEAD_BYTES as u64 + length;
        self.body.clear();
        (&mut self.file).take(length).read_to_end(&mut self.body)?;
        ensure!(self.body.len() as u64 == length, "it has shrunk while it was read; try again");
        if opcode == op::DATA_END {
            // Zero stands for no checksum.
            let stated = Fields(&self.body).u32();
            ensure!(
                stated == Some(0) || stated == Some(self.checksum.clone().finalize()),
                "it is damaged outside its chunks, and entries may be missing; use another copy"
            );
        }
        self.checksum.update(&head);
        self.checksum.update(&self.body);
        Ok(Some(opcode))
    }

    fn cut(&self) -> Result<Option<u8>> {
        if self.is_closed { Err(self.damage("a record overruns the file")) } else { Ok(None) }
    }

    fn open_chunk(&self) -> Result<Range<usize>> {
        let mut fields = Fields(&self.body);
        let mut parse = || {
            let _times_and_size = fields.bytes(24)?;
            let (checksum, compression, length) = (fields.u32()?, fields.string()?, fields.u64()?);
            let start = self.body.len() - fields.0.len();
            Some((checksum, compression, start, fields.bytes(length)?))
        };
        let (checksum, compression, start, records) =
            parse().with_context(|| self.damage("a chunk is malformed"))?;
        ensure!(
            compression.is_empty(),
            "another tool has compressed it; undo that with `mcap decompress`"
        );
        if checksum != 0 && checksum != crc32fast::hash(records) {
            return Err(self.damage("a chunk fails its checksum"));
        }
        Ok(start..start + records.len())
    }
}
