//! All the streams that one side sends, and how they divide the link.

use std::time::Duration;

use super::outflow::Outflow;
use super::outlook::{LinkView, Meter, Outlook};
use super::turns::{Flows, Turns};
use super::wire::{Reply, read_refusal};
use super::{Ending, FrameSource, MAX_STREAMS, Refusal, Sent, StreamId, Terms};
use crate::send::{NoRoom, Packet};
use crate::transit::Fate;
use crate::{Closed, Priority, Time};

/// The link is looked at no more often than this.
const OUTLOOK_AGE: Duration = Duration::from_millis(2);
/// What a priority gets of the link however much the higher ones send.
const LEAST_PART: f64 = 1.0 / 17.0;
/// A stream that uses less of the link than this is not counted when it is shared out.
const IDLE_PART: f64 = 0.01;

#[derive(Debug)]
pub(crate) struct Outgoing {
    origin: Time,
    /// The time of the engine's latest input.
    now: Time,
    flows: Flows,
    next_serial: u64,
    turns: [Turns; 4],
    /// What the lanes of each priority send.
    lanes: [Meter; 4],
    surveyed: Time,
    /// No stream needs a review before this.
    review_at: Time,
    is_flushing: bool,
    /// The channel ended with frames on their way, so no flush can succeed.
    was_cut_short: bool,
}

impl Outgoing {
    pub(crate) fn new(origin: Time) -> Self {
        Self {
            origin,
            now: origin,
            flows: Flows::new(),
            next_serial: 0,
            turns: Default::default(),
            lanes: Default::default(),
            surveyed: origin,
            review_at: Time::NEVER,
            is_flushing: false,
            was_cut_short: false,
        }
    }

    pub(crate) fn open(
        &mut self,
        priority: Priority,
        terms: Terms,
        source: Box<dyn FrameSource>,
    ) -> Result<StreamId, Refusal> {
        let id = StreamId::new(self.next_serial, priority);
        if self.flows.len() >= MAX_STREAMS {
            return Err(Refusal::TooManyStreams { limit: MAX_STREAMS as u64 });
        }
        self.next_serial += 1;
        self.flows.insert(id, Outflow::new(id, terms, source));
        self.poll_source(id);
        Ok(id)
    }

    /// Moves on to `now`, and gives up the frames whose time has passed.
    #[inline]
    pub(crate) fn advance(&mut self, now: Time, link: impl FnOnce() -> LinkView) {
        self.now = self.now.max(now);
        if !self.flows.is_empty() && now >= self.surveyed + OUTLOOK_AGE {
            self.survey(link());
        }
        if now >= self.review_at {
            self.review_at = Time::NEVER;
            self.for_each(|flow, now| {
                if now >= flow.review_at {
                    flow.review(now);
                }
            });
        }
    }

    /// Tells each stream what the link carries, and how much of that is for it.
    pub(crate) fn survey(&mut self, link: LinkView) {
        let elapsed = self.now - std::mem::replace(&mut self.surveyed, self.now);
        if !elapsed.is_zero() {
            let streams = self.flows.values_mut().map(|flow| &mut flow.meter);
            streams.chain(&mut self.lanes).for_each(|meter| meter.update(elapsed));
        }
        let part = |meter: &Meter| meter.rate() / link.capacity.max(1.0);
        let mut unused: f64 = 1.0;
        for (priority, lanes) in Priority::ALL.into_iter().zip(self.lanes.each_ref().map(part)) {
            let peers = self.flows.iter().filter(|(id, _)| id.priority() == priority);
            let parts = peers.map(|(_, flow)| part(&flow.meter));
            let (used, active) =
                (parts.clone().sum::<f64>(), parts.filter(|&it| it > IDLE_PART).count());
            let left = (unused - lanes).max(unused / 2.0).max(LEAST_PART);
            for (_, flow) in self.flows.iter_mut().filter(|(id, _)| id.priority() == priority) {
                let own = part(&flow.meter);
                let fair = left / (active + usize::from(own <= IDLE_PART)) as f64;
                flow.outlook = Outlook { link, left, share: fair.max(left - (used - own)) };
            }
            unused -= lanes + used;
        }
    }

    pub(crate) fn poll_timeout(&self) -> Time {
        self.review_at
    }

