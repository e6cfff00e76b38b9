//! The local path's system calls: sequenced-packet sockets that carry descriptors.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, RecvMsg,
    ReturnFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags, Shutdown, SocketAddrUnix,
    SocketFlags, SocketType,
};

use crate::fork::{ForkPause, Unshared};

const FLAGS: SocketFlags = SocketFlags::CLOEXEC.union(SocketFlags::NONBLOCK);
/// The kernel cuts this to its own limit.
const BACKLOG: i32 = 4096;
/// Small, since a stopped process keeps a caller for each time that it is inspected.
const ABSTRACT_BACKLOG: i32 = 16;
/// A stream's socket and control area, and a data area and a lease for each stage.
const MAX_FILES: usize = 2 + 2 * (crate::stream::MAX_HOPS + 1);

pub(super) fn own_user() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// A socket that never blocks.
pub(super) struct Socket(Unshared<OwnedFd>);

/// One message's length, and the descriptor that came with it.
pub(super) type Received = (usize, Option<OwnedFd>);

impl Socket {
    fn new() -> io::Result<Self> {
        let pause = ForkPause::begin();
        let socket = net::socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, FLAGS, None)?;
        Ok(Self(pause.unshare(socket)))
    }

    pub(super) fn pair() -> io::Result<(Self, Self)> {
        let pause = ForkPause::begin();
        let (one, other) =
            net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, FLAGS, None)?;
        Ok((Self(pause.unshare(one)), Self(pause.unshare(other))))
    }

    pub(super) fn listen(path: &Path) -> io::Result<Self> {
        let socket = Self::new()?;
        with_address(path, |address| net::bind(&socket, address))?;
        net::listen(&socket, BACKLOG)?;
        Ok(socket)
    }

    /// Fails with `WouldBlock` if the listener's backlog is full.
    pub(super) fn connect(path: &Path) -> io::Result<Self> {
        let socket = Self::new()?;
        with_address(path, |address| net::connect(&socket, address))?;
        Ok(socket)
    }

    /// Listens under a name that is no file, and ends with the socket.
    pub(super) fn listen_abstract(name: &str) -> io::Result<Self> {
        let socket = Self::new()?;
        net::bind(&socket, &SocketAddrUnix::new_abstract_name(name.as_bytes())?)?;
        net::listen(&socket, ABSTRACT_BACKLOG)?;
        Ok(socket)
    }

    /// Fails with `WouldBlock` if the listener's backlog is full.
    pub(super) fn connect_abstract(name: &str) -> io::Result<Self> {
        let socket = Self::new()?;
        net::connect(&socket, &SocketAddrUnix::new_abstract_name(name.as_bytes())?)?;
        Ok(socket)
    }

    pub(super) fn accept(&self) -> io::Result<Option<Self>> {
        let pause = ForkPause::begin();
        match retry_on_intr(|| net::accept_with(self, FLAGS)) {
            Err(Errno::AGAIN) => Ok(None),
            accepted => Ok(Some(Self(pause.unshare(accepted?)))),
        }
    }

    /// The user at the other end, as the kernel vouches.
    pub(super) fn peer_user(&self) -> io::Result<u32> {
        freshwire_shm::peer_user(self.as_fd())
    }

    pub(super) fn send(&self, message: &[u8], file: Option<BorrowedFd<'_>>) -> io::Result<()> {
        self.send_files(message, file.as_slice())
    }

    pub(super) fn send_files(&self, message: &[u8], files: &[BorrowedFd<'_>]) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FILES))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !files.is_empty() && !control.push(SendAncillaryMessage::ScmRights(files)) {
            return Err(Errno::TOOMANYREFS.into());
        }
        let parts = [IoSlice::new(message)];
        retry_on_intr(|| {
            net::sendmsg(self, &parts, &mut control, SendFlags::NOSIGNAL | SendFlags::DONTWAIT)
        })?;
        Ok(())
    }

    /// Takes one message, cut to fit `buffer`. A hang-up is an error.
    pub(super) fn receive(&self, buffer: &mut [u8]) -> io::Result<Option<Received>> {
        let received = self.receive_files(buffer)?;
        Ok(received
            .map(|(bytes, files)| (bytes, files.into_iter().next().map(Unshared::into_inner))))
    }

    /// As [`receive`](Self::receive), with every descriptor, or only the first if any was lost.
    pub(super) fn receive_files(
        &self,
        buffer: &mut [u8],
    ) -> io::Result<Option<(usize, Vec<Unshared<OwnedFd>>)>> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FILES))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let mut parts = [IoSliceMut::new(buffer)];
        // A socket that came from the peer may be one that blocks.
        let flags = RecvFlags::CMSG_CLOEXEC | RecvFlags::DONTWAIT;
        let pause = ForkPause::begin();
        let RecvMsg { bytes, flags, .. } = loop {
            match net::recvmsg(self, &mut parts, &mut control, flags) {
                // A peer that left messages unread causes one reset, ahead of its last words.
                Err(Errno::INTR | Errno::CONNRESET) => {}
                Err(Errno::AGAIN) => return Ok(None),
                received => break received?,
            }
        };
        let kept = if flags.contains(ReturnFlags::CTRUNC) { 1 } else { MAX_FILES };
        let files = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(files) => {
                Some(files.take(kept).map(|file| pause.unshare(file)).collect())
            }
            _ => None,
        });
        let files = files.unwrap_or_default();
        if bytes == 0 { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(Some((bytes, files))) }
    }

    /// Tells the peer even if a child process has inherited the socket.
    pub(super) fn hang_up(&self) {
        let _ = net::shutdown(self, Shutdown::Both);
    }

    pub(super) fn is_hung_up(&self) -> bool {
        is_hung_up(self.as_fd())
    }
}

