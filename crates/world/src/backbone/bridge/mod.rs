//! Stands between one hub and all the others. It knows nothing of sockets: call `receive` with each
//! message from NATS, then `poll`, then carry out `actions`.
//!
//! | Module | Job |
//! |---|---|
//! | `meeting` | Which other hubs there are, and the messages from them |
//! | `claims` | Which hub has each member and object |
//! | `exports`, `imports` | This hub's objects, and the others' |
//! | `messages` | Events, files and commands |

mod claims;
mod exports;
mod imports;
mod meeting;
mod messages;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll};
use std::time::Duration;

use claims::Claim;
use exports::{Export, RoomExports};
use foldhash::HashMap;
use ring::digest;
use slab::Slab;

use super::offset::on_wire;
use super::sibling::Sibling;
use super::wire::{Body, Header, HubId, Note, Subject, VERSION};
use crate::Map;
use crate::by_owner::ByOwner;
use crate::clock::Time;
use crate::link::{Incoming, Link, Replica, Violation};
use crate::map::RoomId;
use crate::name::Name;
use crate::stats::Gauges;
use crate::token::random;
use crate::wire::{self, Record, Rules};

/// Messages from the hub between two looks at NATS.
const MESSAGES_PER_POLL: usize = 256;
/// Far under NATS's default limit of 1 MiB, so that no message holds up others for long.
const MAX_MESSAGE_BYTES: usize = 64 << 10;
const CHORE_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Debug)]
pub(super) enum Action {
    Publish(Subject, Vec<u8>),
    Subscribe(Subject),
    Unsubscribe(Subject),
}

/// The way out to NATS.
struct Outbox {
    hub: HubId,
    rules_hash: [u8; 8],
    max_message_bytes: usize,
    actions: Vec<Action>,
}

impl Outbox {
    fn message(&self, body: &Body, now: Time) -> Vec<u8> {
        let header = Header {
            version: VERSION,
            hub: self.hub,
            rules_hash: self.rules_hash,
            sent: on_wire(now),
        };
        wire::encode(&(header, body))
    }

    fn publish(&mut self, subject: Subject, body: &Body) {
        self.actions.push(Action::Publish(subject, self.message(body, Time::now())));
    }

    /// What a message can hold beside its header, and a tag for each of `hubs`.
    fn room_for(&self, hubs: usize) -> usize {
        self.max_message_bytes.saturating_sub(64 + 40 * hubs).max(1)
    }
}

pub(super) struct Bridge {
    link: Link,
    map: Arc<Map>,
    /// Given to the hub when it registers.
    welcome: Option<Record>,
    outbox: Outbox,
    pub(super) gauges: Arc<Gauges>,
    is_connected: bool,
    /// Whether the hub was last told that it is cut off.
    is_isolated: bool,
    has_missed_events: bool,
    next_chores: Time,
    next_hello: Time,

    siblings: BTreeMap<HubId, Sibling>,
    /// For each hub that was given up, the epoch in which it may return.
    next_epochs: HashMap<HubId, u64>,
    /// Hubs that cannot be part of this world, and why.
    pub(super) strangers: BTreeMap<HubId, &'static str>,

    claims: HashMap<Name, Vec<Claim>>,
    /// The highest rank of any claim so far.
    rank: u64,
    exports: HashMap<Name, Export>,
    /// Objects that have gone to another hub, until ours has let go of them.
    leaving: BTreeSet<Name>,
    exports_owned: ByOwner<Name>,
    rooms: Vec<RoomExports>,
    changed_rooms: BTreeSet<RoomId>,
    imports: Slab<Replica>,
    imports_owned: ByOwner<usize>,
    /// The last number given to an object or a call.
    last_number: u64,

    // What the hub wants
    watched: Vec<RoomId>,
    subscribed: BTreeSet<RoomId>,
    groups: BTreeSet<Name>,
    syncs_asked: u64,
    syncs_answered: u64,
    scratch: Vec<u8>,
}

