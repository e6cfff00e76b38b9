//! ZeroMQ's PUB and SUB over `ipc://`, from the system's library. With `CONFLATE` a queue keeps
//! only its newest value; without, it keeps the oldest thousand.

use std::ffi::{CString, c_char, c_int, c_void};
use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::{Result, ensure};

use super::values::{Subscriber, Topic, Value};

const PUB: c_int = 1;
const SUB: c_int = 2;
const SUBSCRIBE_OPTION: c_int = 6;
const LINGER_OPTION: c_int = 17;
const CONFLATE_OPTION: c_int = 54;
const DONT_WAIT: c_int = 1;

type Handle = *mut c_void;

#[link(name = "zmq")]
unsafe extern "C" {
    safe fn zmq_ctx_new() -> Handle;
    fn zmq_ctx_term(context: Handle) -> c_int;
    fn zmq_socket(context: Handle, kind: c_int) -> Handle;
    fn zmq_close(socket: Handle) -> c_int;
    fn zmq_setsockopt(socket: Handle, option: c_int, value: *const u8, bytes: usize) -> c_int;
    fn zmq_bind(socket: Handle, address: *const c_char) -> c_int;
    fn zmq_connect(socket: Handle, address: *const c_char) -> c_int;
    fn zmq_send(socket: Handle, data: *const u8, bytes: usize, flags: c_int) -> c_int;
    fn zmq_recv(socket: Handle, data: *mut u8, bytes: usize, flags: c_int) -> c_int;
}

/// A socket, with a context of its own. Both are open until it is dropped.
pub struct ZeroMq<const CONFLATE: bool> {
    context: Handle,
    socket: Handle,
}

impl<const CONFLATE: bool> ZeroMq<CONFLATE> {
    fn new(kind: c_int) -> Result<Self> {
        let context = zmq_ctx_new();
        // SAFETY: the library checks for a context that it failed to make.
        let socket = unsafe { zmq_socket(context, kind) };
        ensure!(!socket.is_null(), "cannot make a socket: {}", io::Error::last_os_error());
        let socket = Self { context, socket };
        socket.set(LINGER_OPTION, &c_int::from(false).to_ne_bytes())?;
        socket.set(CONFLATE_OPTION, &c_int::from(CONFLATE).to_ne_bytes())?;
        Ok(socket)
    }

    fn set(&self, option: c_int, value: &[u8]) -> io::Result<()> {
        // SAFETY: the socket is open, and the pointer and length are one slice's.
        check(unsafe { zmq_setsockopt(self.socket, option, value.as_ptr(), value.len()) })
    }

    fn receive(&mut self, value: &mut Value, flags: c_int) -> io::Result<()> {
        // SAFETY: the socket is open, and the pointer and length are one array's.
        check(unsafe { zmq_recv(self.socket, value.as_mut_ptr(), value.len(), flags) })
    }
}

impl<const CONFLATE: bool> Topic for ZeroMq<CONFLATE> {
    type Subscriber = Self;

    fn open(place: &Path, _: bool) -> Result<Self> {
        let (publisher, address) = (Self::new(PUB)?, address(place)?);
        // SAFETY: the socket is open, and the address outlives the call.
        check(unsafe { zmq_bind(publisher.socket, address.as_ptr()) })?;
        Ok(publisher)
    }

    fn subscribe(place: &Path) -> Result<Self> {
        let (subscriber, address) = (Self::new(SUB)?, address(place)?);
        subscriber.set(SUBSCRIBE_OPTION, &[])?;
        // SAFETY: the socket is open, and the address outlives the call.
        check(unsafe { zmq_connect(subscriber.socket, address.as_ptr()) })?;
        Ok(subscriber)
    }

    fn publish(&mut self, value: &Value) -> Result<()> {
        // SAFETY: the socket is open, and the pointer and length are one array's.
        Ok(check(unsafe { zmq_send(self.socket, value.as_ptr(), value.len(), 0) })?)
    }
}

impl<const CONFLATE: bool> Subscriber for ZeroMq<CONFLATE> {
    fn recv(&mut self, value: &mut Value) -> Result<()> {
        Ok(self.receive(value, 0)?)
    }

    fn try_recv(&mut self, value: &mut Value) -> Result<bool> {
        match self.receive(value, DONT_WAIT) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(false),
            outcome => Ok(outcome.map(|()| true)?),
        }
    }
}

impl<const CONFLATE: bool> Drop for ZeroMq<CONFLATE> {
    fn drop(&mut self) {
        // SAFETY: both are open, and neither is used again.
        unsafe {
            zmq_close(self.socket);
            zmq_ctx_term(self.context);
        }
    }
}

fn address(place: &Path) -> Result<CString> {
    Ok(CString::new(format!("ipc://{}/socket", place.display()))?)
}

fn check(result: c_int) -> io::Result<()> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
