//! What subscribers send back, with their comings and goings, as one queue.
//!
//! Messages stay in their own channels until the application asks, so they are still replaced,
//! expire and push back as on any channel. Subscribers that have something take turns.

use std::collections::{BTreeSet, VecDeque};
use std::mem;
use std::sync::Arc;
use std::task::Waker;

use foldhash::HashMap;
use freshwire_proto::Closed;

use super::{Activity, SubscriberId};
use crate::Receiver;
use crate::driver::waker_fn;
use crate::sync::Mutex;
use crate::waiting::Waiters;

/// Beyond this many that have come and gone unnoticed, the oldest are forgotten. A publisher that
/// never receives would otherwise keep them for ever.
const MAX_UNNOTICED: usize = 256;

#[derive(Default)]
pub(super) struct Inbox {
    /// Locked before `line`.
    guests: Mutex<Guests>,
    line: Arc<Mutex<Line>>,
}

#[derive(Default)]
struct Guests {
    /// Every subscriber whose leaving the application has yet to hear of.
    all: HashMap<SubscriberId, Guest>,
    /// Those of them that have left before the application heard of their joining.
    unnoticed: BTreeSet<SubscriberId>,
    closed: Option<Closed>,
}

struct Guest {
    /// Or why the channel ended, once nothing is left to read.
    receiver: Result<Receiver, Closed>,
    is_announced: bool,
    /// Puts it in the line.
    waker: Waker,
}

/// The subscribers that may have something, each at most once.
#[derive(Default)]
struct Line {
    order: VecDeque<SubscriberId>,
    members: BTreeSet<SubscriberId>,
    waiters: Waiters,
}

impl Inbox {
    pub(super) fn add(&self, id: SubscriberId, receiver: Receiver) {
        let line = Arc::downgrade(&self.line);
        let waker = waker_fn(move || line.upgrade().iter().for_each(|line| join_line(line, id)));
        let guest = Guest { receiver: Ok(receiver), is_announced: false, waker };
        self.guests.lock().all.insert(id, guest);
        join_line(&self.line, id);
    }

    /// Lets go of an ended channel, unless it holds messages.
    pub(super) fn depart(&self, id: SubscriberId) {
        let Guests { all, unnoticed, .. } = &mut *self.guests.lock();
        let Some(guest) = all.get_mut(&id) else { return };
        if let Some(closed) = guest.receiver.as_mut().ok().and_then(Receiver::spent) {
            guest.receiver = Err(closed);
        }
        if !guest.is_announced {
            unnoticed.insert(id);
        }
        if unnoticed.len() > MAX_UNNOTICED
            && let Some(oldest) = unnoticed.pop_first()
        {
            all.remove(&oldest);
            self.line.lock().leave(oldest);
        }
    }

    /// No more subscribers will be added.
    pub(super) fn close(&self, closed: Closed) {
        self.guests.lock().closed.get_or_insert(closed);
        self.wake_waiters();
    }

    /// If this gives nothing, `waker` is woken once there may be something.
    pub(super) fn take(&self, waker: Option<&Waker>) -> Result<Option<Activity>, Closed> {
        let mut guests = self.guests.lock();
        let next = || self.line.lock().pop_or_watch(waker);
        while let Some(id) = next() {
            let Some(activity) = guests.take(id) else { continue };
            drop(guests);
            match activity {
                // Another thread may be waiting to hear that nobody is left.
                Activity::Left(..) => self.wake_waiters(),
                _ => join_line(&self.line, id),
            }
            return Ok(Some(activity));
        }
        guests.closed.clone().filter(|_| guests.all.is_empty()).map_or(Ok(None), Err)
    }

    fn wake_waiters(&self) {
        let waiters = mem::take(&mut self.line.lock().waiters);
        waiters.wake();
    }
}

impl Guests {
    fn take(&mut self, id: SubscriberId) -> Option<Activity> {
        let Guest { receiver, is_announced, waker } = self.all.get_mut(&id)?;
        if !mem::replace(is_announced, true) {
            self.unnoticed.remove(&id);
            return Some(Activity::Joined(id));
        }
        let closed = match receiver {
            Ok(receiver) => match receiver.take_for_publisher(waker) {
                Ok(message) => return message.map(|message| Activity::Message(id, message)),
                Err(closed) => closed,
            },
            Err(closed) => closed.clone(),
        };
        self.all.remove(&id);
        Some(Activity::Left(id, closed))
    }
}

impl Line {
    fn pop_or_watch(&mut self, waker: Option<&Waker>) -> Option<SubscriberId> {
        let first = self.order.pop_front();
        match (first, waker) {
            (Some(id), _) => _ = self.members.remove(&id),
            (None, Some(waker)) => self.waiters.add(waker),
            (None, None) => {}
        }
        first
    }

    fn leave(&mut self, id: SubscriberId) {
        self.members.remove(&id);
        // An id that stays in the order finds no guest, so they can be cleared out in bulk.
        if self.order.len() > 2 * self.members.len() {
            self.order.retain(|other| self.members.contains(other));
        }
    }
}

fn join_line(line: &Mutex<Line>, id: SubscriberId) {
    let mut line = line.lock();
    if line.members.insert(id) {
        line.order.push_back(id);
    }
    let waiters = mem::take(&mut line.waiters);
    drop(line);
    waiters.wake();
}
