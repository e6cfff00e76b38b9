//! The peers of a listener that have yet to be accepted, and the count of all its peers.

use std::collections::VecDeque;
use std::mem;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::Waker;

use crate::inspect::{Figures, Label, Listing, Role};
use crate::link::{Admit, Ends};
use crate::sync::Mutex;
use crate::waiting::Waiters;
use crate::{AcceptError, Channel, Driver, Options};

/// Peers beyond this many that have not been accepted are refused as busy.
const MAX_WAITING: usize = 1024;

/// Where peers wait between their handshake and `accept`.
pub(super) struct Lobby {
    pub(super) options: Options,
    /// That of the service, which is known only once it is bound.
    name: OnceLock<Arc<str>>,
    max_peers: usize,
    /// Peers that shake hands, wait here, or have been accepted and still have a handle.
    seats: Arc<AtomicUsize>,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    channels: VecDeque<Channel>,
    waiters: Waiters,
    stopped: Option<AcceptError>,
}

/// One peer's count against `max_peers`.
pub(crate) struct Seat(Arc<AtomicUsize>);

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Lobby {
    pub(super) fn new(options: Options, max_peers: usize) -> Self {
        let (name, seats, queue) = Default::default();
        Self { options, name, max_peers, seats, queue }
    }

    /// Shows the listener in snapshots, and gives its name to the channels that follow.
    pub(super) fn list(&self, driver: &Driver, name: &str) -> Listing {
        let name = Some(Arc::clone(self.name.get_or_init(|| name.into())));
        let seats = Arc::clone(&self.seats);
        Listing::new(driver, Label { role: Role::Listener, name, stream: None }, move || {
            Some(Figures {
                peers: Some(seats.load(Ordering::Relaxed) as u64),
                ..Figures::default()
            })
        })
    }

    /// If this gives nothing, `waker` is woken once it would.
    pub(super) fn take(&self, waker: Option<&Waker>) -> Result<Option<Channel>, AcceptError> {
        let mut queue = self.queue.lock();
        if let Some(channel) = queue.channels.pop_front() {
            return Ok(Some(channel));
        }
        if let Some(waker) = waker {
            queue.waiters.add(waker);
        }
        queue.stopped.clone().map_or(Ok(None), Err)
    }

    /// Admits nobody more, and turns away those that wait.
    pub(super) fn close(&self) {
        self.stop("it was dropped".into());
        let waiting = mem::take(&mut self.queue.lock().channels);
        waiting.into_iter().for_each(turn_away);
    }
}

impl Admit for Lobby {
    fn reserve(&self) -> bool {
        let one_more = |seats| (seats < self.max_peers).then_some(seats + 1);
        self.queue.lock().channels.len() < MAX_WAITING
            && self.seats.fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more).is_ok()
    }

    fn release(&self) {
        drop(Seat(self.seats.clone()));
    }

    fn admit(&self, ends: Ends) {
        let channel = Channel::seated(ends, &self.options, Some(Seat(self.seats.clone())));
        channel.shared.list(Role::Accepted, self.name.get().cloned());
        let mut queue = self.queue.lock();
        if queue.stopped.is_some() {
            drop(queue);
            return turn_away(channel);
        }
        queue.channels.push_back(channel);
        let waiters = mem::take(&mut queue.waiters);
        drop(queue);
        waiters.wake();
    }

    fn stop(&self, reason: String) {
        let mut queue = self.queue.lock();
        queue.stopped.get_or_insert(AcceptError::Stopped(reason));
        let waiters = mem::take(&mut queue.waiters);
        drop(queue);
        waiters.wake();
    }
}

/// A clean close would tell the peer that somebody had been there to read.
fn turn_away(channel: Channel) {
    channel.abort("the listener stopped before accepting it");
}
