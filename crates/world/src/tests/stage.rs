//! Routers and members on simulated links and virtual time.

use std::cell::RefCell;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use freshwire::sim::{Counters, LinkConfig, Simulation, Wire};
use freshwire::{Channel, ConnectError, Listener, Options};
use parking_lot::Mutex;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;

use crate::dial::{Dial, Dialled, Search};
use crate::link::channel_options;
use crate::name::Name;
use crate::router::{Router, Settings};
use crate::wire::Secret;
use crate::{Event, Hooks, Map, Member, MemberBuilder, Quota, Refusal, Update, World};

/// A router or a member, by the order in which they were added.
pub(super) type Party = usize;

pub(super) const HUB: Party = 0;
const PATIENCE: Duration = Duration::from_secs(60);

thread_local!(static RANDOM: RefCell<Option<Pcg64>> = const { RefCell::new(None) });

/// Stands in for the system's random numbers on a stage's thread, so that a seed gives one run.
pub(crate) fn seeded_number() -> Option<u64> {
    RANDOM.with_borrow_mut(|random| random.as_mut().map(Rng::random))
}

pub(super) const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

pub(super) fn lan() -> LinkConfig {
    LinkConfig::default().delay(Duration::from_micros(200))
}

pub(super) fn wan() -> LinkConfig {
    LinkConfig::default().delay(ms(50))
}

pub(super) fn down() -> LinkConfig {
    LinkConfig::default().loss(1.0)
}

/// Rooms `0`, `1` and so on in a row, where each sees only its neighbours.
pub(super) fn corridor(rooms: usize) -> Map {
    let mut text = String::from("reach = 1\n");
    for room in 0..rooms {
        let (from, to) = (10 * room, 10 * room + 10);
        text += &format!("[[room]]\nname = '{room}'\nmin = [{from}, 0, 0]\nmax = [{to}, 3, 10]\n");
        if room > 0 {
            text += &format!("[[door]]\nbetween = ['{}', '{room}']\n", room - 1);
        }
    }
    text.parse().unwrap()
}

pub(super) struct Stage {
    /// The time between two turns of the routers.
    pub(super) step: Duration,
    /// For the routers and channels that are made from now on.
    pub(super) settings: Settings,
    pub(super) options: Options,
    parties: Vec<Seat>,
    cables: Vec<Cable>,
    simulation: Simulation,
}

struct Seat {
    router: Option<Router>,
    /// The routers that it dials, and the link that it has to each.
    tickets: Vec<Party>,
    link: LinkConfig,
    line: Line,
}

struct Cable {
    ends: [Party; 2],
    wire: Wire,
}

/// A party's wish for a connection, which the stage grants between two turns.
#[derive(Clone, Default)]
struct Line(Arc<Mutex<Option<Progress>>>);

enum Progress {
    Searching(Search, Duration),
    Found(Box<Dialled>),
}

impl Dial for Line {
    fn start(&mut self, search: Search) {
        *self.0.lock() = Some(Progress::Searching(search, freshwire::now() + search.pause));
    }

    fn cancel(&mut self) {
        *self.0.lock() = None;
    }

    fn poll(&mut self, _: &Waker) -> Option<Result<Dialled, ConnectError>> {
        match self.0.lock().take_if(|progress| matches!(progress, Progress::Found(_)))? {
            Progress::Found(dialled) => Some(Ok(*dialled)),
            Progress::Searching(..) => None,
        }
    }
}

impl Stage {
    /// Its hub has yet to be started.
    pub(super) fn empty(seed: u64) -> Self {
        RANDOM.set(Some(Pcg64::seed_from_u64(!seed)));
        let mut stage = Self {
            step: ms(2),
            settings: Settings::default(),
            options: Options::new(),
            parties: Vec::new(),
            cables: Vec::new(),
            simulation: Simulation::new(seed),
        };
        stage.add(&[], lan());
        stage
    }

    /// With a hub that serves a corridor of six rooms.
    pub(super) fn new() -> Self {
        Self::with(Quota::new(), ())
    }

    pub(super) fn with(quota: Quota, hooks: impl Hooks) -> Self {
        let mut stage = Self::empty(1);
        stage.start_hub(corridor(6), quota, hooks);
        stage
    }

    pub(super) fn add(&mut self, tickets: &[Party], link: LinkConfig) -> Party {
        let (tickets, line) = (tickets.into(), Line::default());
        self.parties.push(Seat { router: None, tickets, link, line });
        self.parties.len() - 1
    }

