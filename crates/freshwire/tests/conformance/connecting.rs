//! Listeners, names, tickets, paths, and every refusal to connect or bind.

use std::thread;

use freshwire::{
    BindError, Channel, ConnectError, Driver, Listener, Options, Path, Ticket, TicketError, WaitSet,
};

use crate::rig::*;

on_real_paths!(
    a_client_can_send_before_it_is_accepted,
    a_client_that_starts_first_waits_for_the_listener,
    a_client_that_asks_for_another_type_is_refused,
    peers_beyond_the_limit_are_refused_until_one_leaves,
    a_dropped_listener_frees_its_name_and_turns_away_those_who_wait,
    a_name_in_use_is_refused_and_its_owner_serves_on,
    any_printable_text_is_a_name,
    tasks_connect_and_accept,
    a_wait_set_wakes_for_a_new_peer,
);

on!([local Local, network Network]:
    a_wrong_pin_or_token_is_refused_and_harms_no_other_channel,
    a_peer_that_stops_running_is_unreachable_until_it_runs_again,
);

fn on_loopback(name: &str) -> freshwire::ListenerBuilder {
    Listener::builder(name).network("127.0.0.1:0")
}

fn a_client_can_send_before_it_is_accepted(rig: &Rig) {
    let listener = rig.listener(&unique_name()).bind().unwrap();
    assert!(listener.try_accept().unwrap().is_none());
    assert!(listener.accept_timeout(ms(5)).unwrap().is_none());
    let mut client = rig.dialer(listener.ticket().to_string()).connect().unwrap();
    client.set("x", "1").unwrap();
    client.send("hello").unwrap();
    client.close(PATIENCE).unwrap();

    let mut server = listener.accept().unwrap();
    assert_eq!(take(&mut server, 2), ["x=1", "event hello"]);
    assert!(ending(&mut server).is_clean());
}

fn a_client_that_starts_first_waits_for_the_listener(rig: &Rig) {
    let (name, folder) = (unique_name(), tempfile::tempdir().unwrap());
    // An address of its own, so that no other test takes the port between the two listeners.
    let bind = || match rig.path() {
        Path::Network => {
            let builder = rig.listener(&name).network("127.8.8.8:0");
            builder.identity_file(folder.path().join("identity")).bind().unwrap()
        }
        _ => rig.listener(&name).bind().unwrap(),
    };
    let dialer = rig.dialer(bind().ticket());
    let client = thread::spawn(|| {
        let mut client = dialer.connect().unwrap();
        client.send("early").unwrap();
        client.close(PATIENCE).unwrap();
    });
    rig.sleep(ms(50));
    assert_eq!(take(&mut accept(&bind()), 1), ["event early"]);
    client.join().unwrap();
}

fn a_client_that_asks_for_another_type_is_refused(rig: &Rig) {
    let listener = rig.listener(&unique_name()).service_type("arm/2").bind().unwrap();
    let dialer = rig.dialer(listener.ticket());
    let refusal = dialer.clone().service_type("arm/1").connect().unwrap_err();
    assert!(
        matches!(&refusal, ConnectError::WrongType { wanted, .. } if wanted == "arm/1"),
        "{refusal}"
    );
    assert!(listener.try_accept().unwrap().is_none());
    dialer.clone().service_type("arm/2").connect().unwrap();
    dialer.connect().unwrap();
}

fn peers_beyond_the_limit_are_refused_until_one_leaves(rig: &Rig) {
    let listener = rig.listener(&unique_name()).max_peers(1).bind().unwrap();
    let connect = || rig.dialer(listener.ticket()).connect();
    let mut first = connect().unwrap();
    assert!(matches!(connect(), Err(ConnectError::Busy)));
    let mut server = accept(&listener);
    assert!(matches!(connect(), Err(ConnectError::Busy)));
    first.send("unharmed").unwrap();
    assert_eq!(take(&mut server, 1), ["event unharmed"]);
    drop(server);
    connect().unwrap();
}

fn a_dropped_listener_frees_its_name_and_turns_away_those_who_wait(rig: &Rig) {
    let name = unique_name();
    let listener = rig.listener(&name).bind().unwrap();
    let mut accepted = rig.dialer(listener.ticket()).connect().unwrap();
    let mut server = accept(&listener);
    let mut ignored = rig.dialer(listener.ticket()).connect().unwrap();
    drop(listener);

    assert!(!ending(&mut ignored).is_clean());
    accepted.send("lives on").unwrap();
    assert_eq!(take(&mut server, 1), ["event lives on"]);
    rig.listener(&name).bind().unwrap();
}

fn a_name_in_use_is_refused_and_its_owner_serves_on(rig: &Rig) {
    let name = unique_name();
    let owner = rig.listener(&name).bind().unwrap();
    let refusal = rig.listener(&name).bind().unwrap_err();
    assert!(matches!(&refusal, BindError::NameInUse { name: used } if *used == name), "{refusal}");
    let mut client = rig.dialer(owner.ticket()).connect().unwrap();
    client.send("e").unwrap();
    assert_eq!(take(&mut accept(&owner), 1), ["event e"]);
}

