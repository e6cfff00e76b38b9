//! The wire format against fixed bytes. A change here needs a new `SERVICE_TYPE`.

use freshwire::Message;

use super::rogue::Rogue;
use super::rogue::{application, chat, name, show, value};
use super::stage::{HUB, Stage, corridor, lan, ms};
use crate::object::{About, Owner};
use crate::parcel::{Parcel, Part};
use crate::stream_name::StreamName;
use crate::wire::{self, Inspection, Record, Rules, Secret};
use crate::{Audience, Quota, RefusalKind, RelayStats, Stats};

const VALUE: &str = "00 0000803f 00000040 00004040 026869";

/// One of each record, in the order of their numbers. `V` stands for [`VALUE`], and `K` for a key.
pub(super) fn samples() -> Vec<(Record, &'static str)> {
    let (eve, ball, visit) = (|| name("eve"), || name("ball"), application("eve").visit);
    let (value, refusal) = (value(0, [1.0, 2.0, 3.0], b"hi"), RefusalKind::Denied.because("no"));
    let kept = About { id: ball(), owner: Owner::KeptFor(eve()), stays: true }.into();
    let report = RelayStats {
        name: "r".into(),
        members: 1,
        hub_bytes_per_second: 2,
        site_bytes_per_second: 300,
    };
    let (plan, quota) = (corridor(1).plan().clone(), Quota::new());
    let rules = Rules { plan, quota, vetted_topics: vec![name("chat")], keys: Vec::new() };
    let stream = StreamName::new("eve", "mic").unwrap();
    vec![
        (show(0, "ball", "eve", value.clone()), "00 00 0462616c6c 01 03657665 00 00 V"),
        (Record::Pin { slot: 0, version: 300, value: value.clone() }, "01 00 ac02 V"),
        (Record::Hide { slot: 0 }, "02 00"),
        (Record::Calling { from: Some(eve()), to: None }, "03 01 03657665 00"),
        (Record::Called, "04"),
        (chat(Some("eve"), 9), "05 01 03657665 09 00 0463686174 026869"),
        (Record::Register { name: eve(), token: Some(Secret("t".into())) }, "06 03657665 01 0174"),
        (Record::Login(application("eve")), "07 03657665 07 01 00 027077 00"),
        (Record::Logout { member: eve(), visit }, "08 03657665 07 01"),
        (Record::Away { member: eve(), is_away: true }, "09 03657665 01"),
        (Record::Watch { rooms: vec![0, 2] }, "0a 02 00 02"),
        (Record::Group { group: ball(), is_in: true }, "0b 0462616c6c 01"),
        (Record::Sync, "0c"),
        (
            Record::HandOver { from: Some(eve()), id: ball(), to: None },
            "0d 0103657665 0462616c6c 00",
        ),
        (Record::Report(vec![report]), "0e 01 0172 01 02 ac02"),
        (
            Record::Welcome(rules.into()),
            "0f 01 01 0130 000000000000000000000000 000020410000404000002041 \
             01 0000a0400000c03f0000a040 00 8002 808040 808004 f403 40 04 80808020 01 0463686174 00",
        ),
        (Record::Admit { member: eve(), visit }, "10 03657665 07 01"),
        (
            Record::Dismiss { member: eve(), visit: Some(visit), refusal: refusal.clone() },
            "11 03657665 01 07 01 08 026e6f",
        ),
        (Record::Synced, "12"),
        (Record::Revoke { member: eve(), id: ball() }, "13 03657665 0462616c6c"),
        (Record::Refused { member: eve(), refusal }, "14 03657665 08 026e6f"),
        (Record::Verdict { member: eve(), serial: 9, has_passed: true }, "15 03657665 09 01"),
        (Record::Isolated, "16"),
        (Record::Rejoined { missed_events: true }, "17 01"),
        (Record::Subscribe { stream, is_on: true }, "18 03657665 036d6963 01"),
        (Record::Adopt { about: kept, value, giver: None }, "19 0462616c6c 02 03657665 01 V 00"),
        (Record::Discard { id: ball() }, "1a 0462616c6c"),
        (Record::Keys(vec![[0xab; 32]]), "1b 01 K"),
        (Record::Inspect { token: Some(Secret("t".into())) }, "1c 01 0174"),
    ]
}

