//! One numbered item of a stream, from its first packet until the receiver is known to have it.

use std::ops::Range;

use bytes::Bytes;

use super::wire::{Head, Mark, Message};
use super::{FrameHead, Gap, GapCause, Sent, StreamId};
use crate::Time;
use crate::frame::Frame;
use crate::send::{Carried, NoRoom, Packet, Progress};
use crate::transit::Fate;

/// A frame that the engine has taken from its source.
#[derive(Debug)]
pub(super) struct Held {
    pub(super) head: FrameHead,
    pub(super) size: u64,
    pieces: Vec<Bytes>,
}

impl Held {
    pub(super) fn new(head: FrameHead, pieces: Vec<Bytes>) -> Self {
        Self { head, size: pieces.iter().map(|piece| piece.len() as u64).sum(), pieces }
    }

    /// As much of `range`, from its start, as lies in one piece.
    fn bytes(&self, range: Range<u64>) -> &[u8] {
        let (mut start, wanted) = (range.start as usize, (range.end - range.start) as usize);
        for piece in &self.pieces {
            if start < piece.len() {
                return &piece[start..piece.len().min(start + wanted)];
            }
            start -= piece.len();
        }
        unreachable!("only bytes of the frame are asked for")
    }
}

/// How far something that is never cut has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Told {
    Due,
    Sent,
    Arrived,
}

impl Told {
    pub(super) fn on_fate(&mut self, fate: Fate) {
        *self =
            if fate == Fate::Lost && *self != Self::Arrived { Self::Due } else { Self::Arrived };
    }
}

#[derive(Debug)]
pub(super) struct Flight {
    pub(super) frame: Held,
    progress: Progress,
    has_lost: bool,
}

impl Flight {
    pub(super) fn unsent_bytes(&self) -> u64 {
        self.frame.size - self.progress.sent
    }

    /// Why it is missing, if its time runs out now.
    pub(super) fn lateness(&self) -> GapCause {
        if self.has_lost && self.unsent_bytes() == 0 { GapCause::Lost } else { GapCause::Expired }
    }
}

#[derive(Debug)]
enum Content {
    Frame(Box<Flight>),
    /// A frame that has arrived whole, behind an item that has not.
    Delivered,
    Mark(Mark),
}

#[derive(Debug)]
pub(super) struct Item {
    content: Content,
    /// The fate of the frame's head, or of the mark.
    label: Told,
    /// It began as a frame, so the receiver may have a buffer set aside for it.
    pub(super) takes_buffer: bool,
    /// It began as a frame that needs none before it.
    pub(super) is_independent: bool,
}

impl Item {
    pub(super) fn frame(frame: Held) -> Self {
        let is_independent = !frame.head.is_dependent;
        let flight = Box::new(Flight { frame, progress: Progress::default(), has_lost: false });
        Self {
            content: Content::Frame(flight),
            label: Told::Due,
            takes_buffer: true,
            is_independent,
        }
    }

    pub(super) fn mark(mark: Mark) -> Self {
        Self {
            content: Content::Mark(mark),
            label: Told::Due,
            takes_buffer: false,
            is_independent: false,
        }
    }

    #[inline]
    pub(super) fn flight(&self) -> Option<&Flight> {
        match &self.content {
            Content::Frame(flight) => Some(flight),
            _ => None,
        }
    }

    /// How many of the source's frames it stands for. The end counts as one.
    pub(super) fn weight(&self) -> u64 {
        match self.content {
            Content::Mark(Mark::Gap(gap)) => gap.frames,
            Content::Mark(Mark::Retract { .. }) => 0,
            _ => 1,
        }
    }

    pub(super) fn is_settled(&self) -> bool {
        self.label == Told::Arrived && self.flight().is_none()
    }

    /// Whether its label or a repair waits to be sent.
    #[inline]
    pub(super) fn has_errand(&self) -> bool {
        self.label == Told::Due || self.flight().is_some_and(|it| !it.progress.lost.is_empty())
    }

    /// Turns a frame into a gap, and lets go of its memory.
    pub(super) fn abandon(&mut self, cause: GapCause) {
        if let Some(flight) = self.flight() {
            self.content = Content::Mark(Mark::Gap(Gap::of(&flight.frame.head, cause)));
            self.label = Told::Due;
        }
    }

    /// Appends its label if that is due, or else a repair, or else fresh bytes.
    #[inline]
    pub(super) fn put(
        &mut self,
        (stream, number): (StreamId, u64),
        origin: Time,
        packet: &mut Packet,
    ) -> Result<(), NoRoom> {
        let sent = match &mut self.content {
            Content::Delivered => return Ok(()),
            &mut Content::Mark(mark) => {
                packet.put_whole(Frame::Stream(stream, Message::Mark { number, mark }))?;
                self.label = Told::Sent;
                Sent::Mark { number }
            }
            Content::Frame(flight) if self.label == Told::Due => {
                let (size, head) = (flight.frame.size, Head::new(&flight.frame.head, origin));
                packet.put_whole(Frame::Stream(stream, Message::Head { number, size, head }))?;
                self.label = Told::Sent;
                Sent::Head { number }
            }
            Content::Frame(flight) => {
                let Flight { frame, progress, .. } = &mut **flight;
                let wanted = progress.lost.first().cloned().unwrap_or(progress.sent..frame.size);
                let (size, offset) = (frame.size, wanted.start);
                let slice =
                    |bytes| Frame::Stream(stream, Message::Slice { number, size, offset, bytes });
                let bytes = offset..offset + packet.put_cut(frame.bytes(wanted), slice)?;
                progress.sent = progress.sent.max(bytes.end);
                progress.on_resent(bytes.clone());
                Sent::Slice { number, bytes }
            }
        };
        packet.cargo.push(Carried::Stream(stream, sent));
        Ok(())
    }

    /// Returns whether that made the frame whole.
    #[inline]
    pub(super) fn on_fate(&mut self, fate: Fate, sent: Sent) -> bool {
        let Content::Frame(flight) = &mut self.content else {
            if let Sent::Mark { .. } = sent {
                self.label.on_fate(fate);
            }
            return false;
        };
        flight.has_lost |= fate == Fate::Lost;
        match (sent, fate) {
            (Sent::Slice { bytes, .. }, Fate::Lost) => flight.progress.on_lost(bytes),
            (Sent::Slice { bytes, .. }, _) => flight.progress.on_arrived(bytes),
            _ => self.label.on_fate(fate),
        }
        let is_whole = self.label == Told::Arrived && flight.progress.arrived == flight.frame.size;
        if is_whole {
            self.content = Content::Delivered;
        }
        is_whole
    }
}
