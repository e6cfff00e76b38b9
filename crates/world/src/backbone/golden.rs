//! What hubs say to each other, against fixed bytes. A change here needs a new `VERSION`.

use std::sync::Arc;
use std::time::Duration;

use super::trunk::Trunk;
use super::wire::*;
use crate::object::{About, Owner};
use crate::parcel::{Parcel, Part};
use crate::tests::{application, bytes, chat, name, value};
use crate::wire::{Record, encode};

#[test]
fn subjects_have_these_names() {
    let names = [Subject::AllHubs, Subject::Hub(0xab), Subject::Room(7)].map(|it| it.in_world("w"));
    let expected = ["freshwire.w.hubs", "freshwire.w.hub.00000000000000ab", "freshwire.w.room.7"];
    assert_eq!(names, expected);
}

#[test]
fn each_message_has_its_fixed_bytes() {
    let header = Header { version: VERSION, hub: 300, rules_hash: *b"12345678", sent: 1 };
    assert_eq!(encode(&header), bytes("01 ac02 3132333435363738 02"));

    let trunk = TrunkStatus { sent: 2, round: 3, received: 4, missing_in: Some(5) };
    let status = Status { trunk, batches_sent: 6, batches_heard: 7, echo: Some((4, -5)) };
    let tags = vec![Tag { hub: 1, epoch: 2, batch: 3, after: 4 }];
    for (body, hex) in [
        (Body::Hello, "00"),
        (Body::Bye, "01"),
        (Body::Status { epoch: 1, status }, "02 01 02 03 04 0105 06 07 01 08 09"),
        (Body::Trunk { epoch: 1, offset: 2 }, "03 01 02"),
        (Body::Values { tags }, "04 01 01 02 03 04"),
    ] {
        assert_eq!(encode(&body), bytes(hex), "{body:?}");
    }

    let value = value(0, [1.0, 2.0, 3.0], b"hi");
    assert_eq!(encode(&Entry { number: 1, version: 2, age_micros: 3, value }), bytes("01 02 06 V"));
}

#[test]
fn each_note_has_its_fixed_bytes() {
    let (a, value) = (|| name("a"), || value(0, [1.0, 2.0, 3.0], b"hi"));
    let about = || Arc::new(About { id: a(), owner: Owner::Member(name("b")), stays: true });
    let claim = |holder| Note::Claim { id: a(), rank: 5, holder };
    let outcome = |outcome| Note::Outcome { call: 5, outcome };
    let (data, timeout) = (|| b"hi"[..].into(), Duration::new(2, 3));
    let Record::Event(event) = chat(None, 9) else { unreachable!() };
    for (note, hex) in [
        (
            claim(Holder::Member { visit: application("a").visit, is_away: true }),
            "00 0161 05 00 0701 01",
        ),
        (claim(Holder::Object(Owner::Hub)), "00 0161 05 01 00"),
        (Note::Release { id: a() }, "01 0161"),
        (
            Note::Show { number: 5, about: about(), version: 6, value: value() },
            "02 05 0161 010162 01 06 V",
        ),
        (Note::Pin { number: 5, version: 6, value: value() }, "03 05 06 V"),
        (Note::Hide { number: 5 }, "04 05"),
        (
            Note::Grant { about: about(), value: value(), giver: Some(a()) },
            "05 0161 010162 01 V 010161",
        ),
        (Note::Watch { rooms: vec![0, 2] }, "06 02 00 02"),
        (Note::Group { group: a(), is_in: true }, "07 0161 01"),
        (Note::Sync(5), "08 05"),
        (Note::Synced(5), "09 05"),
        (Note::Resend, "0a"),
        (Note::Event(event), "0b 00 09 00 0463686174 026869"),
        (
            Note::Parcel(Parcel { from: a(), to: name("b"), transfer: 9, part: Part::Probe }),
            "0c 0161 0162 09 05",
        ),
        (
            Note::Call { call: 5, from: None, to: a(), data: data(), timeout },
            "0d 05 00 0161 026869 0203",
        ),
        (Note::Cancel { call: 5 }, "0e 05"),
        (outcome(Outcome::Reply(data())), "0f 05 00 026869"),
        (outcome(Outcome::Failed(data())), "0f 05 01 026869"),
        (outcome(Outcome::NotRun), "0f 05 02"),
        (outcome(Outcome::Unknown), "0f 05 03"),
    ] {
        assert_eq!(encode(&note), bytes(hex), "{note:?}");
        assert_eq!(postcard::from_bytes(&bytes(hex)), Ok(note));
    }
}

#[test]
fn a_trunk_puts_the_birth_and_the_length_before_a_note() {
    let mut trunk = Trunk::default();
    trunk.push(b"hi", 3);
    let (offset, piece) = trunk.next_piece(100).unwrap();
    assert_eq!((offset, piece.copied().collect()), (0, bytes("06 026869")));
}
