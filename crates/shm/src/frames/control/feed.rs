//! The producer's end of a control area.
//!
//! It keeps its own record of every entry, so all that it reads from the reader is the cursor,
//! the holds and the wishes.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::entry::{self, Descriptor};
use super::gap::{Gap, GapCause, Gaps};
use super::{
    BROKEN_BEFORE, CURSOR, Control, Cursor, FAREWELL, Farewell, LEFT, READER_BELL, WANTED_FROM,
    WORD,
};
use crate::bell::Ringer;
use crate::queue::Corrupt;

/// A frame that the reader had not claimed when the producer last looked.
#[derive(Clone, Copy, Debug)]
pub struct Unread {
    /// Its virtual time.
    pub time: u64,
    /// When its validity ends.
    pub expires: i64,
    /// How many times it has been forwarded.
    pub hops: u8,
    buffer: u32,
}

#[derive(Clone, Copy)]
enum Sent {
    Frame(Unread),
    Gap(Gap),
}

/// Hands frames to one reader. Each buffer that is pushed comes back exactly once, through the
/// `free` of a later call.
pub struct Feed {
    control: Control,
    ringer: Ringer,
    /// As last seen.
    cursor: Cursor,
    /// The entries from the cursor on.
    sent: VecDeque<Sent>,
    /// How many of those are frames.
    waiting: usize,
    /// Frames that the reader has claimed and may hold: what a hold would say, and the buffer.
    claimed: Vec<(u64, u32)>,
    /// What the last summary said.
    summary: Gaps,
    /// A gap for which the ring had no room.
    unsent: Option<Gap>,
}

impl Feed {
    /// The producer's end of `control`.
    pub fn new(control: Control) -> Self {
        Self {
            ringer: control.ringer(READER_BELL),
            cursor: Cursor::default(),
            sent: VecDeque::new(),
            waiting: 0,
            claimed: Vec::new(),
            summary: Gaps::default(),
            unsent: None,
            control,
        }
    }

    /// Allocates now all that it can ever need.
    pub fn reserve(&mut self) {
        let shape = self.control.shape;
        self.sent.reserve_exact(shape.slots);
        self.claimed.reserve_exact(shape.frames + shape.holds);
    }

    /// How many frames waited at the last [`collect`](Self::collect), or were pushed since.
    #[inline]
    pub fn waiting(&self) -> usize {
        self.waiting
    }

    /// Whether the reader had taken every frame and gap at the last [`collect`](Self::collect).
    pub fn is_drained(&self) -> bool {
        self.sent.is_empty() && self.unsent.is_none() && self.cursor.summary().is_none()
    }

    /// How many frames the reader held at the last [`collect`](Self::collect).
    pub fn held(&self) -> usize {
        self.claimed.len()
    }

    /// Appends a frame. Fewer than the shape's frames must be waiting.
    #[inline(always)]
    pub fn push(&mut self, frame: &Descriptor, buffer: u32) {
        assert!(self.waiting < self.control.shape.frames);
        if self.unsent.is_some() {
            self.send_gap();
        }
        let Descriptor { time, expires, hops, .. } = *frame;
        self.append(
            &entry::frame_words(frame),
            Sent::Frame(Unread { time, expires, hops, buffer }),
        );
        self.waiting += 1;
    }

    /// Appends a gap. If many wait already, it is joined to the next, or sent with the next frame.
    pub fn push_gap(&mut self, gap: Gap) {
        self.unsent = Some(self.unsent.map_or(gap, |earlier| earlier.joined(gap)));
        if self.sent.len() - self.waiting < self.control.shape.frames {
            self.send_gap();
        }
    }

    #[cold]
    fn send_gap(&mut self) {
        if let Some(gap) = self.unsent.take() {
            self.append(&entry::gap_words(&gap), Sent::Gap(gap));
        }
    }

    #[inline(always)]
    fn append(&mut self, words: &[u64], sent: Sent) {
        let position = self.cursor.position() + self.sent.len() as u64;
        let slot = self.control.shape.slot(position);
        entry::write_words(&self.control.region, slot + WORD, words);
        // Release: pairs with `Claimer::read_entry`, and publishes the frame's bytes too.
        self.control.word(slot).store(position + 1, Release);
        self.sent.push_back(sent);
    }

    /// Call after any change. Wakes sleepers, and returns whether a watcher is to be told.
    #[inline(always)]
    #[must_use]
    pub fn ring(&mut self) -> bool {
        self.ringer.ring()
    }

