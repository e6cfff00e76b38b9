//! The socket to the launcher. If it fails, the program goes on drawing locally.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::c_int;
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::sync::{Mutex, PoisonError};

use crate::call::GlCall;
use crate::call::notice::{Notice, SOCKET_VARIABLE, WANTS_PIXELS};

const BATCH_BYTES: usize = 64 << 10;
const MSG_NOSIGNAL: c_int = 0x4000;

unsafe extern "C" {
    fn send(socket: c_int, bytes: *const u8, length: usize, flags: c_int) -> isize;
}

static STREAM: Mutex<Option<Stream>> = Mutex::new(None);

thread_local! {
    /// Whether this thread's context is the one that is streamed.
    pub(crate) static IS_STREAMED: Cell<bool> = const { Cell::new(false) };
}

struct Stream {
    socket: UnixStream,
    batch: Vec<u8>,
    wants_pixels: bool,
    warned: BTreeSet<&'static str>,
}

impl Stream {
    fn open() -> io::Result<Self> {
        let name = std::env::var(SOCKET_VARIABLE).map_err(io::Error::other)?;
        let mut socket = UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?)?;
        let mut greeting = [0];
        socket.read_exact(&mut greeting)?;
        let wants_pixels = greeting[0] & WANTS_PIXELS != 0;
        Ok(Self { socket, batch: Vec::new(), wants_pixels, warned: BTreeSet::new() })
    }

    fn flush(&mut self) -> io::Result<()> {
        let mut rest = &self.batch[..];
        while !rest.is_empty() {
            // SAFETY: `rest` is readable. A plain write could kill the program with SIGPIPE.
            match unsafe { send(self.socket.as_raw_fd(), rest.as_ptr(), rest.len(), MSG_NOSIGNAL) }
            {
                sent @ 0.. => rest = &rest[sent as usize..],
                _ if io::Error::last_os_error().kind() == io::ErrorKind::Interrupted => {}
                _ => return Err(io::Error::last_os_error()),
            }
        }
        self.batch.clear();
        Ok(())
    }
}

fn with_stream(act: impl FnOnce(&mut Stream) -> io::Result<()>) {
    let mut stream = STREAM.lock().unwrap_or_else(PoisonError::into_inner);
    if stream.as_mut().is_some_and(|stream| act(stream).is_err()) {
        *stream = None;
    }
}

/// Connects, the first time that it is called. So a wrapper that draws nothing never does.
pub(crate) fn connect() {
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| *STREAM.lock().unwrap_or_else(PoisonError::into_inner) = Stream::open().ok());
}

#[inline(never)]
pub(crate) fn record(call: GlCall) {
    if IS_STREAMED.get() {
        with_stream(|stream| {
            call.encode(&mut stream.batch);
            if stream.batch.len() < BATCH_BYTES { Ok(()) } else { stream.flush() }
        });
    }
}

/// Tells the launcher, once, of something that is not streamed.
#[inline(never)]
pub(crate) fn warn(unsupported: &'static str) {
    connect();
    with_stream(|stream| {
        if !stream.warned.insert(unsupported) {
            return Ok(());
        }
        Notice::Unsupported(unsupported.as_bytes()).encode(&mut stream.batch);
        stream.flush()
    });
}

/// Ends the frame, and waits until the link has room for another.
pub(crate) fn swap((width, height): (u32, u32), local_pixels: impl FnOnce() -> Vec<u8>) {
    with_stream(|stream| {
        if stream.wants_pixels {
            Notice::Pixels(width, height, &local_pixels()).encode(&mut stream.batch);
        }
        Notice::Swap.encode(&mut stream.batch);
        stream.flush()?;
        stream.socket.read_exact(&mut [0])
    });
}
