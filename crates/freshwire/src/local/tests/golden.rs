//! Fixed bytes for all that two builds share on the local path, above the memory's own layout.

use std::fs;
use std::time::Duration;

use freshwire_proto::{Key, Kind, Priority, Time};

use super::{SMALL, STAMP};
use crate::ServiceInfo;
use crate::local::folder::Folder;
use crate::local::format::{self, kind};
use crate::local::handshake::{self, Message, Proof, Prover, Refusal, Terms};
use crate::stream::{Config, Info};

const TERMS: Terms =
    Terms { limits: SMALL, beat_interval: Duration::from_nanos(500), heavy_barriers: true };

fn words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn counted(bytes: &[u8]) -> Vec<u8> {
    [&words(&[bytes.len() as u64]), bytes].concat()
}

fn terms() -> Vec<u8> {
    words(&[600, 12, 2000, 5, 8, 3000, 500, 1])
}

#[test]
fn the_listeners_messages_have_these_bytes() {
    let (name, kind, pin, nonce) = (b"arm".into(), b"t".into(), b"pin".into(), [7; 16]);
    let offer = [counted(b"arm"), counted(b"t"), counted(b"pin"), words(&[1]), counted(&nonce)];
    let refusal = |refusal, code, text: &[u8]| {
        (Message::Refusal(refusal), vec![vec![4], words(&[code]), counted(text)])
    };
    for (message, parts) in [
        (
            Message::Offer { name, kind, pin, has_token: true, nonce },
            vec![vec![1], words(&[1]), offer.concat()],
        ),
        (Message::Foreign { version: 2 }, vec![vec![1], words(&[2])]),
        (
            Message::Welcome { terms: TERMS, clock_lead: -1, proof: b"proof".into() },
            vec![vec![3], terms(), words(&[u64::MAX]), counted(b"proof")],
        ),
        refusal(Refusal::Failed("no".into()), 0, b"no"),
        refusal(Refusal::Busy, 1, b""),
        refusal(Refusal::OtherUser, 2, b""),
        refusal(Refusal::WrongToken, 3, b""),
    ] {
        assert_eq!(message.encode(), parts.concat(), "{message:?}");
        assert_eq!(Message::decode(&parts.concat()), Some(message));
    }
    let (later, _) = refusal(Refusal::Failed("new".into()), 0, b"");
    assert_eq!(Message::decode(&[vec![4], words(&[99]), counted(b"new")].concat()), Some(later));
    assert_eq!([handshake::DOORBELL, handshake::STREAM, handshake::STREAM_REFUSAL], [5, 6, 7]);
}

#[test]
fn a_request_has_these_bytes() {
    let parts = [counted(&[7; 16]), words(&[11, 12, 1]), counted(b"proof"), counted(b"")];
    let bytes = [vec![2], terms(), parts.concat()].concat();
    let request = Message::decode(&bytes).unwrap();
    assert_eq!(request.encode(), bytes);
    let Message::Request { terms, nonce, clock, by_ticket, proof, .. } = request else { panic!() };
    assert_eq!((terms, nonce, by_ticket, &*proof), (TERMS, [7; 16], true, &b"proof"[..]));
    assert_eq!(format!("{clock:?}"), "Reading { now: 11, shift: 12 }");
}

#[test]
fn proofs_of_a_token_have_these_bytes() {
    let proof = Proof { token: b"secret", nonces: [[1; 16], [2; 16]] };
    let hex = |prover| proof.make(prover).iter().map(|byte| format!("{byte:02x}")).collect();
    let made: [String; 2] = [Prover::Client, Prover::Listener].map(hex);
    let expected = [
        "2fb720f09a4aa4466f5be50befeb847c8be99a922988696b172ad483b30cd6c3",
        "9d823dcf40b33d144ae5636c07751bd3f1a72abf2b6541b9aa8dc2685fff1b6a",
    ];
    assert_eq!(made, expected);
}

#[test]
fn records_have_these_kinds_and_a_name_ends_the_body() {
    use Kind::*;
    let kinds = [State, Removal, Event, Command, Lossy, LaneClosed, Mark];
    assert_eq!(kinds.map(format::encode_kind), [1, 2, 3, 4, 5, 6, 10]);
    assert_eq!([1, 2, 3, 4, 5, 6, 10].map(format::decode_kind), kinds.map(Some));
    assert_eq!([kind::VOID, kind::FENCE, kind::NOTE], [7, 8, 9]);

    let key = Key::from("pose");
    let draft = format::keyed_draft(kind::STATE, 0, &key, b"ab", STAMP);
    assert_eq!((draft.header.kind, draft.header.key, draft.suffix), (0x81, 4, &b"pose"[..]));
}

/// Each side works the layout out by itself, so the sums are part of the format.
#[test]
fn limits_give_these_capacities() {
    let sizes = format::capacities(&SMALL).map(|it| (it.records, it.bytes, it.body_bytes));
    let priority = (77, 11_830, 855);
    assert_eq!(sizes, [priority, priority, priority, priority, (8, 3000, 664)]);
}

/// The network path sends the same bytes.
#[test]
fn a_streams_settings_have_these_bytes() {
    let numbers = words(&[300, 4, 1, 2, 3, 7000, 90, 1_000_000, 8, 9]);
    let bytes = [&[1, 1, 0][..], &numbers, b"\x03cam"].concat();
    let config = Config::new("cam", 300).depth(4).optional_depth(1).holds(2).borrows(3);
    let config = config.validity(Duration::from_micros(7)).priority(Priority::High);
    let mut info = config.time_unit(90, Duration::from_millis(1)).starts_at(8).info().clone();
    info.timebase.origin = Time::from_nanos(9);

    let mut written = Vec::new();
    info.encode(&mut written);
    assert_eq!(written, bytes);
    assert_eq!(Info::decode(&[&bytes, &b"a later field"[..]].concat(), |time| time), Ok(info));
    assert!(Info::decode(&[2, 1, 0], |time| time).unwrap_err().contains("version 2"));
}

#[test]
fn a_service_has_these_files() {
    let long = "x".repeat(200);
    for (name, stem) in
        [("left arm.1", "left%20arm%2E1"), (&long, "#aa20c23e3201834050679e1d88941b9a")]
    {
        let path = tempfile::tempdir().unwrap();
        let (folder, file) =
            (Folder::at(path.path()), |ending| path.path().join(format!("{stem}.{ending}")));
        let service =
            ServiceInfo { name: name.into(), service_type: Some("t".into()), port: Some(7) };
        let _claim = folder.claim(&service, Duration::from_secs(60)).unwrap();
        assert!(file("fwsock").exists());
        let card = fs::read_to_string(file("fwcard")).unwrap();
        assert_eq!(card, format!("freshwire service 1\n{name}\nt\n7\n"));

        fs::write(file("fwcard"), card + "a later line\n").unwrap();
        assert_eq!(folder.services().unwrap(), [service]);
    }
}
