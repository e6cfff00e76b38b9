//! Files between members. The receiver's reports open a window, so a file never piles up in a
//! router, and its pieces travel at bulk priority, so it never delays a move.

mod ends;
mod transfer;

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::task::Waker;
use std::{io, mem};

use ends::{Sink, Source};
pub use transfer::{Transfer, TransferState};

use super::bell::Alarm;
use crate::Error;
use crate::clock::Time;
use crate::name::Name;
use crate::parcel::{MAX_TRANSFERS, PROBE_INTERVAL, Parcel, Part, REPORT_BYTES};
use crate::parcel::{check_file_name, check_offer, no_such_transfer};
use crate::token::random;

pub(super) struct Files {
    me: Name,
    open: BTreeMap<u64, Open>,
    /// What the session is to send, and to hand over.
    pub(super) parcels: Vec<Parcel>,
    pub(super) news: VecDeque<Transfer>,
    /// If the member only stands in for a transfer's end, the parcels that have come for that.
    pub(super) diverted: Option<Vec<Parcel>>,
    probed: Time,
    /// Wakes the member for each probe.
    ticker: Option<Alarm>,
}

struct Open {
    transfer: Transfer,
    member: Name,
    end: End,
}

enum End {
    Sending(Box<Source>),
    Offered,
    Receiving(Box<Sink>),
}

impl Files {
    pub(super) fn new(me: Name) -> Self {
        let (parcels, news, probed) = (Vec::new(), VecDeque::new(), Time::now());
        Self { me, open: BTreeMap::new(), parcels, news, diverted: None, probed, ticker: None }
    }

    pub(super) fn offer(&mut self, to: &str, name: &str, path: &Path) -> Result<u64, Error> {
        let member = check_offer(&self.me, to, name, self.count(false))?;
        let source = Source::open(path).map_err(Error::file(path))?;
        // Within 53 bits, so that every language can hold it in a number.
        let (id, size) = (random() >> 11, source.size);
        self.begin(id, member, name, size, End::Sending(source.into()));
        self.send(id, Part::Offer { name: name.into(), size });
        Ok(id)
    }

    pub(super) fn accept(&mut self, id: u64, path: &Path) -> Result<(), Error> {
        let open = self.open.get_mut(&id).filter(|open| matches!(open.end, End::Offered));
        let open = open.ok_or_else(|| no_such_transfer(id))?;
        let place = if path.is_dir() { path.join(&open.transfer.name) } else { path.into() };
        open.end = End::Receiving(Sink::create(place.clone()).map_err(Error::file(&place))?.into());
        open.transfer.state = TransferState::Moving;
        self.send(id, Part::Received { bytes: 0 });
        Ok(())
    }

    pub(super) fn cancel(&mut self, id: u64) -> Result<(), Error> {
        self.open.get(&id).ok_or_else(|| no_such_transfer(id))?;
        self.abort(id, format!("{} cancelled it", self.me));
        Ok(())
    }

    pub(super) fn take(&mut self, parcel: Parcel) {
        if let Some(diverted) = &mut self.diverted {
            return diverted.push(parcel);
        }
        let id = parcel.transfer;
        let refused = match (self.open.get(&id), &parcel.part) {
            (Some(open), _) if open.member == parcel.from => {
                return self.advance(id, parcel.part).unwrap_or_else(|error| {
                    self.abort(id, format!("it failed at {}: {error}", self.me));
                });
            }
            (None, Part::Offer { .. }) if self.count(true) >= MAX_TRANSFERS => {
                "that member has too many offers; try later"
            }
            (None, Part::Offer { name, size }) if check_file_name(name).is_ok() => {
                let transfer = self.begin(id, parcel.from.clone(), name, *size, End::Offered);
                return self.news.push_back(transfer);
            }
            (_, Part::Chunk { .. } | Part::Received { .. }) => return,
            _ => "the other member has given it up",
        };
        self.parcels.extend(parcel.bounce(refused));
    }

    fn advance(&mut self, id: u64, part: Part) -> io::Result<()> {
        let Some(Open { transfer, end, .. }) = self.open.get_mut(&id) else { return Ok(()) };
        match (end, part) {
            (_, Part::Probe) => {}
            (_, Part::Abort { why }) => self.end(id, TransferState::Failed(why)),
            (End::Sending(source), Part::Received { bytes }) => {
                (transfer.received, transfer.state) =
                    (bytes.min(source.size), TransferState::Moving);
                self.news.push_back(transfer.clone());
                let parts = std::iter::from_fn(|| source.next(bytes).transpose());
                parts.collect::<io::Result<Vec<_>>>()?.into_iter().for_each(|p| self.send(id, p));
            }
            (End::Sending(source), Part::Stored) => {
                transfer.received = transfer.size;
                let sha256 = source.sha256();
                self.end(id, TransferState::Done { sha256 });
            }
            (End::Receiving(sink), Part::Chunk { offset, data })
                if offset == transfer.received && data.len() as u64 <= transfer.size - offset =>
            {
                sink.write(&data)?;
                transfer.received += data.len() as u64;
                let bytes = transfer.received;
                if bytes / REPORT_BYTES > offset / REPORT_BYTES {
                    self.news.push_back(transfer.clone());
                    self.send(id, Part::Received { bytes });
                }
            }
            (end @ End::Receiving(_), Part::End { sha256 })
                if transfer.received == transfer.size =>
            {
                if let End::Receiving(sink) = mem::replace(end, End::Offered) {
                    sink.finish(sha256)?;
                }
                self.send(id, Part::Stored);
                self.end(id, TransferState::Done { sha256 });
            }
            _ => return Err(io::Error::other("a piece was lost with a link; send it again")),
        }
        Ok(())
    }

    /// Probes the other members when that is due, and has `waker` woken for the next time.
    pub(super) fn tend(&mut self, waker: &Waker) {
        if self.open.is_empty() {
            self.ticker = None;
            return;
        }
        self.ticker.get_or_insert_with(|| Alarm::every(PROBE_INTERVAL, waker.clone()));
        if self.probed.elapsed() >= PROBE_INTERVAL {
            self.probed = Time::now();
            self.ids().into_iter().for_each(|id| self.send(id, Part::Probe));
        }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.open.is_empty() && self.ticker.is_none()
    }

    pub(super) fn abort_all(&mut self, why: &str) {
        self.ids().into_iter().for_each(|id| self.abort(id, why.into()));
    }

    fn ids(&self) -> Vec<u64> {
        self.open.keys().copied().collect()
    }

    fn count(&self, is_incoming: bool) -> usize {
        self.open.values().filter(|open| open.transfer.is_incoming == is_incoming).count()
    }

    fn begin(&mut self, id: u64, member: Name, name: &str, size: u64, end: End) -> Transfer {
        let transfer = Transfer {
            id,
            member: member.to_string(),
            is_incoming: matches!(end, End::Offered),
            name: name.into(),
            size,
            received: 0,
            state: TransferState::Offered,
        };
        self.open.insert(id, Open { transfer: transfer.clone(), member, end });
        transfer
    }

    fn send(&mut self, transfer: u64, part: Part) {
        if let Some(Open { member, .. }) = self.open.get(&transfer) {
            self.parcels.push(Parcel { from: self.me.clone(), to: member.clone(), transfer, part });
        }
    }

    fn abort(&mut self, id: u64, why: String) {
        self.send(id, Part::Abort { why: why.clone() });
        self.end(id, TransferState::Failed(why));
    }

    fn end(&mut self, id: u64, state: TransferState) {
        self.news.extend(self.open.remove(&id).map(|open| Transfer { state, ..open.transfer }));
    }
}