    pub(super) fn start_hub(&mut self, map: Map, quota: Quota, hooks: impl Hooks) {
        self.serve(HUB, Router::hub(map, quota, Box::new(hooks), self.settings).unwrap());
    }

    pub(super) fn start_relay(&mut self, party: Party) {
        let name = Name::of_member(&format!("relay-{party}")).unwrap();
        let line = Box::new(self.parties[party].line.clone());
        self.serve(party, Router::relay(name, line, PATIENCE, self.settings));
    }

    /// Adds a relay, and waits until it has registered.
    pub(super) fn relay(&mut self, tickets: &[Party], link: LinkConfig) -> Party {
        let relay = self.add(tickets, link);
        self.start_relay(relay);
        self.wait(|stage| (!stage.router(relay).is_isolated()).then_some(()));
        relay
    }

    fn serve(&mut self, party: Party, mut router: Router) {
        let options = channel_options(self.options.clone());
        let listener = Listener::builder(format!("router-{party}")).options(options);
        router.keyring().set_secret(&secret_of(party));
        router.listen(self.simulation.listen(listener).unwrap());
        self.parties[party].router = Some(router);
    }

    pub(super) fn start_member(&mut self, party: Party, builder: MemberBuilder) -> Member {
        self.try_start_member(party, builder).unwrap()
    }

    pub(super) fn try_start_member(
        &mut self,
        party: Party,
        builder: MemberBuilder,
    ) -> Result<Member, crate::Error> {
        builder.start_with(Box::new(self.parties[party].line.clone()))
    }

    /// Joins in the first room, and takes the snapshot.
    pub(super) fn join(&mut self, name: &str, router: Party) -> Member {
        let party = self.add(&[router], lan());
        self.join_as(party, name)
    }

    pub(super) fn join_as(&mut self, party: Party, name: &str) -> Member {
        let member = self.start_member(party, Member::builder("", name));
        self.skip_to(&member, |update| matches!(update, Update::Synced));
        member
    }

    /// Ends a party's links with no word to their other ends, and stops its router.
    pub(super) fn crash(&mut self, party: Party) {
        for cable in self.cables.extract_if(.., |cable| cable.ends.contains(&party)) {
            cable.wire.reconfigure(down());
        }
        self.parties[party].router = None;
        self.parties[party].line.cancel();
    }

    /// Stops a router cleanly.
    pub(super) fn stop(&mut self, party: Party) {
        self.parties[party].router.take().unwrap().close(ms(500));
        self.parties[party].line.cancel();
    }

    /// Changes the links that a party has made, and those that it will make.
    pub(super) fn set_link(&mut self, party: Party, link: LinkConfig) {
        for cable in self.cables.iter().filter(|cable| cable.ends[0] == party) {
            cable.wire.reconfigure(link.clone());
        }
        self.parties[party].link = link;
    }

    /// Cuts for good the links that a party has made so far. It can make new ones.
    pub(super) fn sever(&mut self, party: Party) {
        for cable in self.cables.extract_if(.., |cable| cable.ends[0] == party) {
            cable.wire.reconfigure(down());
        }
    }

    /// What a party's latest link has carried, from it and to it.
    pub(super) fn counters(&self, party: Party) -> [Counters; 2] {
        self.cables.iter().rfind(|cable| cable.ends[0] == party).unwrap().wire.counters()
    }

    pub(super) fn is_running(&self, party: Party) -> bool {
        self.parties[party].router.is_some()
    }

    pub(super) fn router(&self, party: Party) -> &Router {
        self.parties[party].router.as_ref().unwrap()
    }

