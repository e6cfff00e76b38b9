//! Takes each change to every subscriber.
//!
//! The application's thread writes to the local subscribers' memory itself. For those on the
//! network it only writes the journal. The driver then visits each of them once for all that has
//! gathered, so a tick's keys share a packet and `set` costs the same for any number of them.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use foldhash::HashMap;
use freshwire_proto::{Closed, LaneError, Limits, Priority, SendError};

use super::SubscriberId;
use super::change::{Action, Change};
use super::journal::{Batch, Journal};
use super::subscriber::Subscriber;
use super::table::{Opening, Table};
use crate::driver::{Timer, waker_fn};
use crate::inspect::Figures;
use crate::sync::{Mutex, MutexGuard};
use crate::{Driver, Path, Stats, clock};

/// How long the journal waits for the rest of a tick.
const GATHER_TIME: Duration = Duration::from_micros(100);
/// After this many subscribers the driver reads its sockets, or their answers would overflow them.
const SUBSCRIBERS_PER_TURN: usize = 16;

pub(super) struct FanOut {
    pub(super) limits: Limits,
    /// Locked before `near`.
    far: Mutex<Far>,
    near: Mutex<Near>,
    /// Leads to [`FanOut::relay_some`].
    timer: Timer,
    gather_time: Duration,
}

/// What the application's thread works on. Others hold it only briefly.
struct Near {
    table: Table,
    subscribers: Vec<Subscriber>,
    /// The index of each of those.
    places: HashMap<SubscriberId, usize>,
    journal: Journal,
    closed: Option<Closed>,
    published: u64,
}

/// What the driver works on.
#[derive(Default)]
struct Far {
    /// Each with the number of the first change that its snapshot did not hold.
    subscribers: BTreeMap<SubscriberId, (Subscriber, u64)>,
    /// The changes that are being relayed.
    round: Batch,
    /// Where the round goes on, if one is under way.
    next: Option<SubscriberId>,
}

impl FanOut {
    pub(super) fn new(limits: Limits, driver: &Driver) -> Arc<Self> {
        let (table, journal) = (Table::new(limits), Journal::default());
        let near = Near {
            table,
            subscribers: Vec::new(),
            places: HashMap::default(),
            journal,
            closed: None,
            published: 0,
        };
        Arc::new_cyclic(|me: &Weak<Self>| {
            let me = me.clone();
            Self {
                limits,
                far: Mutex::default(),
                near: Mutex::new(near),
                timer: driver.timer(waker_fn(move || _ = me.upgrade().map(|me| me.relay_some()))),
                // Whoever turns a threadless driver has finished its tick.
                gather_time: if driver.is_threadless() { Duration::ZERO } else { GATHER_TIME },
            }
        })
    }

    pub(super) fn open_lane(&self, lane: u32, priority: Priority) -> Result<Opening, LaneError> {
        let mut near = self.near.lock();
        near.check_open()?;
        let (opening, is_new) = near.table.open(lane, priority)?;
        if is_new {
            self.spread(near, Change { lane, action: Action::Open(priority) }, priority);
        }
        Ok(opening)
    }

    #[inline]
    pub(super) fn publish(
        &self,
        opening: Opening,
        priority: Priority,
        change: Change,
    ) -> Result<(), SendError> {
        let mut near = self.near.lock();
        near.check_open()?;
        near.table.apply(opening, &change)?;
        near.published += 1;
        self.spread(near, change, priority);
        Ok(())
    }

    #[inline]
    fn spread(&self, mut near: MutexGuard<'_, Near>, change: Change, priority: Priority) {
        match change.addressee().map(|id| near.places.get(&id).copied()) {
            None => near.subscribers.iter_mut().for_each(|subscriber| subscriber.apply(&change)),
            Some(Some(place)) => return near.subscribers[place].apply(&change),
            Some(None) => {}
        }
        if near.journal.followers > 0 {
            self.write_journal(near, change, priority);
        }
    }

    #[inline(never)]
    fn write_journal(&self, mut near: MutexGuard<'_, Near>, change: Change, priority: Priority) {
        near.journal.write(change);
        let wait = if priority == Priority::Urgent { Duration::ZERO } else { self.gather_time };
        let due = clock::now() + wait;
        if near.journal.bring_forward(due) {
            self.timer.set(due);
        }
        if near.journal.is_full() {
            drop(near);
            self.relay_all();
        }
    }

