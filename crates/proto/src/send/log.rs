//! A lane's reliable log, and the lossy units that wait in line with it.
//!
//! Entries stay entries until a packet has room for them, so that they can still expire or be
//! withdrawn. Then they become bytes of a stream, which is cut and repaired by offset.

use std::collections::VecDeque;
use std::ops::Range;

use super::packet::{NoRoom, Packet, Part};
use super::progress::Progress;
use crate::entry::{Entry, Op};
use crate::frame::Frame;
use crate::window::{Load, Window};
use crate::{LaneId, Payload, Time};

/// A queue that has run empty keeps at most this many bytes for reuse.
const SPARE_BYTES: usize = 2 << 10;
/// A larger event waits as an entry, so that the stream stays small enough to move cheaply.
const DIRECT_EVENT_BYTES: usize = 256;
/// How much of a payload is copied into the stream at a time.
const COPY_BYTES: usize = 4 << 10;

/// A barrier that the peer has not acknowledged, and the room that it holds.
#[derive(Debug)]
pub(super) struct Barrier {
    pub(super) window: Window,
    pub(super) load: Load,
    born: Time,
    /// Where it ends in the stream, once it is written.
    end: u64,
}

#[derive(Debug)]
pub(super) struct Log {
    lane: LaneId,
    queue: VecDeque<Entry>,
    /// How many entries have left the queue.
    dequeued: u64,
    barriers: VecDeque<Barrier>,
    barriers_written: u64,
    barriers_arrived: u64,
    stream: Vec<u8>,
    /// The offset of `stream[0]`.
    stream_start: u64,
    /// The payload of the entry last written, and how much of it `stream` has. A large one is
    /// copied only as it leaves, since many logs may share it.
    unfinished: Option<(Payload, usize)>,
    /// The birth of the entry last written.
    time: Time,
    pub(super) progress: Progress,
}

/// A point in a log: everything queued before it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Mark {
    entries: u64,
    barriers: u64,
}

impl Log {
    pub(super) fn new(lane: LaneId, origin: Time) -> Self {
        Self {
            lane,
            queue: VecDeque::new(),
            dequeued: 0,
            barriers: VecDeque::new(),
            barriers_written: 0,
            barriers_arrived: 0,
            stream: Vec::new(),
            stream_start: 0,
            unfinished: None,
            time: origin,
            progress: Progress::default(),
        }
    }

    /// How many barriers were ever queued. Floating values are tagged with this.
    pub(super) fn epoch(&self) -> u64 {
        self.barriers_arrived + self.barriers.len() as u64
    }

    pub(super) fn unacknowledged_barriers(&self) -> Range<u64> {
        self.barriers_arrived..self.epoch()
    }

    /// Queues a pinned value or a lossy unit, and returns its place.
    #[inline]
    pub(super) fn push(&mut self, entry: Entry) -> u64 {
        self.queue.push_back(entry);
        self.dequeued + self.queue.len() as u64 - 1
    }

    #[inline]
    pub(super) fn push_barrier(&mut self, entry: Entry, window: Window, load: Load) -> u64 {
        self.barriers.push_back(Barrier { window, load, born: entry.stamp.born, end: u64::MAX });
        self.push(entry)
    }

    /// Whether an event of this size can go by [`Log::write_event`].
    #[inline]
    pub(super) fn takes_directly(&self, bytes: usize) -> bool {
        self.unfinished.is_none() && self.queue.is_empty() && bytes <= DIRECT_EVENT_BYTES
    }

    /// An event can neither expire nor be withdrawn, so it need not wait as an entry.
    #[inline]
    pub(super) fn write_event(&mut self, born: Time, data: &[u8], window: Window, load: Load) {
        Entry::write_event(born, data, &mut self.time, &mut self.stream);
        self.barriers.push_back(Barrier { window, load, born, end: self.stream_end() });
        self.barriers_written += 1;
        self.dequeued += 1;
    }

    /// Empties the entry at `place` and makes it expire, unless it has left the queue.
    pub(super) fn withdraw(&mut self, place: u64) -> bool {
        let index = place.checked_sub(self.dequeued);
        let Some(entry) = index.and_then(|index| self.queue.get_mut(index as usize)) else {
            return false;
        };
        (entry.payload, entry.stamp.expires) = (Payload::EMPTY, entry.stamp.born);
        true
    }

    pub(super) fn mark(&self) -> Mark {
        Mark { entries: self.dequeued + self.queue.len() as u64, barriers: self.epoch() }
    }

    pub(super) fn has_passed(&self, mark: Mark) -> bool {
        self.dequeued >= mark.entries && self.barriers_arrived >= mark.barriers
    }

    /// The birth of the oldest message that is unsent or unacknowledged.
    pub(super) fn oldest(&self) -> Option<Time> {
        let barrier = self.barriers.iter().find(|barrier| barrier.load.count > 0);
        let lossy = self.queue.front().filter(|entry| entry.op == Op::Lossy);
        barrier.map(|it| it.born).into_iter().chain(lossy.map(|it| it.stamp.born)).min()
    }

