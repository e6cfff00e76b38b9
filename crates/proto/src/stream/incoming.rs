//! All the streams that one side receives, from their offer until they are forgotten.

use std::collections::{BTreeMap, BTreeSet};

use rangemap::RangeSet;

use super::inflow::{Fault, Inflow};
use super::wire::Message;
use super::{Answered, Ending, FrameSink, MAX_STREAMS, Refusal, StreamId, Terms};
use crate::frame::Frame;
use crate::send::{Carried, Packet};
use crate::transit::{Fate, PeerClock};
use crate::wire::Malformed;
use crate::{Closed, Time};

/// A refusal is kept until it is acknowledged, by when the sender may have opened as many again.
const MOST_KNOWN: usize = 4 * MAX_STREAMS;

#[derive(Debug)]
enum Stage {
    /// The owner has yet to answer.
    Offered(Terms),
    Open(Inflow),
    /// After so many items were released.
    Refused(Refusal, u64),
}

#[derive(Debug, Default)]
pub(crate) struct Incoming {
    streams: BTreeMap<StreamId, Stage>,
    /// Every serial that was ever offered, so that a late copy opens nothing.
    seen: RangeSet<u64>,
    /// The offers that the owner has not taken.
    offers: BTreeSet<StreamId>,
    /// The streams whose reply or refusal waits to be sent.
    due: BTreeSet<StreamId>,
}

impl Incoming {
    #[inline]
    pub(crate) fn receive(
        &mut self,
        now: Time,
        clock: Option<PeerClock>,
        id: StreamId,
        message: Message,
    ) -> Result<(), Malformed> {
        if let Message::Offer { frame_bytes, window, is_lossless, description } = message {
            return self.on_offer(
                id,
                Terms { frame_bytes, window, is_lossless, description: description.into() },
            );
        }
        let (Some(Stage::Open(inflow)), Some(clock)) = (self.streams.get_mut(&id), clock) else {
            return Ok(());
        };
        match inflow.receive(now, clock, message) {
            Ok(false) => {}
            Ok(true) if inflow.has_ended => self.forget(id, Ending::Complete),
            Ok(true) => self.poll_sink(id),
            // A sink whose reader has left lends no buffer, and the frame may come before the news.
            Err(_) if !inflow.hear_reader() => self.refuse(id, Refusal::ReaderLeft),
            Err(Fault(fault)) => {
                self.refuse(id, Refusal::Failed(format!("the sender broke the stream: {fault}")))
            }
        }
        Ok(())
    }

    fn on_offer(&mut self, id: StreamId, terms: Terms) -> Result<(), Malformed> {
        if self.seen.contains(&id.serial()) {
            return Ok(());
        }
        if self.streams.len().max(self.seen.len()) >= MOST_KNOWN {
            return Err(Malformed("more streams are open than the protocol allows"));
        }
        self.seen.insert(id.serial()..id.serial() + 1);
        self.streams.insert(id, Stage::Offered(terms));
        self.offers.insert(id);
        Ok(())
    }

    #[inline]
    pub(crate) fn has_offer(&self) -> bool {
        !self.offers.is_empty()
    }

    pub(crate) fn take_offer(&mut self) -> Option<(StreamId, Terms)> {
        let id = self.offers.pop_first()?;
        match self.streams.get(&id)? {
            Stage::Offered(terms) => Some((id, terms.clone())),
            _ => None,
        }
    }

    pub(crate) fn accept(&mut self, id: StreamId, sink: Box<dyn FrameSink>) {
        if let Some(stage) = self.streams.get_mut(&id)
            && let Stage::Offered(terms) = stage
        {
            *stage = Stage::Open(Inflow::new(terms.clone(), sink));
            self.due.insert(id);
            self.poll_sink(id);
        }
    }

    pub(crate) fn refuse(&mut self, id: StreamId, refusal: Refusal) {
        let Some(stage) = self.streams.get_mut(&id) else { return };
        let released = if let Stage::Open(inflow) = stage { inflow.released } else { 0 };
        let refused = Stage::Refused(refusal.clone(), released);
        if let Stage::Open(inflow) = std::mem::replace(stage, refused) {
            inflow.end(Ending::Refused(refusal));
        }
        self.due.insert(id);
    }

    pub(crate) fn poll_sink(&mut self, id: StreamId) {
        let Some(Stage::Open(inflow)) = self.streams.get_mut(&id) else { return };
        let before = inflow.reply;
        if !inflow.hear_reader() {
            self.refuse(id, Refusal::ReaderLeft);
        } else if inflow.reply != before {
            self.due.insert(id);
        }
    }

    #[inline]
    pub(crate) fn has_answer_due(&self) -> bool {
        !self.due.is_empty()
    }

    /// Appends as many of the answers that are due as fit.
    #[inline]
    pub(crate) fn put_answers(&mut self, packet: &mut Packet) {
        while let Some(&id) = self.due.first() {
            let (message, answered) = match &self.streams[&id] {
                Stage::Open(inflow) => (Message::Reply(inflow.reply), Answered::Reply),
                Stage::Refused(refusal, released) => {
                    (Message::refusal(refusal, *released), Answered::Refusal)
                }
                Stage::Offered(_) => unreachable!("no answer is due before the owner's"),
            };
            if packet.put_whole(Frame::Stream(id, message)).is_err() {
                return;
            }
            packet.cargo.push(Carried::Answer(id, answered));
            self.due.remove(&id);
        }
    }

    pub(crate) fn on_fate(&mut self, fate: Fate, id: StreamId, answered: Answered) {
        match (fate, answered) {
            (Fate::Lost, _) if self.streams.contains_key(&id) => _ = self.due.insert(id),
            (Fate::Arrived | Fate::Late, Answered::Refusal) => self.forget(id, Ending::Complete),
            _ => {}
        }
    }

    pub(crate) fn end_all(&mut self, closed: &Closed) {
        while let Some(&id) = self.streams.keys().next() {
            self.forget(id, Ending::Closed(closed.clone()));
        }
        self.offers.clear();
    }

    /// `ending` is for the sink, if the stream still has one.
    fn forget(&mut self, id: StreamId, ending: Ending) {
        self.due.remove(&id);
        if let Some(Stage::Open(inflow)) = self.streams.remove(&id) {
            inflow.end(ending);
        }
    }
}
