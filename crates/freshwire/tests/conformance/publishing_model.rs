//! Random programs of a publisher, with joins, leaves and restarts at any moment, checked against
//! a model that keeps all that was ever published.
//!
//! Every message carries its place in that history, so each can be judged when it arrives.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use freshwire::sim::{LinkConfig, Simulation, Wire};
use freshwire::{
    Activity, Channel, CloseReason, Closed, Listener, Message, Options, Priority, Publisher,
};

use crate::rig::*;

/// Runs go on until subscribers have ended in every way.
const LEAST_RUNS: u64 = 12;
const MOST_RUNS: u64 = 100;
const STEPS: usize = 1500;
const LANES: u32 = 4;
const KEYS: u64 = 6;
const MOST_SUBSCRIBERS: usize = 5;
const WINDOW: usize = 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    Set(u64),
    Remove(u64),
    Event,
    Close,
}

/// What one publisher has done, on which lane.
#[derive(Default)]
struct History(Vec<(u32, Step)>);

/// The place of each key's value.
type State = BTreeMap<u64, usize>;

impl History {
    fn of(&self, lane: u32, from: usize) -> impl Iterator<Item = (usize, Step)> {
        let steps = self.0.iter().enumerate().skip(from);
        steps.filter(move |(_, it)| it.0 == lane).map(|(place, it)| (place, it.1))
    }

    fn state_before(&self, lane: u32, end: usize) -> State {
        let mut state = State::new();
        for (place, step) in self.of(lane, 0).take_while(|&(place, _)| place < end) {
            match step {
                Step::Set(key) => _ = state.insert(key, place),
                Step::Remove(key) => _ = state.remove(&key),
                Step::Close => state.clear(),
                Step::Event => {}
            }
        }
        state
    }

    fn next_barrier(&self, lane: u32, from: usize) -> Option<(usize, Step)> {
        self.of(lane, from).find(|(_, step)| matches!(step, Step::Event | Step::Close))
    }
}

/// What a subscriber has been handed of one lane.
#[derive(Default)]
struct View {
    held: State,
    /// For each key, no value before this place may come any more.
    floor: State,
    /// Every barrier before this place has come.
    passed: usize,
}

struct Subscriber {
    channel: Channel,
    wire: Wire,
    history: Rc<RefCell<History>>,
    joined_at: usize,
    /// The lanes that it asked for.
    views: BTreeMap<u32, View>,
    is_synced: bool,
    reads_from: Duration,
}

impl Subscriber {
    /// Returns why its channel has ended, if it has.
    fn read(&mut self, most: u64) -> Option<Closed> {
        for _ in 0..most {
            match self.channel.try_recv() {
                Ok(Some(message)) => self.judge(&message),
                Ok(None) => break,
                Err(closed) => return Some(closed),
            }
        }
        None
    }

    fn judge(&mut self, message: &Message) {
        let Some(lane) = message.lane() else {
            return if matches!(message, Message::Synced) {
                self.judge_synced()
            };
        };
        let history = self.history.borrow();
        let view = self.views.get_mut(&lane).expect("it did not ask for this lane");
        let barrier = history.next_barrier(lane, view.passed);
        let end = barrier.map_or(usize::MAX, |(place, _)| place);
        match message {
            Message::State(state) => {
                let (key, place) = (state.key().as_integer().unwrap(), place_of(state.data()));
                assert_eq!(history.0[place], (lane, Step::Set(key)), "a value is made up");
                assert!(place < end, "a value has overtaken an event");
                let is_past = place < view.passed;
                assert!(
                    !is_past || history.state_before(lane, view.passed).get(&key) == Some(&place)
                );
                let floor = view.floor.insert(key, place + 1);
                assert!(floor <= Some(place), "a key has gone back in time");
                view.held.insert(key, place);
            }
            Message::Removed(removed) => {
                let key = removed.key().as_integer().unwrap();
                let held = view.held.remove(&key).expect("a key is removed that it never had");
                let removal = history.of(lane, held).find(|&(_, step)| step == Step::Remove(key));
                assert!(removal.is_some_and(|(place, _)| place < end), "a removal is made up");
            }
            Message::Event(event) => {
                assert_eq!(barrier, Some((place_of(event.data()), Step::Event)), "a gap");
                assert_eq!(view.held, history.state_before(lane, end), "the wrong state is pinned");
                view.passed = end + 1;
            }
            Message::LaneClosed(_) => {
                assert_eq!(barrier, Some((end, Step::Close)), "a gap");
                assert_eq!(view.held, history.state_before(lane, end), "the wrong state is pinned");
                (view.held, view.passed) = (State::new(), end + 1);
            }
            other => panic!("{other:?} was never sent"),
        }
    }

