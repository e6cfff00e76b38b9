//! A wait set as one source of another event loop, on Unix.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;

use super::WaitSet;
use crate::fork::Guarded;

impl WaitSet {
    /// A descriptor that is readable while there is a token to report, for another event loop. Only
    /// poll it; then call [`try_wait`](Self::try_wait). It exists on Unix only.
    pub fn descriptor(&self) -> io::Result<BorrowedFd<'_>> {
        if let Err(forked) = self.0.guard().check() {
            return Err(io::Error::other(forked.reason().clone()));
        }
        let state = self.0.state.lock();
        let signal = match self.0.signal.get() {
            Some(signal) => signal,
            None => {
                let signal = Signal::new(state.has_news())?;
                self.0.signal.get_or_init(|| signal)
            }
        };
        Ok(signal.reader.as_fd())
    }
}

/// A socket pair that holds one byte or none, so that neither end can block or fail.
pub(super) struct Signal {
    reader: UnixStream,
    writer: UnixStream,
}

impl Signal {
    fn new(raised: bool) -> io::Result<Self> {
        let (reader, writer) = UnixStream::pair()?;
        reader.set_nonblocking(true)?;
        let signal = Self { reader, writer };
        if raised {
            signal.set(true);
        }
        Ok(signal)
    }

    /// Call it only when the answer changes.
    pub(super) fn set(&self, raised: bool) {
        let _ = if raised { (&self.writer).write(&[1]) } else { (&self.reader).read(&mut [0]) };
    }
}
