//! A backbone that drops, crawls or is cut, and hubs that stop.

use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use freshwire::Path;
use freshwire_world::{Error, Member, RefusalKind, Update};

use super::nats::{Nats, Proxy};
use super::{eventually, exchange_pinned_events, hubs_on, see_payload, settle};
use crate::support::{PATIENCE, join, until};

#[test]
fn nothing_is_lost_when_nats_drops_messages() {
    let nats = Nats::start("");
    let proxies = [(); 2].map(|()| Proxy::before(&nats));
    let [east, west] = hubs_on(proxies.each_ref().map(|proxy| &*proxy.address));
    let (ada, bob) = (join(&east, "ada"), join(&west, "bob"));
    proxies.iter().for_each(|proxy| proxy.treatment.loss_percent.store(25, Relaxed));

    exchange_pinned_events(&ada, &bob, 100);
    for last_value in 0..12 {
        ada.set_payload([last_value]).unwrap();
        see_payload(&bob, "@ada", &[last_value]);
    }
}

#[test]
fn a_congested_backbone_carries_fewer_newer_values() {
    let nats = Nats::start("");
    let proxy = Proxy::before(&nats);
    let [east, west] = hubs_on([&nats.address, &proxy.address].map(|address| &**address));
    let (ada, bob) = (join(&east, "ada"), join(&west, "bob"));
    proxy.treatment.micros_per_kilobyte.store(4000, Relaxed);

    // 10 MB, which would take that link 40 s.
    for round in 0..1000_u16 {
        ada.set_payload(round.to_le_bytes().repeat(5000)).unwrap();
        thread::sleep(Duration::from_millis(2));
    }
    see_payload(&bob, "@ada", &999_u16.to_le_bytes().repeat(5000));
    let published = east.stats().backbone_bytes_sent;
    assert!((100_000..4_000_000).contains(&published), "{published} bytes");
}

#[test]
fn a_hub_that_is_cut_off_serves_its_own_and_then_the_world_converges() {
    let nats = Nats::start("");
    let proxy = Proxy::before(&nats);
    let [east, west] = hubs_on([&nats.address, &proxy.address].map(|address| &**address));
    let (ada, bob) = (join(&east, "ada"), join(&west, "bob"));
    see_payload(&ada, "@bob", b"");

    proxy.treatment.is_cut.store(true, Relaxed);
    until(&bob, |update| matches!(update, Update::Isolated).then_some(()));
    eventually(|| west.stats().is_isolated);
    until(&ada, |update| matches!(update, Update::Left(left) if left.id() == "@bob").then_some(()));
    let twins = [&east, &west].map(|hub| join(hub, "twin"));
    exchange_pinned_events(&twins[1], &bob, 3);
    for member in [&ada, &bob] {
        member.set_payload("meanwhile").unwrap();
        member.put("prize", "lobby", member.name()).unwrap();
        settle(member);
    }

    proxy.treatment.is_cut.store(false, Relaxed);
    for (member, other) in [(&ada, "@bob"), (&bob, "@ada")] {
        until(member, |update| {
            matches!(update, Update::Rejoined { missed_events: true, .. }).then_some(())
        });
        see_payload(member, other, b"meanwhile");
    }
    let drain = |member: &Member| {
        std::iter::from_fn(|| member.try_recv().transpose()).find_map(Result::err)
    };
    let is_replaced = |twin: &&Member| matches!(drain(twin), Some(Error::Refused(r)) if r.kind() == RefusalKind::Replaced);
    eventually(|| twins.iter().filter(is_replaced).count() == 1);
    eventually(|| {
        let [first, second] = [&ada, &bob].map(|member| {
            drain(member);
            member.object("prize").map(|prize| prize.payload().to_owned())
        });
        first.is_some() && first == second
    });
}

#[test]
fn the_members_of_a_hub_that_stops_rejoin_through_another_with_their_objects() {
    let nats = Nats::start("");
    let [east, west, south] = hubs_on([&*nats.address; 3]);
    let ada = Member::builder(east.ticket(), "ada").fallback(south.ticket()).path(Path::Network);
    let (ada, bob) = (ada.timeout(PATIENCE).join().unwrap(), join(&west, "bob"));
    ada.put("board", "lobby", "notes").unwrap();
    see_payload(&bob, "board", b"notes");

    east.stop().unwrap();
    until(&bob, |update| {
        matches!(update, Update::Left(left) if left.id() == "board").then_some(())
    });
    until(&ada, |update| matches!(update, Update::Disconnected).then_some(()));
    until(&ada, |update| matches!(update, Update::Synced).then_some(()));
    see_payload(&bob, "board", b"notes");
    exchange_pinned_events(&ada, &bob, 3);
}

#[test]
fn an_object_that_is_handed_to_a_hub_that_is_cut_off_comes_back() {
    let nats = Nats::start("");
    let proxy = Proxy::before(&nats);
    let [east, west] = hubs_on([&nats.address, &proxy.address].map(|address| &**address));
    let (ada, _bob) = (join(&east, "ada"), join(&west, "bob"));
    ada.put("robot", "lobby", "parked").unwrap();
    settle(&ada);

    proxy.treatment.is_cut.store(true, Relaxed);
    ada.hand_over("robot", Some("bob")).unwrap();
    // On a busy machine the hub may have given the other up already.
    until(&ada, |update| matches!(update, Update::Granted(_) | Update::Refused(_)).then_some(()));
    assert_eq!(ada.object("robot").unwrap().owner(), Some("ada"));
}
