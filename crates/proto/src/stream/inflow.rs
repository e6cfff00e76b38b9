//! The receiving end of one stream: puts slices in their buffers, and releases items in order.

use std::collections::BTreeMap;

use super::wire::{Mark, Message, Reply};
use super::{Ending, FrameHead, FrameSink, Gap, GapCause, Terms};
use crate::Time;
use crate::send::Progress;
use crate::transit::PeerClock;

/// A frame may arrive in one separate run for so many bytes, and a few more. No sender cuts finer.
const BYTES_A_RUN: u64 = 32;
const SPARE_RUNS: u64 = 1024;

/// The sender broke the stream's rules, in this way. Only that stream ends.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fault(pub(super) &'static str);

#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "nearly every arrival is a frame")]
enum Arrival {
    Frame(Box<Assembly>),
    Mark(Mark),
}

#[derive(Debug)]
struct Assembly {
    size: u64,
    head: Option<FrameHead>,
    progress: Progress,
    /// Without one its bytes are only counted, and it becomes a gap.
    has_buffer: bool,
}

impl Assembly {
    fn is_whole(&self) -> bool {
        self.head.is_some() && self.progress.arrived == self.size
    }
}

#[derive(Debug)]
pub(super) struct Inflow {
    terms: Terms,
    sink: Box<dyn FrameSink>,
    /// How many items were released, which is the number of the next.
    pub(super) released: u64,
    arrivals: BTreeMap<u64, Arrival>,
    buffers: usize,
    /// The virtual time of the last frame that was released, or was in a gap.
    latest: Option<u64>,
    pub(super) reply: Reply,
    pub(super) has_ended: bool,
}

impl Inflow {
    pub(super) fn new(terms: Terms, sink: Box<dyn FrameSink>) -> Self {
        let (arrivals, reply) = (BTreeMap::new(), Reply::default());
        Self {
            terms,
            sink,
            released: 0,
            arrivals,
            buffers: 0,
            latest: None,
            reply,
            has_ended: false,
        }
    }

    /// Takes in a head, a slice or a mark, and returns whether items were released.
    #[inline]
    pub(super) fn receive(
        &mut self,
        now: Time,
        clock: PeerClock,
        message: Message,
    ) -> Result<bool, Fault> {
        let is_ready = match message {
            Message::Slice { number, size, offset, bytes } => {
                self.on_slice(number, size, offset, bytes)?
            }
            Message::Head { number, size, head } => {
                self.assembly(number, size)?.is_some_and(|it| {
                    it.head = Some(head.to_owned());
                    it.is_whole()
                })
            }
            Message::Mark { number, mark } => self.on_mark(number, mark)?,
            Message::Offer { .. } | Message::Reply(_) | Message::Refusal { .. } => false,
        };
        let released = self.released;
        if is_ready {
            self.release(now, clock)?;
        }
        Ok(self.released > released)
    }

    #[inline]
    fn on_slice(
        &mut self,
        number: u64,
        size: u64,
        offset: u64,
        bytes: &[u8],
    ) -> Result<bool, Fault> {
        let end = offset.checked_add(bytes.len() as u64).filter(|&end| offset < end && end <= size);
        let end = end.ok_or(Fault("a slice lies outside its frame"))?;
        let Some(assembly) = self.assembly(number, size)? else { return Ok(false) };
        assembly.progress.on_arrived(offset..end);
        if assembly.progress.runs_ahead() as u64 > size / BYTES_A_RUN + SPARE_RUNS {
            return Err(Fault("a frame came in too many scraps"));
        }
        let is_whole = assembly.is_whole();
        if assembly.has_buffer {
            self.sink.write(number, offset as usize, bytes);
        }
        Ok(is_whole)
    }