fn any_printable_text_is_a_name(rig: &Rig) {
    let longest = format!("{:x<255}", unique_name());
    for name in [format!("../{}/左 arm?#%2F&", unique_name()), longest] {
        let listener = rig.listener(&name).service_type(&name).bind().unwrap();
        let ticket: Ticket = listener.ticket().to_string().parse().unwrap();
        assert_eq!(ticket.name(), name);
        rig.dialer(ticket).service_type(&name).connect().unwrap();
        let listed = freshwire::services().unwrap().into_iter().find(|s| s.name == name).unwrap();
        assert_eq!((listed.service_type, listed.port), (Some(name), listener.ticket().port()));
    }
}

fn tasks_connect_and_accept(rig: &Rig) {
    let listener = rig.listener(&unique_name()).bind().unwrap();
    let both = zip(listener.accept_async(), rig.dialer(listener.ticket()).connect_async());
    let (server, client) = rig.block_on(both);
    client.unwrap().send("e").unwrap();
    assert_eq!(take(&mut server.unwrap(), 1), ["event e"]);
}

fn a_wait_set_wakes_for_a_new_peer(rig: &Rig) {
    let (set, mut listener) = (WaitSet::new(), rig.listener(&unique_name()).bind().unwrap());
    set.insert(3, &mut listener);
    assert!(listener.try_accept().unwrap().is_none() && set.try_wait().is_empty());
    let dialer = rig.dialer(listener.ticket());
    let client = thread::spawn(|| dialer.connect().unwrap());
    assert_eq!(set.wait_timeout(PATIENCE), [3]);
    assert!(listener.try_accept().unwrap().is_some());
    client.join().unwrap();
}

/// `ticket` with the value of one field taken from `other`.
fn with_field_of(ticket: &Ticket, other: &Ticket, field: &str) -> String {
    let value = |ticket: &Ticket| {
        let text = ticket.to_string();
        text.split(['?', '&']).find(|part| part.starts_with(field)).unwrap().to_owned()
    };
    ticket.to_string().replace(&value(ticket), &value(other))
}

fn a_wrong_pin_or_token_is_refused_and_harms_no_other_channel(rig: &Rig) {
    let [listener, other] = [(); 2].map(|()| on_loopback(&unique_name()).bind().unwrap());
    let mut client = rig.dialer(listener.ticket()).connect().unwrap();
    client.send("accepted before").unwrap();

    let forged = |field| with_field_of(listener.ticket(), other.ticket(), field);
    for path in [Some(rig.path()), None] {
        let connect = |field| rig.dialer(forged(field)).path(path).connect().unwrap_err();
        assert!(matches!(connect("pin="), ConnectError::WrongPin));
        assert!(matches!(connect("token="), ConnectError::WrongToken));
    }
    assert_eq!(take(&mut accept(&listener), 1), ["event accepted before"]);
    assert!(listener.try_accept().unwrap().is_none());
}

fn a_peer_that_stops_running_is_unreachable_until_it_runs_again(rig: &Rig) {
    let watchful = Options::new().unreachable_after(ms(100));
    let listener = rig.listener(&unique_name()).options(watchful.clone()).bind().unwrap();
    let driver = Driver::new().unwrap();
    let mut client =
        rig.dialer(listener.ticket()).options(watchful.driver(&driver)).connect().unwrap();
    let mut server = accept(&listener);
    assert_eq!(take(&mut server, 1), ["unreachable"]);

    server.send("kept").unwrap();
    rig.eventually("the peer is heard again", || {
        driver.poll();
        next_now(&mut server).is_some_and(|message| describe(&message) == "reachable")
    });
    while describe(&next(&mut client)) != "event kept" {}
}

#[test]
fn a_ticket_for_this_host_takes_the_local_path_unless_told_otherwise() {
    let name = unique_name();
    let listener = on_loopback(&name).bind().unwrap();
    let dialer = Channel::builder(listener.ticket()).timeout(PATIENCE);
    assert_eq!(dialer.clone().connect().unwrap().path(), Path::Local);
    assert_eq!(dialer.path(Path::Network).connect().unwrap().path(), Path::Network);
    assert_eq!(
        Channel::builder(&name).timeout(PATIENCE).try_connect().unwrap().path(),
        Path::Local
    );
    let pasted = format!("  {}\r\n", listener.ticket());
    assert_eq!(Channel::builder(pasted).timeout(PATIENCE).connect().unwrap().path(), Path::Local);
}

#[test]
fn a_path_that_was_asked_for_never_falls_back() {
    let listener = Listener::builder(unique_name()).bind().unwrap();
    let by_network = Channel::builder(listener.ticket()).path(Path::Network).connect();
    assert!(matches!(by_network, Err(ConnectError::NoAddress)));

    let silent = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    let listener =
        on_loopback(&unique_name()).advertise(silent.local_addr().unwrap()).bind().unwrap();
    let by_network = Channel::builder(listener.ticket()).path(Path::Network).timeout(ms(50));
    assert!(matches!(by_network.connect(), Err(ConnectError::TimedOut { .. })));
    assert!(listener.try_accept().unwrap().is_none());
}

