//! The launcher's calls to Linux.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
use rustix::net::sockopt::socket_peercred;
use rustix::net::{SendFlags, send};

/// A file that cannot change and vanishes with this process, and its path for other processes.
/// Unlike an inherited descriptor, the path outlasts a wrapper that closes its files.
pub(super) fn sealed_file(bytes: &[u8]) -> io::Result<(File, PathBuf)> {
    let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
    let mut file = File::from(memfd_create("freshwire-gl", flags)?);
    file.write_all(bytes)?;
    fcntl_add_seals(&file, SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK)?;
    let process = Path::new("/proc").join(fs::read_link("/proc/self")?);
    let path = process.join(format!("fd/{}", file.as_raw_fd()));
    Ok((file, path))
}

pub(super) fn listen(name: &str) -> io::Result<UnixListener> {
    let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name)?)?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// A connection that is waiting, if it is this user's: anyone can reach an abstract socket.
pub(super) fn accept(listener: &UnixListener) -> Option<UnixStream> {
    let (socket, _) = listener.accept().ok()?;
    (socket_peercred(&socket).ok()?.uid == rustix::process::geteuid()).then_some(socket)
}

/// Which of the two can be read, once either can or the time is up.
pub(super) fn wait(
    listener: &UnixListener,
    socket: Option<&UnixStream>,
    timeout: Duration,
) -> io::Result<(bool, bool)> {
    let files = [listener.as_fd(), socket.map_or(listener.as_fd(), AsFd::as_fd)];
    let mut files = files.map(|file| PollFd::from_borrowed_fd(file, PollFlags::IN));
    let timeout = Timespec::try_from(timeout).ok();
    rustix::io::retry_on_intr(|| poll(&mut files, timeout.as_ref()))?;
    let [listener_is_ready, socket_is_ready] = files.map(|file| !file.revents().is_empty());
    Ok((listener_is_ready, socket.is_some() && socket_is_ready))
}

/// If the program has gone, the next read says so.
pub(super) fn send_byte(socket: &UnixStream, byte: u8) {
    let _ = rustix::io::retry_on_intr(|| send(socket, &[byte], SendFlags::NOSIGNAL));
}
