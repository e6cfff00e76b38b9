//! Channels that connect again.

use std::collections::{BTreeMap, BTreeSet};

use freshwire::sim::LinkConfig;
use freshwire::{
    BindError, Channel, CommandError, FlushError, Listener, Message, Mirror, Options, Outgoing,
    Path, Priority, Reset, SendError, WaitSet,
};
use freshwire_sim::Proxy;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::rig::{
    PATIENCE, Rig, Setup, accept, describe, ending, flush, ms, next, next_command, secs, seed,
    take, unique_name,
};

on_real_paths!(
    a_reset_follows_the_old_messages_and_precedes_the_new,
    lanes_and_state_are_sent_again_with_their_age,
    events_that_were_not_read_are_reported_and_fail_the_next_flush,
    an_open_command_ends_as_unknown_and_the_next_is_answered,
    between_connections_state_is_taken_and_events_wait,
    a_mirror_forgets_the_peers_keys,
    a_value_with_a_lifetime_turns_stale_before_the_reset,
    tasks_and_wait_sets_are_woken_across_a_reset,
    a_close_waits_for_the_connection_that_can_take_the_state,
    a_close_with_no_peer_says_what_was_not_delivered,
    a_refusal_that_will_last_ends_the_channel,
    a_listener_restarted_with_its_identity_is_found_again,
    the_limits_of_the_newest_connection_hold,
    every_promise_holds_across_resets_at_random_moments,
);

fn redialling(rig: &Rig, listener: &Listener) -> Channel {
    rig.dialer(listener.ticket()).redial(true).connect().unwrap()
}

/// A listener that serves one peer at a time, so that a client stays out while `server` is held.
fn setting(rig: &Rig) -> (Listener, Channel, Channel) {
    let listener = rig.listener(&unique_name()).max_peers(1).bind().unwrap();
    let client = redialling(rig, &listener);
    let server = accept(&listener);
    (listener, client, server)
}

#[track_caller]
fn next_reset(client: &mut Channel) -> Reset {
    match next(client) {
        Message::Reset(reset) => reset,
        other => panic!("{other:?} came in place of a reset"),
    }
}

fn cut_off(server: &Channel, client: &mut Channel) -> Reset {
    server.abort("cut off");
    next_reset(client)
}

fn let_back(listener: &Listener, old: Channel, client: &mut Channel) -> Channel {
    drop(old);
    assert!(matches!(next(client), Message::Reachable));
    accept(listener)
}

fn a_reset_follows_the_old_messages_and_precedes_the_new(rig: &Rig) {
    let (listener, mut client, mut server) = setting(rig);
    for event in ["first", "second"] {
        server.send(event).unwrap();
        server.close(PATIENCE).unwrap();
        drop(server);
        server = accept(&listener);
    }
    server.send("third").unwrap();
    for event in ["first", "second"] {
        assert_eq!(take(&mut client, 1), [format!("event {event}")]);
        assert!(next_reset(&mut client).cause().is_clean());
        assert!(matches!(next(&mut client), Message::Reachable));
    }
    assert_eq!(take(&mut client, 1), ["event third"]);
    assert_eq!(client.closed(), None);
}

fn lanes_and_state_are_sent_again_with_their_age(rig: &Rig) {
    let (listener, mut client, server) = setting(rig);
    let mut lane = client.lane(3, Priority::Urgent).unwrap();
    let mut closed = client.lane(4, Priority::Normal).unwrap();
    lane.set("old", Outgoing::new("a").age(secs(100))).unwrap();
    client.set("removed", "b").unwrap();
    client.remove("removed").unwrap();
    closed.set("gone", "c").unwrap();
    closed.close().unwrap();
    cut_off(&server, &mut client);

    let mut server = let_back(&listener, server, &mut client);
    lane.send("on the old handle").unwrap();
    let Message::State(state) = next(&mut server) else { panic!("the state comes first") };
    assert_eq!((state.lane(), state.data()), (3, &b"a"[..]));
    assert!(state.age() > secs(99));
    assert!(matches!(next(&mut server), Message::Event(event) if event.lane() == 3));
    client.close(PATIENCE).unwrap();
    assert!(ending(&mut server).is_clean());
}