    pub(super) fn world(&mut self) -> World<'_> {
        World(self.parties[HUB].router.as_mut().unwrap())
    }

    pub(super) fn now(&self) -> Duration {
        self.simulation.elapsed()
    }

    pub(super) fn tick(&mut self) {
        (0..self.parties.len()).for_each(|party| self.answer_search(party));
        for router in self.parties.iter_mut().filter_map(|seat| seat.router.as_mut()) {
            router.turn(Duration::ZERO);
        }
        self.simulation.run_for(self.step);
    }

    pub(super) fn run_for(&mut self, duration: Duration) {
        let end = self.now() + duration;
        while self.now() < end {
            self.tick();
        }
    }

    /// Runs until `wanted` finds something.
    #[track_caller]
    pub(super) fn wait<T>(&mut self, mut wanted: impl FnMut(&mut Self) -> Option<T>) -> T {
        let deadline = self.now() + PATIENCE;
        loop {
            if let Some(found) = wanted(self) {
                return found;
            }
            assert!(self.now() < deadline, "it did not happen");
            self.tick();
        }
    }

    /// Runs, and receives for `member`, until `wanted` finds something.
    #[track_caller]
    pub(super) fn until<T>(
        &mut self,
        member: &Member,
        mut wanted: impl FnMut(Update) -> Option<T>,
    ) -> T {
        self.wait(|_| waiting(member).find_map(&mut wanted))
    }

    #[track_caller]
    pub(super) fn skip_to(&mut self, member: &Member, wanted: impl Fn(&Update) -> bool) -> Update {
        self.until(member, |update| Some(update).filter(&wanted))
    }

    /// Runs until `member` sees exactly these objects.
    #[track_caller]
    pub(super) fn wait_for_view(&mut self, member: &Member, ids: &[&str]) {
        self.wait(|_| (seen_by(member) == ids).then_some(()));
    }

    /// Runs until `member` has ended, and tells why.
    #[track_caller]
    pub(super) fn dismissal(&mut self, member: &Member) -> Refusal {
        match self.wait(|_| member.try_recv().err()) {
            crate::Error::Refused(refusal) => refusal,
            error => panic!("{error}"),
        }
    }

    /// All that `member` receives up to the answer to a sync.
    #[track_caller]
    pub(super) fn sync(&mut self, member: &Member) -> Vec<Update> {
        let mut updates: Vec<_> = waiting(member).collect();
        member.sync().unwrap();
        self.until(member, |update| match update {
            Update::Synced => Some(()),
            update => {
                updates.push(update);
                None
            }
        });
        updates
    }

    /// Connects a party to one of its tickets, if that can be reached.
    pub(super) fn connect(&mut self, party: Party, ticket: usize) -> Option<Dialled> {
        let (router, link) =
            (self.parties[party].tickets[ticket], self.parties[party].link.clone());
        let has_a_map = |router: &Router| !router.map.rooms().is_empty();
        if link == down() || !self.parties[router].router.as_ref().is_some_and(has_a_map) {
            return None;
        }
        // No router turns during the handshake, so that is kept short.
        let builder = Channel::builder(format!("router-{router}"));
        let builder = builder.options(channel_options(self.options.clone()));
        let (channel, wire) =
            self.simulation.connect(builder, lan().delay(link.base_delay())).ok()?;
        wire.reconfigure(link);
        self.cables.push(Cable { ends: [party, router], wire });
        Some(Dialled { channel, ticket, token: Some(Secret(secret_of(router))) })
    }

    fn answer_search(&mut self, party: Party) {
        let line = self.parties[party].line.clone();
        let mut progress = line.0.lock();
        let Some(Progress::Searching(search, begins)) = *progress else { return };
        let (count, first) = (self.parties[party].tickets.len(), search.last.map_or(0, |n| n + 1));
        let mut tickets = first..first + count - usize::from(search.others_only);
        if freshwire::now() >= begins
            && let Some(dialled) = tickets.find_map(|ticket| self.connect(party, ticket % count))
        {
            *progress = Some(Progress::Found(dialled.into()));
        }
    }
}

/// A router's own token.
fn secret_of(router: Party) -> String {
    format!("secret-{router}")
}

/// Takes the updates that wait.
pub(super) fn waiting(member: &Member) -> impl Iterator<Item = Update> {
    std::iter::from_fn(|| member.try_recv().unwrap())
}

/// The ids of the objects in view, in order.
pub(super) fn seen_by(member: &Member) -> Vec<String> {
    waiting(member).for_each(drop);
    let mut ids: Vec<_> = member.visible().iter().map(|object| object.id().to_owned()).collect();
    ids.sort();
    ids
}

/// The data of the events among `updates`, as text.
pub(super) fn events(updates: impl IntoIterator<Item = Update>) -> Vec<String> {
    let events = updates.into_iter().filter_map(event);
    events.map(|event| String::from_utf8_lossy(event.data()).into()).collect()
}

pub(super) fn event(update: Update) -> Option<Event> {
    if let Update::Event(event) = update { Some(event) } else { None }
}

pub(super) fn refusal(update: Update) -> Option<Refusal> {
    if let Update::Refused(refusal) = update { Some(refusal) } else { None }
}
