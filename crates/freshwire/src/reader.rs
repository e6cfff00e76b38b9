//! Turns a path's records into messages: expiry, stale notices, commands and liveness.

use std::sync::Arc;
use std::time::Duration;

use freshwire_proto::{Closed, Kind, Record, Time};

use crate::freshness::Freshness;
use crate::link::{Inlet, Status};
use crate::message::has_expired;
use crate::shared::Shared;
use crate::stream::{self, Patience};
use crate::{Command, Event, LaneClosed, Lossy, Message, Removed, Stale, State, clock, inspect};

/// When a held value expires, its successor may be waiting in the queue, so the queue is read
/// first. A flood can hold the notice back for this long.
const PATIENCE: Duration = Duration::from_millis(5);

pub(crate) struct Reader {
    inlet: Inlet,
    /// No lifetime is watched, no record is set aside, and the peer counts as reachable.
    plain: bool,
    freshness: Freshness,
    /// An event that waits for the stale notices that come before it.
    set_aside: Option<Record>,
    /// When a held value was first seen to have expired, while notices are owed.
    overdue_since: Option<Time>,
    reachable: bool,
    /// How many of the marks that end a snapshot have come.
    marks: u64,
}

impl Reader {
    pub(crate) fn new(inlet: Inlet) -> Self {
        Self {
            plain: !matches!(inlet, Inlet::Redial(_)),
            inlet,
            freshness: Freshness::default(),
            set_aside: None,
            overdue_since: None,
            reachable: true,
            marks: 0,
        }
    }

    /// When a notice falls due with no help from the peer.
    pub(crate) fn next_expiry(&mut self) -> Time {
        match &mut self.inlet {
            Inlet::Redial(inlet) => inlet.next_expiry(),
            _ => self.freshness.next_expiry(),
        }
    }

    /// Once the channel has ended: the notice for a held value that nothing can refresh any more.
    pub(crate) fn abandon_value(&mut self) -> Option<Stale> {
        self.freshness.pop_expired(Time::NEVER)
    }

    /// Whether a record waits. It is set aside, and judged only when it is taken.
    pub(crate) fn has_record(&mut self) -> bool {
        self.set_aside = self.set_aside.take().or_else(|| self.inlet.pop());
        self.plain &= self.set_aside.is_none();
        self.set_aside.is_some()
    }

    /// Waits for something to take, where the path has a short cut for that. It may return at once.
    #[inline(always)]
    pub(crate) fn wait_for_record(&mut self, deadline: impl FnOnce() -> Time) {
        if self.plain {
            self.inlet.wait(deadline);
        } else if self.reachable && self.set_aside.is_none() {
            self.inlet.wait(|| deadline().min(self.freshness.next_expiry()));
        }
    }

    /// The commonest messages, by a short cut. After `None`, ask [`take`](Self::take).
    #[inline(always)]
    pub(crate) fn take_plain(&mut self, shared: &Shared) -> Option<Message> {
        if !self.plain || shared.streams.any_arrived() {
            return None;
        }
        let record = self.inlet.pop_plain(
            #[inline(always)]
            |born, bytes, replaced| {
                if inspect::is_watched() {
                    count(shared, born, bytes, replaced);
                }
            },
        )?;
        Some(match record.kind {
            Kind::State => Message::State(State(record)),
            Kind::Event => Message::Event(Event(record)),
            _ => Message::Lossy(Lossy(record)),
        })
    }

    /// The next message. Without lifetimes and commands this reads no clock and takes no lock.
    #[inline]
    pub(crate) fn take(&mut self, shared: &Arc<Shared>) -> Result<Option<Message>, Closed> {
        if inspect::is_watched() {
            self.take_and_count(shared)
        } else {
            self.take_uncounted(shared)
        }
    }

    #[inline(never)]
    fn take_and_count(&mut self, shared: &Arc<Shared>) -> Result<Option<Message>, Closed> {
        let outcome = self.take_uncounted(shared);
        if let Ok(Some(
            Message::State(State(record))
            | Message::Removed(Removed(record))
            | Message::Event(Event(record))
            | Message::Lossy(Lossy(record))
            | Message::Command(Command { record, .. }),
        )) = &outcome
        {
            count(shared, record.stamp.born, record.payload.len(), record.replaced);
        }
        outcome
    }

