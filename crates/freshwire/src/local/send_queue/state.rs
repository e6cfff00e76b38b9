//! Values and removals: each takes the place of its key's floating record, or else joins the line.

use freshwire_proto::{Key, Stamp, Time};
use freshwire_shm::{Corrupt, Draft, Producer};

use super::{Accounts, Lane, LaneRef, Role, SendQueue, Tag, open};
use crate::local::budget::Usage;
use crate::local::format::{PIN_BYTES, keyed_draft, kind};
use crate::local::refusal::Refusal;

/// A key's newest record.
#[derive(Clone, Copy)]
pub(super) struct Latest {
    position: u64,
    /// The size of its value, or `None` for a removal.
    bytes: Option<u32>,
    /// How many records it replaced.
    replaced: u64,
    /// Whether the key has no value for a reader that stands just before `position`.
    absent_before: bool,
}

impl Latest {
    /// A key that has had no record.
    const NONE: Self = Self { position: u64::MAX, bytes: None, replaced: 0, absent_before: true };

    /// Whether it floats, for all that the producer knows.
    #[inline(always)]
    fn floats(&self, barrier: u64, producer: &Producer<Tag>) -> bool {
        (barrier.max(producer.tail())..producer.head()).contains(&self.position)
    }

    /// Writes the key's next record, and returns the role and cost of the one that it replaced.
    #[inline(always)]
    fn succeed(
        &mut self,
        producer: &mut Producer<Tag>,
        barrier: u64,
        draft: Draft<'_>,
        tag: Tag,
    ) -> Result<Option<(Role, u32)>, Corrupt> {
        let bytes = (tag.role == Role::Value).then_some(draft.data.len() as u32);
        if self.position >= barrier {
            let mut draft = draft;
            draft.header.replaced = self.replaced + 1;
            if bytes.is_none() && self.absent_before {
                draft.header.kind = kind::VOID;
            }
            if let Some(old) = producer.replace(self.position, &draft)? {
                (self.bytes, self.replaced) = (bytes, self.replaced + 1);
                let old = std::mem::replace(old, tag);
                return Ok(Some((old.role, old.cost)));
            }
        }
        let position = producer.head();
        producer.append(&draft, true, tag)?;
        *self = Self { position, bytes, replaced: 0, absent_before: self.bytes.is_none() };
        Ok(None)
    }
}

impl SendQueue {
    /// Returns whether it appended a record, of which a sleeping reader must be told.
    #[inline(always)]
    pub(in crate::local) fn set(
        &mut self,
        at: LaneRef,
        key: &Key,
        data: &[u8],
        stamp: Stamp,
    ) -> Result<bool, Refusal> {
        self.make_way(data.len())?;
        let lane = open(&mut self.accounts.lanes, at)?;
        let same_size = |latest: &&mut Latest| latest.bytes == Some(data.len() as u32);
        let Some(latest) = lane.keys.get(key).filter(same_size) else {
            return self.set_and_budget(at, key, data, stamp);
        };
        let draft = keyed_draft(kind::STATE, lane.number, key, data, stamp);
        let tag = tag(Role::Value, at, &draft);
        let old = latest.succeed(&mut self.producer, lane.barrier, draft, tag)?;
        match old {
            Some(_) => self.replaced += 1,
            None => lane.floating_bytes += tag.cost as usize,
        }
        self.keep_up(0)?;
        Ok(old.is_none())
    }

    /// Sets a key that is new, or changes its size.
    #[inline(never)]
    fn set_and_budget(
        &mut self,
        at: LaneRef,
        key: &Key,
        data: &[u8],
        stamp: Stamp,
    ) -> Result<bool, Refusal> {
        self.keep_up(data.len())?;
        if self.rebudget(at, key, data.len()).is_err() {
            self.reclaim()?;
            self.rebudget(at, key, data.len())?;
        }
        let number = open(&mut self.accounts.lanes, at)?.number;
        self.write(at, key, Role::Value, keyed_draft(kind::STATE, number, key, data, stamp))
    }

