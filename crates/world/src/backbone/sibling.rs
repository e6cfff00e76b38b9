//! What a bridge keeps for each other hub.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use foldhash::HashMap;
use freshwire::{Call, Command};

use super::offset::{Offset, on_wire};
use super::trunk::Trunk;
use super::values::{Pace, Tally};
use super::wire::{Note, Status, Tag};
use crate::Object;
use crate::clock::Time;
use crate::map::RoomId;
use crate::name::Name;
use crate::object::{About, Owner};
use crate::wire;

const STATUS_INTERVAL: Duration = Duration::from_millis(100);
const ACKNOWLEDGE_DELAY: Duration = Duration::from_millis(20);
/// A hub that has missed this many statuses no longer slows the rooms that it shares with others.
const QUIET_AFTER: Duration = Duration::from_millis(350);

pub(super) struct Sibling {
    pub(super) epoch: u64,
    pub(super) heard: Time,
    pub(super) next_status: Time,
    pub(super) offset: Offset,
    pub(super) trunk: Trunk,
    /// The trunk's offset behind the last note that values must not overtake.
    barrier: u64,
    /// The same, behind the last list of our rooms.
    watched_told: u64,

    // What it wants of us
    /// In order.
    pub(super) rooms: Vec<RoomId>,
    pub(super) groups: BTreeSet<Name>,
    /// Our objects that it is shown, each with its last version in the trunk.
    pub(super) shown: HashMap<Name, u64>,
    pub(super) pace: Pace,
    /// Objects handed over to it, as they were, each with the end of its note in the trunk.
    grants: Vec<(u64, Object)>,
    /// Its commands to our members.
    pub(super) calls: BTreeMap<u64, Call>,

    // What we have of it
    /// Its objects, by their numbers: the key among the imports, and the version.
    pub(super) imports: HashMap<u64, (usize, u64)>,
    pub(super) tally: Tally,
    /// Batches that have overtaken the trunk, each with its send time.
    pub(super) held: VecDeque<(Tag, i64, Vec<u8>)>,
    /// Our commands to its members.
    pub(super) commands: BTreeMap<u64, Box<Command>>,
    pub(super) synced: u64,
}

impl Sibling {
    pub(super) fn new(epoch: u64, sent: i64, synced: u64) -> Self {
        Self {
            epoch,
            heard: Time::now(),
            next_status: Time::now(),
            offset: Offset::new(sent),
            trunk: Trunk::default(),
            barrier: 0,
            watched_told: 0,
            rooms: Vec::new(),
            groups: BTreeSet::new(),
            shown: HashMap::default(),
            pace: Pace::default(),
            grants: Vec::new(),
            calls: BTreeMap::new(),
            imports: HashMap::default(),
            tally: Tally::default(),
            held: VecDeque::new(),
            commands: BTreeMap::new(),
            synced,
        }
    }

    pub(super) fn tell(&mut self, note: &Note) {
        self.tell_born(note, Time::now());
    }

    pub(super) fn tell_born(&mut self, note: &Note, born: Time) {
        self.trunk.push(&wire::encode(note), on_wire(born));
        if !matches!(note, Note::Parcel(_)) {
            self.barrier = self.trunk.written();
        }
    }

    pub(super) fn tell_watched(&mut self, rooms: &[RoomId]) {
        self.tell(&Note::Watch { rooms: rooms.into() });
        self.watched_told = self.trunk.written();
    }

    pub(super) fn knows_watched(&self) -> bool {
        self.trunk.acknowledged() >= self.watched_told
    }

    pub(super) fn grant(&mut self, object: Object, to: Name, giver: Option<Name>) {
        let about = About { owner: Owner::Member(to), ..About::clone(&object.about) }.into();
        self.tell(&Note::Grant { about, value: object.value.clone(), giver });
        self.grants.push((self.trunk.written(), object));
    }

    /// The objects that it may never have got.
    pub(super) fn unconfirmed_grants(&self) -> impl Iterator<Item = Object> {
        self.grants.iter().map(|(_, object)| object.clone())
    }

    pub(super) fn watches(&self, room: RoomId) -> bool {
        self.rooms.binary_search(&room).is_ok()
    }

    pub(super) fn is_quiet(&self, now: Time) -> bool {
        now - self.heard > QUIET_AFTER
    }

    /// The least time between two batches of one room, or `None` if it can take none now.
    pub(super) fn interval(&self, now: Time) -> Option<Duration> {
        self.pace.interval(now, self.offset.round_trip().unwrap_or_default())
    }

    pub(super) fn tag(&mut self, hub: u64, now: Time) -> Tag {
        Tag { hub, epoch: self.epoch, batch: self.pace.send(now), after: self.barrier }
    }

    pub(super) fn acknowledge_soon(&mut self) {
        self.next_status = self.next_status.min(self.heard + ACKNOWLEDGE_DELAY);
    }

    pub(super) fn status_if_due(&mut self, now: Time) -> Option<Status> {
        (now >= self.next_status).then(|| {
            self.next_status = now + STATUS_INTERVAL;
            Status {
                trunk: self.trunk.status(),
                batches_sent: self.pace.sent(),
                batches_heard: self.tally.heard(),
                echo: self.offset.echo(),
            }
        })
    }

    pub(super) fn take_status(&mut self, sent: i64, status: Status) {
        self.offset.take(sent, status.echo);
        self.pace.acknowledge(status.batches_heard, self.offset.round_trip().unwrap_or_default());
        if self.trunk.take_status(status.trunk) || status.echo.is_none() {
            self.next_status = self.heard;
        }
        self.grants.retain(|&(end, _)| end > self.trunk.acknowledged());
        if self.tally.check(status.batches_sent) {
            self.tell(&Note::Resend);
        }
    }
}
