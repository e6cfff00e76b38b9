//! The one router that a hub and a relay both are. A hub judges logins and events itself; a relay
//! asks its upstream.
//!
//! | Module | Job |
//! |---|---|
//! | `turn` | Waits, reads each link, and sends each its changes |
//! | `peer` | How each link begins, is told things, and ends |
//! | `dispatch` | Checks who may say what, and passes it to one of the modules below |
//! | `logins` | Who is a member, and through which link |
//! | `objects`, `claims`, `ownership` | The objects held here, who may change them, and hand-overs |
//! | `views` | Which link is shown which object |
//! | `events`, `vetting`, `commands` | Messages, and the state that they pin |
//! | `parcels`, `streams` | Files and frames |
//! | `limits` | What a router refuses for the sake of the whole, beyond each member's quota |
//! | `report`, `inspection` | What an operator is told |
//! | `upstream` | A relay's link to its hub, or a hub's to its backbone |

#[cfg(test)]
mod audit;
mod claims;
mod commands;
mod dispatch;
mod events;
mod inspection;
mod limits;
mod logins;
mod objects;
mod ownership;
mod parcels;
mod peer;
mod report;
mod streams;
mod turn;
mod upstream;
mod vetting;
mod views;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use commands::Forwarded;
use foldhash::HashMap;
use freshwire::{Listener, Message, Options, WaitSet};
use limits::Kept;
use logins::Guest;
use objects::Held;
use peer::{Peer, PeerId};
use slab::Slab;
use streams::{Pipe, Tap};
pub(crate) use turn::Token;
use upstream::Upstream;
use views::RoomState;

use crate::by_owner::ByOwner;
use crate::clock::Time;
use crate::hooks::Happening;
use crate::name::Name;
use crate::stats::Gauges;
use crate::stream_name::StreamName;
use crate::token::{Keyring, random};
use crate::wire::{Application, Rules};
use crate::{Hooks, Map, Object, Quota, Stats};

/// What an operator can tune.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub(crate) max_send_interval: Duration,
    pub(crate) member_timeout: Duration,
    pub(crate) max_backlog_bytes: usize,
    pub(crate) max_members: usize,
    pub(crate) max_objects: usize,
    pub(crate) max_kept_objects: usize,
    pub(crate) max_kept_bytes: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            max_send_interval: Duration::from_millis(40),
            member_timeout: Duration::from_secs(10),
            max_backlog_bytes: 8 << 20,
            max_members: 16_384,
            // With the avatars, they fit the slots of one link.
            max_objects: 400_000,
            max_kept_objects: 65_536,
            max_kept_bytes: 64 << 20,
        }
    }
}

pub(crate) struct Router {
    pub(crate) map: Arc<Map>,
    quota: Quota,
    vetted_topics: Vec<Name>,
    settings: Settings,
    keyring: Arc<Keyring>,
    /// Whether logins, vetted events and hand-overs are decided here.
    is_hub: bool,
    /// A hub's application. It is taken out while it runs.
    hooks: Option<Box<dyn Hooks>>,
    happenings: VecDeque<Happening>,
    upstream: Option<Upstream>,
    pub(crate) backbone: Option<Arc<Gauges>>,

    listener: Option<Listener>,
    pub(crate) waits: WaitSet,
    peers: Slab<Peer>,
    /// The peers that have something to be sent, by when.
    due: BinaryHeap<Reverse<(Time, PeerId)>>,
    pace: turn::Pace,
    next_chores: Time,

    members: BTreeMap<Name, Guest>,
    /// Logins that a relay has passed on, and not had answered.
    applicants: Vec<(PeerId, Application)>,
    groups: BTreeMap<Name, BTreeSet<PeerId>>,
    /// How many members wait for a verdict.
    vettings: usize,

    objects: Slab<Held>,
    ids: HashMap<Name, usize>,
    owned: ByOwner<usize>,
    kept: Kept,
    /// What the upstream shows under ids that members here have claimed, until it agrees.
    masked: HashMap<Name, Object>,
    rooms: Vec<RoomState>,

    calls: Slab<Forwarded>,
    taps: BTreeMap<StreamName, Tap>,
    pipes: Slab<Pipe>,
    /// Those of the channels, for the streams that are opened on them.
    pub(crate) options: Options,
    next_serial: u64,
    stats: Stats,
    inbox: Vec<Message>,
    scratch: Vec<u8>,
}

impl Router {
    pub(crate) fn hub(
        map: Map,
        quota: Quota,
        hooks: Box<dyn Hooks>,
        settings: Settings,
    ) -> Result<Self, crate::Refusal> {
        let topics = hooks.vetted_topics().into_iter().map(|topic| Name::new("a topic", &topic));
        let vetted_topics = topics.collect::<Result<_, _>>()?;
        let mut hub = Self { is_hub: true, hooks: Some(hooks), ..Self::empty(settings) };
        (hub.quota, hub.vetted_topics) = (quota, vetted_topics);
        hub.set_map(map);
        Ok(hub)
    }

    fn empty(settings: Settings) -> Self {
        Self {
            map: Map::empty().into(),
            quota: Quota::default(),
            vetted_topics: Vec::new(),
            settings,
            keyring: Arc::default(),
            is_hub: false,
            hooks: None,
            happenings: VecDeque::new(),
            upstream: None,
            backbone: None,
            listener: None,
            waits: WaitSet::new(),
            peers: Slab::new(),
            due: BinaryHeap::new(),
            pace: turn::Pace::default(),
            next_chores: Time::now(),
            members: BTreeMap::new(),
            applicants: Vec::new(),
            groups: BTreeMap::new(),
            vettings: 0,
            objects: Slab::new(),
            ids: HashMap::default(),
            owned: ByOwner::new(),
            kept: Kept::default(),
            masked: HashMap::default(),
            rooms: Vec::new(),
            calls: Slab::new(),
            taps: BTreeMap::new(),
            pipes: Slab::new(),
            options: Options::new(),
            next_serial: random(),
            stats: Stats::default(),
            inbox: Vec::new(),
            scratch: Vec::new(),
        }
    }

    pub(crate) fn keyring(&self) -> &Arc<Keyring> {
        &self.keyring
    }

    pub(crate) fn listen(&mut self, mut listener: Listener) {
        self.waits.insert(Token::Listener.into(), &mut listener);
        self.listener = Some(listener);
    }

    fn set_map(&mut self, map: Map) {
        self.rooms = map.rooms().iter().map(|_| RoomState::default()).collect();
        self.map = map.into();
    }

    pub(crate) fn rules(&self) -> Box<Rules> {
        Box::new(Rules {
            plan: self.map.plan().clone(),
            quota: self.quota,
            vetted_topics: self.vetted_topics.clone(),
            keys: self.keyring.public_keys(),
        })
    }
}
