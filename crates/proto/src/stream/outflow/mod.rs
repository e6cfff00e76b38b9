//! The sending end of one stream: takes frames, numbers them, and sees each to its end.

mod triage;

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use super::item::{Flight, Held, Item, Told};
use super::outlook::{Meter, Outlook};
use super::waiting::Waiting;
use super::wire::{Mark, Message, Reply};
use super::{Ending, FrameSource, Gap, GapCause, Next, Refusal, Sent, StreamId, Terms};
use crate::Time;
use crate::frame::Frame;
use crate::send::{Carried, NoRoom, Packet};
use crate::transit::Fate;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Supply {
    /// The source may have more.
    Flowing,
    Dry,
    /// It has ended, and the end has no number yet.
    Ending,
    Ended,
}

#[derive(Debug)]
pub(super) struct Outflow {
    id: StreamId,
    terms: Terms,
    source: Box<dyn FrameSource>,
    supply: Supply,
    offer: Told,
    /// The receiver's state, once it has accepted.
    reply: Option<Reply>,
    waiting: Waiting,
    /// A retraction that has no number yet.
    retraction: Option<u64>,
    /// From the oldest that is not settled. Only the newest can have bytes that were never sent.
    items: VecDeque<Item>,
    first_number: u64,
    /// The items whose label or repair waits to be sent.
    errands: BTreeSet<u64>,
    /// How many items still hold their frame, and how many may hold a buffer of the receiver's.
    flights: usize,
    buffers: usize,
    newest_independent: Option<u64>,
    /// The frame that is being sent took the turn of one that was given up.
    is_second_try: bool,
    /// The source's frames that were taken, and those of them that are settled.
    taken: u64,
    settled: u64,
    flush: Flush,
    /// When a frame may next have to be given up.
    pub(super) review_at: Time,
    /// How long the newest frame is valid.
    validity: Duration,
    pub(super) outlook: Outlook,
    pub(super) meter: Meter,
    /// The bytes that count against it when streams take turns.
    pub(super) served_bytes: u64,
}

#[derive(Clone, Copy, Debug, Default)]
struct Flush {
    /// It is complete when this much is settled.
    through: u64,
    /// How many frames that it covers may still be in the source.
    untaken: usize,
}

impl Outflow {
    pub(super) fn new(id: StreamId, terms: Terms, source: Box<dyn FrameSource>) -> Self {
        Self {
            id,
            terms,
            source,
            supply: Supply::Flowing,
            offer: Told::Due,
            reply: None,
            waiting: Waiting::default(),
            retraction: None,
            items: VecDeque::new(),
            first_number: 0,
            errands: BTreeSet::new(),
            flights: 0,
            buffers: 0,
            newest_independent: None,
            is_second_try: false,
            taken: 0,
            settled: 0,
            flush: Flush::default(),
            review_at: Time::NEVER,
            validity: Duration::MAX,
            outlook: Outlook::default(),
            meter: Meter::default(),
            served_bytes: 0,
        }
    }

    pub(super) fn on_source_news(&mut self, now: Time) {
        if self.supply == Supply::Dry {
            self.supply = Supply::Flowing;
        }
        match self.source.take_retraction() {
            Some(through) => self.retract(now, through),
            None => self.take_frames(now),
        }
    }

    /// Takes what the source has, as far as there is room. In a timed stream a new frame makes
    /// room for itself among those that wait.
    fn take_frames(&mut self, now: Time) {
        // The bound is for a producer that is faster than this loop.
        for _ in 0..self.terms.most_items() {
            let can_replace = !self.terms.is_lossless && self.waiting.frame_count() > 0;
            if self.supply != Supply::Flowing || !(self.held() < self.terms.window || can_replace) {
                break;
            }
            match self.source.next() {
                Some(Next::Frame(head, pieces)) => self.take_frame(now, Held::new(head, pieces)),
                Some(Next::Gap(gap)) => {
                    self.taken += gap.frames;
                    self.waiting.push_gap(gap);
                }
                Some(Next::End) => (self.supply, self.taken) = (Supply::Ending, self.taken + 1),
                None => self.supply = Supply::Dry,
            }
            if self.flush.untaken > 0 {
                self.flush.through = self.taken;
                self.flush.untaken =
                    if self.supply == Supply::Flowing { self.flush.untaken - 1 } else { 0 };
            }
        }
        self.pass_on_need();
    }