    fn judge_synced(&mut self) {
        assert!(!std::mem::replace(&mut self.is_synced, true), "it is synced twice");
        let history = self.history.borrow();
        for (&lane, view) in &self.views {
            for (key, place) in history.state_before(lane, self.joined_at) {
                assert!(view.floor.get(&key) > Some(&place), "{lane}: {key} is not synced");
            }
        }
    }

    fn judge_complete(&self) {
        let history = self.history.borrow();
        assert!(self.is_synced, "it was never synced");
        for (&lane, view) in &self.views {
            assert_eq!(history.next_barrier(lane, view.passed), None, "an event is missing");
            assert_eq!(view.held, history.state_before(lane, usize::MAX), "a value is missing");
        }
    }

    fn judge_ending(&self, closed: &Closed) {
        let history = self.history.borrow();
        let is_event =
            |(lane, step): &&(u32, Step)| *step == Step::Event && self.views.contains_key(lane);
        let events = history.0[self.joined_at..].iter().filter(is_event).count();
        match closed.reason() {
            CloseReason::ByPeer => self.judge_complete(),
            CloseReason::Lagged => assert!(events > WINDOW, "it had room for all {events} events"),
            CloseReason::Aborted(_) => {}
            other => panic!("{other:?}"),
        }
    }
}

fn place_of(data: &[u8]) -> usize {
    number(&data[..8]) as usize
}

