//! One priority's outgoing queue: its lanes, their barriers, and the accounts that bound it.
//!
//! A waiting value or removal *floats* until the next event of its lane *pins* it. Floating
//! records can be replaced, and the state budget bounds them, since each key has at most one.
//! Pinned ones are charged to the window of events. The accounts may lag behind the reader, so
//! they are brought up to date before anything is refused.

mod backlog;
mod state;

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;
use freshwire_proto::{Key, KeyMap, Kind, Limits, Occupancy, Stamp, Time};
use freshwire_shm::{INLINE_BYTES, Producer, Recall};
use slab::Slab;

use super::budget::{Budget, Usage};
use super::format::{self, encode_kind, kind};
use super::refusal::Refusal;
use state::Latest;

pub(super) struct SendQueue {
    producer: Producer<Tag>,
    accounts: Accounts,
    budget: Arc<Budget>,
    limits: Limits,
    openings: u64,
    replaced: u64,
    /// How far the events have been sorted into their lanes, which is done only for a backlog.
    indexed: u64,
}

/// What changes when the reader finishes with a record.
#[derive(Default)]
struct Accounts {
    /// A closed lane stays until the reader has passed its last record.
    lanes: Slab<Lane>,
    events: usize,
    /// The cost of the waiting events and of the records that they pin.
    event_bytes: usize,
    /// The sum of the lanes' `lingering`.
    lingering: Usage,
    /// The key of each waiting removal by position, so that it can be forgotten afterwards.
    removals: HashMap<u64, Key>,
}

#[derive(Default)]
struct Lane {
    number: u32,
    /// `None` once it is closed.
    opening: Option<u64>,
    keys: KeyMap<Latest>,
    /// Records before this position are pinned.
    barrier: u64,
    /// What the floating records will cost once they are pinned.
    floating_bytes: usize,
    /// Floating records of keys that have left the budget, by removal or with the lane.
    lingering: Usage,
    /// The position and birth of its events before [`SendQueue::indexed`] that may still wait.
    events: VecDeque<(u64, Time)>,
}

/// Names one opening of a lane.
#[derive(Clone, Copy, Debug)]
pub(super) struct LaneRef {
    index: u32,
    opening: u64,
}

/// What the accounts need to know about a waiting record.
#[derive(Clone, Copy, Default)]
pub(super) struct Tag {
    role: Role,
    lane: u32,
    cost: u32,
    born: Time,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Role {
    /// An event, command or lossy unit.
    Event,
    Value,
    Removal,
    Close,
    /// A fence or a mark.
    #[default]
    Signal,
}

impl SendQueue {
    pub(super) fn new(producer: Producer<Tag>, budget: Arc<Budget>, limits: Limits) -> Self {
        Self {
            producer,
            accounts: Accounts::default(),
            budget,
            limits,
            openings: 0,
            replaced: 0,
            indexed: 0,
        }
    }

    /// How many records have been appended.
    pub(super) fn head(&self) -> u64 {
        self.producer.head()
    }

    pub(super) fn replaced(&self) -> u64 {
        self.replaced
    }

    pub(super) fn occupancy(&mut self) -> Occupancy {
        // A fault stays in the memory, for the sender to find.
        let _ = self.reclaim();
        self.limits.occupancy(self.accounts.events, self.accounts.event_bytes)
    }

    pub(super) fn open_lane(&mut self, number: u32) -> LaneRef {
        self.openings += 1;
        let opening = self.openings;
        let lane = Lane { number, opening: Some(opening), ..Lane::default() };
        LaneRef { index: self.accounts.lanes.insert(lane) as u32, opening }
    }

    /// Holds back what follows until the reader has taken `records` from another queue.
    pub(super) fn fence(&mut self, queue: usize, records: u64) -> Result<(), Refusal> {
        self.signal(kind::FENCE, queue as u32, records)
    }

    /// Ends a snapshot, with `count` marks over all queues. It need not pin, since a value that
    /// replaces one of the snapshot takes its place before the mark.
    pub(super) fn mark(&mut self, count: usize) -> Result<(), Refusal> {
        self.signal(kind::MARK, 0, count as u64)
    }

    fn signal(&mut self, kind: u8, lane: u32, key: u64) -> Result<(), Refusal> {
        self.keep_up(0)?;
        let stamp = Stamp::lasting(Time::ZERO);
        let draft = format::draft(kind, lane, key, &[], stamp);
        let tag = Tag { role: Role::Signal, lane: 0, cost: 0, born: stamp.born };
        Ok(self.producer.append(&draft, false, tag)?)
    }

