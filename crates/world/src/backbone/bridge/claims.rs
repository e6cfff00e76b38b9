//! Which hub has each member and each object.
//!
//! A hub claims a name without asking, and tells the others. It claims none that it knows to be
//! taken. If two claims cross all the same, as while NATS is away, every hub ranks them alike, and
//! the one that loses gives its member or object up.

use std::cmp::Ordering;
use std::time::Duration;

use super::Bridge;
use crate::backbone::wire::{Holder, HubId, Note};
use crate::error::{no_such_member, not_owner, replaced, rerouted};
use crate::name::Name;
use crate::object::{About, Owner};
use crate::wire::{Application, Record, Visit};
use crate::{Object, Refusal};

/// As for a channel, after which a silent member's name may be taken over.
const AWAY_AFTER: Duration = Duration::from_secs(2);

pub(super) struct Claim {
    pub(super) hub: HubId,
    /// Above that of every claim that its hub had heard of.
    rank: u64,
    holder: Holder,
    /// Its object's key among the imports, while its hub shows us that.
    pub(super) import: Option<usize>,
}

impl Claim {
    /// The greater one wins. Of one member's two logins, that is the later.
    fn compare(&self, other: &Self) -> Ordering {
        let by_attempt = match (&self.holder, &other.holder) {
            (Holder::Member { visit: a, .. }, Holder::Member { visit: b, .. })
                if a.secret == b.secret =>
            {
                a.attempt.cmp(&b.attempt)
            }
            _ => Ordering::Equal,
        };
        by_attempt.then((self.rank, self.hub).cmp(&(other.rank, other.hub)))
    }

    fn note(&self, id: &Name) -> Note {
        Note::Claim { id: id.clone(), rank: self.rank, holder: self.holder.clone() }
    }
}

impl Bridge {
    fn winner(&self, id: &str) -> Option<&Claim> {
        self.claims.get(id)?.iter().max_by(|a, b| a.compare(b))
    }

    pub(super) fn claim_of(&mut self, hub: HubId, id: &str) -> Option<&mut Claim> {
        self.claims.get_mut(id)?.iter_mut().find(|claim| claim.hub == hub)
    }

    /// The other hub that has this member.
    pub(super) fn hub_of(&self, member: &Name) -> Result<HubId, Refusal> {
        let hub = self.winner(&member.avatar()).map(|claim| claim.hub);
        hub.filter(|&hub| hub != self.outbox.hub).ok_or_else(|| no_such_member(member))
    }

    /// Whether our hub has the member or the object with this id.
    pub(super) fn has(&self, id: &str) -> bool {
        self.winner(id).is_some_and(|claim| claim.hub == self.outbox.hub)
    }

    /// Members come first, since who wins an object depends on where its owner is.
    pub(super) fn own_claims(&self) -> impl Iterator<Item = Note> {
        let claims =
            self.claims.iter().flat_map(|(id, claims)| claims.iter().map(move |claim| (id, claim)));
        let mut own: Vec<_> = claims.filter(|(_, claim)| claim.hub == self.outbox.hub).collect();
        own.sort_by_key(|(id, _)| id.avatar_of().is_none());
        own.into_iter().map(|(id, claim)| claim.note(id))
    }

    pub(super) fn log_in(&mut self, application: &Application) {
        let (member, visit) = (application.name.clone(), application.visit);
        let allowed = match self.winner(&member.avatar()) {
            Some(&Claim { hub, holder: Holder::Member { visit: holder, is_away }, .. }) => {
                let is_silent =
                    self.siblings.get(&hub).is_some_and(|hub| hub.heard.elapsed() > AWAY_AFTER);
                application.may_replace(holder, is_away || is_silent)
            }
            _ => Ok(()),
        };
        match allowed {
            Ok(()) => {
                // The hub would keep the old visit if this login were withdrawn meanwhile.
                if let Some(old) = self.own_visit(&member).filter(|&old| old != visit) {
                    self.tell_hub(&Record::Dismiss {
                        member: member.clone(),
                        visit: Some(old),
                        refusal: replaced(&member),
                    });
                }
                self.claim(
                    &member.avatar(),
                    self.rank + 1,
                    Holder::Member { visit, is_away: false },
                );
                self.tell_hub(&Record::Admit { member, visit });
            }
            Err(refusal) => self.tell_hub(&Record::Dismiss { member, visit: Some(visit), refusal }),
        }
    }

    pub(super) fn log_out(&mut self, member: &Name, visit: Visit) {
        if self.own_visit(member) == Some(visit) {
            self.release(&member.avatar());
        }
    }

    fn own_visit(&mut self, member: &Name) -> Option<Visit> {
        match self.claim_of(self.outbox.hub, &member.avatar())?.holder {
            Holder::Member { visit, .. } => Some(visit),
            Holder::Object(_) => None,
        }
    }

    pub(super) fn set_away(&mut self, member: &Name, is_away: bool) {
        if let Some(&mut Claim { rank, holder: Holder::Member { visit, .. }, .. }) =
            self.claim_of(self.outbox.hub, &member.avatar())
        {
            self.claim(&member.avatar(), rank, Holder::Member { visit, is_away });
        }
    }

    /// The hub shows an object, or tells of its new owner or terms.
    pub(super) fn claim_object(&mut self, object: Object) {
        let About { id, owner, .. } = &*object.about.clone();
        if id.avatar_of().is_some() {
            return if self.has(id) {
                self.show_export(object)
            };
        }
        if self.leaving.contains(id) {
            return;
        }
        // A member may bring along what it had at another hub, or what that has kept for it.
        let member = owner.member().filter(|member| self.has(&member.avatar()));
        let rank = match self.winner(id) {
            Some(claim) if claim.hub == self.outbox.hub => claim.rank,
            Some(Claim { holder: Holder::Object(theirs), .. })
                if member.is_some_and(|m| theirs.yields_to(m)) =>
            {
                self.rank + 1
            }
            Some(_) => return self.discard(id, owner),
            None => self.rank + 1,
        };
        self.claim(id, rank, Holder::Object(owner.clone()));
        self.show_export(object);
    }

