//! One lane at the receiver: puts its log and its floating entries in order, into the inbox.

use std::collections::BTreeMap;

use super::held::Held;
use super::inbox::Inbox;
use super::reassembly::Reassembly;
use super::tombstones::Tombstones;
use crate::entry::{Entry, Op};
use crate::frame::Whole;
use crate::window::{Load, Window, pinned_bytes};
use crate::wire::Malformed;
use crate::{Key, KeyMap, Kind, LaneId, MAX_NAME_BYTES, Record, Time};

/// What a lane, a key or a transfer costs to keep, roughly.
const LANE_BYTES: usize = 512;
const KEY_BYTES: usize = 128;
/// A note may exceed the limit on messages by this much.
const NOTE_HEADER_BYTES: usize = 64;
const TOO_LARGE: Malformed = Malformed("a message is larger than the limits allow");

/// Where a lane's results go.
#[derive(Debug, Default)]
pub(super) struct Outputs {
    pub(super) inbox: Inbox,
    pub(super) tombstones: Tombstones,
    /// The largest message that the reader has agreed to take.
    pub(super) message_bytes: usize,
    /// The sum of the keys' newest values, which a reader that mirrors them has to keep.
    pub(super) state_bytes: usize,
}

impl Outputs {
    fn check_size(&self, lane: LaneId, entry: &Entry) -> Result<(), Malformed> {
        let header = if lane == LaneId::NOTES { NOTE_HEADER_BYTES } else { 0 };
        match entry.payload.len().saturating_sub(header) <= self.message_bytes {
            true => Ok(()),
            false => Err(TOO_LARGE),
        }
    }

    /// Refuses an entry that is still arriving, once it is known to have at least `bytes`.
    fn check_unfinished(&self, bytes: u64) -> Result<(), Malformed> {
        const MOST_OVERHEAD: usize = Entry::MOST_HEADER_BYTES + MAX_NAME_BYTES + NOTE_HEADER_BYTES;
        let most = self.message_bytes.saturating_add(MOST_OVERHEAD);
        if bytes <= most as u64 { Ok(()) } else { Err(TOO_LARGE) }
    }
}

/// What is known of a key.
#[derive(Debug, Default)]
struct Known {
    version: u64,
    has_value: bool,
    /// The size of that value.
    bytes: u32,
    /// The place in the inbox of its newest record.
    place: u64,
    /// Whether the reader has a value for it just before that record.
    had_value: bool,
}

#[derive(Debug)]
pub(super) struct Lane {
    id: LaneId,
    /// `None` until the log has said.
    number: Option<u32>,
    /// How many barriers the log has passed.
    epoch: u64,
    log: Reassembly,
    log_time: Time,
    held: Held,
    transfers: BTreeMap<u64, (u64, Reassembly)>,
    oldest_transfer: u64,
    transfer_bytes: usize,
    keys: KeyMap<Known>,
    /// The place in the inbox of the last barrier. Values before it can no longer be replaced.
    barrier: u64,
    /// The waiting values after that barrier, which the next one will pin.
    loose_bytes: usize,
    pub(super) is_closed: bool,
}

impl Lane {
    pub(super) fn new(id: LaneId) -> Self {
        Self {
            id,
            number: (id == LaneId::DEFAULT).then_some(0),
            epoch: 0,
            log: Reassembly::default(),
            log_time: Time::ZERO,
            held: Held::default(),
            transfers: BTreeMap::new(),
            oldest_transfer: 0,
            transfer_bytes: 0,
            keys: KeyMap::default(),
            barrier: 0,
            loose_bytes: 0,
            is_closed: false,
        }
    }

    /// The memory that it holds outside the inbox.
    pub(super) fn weight(&self) -> usize {
        let bookkeeping =
            LANE_BYTES + (self.keys.values().len() + self.transfers.len()) * KEY_BYTES;
        bookkeeping + self.log.weight() + self.held.weight + self.transfer_bytes
    }