fn events_that_were_not_read_are_reported_and_fail_the_next_flush(rig: &Rig) {
    let (listener, mut client, mut server) = setting(rig);
    client.send("read").unwrap();
    take(&mut server, 1);
    rig.eventually("the client hears that it was read", || client.backlog().is_zero());
    client.send("unread").unwrap();
    flush(&client);

    let reset = cut_off(&server, &mut client);
    let lost: Vec<_> = reset.unacknowledged().iter().map(|event| event.data()).collect();
    assert_eq!(lost, [b"unread"]);
    assert!(reset.cause().to_string().contains("cut off"));
    let _server = let_back(&listener, server, &mut client);
    assert!(matches!(client.flush(PATIENCE), Err(FlushError::Closed(_))));
    flush(&client);
}

fn an_open_command_ends_as_unknown_and_the_next_is_answered(rig: &Rig) {
    let (listener, mut client, mut server) = setting(rig);
    let call = client.command("first", PATIENCE).unwrap();
    let held = next_command(&mut server);
    cut_off(&server, &mut client);
    assert!(matches!(call.wait(), Err(CommandError::Unknown(_))));
    drop(held);

    let mut server = let_back(&listener, server, &mut client);
    let call = client.command("second", PATIENCE).unwrap();
    next_command(&mut server).reply("done").unwrap();
    assert_eq!(call.wait().unwrap().data(), b"done");
}

fn between_connections_state_is_taken_and_events_wait(rig: &Rig) {
    let (listener, mut client, server) = setting(rig);
    cut_off(&server, &mut client);
    client.set("x", "1").unwrap();
    client.set("x", "2").unwrap();
    assert_eq!(client.try_send("e"), Err(SendError::Full));
    assert_eq!(client.try_command("c", PATIENCE).err(), Some(SendError::Full));
    assert_eq!(client.try_flush(), Ok(false));

    drop(server);
    client.send_timeout("e", PATIENCE).unwrap();
    assert_eq!(take(&mut accept(&listener), 2), ["x=2", "event e"]);
}

fn a_mirror_forgets_the_peers_keys(rig: &Rig) {
    let (_listener, client, mut server) = setting(rig);
    let mut mirror = Mirror::new(client.split().1);
    server.set("ghost", "boo").unwrap();
    rig.eventually("the value arrives", || mirror.drain().is_ok() && mirror.get("ghost").is_some());
    server.abort("cut off");
    assert!(matches!(mirror.recv_timeout(PATIENCE), Ok(Some(Message::Reset(_)))));
    assert!(mirror.get("ghost").is_none() && !mirror.is_reachable());
}

fn a_value_with_a_lifetime_turns_stale_before_the_reset(rig: &Rig) {
    let (_listener, mut client, mut server) = setting(rig);
    server.set("mode", "driving").unwrap();
    server.set("speed", Outgoing::new("5").lifetime(secs(3600))).unwrap();
    take(&mut client, 2);
    server.abort("cut off");
    assert!(matches!(next(&mut client), Message::Stale(it) if it.key().as_name() == Some("speed")));
    next_reset(&mut client);
}

fn tasks_and_wait_sets_are_woken_across_a_reset(rig: &Rig) {
    let (listener, mut client, server) = setting(rig);
    server.abort("cut off");
    assert!(matches!(rig.block_on(client.recv_async()), Ok(Message::Reset(_))));
    drop(server);
    rig.block_on(client.send_async("e")).unwrap();

    let set = WaitSet::new();
    set.insert(1, &mut client);
    let mut server = accept(&listener);
    server.send("back").unwrap();
    let mut heard = Vec::new();
    while heard.len() < 2 {
        assert_eq!(set.wait_timeout(PATIENCE), [1]);
        heard.extend(std::iter::from_fn(|| client.try_recv().unwrap()));
    }
    assert_eq!(describe(&heard[1]), "event back");
}

fn a_close_waits_for_the_connection_that_can_take_the_state(rig: &Rig) {
    let (listener, mut client, server) = setting(rig);
    cut_off(&server, &mut client);
    client.set("x", "last").unwrap();
    assert_eq!(client.try_close(PATIENCE), Ok(false));
    drop(server);
    client.close(PATIENCE).unwrap();
    let mut server = accept(&listener);
    assert_eq!(take(&mut server, 1), ["x=last"]);
    assert!(ending(&mut server).is_clean());
}

