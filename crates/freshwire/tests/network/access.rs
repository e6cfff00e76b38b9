//! Who gets in, and what the others are told.

use std::sync::{Arc, Mutex};

use freshwire::{Authorities, Certificate, ConnectError, Options, Ticket};

use crate::support::*;

fn refusal(ticket: &Ticket) -> ConnectError {
    dial(ticket).connect().unwrap_err()
}

#[test]
fn a_wrong_or_missing_token_is_refused() {
    let listener = listen().bind().unwrap();
    for token in [Some("guess"), None] {
        let error = refusal(&with_field(listener.ticket(), "token", token));
        assert!(matches!(error, ConnectError::WrongToken), "{error}");
    }
    assert_serves_on(&listener);
}

#[test]
fn a_listener_with_another_key_never_sees_the_token() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let tokens = Arc::clone(&seen);
    let record = move |token: &str| {
        tokens.lock().unwrap().push(token.to_owned());
        true
    };
    let (other, meant) = (listen().check_token(record).bind().unwrap(), listen().bind().unwrap());
    let error = refusal(&meant.ticket().via(address(&other)).unwrap());
    assert!(matches!(error, ConnectError::WrongPin), "{error}");
    assert_serves_on(&other);
    assert_eq!(*seen.lock().unwrap(), [""]);
}

#[test]
fn a_ticket_without_a_pin_trusts_nobody() {
    let listener = listen().bind().unwrap();
    let error = refusal(&with_field(listener.ticket(), "pin", None));
    assert!(matches!(error, ConnectError::NoPin), "{error}");
}

#[test]
fn another_type_or_name_is_refused_but_only_after_the_token() {
    let listener = listen().service_type("arm/2").bind().unwrap();
    let (ticket, name) = (listener.ticket(), listener.ticket().name());
    let error = dial(ticket).service_type("arm/1").connect().unwrap_err();
    assert!(matches!(error, ConnectError::WrongType { .. }), "{error}");
    let renamed: Ticket = ticket.to_string().replace(name, "leg").parse().unwrap();
    assert!(refusal(&renamed).to_string().contains(name));
    let error = refusal(&renamed.with_token("guess").unwrap());
    assert!(matches!(error, ConnectError::WrongToken), "{error}");
    assert_serves_on(&listener);
    dial(ticket).service_type("arm/2").connect().unwrap();
}

#[test]
fn a_full_listener_says_that_it_is_busy() {
    let listener = listen().max_peers(1).bind().unwrap();
    let mut first = connect(&listener, listener.ticket());
    let error = refusal(listener.ticket());
    assert!(matches!(error, ConnectError::Busy), "{error}");
    assert_talks(&mut first);
}

#[test]
fn a_public_service_needs_no_token() {
    let listener = listen().public().bind().unwrap();
    assert!(!listener.ticket().to_string().contains("token"));
    assert_serves_on(&listener);
}

#[test]
fn the_application_can_check_tokens_and_survives_a_panic_there() {
    let check = |token: &str| token.parse::<u32>().expect("a panic on purpose") == 7;
    let listener = listen().check_token(check).bind().unwrap();
    for token in ["8", "seven"] {
        let error = refusal(&listener.ticket().with_token(token).unwrap());
        assert!(matches!(error, ConnectError::WrongToken), "{error}");
    }
    assert_talks(&mut connect(&listener, &listener.ticket().with_token("7").unwrap()));
}

#[test]
fn the_longest_name_type_and_token_fit_the_hello() {
    let (name, kind) = (format!("{:n<255}", unique_name()), "t".repeat(255));
    let builder = freshwire::Listener::builder(name).network("127.0.0.1:0").service_type(&kind);
    let listener = builder.check_token(|token| token.len() == 512).bind().unwrap();
    let ticket = listener.ticket().with_token(&"k".repeat(512)).unwrap();
    let client = dial(&ticket).service_type(kind).connect().unwrap();
    assert_talks(&mut (client, accept(&listener)));
}

fn pem(label: &str, der: &[u8]) -> Vec<u8> {
    let text = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, der);
    format!("-----BEGIN {label}-----\r\n{text}\r\n-----END {label}-----\r\n").into_bytes()
}

/// A new authority's certificate, and one that it issued for `host` with that one's key, as PEM.
fn issue(host: &str) -> [Vec<u8>; 3] {
    let mut own = rcgen::CertificateParams::default();
    own.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    own.distinguished_name.push(rcgen::DnType::CommonName, "an authority");
    let issuer =
        rcgen::CertifiedIssuer::self_signed(own, rcgen::KeyPair::generate().unwrap()).unwrap();
    let key = rcgen::KeyPair::generate().unwrap();
    let issued =
        rcgen::CertificateParams::new([host.into()]).unwrap().signed_by(&key, &issuer).unwrap();
    [
        pem("CERTIFICATE", issuer.der()),
        pem("CERTIFICATE", issued.der()),
        pem("PRIVATE KEY", key.serialized_der()),
    ]
}

#[test]
fn a_certificate_is_trusted_only_from_the_right_authority_and_for_the_right_host() {
    let try_with = |host, own_authority: bool| {
        let [authority, chain, key] = issue(host);
        let listener =
            listen().certificate(Certificate::from_pem(&chain, &key).unwrap()).bind().unwrap();
        assert!(!listener.ticket().to_string().contains("pin="));
        let trusted = if own_authority { authority } else { issue(host)[0].clone() };
        let options = Options::new().authorities(&Authorities::from_pem(&trusted).unwrap());
        let client = dial(listener.ticket()).options(options).connect();
        client.map(|client| assert_talks(&mut (client, accept(&listener))))
    };
    try_with("127.0.0.1", true).unwrap();
    assert!(matches!(try_with("127.0.0.1", false), Err(ConnectError::Untrusted(_))));
    assert!(matches!(try_with("robot.example", true), Err(ConnectError::Untrusted(_))));
}

#[test]
fn unusable_certificates_are_reported() {
    let ([_, chain, key], [_, _, other_key]) = (issue("a"), issue("a"));
    let message = |chain, key| Certificate::from_pem(chain, key).unwrap_err().to_string();
    assert!(message(&key, &key).contains("no BEGIN CERTIFICATE"));
    assert!(message(&chain[..100], &key).contains("cut short"));
    assert!(message(&chain, &chain).contains("private key"));
    assert!(message(&chain, &other_key).contains("issued for"));
    assert!(Authorities::from_pem(b"").is_err());
}
