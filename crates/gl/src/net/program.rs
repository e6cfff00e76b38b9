//! One painter, as the picture sees it: its frames are put together here, and wait for their turn.

use std::collections::VecDeque;
use std::mem;
use std::time::Duration;

use freshwire::{Channel, Closed, Message};

use super::drawing::{Arrived, DAMAGED};
use super::wire::{MAX_DRAWING_BYTES, MAX_PARCELS, Order, PROGRESS, Progress};
use super::{Canvas, ProgramStats};

/// A painter keeps to two. One that does not is not read until there is room.
const MAX_WAITING_FRAMES: usize = 4;
/// So that one busy program cannot keep the picture from the others.
const MESSAGES_A_TURN: usize = 4096;
/// A program that could swap and has not for this long has stopped, and its holes are repaired.
const REPAIR_AFTER: Duration = Duration::from_millis(100);
/// A program that could swap and is silent for this long is no longer waited for.
const STALLED_AFTER: Duration = Duration::from_millis(250);

pub(super) struct Program {
    pub(super) number: u64,
    pub(super) channel: Channel,
    pub(super) stats: ProgramStats,
    /// Why no more will be read. Frames that wait are still shown.
    pub(super) ending: Option<Ending>,
    dictionary: Vec<u8>,
    arriving: Arrived,
    /// The frames that wait, each with its drawing unless that is the one of the frame before.
    waiting: VecDeque<Option<Arrived>>,
    shown: Option<Arrived>,
    /// Whether the canvas still has holes that `shown` no longer has.
    is_repaired: bool,
    /// The later of when it was last heard and when it heard that it may go on.
    quiet_since: Duration,
}

pub(super) enum Ending {
    Closed(Closed),
    Refused(String),
}

impl Program {
    pub(super) fn new(number: u64, channel: Channel) -> Self {
        Self {
            number,
            channel,
            stats: ProgramStats::default(),
            ending: None,
            dictionary: Vec::new(),
            arriving: Arrived::new(1),
            waiting: VecDeque::new(),
            shown: None,
            is_repaired: false,
            quiet_since: freshwire::now(),
        }
    }

    /// Takes in what has come, and asks for a repair if one is due.
    pub(super) fn read(&mut self, now: Duration) {
        for _ in 0..MESSAGES_A_TURN {
            if !self.is_read() {
                break;
            }
            let outcome = match self.channel.try_recv() {
                Ok(None) => break,
                Ok(Some(Message::Lossy(parcel))) => self.arriving.add(parcel.data()),
                Ok(Some(Message::Event(order))) => self.obey(order.data()),
                Ok(Some(_)) => continue,
                Err(closed) => return self.ending = Some(Ending::Closed(closed)),
            };
            self.quiet_since = self.quiet_since.max(now);
            let is_too_large =
                self.arriving.bytes() > MAX_DRAWING_BYTES || self.arriving.parcels() > MAX_PARCELS;
            match outcome {
                Err(why) => self.refuse(why.into()),
                Ok(()) if is_too_large => self.refuse("a frame is past 256 MiB".into()),
                Ok(()) => {}
            }
        }
        if self.repair_due().is_some_and(|due| due <= now) {
            self.ask_for_repair();
        }
    }