fn a_close_with_no_peer_says_what_was_not_delivered(rig: &Rig) {
    for has_state in [false, true] {
        let (_listener, mut client, server) = setting(rig);
        cut_off(&server, &mut client);
        if has_state {
            client.set("x", "1").unwrap();
        }
        assert_eq!(client.close(if has_state { ms(20) } else { PATIENCE }).is_err(), has_state);
        ending(&mut client);
        assert!(matches!(client.set("x", "2"), Err(SendError::Closed(_))));
    }
}

fn a_refusal_that_will_last_ends_the_channel(rig: &Rig) {
    let (name, folder) = (unique_name(), tempfile::tempdir().unwrap());
    let bind = |kind| {
        let builder = rig
            .listener(&name)
            .network("127.0.0.1:0")
            .identity_file(folder.path().join("identity"));
        builder.service_type(kind).bind()
    };
    let listener = bind("arm/1").unwrap();
    let mut client =
        rig.dialer(listener.ticket()).service_type("arm/1").redial(true).connect().unwrap();
    let server = accept(&listener);
    drop(listener);
    cut_off(&server, &mut client);
    drop(server);
    let _listener = rebind(rig, || bind("arm/2"));
    assert!(ending(&mut client).to_string().contains("arm/1"));
}

/// The port is free only once the last channel on it has gone.
fn rebind(rig: &Rig, bind: impl Fn() -> Result<Listener, BindError>) -> Listener {
    let mut listener = None;
    rig.eventually("the port is free", || {
        listener = bind().ok();
        listener.is_some()
    });
    listener.unwrap()
}

fn a_listener_restarted_with_its_identity_is_found_again(rig: &Rig) {
    let (name, folder) = (unique_name(), tempfile::tempdir().unwrap());
    let bind = || {
        rig.listener(&name)
            .network("127.0.0.1:0")
            .identity_file(folder.path().join("identity"))
            .bind()
    };
    let listener = bind().unwrap();
    let mut client = redialling(rig, &listener);
    client.set("x", "kept").unwrap();
    let server = accept(&listener);
    drop(listener);
    cut_off(&server, &mut client);
    drop(server);
    assert_eq!(take(&mut accept(&rebind(rig, bind)), 1), ["x=kept"]);
}

fn the_limits_of_the_newest_connection_hold(rig: &Rig) {
    let (name, folder) = (unique_name(), tempfile::tempdir().unwrap());
    let bind = |bytes| {
        let options = rig.adapt(Options::new().max_message_bytes(bytes));
        let builder = rig.listener(&name).options(options);
        builder.network("127.0.0.1:0").identity_file(folder.path().join("identity")).bind()
    };
    let listener = bind(8000).unwrap();
    let mut client = redialling(rig, &listener);
    let server = accept(&listener);
    drop(listener);
    cut_off(&server, &mut client);
    drop(server);
    let listener = rebind(rig, || bind(2000));
    assert!(matches!(next(&mut client), Message::Reachable));

    let too_large = Err(SendError::TooLarge { bytes: 4000, limit: 2000 });
    assert_eq!(client.set("x", &[0; 4000]), too_large);
    assert_eq!(client.try_send(&[0; 4000]), too_large);
    client.set("x", "fits").unwrap();
    assert_eq!(take(&mut accept(&listener), 1), ["x=fits"]);
}

/// What the client has sent, and what became of it.
#[derive(Default)]
struct Ledger {
    state: BTreeMap<u64, u64>,
    /// The state at each event.
    events: BTreeMap<u64, BTreeMap<u64, u64>>,
    read: BTreeSet<u64>,
    reported: BTreeSet<u64>,
    /// What the current server holds.
    held: BTreeMap<u64, u64>,
}

fn number(data: &[u8]) -> u64 {
    u64::from_le_bytes(data.try_into().unwrap())
}

impl Ledger {
    fn send(&mut self, rng: &mut impl Rng, client: &mut Channel, serial: u64) {
        let key = rng.random_range(0..4);
        match rng.random_range(0..10) {
            0..5 => {
                _ = (
                    client.set(key, &serial.to_le_bytes()).unwrap(),
                    self.state.insert(key, serial),
                )
            }
            5 => _ = (client.remove(key).unwrap(), self.state.remove(&key)),
            _ => match client.try_send(&serial.to_le_bytes()) {
                Ok(()) => _ = self.events.insert(serial, self.state.clone()),
                Err(error) => assert_eq!(error, SendError::Full),
            },
        }
    }

