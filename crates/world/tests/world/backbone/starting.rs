//! Credentials and TLS, and what a hub says when it cannot join its backbone.

use std::fs;
use std::net::TcpListener;

use base64::prelude::*;

use freshwire_world::{Backbone, Hub, Map, Quota};

use super::nats::Nats;
use super::{eventually, hub_on};

fn start(backbone: Backbone) -> Result<Hub, String> {
    Hub::builder(Map::building()).backbone(backbone).bind().map_err(|error| error.to_string())
}

#[track_caller]
fn assert_fails(backbone: Backbone, words: &str) {
    let error = start(backbone).unwrap_err();
    assert!(error.contains(words) && !error.contains("hunter"), "{error}");
}

/// For an answer that a busy machine may bring after the start, when it is only logged.
#[track_caller]
fn assert_soon_fails<E: ToString>(start: impl Fn() -> Result<Hub, E>, words: &str) {
    eventually(|| start().is_err_and(|error| error.to_string().contains(words)));
}

#[test]
fn a_wrong_url_or_name_is_an_error_at_the_start() {
    // It listens and never answers, so nobody else can have its port.
    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = mute.local_addr().unwrap();
    assert_fails(
        Backbone::new(format!("nats://me:hunter2@{address}")),
        "that nats-server runs there",
    );
    assert_fails(
        Backbone::new(format!("http://me:hunter2@{address}")),
        "write it as nats://HOST:PORT",
    );
    assert_fails(Backbone::new(format!("nats://{address},")), "URL number 2");
    assert_fails(Backbone::new(address.to_string()).world("a.>"), "a world's name");
    assert_fails(
        Backbone::new(address.to_string()).credentials_file("no/such.creds"),
        "cannot read",
    );
}

#[test]
fn a_password_or_a_token_in_the_url_logs_in() {
    let nats = Nats::start("authorization { user: me, password: \"hunter/2\" }");
    start(Backbone::new(format!("nats://me:hunter%2F2@{}", nats.address))).unwrap();
    assert_fails(
        Backbone::new(format!("nats://me:hunter3@{}", nats.address)),
        "check the credentials",
    );

    let nats = Nats::start("authorization { token: hunter2 }");
    start(Backbone::new(format!("nats://hunter2@{}", nats.address))).unwrap();
    assert_fails(Backbone::new(&nats.address), "check the credentials");
}

#[test]
fn an_nkey_logs_in() {
    let (key, seed) = (nkeys::KeyPair::new_user(), tempfile::NamedTempFile::new().unwrap());
    let nats =
        Nats::start(&format!("authorization {{ users: [{{ nkey: {} }}] }}", key.public_key()));
    fs::write(&seed, key.seed().unwrap() + "\r\n").unwrap();
    start(Backbone::new(&nats.address).nkey_file(seed.path())).unwrap();
    fs::write(&seed, "hunter2").unwrap();
    assert_fails(Backbone::new(&nats.address).nkey_file(seed.path()), "holds no user's NKey seed");
    assert_fails(Backbone::new(&nats.address).credentials_file(seed.path()), "is no .creds file");
}

#[test]
fn tls_checks_the_server_and_presents_the_hubs_certificate() {
    let folder = tempfile::tempdir().unwrap();
    let [(server, server_key), (hub, hub_key)] = ["server", "hub"].map(|name| {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        let pem = |label: &str, der: &[u8]| {
            let (path, text) =
                (folder.path().join(format!("{name} {label}")), BASE64_STANDARD.encode(der));
            fs::write(&path, format!("-----BEGIN {label}-----\n{text}\n-----END {label}-----\n"))
                .unwrap();
            path
        };
        (pem("CERTIFICATE", made.cert.der()), pem("PRIVATE KEY", &made.signing_key.serialize_der()))
    });
    let nats = Nats::start(&format!(
        "tls {{ cert_file: {server:?}, key_file: {server_key:?}, ca_file: {hub:?}, verify: true }}"
    ));
    let backbone = Backbone::new(format!("tls://{}", nats.address));
    start(backbone.clone().authorities_file(&server).client_certificate(&hub, &hub_key)).unwrap();
    assert_fails(
        backbone.clone().authorities_file(&hub).client_certificate(&hub, &hub_key),
        "certificate",
    );
    assert_fails(backbone.authorities_file(&server), "cannot connect to NATS");
}

#[test]
fn a_user_who_may_not_use_the_subjects_is_told_which_they_are() {
    let nats = Nats::start(
        "authorization { users: [{ user: me, password: pw, permissions: { publish: other } }] }",
    );
    let backbone = Backbone::new(format!("me:pw@{}", nats.address));
    assert_soon_fails(|| start(backbone.clone()), "freshwire.main.>");
}

#[test]
fn a_hub_with_another_map_or_quota_is_refused_unless_its_world_is_another() {
    let nats = Nats::start("");
    let first = hub_on(&nats.address);
    let hall: Map = "[[room]]\nname = 'hall'\nmin = [0, 0, 0]\nmax = [9, 3, 9]".parse().unwrap();
    let second = |backbone| Hub::builder(hall.clone()).backbone(backbone).bind();

    assert_soon_fails(|| second(Backbone::new(&nats.address)), "has another map");
    let stricter = || Hub::builder(Map::building()).quota(Quota::new().objects(1));
    assert_soon_fails(|| stricter().backbone(Backbone::new(&nats.address)).bind(), "quota");
    second(Backbone::new(&nats.address).world("annex")).unwrap();
    assert_eq!(first.stats().other_hubs, 0);
}
