//! What the public API reaches only by a race.

use std::sync::Arc;
use std::time::Duration;

use super::fan_out::FanOut;
use super::subscriber::Subscriber;
use super::{PublisherLane, SubscriberId};
use crate::sim::{LinkConfig, Simulation};
use crate::{Message, Options};

#[test]
fn a_subscriber_gets_an_event_that_is_sent_the_moment_it_is_listed() {
    let mut simulation = Simulation::new(1);
    let link = LinkConfig::default().delay(Duration::from_millis(5));
    let (server, mut client, _wire) = simulation.pair(link).unwrap();
    let (sender, _receiver) = server.split();
    let (limits, driver) = (Options::new().limits, sender.shared.link.driver().clone());
    let fan_out = FanOut::new(limits, &driver);
    let lane = PublisherLane::first(driver.bind(Arc::clone(&fan_out)));

    let subscriber = Subscriber::new(SubscriberId(1), sender, limits);
    fan_out.add(subscriber, || lane.send("welcome").unwrap());

    let mut next = || client.recv_timeout(Duration::from_secs(1)).unwrap().expect("nothing came");
    assert!(matches!(next(), Message::Synced));
    assert!(matches!(next(), Message::Event(event) if event.data() == b"welcome"));
}