    fn read(&mut self, server: &mut Channel, most: usize) {
        for message in std::iter::from_fn(|| server.try_recv().ok().flatten()).take(most) {
            match message {
                Message::State(it) => {
                    _ = self.held.insert(it.key().as_integer().unwrap(), number(it.data()))
                }
                Message::Removed(it) => _ = self.held.remove(&it.key().as_integer().unwrap()),
                Message::Event(event) => {
                    let serial = number(event.data());
                    assert!(self.read.last() < Some(&serial), "an event came twice or late");
                    assert_eq!(self.held, self.events[&serial], "an event saw the wrong state");
                    self.read.insert(serial);
                }
                _ => {}
            }
        }
    }

    fn hear_resets(&mut self, client: &mut Channel) {
        while let Some(message) = client.try_recv().unwrap() {
            if let Message::Reset(reset) = message {
                self.reported.extend(reset.unacknowledged().iter().map(|it| number(it.data())));
            }
        }
    }

    /// A server that has ended is dropped with whatever it had not read, as if it had crashed.
    fn take_over(&mut self, listener: &Listener, server: &mut Channel) {
        if let Some(next) = listener.try_accept().unwrap() {
            *server = next;
            self.held.clear();
        }
    }

    fn settle(
        &mut self,
        rig: &Rig,
        listener: &Listener,
        client: &mut Channel,
        server: &mut Channel,
    ) {
        rig.eventually("each event is read or reported, and the state is whole", || {
            self.take_over(listener, server);
            self.read(server, usize::MAX);
            self.hear_resets(client);
            let is_known = |event| self.read.contains(event) || self.reported.contains(event);
            server.closed().is_none() && self.held == self.state && self.events.keys().all(is_known)
        });
    }
}

fn every_promise_holds_across_resets_at_random_moments(rig: &Rig) {
    let mut rng = Pcg64Mcg::seed_from_u64(seed());
    let listener = rig.listener(&unique_name()).bind().unwrap();
    let mut client = redialling(rig, &listener);
    let mut server = accept(&listener);
    let (mut ledger, mut serial) = (Ledger::default(), 0);
    for _ in 0..6 {
        rig.eventually("the client is back", || {
            serial += 1;
            ledger.send(&mut rng, &mut client, serial);
            ledger.take_over(&listener, &mut server);
            server.closed().is_none() && rng.random_bool(0.02)
        });
        for _ in 0..rng.random_range(1..200) {
            serial += 1;
            ledger.send(&mut rng, &mut client, serial);
            ledger.read(&mut server, rng.random_range(0..2));
        }
        server.abort("restarting");
    }
    ledger.settle(rig, &listener, &mut client, &mut server);
    assert!(!ledger.read.is_empty() && !ledger.reported.is_subset(&ledger.read));
}

#[test]
fn two_outages_back_to_back_lose_no_event_silently() {
    let rig = Rig::new(Setup::Network);
    let impatient = Options::new().unreachable_after(ms(100)).closed_after(ms(400));
    let listener = rig.listener(&unique_name()).bind().unwrap();
    let address = ([127, 0, 0, 1], listener.ticket().port().unwrap()).into();
    let proxy = Proxy::start(address, LinkConfig::default(), LinkConfig::default(), 1).unwrap();
    let ticket = listener.ticket().via(proxy.local_addr()).unwrap();
    let dialer = rig.dialer(ticket).path(Path::Network).options(impatient);
    let mut client = dialer.redial(true).connect().unwrap();
    let mut server = accept(&listener);
    let (mut ledger, mut rng, mut serial) = (Ledger::default(), Pcg64Mcg::seed_from_u64(seed()), 0);
    for _ in 0..2 {
        proxy.cut();
        let (events, reported) = (ledger.events.len(), ledger.reported.len());
        rig.eventually("the outage is noticed", || {
            serial += 1;
            ledger.send(&mut rng, &mut client, serial);
            ledger.hear_resets(&mut client);
            ledger.reported.len() > reported
        });
        assert!(ledger.events.len() > events);
        proxy.restore();
        server.abort("its client has given it up");
        ledger.settle(&rig, &listener, &mut client, &mut server);
    }
}