    /// Whether the receiver could use a floating value that is sent now, without holding it back.
    pub(super) fn is_written(&self) -> bool {
        self.barriers_written == self.epoch()
    }

    pub(super) fn has_fresh(&self) -> bool {
        self.progress.sent < self.stream_end() || self.has_unwritten()
    }

    pub(super) fn has_lossy(&self) -> bool {
        !self.queue.is_empty() && !self.next_is_logged()
    }

    pub(super) fn put_fresh(&mut self, packet: &mut Packet) -> Result<(), NoRoom> {
        let wanted_end = self.progress.sent + packet.room() as u64;
        while self.stream_end() < wanted_end && self.has_unwritten() {
            match self.unfinished.take() {
                Some((payload, written)) => self.write_more(payload, written),
                None => self.write_next(packet.now),
            }
        }
        self.progress.sent = self.put(self.progress.sent..self.stream_end(), packet)?.end;
        Ok(())
    }

    pub(super) fn put_again(
        &mut self,
        bytes: Range<u64>,
        packet: &mut Packet,
    ) -> Result<(), NoRoom> {
        let resent = self.put(bytes, packet)?;
        self.progress.on_resent(resent);
        Ok(())
    }

    /// Sends the lossy unit that is next. If it has expired, it goes as an empty one.
    pub(super) fn put_lossy(&mut self, packet: &mut Packet) -> Result<(), NoRoom> {
        packet.put_float(self.lane, self.barriers_written, &self.queue[0])?;
        packet.carries(self.lane, Part::Lossy { bytes: self.queue[0].payload.len() });
        self.dequeue();
        Ok(())
    }

    /// Notes an acknowledgement, and hands each barrier that it completes to `release`.
    pub(super) fn on_arrived(&mut self, bytes: Range<u64>, mut release: impl FnMut(&Barrier)) {
        self.progress.on_arrived(bytes);
        let arrived = self.progress.arrived;
        while let Some(barrier) = self.barriers.front().filter(|barrier| barrier.end <= arrived) {
            release(barrier);
            self.barriers.pop_front();
            self.barriers_arrived += 1;
        }
        // Waiting until half is spent moves each byte at most once, on average.
        let spent = (arrived - self.stream_start) as usize;
        if spent * 2 >= self.stream.len() {
            self.stream.drain(..spent);
            self.stream_start = arrived;
        }
    }

    /// Whether [`Log::trim`] has memory to give back, once the log is empty.
    pub(super) fn has_surplus(&self) -> bool {
        self.stream.capacity() > SPARE_BYTES
            || self.queue.capacity() > SPARE_BYTES / size_of::<Entry>()
            || self.barriers.capacity() > SPARE_BYTES / size_of::<Barrier>()
    }

    pub(super) fn trim(&mut self) {
        if self.barriers.is_empty() {
            self.stream.shrink_to(SPARE_BYTES);
            self.queue.shrink_to(SPARE_BYTES / size_of::<Entry>());
            self.barriers.shrink_to(SPARE_BYTES / size_of::<Barrier>());
        }
    }

    #[inline]
    fn stream_end(&self) -> u64 {
        self.stream_start + self.stream.len() as u64
    }

    fn has_unwritten(&self) -> bool {
        self.unfinished.is_some() || self.next_is_logged()
    }

    fn next_is_logged(&self) -> bool {
        self.queue.front().is_some_and(|entry| entry.op != Op::Lossy)
    }

    fn dequeue(&mut self) {
        self.queue.pop_front();
        self.dequeued += 1;
    }

    fn write_next(&mut self, now: Time) {
        let entry = &self.queue[0];
        let payload = entry.write_head(now, &mut self.time, &mut self.stream);
        let end = self.stream_end() + payload.len() as u64;
        if payload.len() > COPY_BYTES {
            self.unfinished = Some((payload.clone(), 0));
        } else {
            self.stream.extend_from_slice(payload);
        }
        if entry.op.is_barrier() {
            let index = (self.barriers_written - self.barriers_arrived) as usize;
            self.barriers[index].end = end;
            self.barriers_written += 1;
        }
        self.dequeue();
    }

    fn write_more(&mut self, payload: Payload, written: usize) {
        let end = payload.len().min(written + COPY_BYTES);
        self.stream.extend_from_slice(&payload[written..end]);
        self.unfinished = (end < payload.len()).then_some((payload, end));
    }

    fn put(&self, wanted: Range<u64>, packet: &mut Packet) -> Result<Range<u64>, NoRoom> {
        let (lane, offset) = (self.lane, wanted.start);
        let index = |offset: u64| (offset - self.stream_start) as usize;
        let bytes = &self.stream[index(offset)..index(wanted.end)];
        let sent = packet.put_cut(bytes, |bytes| Frame::Log { lane, offset, bytes })?;
        packet.carries(lane, Part::Log(offset..offset + sent));
        Ok(offset..offset + sent)
    }
}