#[test]
fn a_missing_service_is_reported_by_name() {
    let name = unique_name();
    let patient = Channel::builder(&name).timeout(ms(30)).connect();
    for outcome in [patient, Channel::builder(&name).timeout(PATIENCE).try_connect()] {
        assert!(matches!(outcome, Err(ConnectError::NotFound { name: asked }) if asked == name));
    }
}

#[test]
fn a_listener_can_check_tokens_itself_or_be_public() {
    let connect =
        |ticket: &Ticket| Channel::builder(ticket).path(Path::Network).timeout(PATIENCE).connect();
    let checking =
        on_loopback(&unique_name()).check_token(|token| token == "sesame").bind().unwrap();
    connect(&checking.ticket().with_token("sesame").unwrap()).unwrap();
    let refusal = connect(&checking.ticket().with_token("barley").unwrap());
    assert!(matches!(refusal, Err(ConnectError::WrongToken)));

    let public = on_loopback(&unique_name()).public().bind().unwrap();
    assert!(!public.ticket().to_string().contains("token="));
    assert_eq!(public.ticket().token(), None);
    connect(public.ticket()).unwrap();
}

#[test]
fn a_listener_can_admit_further_tokens_beside_its_own() {
    let listener =
        on_loopback(&unique_name()).also_admit(|token| token == "sesame").bind().unwrap();
    let (own, guests) = (listener.ticket(), listener.ticket().with_token("sesame").unwrap());
    assert!(own.to_string().contains(&format!("token={}", own.token().unwrap())));
    assert_eq!(guests.token(), Some("sesame"));
    for path in [None, Some(Path::Network)] {
        let connect = |ticket| Channel::builder(ticket).path(path).timeout(PATIENCE).connect();
        connect(own.clone()).unwrap();
        connect(guests.clone()).unwrap();
        assert!(matches!(
            connect(own.with_token("barley").unwrap()),
            Err(ConnectError::WrongToken)
        ));
    }
}

#[test]
fn a_token_never_shows_in_debug_output_or_errors() {
    let listener = on_loopback(&unique_name()).bind().unwrap();
    let ticket = listener.ticket().to_string();
    let token = ticket.split(['?', '&']).find_map(|part| part.strip_prefix("token=")).unwrap();
    let mistyped = Channel::builder(ticket.replacen("freshwire", "freshwir", 1));
    let (before, refusal) = (format!("{mistyped:?}"), mistyped.connect().unwrap_err());
    let shown =
        format!("{listener:?} {:?} {before} {refusal} {refusal:?}", Channel::builder(&ticket));
    assert!(!shown.contains(token), "{shown}");
}

#[test]
fn bad_names_and_tickets_are_refused_at_once() {
    for name in ["", " arm", "arm\n", "a\0b", "http://arm", &"n".repeat(256)] {
        assert!(matches!(Listener::builder(name).bind(), Err(BindError::Name(_))), "{name:?}");
        assert!(matches!(Channel::connect(name), Err(ConnectError::Name(_))), "{name:?}");
        let typed = Listener::builder(unique_name()).service_type(name).bind();
        assert!(matches!(typed, Err(BindError::Name(_))), "{name:?}");
    }
    let cut_short = Channel::connect("freshwire://127.0.0.1:1/arm?pin=abc");
    assert!(matches!(cut_short, Err(ConnectError::Ticket(TicketError::Pin))));
}

#[test]
fn bad_options_are_refused_by_name() {
    let new = Options::new;
    for (option, options) in [
        ("max_message_bytes", new().max_message_bytes(usize::MAX)),
        ("max_keys", new().max_keys(0)),
        ("max_state_bytes", new().max_state_bytes(0)),
        ("max_lanes", new().max_lanes(0)),
        ("max_events", new().max_events(0)),
        ("max_event_bytes", new().max_event_bytes(0)),
        ("dscp", new().dscp(64)),
        ("fixed_gap", new().fixed_gap(ms(0))),
        ("max_rate", new().max_rate(100)),
        ("delay_target", new().delay_target(ms(0))),
        ("unreachable_after", new().unreachable_after(ms(0))),
        ("closed_after", new().closed_after(ms(0))),
    ] {
        let bound = Listener::builder(unique_name()).options(options.clone()).bind();
        assert!(matches!(bound, Err(BindError::Options(error)) if error.option() == option));
        let connected = Channel::builder("arm").options(options).connect();
        assert!(matches!(connected, Err(ConnectError::Options(error)) if error.option() == option));
    }
    let builder = || Listener::builder(unique_name());
    for (option, builder) in [
        ("max_peers", builder().max_peers(0)),
        ("public", builder().public()),
        (
            "advertise",
            (1..=17).fold(builder().network("127.0.0.1:0"), |it, port| {
                it.advertise(format!("127.0.0.1:{port}"))
            }),
        ),
        ("advertise", builder().advertise("127.0.0.1:1")),
    ] {
        assert!(
            matches!(builder.bind(), Err(BindError::Options(error)) if error.option() == option)
        );
    }
}
