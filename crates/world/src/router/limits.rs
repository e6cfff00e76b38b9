//! What a router refuses for the sake of the whole, beyond each member's quota.

use super::Router;
use super::objects::Held;
use super::peer::{Peer, PeerId};
use crate::name::Name;
use crate::token::PublicKey;
use crate::wire::Record;
use crate::{Object, Refusal, RefusalKind};

/// The relays between a member and its hub. Each adds a key that every token is tried with.
const MAX_RELAY_DEPTH: usize = 8;

/// The objects that a hub holds with no member's quota to bound them.
#[derive(Default)]
pub(super) struct Kept {
    pub(super) objects: usize,
    pub(super) bytes: usize,
}

impl Kept {
    pub(super) fn add(&mut self, held: &Held) {
        if is_kept(held) {
            self.objects += 1;
            self.bytes += held.value().payload.len();
        }
    }

    pub(super) fn remove(&mut self, held: &Held) {
        if is_kept(held) {
            self.objects -= 1;
            self.bytes -= held.value().payload.len();
        }
    }
}

fn is_kept(held: &Held) -> bool {
    held.source.is_none() && held.about().owner.member().is_none()
}

impl Router {
    /// A login that takes over a name needs no further place, but it does wait as any other.
    pub(super) fn check_place_for_member(&self, name: &Name) -> Result<(), Refusal> {
        let others = if self.has_member(name) { 0 } else { self.members.len() };
        let limit = self.settings.max_members;
        within(others + self.applicants.len() < limit, || {
            format!("the world is full, with {limit} members; try later, or raise its limit")
        })
    }

    pub(super) fn check_place_for_object(&self) -> Result<(), Refusal> {
        let limit = self.settings.max_objects;
        within(self.objects.len() < limit, || {
            format!("the world is full, with {limit} objects; remove some")
        })
    }

    /// Whether the hub could keep `object`. One that is not `new` has its place, and only grows.
    pub(super) fn check_place_to_keep(&self, object: &Object, new: bool) -> Result<(), Refusal> {
        let (objects, bytes) = (self.settings.max_kept_objects, self.settings.max_kept_bytes);
        let fits = self.kept.bytes + object.payload().len() <= bytes
            && (!new || self.kept.objects < objects);
        within(fits, || {
            format!(
                "the hub cannot keep {:?}, as it may keep {objects} objects with {bytes} bytes; \
                 remove some of those, or raise its limit",
                object.id()
            )
        })
    }

    /// Whether `object` can have the mark to stay. If not, its owner is told.
    ///
    /// A mark is honoured whatever happens later, so that nothing is lost in silence. The hub can
    /// thus exceed its limit, but only by what its present members hold within their quotas.
    pub(super) fn may_stay(&mut self, id: PeerId, owner: &Name, object: &Object) -> bool {
        let marked = self.object(object.id()).filter(|held| held.stays());
        if !self.is_hub || marked.is_some_and(|held| held.payload().len() >= object.payload().len())
        {
            return true;
        }
        let checked = self.check_place_to_keep(object, marked.is_none());
        checked.map_err(|refusal| self.refuse(id, owner, refusal)).is_ok()
    }

    /// A relay that is cut off has nothing to offer another, which may be its own way to the hub.
    pub(super) fn check_place_for_relay(&self) -> Result<(), Refusal> {
        if !self.is_hub {
            self.check_upstream()?;
        }
        within(self.keyring.public_keys().len() <= MAX_RELAY_DEPTH, || {
            format!("a chain may have {MAX_RELAY_DEPTH} relays; register nearer to the hub")
        })
    }

    /// Takes the keys of the routers above from the upstream `id`, and passes any change on. If they
    /// show a cycle or too long a chain, it leaves that upstream and returns `false`.
    pub(super) fn take_keys(&mut self, id: PeerId, above: Vec<PublicKey>) -> bool {
        let why = if above.iter().any(|key| self.keyring.is_own(key)) {
            "the relays form a cycle; give each only tickets that lead towards the hub"
        } else if above.len() > MAX_RELAY_DEPTH {
            "the chain of relays has grown too long; register nearer to the hub"
        } else {
            if self.keyring.set_above(&above) {
                let keys = Record::Keys(self.keyring.public_keys());
                self.peers_where(Peer::is_relay).into_iter().for_each(|id| self.tell(id, &keys));
            }
            return true;
        };
        self.abort_peer(id, why);
        false
    }
}

fn within(has_place: bool, text: impl FnOnce() -> String) -> Result<(), Refusal> {
    if has_place { Ok(()) } else { Err(RefusalKind::OverQuota.because(text())) }
}
