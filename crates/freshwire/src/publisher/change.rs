//! One thing that a publisher does, in a form that can be applied to each subscriber in turn.

use freshwire_proto::{Key, Kind, Payload, Priority, Stamp};

use super::SubscriberId;

#[derive(Clone)]
pub(super) struct Change {
    pub(super) lane: u32,
    pub(super) action: Action,
}

#[derive(Clone)]
pub(super) enum Action {
    Open(Priority),
    /// `replaced` counts the values that this one took the place of in the journal.
    Set {
        key: Key,
        value: Stamped,
        replaced: u64,
    },
    Remove(Key),
    /// An event or a lossy unit.
    Push(Kind, Stamped),
    Close,
    /// An event for one subscriber, whichever lanes it asked for.
    Tell(SubscriberId, Stamped),
    /// Closes one subscriber's channel behind all that came before.
    Dismiss(SubscriberId),
}

/// Clones share all but the smallest payloads.
#[derive(Clone)]
pub(super) struct Stamped {
    pub(super) payload: Payload,
    pub(super) stamp: Stamp,
}

impl Change {
    /// Whom it is for, unless that is everybody.
    #[inline]
    pub(super) fn addressee(&self) -> Option<SubscriberId> {
        match self.action {
            Action::Tell(id, _) | Action::Dismiss(id) => Some(id),
            _ => None,
        }
    }

    /// The size of its payload.
    pub(super) fn bytes(&self) -> usize {
        match &self.action {
            Action::Set { value, .. } | Action::Push(_, value) | Action::Tell(_, value) => {
                value.payload.len()
            }
            Action::Open(_) | Action::Remove(_) | Action::Close | Action::Dismiss(_) => 0,
        }
    }
}
