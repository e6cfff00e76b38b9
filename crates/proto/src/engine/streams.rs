//! The engine's frame streams.

use std::time::Duration;

use super::Engine;
use crate::send::Carried;
use crate::stream::{LinkView, Message};
use crate::transit::Transit;
use crate::wire::Malformed;
use crate::{
    Ending, FrameSink, FrameSource, MAX_LABEL_BYTES, Priority, Refusal, StreamId, Terms, Time,
};

/// What a packet full of a frame's bytes spends on its header and the slice's.
const SLICE_OVERHEAD_BYTES: usize = 24;

impl Engine {
    /// Offers the peer a stream. `source` is told of its end, unless this fails.
    ///
    /// # Panics
    /// If the terms have no window, or too long a description.
    pub fn open_stream(
        &mut self,
        now: Time,
        priority: Priority,
        terms: Terms,
        source: Box<dyn FrameSource>,
    ) -> Result<StreamId, Ending> {
        assert!(terms.window > 0 && terms.description.len() <= MAX_LABEL_BYTES);
        self.check_open().map_err(Ending::Closed)?;
        self.advance_streams(now);
        let id = self.sender.streams.open(priority, terms, source).map_err(Ending::Refused)?;
        self.sender.streams.survey(link_view(&self.transit, self.max_packet_bytes));
        self.hurry();
        Ok(id)
    }

    /// Says that the source of a stream that we send has something new.
    pub fn poll_source(&mut self, now: Time, stream: StreamId) {
        self.advance_streams(now);
        self.sender.streams.poll_source(stream);
    }

    /// How large the stream's next frame may be, if one comes every `interval`, for no backlog to
    /// build. Zero means that the frame is best left out.
    pub fn frame_budget(&mut self, now: Time, stream: StreamId, interval: Duration) -> usize {
        self.advance_streams(now);
        self.sender.streams.budget(stream, interval)
    }

    /// The next stream that the peer offers. Answer it with [`Engine::accept_stream`] or
    /// [`Engine::refuse_stream`]. None comes before the peer's clock is known, which its frames need.
    pub fn take_offer(&mut self) -> Option<(StreamId, Terms)> {
        self.transit.clock().and_then(|_| self.incoming.take_offer())
    }

    /// Takes an offered stream into `sink`.
    pub fn accept_stream(&mut self, stream: StreamId, mut sink: Box<dyn FrameSink>) {
        match self.closed() {
            Some(closed) => sink.on_end(Ending::Closed(closed.clone())),
            None => self.incoming.accept(stream, sink),
        }
    }

    /// Turns an offered stream down.
    pub fn refuse_stream(&mut self, stream: StreamId, refusal: Refusal) {
        self.incoming.refuse(stream, refusal);
    }

    /// Says that the reader of a stream that we receive has new [`Wishes`](crate::Wishes).
    pub fn poll_sink(&mut self, stream: StreamId) {
        self.incoming.poll_sink(stream);
    }

    /// One of our times as it goes in a stream's description.
    pub fn time_for_peer(&self, time: Time) -> Time {
        Time::ZERO.plus_micros(time.micros_after(self.origin))
    }

    /// What the peer's [`Engine::time_for_peer`] gave, on our clock, once an offer has come.
    pub fn time_from_peer(&self, time: Time) -> Time {
        self.transit.clock().map_or(time, |clock| clock.to_local(time))
    }

    #[inline]
    pub(super) fn advance_streams(&mut self, now: Time) {
        self.sender.streams.advance(now, || link_view(&self.transit, self.max_packet_bytes));
    }

    #[inline]
    pub(super) fn handle_stream_message(
        &mut self,
        now: Time,
        id: StreamId,
        message: Message,
    ) -> Result<(), Malformed> {
        match message {
            Message::Reply(reply) => self.sender.streams.on_reply(id, reply),
            Message::Refusal { code, figures, text } => {
                self.changes.room |= self.sender.is_flushing();
                self.sender.streams.on_refusal(id, code, figures, text);
            }
            _ => return self.incoming.receive(now, self.transit.clock(), id, message),
        }
        Ok(())
    }

    /// Ends every stream, if the channel has ended.
    pub(super) fn end_streams(&mut self) {
        if let Some(closed) = &self.session.closed {
            self.sender.streams.end_all(closed);
            self.incoming.end_all(closed);
        }
    }
}

fn link_view(transit: &Transit<Vec<Carried>>, max_packet_bytes: usize) -> LinkView {
    let (stats, rates) = (transit.stats(), transit.rates());
    let slice_bytes = (max_packet_bytes - SLICE_OVERHEAD_BYTES) as f64;
    let useful = (1.0 - stats.loss) * slice_bytes / (max_packet_bytes + rates.carrier_bytes) as f64;
    LinkView {
        capacity: rates.capacity * useful,
        pace: rates.pace * useful,
        rtt: stats.rtt,
        least_rtt: stats.clock_error.map_or(Duration::ZERO, |error| stats.rtt.min(2 * error)),
        lost_packets_per_byte: stats.loss / slice_bytes,
    }
}