    /// Appends an event, command or lossy unit.
    #[inline(always)]
    pub(super) fn push(
        &mut self,
        at: LaneRef,
        kind: Kind,
        id: u64,
        data: &[u8],
        stamp: Stamp,
    ) -> Result<(), Refusal> {
        self.make_way(data.len())?;
        let pins = kind != Kind::Lossy;
        if !self.has_room(at, pins, data.len())? {
            self.reclaim()?;
            if !self.has_room(at, pins, data.len())? {
                return Err(Refusal::Full);
            }
        }
        let Accounts { lanes, events, event_bytes, lingering, .. } = &mut self.accounts;
        let lane = &mut lanes[at.index as usize];
        let draft = format::draft(encode_kind(kind), lane.number, id, data, stamp);
        let tag =
            Tag { role: Role::Event, lane: at.index, cost: data.len() as u32, born: stamp.born };
        self.producer.append(&draft, kind == Kind::Command, tag)?;
        *events += 1;
        *event_bytes += data.len();
        if pins && lane.floating_bytes > 0 {
            lane.barrier = self.producer.head();
            *event_bytes += std::mem::take(&mut lane.floating_bytes);
            *lingering -= std::mem::take(&mut lane.lingering);
        }
        self.keep_up(0)
    }

    /// Takes back the command that was just pushed.
    pub(super) fn recall_newest(&self) -> Option<Recall> {
        self.producer.recall_newest()
    }

    #[inline(always)]
    fn has_room(&mut self, at: LaneRef, pins: bool, bytes: usize) -> Result<bool, Refusal> {
        let lane = open(&mut self.accounts.lanes, at)?;
        let cost = bytes + if pins { lane.floating_bytes } else { 0 };
        let Accounts { events, event_bytes, .. } = self.accounts;
        // One that exceeds the whole window goes when nothing else waits.
        Ok(events < self.limits.events && event_bytes + cost <= self.limits.event_bytes
            || events == 0)
    }

    /// Appends the lane's last record, for which there is always room.
    pub(super) fn close_lane(&mut self, at: LaneRef, now: Time) -> Result<(), Refusal> {
        self.reclaim()?;
        let lane = open(&mut self.accounts.lanes, at)?;
        let draft = format::draft(kind::LANE_CLOSED, lane.number, 0, &[], Stamp::lasting(now));
        let tag = Tag { role: Role::Close, lane: at.index, cost: 0, born: now };
        self.producer.append(&draft, false, tag)?;
        lane.opening = None;
        let (live, floating) = lane.drop_keys(self.producer.tail());
        self.budget.give_back(live);
        lane.lingering += floating;
        self.accounts.lingering += floating;
        Ok(())
    }

    /// Lets a large record reuse memory. A small one goes first and calls `keep_up` afterwards,
    /// while the reader is already busy with it.
    #[inline(always)]
    fn make_way(&mut self, body_bytes: usize) -> Result<(), Refusal> {
        if body_bytes > INLINE_BYTES { self.keep_up(body_bytes) } else { Ok(()) }
    }

    #[inline(always)]
    fn keep_up(&mut self, body_bytes: usize) -> Result<(), Refusal> {
        if self.producer.should_reclaim(body_bytes) { self.reclaim() } else { Ok(()) }
    }

    #[inline(never)]
    fn reclaim(&mut self) -> Result<(), Refusal> {
        Ok(self.producer.reclaim(|position, tag| self.accounts.settle(position, tag))?)
    }
}

impl Accounts {
    #[inline(always)]
    fn settle(&mut self, position: u64, tag: &Tag) {
        match tag.role {
            Role::Event => {
                self.events -= 1;
                self.event_bytes -= tag.cost as usize;
            }
            Role::Value | Role::Removal => self.settle_state(position, tag),
            Role::Close => self.lingering -= self.lanes.remove(tag.lane as usize).lingering,
            Role::Signal => {}
        }
    }
}

#[inline(always)]
fn open(lanes: &mut Slab<Lane>, at: LaneRef) -> Result<&mut Lane, Refusal> {
    match lanes.get_mut(at.index as usize) {
        Some(lane) if lane.opening == Some(at.opening) => Ok(lane),
        _ => Err(Refusal::LaneClosed),
    }
}