    fn rebudget(&mut self, at: LaneRef, key: &Key, bytes: usize) -> Result<(), Refusal> {
        let lane = open(&mut self.accounts.lanes, at)?;
        let latest = lane.keys.get(key).map_or(Latest::NONE, |latest| *latest);
        let mut lingering = self.accounts.lingering;
        let more = match latest.bytes.map(|old| old as usize) {
            Some(old) if old >= bytes => {
                self.budget.give_back(Usage { keys: 0, bytes: old - bytes });
                return Ok(());
            }
            Some(old) => Usage { keys: 0, bytes: bytes - old },
            None => {
                // The key's own removal is about to give way.
                lingering.keys -= usize::from(latest.floats(lane.barrier, &self.producer));
                Usage::of_value(bytes)
            }
        };
        self.budget.take(more, lingering, &self.limits)
    }

    /// Returns whether it appended a record.
    pub(in crate::local) fn remove(
        &mut self,
        at: LaneRef,
        key: &Key,
        now: Time,
    ) -> Result<bool, Refusal> {
        self.keep_up(0)?;
        let lane = open(&mut self.accounts.lanes, at)?;
        let Some(bytes) = lane.keys.get(key).and_then(|latest| latest.bytes) else {
            return Ok(false);
        };
        self.budget.give_back(Usage::of_value(bytes as usize));
        let draft = keyed_draft(kind::REMOVAL, lane.number, key, &[], Stamp::lasting(now));
        self.write(at, key, Role::Removal, draft)
    }

    fn write(
        &mut self,
        at: LaneRef,
        key: &Key,
        role: Role,
        draft: Draft<'_>,
    ) -> Result<bool, Refusal> {
        let Accounts { lanes, lingering, removals, .. } = &mut self.accounts;
        let lane = open(lanes, at)?;
        let latest = lane.keys.get_or_insert(key, Latest::NONE);
        let tag = tag(role, at, &draft);
        let old = latest.succeed(&mut self.producer, lane.barrier, draft, tag)?;
        lane.floating_bytes += tag.cost as usize;
        if let Some((old_role, old_cost)) = old {
            lane.floating_bytes -= old_cost as usize;
            if old_role == Role::Removal {
                removals.remove(&latest.position);
                lane.lingering -= Usage::ONE_KEY;
                *lingering -= Usage::ONE_KEY;
            } else {
                self.replaced += 1;
            }
        }
        if role == Role::Removal {
            removals.insert(latest.position, key.clone());
            lane.lingering += Usage::ONE_KEY;
            *lingering += Usage::ONE_KEY;
        }
        Ok(old.is_none())
    }
}

#[inline(always)]
fn tag(role: Role, at: LaneRef, draft: &Draft<'_>) -> Tag {
    let (cost, born) = (draft.body_bytes() + PIN_BYTES, Time::from_nanos(draft.header.born));
    Tag { role, lane: at.index, cost: cost as u32, born }
}

impl Lane {
    /// Forgets every key. Returns the values that it had, and those of them that still float.
    pub(super) fn drop_keys(&mut self, tail: u64) -> (Usage, Usage) {
        let (mut live, mut floating) = (Usage::default(), Usage::default());
        for latest in std::mem::take(&mut self.keys).values() {
            let Some(bytes) = latest.bytes else { continue };
            live += Usage::of_value(bytes as usize);
            if latest.position >= self.barrier.max(tail) {
                floating += Usage::of_value(bytes as usize);
            }
        }
        (live, floating)
    }
}

impl Accounts {
    #[inline]
    pub(super) fn settle_state(&mut self, position: u64, tag: &Tag) {
        let lane = &mut self.lanes[tag.lane as usize];
        let floated = position >= lane.barrier;
        *(if floated { &mut lane.floating_bytes } else { &mut self.event_bytes }) -=
            tag.cost as usize;
        if tag.role != Role::Removal {
            return;
        }
        if floated {
            lane.lingering -= Usage::ONE_KEY;
            self.lingering -= Usage::ONE_KEY;
        }
        if let Some(key) = self.removals.remove(&position)
            && lane.keys.get(&key).is_some_and(|latest| latest.position == position)
        {
            lane.keys.remove(&key);
        }
    }
}
