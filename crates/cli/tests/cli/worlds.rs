//! `hub`, `relay` and `invite`, with members from the library.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, Instant};
use std::{fs, thread};

use freshwire::{Path, Ticket};
use freshwire_world::{Audience, Error, Map, Member, RefusalKind, Update};
use rustix::process::Signal;
use serde_json::Value;

use crate::host::{Ending, Host, Process};

const PATIENCE: Duration = Duration::from_secs(60);
const TWO_ROOMS: &str = "\
[[room]]\r\nname = 'hall'\r\nmin = [0, 0, 0]\r\nmax = [4, 3, 4]\r
[[room]]\r\nname = 'shed'\r\nmin = [9, 0, 0]\r\nmax = [12, 3, 4]\r\n";

/// Starts a hub or a relay, whose ticket goes to `file`.
fn serve(host: &Host, command: &str, file: &str) -> Process {
    let patience = if command.starts_with("relay") { "--timeout 60s" } else { "" };
    let mut server = host.start(&format!("{command} --ticket-file {file} {patience}"));
    server.wait_for_status("listening");
    server
}

fn stop(server: Process) -> Ending {
    server.signal(Signal::TERM);
    server.finish().succeeded()
}

fn try_join(ticket: &str, name: &str) -> Result<Member, Error> {
    let member = Member::builder(ticket, name).path(Path::Network).timeout(PATIENCE).join()?;
    until(&member, |update| matches!(update, Update::Synced));
    Ok(member)
}

fn join(host: &Host, file: &str, name: &str) -> Member {
    try_join(&host.read(file), name).unwrap()
}

#[track_caller]
fn until(member: &Member, is_wanted: impl Fn(&Update) -> bool) {
    while !is_wanted(&member.recv_timeout(PATIENCE).unwrap().expect("no further update came")) {}
}

#[track_caller]
fn chat(from: &Member, to: &Member) {
    from.send(Audience::Everyone, "chat", "hello").unwrap();
    until(to, |update| matches!(update, Update::Event(e) if e.sender() == Some(from.name())));
}

#[track_caller]
fn refusal<T: std::fmt::Debug>(outcome: Result<T, Error>) -> (RefusalKind, String) {
    match outcome {
        Err(Error::Refused(refusal)) => (refusal.kind(), refusal.to_string()),
        other => panic!("{other:?} came in place of a refusal"),
    }
}