/// Whether the other end of a socket or pipe is closed.
pub(super) fn is_hung_up(file: BorrowedFd<'_>) -> bool {
    let mut polled = [PollFd::new(&file, PollFlags::RDHUP)];
    retry_on_intr(|| poll(&mut polled, Some(&Timespec::default()))).is_ok_and(|ready| ready > 0)
}

/// Waits until one of `sockets` is readable or hung up. It may return early.
pub(super) fn wait_for_any<'a>(sockets: impl Iterator<Item = &'a Socket>, timeout: Duration) {
    let mut polled: Vec<_> = sockets.map(|socket| PollFd::new(socket, PollFlags::IN)).collect();
    let _ = poll(&mut polled, Timespec::try_from(timeout).ok().as_ref());
}

/// The abstract sockets of this network namespace, but for those with a space in their name.
pub(super) fn abstract_names() -> io::Result<Vec<String>> {
    const TABLE: &str = "/proc/net/unix";
    let explain = |cause: io::Error| io::Error::new(cause.kind(), format!("{TABLE}: {cause}"));
    let table = std::fs::read(TABLE).map_err(explain)?;
    let name = |line: &str| Some(line.rsplit(' ').next()?.strip_prefix('@')?.to_owned());
    Ok(String::from_utf8_lossy(&table).lines().filter_map(name).collect())
}

impl From<Unshared<OwnedFd>> for Socket {
    fn from(file: Unshared<OwnedFd>) -> Self {
        Self(file)
    }
}

impl AsFd for Socket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// A socket's address holds only 108 bytes, so a longer path goes by its folder's descriptor.
fn with_address(
    path: &Path,
    action: impl FnOnce(&SocketAddrUnix) -> rustix::io::Result<()>,
) -> io::Result<()> {
    if let Ok(address) = SocketAddrUnix::new(path) {
        return Ok(action(&address)?);
    }
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(Errno::NAMETOOLONG)?;
    let folder = File::open(folder)?;
    let short = Path::new("/proc/self/fd").join(folder.as_raw_fd().to_string()).join(name);
    Ok(action(&SocketAddrUnix::new(short)?)?)
}
