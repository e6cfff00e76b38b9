//! Passes the pieces of files on towards their receivers.

use super::Router;
use super::peer::PeerId;
use crate::Refusal;
use crate::clock::Time;
use crate::error::no_such_member;
use crate::parcel::{Parcel, Part, check_file_name};

impl Router {
    pub(super) fn parcel_from_below(&mut self, id: PeerId, parcel: Parcel) {
        // The receiver's window paces the chunks, and its reports follow them.
        let is_paced = matches!(parcel.part, Part::Chunk { .. } | Part::Received { .. });
        let is_free = is_paced && self.speaks_for(id, &parcel.from);
        if !is_free && self.permit(id, Some(&parcel.from), Time::now(), 0).is_none() {
            return self.bounce(id, parcel, "the hub has refused it");
        }
        if let Part::Offer { name, .. } = &parcel.part
            && let Err(refusal) = check_file_name(name)
        {
            self.refuse(id, &parcel.from, refusal.clone());
            return self.bounce(id, parcel, refusal);
        }
        self.route_parcel(id, parcel);
    }

    pub(super) fn route_parcel(&mut self, origin: PeerId, parcel: Parcel) {
        match self.next_hop(origin, &parcel) {
            Ok(next) if self.peers[next].link.post(&parcel) => self.schedule(next),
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
        if parcel.bounce(why).is_some_and(|abort| self.peers[origin].link.post(&abort)) {
            self.schedule(origin);
        }
    }
}