    /// Gives a subscriber the current state and its mark, and from then on every change.
    ///
    /// `list` makes it known. It runs once no later change can miss the subscriber, and before the
    /// snapshot is sent, so that whoever learns of the snapshot can also flush it.
    pub(super) fn add(&self, mut subscriber: Subscriber, list: impl FnOnce()) {
        // While this is held, the journal keeps all that follows the snapshot.
        let mut far = self.far.lock();
        let mut near = self.near.lock();
        let snapshot = near.table.snapshot(&subscriber.channel().interest);
        let first_change = near.journal.follow();
        drop(near);
        list();
        subscriber.start_from(&snapshot.into_changes());
        if subscriber.channel().link.path() == Path::Local {
            let near = &mut *self.near.lock();
            near.journal.batch().deliver(&mut subscriber, first_change);
            near.journal.followers -= 1;
            near.places.insert(subscriber.id, near.subscribers.len());
            near.subscribers.push(subscriber);
        } else {
            far.subscribers.insert(subscriber.id, (subscriber, first_change));
        }
    }

    /// The caller drops it, with no lock held, as that can unmap much memory.
    pub(super) fn remove(&self, id: SubscriberId) -> Option<Subscriber> {
        let far = self.far.lock().subscribers.remove(&id);
        let mut near = self.near.lock();
        if let Some((subscriber, _)) = far {
            near.journal.followers -= 1;
            return Some(subscriber);
        }
        let place = near.places.remove(&id)?;
        let subscriber = near.subscribers.swap_remove(place);
        if let Some(moved) = near.subscribers.get(place).map(|moved| moved.id) {
            near.places.insert(moved, place);
        }
        Some(subscriber)
    }

    /// Lets go of every channel, which a lane's handle must not keep after its publisher.
    pub(super) fn clear(&self) {
        let far = std::mem::take(&mut self.far.lock().subscribers);
        let mut near = self.near.lock();
        near.places.clear();
        let local = std::mem::take(&mut near.subscribers);
        drop((near, far, local));
    }

    pub(super) fn stats(&self, id: SubscriberId) -> Option<Stats> {
        // A backlog must include what the journal holds.
        self.relay_all();
        let far = self.far.lock().subscribers.get(&id).map(|(subscriber, _)| subscriber.stats());
        far.or_else(|| {
            let near = self.near.lock();
            near.places.get(&id).map(|&place| near.subscribers[place].stats())
        })
    }

    pub(super) fn figures(&self) -> Figures {
        let near = self.near.lock();
        Figures {
            is_closed: near.closed.is_some(),
            peers: Some((near.subscribers.len() + near.journal.followers) as u64),
            sent: Some(near.published),
            ..Figures::default()
        }
    }

    pub(super) fn check_open(&self) -> Result<(), Closed> {
        self.near.lock().check_open()
    }

    /// Refuses all further changes. The first reason stands.
    pub(super) fn close(&self, closed: Closed) {
        self.near.lock().closed.get_or_insert(closed);
    }

    /// Puts every change so far in the subscribers' own queues.
    pub(super) fn relay_all(&self) {
        let mut far = self.far.lock();
        far.serve(usize::MAX);
        far.begin_round(&mut self.near.lock().journal);
        far.serve(usize::MAX);
    }

    /// One turn of the driver's.
    fn relay_some(&self) {
        let mut far = self.far.lock();
        if far.next.is_none() {
            far.begin_round(&mut self.near.lock().journal);
        }
        far.serve(SUBSCRIBERS_PER_TURN);
        if far.next.is_some() {
            self.timer.set(clock::now());
        } else if let Some(due) = self.near.lock().journal.due() {
            self.timer.set(due);
        }
    }
}

impl Near {
    #[inline]
    fn check_open(&self) -> Result<(), Closed> {
        self.closed.as_ref().map_or(Ok(()), |closed| Err(closed.clone()))
    }
}

impl Far {
    fn begin_round(&mut self, journal: &mut Journal) {
        let is_due = journal.due().is_some();
        journal.take(&mut self.round);
        self.next = self.subscribers.keys().next().copied().filter(|_| is_due);
    }

    /// Goes on with the round, for up to `most` subscribers.
    fn serve(&mut self, most: usize) {
        for _ in 0..most {
            self.next = self.next.and_then(|next| self.round.next_addressee(next));
            let Some(next) = self.next else { break };
            let mut waiting = self.subscribers.range_mut(next..);
            if let Some((_, (subscriber, first_change))) = waiting.next() {
                self.round.deliver(subscriber, *first_change);
            }
            self.next = waiting.next().map(|(&id, _)| id);
        }
        if self.next.is_none() {
            self.round.clear();
        }
    }
}
