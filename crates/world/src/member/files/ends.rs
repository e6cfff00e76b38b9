//! The two ends of one transfer: the file that is read, and the file that is written.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::parcel::{CHUNK_BYTES, Checksum, Part, WINDOW_BYTES};

pub(super) struct Source {
    file: File,
    pub(super) size: u64,
    sent: u64,
    checksum: Checksum,
    has_ended: bool,
}

impl Source {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        // Asked before opening, which would wait for ever on a pipe.
        if !path.metadata()?.is_file() {
            return Err(io::Error::other("it is not a plain file"));
        }
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        Ok(Self { file, size, sent: 0, checksum: Checksum::new(), has_ended: false })
    }

    /// The next part that the window allows, when the receiver has `received` bytes.
    pub(super) fn next(&mut self, received: u64) -> io::Result<Option<Part>> {
        if self.has_ended || self.sent >= received.saturating_add(WINDOW_BYTES) {
            return Ok(None);
        }
        if self.sent == self.size {
            self.has_ended = true;
            return Ok(Some(Part::End { sha256: self.sha256() }));
        }
        let mut data = vec![0; CHUNK_BYTES.min(self.size - self.sent) as usize];
        self.file.read_exact(&mut data)?;
        self.checksum.update(&data);
        let offset = self.sent;
        self.sent += data.len() as u64;
        Ok(Some(Part::Chunk { offset, data: data[..].into() }))
    }

    pub(super) fn sha256(&self) -> [u8; 32] {
        self.checksum.value()
    }
}

/// Writes beside its place, and takes that only when it is whole. It never replaces a file.
pub(super) struct Sink {
    partial: NamedTempFile,
    place: PathBuf,
    checksum: Checksum,
}

impl Sink {
    pub(super) fn create(place: PathBuf) -> io::Result<Self> {
        if place.symlink_metadata().is_ok() {
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        let folder = place.parent().filter(|folder| *folder != Path::new(""));
        let mut builder = tempfile::Builder::new();
        let partial =
            builder.suffix(".part").make_in(folder.unwrap_or(Path::new(".")), |path| {
                File::create_new(path) // with the usual permissions, unlike a temporary file
            })?;
        Ok(Self { partial, place, checksum: Checksum::new() })
    }

    pub(super) fn write(&mut self, data: &[u8]) -> io::Result<()> {
        self.checksum.update(data);
        self.partial.write_all(data)
    }

    pub(super) fn finish(self, sha256: [u8; 32]) -> io::Result<()> {
        if self.checksum.value() != sha256 {
            return Err(io::Error::other("its checksum is wrong"));
        }
        self.partial.as_file().sync_data()?;
        Ok(self.partial.persist_noclobber(self.place).map(drop)?)
    }
}
