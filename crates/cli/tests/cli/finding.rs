//! Names, tickets and types.

use std::os::unix::fs::PermissionsExt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::host::{Host, PATHS, Process, event};

#[test]
fn the_client_may_start_before_the_ticket_exists() {
    let host = Host::new();
    let mut client = host.start("connect @ticket");
    client.write(event("early"));
    let listener = host.listen("");
    client.finish().succeeded();
    assert_eq!(listener.finish().succeeded().data(), ["early"]);
}

#[test]
fn the_ticket_file_is_private_and_its_token_is_not_printed() {
    let host = Host::new();
    host.write("ticket", "from an earlier run");
    let listener = host.listen("");
    assert_eq!(host.file("ticket").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let ticket = host.read("ticket");
    let client = host.run(&format!("connect {ticket}"), "").succeeded();
    let token = ticket.trim().split_once("token=").unwrap().1;
    assert!(!(client.stderr + &listener.finish().succeeded().stderr).contains(token));
}

#[test]
fn a_ticket_file_never_replaces_a_link_or_the_identity() {
    let host = Host::new();
    std::os::unix::fs::symlink("elsewhere", host.file("link")).unwrap();
    host.run("listen arm --ticket-file link", "").failed_with("not a plain file");
    host.run("listen arm --bind 127.0.0.1:0 --identity-file key --ticket-file ./key", "")
        .failed_with("overwrite the identity");
    host.run("listen arm --ticket-file no/such/folder", "").failed_with("cannot write no/such");
}

#[test]
fn a_ticket_file_never_replaces_the_certificate_or_its_key() {
    let host = Host::new();
    let serve = "listen arm --bind 127.0.0.1:0 --certificate chain --private-key key";
    for (file, what) in [("chain", "the certificate"), ("key", "the private key")] {
        host.write(file, "the only copy");
        host.run(&format!("{serve} --ticket-file ./{file}"), "")
            .failed_with(&format!("would overwrite {what}"));
        assert_eq!(host.read(file), "the only copy");
    }
}

#[test]
fn an_identity_file_keeps_the_key_and_token() {
    let host = Host::new();
    let secrets = || {
        let _listener = host.listen("--identity-file identity");
        host.read("ticket").split_once('?').unwrap().1.to_owned()
    };
    assert_eq!(secrets(), secrets());
}

#[test]
fn a_wrong_type_or_token_is_refused_and_the_listener_serves_on() {
    for path in PATHS {
        let host = Host::new();
        let listener = host.listen("--type arm/2");
        host.write("forged", host.read("ticket").replace("token=", "token=x"));
        host.write("cut", host.read("ticket").split_once("&token").unwrap().0);
        let connect = |flags| host.run(&format!("connect --path {path} {flags}"), event(flags));
        connect("@ticket --type arm/1").failed_with("type");
        connect("@forged").failed_with("token");
        connect("@cut").failed_with("put it in quotes");
        connect("@ticket --type arm/2").succeeded();
        assert_eq!(listener.finish().succeeded().data(), ["@ticket --type arm/2"]);
    }
}

#[test]
fn a_certificate_is_accepted_only_with_its_authority() {
    let host = Host::new();
    let write_pem = |file, label, der: &[u8]| {
        let body = BASE64_STANDARD.encode(der);
        host.write(file, format!("-----BEGIN {label}-----\r\n{body}\r\n-----END {label}-----"));
    };
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    write_pem("cert.pem", "CERTIFICATE", made.cert.der());
    write_pem("key.pem", "PRIVATE KEY", &made.signing_key.serialize_der());

    let listener = host.listen("--certificate cert.pem --private-key key.pem");
    host.run("connect @ticket --path network", event("a")).failed_with("authorit");
    host.run("connect @ticket --path network --authorities cert.pem", event("b")).succeeded();
    assert_eq!(listener.finish().succeeded().data(), ["b"]);
}

#[test]
fn a_name_serves_one_listener_and_a_listener_one_peer() {
    let host = Host::new();
    let _pair = host.pair("local", "");
    host.run("listen arm", "").failed_with("in use");
    host.run("connect arm", "").failed_with("no room");
}

#[test]
fn what_cannot_be_found_is_explained() {
    let host = Host::new();
    host.write("empty", "\n");
    host.run("connect arm --timeout 50ms", "").failed_with("freshwire ls");
    host.run("connect arm --path network", "").failed_with("needs a ticket");
    host.run("connect 127.0.0.1:9000 --timeout 50ms", "").failed_with("use the ticket");
    host.run("connect @absent --timeout 50ms", "").failed_with("--ticket-file absent");
    host.run("connect @empty", "").failed_with("empty is empty");
    host.run("connect empty --timeout 50ms", "").failed_with("write @empty");
}

#[test]
fn services_are_listed_while_they_run() {
    let host = Host::new();
    let mut listener = host.start("listen camera --type jpeg");
    listener.wait_for_status("listening");
    assert_eq!(host.run("ls", "").succeeded().stdout, "NAME    TYPE  PORT\ncamera  jpeg     -\n");
    let listed = host.run("ls --json", "").succeeded().lines();
    assert_eq!(listed, [json!({"version": 1, "name": "camera", "type": "jpeg", "port": null})]);
    drop(listener);
    assert_eq!(host.run("ls", "").succeeded().stdout, "");
}

#[test]
fn the_name_server_lists_services_finds_their_ports_and_exits_after_them() {
    let host = Host::new();
    let listener = host.listen("");
    let mut names = host.start("names --bind 127.0.0.1:0 --exit-when-idle");
    let answering = names.wait_for_status("answering on");
    let names_port = answering.rsplit_once(':').unwrap().1;

    let listed = host.run(&format!("ls 127.0.0.1:{names_port} --json --timeout 60s"), "");
    let service = &listed.succeeded().lines()[0];
    assert_eq!(service["name"], "arm");
    let portless = host.read("ticket").replace(&format!(":{}/", service["port"]), "/");
    assert!(portless.starts_with("freshwire://127.0.0.1/arm"));
    let mut connect = host.command(&format!("connect {portless} --path network"));
    Process::start(connect.env("FRESHWIRE_NAMES_PORT", names_port)).finish().succeeded();

    listener.finish().succeeded();
    names.finish().succeeded();
}