    pub(super) fn on_log(
        &mut self,
        offset: u64,
        bytes: &[u8],
        out: &mut Outputs,
    ) -> Result<(), Malformed> {
        self.log.insert(offset, bytes)?;
        self.pass_plain_events(out);
        while !self.is_closed
            && let Some(entry) = self.log.next_entry(&mut self.log_time)?
        {
            out.check_size(self.id, &entry)?;
            match entry.op {
                Op::State | Op::Removal => self.apply(entry, out)?,
                Op::Lossy => return Err(Malformed("a lossy unit is in a log")),
                _ => self.pass_barrier(entry, out)?,
            }
        }
        out.check_unfinished(self.log.unparsed_bytes() as u64)
    }

    /// An entry of a past epoch is dropped: if it was a value, the log has pinned it or a newer one.
    pub(super) fn on_float(
        &mut self,
        epoch: u64,
        entry: Entry,
        out: &mut Outputs,
    ) -> Result<(), Malformed> {
        if entry.op.is_barrier() {
            return Err(Malformed("an entry floats that belongs in a log"));
        }
        out.check_size(self.id, &entry)?;
        if epoch == self.epoch {
            self.apply(entry, out)?;
        } else if epoch > self.epoch {
            if entry.op == Op::Lossy {
                out.inbox.held[Window::of(self.id).index()] += Load::one(entry.payload.len());
            }
            self.held.insert(epoch, entry);
        }
        Ok(())
    }

    pub(super) fn on_piece(
        &mut self,
        of: Whole,
        offset: u64,
        bytes: &[u8],
        out: &mut Outputs,
    ) -> Result<(), Malformed> {
        out.check_unfinished(of.bytes)?;
        self.oldest_transfer = self.oldest_transfer.max(of.oldest_transfer);
        self.drop_dead_transfers();
        if of.transfer < self.oldest_transfer || of.epoch < self.epoch {
            return Ok(());
        }
        let (_, whole) =
            self.transfers.entry(of.transfer).or_insert((of.epoch, Reassembly::default()));
        self.transfer_bytes -= whole.weight();
        whole.insert(offset, bytes)?;
        if whole.end() < of.bytes {
            self.transfer_bytes += whole.weight();
            return Ok(());
        }
        let mut origin = Time::ZERO;
        let entry = whole.next_entry(&mut origin)?;
        self.transfers.remove(&of.transfer);
        let entry = entry.filter(|entry| entry.op.is_value());
        self.on_float(of.epoch, entry.ok_or(Malformed("pieces make up no value"))?, out)
    }

    /// The reader has taken the value at `place`.
    #[inline]
    pub(super) fn on_taken(&mut self, place: u64, record: &Record) {
        if place > self.barrier {
            self.loose_bytes -= pinned_bytes(&record.key, record.payload.len());
        }
    }

    /// The sum of its keys' newest values.
    pub(super) fn state_bytes(&self) -> usize {
        self.keys.values().map(|known| known.bytes as usize).sum()
    }

    /// Forgets a removed key, unless it has been written since.
    pub(super) fn forget(&mut self, key: &Key, version: u64) {
        if self.keys.get(key).is_some_and(|known| known.version == version) {
            self.keys.remove(key);
        }
    }

    /// A short cut past [`Lane::pass_barrier`], for a flood of events that release nothing.
    fn pass_plain_events(&mut self, out: &mut Outputs) {
        let is_plain =
            self.held.is_empty() && self.transfers.is_empty() && self.id != LaneId::NOTES;
        let Some(number) = self.number.filter(|_| is_plain) else { return };
        self.log.take_events(&mut self.log_time, out.message_bytes, |born, data| {
            let charge = data.len() + std::mem::take(&mut self.loose_bytes);
            self.barrier = out.inbox.push_event((self.id, number), born, data, charge);
            self.epoch += 1;
        });
    }