    /// The frame of this number, unless it is released or given up. Its first sign borrows a buffer.
    #[inline]
    fn assembly(&mut self, number: u64, size: u64) -> Result<Option<&mut Assembly>, Fault> {
        if !self.is_expected(number)? {
            return Ok(None);
        }
        if size > self.terms.frame_bytes as u64 {
            return Err(Fault("a frame is larger than its stream allows"));
        }
        let arrival = self.arrivals.entry(number).or_insert_with(|| {
            let has_buffer =
                self.buffers < self.terms.window && self.sink.borrow(number, size as usize);
            self.buffers += usize::from(has_buffer);
            let progress = Progress::default();
            Arrival::Frame(Box::new(Assembly { size, head: None, progress, has_buffer }))
        });
        match arrival {
            Arrival::Frame(assembly) if assembly.size != size => {
                Err(Fault("a frame changed its size"))
            }
            Arrival::Frame(assembly) if self.terms.is_lossless && !assembly.has_buffer => {
                Err(Fault("a lossless frame found no buffer"))
            }
            Arrival::Frame(assembly) => Ok(Some(assembly)),
            Arrival::Mark(_) => Ok(None),
        }
    }

    /// A gap takes the place of the frame of its number, unless that is whole after all.
    fn on_mark(&mut self, number: u64, mark: Mark) -> Result<bool, Fault> {
        if !self.is_expected(number)? {
            return Ok(false);
        }
        match self.arrivals.get(&number) {
            Some(Arrival::Frame(assembly)) if assembly.is_whole() => return Ok(false),
            Some(Arrival::Frame(assembly)) if assembly.has_buffer => {
                self.sink.give_back(number);
                self.buffers -= 1;
            }
            _ => {}
        }
        self.arrivals.insert(number, Arrival::Mark(mark));
        Ok(true)
    }

    #[inline]
    fn is_expected(&self, number: u64) -> Result<bool, Fault> {
        match number.checked_sub(self.released) {
            Some(ahead) if ahead >= self.terms.most_items() as u64 => {
                Err(Fault("more frames are on their way than the stream allows"))
            }
            ahead => Ok(ahead.is_some()),
        }
    }

    fn release(&mut self, now: Time, clock: PeerClock) -> Result<(), Fault> {
        while let Some(next) = self.arrivals.first_entry().filter(|it| *it.key() == self.released) {
            if self.has_ended || matches!(next.get(), Arrival::Frame(it) if !it.is_whole()) {
                break;
            }
            match next.remove() {
                Arrival::Frame(assembly) => self.release_frame(now, clock, *assembly)?,
                Arrival::Mark(Mark::Gap(gap)) => self.release_gap(gap)?,
                Arrival::Mark(Mark::Retract { through }) => self.sink.retract(through),
                Arrival::Mark(Mark::End) => self.has_ended = true,
            }
            self.released += 1;
        }
        Ok(())
    }

    fn release_frame(&mut self, now: Time, clock: PeerClock, whole: Assembly) -> Result<(), Fault> {
        let mut head = whole.head.expect("a whole frame has its head");
        if !whole.has_buffer {
            return self.release_gap(Gap::of(&head, GapCause::Overrun));
        }
        self.move_on(head.virtual_time, head.virtual_time)?;
        head.stamp.born = clock.to_local(head.stamp.born).min(now);
        head.stamp.expires = clock.earliest(head.stamp.expires);
        self.buffers -= 1;
        self.sink.publish(self.released, head);
        Ok(())
    }

    fn release_gap(&mut self, gap: Gap) -> Result<(), Fault> {
        self.move_on(gap.first, gap.last)?;
        self.sink.publish_gap(gap);
        Ok(())
    }

    fn move_on(&mut self, first: u64, last: u64) -> Result<(), Fault> {
        if Some(first) <= self.latest || last < first {
            return Err(Fault("a frame's virtual time goes back"));
        }
        self.latest = Some(last);
        Ok(())
    }

    /// Brings the reply up to date with the reader's wishes. False if the reader has left.
    pub(super) fn hear_reader(&mut self) -> bool {
        let wishes = self.sink.wishes();
        let reply = &mut self.reply;
        if self.terms.is_lossless {
            let room = self.buffers.saturating_add(wishes.free_buffers) as u64;
            reply.credit = reply.credit.max(self.released.saturating_add(room));
        }
        reply.skip_to = reply.skip_to.max(wishes.skip_to);
        if wishes.needs_independent {
            reply.needed_independent_at = self.released;
        }
        !wishes.has_left
    }

    pub(super) fn end(mut self, ending: Ending) {
        self.sink.on_end(ending);
    }
}
