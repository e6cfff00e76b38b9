//! A tab's files. They pass through with no copy on disk: the other member's window reaches to
//! the tab, and the checksum is computed here, since browsers cannot hash a stream.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use super::fault::Fault;
use super::framing::Batch;
use super::messages::{FileNews, MAX_NUMBER, Notice};
use crate::Member;
use crate::name::Name;
use crate::parcel::{Checksum, MAX_TRANSFERS, PROBE_INTERVAL, Parcel, Part, REPORT_BYTES};
use crate::parcel::{WINDOW_BYTES, check_file_name, check_offer, no_such_transfer};
use crate::wire::Bytes;

/// But for a file's last. A window of smaller ones would take many times its size.
const MIN_CHUNK_BYTES: u64 = 1 << 10;

pub(super) struct Files {
    me: Name,
    open: BTreeMap<u64, Open>,
    parcels: Vec<Parcel>,
    news: Vec<FileNews>,
    probed: Instant,
    /// Incoming files take turns. This one had the last.
    served: u64,
}

struct Open {
    news: FileNews,
    member: Name,
    /// The bytes that have reached the gateway, and their checksum.
    arrived: u64,
    checksum: Checksum,
    /// Of an incoming file, what the tab has yet to be sent.
    chunks: VecDeque<Bytes>,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Offered,
    Moving,
    /// An incoming file's checksum has been found right.
    Checked,
    /// Its receiver has been told of its end, and is to confirm it.
    Whole,
}

impl Files {
    pub(super) fn new(member: &Member) -> Self {
        member.swap_parcels(Vec::new());
        let me = Name::of_member(member.name()).expect("the member has checked its name");
        let (open, parcels, news) = Default::default();
        Self { me, open, parcels, news, probed: Instant::now(), served: 0 }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.open.is_empty()
    }

    pub(super) fn offer(
        &mut self,
        member: &Member,
        id: u64,
        to: &str,
        name: String,
        size: u64,
    ) -> Result<(), Fault> {
        let to = check_offer(&self.me, to, &name, self.count(false))?;
        if self.open.contains_key(&id) {
            return Err(Fault::garbled("a file's id is used twice"));
        }
        self.open.insert(id, Open::new(id, to, false, name.clone(), size));
        self.send(id, Part::Offer { name, size });
        self.exchange(member);
        Ok(())
    }

    pub(super) fn accept(&mut self, member: &Member, id: u64) -> Result<(), Fault> {
        self.find(id, true, Stage::Offered)?.set_moving();
        self.send(id, Part::Received { bytes: 0 });
        self.exchange(member);
        Ok(())
    }

    pub(super) fn cancel(&mut self, member: &Member, id: u64) -> Result<(), Fault> {
        self.open.get(&id).ok_or_else(|| no_such_transfer(id))?;
        self.abort(id, format!("{} cancelled it", self.me));
        self.exchange(member);
        Ok(())
    }

    /// Takes the next chunk of an outgoing file.
    pub(super) fn pass_on(&mut self, member: &Member, id: u64, data: &[u8]) -> Result<(), Fault> {
        let open = self.find(id, false, Stage::Moving)?;
        let offset = open.arrived;
        if !open.take_chunk(data) {
            return Err(Fault::garbled("a piece of a file does not fit"));
        }
        self.send(id, Part::Chunk { offset, data: data.into() });
        self.finish_if_sent(id);
        self.exchange(member);
        Ok(())
    }

    /// The tab has all of an incoming file.
    pub(super) fn confirm(&mut self, member: &Member, id: u64) -> Result<(), Fault> {
        self.find(id, true, Stage::Whole)?;
        self.send(id, Part::Stored);
        self.end(id, None);
        self.exchange(member);
        Ok(())
    }

    pub(super) fn fail_all(&mut self, why: &str) {
        self.ids().into_iter().for_each(|id| self.end(id, Some(why.into())));
    }

    /// Adds the news to a batch of updates, and one chunk at most, so that no move waits for long.
    pub(super) fn tend(&mut self, member: &Member, out: &mut Batch) {
        if self.probed.elapsed() >= PROBE_INTERVAL {
            self.probed = Instant::now();
            self.ids().into_iter().for_each(|id| self.send(id, Part::Probe));
        }
        self.exchange(member);
        self.news.drain(..).for_each(|news| out.push(&Notice::File(&news), &[]));

        let in_turn = self.open.range(self.served.saturating_add(1)..).chain(&self.open);
        let mut due = in_turn.filter(|(_, it)| !it.chunks.is_empty() || it.stage == Stage::Checked);
        if let Some((&id, _)) = due.next() {
            self.served = id;
            let report = self.open.get_mut(&id).and_then(|open| open.deliver(out));
            report.into_iter().for_each(|report| self.send(id, report));
            self.exchange(member);
        }
    }

    fn exchange(&mut self, member: &Member) {
        loop {
            let arrived = member.swap_parcels(std::mem::take(&mut self.parcels));
            arrived.into_iter().for_each(|parcel| self.take(parcel));
            if self.parcels.is_empty() {
                return;
            }
        }
    }