    #[inline]
    fn take_uncounted(&mut self, shared: &Arc<Shared>) -> Result<Option<Message>, Closed> {
        if self.plain && !shared.streams.any_arrived() {
            match self.inlet.pop() {
                Some(record) => match (record.kind, record.stamp.expires) {
                    (Kind::State, Time::NEVER) => return Ok(Some(Message::State(State(record)))),
                    (Kind::Event, _) => return Ok(Some(Message::Event(Event(record)))),
                    (Kind::Lossy, Time::NEVER) => return Ok(Some(Message::Lossy(Lossy(record)))),
                    _ => self.set_aside = Some(record),
                },
                None if matches!(shared.link.status(), Status::Reachable) => return Ok(None),
                None => {}
            }
        }
        self.take_with_care(shared)
    }

    #[inline(never)]
    fn take_with_care(&mut self, shared: &Arc<Shared>) -> Result<Option<Message>, Closed> {
        if let Inlet::Redial(inlet) = &mut self.inlet {
            return inlet.take();
        }
        let outcome = self.next_message(shared);
        self.plain = self.reachable && self.set_aside.is_none() && self.freshness.is_empty();
        outcome
    }

    #[inline(always)]
    fn next_message(&mut self, shared: &Arc<Shared>) -> Result<Option<Message>, Closed> {
        // Read before the queue, so that "closed" never overtakes a record.
        let status = shared.link.status();
        if !self.reachable && status == Status::Reachable {
            self.reachable = true;
            return Ok(Some(Message::Reachable));
        }
        if shared.streams.any_arrived()
            && let Some(inlet) = shared.streams.take()
        {
            let reader = stream::Reader::new(inlet, Patience::of_channel(shared));
            return Ok(Some(Message::Stream(reader)));
        }
        if let Some(stale) = self.overdue_notice() {
            return Ok(Some(Message::Stale(stale)));
        }
        while let Some(record) = self.set_aside.take().or_else(|| self.inlet.pop()) {
            if let Some(message) = self.hand_over(record, shared) {
                return Ok(Some(message));
            }
        }
        if let Some(stale) = self.due_notice() {
            return Ok(Some(Message::Stale(stale)));
        }
        match status {
            Status::Closed(closed) => Err(closed),
            Status::Unreachable if self.reachable => {
                self.reachable = false;
                Ok(Some(Message::Unreachable))
            }
            Status::Reachable | Status::Unreachable => Ok(None),
        }
    }

    /// The message that `record` makes, or the notice that must come first, or nothing.
    #[inline(always)]
    fn hand_over(&mut self, record: Record, shared: &Arc<Shared>) -> Option<Message> {
        let pins =
            matches!(record.kind, Kind::Event | Kind::Command | Kind::LaneClosed | Kind::Mark);
        if pins && let Some(stale) = self.due_notice() {
            self.set_aside = Some(record);
            return Some(Message::Stale(stale));
        }
        match record.kind {
            Kind::State if has_expired(record.stamp) => {
                let Record { lane, key, stamp, .. } = record;
                self.freshness.expire(lane, key, stamp.born).map(Message::Stale)
            }
            Kind::State => {
                self.freshness.hold(record.lane, &record.key, record.stamp);
                Some(Message::State(State(record)))
            }
            Kind::Removal => {
                self.freshness.forget(record.lane, &record.key);
                Some(Message::Removed(Removed(record)))
            }
            Kind::Event => Some(Message::Event(Event(record))),
            Kind::Command => Command::admit(record, shared).map(Message::Command),
            Kind::Lossy => (!has_expired(record.stamp)).then(|| Message::Lossy(Lossy(record))),
            Kind::LaneClosed => {
                self.freshness.forget_lane(record.lane);
                Some(Message::LaneClosed(LaneClosed(record)))
            }
            Kind::Mark => {
                self.marks += 1;
                (record.key == self.marks).then_some(Message::Synced)
            }
        }
    }

    /// The time now, if a held value has expired.
    fn now_if_due(&mut self) -> Option<Time> {
        let now = (!self.freshness.is_empty()).then(clock::now);
        let now = now.filter(|&now| self.freshness.has_expired(now));
        self.overdue_since = now.map(|now| self.overdue_since.unwrap_or(now));
        now
    }

    fn due_notice(&mut self) -> Option<Stale> {
        let now = self.now_if_due()?;
        self.freshness.pop_expired(now)
    }

    fn overdue_notice(&mut self) -> Option<Stale> {
        let now = self.now_if_due()?;
        let since = self.overdue_since?;
        if now - since < PATIENCE {
            return None;
        }
        // A value that expired later than `since` is owed a patience of its own.
        let notice = self.freshness.pop_expired(since);
        if notice.is_none() {
            self.overdue_since = Some(now);
        }
        notice
    }
}

#[cold]
#[inline(never)]
fn count(shared: &Shared, born: Time, bytes: usize, replaced: u64) {
    if let Some(listing) = shared.listing.get() {
        listing.count(born, bytes, replaced);
    }
}
