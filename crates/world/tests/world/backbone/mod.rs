//! One world on several hubs, over real NATS servers.

mod faults;
mod nats;
mod starting;
mod together;

use std::thread;
use std::time::{Duration, Instant};

use freshwire_world::{Backbone, Event, Hub, Map, Member, Running, Update};

use crate::support::{PATIENCE, until};

fn hub_on(address: &str) -> Running {
    Hub::builder(Map::building()).backbone(Backbone::new(address)).bind().unwrap().spawn().unwrap()
}

/// Hubs that have met, one for each address.
fn hubs_on<const N: usize>(addresses: [&str; N]) -> [Running; N] {
    let hubs = addresses.map(hub_on);
    eventually(|| hubs.iter().all(|hub| hub.stats().other_hubs == N - 1));
    hubs
}

#[track_caller]
fn eventually(holds: impl Fn() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "it never came true");
        thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
fn next_event(member: &Member) -> Event {
    until(member, |update| if let Update::Event(event) = update { Some(event) } else { None })
}

/// Waits until the hubs have taken all that `member` has done.
#[track_caller]
fn settle(member: &Member) {
    member.sync().unwrap();
    until(member, |update| matches!(update, Update::Synced).then_some(()));
}

#[track_caller]
fn see_payload(member: &Member, id: &str, payload: &[u8]) {
    let has = || member.object(id).is_some_and(|object| object.payload() == payload);
    if !has() {
        until(member, |_| has().then_some(()));
    }
}

/// Sends numbered events between values, and checks each as it arrives with its pin.
fn exchange_pinned_events(sender: &Member, receiver: &Member, rounds: u8) {
    let avatar = format!("@{}", sender.name());
    for round in 0..rounds {
        sender.set_payload([round, 1]).unwrap();
        sender.send(freshwire_world::Audience::Everyone, "round", [round]).unwrap();
        sender.set_payload([round, 2]).unwrap();
        thread::sleep(Duration::from_millis(2)); // so that they do not all share one message
    }
    for round in 0..rounds {
        assert_eq!(next_event(receiver).data(), [round]);
        assert_eq!(receiver.object(&avatar).unwrap().payload(), [round, 1]);
    }
    see_payload(receiver, &avatar, &[rounds - 1, 2]);
}