impl Bridge {
    pub(super) fn new(link: Link, map: Arc<Map>, mut rules: Box<Rules>) -> Self {
        let topics = BTreeSet::from_iter(&rules.vetted_topics);
        let shared = wire::encode(&(&rules.plan, rules.quota, topics));
        let hash = digest::digest(&digest::SHA256, &shared);
        let rules_hash = *hash.as_ref().first_chunk().expect("SHA-256 has 32 bytes");
        let hub = random();
        let actions = [Subject::AllHubs, Subject::Hub(hub)].map(Action::Subscribe).into();
        rules.keys.clear();
        Self {
            link,
            rooms: map.rooms().iter().map(|_| RoomExports::default()).collect(),
            map,
            welcome: Some(Record::Welcome(rules)),
            outbox: Outbox { hub, rules_hash, max_message_bytes: MAX_MESSAGE_BYTES, actions },
            gauges: Arc::default(),
            is_connected: true,
            is_isolated: false,
            has_missed_events: false,
            next_chores: Time::now(),
            next_hello: Time::now(),
            siblings: BTreeMap::new(),
            next_epochs: HashMap::default(),
            strangers: BTreeMap::new(),
            claims: HashMap::default(),
            rank: 0,
            exports: HashMap::default(),
            leaving: BTreeSet::new(),
            exports_owned: ByOwner::new(),
            changed_rooms: BTreeSet::new(),
            imports: Slab::new(),
            imports_owned: ByOwner::new(),
            last_number: 0,
            watched: Vec::new(),
            subscribed: BTreeSet::new(),
            groups: BTreeSet::new(),
            syncs_asked: 0,
            syncs_answered: 0,
            scratch: Vec::new(),
        }
    }

    /// Tells it whether NATS is there, and what one message may hold.
    pub(super) fn set_connection(&mut self, is_connected: bool, max_payload: usize) {
        if is_connected && !self.is_connected {
            self.next_hello = Time::now();
        }
        self.is_connected = is_connected;
        self.outbox.max_message_bytes = max_payload.min(MAX_MESSAGE_BYTES);
    }

    /// While NATS is away nothing is published, so nothing old waits for its return.
    pub(super) fn actions(&mut self) -> impl Iterator<Item = Action> {
        self.outbox.actions.drain(..).filter(|action| match action {
            Action::Publish(..) if !self.is_connected => false,
            Action::Publish(_, message) => {
                self.gauges.bytes_sent.fetch_add(message.len() as u64, Ordering::Relaxed);
                true
            }
            Action::Subscribe(_) | Action::Unsubscribe(_) => true,
        })
    }

    /// Does all that can be done now, and returns when to call it again at the latest. `None` means
    /// that the hub has closed.
    pub(super) fn poll(&mut self, context: &mut Context) -> Option<Time> {
        let is_open = self.read_hub(context);
        let now = Time::now();
        if now >= self.next_chores {
            self.next_chores = now + CHORE_INTERVAL;
            self.do_chores(now);
        }
        self.poll_calls(context);
        self.unsubscribe_unwatched();
        self.answer_syncs();
        self.update_isolation();
        let next = self.send(now);
        let flushed = self.link.flush(|key| &self.imports[key], &mut self.scratch);
        self.link.wake_for_room(context.waker());
        (is_open && flushed.is_ok()).then_some(next)
    }

    /// The trunks go first, so that on a sound backbone no batch has to wait for its notes.
    fn send(&mut self, now: Time) -> Time {
        let mut next = self.next_chores;
        for (&hub, sibling) in &mut self.siblings {
            let epoch = sibling.epoch;
            while let Some((offset, piece)) = sibling.trunk.next_piece(self.outbox.room_for(0)) {
                let mut message = self.outbox.message(&Body::Trunk { epoch, offset }, now);
                message.extend(piece);
                self.outbox.actions.push(Action::Publish(Subject::Hub(hub), message));
            }
            if let Some(status) = sibling.status_if_due(now) {
                self.outbox.publish(Subject::Hub(hub), &Body::Status { epoch, status });
            }
            next = next.min(sibling.next_status);
        }
        self.publish_rooms(now).map_or(next, |due| due.min(next))
    }

