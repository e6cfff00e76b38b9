//! What the engine does with a packet, and when time passes.

use std::time::Duration;

use super::session::{Notice, Phase};
use super::{Engine, MAX_CADENCE};
use crate::frame::Frame;
use crate::send::Carried;
use crate::transit::{Fate, Header};
use crate::window::Levels;
use crate::wire::{Malformed, Reader};
use crate::{CloseReason, Hello, Time};

/// The lists of what packets carried are reused. A trim keeps this many.
const SPARE_CARGO_LISTS: usize = 32;
/// How often empty queues give back their memory. Doing so whenever one runs empty would make a
/// flood spend its time on page faults.
const TRIM_INTERVAL: Duration = Duration::from_millis(250);
/// A loss may mean that the path has shrunk, which the carrier can take seconds to notice. So
/// packets are small for this many time-outs.
const SMALL_FOR_TIMEOUTS: u32 = 8;

impl Engine {
    /// Takes a packet from the peer. One that is malformed closes the channel.
    pub fn handle_packet(&mut self, now: Time, packet: &[u8]) {
        if self.is_finished() {
            return;
        }
        if !self.is_established() {
            // What overtakes the hello goes unacknowledged, and so is sent again.
            match Hello::find(packet) {
                Some(Ok(hello)) => self.establish(&hello),
                Some(Err(reason)) => return self.abort(reason),
                None => return,
            }
        }
        self.advance_streams(now);
        match self.read_packet(now, packet) {
            Ok(()) => self.end_streams(),
            Err(fault) => self.abort(fault.into()),
        }
    }

    /// Acts on whatever was due by `now`. Calling it early or late does no harm.
    pub fn handle_timeout(&mut self, now: Time) {
        if now >= self.next_trim {
            self.next_trim = now + TRIM_INTERVAL;
            self.sender.trim();
            self.receiver.trim();
            self.spare_cargo.truncate(SPARE_CARGO_LISTS);
            self.spare_cargo.shrink_to(SPARE_CARGO_LISTS);
        }
        self.session.handle_timeout(now);
        if self.session.closed.is_none() {
            self.transit.handle_timeout(now);
            self.advance_streams(now);
            self.handle_fates(now);
        }
        self.end_streams();
    }

    fn establish(&mut self, hello: &Hello) {
        let limits = self.limits().lesser(hello.limits);
        (self.sender.limits, self.receiver.limits) = (limits, limits);
        self.peer_interest.clone_from(&hello.interest);
        self.session.establish();
    }

    fn read_packet(&mut self, now: Time, packet: &[u8]) -> Result<(), Malformed> {
        let mut reader = Reader::new(packet);
        let had_clock = self.transit.clock().is_some();
        let Some(header) = self.transit.receive(now, &mut reader)? else { return Ok(()) };
        self.changes.record |= !had_clock && self.transit.clock().is_some();
        self.session.on_heard(now);
        self.handle_fates(now);
        if self.session.closed.is_some() {
            // If both sides have closed, answers to bare acknowledgements would never end.
            if header.number != 0 {
                self.transit.ack_soon(now);
            }
            return Ok(());
        }

        let (mut levels, mut is_ping) = (Levels::default(), header.number != 0);
        self.receiver.begin_packet(now, header.number);
        while !reader.is_empty() {
            let frame = Frame::read(&mut reader)?;
            is_ping &= matches!(frame, Frame::Cadence(_));
            match frame {
                Frame::Cadence(interval) => {
                    self.transit.set_peer_cadence(interval.min(MAX_CADENCE))
                }
                Frame::Level(window, level) => levels[window.index()] = level,
                Frame::Optional => {}
                frame => self.handle_frame(now, header, frame, &mut reader)?,
            }
        }
        // A ping's answer has no data to wait for, and an idle side is spared a timer.
        if is_ping {
            self.transit.ack_soon(now);
        }
        self.sender.on_report(now, header.sent, &levels);
        if let Some(floor) = self.receiver.end_packet()? {
            self.transit.raise_floor(floor);
        }
        Ok(())
    }

    fn handle_frame(
        &mut self,
        now: Time,
        header: Header,
        frame: Frame,
        reader: &mut Reader,
    ) -> Result<(), Malformed> {
        if header.number == 0 {
            return Err(Malformed("a packet without a number carries data"));
        }
        // What the application sends next may be its answer to this, which must not wait.
        self.hurry();
        match frame {
            Frame::Log { lane, offset, bytes } => self.receiver.on_log(lane, offset, bytes)?,
            Frame::Piece { of, offset, bytes } => self.receiver.on_piece(of, offset, bytes)?,
            Frame::Floats { lane, epoch } => {
                self.receiver.on_floats((lane, epoch), header.sent, reader)?;
            }
            Frame::Stream(id, message) => self.handle_stream_message(now, id, message)?,
            Frame::Hello(_) => self.transit.ack_soon(now),
            Frame::Fin => {
                self.transit.ack_soon(now);
                self.session.on_peer_fin(now, self.transit.probe_timeout());
            }
            Frame::Level(..) | Frame::Cadence(_) | Frame::Optional => {}
        }
        Ok(())
    }

    fn handle_fates(&mut self, now: Time) {
        while let Some((fate, mut cargo)) = self.transit.poll_fate() {
            self.changes.room |= self.sender.is_flushing();
            if fate == Fate::Lost {
                self.small_until = now + self.transit.probe_timeout() * SMALL_FOR_TIMEOUTS;
            }
            for carried in cargo.drain(..) {
                match (carried, fate) {
                    (Carried::Part(lane, part), _) => self.sender.on_fate(fate, lane, part),
                    (Carried::Stream(id, sent), _) => self.sender.streams.on_fate(fate, id, sent),
                    (Carried::Answer(id, answered), _) => self.incoming.on_fate(fate, id, answered),
                    (Carried::Hello, Fate::Lost) => self.session.hello.on_lost(),
                    (Carried::Hello, _) => self.session.hello = Notice::Unneeded,
                    (Carried::Fin, Fate::Lost) => self.session.fin.on_lost(),
                    (Carried::Fin, _) => {
                        if matches!(self.session.phase, Phase::Finishing { .. }) {
                            self.session.end(CloseReason::Locally);
                        }
                    }
                }
            }
            self.spare_cargo.push(cargo);
        }
    }
}