#[track_caller]
fn eventually(what: &str, holds: impl Fn() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "it never happened that {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

/// The whole response for `path` below the page's address.
fn get(page: &str, path: &str) -> String {
    let address = page.split('/').nth(2).unwrap();
    let mut socket = TcpStream::connect(address).unwrap();
    let request = format!("GET {path} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n");
    socket.write_all(request.as_bytes()).unwrap();
    let mut response = String::new();
    socket.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn hubs_need_no_name_stay_on_loopback_and_stop_cleanly_on_either_signal() {
    let host = Host::new();
    let hubs = [Signal::TERM, Signal::INT].map(|signal| (host.start("hub"), signal));
    for (mut hub, signal) in hubs {
        let ticket: Ticket = hub.hear_text().parse().unwrap();
        assert!(ticket.addresses().all(|address| address.starts_with("127.0.0.1:")));
        let ada = try_join(&ticket.to_string(), "ada").unwrap();
        assert_eq!(*ada.map().unwrap(), Map::building());

        hub.signal(signal);
        let told = ada.recv_timeout(PATIENCE).unwrap();
        assert!(matches!(told, Some(Update::Disconnected)), "{told:?}");
        assert!(hub.finish().succeeded().stderr.ends_with("stopped\n"));
    }
    assert!(!host.run("ls", "").succeeded().stdout.contains("hub"));
}

#[test]
fn with_an_identity_file_members_relays_and_invitations_outlive_a_restart() {
    let host = Host::new();
    let hub = serve(&host, "hub --identity-file id", "hub");
    let _relay = serve(&host, "relay @hub --path network", "relay");
    host.run("invite @hub --ticket-file guest", "").succeeded();
    let (ada, bob) = (join(&host, "guest", "ada"), join(&host, "relay", "bob"));
    stop(hub);
    until(&bob, |update| matches!(update, Update::Isolated));

    fs::rename(host.file("id"), host.file("moved")).unwrap();
    let _hub = serve(&host, "hub --identity-file moved", "again");
    assert_eq!(host.read("again"), host.read("hub"));
    until(&ada, |update| matches!(update, Update::Disconnected));
    until(&ada, |update| matches!(update, Update::Synced));
    until(&bob, |update| matches!(update, Update::Rejoined { .. }));
    chat(&bob, &ada);
}

#[test]
fn relays_chain_carry_the_hubs_map_and_quota_and_sign_off() {
    let host = Host::new();
    host.write("map.toml", TWO_ROOMS);
    let mut hub = serve(&host, "hub map.toml --quota-objects 1 --quota-event-bytes 9", "hub");
    let _site = serve(&host, "relay @hub --name site --path network", "site");
    let annex = serve(&host, "relay site", "annex");
    let (ada, bob) = (join(&host, "hub", "ada"), join(&host, "annex", "bob"));
    chat(&ada, &bob);

    bob.put("rake", "shed", "").unwrap();
    assert_eq!(refusal(bob.put("hoe", "shed", "")).0, RefusalKind::OverQuota);
    assert_eq!(refusal(bob.send(Audience::Everyone, "chat", [0; 10])).0, RefusalKind::OverQuota);

    chat(&bob, &ada);
    stop(annex);
    until(&ada, |update| matches!(update, Update::Left(gone) if gone.id() == "@bob"));
    assert!(hub.wait_for_status("relay has registered").contains("relay=site"));
}

#[test]
fn a_relay_takes_the_next_ticket_if_the_first_hub_is_gone() {
    let host = Host::new();
    stop(serve(&host, "hub", "gone"));
    let _hub = serve(&host, "hub", "hub");
    let _relay = serve(&host, "relay @gone @hub", "relay");
    chat(&join(&host, "hub", "ada"), &join(&host, "relay", "bob"));
}

#[test]
fn an_invitation_admits_whom_it_says_and_nobody_else() {
    let host = Host::new();
    let _hub = serve(&host, "hub", "hub");
    let invite = |flags| host.run(&format!("invite @hub {flags}"), "").succeeded().stdout;
    let brief = invite("--valid-for 1s");

    invite("--name ada --ticket-file ada");
    assert_eq!(fs::metadata(host.file("ada")).unwrap().permissions().mode() & 0o077, 0);
    assert!(refusal(try_join(&host.read("ada"), "bob")).1.contains("the ticket is for \"ada\""));
    let ada = join(&host, "ada", "ada");
    for path in ["auto", "network"] {
        let relay = format!("relay @ada --path {path} --timeout 60s");
        host.run(&relay, "").failed_with("admits only members");
    }
    host.run("invite @ada", "").failed_with("this ticket cannot invite");

    invite("--relay --ticket-file for-relay");
    let mut relay = serve(&host, "relay @for-relay", "relay");
    chat(&ada, &try_join(&invite("--at @relay"), "bob").unwrap());
    relay.wait_for_status("logged in member=bob");

    thread::sleep(Duration::from_secs(1)); // the invitation's whole life
    assert!(refusal(try_join(&brief, "eve")).1.contains("has expired"));
}

#[test]
fn logs_are_json_lines_on_request_and_hold_no_token() {
    let host = Host::new();
    let hub = serve(&host, "hub --log-format json --log-level debug --http 127.0.0.1:0", "hub");
    let relay = serve(&host, "relay @hub --log-format json --log-level debug", "relay");
    host.run("invite @hub --name ada --at @relay --ticket-file ada", "").succeeded();
    refusal(try_join(&host.read("ada"), "bob"));
    let _ada = join(&host, "ada", "ada");
    let failed = host.run("relay @ada --log-format json --timeout 60s", "").failed_with("ERROR");

    let endings = [failed, stop(relay), stop(hub)];
    let said: String = endings.iter().map(|ending| &*ending.stderr).collect();
    let lines: Vec<Value> = said.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().all(|line| line["timestamp"].is_string() && line["level"].is_string()));
    assert!(lines.iter().any(|line| line["message"] == "logged in" && line["member"] == "ada"));
    for file in ["hub", "relay", "ada"] {
        assert!(!said.contains(host.read(file).parse::<Ticket>().unwrap().token().unwrap()));
    }
    assert!(endings.iter().all(|ending| !ending.stdout.contains("token")));
}

#[test]
fn a_hub_serves_on_when_nobody_reads_its_output() {
    let (host, (unread, pipe)) = (Host::new(), std::io::pipe().unwrap());
    drop(unread);
    let mut command = host.command("hub --ticket-file hub --http 127.0.0.1:0");
    let mut hub = command.stdout(pipe.try_clone().unwrap()).stderr(pipe).spawn().unwrap();
    let served = std::panic::catch_unwind(|| {
        eventually("it listens", || host.file("hub").exists());
        chat(&join(&host, "hub", "ada"), &join(&host, "hub", "bob"));
    });
    hub.kill().unwrap();
    hub.wait().unwrap();
    served.unwrap();
}

#[test]
fn http_gives_a_members_link_metrics_and_health() {
    let host = Host::new();
    let mut hub = host.start("hub --http 127.0.0.1:0");
    let (own, link) = (hub.hear_text(), hub.hear_text());
    host.write("hub", &own);
    let (page, token) = link.split_once("#token=").unwrap();
    host.write("guest", own.parse::<Ticket>().unwrap().with_token(token).unwrap().to_string());
    host.run("relay @guest --timeout 60s", "").failed_with("admits only members");
    let _ada = join(&host, "guest", "ada");
    eventually("ada is counted", || get(page, "/metrics").contains("\nfreshwire_members 1\n"));
    let invited = host.run(&format!("invite @hub --page {link}"), "").succeeded().stdout;
    assert!(invited.starts_with(&format!("{page}#token=")) && invited.matches('#').count() == 1);

    let mut relay = serve(&host, "relay @hub --http 127.0.0.1:0", "relay");
    let site = relay.hear_text();
    assert!(get(&site, "/health").starts_with("HTTP/1.1 200"));
    stop(hub);
    eventually("the relay is cut off", || get(&site, "/health").starts_with("HTTP/1.1 503"));
    stop(relay);
}

#[test]
fn a_map_is_printed_and_checked_without_serving() {
    let host = Host::new();
    let printed = host.run("hub --print-map", "").succeeded().stdout;
    assert_eq!(printed.parse(), Ok(Map::building()));

    host.write("map.toml", TWO_ROOMS);
    let described =
        "rooms: 2, doors: 0, reach: 2\nhall sees no other room\nshed sees no other room\n";
    assert_eq!(host.run("hub map.toml --check", "").succeeded().stdout, described);
    let rooms = r#"[{"name":"hall","sees":[]},{"name":"shed","sees":[]}]"#;
    let as_json = format!("{{\"version\":1,\"reach\":2,\"doors\":0,\"rooms\":{rooms}}}\n");
    assert_eq!(host.run("hub map.toml --check --json", "").succeeded().stdout, as_json);
    host.write("map.toml", format!("{TWO_ROOMS}[[door]]\nbetween = ['hall', 'shed']"));
    assert!(host.run("hub map.toml --check", "").succeeded().stdout.contains("hall sees shed\n"));

    host.write("map.toml", format!("{TWO_ROOMS}[[door]]\nbetween = ['hall', 'shad']"));
    for command in ["hub map.toml --check", "hub map.toml"] {
        host.run(command, "").failed_with("map.toml: line 10: no room is named \"shad\"");
    }
}

#[test]
fn a_mistake_is_named_and_no_file_is_harmed() {
    let (host, busy) = (Host::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    host.write("map.toml", TWO_ROOMS);
    host.write("no-urls", "# nats://127.0.0.1\r\n");
    let _hub = serve(&host, "hub --name school", "hub");
    let (own, busy) = (host.read("hub"), busy.local_addr().unwrap());
    let cut_off = own.split('&').next().unwrap();
    let mistakes = [
        ("hub missing.toml", "missing.toml: the map cannot be read"),
        ("hub map.toml --ticket-file map.toml", "would overwrite the map"),
        ("hub --name school --ticket-file new", "school"),
        ("hub --public", "freshwire invite"),
        ("hub --max-peers 0", "--max-peers is 0"),
        (&format!("hub --http {busy} --ticket-file new"), "cannot serve HTTP"),
        ("hub --backbone @missing", "cannot read missing, for --backbone"),
        ("hub --backbone @no-urls", "no-urls is empty"),
        ("relay @hub --ticket-file hub", "would overwrite the hub's ticket"),
        ("relay hub --timeout 0", "write @hub"),
        (&format!("relay {cut_off} --path network --timeout 60s"), "put it in quotes"),
        ("invite @hub --ticket-file hub", "would overwrite hub"),
        ("invite @hub --valid-for 10ms", "would expire at once"),
        ("invite hub", "write @hub"),
        (&format!("invite {cut_off}"), "put it in quotes"),
    ];
    for (command, words) in mistakes {
        host.run(command, "").failed_with(words);
    }
    assert_eq!((host.read("hub"), host.read("map.toml")), (own, TWO_ROOMS.into()));
    assert!(!host.file("new").exists());
}