    /// Frees the frames that the reader has finished with.
    #[inline]
    pub fn collect(&mut self, mut free: impl FnMut(u32)) -> Result<(), Corrupt> {
        // Acquire: pairs with `Claimer::advance`, so the holds named before it are seen.
        self.follow(Cursor(self.control.word(CURSOR).load(Acquire)))?;
        // Each hold is read once and keeps one frame, whatever the reader does meanwhile.
        let mut kept = 0;
        for hold in 0..self.control.shape.holds {
            if kept == self.claimed.len() {
                break;
            }
            // Acquire: pairs with `Holds::release`, so the reader is done before we write.
            let held = self.control.hold(hold).load(Acquire);
            if held != 0
                && let Some(found) = self.claimed[kept..].iter().position(|&(name, _)| name == held)
            {
                self.claimed.swap(kept, kept + found);
                kept += 1;
            }
        }
        self.claimed[kept..].iter().for_each(|&(_, buffer)| free(buffer));
        self.claimed.truncate(kept);
        Ok(())
    }

    /// Takes note of the reader's claims. A reader moves the cursor only forward, and clears its
    /// flags, so it can make a swap of ours fail only so many times.
    #[inline(always)]
    fn follow(&mut self, cursor: Cursor) -> Result<(), Corrupt> {
        if cursor == self.cursor {
            return Ok(());
        }
        let first = self.cursor.position();
        let count = cursor.position().wrapping_sub(first);
        if cursor != Cursor::at(cursor.position()) || count > self.sent.len() as u64 {
            return Err(Corrupt::Cursor);
        }
        for position in first..cursor.position() {
            if let Some(Sent::Frame(frame)) = self.sent.pop_front() {
                self.claimed.push((position + 1, frame.buffer));
                self.waiting -= 1;
            }
        }
        self.cursor = cursor;
        Ok(())
    }

    /// Takes back the oldest frames, for as long as `judge` gives a cause, in one atomic step. It
    /// is told each frame and how many wait from that on. Returns how many were taken.
    pub fn take_back(
        &mut self,
        judge: impl Fn(&Unread, usize) -> Option<GapCause>,
        mut free: impl FnMut(u32),
    ) -> Result<usize, Corrupt> {
        loop {
            self.collect(&mut free)?;
            let Some((entries, summary)) = self.summarise(&judge) else { return Ok(0) };
            let next = self.cursor.after_taking_back(self.cursor.position() + entries as u64);
            entry::write_summary(&self.control.region, next.summary_place(), &summary);
            // Pairs with `Claimer::advance`, in both directions.
            match self.control.word(CURSOR).compare_exchange(self.cursor.0, next.0, AcqRel, Acquire)
            {
                Ok(_) => {
                    (self.cursor, self.summary) = (next, summary);
                    return Ok(self.forget(entries, free));
                }
                Err(moved) => self.follow(Cursor(moved))?,
            }
        }
    }

    /// How many entries `judge` takes, if any, and all that the reader would then have to be told.
    fn summarise(
        &self,
        judge: impl Fn(&Unread, usize) -> Option<GapCause>,
    ) -> Option<(usize, Gaps)> {
        let (mut entries, mut waiting) = (0, self.waiting);
        let mut summary = None;
        for sent in &self.sent {
            let gap = match sent {
                Sent::Gap(gap) => *gap,
                Sent::Frame(frame) => {
                    let Some(cause) = judge(frame, waiting) else { break };
                    waiting -= 1;
                    Gap::at(frame.time, cause)
                }
            };
            summary.get_or_insert_with(|| self.untold()).push(gap);
            entries += 1;
        }
        summary.filter(|_| waiting < self.waiting).map(|summary| (entries, summary))
    }

    fn untold(&self) -> Gaps {
        if self.cursor.summary().is_some() { self.summary.clone() } else { Gaps::default() }
    }

    /// Frees the frames among the oldest `entries`, and returns how many they were.
    fn forget(&mut self, entries: usize, mut free: impl FnMut(u32)) -> usize {
        let before = self.waiting;
        for sent in self.sent.drain(..entries) {
            if let Sent::Frame(frame) = sent {
                free(frame.buffer);
                self.waiting -= 1;
            }
        }
        before - self.waiting
    }

    /// Frees every frame, held or not: the reader is gone, or cannot be trusted.
    pub fn abandon(&mut self, mut free: impl FnMut(u32)) {
        self.forget(self.sent.len(), &mut free);
        self.claimed.drain(..).for_each(|(_, buffer)| free(buffer));
    }

    /// Tells the reader that nothing more will come. Nothing may be pushed afterwards.
    pub fn finish(&mut self, farewell: Farewell) {
        self.send_gap();
        // Release: pairs with `Claimer::farewell`.
        self.control.word(FAREWELL).store(farewell as u64, Release);
    }

    /// Whether the reader will claim no more. It may still hold frames.
    #[inline]
    pub fn reader_has_left(&self) -> bool {
        // Acquire: pairs with `Claimer::leave`.
        self.control.word(LEFT).load(Acquire) != 0
    }

    /// The virtual time that the reader has skipped to.
    #[inline]
    pub fn wanted_from(&self) -> u64 {
        self.control.word(WANTED_FROM).load(Relaxed)
    }

    /// The latest virtual time after which the reader has asked for an independent frame.
    #[inline]
    pub fn broken_at(&self) -> Option<u64> {
        self.control.word(BROKEN_BEFORE).load(Relaxed).checked_sub(1)
    }
}
