//! Whose turn it is among the streams of one priority.
//!
//! They take turns by the frame. Were they to share the link packet by packet, every frame would
//! take as long as all together, and under overload none would arrive in time. The stream that
//! was served the fewest bytes goes next, and a smaller frame may cut in where that costs the
//! larger one nothing, so sound does not wait for a picture.

use std::collections::BTreeMap;

use super::StreamId;
use super::outflow::Outflow;
use crate::Time;

pub(super) type Flows = BTreeMap<StreamId, Outflow>;

#[derive(Debug, Default)]
pub(super) struct Turns {
    /// The streams that may have something to send.
    busy: Vec<StreamId>,
    /// Those in the middle of a frame. Each has cut in on the one before it.
    begun: Vec<StreamId>,
    /// No busy stream has been served less. One that was idle starts from here, with no savings.
    least_served: u64,
}

impl Turns {
    #[inline]
    pub(super) fn busy_streams(&self) -> usize {
        self.busy.len()
    }

    #[inline]
    pub(super) fn wake(&mut self, id: StreamId, flow: &mut Outflow) {
        if !self.busy.contains(&id) && flow.has_work() {
            flow.served_bytes = flow.served_bytes.max(self.least_served);
            self.busy.push(id);
        }
    }

    #[inline]
    pub(super) fn has_work(&mut self, flows: &Flows) -> bool {
        self.busy.retain(|id| flows.get(id).is_some_and(Outflow::has_work));
        !self.busy.is_empty()
    }

    /// The stream to send from next, which may have to begin a frame for it.
    #[inline]
    pub(super) fn pick(&mut self, now: Time, flows: &mut Flows) -> Option<StreamId> {
        while self.has_work(flows) {
            self.begun.retain(|id| flows.get(id).is_some_and(|flow| flow.current().is_some()));
            let busy = self.busy.iter().map(|id| (*id, &flows[id]));
            self.least_served = busy.clone().map(|(_, flow)| flow.served_bytes).min()?;
            if let Some((id, _)) = busy.clone().find(|(_, flow)| flow.has_errand()) {
                return Some(id);
            }
            let allowed = busy.filter(|(_, flow)| self.may_begin(now, flow, flows));
            let Some((id, _)) = allowed.min_by_key(|(_, flow)| flow.served_bytes) else {
                return self.begun.last().copied();
            };
            flows.get_mut(&id)?.begin(now);
            self.begun.push(id);
        }
        None
    }

    #[inline]
    fn may_begin(&self, now: Time, flow: &Outflow, flows: &Flows) -> bool {
        let Some(frame) = flow.ready() else { return false };
        let begun = self.begun.iter().rev().map(|id| &flows[id]);
        if begun.clone().next().is_some_and(|sending| flow.served_bytes > sending.served_bytes) {
            return false;
        }
        let mut bytes_ahead = frame.size;
        begun.into_iter().all(|other| {
            let unsent = other.current().map_or(0, |flight| flight.unsent_bytes());
            let may_cut_in = frame.size < unsent && other.can_yield(now, bytes_ahead);
            bytes_ahead += unsent;
            may_cut_in
        })
    }
}