    fn take_frame(&mut self, now: Time, mut frame: Held) {
        self.taken += 1;
        if self.terms.is_lossless {
            frame.head.stamp.expires = Time::NEVER;
        } else {
            self.validity = frame.head.stamp.expires - frame.head.stamp.born;
            self.review_at = self.review_at.min(now);
        }
        if self.reply.is_some_and(|reply| frame.head.virtual_time < reply.skip_to) {
            return self.waiting.push_gap(Gap::of(&frame.head, GapCause::Skipped));
        }
        self.waiting.push_frame(frame);
        if self.held() > self.terms.window {
            self.waiting.drop_where(None, |at, _| (at == 0).then_some(GapCause::Overrun));
        }
    }

    fn held(&self) -> usize {
        self.flights + self.waiting.frame_count()
    }

    fn pass_on_need(&mut self) {
        if self.waiting.take_need_of_independent() {
            self.source.on_need_of_independent();
        }
    }

    fn next_number(&self) -> u64 {
        self.first_number + self.items.len() as u64
    }

    /// The frame that has bytes that were never sent.
    #[inline]
    pub(super) fn current(&self) -> Option<&Flight> {
        self.items.back()?.flight().filter(|flight| flight.unsent_bytes() > 0)
    }

    #[inline]
    fn can_number(&self) -> bool {
        self.reply.is_some()
            && self.items.len() < self.terms.most_items()
            && self.current().is_none()
    }

    #[inline]
    fn has_mark(&self) -> bool {
        let ends = self.supply == Supply::Ending && self.waiting.is_empty();
        (ends || self.retraction.is_some() || self.waiting.starts_with_gap()) && self.can_number()
    }

    /// Whether something small or lost waits, which goes before any stream's fresh bytes.
    #[inline]
    pub(super) fn has_errand(&self) -> bool {
        self.offer == Told::Due || !self.errands.is_empty() || self.has_mark()
    }

    /// The frame that could begin now.
    #[inline]
    pub(super) fn ready(&self) -> Option<&Held> {
        let frame = self.waiting.front_frame()?;
        let has_credit = !self.terms.is_lossless || self.next_number() < self.reply?.credit;
        (has_credit && self.buffers < self.terms.window && self.can_number()).then_some(frame)
    }

    #[inline]
    pub(super) fn has_work(&self) -> bool {
        self.current().is_some() || self.has_errand() || self.ready().is_some()
    }

    /// Numbers the frame that is best begun now, and the marks before it.
    pub(super) fn begin(&mut self, now: Time) {
        if !self.terms.is_lossless {
            self.waiting.catch_up(now, &self.outlook);
        }
        self.number_marks();
        self.is_second_try = false;
        if self.ready().is_some()
            && let Some(frame) = self.waiting.pop_frame()
        {
            if !frame.head.is_dependent {
                self.newest_independent = Some(self.next_number());
            }
            (self.flights, self.buffers) = (self.flights + 1, self.buffers + 1);
            self.number(Item::frame(frame));
        }
        self.take_frames(now);
    }

    fn number_marks(&mut self) {
        while self.has_mark() {
            let mark = match self.retraction.take() {
                Some(through) => Mark::Retract { through },
                None => self.waiting.pop_gap().map_or(Mark::End, Mark::Gap),
            };
            if mark == Mark::End {
                self.supply = Supply::Ended;
            }
            self.number(Item::mark(mark));
        }
    }

    fn number(&mut self, item: Item) {
        self.errands.insert(self.next_number());
        self.items.push_back(item);
    }

    /// Appends one errand, or else fresh bytes of the current frame.
    #[inline]
    pub(super) fn put(&mut self, origin: Time, packet: &mut Packet) -> Result<(), NoRoom> {
        if self.offer == Told::Due {
            packet.put_whole(Frame::Stream(self.id, Message::offer(&self.terms)))?;
            packet.cargo.push(Carried::Stream(self.id, Sent::Offer));
            self.offer = Told::Sent;
            return Ok(());
        }
        self.number_marks();
        let errand = self.errands.first().copied();
        let number = errand.unwrap_or_else(|| self.next_number() - 1);
        let (room, item) = (packet.room(), &mut self.items[(number - self.first_number) as usize]);
        item.put((self.id, number), origin, packet)?;
        if errand.is_some() && !item.has_errand() {
            self.errands.remove(&number);
        }
        self.meter.count(room - packet.room());
        self.served_bytes += (room - packet.room()) as u64;
        Ok(())
    }