    /// Whether every other hub has all that it was told.
    pub(super) fn is_flushed(&self) -> bool {
        self.siblings.values().all(|sibling| sibling.trunk.backlog_bytes() == 0)
    }

    pub(super) fn say_goodbye(&mut self) {
        // On each trunk's subject, so that it cannot overtake the trunk.
        self.siblings.keys().for_each(|&hub| self.outbox.publish(Subject::Hub(hub), &Body::Bye));
    }

    fn read_hub(&mut self, context: &mut Context) -> bool {
        for _ in 0..MESSAGES_PER_POLL {
            let taken = match self.link.channel.poll_recv(context) {
                Poll::Pending => return true,
                Poll::Ready(Ok(message)) => self.link.intake.take(message),
                Poll::Ready(Err(_)) => return false,
            };
            if taken.is_err() {
                return false;
            }
            while let Some(incoming) = self.link.intake.next() {
                if let Err(violation) = self.hear_hub(incoming) {
                    tracing::error!(%violation, "the backbone cannot follow its hub");
                    return false;
                }
            }
        }
        context.waker().wake_by_ref();
        true
    }

    fn hear_hub(&mut self, incoming: Incoming) -> Result<(), Violation> {
        match incoming {
            Incoming::Changed { object, .. } => self.change_export(object),
            Incoming::Shown { object, .. } => self.claim_object(object),
            Incoming::Hidden { about, .. } => self.release_object(&about.id),
            Incoming::Command { from, to, command } => self.export_command(from, to, command),
            Incoming::Parcel(parcel) => self.export_parcel(*parcel),
            Incoming::Record(record, _) => return self.take_request(*record),
            Incoming::Stream(_) | Incoming::Unreachable | Incoming::Reachable => {}
        }
        Ok(())
    }

    fn take_request(&mut self, record: Record) -> Result<(), Violation> {
        match record {
            Record::Register { .. } => {
                self.welcome.take().iter().for_each(|welcome| self.tell_hub(welcome))
            }
            Record::Login(application) => self.log_in(&application),
            Record::Logout { member, visit } => self.log_out(&member, visit),
            Record::Away { member, is_away } => self.set_away(&member, is_away),
            Record::HandOver { from, id, to } => self.hand_over(from, &id, to),
            Record::Event(event) => self.export_event(event),
            Record::Watch { rooms } => self.watch(rooms),
            Record::Group { group, is_in } => {
                self.tell_all(&Note::Group { group: group.clone(), is_in });
                _ = if is_in { self.groups.insert(group) } else { self.groups.remove(&group) };
            }
            Record::Sync => {
                self.syncs_asked += 1;
                self.tell_all(&Note::Sync(self.syncs_asked));
            }
            Record::Subscribe { .. } => {} // frames stay with their hub
            _ => return Err(Violation::OUT_OF_PLACE),
        }
        Ok(())
    }

    /// Before the hub has registered it has no members, and nothing that it could be told of.
    fn tell_hub(&mut self, record: &Record) {
        if self.welcome.is_none() {
            self.link.feed.log.push(record, Time::now());
        }
    }

    fn tell_all(&mut self, note: &Note) {
        self.siblings.values_mut().for_each(|sibling| sibling.tell(note));
    }

    /// A snapshot is whole once every other hub has sent its part.
    fn answer_syncs(&mut self) {
        let least = self.siblings.values().map(|sibling| sibling.synced).min();
        while self.syncs_answered < least.unwrap_or(u64::MAX).min(self.syncs_asked) {
            self.syncs_answered += 1;
            self.tell_hub(&Record::Synced);
        }
    }

    fn update_isolation(&mut self) {
        if self.welcome.is_some() {
            return;
        }
        if !self.is_isolated && (!self.is_connected || self.has_missed_events) {
            self.is_isolated = true;
            self.tell_hub(&Record::Isolated);
        }
        if self.is_isolated && self.is_connected {
            let missed_events = std::mem::take(&mut self.has_missed_events);
            self.is_isolated = false;
            self.tell_hub(&Record::Rejoined { missed_events });
        }
    }
}