    fn take(&mut self, parcel: Parcel) {
        let id = parcel.transfer;
        let refused = match (self.open.get(&id), &parcel.part) {
            (Some(open), _) if open.member == parcel.from => return self.advance(id, parcel.part),
            (None, Part::Offer { .. }) if self.count(true) >= MAX_TRANSFERS => {
                "that member has too many offers; try later"
            }
            (None, Part::Offer { name, size })
                if check_file_name(name).is_ok() && id.max(*size) <= MAX_NUMBER =>
            {
                let open = Open::new(id, parcel.from.clone(), true, name.clone(), *size);
                self.news.push(open.news.clone());
                self.open.insert(id, open);
                return;
            }
            (_, Part::Chunk { .. } | Part::Received { .. }) => return,
            _ => "the other member has given it up",
        };
        self.parcels.extend(parcel.bounce(refused));
    }

    fn advance(&mut self, id: u64, part: Part) {
        let Some(open) = self.open.get_mut(&id) else { return };
        let problem = match (open.news.is_incoming, open.stage, part) {
            (_, _, Part::Probe) => return,
            (_, _, Part::Abort { why }) => return self.end(id, Some(why)),
            (false, _, Part::Received { bytes }) => {
                open.set_moving();
                open.news.received = bytes.min(open.arrived);
                self.news.push(open.news.clone());
                return self.finish_if_sent(id);
            }
            (false, Stage::Whole, Part::Stored) => return self.end(id, None),
            (true, Stage::Moving, Part::Chunk { offset, data })
                if offset == open.arrived && open.take_chunk(&data) =>
            {
                return open.chunks.push_back(data);
            }
            (true, Stage::Moving, Part::End { sha256 }) if open.arrived == open.news.size => {
                if sha256 == open.checksum.value() {
                    open.stage = Stage::Checked;
                    return;
                }
                "its checksum is wrong"
            }
            _ => "a piece was lost with a link; send it again",
        };
        self.abort(id, format!("it failed at {}: {problem}", self.me));
    }

    fn finish_if_sent(&mut self, id: u64) {
        if let Ok(open) = self.find(id, false, Stage::Moving)
            && open.arrived == open.news.size
        {
            open.stage = Stage::Whole;
            let sha256 = open.checksum.value();
            self.send(id, Part::End { sha256 });
        }
    }

    fn find(&mut self, id: u64, is_incoming: bool, stage: Stage) -> Result<&mut Open, Fault> {
        let fits = |open: &&mut Open| (open.news.is_incoming, open.stage) == (is_incoming, stage);
        self.open.get_mut(&id).filter(fits).ok_or_else(|| no_such_transfer(id).into())
    }

    fn ids(&self) -> Vec<u64> {
        self.open.keys().copied().collect()
    }

    fn count(&self, is_incoming: bool) -> usize {
        self.open.values().filter(|open| open.news.is_incoming == is_incoming).count()
    }

    fn send(&mut self, transfer: u64, part: Part) {
        if let Some(Open { member, .. }) = self.open.get(&transfer) {
            self.parcels.push(Parcel { from: self.me.clone(), to: member.clone(), transfer, part });
        }
    }

    fn abort(&mut self, id: u64, why: String) {
        self.send(id, Part::Abort { why: why.clone() });
        self.end(id, Some(why));
    }

    /// With no reason, it has succeeded.
    fn end(&mut self, id: u64, reason: Option<String>) {
        let Some(open) = self.open.remove(&id) else { return };
        let sha256 = Some(open.checksum.value().map(|byte| format!("{byte:02x}")).concat());
        self.news.push(match reason {
            None => FileNews { state: "done", received: open.news.size, sha256, ..open.news },
            reason => FileNews { state: "failed", reason, ..open.news },
        });
    }
}

impl Open {
    fn new(id: u64, member: Name, is_incoming: bool, name: String, size: u64) -> Self {
        let news = FileNews {
            id,
            member: member.to_string(),
            is_incoming,
            name,
            size,
            received: 0,
            state: "offered",
            sha256: None,
            reason: None,
        };
        let checksum = Checksum::new();
        Self { news, member, arrived: 0, checksum, chunks: VecDeque::new(), stage: Stage::Offered }
    }

    fn set_moving(&mut self) {
        if self.stage == Stage::Offered {
            (self.stage, self.news.state) = (Stage::Moving, "moving");
        }
    }

    /// Returns whether the chunk is within the file and the window.
    fn take_chunk(&mut self, data: &[u8]) -> bool {
        let (bytes, left) = (data.len() as u64, self.news.size - self.arrived);
        let fits = (MIN_CHUNK_BYTES.min(left).max(1)..=left.min(REPORT_BYTES)).contains(&bytes)
            && self.arrived < self.news.received + WINDOW_BYTES;
        if fits {
            self.arrived += bytes;
            self.checksum.update(data);
        }
        fits
    }

    /// Gives the tab the next chunk, or the end. Returns a report for the sender if one is due.
    fn deliver(&mut self, out: &mut Batch) -> Option<Part> {
        let (id, before) = (self.news.id, self.news.received);
        let Some(chunk) = self.chunks.pop_front() else {
            self.stage = Stage::Whole;
            out.push(&Notice::Whole { id }, &[]);
            return None;
        };
        out.push(&Notice::Chunk { id }, &chunk);
        self.news.received += chunk.len() as u64;
        (self.news.received / REPORT_BYTES > before / REPORT_BYTES).then(|| {
            out.push(&Notice::File(&self.news), &[]);
            Part::Received { bytes: self.news.received }
        })
    }
}