    #[inline]
    pub(super) fn on_fate(&mut self, now: Time, fate: Fate, sent: Sent) {
        let (Sent::Head { number } | Sent::Mark { number } | Sent::Slice { number, .. }) = sent
        else {
            return self.offer.on_fate(fate);
        };
        let place = number.checked_sub(self.first_number);
        let Some(item) = place.and_then(|at| self.items.get_mut(at as usize)) else { return };
        let is_whole = item.on_fate(fate, sent);
        if item.has_errand() {
            self.errands.insert(number);
            if !self.terms.is_lossless {
                self.review_at = self.review_at.min(now);
            }
        } else if !self.errands.is_empty() {
            self.errands.remove(&number);
        }
        if item.is_settled() {
            self.flights -= usize::from(is_whole);
            self.forget_settled();
            self.on_source_news(now);
            if self.settled == self.taken {
                self.source.on_delivered();
            }
        }
    }

    fn forget_settled(&mut self) {
        while let Some(item) = self.items.front().filter(|item| item.is_settled()) {
            self.settled += item.weight();
            self.buffers -= usize::from(item.takes_buffer);
            self.first_number += 1;
            self.items.pop_front();
        }
    }

    pub(super) fn on_reply(&mut self, now: Time, reply: Reply) {
        self.offer = Told::Arrived;
        let known = self.reply.unwrap_or_default();
        self.reply = Some(Reply {
            credit: reply.credit.max(known.credit),
            skip_to: reply.skip_to.max(known.skip_to),
            needed_independent_at: reply.needed_independent_at.max(known.needed_independent_at),
        });
        if reply.skip_to > known.skip_to {
            self.source.on_skip(reply.skip_to);
            self.drop_frames(
                now,
                |frame| frame.head.virtual_time < reply.skip_to,
                GapCause::Skipped,
            );
        }
        let is_on_its_way = self.newest_independent >= Some(reply.needed_independent_at)
            || self.waiting.frames().any(|frame| !frame.head.is_dependent);
        if reply.needed_independent_at > known.needed_independent_at && !is_on_its_way {
            self.source.on_need_of_independent();
        }
    }

    fn retract(&mut self, now: Time, through: u64) {
        if self.supply != Supply::Ended {
            self.retraction = self.retraction.max(Some(through));
        }
        self.drop_frames(now, |frame| frame.head.virtual_time <= through, GapCause::Retracted);
    }

    pub(super) fn begin_flush(&mut self, now: Time) {
        self.flush.through = self.taken;
        if matches!(self.supply, Supply::Flowing | Supply::Dry) {
            // A source keeps at most a window of frames, each perhaps behind a gap.
            self.flush.untaken = self.terms.most_items();
            self.on_source_news(now);
        }
    }

    pub(super) fn is_flushed(&self) -> bool {
        self.flush.untaken == 0 && self.settled >= self.flush.through
    }

    /// Whether no frame waits or is on its way.
    pub(super) fn is_idle(&self) -> bool {
        let unsettled = self.taken - self.settled;
        self.supply != Supply::Flowing && unsettled <= u64::from(self.supply != Supply::Dry)
    }

    pub(super) fn is_complete(&self) -> bool {
        self.supply == Supply::Ended && self.items.is_empty()
    }

    /// Just before the end: the receiver had the items before `number`, though their
    /// acknowledgements may be lost.
    pub(super) fn settle_before(&mut self, number: u64) {
        let arrived = self.items.iter().zip(self.first_number..number);
        self.settled += arrived.map(|(item, _)| item.weight()).sum::<u64>();
    }

    /// Lets go of every frame, and then tells the source why.
    pub(super) fn end(self, ending: Ending) {
        // A receiver that has left, with every frame, has no use for the end mark.
        let has_left = matches!(ending, Ending::Refused(Refusal::ReaderLeft) | Ending::Closed(_));
        let is_delivered = has_left && self.is_idle();
        let Self { mut source, items, waiting, .. } = self;
        drop((items, waiting));
        if is_delivered {
            source.on_delivered();
        }
        source.on_end(ending);
    }
}
