//! The driver's work for a local channel: its socket, its pulse, and its end.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use freshwire_proto::CloseReason;
use freshwire_shm::Farewell;

use super::{LocalLink, MESSAGES_PER_TURN};
use crate::clock;
use crate::driver::{Timer, Watch, waker_fn};
use crate::link::Link;
use crate::local::format::PRIORITIES;
use crate::local::handshake::{MAX_MESSAGE_BYTES, STREAM};
use crate::local::pulse::Pulse;
use crate::local::refusal::broken;
use crate::local::stream;

/// What the driver does for a channel.
pub(super) struct Upkeep {
    socket: Watch,
    timer: Timer,
    pulse: Pulse,
}

impl LocalLink {
    pub(super) fn start_upkeep(self: &Arc<Self>) -> io::Result<()> {
        let calling = |work: fn(&Self)| {
            let link = Arc::downgrade(self);
            waker_fn(move || link.upgrade().iter().for_each(|link| work(link)))
        };
        // Held throughout, so that an early hang-up finds something to end.
        let mut upkeep = self.upkeep.lock();
        let socket = self.driver.watch(self.socket.clone(), calling(Self::serve_socket))?;
        let timer = self.driver.timer(calling(Self::check_pulse));
        let pulse = Pulse::new(self.terms.beat_interval, clock::now());
        timer.set(pulse.next_check());
        *upkeep = Some(Upkeep { socket, timer, pulse });
        Ok(())
    }

    /// Takes a message from the socket, and returns whether there was one. Any but a stream's
    /// offer is taken for a doorbell, so one of a type that we do not know does no harm.
    fn read_socket(&self) -> io::Result<bool> {
        let (reading, mut message) = (self.reading.lock(), [0; MAX_MESSAGE_BYTES]);
        let Some((bytes, files)) = self.socket.receive_files(&mut message)? else {
            return Ok(false);
        };
        if let [STREAM, offer @ ..] = &message[..bytes] {
            stream::accept(offer, files, self.footing, &self.driver, &self.streams);
            drop(reading);
            self.waiters.wake_everybody();
        }
        Ok(true)
    }

    fn serve_socket(&self) {
        for _ in 0..MESSAGES_PER_TURN {
            match self.read_socket() {
                Ok(true) => {}
                Ok(false) => return self.waiters.wake_watchers(),
                Err(_) => return self.heed_hang_up(),
            }
        }
        self.waiters.wake_watchers();
        self.upkeep.lock().iter().for_each(|upkeep| upkeep.socket.rearm());
    }

    pub(super) fn heed_hang_up(&self) {
        while self.read_socket().unwrap_or(false) {}
        self.end(self.reason_for_hang_up(), None);
    }

    pub(super) fn reason_for_hang_up(&self) -> CloseReason {
        match self.segment.check().and_then(|()| self.peer.farewell()) {
            Ok(None) => CloseReason::PeerDied,
            Ok(Some(Farewell::Closed)) => CloseReason::ByPeer,
            Ok(Some(Farewell::Lagged)) => CloseReason::Lagged,
            Ok(Some(Farewell::Aborted(reason))) => CloseReason::Aborted(reason),
            Err(fault) => broken(fault),
        }
    }

    fn check_pulse(&self) {
        if let Err(fault) = self.segment.check() {
            return self.abort(broken(fault));
        }
        self.own.beat();
        // Traffic counts too: a peer with no thread of ours may be too busy to beat.
        let traffic = self.peer.taken().wrapping_add(self.own.taken());
        let signs = self.peer.pulse().wrapping_add(traffic);
        let silence = {
            let Some(Upkeep { timer, pulse, .. }) = &mut *self.upkeep.lock() else { return };
            let silence = pulse.check(signs, clock::now());
            timer.set(pulse.next_check());
            silence
        };
        let unreachable = silence >= self.liveness.unreachable_after;
        if silence >= self.liveness.closed_after {
            self.abort(CloseReason::TimedOut);
        } else if self.unreachable.swap(unreachable, SeqCst) != unreachable {
            self.waiters.wake_everybody();
        }
    }

    /// Only the first reason counts. Every caller returns with the channel ended.
    pub(super) fn end(&self, reason: CloseReason, farewell: Option<Farewell>) {
        if self.refuses_sends.swap(true, SeqCst) {
            self.ended.wait();
            return;
        }
        if let Some(farewell) = farewell {
            // Sends that are under way will report success, so they come before the farewell.
            (0..PRIORITIES).for_each(|queue| self.visit_queue(queue, |_| ()));
            drop(self.note_sender.lock());
            self.own.set_farewell(&farewell);
        }
        let upkeep = self.upkeep.lock().take();
        drop(upkeep);
        self.socket.hang_up();
        self.streams.end(self.ended.get_or_init(|| reason.into()));
        self.waiters.wake_everybody();
    }
}