    pub(super) fn release_object(&mut self, id: &Name) {
        match id.avatar_of() {
            Some(_) => self.hide_export(id),
            None => {
                self.leaving.remove(id);
                self.release(id);
            }
        }
    }

    /// Passes an object on to the hub of its new owner.
    pub(super) fn hand_over(&mut self, from: Option<Name>, id: &Name, to: Option<Name>) {
        let (Some(to), Some(export)) = (to, self.exports.get(id)) else { return };
        let object = export.object.clone();
        match self.hub_of(&to) {
            Ok(hub) => {
                self.release(id);
                self.leaving.insert(id.clone());
                self.tell_hub(&Record::Discard { id: id.clone() });
                self.siblings
                    .get_mut(&hub)
                    .into_iter()
                    .for_each(|hub| hub.grant(object.clone(), to.clone(), from.clone()));
            }
            Err(refusal) => self.refuse(from, refusal),
        }
    }

    /// Tells a member. The hub's own application has no way to be told, and gets a warning.
    pub(super) fn refuse(&mut self, member: Option<Name>, refusal: Refusal) {
        match member {
            Some(member) => self.tell_hub(&Record::Refused { member, refusal }),
            None => tracing::warn!(%refusal, "the backbone has refused the hub's application"),
        }
    }

    fn discard(&mut self, id: &Name, owner: &Owner) {
        if !matches!(owner, Owner::KeptFor(_)) {
            self.refuse(owner.member().cloned(), not_owner(id));
        }
        self.tell_hub(&Record::Discard { id: id.clone() });
        // The hub may have had the winner's object before this one took its place.
        self.review(id, true);
    }

    fn claim(&mut self, id: &Name, rank: u64, holder: Holder) {
        self.tell_all(&Note::Claim { id: id.clone(), rank, holder: holder.clone() });
        self.take_claim(self.outbox.hub, id.clone(), rank, holder);
    }

    fn release(&mut self, id: &Name) {
        if self.claim_of(self.outbox.hub, id).is_some() {
            self.hide_export(id);
            self.tell_all(&Note::Release { id: id.clone() });
            self.drop_claim(self.outbox.hub, id);
        }
    }

    pub(super) fn take_claim(&mut self, hub: HubId, id: Name, rank: u64, holder: Holder) {
        self.rank = self.rank.max(rank.min(u64::MAX / 2));
        match self.claim_of(hub, &id) {
            Some(claim) => (claim.rank, claim.holder) = (rank, holder),
            None => self.claims.entry(id.clone()).or_default().push(Claim {
                hub,
                rank,
                holder,
                import: None,
            }),
        }
        if !self.has(&id)
            && let Some(lost) =
                self.claim_of(self.outbox.hub, &id).map(|claim| claim.holder.clone())
        {
            if self.follows_its_owner(&id, &lost) {
                return self.claim(&id, self.rank + 1, lost);
            }
            self.give_up(&id, &lost);
        }
        self.review(&id, false);
    }

    /// Whether the winning claim is only what a member, who is here now, has left at another hub.
    fn follows_its_owner(&self, id: &Name, ours: &Holder) -> bool {
        let (Holder::Object(Owner::Member(owner)), Some(winner)) = (ours, self.winner(id)) else {
            return false;
        };
        self.has(&owner.avatar())
            && matches!(&winner.holder, Holder::Object(theirs) if theirs.yields_to(owner))
    }

    fn give_up(&mut self, id: &Name, holder: &Holder) {
        match (holder, id.avatar_of().map(Name::of_member)) {
            (Holder::Member { visit, .. }, Some(Ok(member))) => {
                // Its relay may have moved to the other hub, with the very same login.
                let is_same = |claim: &Claim| matches!(claim.holder, Holder::Member { visit: won, .. } if won == *visit);
                let refusal = if self.winner(id).is_some_and(is_same) {
                    rerouted()
                } else {
                    replaced(&member)
                };
                self.tell_hub(&Record::Dismiss { member, visit: Some(*visit), refusal });
            }
            (Holder::Object(owner), _) => self.discard(id, owner),
            (Holder::Member { .. }, _) => {}
        }
        self.release(id);
    }

    pub(super) fn drop_claim(&mut self, hub: HubId, id: &Name) {
        let Some(claims) = self.claims.get_mut(id) else { return };
        for key in claims.extract_if(.., |claim| claim.hub == hub).filter_map(|claim| claim.import)
        {
            self.link.feed.hide(key);
        }
        if claims.is_empty() {
            self.claims.remove(id);
        }
        self.review(id, false);
    }

    pub(super) fn forget_claims_of(&mut self, hub: HubId) {
        let theirs =
            self.claims.iter().filter(|(_, claims)| claims.iter().any(|claim| claim.hub == hub));
        for id in theirs.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            self.drop_claim(hub, &id);
        }
    }

    /// Shows our hub the winner's object under this id, and no other. `is_news` shows it again.
    pub(super) fn review(&mut self, id: &str, is_news: bool) {
        let shown = self.winner(id).and_then(|claim| claim.import);
        let imports = self.claims.get(id).into_iter().flatten().filter_map(|claim| claim.import);
        imports.filter(|&key| Some(key) != shown).for_each(|key| self.link.feed.hide(key));
        if let Some(key) = shown.filter(|&key| is_news || self.link.feed.slot_of(key).is_none()) {
            self.link.feed.show(key, &self.imports[key]);
        }
    }
}
