//! The peer's state as a table to look things up in.

use std::time::Duration;

use foldhash::HashMap;
use freshwire_proto::{Closed, Key};

use crate::message::has_expired;
use crate::{Membership, Message, Receiver, State, Waitable};

/// A drain ends after twice as many values as there are keys, and this many more. Only a writer
/// that outruns the reader gets that far, and it would otherwise hold the reader for ever.
const DRAIN_SLACK: usize = 1024;

/// Wraps a [`Receiver`] and keeps each key's value as of the last message taken, so that a control
/// loop drains, then looks up. A value that has expired is never returned.
///
/// ```
/// # use freshwire::{Channel, Listener, Message, Mirror};
/// # let listener = Listener::builder("doc-mirror").bind()?;
/// # let mut operator = Channel::connect("doc-mirror")?;
/// let (_sender, receiver) = listener.accept()?.split();
/// let mut inputs = Mirror::new(receiver);
///
/// operator.set("pose", &[1])?;
/// operator.send("grip")?;
/// operator.set("pose", &[2])?;
///
/// while let Some(_grip) = inputs.drain()? {
///     assert_eq!(inputs.get("pose").unwrap().data(), [1]); // as it was at the event
/// }
/// assert_eq!(inputs.get("pose").unwrap().data(), [2]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Mirror {
    receiver: Receiver,
    /// `None` marks a stale key.
    lanes: HashMap<u32, HashMap<Key, Option<State>>>,
    keys: usize,
    reachable: bool,
    synced: bool,
}

impl Mirror {
    /// Starts empty: values that `receiver` has already handed over are not known to it.
    pub fn new(receiver: Receiver) -> Self {
        Self { receiver, lanes: HashMap::default(), keys: 0, reachable: true, synced: false }
    }

    /// Takes in values, removals and stale notices, without waiting. It stops at any other message
    /// and returns that, so an event is seen with the state that it pins. `None` means up to date.
    pub fn drain(&mut self) -> Result<Option<Message>, Closed> {
        let (mut taken, mut most_keys) = (0, self.keys);
        while taken < 2 * most_keys + DRAIN_SLACK {
            match self.try_recv()? {
                Some(Message::State(_) | Message::Removed(_) | Message::Stale(_)) => taken += 1,
                other => return Ok(other),
            }
            most_keys = most_keys.max(self.keys);
        }
        Ok(None)
    }

    /// The value of a key of lane 0, unless it has none or is stale.
    pub fn get(&self, key: impl Into<Key>) -> Option<&State> {
        self.get_on(0, key)
    }

    /// The value of a key of any lane, unless it has none or is stale.
    pub fn get_on(&self, lane: u32, key: impl Into<Key>) -> Option<&State> {
        self.slot(lane, &key.into()).and_then(fresh)
    }

    /// Whether the last value of a key of lane 0 has expired. A key that has none is not stale.
    pub fn is_stale(&self, key: impl Into<Key>) -> bool {
        self.is_stale_on(0, key)
    }

    /// Whether the last value of a key of any lane has expired.
    pub fn is_stale_on(&self, lane: u32, key: impl Into<Key>) -> bool {
        self.slot(lane, &key.into()).is_some_and(|slot| fresh(slot).is_none())
    }

    /// Every value that is not stale, of every lane, in no particular order.
    pub fn values(&self) -> impl Iterator<Item = &State> {
        self.lanes.values().flat_map(HashMap::values).filter_map(fresh)
    }

    /// False from an [`Unreachable`](Message::Unreachable) notice until the peer is heard again.
    pub fn is_reachable(&self) -> bool {
        self.reachable
    }

    /// Whether it has taken in a publisher's whole state: see [`Synced`](Message::Synced).
    pub fn is_synced(&self) -> bool {
        self.synced
    }

    /// Waits for the next message of any kind, takes it in, and returns it.
    pub fn recv(&mut self) -> Result<Message, Closed> {
        self.receiver.recv().inspect(|message| self.apply(message))
    }

    /// [`recv`](Self::recv) without waiting.
    pub fn try_recv(&mut self) -> Result<Option<Message>, Closed> {
        Ok(self.receiver.try_recv()?.inspect(|message| self.apply(message)))
    }

    /// [`recv`](Self::recv), waiting up to `timeout`.
    pub fn recv_timeout(&mut self, timeout: Duration) -> Result<Option<Message>, Closed> {
        Ok(self.receiver.recv_timeout(timeout)?.inspect(|message| self.apply(message)))
    }

    /// [`recv`](Self::recv) on any executor. Dropping the future loses nothing.
    pub async fn recv_async(&mut self) -> Result<Message, Closed> {
        self.receiver.recv_async().await.inspect(|message| self.apply(message))
    }

    /// Gives the receiver back.
    pub fn into_inner(self) -> Receiver {
        self.receiver
    }

    fn slot(&self, lane: u32, key: &Key) -> Option<&Option<State>> {
        self.lanes.get(&lane)?.get(key)
    }

    fn apply(&mut self, message: &Message) {
        match message {
            Message::State(state) => self.put(state.lane(), state.key(), Some(state.clone())),
            Message::Stale(stale) => self.put(stale.lane(), stale.key(), None),
            Message::Removed(removed) => {
                let keys = self.lanes.get_mut(&removed.lane());
                let gone = keys.and_then(|keys| keys.remove(removed.key()));
                self.keys -= usize::from(gone.is_some());
            }
            Message::LaneClosed(closed) => {
                self.keys -= self.lanes.remove(&closed.lane()).map_or(0, |keys| keys.len());
            }
            Message::Synced => self.synced = true,
            Message::Reset(_) => {
                self.lanes.clear();
                (self.keys, self.reachable, self.synced) = (0, false, false);
            }
            Message::Unreachable => self.reachable = false,
            Message::Reachable => self.reachable = true,
            Message::Event(_) | Message::Command(_) | Message::Lossy(_) | Message::Stream(_) => {}
        }
    }

    fn put(&mut self, lane: u32, key: &Key, slot: Option<State>) {
        let before = self.lanes.entry(lane).or_default().insert(key.clone(), slot);
        self.keys += usize::from(before.is_none());
    }
}

fn fresh(slot: &Option<State>) -> Option<&State> {
    slot.as_ref().filter(|state| !has_expired(state.0.stamp))
}

impl Waitable for Mirror {
    fn set_membership(&mut self, membership: Option<Membership>) {
        self.receiver.set_membership(membership);
    }
}