    pub(crate) fn poll_source(&mut self, id: StreamId) {
        self.change(id, Outflow::on_source_news);
    }

    pub(crate) fn budget(&self, id: StreamId, interval: Duration) -> usize {
        self.flows.get(&id).map_or(0, |flow| flow.budget(interval))
    }

    #[inline]
    pub(crate) fn count_lane_bytes(&mut self, priority: Priority, bytes: usize) {
        if !self.flows.is_empty() {
            self.lanes[priority as usize].count(bytes);
        }
    }

    #[inline]
    pub(crate) fn may_have_work(&self) -> bool {
        self.turns.iter().any(|turns| turns.busy_streams() > 0)
    }

    /// How many streams of this priority may have something to send.
    #[inline]
    pub(crate) fn busy_streams(&self, priority: Priority) -> usize {
        self.turns[priority as usize].busy_streams()
    }

    #[inline]
    pub(crate) fn has_work(&mut self, priority: Priority) -> bool {
        self.turns[priority as usize].has_work(&self.flows)
    }

    /// Fills the packet from the streams of one priority, until it is full or they are dry.
    #[inline]
    pub(crate) fn fill(&mut self, priority: Priority, packet: &mut Packet) -> Result<(), NoRoom> {
        while let Some(id) = self.turns[priority as usize].pick(packet.now, &mut self.flows) {
            let flow = self.flows.get_mut(&id).expect("a stream that is picked exists");
            let outcome = flow.put(self.origin, packet);
            self.review_at = self.review_at.min(flow.review_at);
            if outcome.is_err() || packet.is_full() {
                return Err(NoRoom);
            }
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn on_fate(&mut self, fate: Fate, id: StreamId, sent: Sent) {
        let is_complete = self.change(id, |flow, now| {
            flow.on_fate(now, fate, sent);
            flow.is_complete()
        });
        if is_complete == Some(true) {
            self.end(id, Ending::Complete);
        }
    }

    pub(crate) fn on_reply(&mut self, id: StreamId, reply: Reply) {
        self.change(id, |flow, now| flow.on_reply(now, reply));
    }

    pub(crate) fn on_refusal(&mut self, id: StreamId, code: u64, figures: [u64; 2], text: &[u8]) {
        let Some(mut flow) = self.flows.remove(&id) else { return };
        let refusal = read_refusal(code, figures, text);
        if refusal == Refusal::ReaderLeft {
            flow.settle_before(figures[0]);
        }
        flow.end(Ending::Refused(refusal));
    }

    pub(crate) fn begin_flush(&mut self) {
        self.is_flushing = !self.flows.is_empty();
        self.for_each(Outflow::begin_flush);
    }

    pub(crate) fn is_flushing(&self) -> bool {
        self.is_flushing
    }

    pub(crate) fn is_flushed(&mut self) -> bool {
        self.is_flushing = self.is_flushing && !self.flows.values().all(Outflow::is_flushed);
        !self.is_flushing && !self.was_cut_short
    }

    pub(crate) fn end_all(&mut self, closed: &Closed) {
        self.review_at = Time::NEVER;
        while let Some((_, flow)) = self.flows.pop_first() {
            self.was_cut_short |= !flow.is_idle();
            flow.end(Ending::Closed(closed.clone()));
        }
    }

    fn end(&mut self, id: StreamId, ending: Ending) {
        if let Some(flow) = self.flows.remove(&id) {
            flow.end(ending);
        }
    }

    /// Every change to a stream goes through here or [`Self::for_each`], which schedule it.
    #[inline]
    fn change<T>(
        &mut self,
        id: StreamId,
        change: impl FnOnce(&mut Outflow, Time) -> T,
    ) -> Option<T> {
        let flow = self.flows.get_mut(&id)?;
        let outcome = change(flow, self.now);
        self.review_at = self.review_at.min(flow.review_at);
        self.turns[id.priority() as usize].wake(id, flow);
        Some(outcome)
    }

    fn for_each(&mut self, change: impl Fn(&mut Outflow, Time)) {
        for (&id, flow) in &mut self.flows {
            change(flow, self.now);
            self.review_at = self.review_at.min(flow.review_at);
            self.turns[id.priority() as usize].wake(id, flow);
        }
    }
}
