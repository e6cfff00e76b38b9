//! `freshwire link`.

use std::net::UdpSocket;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::host::{Host, Process, event};

fn socket() -> UdpSocket {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    socket
}

fn start_link(host: &Host, arguments: &str) -> Process {
    let mut link = host.start(&format!("link {arguments} --ticket-file bad"));
    link.wait_for_status("listening");
    link
}

fn stop(link: Process) -> String {
    link.signal(Signal::INT);
    link.finish().succeeded().stderr
}

#[test]
fn its_ticket_leads_through_the_link_even_on_one_host() {
    let host = Host::new();
    let listener = host.listen("");
    let link = start_link(&host, "@ticket --delay 30ms --loss 10%");
    let events: String = (0..50).map(|number| event(&number.to_string())).collect();
    let client = host.run("connect @bad", events).succeeded();
    assert!(client.stderr.contains("network path"), "{client:?}");
    let expected: Vec<String> = (0..50).map(|number| number.to_string()).collect();
    assert_eq!(listener.finish().data(), expected);
    assert!(stop(link).contains("1 client\n"));
}

#[test]
fn each_direction_has_its_own_settings_and_counters() {
    let (host, server, client) = (Host::new(), socket(), socket());
    let flags = "--delay 5ms --up duplicate=100% --down delay=60ms";
    let link = start_link(&host, &format!("{} {flags}", server.local_addr().unwrap()));
    client.send_to(&[7; 972], host.read("bad").trim()).unwrap();
    let mut buffer = [0; 1_000];
    let (_, from) = server.recv_from(&mut buffer).unwrap();
    assert_eq!(server.recv(&mut buffer).unwrap(), 972);

    let replied = Instant::now();
    server.send_to(&[8; 72], from).unwrap();
    assert_eq!(client.recv(&mut buffer).unwrap(), 72);
    assert!(replied.elapsed() >= Duration::from_millis(60));
    let said = stop(link);
    assert!(said.contains("up:   1 packets (1.0 kB), 2 delivered, 1 duplicated"), "{said}");
    assert!(said.contains("down: 1 packets (0.1 kB), 1 delivered\n"), "{said}");
}

#[test]
fn flags_change_a_preset_and_the_address_is_printed() {
    let (host, server) = (Host::new(), socket());
    host.write("trace", "\u{feff}4\r\n8\r\n12\r\n");
    let flags = "--preset crowd --loss 0 --up trace=trace --down blackout=1s@2s/3s,police=1mbit";
    let ending =
        host.run(&format!("link {} {flags} --duration 0", server.local_addr().unwrap()), "");
    let ending = ending.succeeded();
    assert!(ending.stdout.starts_with("127.0.0.1:"));
    for line in [
        "up:   20 ms, a trace of 3 Mbit/s with a 500 ms buffer\n",
        "down: 20 ms, 2 Mbit/s with a 500 ms buffer, policed to 1 Mbit/s, dark for 1 s at 2 s and every 3 s\n",
    ] {
        assert!(ending.stderr.contains(line), "{ending:?}");
    }
}

#[test]
fn the_presets_are_listed() {
    let listing = Host::new().run("link --list", "").succeeded().stdout;
    assert!(
        listing.contains("haptic") && listing.contains("25 ms, 5% loss, 10 Mbit/s"),
        "{listing}"
    );
}

#[test]
fn the_help_explains_the_command_and_its_flags() {
    let help = Host::new().run("link --help", "").succeeded().stdout;
    assert!(help.starts_with("Put a bad link") && help.contains("--blackout"), "{help}");
}

#[test]
fn it_warns_when_the_server_is_not_there() {
    let (host, server, client) = (Host::new(), socket(), socket());
    // Connected elsewhere, it keeps its port and refuses the link.
    server.connect(client.local_addr().unwrap()).unwrap();
    let mut link = start_link(&host, &server.local_addr().unwrap().to_string());
    client.send_to(b"anybody?", host.read("bad").trim()).unwrap();
    link.wait_for_status("is the server running?");
}

#[test]
fn mistakes_are_refused_with_the_cure() {
    let (host, server) = (Host::new(), socket());
    let server = server.local_addr().unwrap();
    host.write("trace", "1\n2\nthree\n");
    host.write("ticket", format!("freshwire://{server}/arm"));
    for (arguments, cure) in [
        ("@ticket --loss 5", "such as 5%"),
        ("@ticket --preset wlan", "choose one of perfect"),
        ("@ticket --delay 1ms --jitter 2ms", "raise --delay"),
        ("@ticket --burst 5ms", "add --loss"),
        ("@ticket --down rate=1mbit --up buffer=1s", "add --rate"),
        ("@ticket --reorder", "add --jitter"),
        ("@ticket --up speed=1mbit", "as in rate=2mbit"),
        ("@ticket --blackout 2s", "such as 2s@10s"),
        ("@ticket --blackout 2s@0/1s", "never ends"),
        ("@ticket --trace trace", "line 3: \"three\" is not a time"),
        ("@ticket --ticket-file ./ticket", "give it another name"),
        (&format!("@ticket --bind {server}"), "forward to itself"),
        ("freshwire:///arm", "start it with --bind"),
        ("arm", "--ticket-file FILE"),
    ] {
        let ending = host.run(&format!("link {arguments} --duration 0"), "");
        assert!(
            !ending.status.success() && ending.stderr.contains(cure),
            "{arguments}: {ending:?}"
        );
    }
}
