//! Bridges on virtual time, in the orders of events that a real backbone gives only by chance.

use std::task::{Context, Waker};
use std::time::Duration;

use freshwire::sim::{LinkConfig, Simulation, Wire};

use super::{Action, Bridge};
use crate::backbone::wire::{Body, Note};
use crate::clock::Time;
use crate::link::{Incoming, Link};
use crate::name::Name;
use crate::object::{About, Owner, Value};
use crate::router::{Router, Settings};
use crate::wire::{Application, Record, Secret, Visit};
use crate::{Map, Object, Quota};

/// A bridge, and the end of its link that a hub would have.
struct Site {
    bridge: Bridge,
    hub: Link,
    _wire: Wire,
}

impl Site {
    fn new(simulation: &mut Simulation) -> Self {
        let (channel, hub_end, _wire) = simulation.pair(LinkConfig::default()).unwrap();
        let hub = Router::hub(Map::building(), Quota::new(), Box::new(()), Settings::default());
        let hub = hub.unwrap();
        let mut bridge = Bridge::new(Link::new(channel).unwrap(), hub.map.clone(), hub.rules());
        bridge.take_request(Record::Register { name: name("hub"), token: None }).unwrap();
        Self { bridge, hub: Link::new(hub_end).unwrap(), _wire }
    }

    fn log_in(&mut self, member: &str, attempt: u64) {
        self.bridge.log_in(&Application {
            name: name(member),
            visit: Visit { secret: Secret(7), attempt },
            token: None,
            credential: Secret(Default::default()),
            is_observer: false,
        });
    }

    fn show(&mut self, id: &str, owner: &str) {
        let about = About { id: name(id), owner: Owner::Member(name(owner)), stays: false }.into();
        let position = self.bridge.map.rooms()[0].spawns()[0];
        let value = Value { room: 0, position, payload: Default::default(), born: Time::now() };
        self.bridge.claim_object(Object { about, value });
    }

    /// Takes a turn, and returns what it has published.
    fn publish(&mut self) -> Vec<Vec<u8>> {
        self.bridge.poll(&mut Context::from_waker(Waker::noop())).unwrap();
        let messages = self.bridge.actions().filter_map(|action| match action {
            Action::Publish(_, message) => Some(message),
            Action::Subscribe(_) | Action::Unsubscribe(_) => None,
        });
        messages.collect()
    }

    fn hear(&mut self, other: &mut Self) {
        other.publish().iter().for_each(|message| self.bridge.receive(message));
    }

    /// What has reached the hub.
    fn told(&mut self) -> Vec<Record> {
        while let Some(message) = self.hub.channel.try_recv().unwrap() {
            self.hub.intake.take(message).unwrap();
        }
        let incoming = std::iter::from_fn(|| self.hub.intake.next());
        incoming
            .filter_map(|it| if let Incoming::Record(it, _) = it { Some(*it) } else { None })
            .collect()
    }
}

struct Backbone {
    east: Site,
    west: Site,
    simulation: Simulation,
}

impl Backbone {
    /// The two have yet to hear of each other.
    fn new() -> Self {
        let mut simulation = Simulation::new(1);
        let [east, west] = [(); 2].map(|()| Site::new(&mut simulation));
        Self { east, west, simulation }
    }

    fn settle(&mut self) {
        for _ in 0..30 {
            self.east.hear(&mut self.west);
            self.west.hear(&mut self.east);
            self.simulation.run_for(Duration::from_millis(10));
        }
    }
}

fn name(text: &str) -> Name {
    Name::new("a name", text).unwrap()
}

#[test]
fn a_hub_tells_of_its_members_before_their_objects() {
    let Backbone { east, .. } = &mut Backbone::new();
    east.log_in("ada", 1);
    (0..200).for_each(|number| east.show(&format!("kite {number}"), "ada"));
    let first = east.bridge.own_claims().next();
    assert!(matches!(&first, Some(Note::Claim { id, .. }) if **id == *"@ada"), "{first:?}");
}

#[test]
fn a_member_who_changes_hubs_while_they_are_apart_keeps_its_objects() {
    let mut backbone = Backbone::new();
    backbone.west.log_in("ada", 1);
    backbone.west.show("ball", "ada"); // so that its claim to the kite has the higher rank
    backbone.west.show("kite", "ada");
    backbone.east.log_in("ada", 2);
    backbone.east.show("kite", "ada");
    backbone.settle();
    assert!(backbone.east.bridge.has("kite") && !backbone.west.bridge.has("kite"));
    assert!(!backbone.east.told().contains(&Record::Discard { id: name("kite") }));
}

#[test]
fn a_new_visit_ends_the_old_one_before_it_is_admitted() {
    let mut backbone = Backbone::new();
    (1..=2).for_each(|attempt| backbone.east.log_in("ada", attempt));
    backbone.settle();
    let answers = backbone.east.told().into_iter().filter_map(|record| match record {
        Record::Admit { visit, .. } => Some(("admit", visit.attempt)),
        Record::Dismiss { visit, .. } => Some(("dismiss", visit?.attempt)),
        _ => None,
    });
    assert_eq!(answers.collect::<Vec<_>>(), [("admit", 1), ("dismiss", 1), ("admit", 2)]);
}

#[test]
fn an_object_on_its_way_to_another_hub_is_not_claimed_again() {
    let mut backbone = Backbone::new();
    backbone.east.log_in("ada", 1);
    backbone.east.show("kite", "ada");
    backbone.west.log_in("bob", 1);
    backbone.settle();
    backbone.east.bridge.hand_over(Some(name("ada")), &name("kite"), Some(name("bob")));
    backbone.east.show("kite", "ada"); // its hub has yet to hear that
    backbone.settle();
    assert!(!backbone.east.bridge.has("kite"));
    assert!(backbone.west.told().iter().any(|record| matches!(record, Record::Adopt { .. })));
}

#[test]
fn a_message_that_follows_a_goodbye_does_not_bring_its_hub_back() {
    let mut backbone = Backbone::new();
    backbone.settle();
    let Backbone { east, west, .. } = &mut backbone;
    assert_eq!(east.bridge.siblings.len(), 1);
    west.bridge.say_goodbye();
    east.hear(west);
    east.bridge.receive(&west.bridge.outbox.message(&Body::Hello, Time::now()));
    assert_eq!(east.bridge.siblings.len(), 0);
}

#[test]
fn an_optional_note_of_a_later_version_is_skipped() {
    let mut backbone = Backbone::new();
    backbone.settle();
    for sibling in backbone.west.bridge.siblings.values_mut() {
        sibling.trunk.push(&[Record::FIRST_OPTIONAL, 1, 2, 3], 0);
    }
    backbone.west.log_in("ada", 1);
    backbone.settle();
    assert!(backbone.east.bridge.hub_of(&name("ada")).is_ok());
    assert!(backbone.east.bridge.siblings.values().all(|sibling| sibling.epoch == 0));
}

#[test]
fn a_hub_beyond_the_limit_is_refused() {
    let Backbone { east, west, .. } = &mut Backbone::new();
    for hub in 1..=1024 {
        west.bridge.outbox.hub = hub;
        east.bridge.receive(&west.bridge.outbox.message(&Body::Hello, Time::now()));
    }
    assert_eq!(east.bridge.siblings.len(), 1023);
    assert!(east.bridge.strangers[&1024].contains("1,024"));
}