    #[inline]
    fn pass_barrier(&mut self, entry: Entry, out: &mut Outputs) -> Result<(), Malformed> {
        match entry.op {
            Op::Event if self.id == LaneId::NOTES => {
                out.inbox.push_note(entry.stamp.born, entry.payload);
            }
            Op::Open => {
                let number = entry.key.as_integer().and_then(|number| number.try_into().ok());
                let number = number.filter(|_| self.number.is_none() && self.id != LaneId::NOTES);
                let number =
                    number.ok_or(Malformed("a lane opens twice, or has no such number"))?;
                self.number = Some(number);
                out.inbox.on_open(self.id, number);
            }
            op => {
                let charge = entry.payload.len() + std::mem::take(&mut self.loose_bytes);
                self.barrier = out.inbox.push(self.id, self.record(entry)?, charge);
                self.is_closed = op == Op::Close;
            }
        }
        self.epoch += 1;
        self.drop_dead_transfers();
        if self.is_closed && !self.held.is_empty() {
            return Err(Malformed("entries float after their lane's close"));
        }
        for entry in self.held.take(self.epoch) {
            if entry.op == Op::Lossy {
                out.inbox.held[Window::of(self.id).index()] -= Load::one(entry.payload.len());
            }
            self.apply(entry, out)?;
        }
        Ok(())
    }

    fn apply(&mut self, entry: Entry, out: &mut Outputs) -> Result<(), Malformed> {
        let (version, earlier_writes) = (entry.version, entry.earlier_writes);
        let mut record = self.record(entry)?;
        if record.kind == Kind::Lossy {
            let charge = record.payload.len();
            out.inbox.push(self.id, record, charge);
            return Ok(());
        }
        let known = self.keys.get_or_insert(&record.key, Known::default());
        if version <= known.version {
            return Ok(());
        }
        let skipped = (known.version > 0).then(|| version - known.version - 1);
        record.replaced = skipped.into_iter().chain(earlier_writes).min().unwrap_or(0);
        let is_removal = record.kind == Kind::Removal;
        if is_removal {
            out.tombstones.push(self.id, record.key.clone(), version);
        }

        let waiting = (known.place > self.barrier).then(|| out.inbox.get(self.id, known.place));
        let waiting = waiting.flatten().map(|old| (old.replaced, old.payload.len()));
        if let Some((replaced, bytes)) = waiting {
            record.replaced = record.replaced.saturating_add(replaced).saturating_add(1);
            self.loose_bytes -= pinned_bytes(&record.key, bytes);
        } else {
            known.had_value = known.has_value;
        }
        (known.version, known.has_value) = (version, !is_removal);
        let bytes = if is_removal { 0 } else { record.payload.len() as u32 };
        out.state_bytes += bytes as usize;
        out.state_bytes -= std::mem::replace(&mut known.bytes, bytes) as usize;

        // A reader that never saw the key need not hear of its removal.
        let record = (known.had_value || !is_removal).then_some(record);
        self.loose_bytes += record.as_ref().map_or(0, |it| pinned_bytes(&it.key, it.payload.len()));
        if waiting.is_some() {
            out.inbox.replace(self.id, known.place, record);
        } else if let Some(record) = record {
            known.place = out.inbox.push(self.id, record, 0);
        }
        Ok(())
    }

    #[inline]
    fn record(&self, entry: Entry) -> Result<Record, Malformed> {
        let kind = match entry.op {
            Op::State => Kind::State,
            Op::Removal => Kind::Removal,
            Op::Event => Kind::Event,
            Op::Command => Kind::Command,
            Op::Lossy => Kind::Lossy,
            Op::Mark => Kind::Mark,
            Op::Open | Op::Close => Kind::LaneClosed,
        };
        let lane = self.number.ok_or(Malformed("a lane is used before it opens"))?;
        let Entry { key, stamp, payload, .. } = entry;
        Ok(Record { kind, lane, priority: self.id.priority(), key, stamp, replaced: 0, payload })
    }

    /// Transfers begin in order, so their epochs never fall, and the dead ones are the first.
    #[inline]
    fn drop_dead_transfers(&mut self) {
        while let Some(first) = self.transfers.first_entry()
            && (*first.key() < self.oldest_transfer || first.get().0 < self.epoch)
        {
            self.transfer_bytes -= first.remove().1.weight();
        }
    }
}
