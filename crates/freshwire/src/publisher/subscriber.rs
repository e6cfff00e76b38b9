//! The sending half of one subscriber's channel, and what happens when it has no room.

use std::sync::Arc;

use foldhash::HashMap;
use freshwire_proto::{CloseReason, Kind, LaneError, Limits, Priority, SendError};

use super::SubscriberId;
use super::change::{Action, Change, Stamped};
use crate::link::Body;
use crate::shared::{LINGER, Shared};
use crate::{Lane, Sender, Stats, clock};

pub(super) struct Subscriber {
    pub(super) id: SubscriberId,
    /// Sends on lane 0.
    sender: Sender,
    wants_lane_zero: bool,
    /// The other open lanes that it asked for.
    lanes: HashMap<u32, Lane>,
    /// The publisher's own, which the channel's may fall short of.
    published: Limits,
    /// It has missed a change, so it must be given no later one.
    has_ended: bool,
}

/// Why a subscriber could not be given a change.
enum Refusal {
    Send(SendError),
    Open(LaneError),
}

impl Subscriber {
    pub(super) fn new(id: SubscriberId, sender: Sender, published: Limits) -> Self {
        let wants_lane_zero = sender.shared.interest.has_lane(0);
        Self { id, sender, wants_lane_zero, lanes: HashMap::default(), published, has_ended: false }
    }

    pub(super) fn channel(&self) -> &Arc<Shared> {
        &self.sender.shared
    }

    pub(super) fn stats(&self) -> Stats {
        self.sender.stats()
    }

    /// Sends a snapshot, and the mark that ends it.
    pub(super) fn start_from(&mut self, snapshot: &[Change]) {
        crate::gather(|| {
            snapshot.iter().for_each(|change| self.apply(change));
            // This fails only on a channel that has ended.
            let _ = self.sender.mark_synced();
        });
    }

    /// Takes a change that is for everybody or for it, and never waits. A subscriber that cannot take
    /// the change is closed.
    #[inline]
    pub(super) fn apply(&mut self, change: &Change) {
        if !self.has_ended
            && let Err(refusal) = self.try_apply(change)
        {
            self.end(&refusal);
        }
    }

    #[inline]
    fn try_apply(&mut self, Change { lane: number, action }: &Change) -> Result<(), Refusal> {
        let lane = match number {
            0 => self.wants_lane_zero.then_some(&mut *self.sender),
            _ => self.lanes.get_mut(number),
        };
        match (action, lane) {
            (&Action::Set { ref key, ref value, replaced }, Some(lane)) => {
                let body = Body { replaced, ..Body::shared(&value.payload) };
                lane.set_stamped(key, body, value.stamp)
            }
            (Action::Remove(key), Some(lane)) => lane.remove(key),
            (Action::Push(kind, unit), Some(lane)) => push(lane, *kind, unit),
            (Action::Close, _) => self.lanes.remove(number).map_or(Ok(()), Lane::close),
            (Action::Open(priority), _) => return self.open(*number, *priority),
            (Action::Tell(_, event), _) => push(&mut self.sender, Kind::Event, event),
            (Action::Dismiss(_), _) => {
                self.channel().begin_close(clock::now() + LINGER);
                Ok(())
            }
            _ => Ok(()),
        }
        .map_err(Refusal::Send)
    }

    fn open(&mut self, number: u32, priority: Priority) -> Result<(), Refusal> {
        if self.channel().interest.has_lane(number) {
            self.lanes.insert(number, self.sender.lane(number, priority).map_err(Refusal::Open)?);
        }
        Ok(())
    }

    #[cold]
    fn end(&mut self, refusal: &Refusal) {
        self.has_ended = true;
        let ours = &self.published;
        // Within the publisher's own limits, a refusal can only be for what is still unread.
        let fault = match refusal {
            Refusal::Send(SendError::Closed(_)) | Refusal::Open(LaneError::Closed(_)) => return,
            Refusal::Send(SendError::Full) => None,
            Refusal::Send(SendError::TooManyKeys { limit }) if *limit == ours.keys => None,
            Refusal::Send(SendError::TooMuchState { limit, .. }) if *limit == ours.state_bytes => {
                None
            }
            Refusal::Open(LaneError::TooMany { limit }) if *limit == ours.lanes => None,
            Refusal::Send(error) => Some(error.to_string()),
            Refusal::Open(error) => Some(error.to_string()),
        };
        self.channel().link.abort(fault.map_or(CloseReason::Lagged, |fault| {
            CloseReason::Aborted(format!("the subscriber's limits are too low: {fault}"))
        }));
    }
}

/// A lossy unit that has no room is lost to this subscriber, as it could have been on the way.
#[inline]
fn push(lane: &mut Lane, kind: Kind, unit: &Stamped) -> Result<(), SendError> {
    match lane.push_stamped(kind, Body::shared(&unit.payload), unit.stamp) {
        Err(SendError::Full) if kind == Kind::Lossy => Ok(()),
        outcome => outcome,
    }
}