struct World {
    subscribers: Vec<Subscriber>,
    publisher: Publisher,
    history: Rc<RefCell<History>>,
    priorities: BTreeMap<u32, Priority>,
    endings: Vec<CloseReason>,
    dice: Dice,
    simulation: Simulation,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut simulation = Simulation::new(seed);
        let (subscribers, history, priorities, endings) = Default::default();
        let (publisher, dice) = (Self::bind(&mut simulation), Dice::new(seed));
        Self { subscribers, publisher, history, priorities, endings, dice, simulation }
    }

    fn bind(simulation: &mut Simulation) -> Publisher {
        let builder = Listener::builder("model").options(Options::new().max_events(WINDOW));
        Publisher::new(simulation.listen(builder).unwrap())
    }

    fn step(&mut self) {
        let some = self.dice.below(MOST_SUBSCRIBERS as u64) as usize;
        match (self.dice.below(1000), some < self.subscribers.len()) {
            (0..2, _) => self.restart(),
            (2..30, false) => self.join(),
            (2..6, true) => drop(self.subscribers.swap_remove(some)),
            (6..12, true) => {
                let pause = ms(self.dice.below(3000));
                self.subscribers[some].reads_from = self.simulation.elapsed() + pause;
            }
            (12..30, true) => {
                let link = self.any_link();
                self.subscribers[some].wire.reconfigure(link);
            }
            (30..400, _) => self.pass_time(),
            _ => self.publish(),
        }
    }

    fn any_link(&mut self) -> LinkConfig {
        match self.dice.below(4) {
            0 => faulty_link(),
            1 => delayed(ms(20)).rate(300_000).loss(0.02),
            _ => delayed(ms(self.dice.below(30))),
        }
    }

    fn publish(&mut self) {
        let (number, key) = (self.dice.below(LANES.into()) as u32, self.dice.below(KEYS));
        let priority = if number == 0 { Priority::Normal } else { Priority::ALL[key as usize % 4] };
        let priority = *self.priorities.entry(number).or_insert(priority);
        let lane = self.publisher.lane(number, priority).unwrap();
        let mut data = (self.history.borrow().0.len() as u64).to_le_bytes().to_vec();
        data.resize([8, 8, 40, 200, 200, 6000][self.dice.below(6) as usize], 0);
        let (step, outcome) = match self.dice.below(100) {
            0..3 if number != 0 => {
                self.priorities.remove(&number);
                (Step::Close, lane.close())
            }
            0..12 => (Step::Remove(key), lane.remove(key)),
            12..35 => (Step::Event, lane.send(&data[..8])),
            _ => (Step::Set(key), lane.set(key, &data)),
        };
        outcome.unwrap();
        self.history.borrow_mut().0.push((number, step));
    }

    fn pass_time(&mut self) {
        self.simulation.run_for(ms(self.dice.below(12)));
        let (now, most) = (self.simulation.elapsed(), self.dice.below(40));
        self.read(|subscriber| if now >= subscriber.reads_from { most } else { 0 });
    }

    fn read(&mut self, most: impl Fn(&Subscriber) -> u64) {
        self.subscribers.retain_mut(|subscriber| {
            let Some(closed) = subscriber.read(most(subscriber)) else { return true };
            subscriber.judge_ending(&closed);
            self.endings.push(closed.reason().clone());
            false
        });
    }

    fn join(&mut self) {
        let wants_all = self.dice.below(2) == 0;
        let lanes: Vec<_> = (0..LANES).filter(|_| wants_all || self.dice.below(2) == 0).collect();
        let (builder, link) = (Channel::builder("model").lanes(lanes.clone()), self.any_link());
        let (channel, wire) = self.simulation.connect(builder, link).unwrap();
        // These are in the snapshot, and the others have yet to be given them.
        (0..self.dice.below(5)).for_each(|_| self.publish());
        while !matches!(self.publisher.recv().unwrap(), Activity::Joined(_)) {}
        let (history, joined_at) = (Rc::clone(&self.history), self.history.borrow().0.len());
        let views =
            lanes.into_iter().map(|lane| (lane, View { passed: joined_at, ..View::default() }));
        self.subscribers.push(Subscriber {
            channel,
            wire,
            history,
            joined_at,
            views: views.collect(),
            is_synced: false,
            reads_from: Duration::ZERO,
        });
    }

    fn restart(&mut self) {
        match self.dice.below(2) {
            0 => self.publisher.abort("it crashed"),
            _ => _ = self.publisher.try_close(secs(20)),
        }
        self.publisher = Self::bind(&mut self.simulation);
        (self.history, self.priorities) = Default::default();
    }

    /// Heals every link. Whoever is still subscribed must then get everything.
    fn settle(&mut self) {
        self.subscribers.iter().for_each(|it| it.wire.reconfigure(delayed(ms(5))));
        for _ in 0..300 {
            self.simulation.run_for(ms(100));
            self.read(|_| u64::MAX);
        }
        self.subscribers.iter().for_each(Subscriber::judge_complete);
        assert_eq!(self.publisher.subscribers().len(), self.subscribers.len(), "a ghost remains");
    }
}

#[test]
fn subscribers_get_every_promise_whenever_they_join_and_whatever_restarts() {
    let crashed = CloseReason::Aborted("it crashed".into());
    let mut unmet = vec![CloseReason::ByPeer, CloseReason::Lagged, crashed];
    let mut survivors = 0;
    for (count, run) in (1..=MOST_RUNS).zip(seed() * MOST_RUNS..) {
        println!("run {run}");
        let mut world = World::new(run);
        (0..STEPS).for_each(|_| world.step());
        world.settle();
        survivors += world.subscribers.len();
        unmet.retain(|reason| !world.endings.contains(reason));
        if count >= LEAST_RUNS && survivors > 0 && unmet.is_empty() {
            return;
        }
    }
    panic!("{survivors} subscribers stayed to the end, and none ended as {unmet:?}");
}