pub(crate) fn bytes(hex: &str) -> Vec<u8> {
    let hex = hex.replace('V', VALUE).replace('K', &"ab".repeat(32)).replace(' ', "");
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect()
}

#[test]
fn each_record_has_its_fixed_bytes() {
    for (record, hex) in samples() {
        assert_eq!(wire::encode(&record), bytes(hex), "{record:?}");
        assert_eq!(postcard::from_bytes(&bytes(hex)), Ok(record));
    }
}

#[test]
fn each_audience_and_each_part_of_a_file_has_its_fixed_bytes() {
    let audiences =
        [Audience::room("a"), Audience::group("a"), Audience::member("a"), Audience::Hub];
    assert_eq!(wire::encode(&audiences), bytes("01 0161  02 0161  03 01 0161  04"));

    let sha256 = format!("03 {}", "ab".repeat(32));
    for (part, hex) in [
        (Part::Offer { name: "f".into(), size: 300 }, "00 0166 ac02"),
        (Part::Received { bytes: 5 }, "01 05"),
        (Part::Chunk { offset: 5, data: b"hi"[..].into() }, "02 05 026869"),
        (Part::End { sha256: [0xab; 32] }, &sha256),
        (Part::Stored, "04"),
        (Part::Probe, "05"),
        (Part::Abort { why: "no".into() }, "06 026e6f"),
    ] {
        let parcel = Parcel { from: name("a"), to: name("b"), transfer: 9, part };
        assert_eq!(wire::encode(&parcel), bytes(&format!("0161 0162 09 {hex}")));
    }
}

#[test]
fn an_inspection_has_its_fixed_bytes_and_may_bring_further_counters() {
    let counters = "01 02 03 01 05 06 07 08 09 0a 0b 0c 0d 0e";
    let newer: Inspection =
        postcard::from_bytes(&bytes(&format!("0f {counters} 63 00 0174"))).unwrap();
    let stats = Stats::from_counters(&newer.counters, Vec::new());
    assert_eq!((stats.members, stats.events, stats.backbone_bytes_received), (1, 7, 14));
    let ours = Inspection { counters: stats.counters(), ..newer };
    assert_eq!(wire::encode(&ours), bytes(&format!("0e {counters} 00 0174")));
}

#[test]
fn a_refusal_of_a_newer_kind_keeps_its_text() {
    let refusal = postcard::from_bytes(&bytes("30 026e6f"));
    assert_eq!(refusal, Ok(RefusalKind::Other.because("no")));
}

#[test]
fn a_value_waits_for_the_record_that_it_names() {
    let mut stage = Stage::new();
    let relay = stage.relay(&[HUB], lan());
    let mut eve = Rogue::member(&mut stage, relay);
    // Slot 0, after record 2, version 1, no age; then room 0, a position and "go".
    let entry = bytes("00 02 01 00  00 0000803f 00000040 00004040 02676f");
    let mut values = eve.channel.lane(1, freshwire::Priority::Normal).unwrap();
    values.set(0, &entry).unwrap();
    stage.run_for(ms(20));
    // No time since the batch began, 30 bytes, and a Show.
    eve.channel.send(&bytes("00 1e  00 00 0440657665 01 03657665 00 00 V")).unwrap();
    stage.wait(|stage| (stage.world().object("@eve")?.payload() == b"go").then_some(()));

    stage.world().put("ball", [1.0, 2.0, 3.0], "").unwrap();
    stage.run_for(ms(20));
    stage.world().put("ball", [1.0, 2.0, 3.0], "hi").unwrap();
    let state = stage.wait(|_| match eve.channel.try_recv().unwrap()? {
        Message::State(state) => Some(state),
        _ => None,
    });
    // Slot 0, after the Welcome, the Admit and the Show, and version 1. Its age varies.
    assert_eq!((state.lane(), &state.data()[..3]), (1, &[0, 3, 1][..]));
    assert!(state.data().ends_with(&bytes("V")));
}