    fn obey(&mut self, order: &[u8]) -> Result<(), &'static str> {
        match Order::decode(order).ok_or(DAMAGED)? {
            Order::Script { size, block } => {
                self.dictionary =
                    lz4_flex::block::decompress_with_dict(block, size, &self.dictionary)
                        .map_err(|_| DAMAGED)?;
                self.arriving.script.extend_from_slice(&self.dictionary);
            }
            Order::Parcels { drawing, parcels } if drawing == self.arriving.number => {
                parcels.into_iter().try_for_each(|parcel| self.arriving.add(parcel))?;
            }
            Order::Parcels { drawing, parcels } => {
                let holed = |shown: &&mut Arrived| shown.number == drawing && !shown.is_whole();
                if let Some(shown) = self.shown.as_mut().filter(holed) {
                    parcels.into_iter().try_for_each(|parcel| shown.add(parcel))?;
                    self.is_repaired = shown.is_whole();
                    if shown.bytes() > MAX_DRAWING_BYTES {
                        return Err(DAMAGED);
                    }
                }
            }
            Order::Swap { parcels: parcels_sent @ ..=MAX_PARCELS, primitives } => {
                let next = Arrived::new(self.arriving.number + 1);
                let mut drawing = mem::replace(&mut self.arriving, next);
                (drawing.parcels_sent, drawing.primitives_sent) = (parcels_sent, primitives);
                self.waiting.push_back(Some(drawing));
            }
            Order::Again if self.arriving.number > 1 => self.waiting.push_back(None),
            Order::Swap { .. } | Order::Again => return Err(DAMAGED),
        }
        Ok(())
    }

    /// When its holes are to be repaired, if it stays silent.
    pub(super) fn repair_due(&self) -> Option<Duration> {
        let is_idle = self.waiting.is_empty() && self.arriving.bytes() == 0;
        let is_wanted = self.shown.as_ref().is_some_and(Arrived::wants_repair);
        (is_idle && is_wanted && self.ending.is_none()).then(|| self.quiet_since + REPAIR_AFTER)
    }

    fn ask_for_repair(&mut self) {
        if let Some(shown) = self.shown.as_mut().filter(|shown| shown.wants_repair()) {
            // Only a painter that never reads has no room, and it has no use for repairs.
            let _ = self.channel.try_send(&shown.ask_for_repair().encode());
        }
    }

    pub(super) fn is_read(&self) -> bool {
        self.ending.is_none() && self.waiting.len() < MAX_WAITING_FRAMES
    }

    pub(super) fn has_frame(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub(super) fn is_repaired(&self) -> bool {
        self.is_repaired
    }

    pub(super) fn is_in_picture(&self) -> bool {
        self.shown.is_some()
    }

    /// Until when the others wait for its next frame. One that has yet to show any may be loading
    /// for long, and holds up nobody.
    pub(super) fn awaited_until(&self) -> Option<Duration> {
        (self.is_in_picture() && !self.has_frame() && self.ending.is_none())
            .then(|| self.quiet_since + STALLED_AFTER)
    }

    /// Draws its next frame if there is one, or else its last again.
    pub(super) fn play(&mut self, canvas: &mut impl Canvas) {
        let next = self.waiting.pop_front();
        let is_replay = next.is_none();
        match next {
            Some(Some(drawing)) => self.shown = Some(drawing),
            Some(None) => self.ask_for_repair(),
            None => {}
        }
        let Some(shown) = &self.shown else { return };
        if !is_replay {
            let stats = &mut self.stats;
            stats.frames += 1;
            stats.primitives_sent =
                stats.primitives_sent.saturating_add(shown.primitives_sent as u64);
            stats.primitives_drawn += shown.primitives as u64;
        }
        let begun = canvas.begin(self.number, is_replay);
        if let Err(why) = begun.and_then(|()| shown.play(self.number, canvas)) {
            self.refuse(why);
        }
    }

    /// Tells the painter what is now on show, if that is news.
    pub(super) fn report(&mut self, frames_before: u64) {
        let has_advanced = self.stats.frames > frames_before;
        if mem::take(&mut self.is_repaired) || has_advanced {
            let is_whole = self.shown.as_ref().is_none_or(Arrived::is_whole);
            // Reading is what finds a closed channel.
            let _ = self
                .channel
                .set(PROGRESS, &Progress { shown: self.stats.frames, is_whole }.encode());
        }
        if has_advanced {
            self.quiet_since = freshwire::now() + self.channel.stats().rtt;
        }
    }

    fn refuse(&mut self, why: String) {
        self.channel.abort(&why);
        self.waiting.clear();
        self.ending = Some(Ending::Refused(why));
    }
}
