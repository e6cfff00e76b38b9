//! Passes the pieces of files on towards their receivers.

use std::collections::BTreeMap;

use super::Router;
use super::peer::PeerId;
use crate::Refusal;
use crate::clock::Time;
use crate::error::no_such_member;
use crate::name::Name;
use crate::parcel::{CHUNK_BYTES, Parcel, Part, WINDOW_BYTES, check_file_name};

const MAX_WINDOWS: usize = 64;
/// A shorter chunk takes this much of a window.
const MIN_CHUNK_BYTES: usize = 256;

impl Router {
    pub(super) fn parcel_from_below(&mut self, id: PeerId, parcel: Parcel) {
        let is_free = self.speaks_for(id, &parcel.from) && self.peers[id].pacing.covers(&parcel);
        let bytes = parcel.part.bytes();
        if !is_free && self.permit(id, Some(&parcel.from), Time::now(), bytes).is_none() {
            return self.bounce(id, parcel, "the hub has refused it");
        }
        if let Part::Offer { name, .. } = &parcel.part
            && let Err(refusal) = check_file_name(name)
        {
            self.refuse(id, &parcel.from, refusal.clone());
            return self.bounce(id, parcel, refusal);
        }
        if self.peers[id].member().is_some() {
            self.peers[id].pacing.note_sent(&parcel);
        }
        self.route_parcel(id, parcel);
    }

    pub(super) fn route_parcel(&mut self, origin: PeerId, parcel: Parcel) {
        match self.next_hop(origin, &parcel) {
            Ok(next) if self.post(next, &parcel) => {}
            Ok(_) => self.bounce(origin, parcel, "too many files wait for that member; try later"),
            Err(refusal) => self.bounce(origin, parcel, refusal),
        }
    }

    fn next_hop(&self, origin: PeerId, parcel: &Parcel) -> Result<PeerId, Refusal> {
        let below = self.members.get(&parcel.to).map(|guest| guest.peer);
        let above = self.upstream_for(Some(&parcel.from)).filter(|&above| above != origin);
        match below.or(above).filter(|&next| self.peers.contains(next)) {
            Some(next) => Ok(next),
            None => self.check_upstream().and(Err(no_such_member(&parcel.to))),
        }
    }

    fn bounce(&mut self, origin: PeerId, parcel: Parcel, why: impl ToString) {
        if let Some(abort) = parcel.bounce(why) {
            self.post(origin, &abort);
        }
    }

    fn post(&mut self, id: PeerId, parcel: &Parcel) -> bool {
        self.schedule(id);
        self.peers[id].pacing.note_received(parcel);
        self.peers[id].link.post(parcel)
    }
}

/// Which of a member's parcels the other end has asked for. Those cost nothing, so a file can fill
/// the link. All others count against the member's rate, so nobody can be sent a flood of them.
#[derive(Default)]
pub(super) struct Pacing {
    /// Of the files that it has offered, by their receiver and id.
    windows: BTreeMap<(Name, u64), Window>,
    /// Each parcel that it gets allows one report or probe.
    answers: u16,
}

#[derive(Default)]
struct Window {
    sent: u64,
    limit: u64,
}

impl Pacing {
    fn covers(&mut self, parcel: &Parcel) -> bool {
        match &parcel.part {
            Part::Chunk { data, .. } => {
                self.windows.get_mut(&(parcel.to.clone(), parcel.transfer)).is_some_and(|window| {
                    window.sent += data.len().max(MIN_CHUNK_BYTES) as u64;
                    window.sent <= window.limit
                })
            }
            Part::Received { .. } | Part::Probe if self.answers > 0 => {
                self.answers -= 1;
                true
            }
            _ => false,
        }
    }

    fn note_sent(&mut self, Parcel { to, transfer, part, .. }: &Parcel) {
        match part {
            Part::Offer { .. } if self.windows.len() < MAX_WINDOWS => {
                self.windows.entry((to.clone(), *transfer)).or_default();
            }
            Part::Abort { .. } => _ = self.windows.remove(&(to.clone(), *transfer)),
            _ => {}
        }
    }

    fn note_received(&mut self, Parcel { from, transfer, part, .. }: &Parcel) {
        self.answers = self.answers.saturating_add(1);
        let key = (from.clone(), *transfer);
        match (part, self.windows.get_mut(&key)) {
            (Part::Received { bytes }, Some(window)) => {
                window.limit = bytes.saturating_add(WINDOW_BYTES + CHUNK_BYTES);
            }
            (Part::Stored | Part::Abort { .. }, _) => _ = self.windows.remove(&key),
            _ => {}
        }
    }
}
