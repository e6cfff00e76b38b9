//! Flushing and trimming, at a cost that follows the active lanes and keys, not all of them.

use super::Sender;
use super::lane::Lane;
use crate::LaneId;

impl Sender {
    /// Gives back the memory of empty queues.
    pub(crate) fn trim(&mut self) {
        self.rest_lanes();
        for id in std::mem::take(&mut self.untrimmed).iter().chain(&self.schedule.active) {
            self.lanes.entry(*id).and_modify(|lane| lane.log.trim());
        }
    }

    pub(crate) fn begin_flush(&mut self) {
        self.rest_lanes();
        self.flushing.clone_from(&self.schedule.active);
        for &id in &self.flushing {
            self.lanes.entry(id).and_modify(Lane::begin_flush);
        }
        self.streams.begin_flush();
    }

    pub(crate) fn is_flushing(&self) -> bool {
        !self.flushing.is_empty() || self.streams.is_flushing()
    }

    pub(crate) fn is_flushed(&mut self) -> bool {
        let mut is_done = |id: &mut LaneId| self.lanes.get_mut(id).is_none_or(Lane::is_flushed);
        while self.flushing.pop_if(&mut is_done).is_some() {}
        self.flushing.is_empty() && self.streams.is_flushed()
    }

    /// Whether a flush has ended and even the lossy units have met their fate.
    pub(crate) fn is_drained(&mut self) -> bool {
        self.is_flushed() && self.credit.has_none_in_flight()
    }

    /// Strikes the lanes that have nothing under way off the list of active ones.
    fn rest_lanes(&mut self) {
        self.schedule.active.retain(|id| {
            let Some(lane) = self.lanes.get_mut(id) else { return false };
            if lane.try_rest() && lane.log.has_surplus() {
                self.untrimmed.insert(*id);
            }
            lane.is_active
        });
    }
}
