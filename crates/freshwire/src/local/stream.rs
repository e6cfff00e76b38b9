//! Streams on the local path: the offer that carries their memory, and their doorbells.
//!
//! ```text
//! offer  | STREAM | number of data areas | the stream's settings |
//! files  | doorbell socket | control area | data areas | leases |
//! ```
//!
//! A *lease* is the writing end of a pipe. A reader keeps it while it holds any frame, and passes
//! it on with the frames that it forwards. When the pipe hangs up, no process can touch them.

use std::io::{self, PipeReader};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Weak};
use std::task::{Wake, Waker};

use freshwire_proto::Time;

use super::handshake::{DOORBELL, MAX_MESSAGE_BYTES, STREAM, STREAM_REFUSAL};
use super::link::MESSAGES_PER_TURN;
use super::sys::{self, Socket};
use crate::Driver;
use crate::driver::{Watch, waker_fn};
use crate::fork::{ForkPause, Unshared};
use crate::stream::{Ended, Info, Inlet, Invitation, Keys, Signal, Streams};
use crate::sync::Mutex;

/// How a channel's two processes stand to each other.
#[derive(Clone, Copy)]
pub(super) struct Footing {
    pub(super) heavy_barriers: bool,
    /// Our clock minus the peer's.
    pub(super) clock_lead: i64,
}

/// Sends an offer over a channel's socket, and returns the doorbell for its reader.
pub(super) fn offer(
    channel: &Socket,
    driver: &Driver,
    info: &Info,
    invitation: Invitation<'_>,
) -> io::Result<Waker> {
    let (own_socket, socket) = Socket::pair()?;
    let pause = ForkPause::begin();
    let (lessor, lease) = io::pipe()?;
    let lease = pause.unshare(lease);
    drop(pause);
    let lessor = Lessor { pipe: Arc::new(lessor), gone: invitation.gone };
    let line = Line::open(Arc::new(own_socket), Some(lessor), driver, invitation.signal)?;
    let mut message = vec![STREAM, invitation.areas.len() as u8];
    info.encode(&mut message);
    let mut files = vec![socket.as_fd(), invitation.control.as_fd()];
    files.extend(invitation.areas.into_iter().map(AsFd::as_fd));
    files.push(lease.as_fd());
    files.extend(invitation.leases.into_iter().map(AsFd::as_fd));
    channel.send_files(&message, &files)?;
    Ok(line.into())
}

/// Joins the stream of an offer, less its first byte, or tells its producer why not.
pub(super) fn accept(
    message: &[u8],
    files: Vec<Unshared<OwnedFd>>,
    footing: Footing,
    driver: &Driver,
    streams: &Streams,
) {
    let mut files = files.into_iter();
    let Some(socket) = files.next().map(|file| Arc::new(Socket::from(file))) else { return };
    match streams.check_room().and_then(|()| join(message, files, &socket, footing, driver)) {
        Ok(inlet) => streams.deliver(inlet),
        Err(reason) => _ = socket.send(&[&[STREAM_REFUSAL], reason.as_bytes()].concat(), None),
    }
}

fn join(
    message: &[u8],
    mut files: impl Iterator<Item = Unshared<OwnedFd>>,
    socket: &Arc<Socket>,
    Footing { heavy_barriers, clock_lead }: Footing,
    driver: &Driver,
) -> Result<Inlet, String> {
    const INCOMPLETE: &str = "its descriptors did not all arrive; raise the peer's `ulimit -n`";
    let (&area_count, info) = message.split_first().ok_or("its offer is empty")?;
    let own_time = |time: Time| Time::from_nanos(time.as_nanos().saturating_add(clock_lead));
    let info = Info::decode(info, own_time)?;
    let control = files.next().ok_or(INCOMPLETE)?.into_inner();
    let areas: Vec<_> = files.by_ref().take(area_count.into()).map(Unshared::into_inner).collect();
    let leases: Vec<_> = files.collect();
    if areas.is_empty() || leases.is_empty() {
        return Err(INCOMPLETE.into());
    }
    let keys = Keys { holds: info.holds, heavy_barriers, clock_lead, control, areas, leases };
    let connect = |signal: &_| Ok(Line::open(Arc::clone(socket), None, driver, signal)?.into());
    Inlet::join(info, keys, connect).map_err(|cause| format!("it cannot be mapped: {cause}"))
}

/// One end of a stream's own socket. As a waker, it rings the other end's doorbell.
struct Line {
    socket: Arc<Socket>,
    signal: Weak<Signal>,
    /// At the producer only.
    lessor: Option<Lessor>,
    /// The socket's comes first.
    watches: Mutex<Vec<Watch>>,
}

/// The reading end of a lease, and whom to tell when it hangs up.
struct Lessor {
    pipe: Arc<PipeReader>,
    gone: Waker,
}

impl Line {
    fn open(
        socket: Arc<Socket>,
        lessor: Option<Lessor>,
        driver: &Driver,
        signal: &Arc<Signal>,
    ) -> io::Result<Arc<Self>> {
        let signal = Arc::downgrade(signal);
        let line = Arc::new(Self { socket, signal, lessor, watches: Mutex::default() });
        let weak = Arc::downgrade(&line);
        let serve = waker_fn(move || weak.upgrade().iter().for_each(|line| line.serve()));
        let mut watches = line.watches.lock();
        watches.push(driver.watch(line.socket.clone(), serve.clone())?);
        if let Some(lessor) = &line.lessor {
            watches.push(driver.watch(lessor.pipe.clone(), serve)?);
        }
        drop(watches);
        Ok(line)
    }

    fn serve(&self) {
        let Some(signal) = self.signal.upgrade() else { return };
        let mut message = [0; MAX_MESSAGE_BYTES];
        for _ in 0..MESSAGES_PER_TURN {
            match self.socket.receive(&mut message) {
                Ok(Some((bytes, _))) if message[0] == STREAM_REFUSAL => {
                    let reason = String::from_utf8_lossy(&message[1..bytes]);
                    signal.end(Ended::Refused(reason.replace(char::is_control, " ")));
                }
                Ok(Some(_)) => {}
                Ok(None) => return signal.wake_watchers(),
                Err(_) => {
                    self.heed_hang_up();
                    return signal.wake_watchers();
                }
            }
        }
        signal.wake_watchers();
        self.watches.lock().first().inspect(|watch| watch.rearm());
    }

    /// The socket alone says nothing new: the control area or the channel tells why it hung up.
    fn heed_hang_up(&self) {
        if let Some(Lessor { pipe, gone }) = &self.lessor
            && sys::is_hung_up(pipe.as_fd())
        {
            gone.wake_by_ref();
        }
    }
}

impl Wake for Line {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        // A full socket holds a doorbell already.
        let _ = self.socket.send(&[DOORBELL], None);
    }
}
