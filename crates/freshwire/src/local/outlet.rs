//! A handle that sends on one lane.

use std::sync::Arc;
use std::time::Duration;

use freshwire_proto::{Key, Kind, LaneError, Priority, SendError, Stamp, Time};
use freshwire_shm::{BiasedHandle, Ringer};

use super::format::PRIORITIES;
use super::lanes::Close;
use super::link::LocalLink;
use super::refusal::Refusal;
use super::send_queue::{LaneRef, SendQueue};
use crate::link::{Link, Marks, Topic, Withdraw};
use crate::{LaneStats, Stats, clock};

pub(crate) struct Outlet {
    link: Arc<LocalLink>,
    /// The only handle of a priority sends without locking.
    queue: BiasedHandle<SendQueue>,
    ringer: Ringer,
    lane: LaneRef,
    number: u32,
    priority: Priority,
}

impl Outlet {
    /// Opens lane 0 of a new channel.
    pub(super) fn first(link: Arc<LocalLink>) -> Self {
        let (number, priority) = (0, Priority::Normal);
        let mut queue = link.open_queue(priority);
        let lane = queue.with(|queue| queue.open_lane(number));
        link.lanes.lock().open(number, priority, lane);
        Self { ringer: link.ringer(Topic::Record), link, queue, lane, number, priority }
    }

    #[inline(always)]
    pub(crate) fn set(&mut self, key: &Key, data: &[u8], stamp: Stamp) -> Result<(), SendError> {
        self.write(
            #[inline(always)]
            |queue, lane| queue.set(lane, key, data, stamp),
        )
    }

    pub(crate) fn remove(&mut self, key: &Key, now: Time) -> Result<(), SendError> {
        self.write(|queue, lane| queue.remove(lane, key, now))
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, kind: Kind, data: &[u8], stamp: Stamp) -> Result<(), SendError> {
        self.write(
            #[inline(always)]
            |queue, lane| queue.push(lane, kind, 0, data, stamp).map(|()| true),
        )
    }

    pub(crate) fn command(
        &mut self,
        id: u64,
        data: &[u8],
        stamp: Stamp,
    ) -> Result<Withdraw, SendError> {
        let mut recall = None;
        self.write(|queue, lane| {
            queue.push(lane, Kind::Command, id, data, stamp)?;
            recall = queue.recall_newest();
            Ok(true)
        })?;
        Ok(Box::new(|| recall.is_some_and(|recall| recall.withdraw())))
    }

    pub(crate) fn open_lane(&mut self, number: u32, priority: Priority) -> Result<Self, LaneError> {
        let link = Arc::clone(&self.link);
        link.check_open()?;
        let mut table = link.lanes.lock();
        let open = table.get(number);
        let limit = link.limits().lanes;
        match open {
            Some((fixed, _)) if fixed != priority => {
                return Err(LaneError::PriorityFixed { lane: number, priority: fixed });
            }
            None if table.count() >= limit => return Err(LaneError::TooMany { limit }),
            _ => {}
        }
        let mut queue = link.open_queue(priority);
        let lane = match open {
            Some((_, lane)) => lane,
            None => {
                let close = table.last_close(number).filter(|it| it.queue != priority as usize);
                let fence = |close: Close| queue.with(|it| it.fence(close.queue, close.records));
                if let Some(Err(Refusal::Corrupt(fault))) = close.map(fence) {
                    drop(table);
                    return Err(link.give_up(fault).into());
                }
                queue.with(|queue| queue.open_lane(number))
            }
        };
        table.open(number, priority, lane);
        drop(table);
        Ok(Self { ringer: link.ringer(Topic::Record), link, queue, lane, number, priority })
    }

    pub(crate) fn close_lane(&mut self, now: Time) -> Result<(), SendError> {
        let mut table = self.link.lanes.lock();
        let outcome = self.queue.with(|queue| {
            self.link.admit_send()?;
            queue.close_lane(self.lane, now)?;
            table
                .close(self.number, Close { queue: self.priority as usize, records: queue.head() });
            Ok(true)
        });
        drop(table);
        self.conclude(outcome)
    }

    pub(crate) fn mark(&mut self) -> Result<(), SendError> {
        let queues = self.link.used_queues();
        for &index in &queues {
            let mark = |queue: &mut SendQueue| {
                self.link.admit_send()?;
                queue.mark(queues.len()).map(|()| true)
            };
            let is_ours = index == self.priority as usize;
            let outcome =
                if is_ours { self.queue.with(mark) } else { self.link.visit_queue(index, mark) };
            self.conclude(outcome)?;
        }
        Ok(())
    }

    pub(crate) fn backlog(&self, now: Time) -> Duration {
        self.queue.with_mutex(|queue| queue.backlog(self.lane, now))
    }

    pub(crate) fn marks(&self) -> Marks {
        let sent = self.queue.with_mutex(|queue| queue.head());
        Marks { sent, read: self.link.taken(self.priority) }
    }

    pub(crate) fn stats(&self) -> Stats {
        let (mut stats, now) = (Stats::default(), clock::now());
        for (index, priority) in (0..PRIORITIES).zip(Priority::ALL) {
            let tally = |queue: &mut SendQueue| {
                stats.replaced += queue.replaced();
                let lane = |(number, backlog)| LaneStats { number, priority, backlog };
                stats.lanes.extend(queue.backlogs(now).into_iter().map(lane));
            };
            if priority == self.priority {
                self.queue.with_mutex(tally);
            } else {
                self.link.visit_queue(index, tally);
            }
        }
        stats.lanes.sort_unstable_by_key(|lane| lane.number);
        stats
    }

    /// `action` returns whether it appended a record.
    #[inline(always)]
    fn write(
        &mut self,
        action: impl FnOnce(&mut SendQueue, LaneRef) -> Result<bool, Refusal>,
    ) -> Result<(), SendError> {
        let outcome = self.queue.with(
            #[inline(always)]
            |queue| {
                self.link.admit_send()?;
                action(queue, self.lane)
            },
        );
        self.conclude(outcome)
    }

    #[inline(always)]
    fn conclude(&mut self, outcome: Result<bool, Refusal>) -> Result<(), SendError> {
        match outcome {
            Ok(true) => self.link.ring(&mut self.ringer),
            Ok(false) => {}
            Err(refusal) => return Err(self.link.explain(refusal)),
        }
        Ok(())
    }
}
