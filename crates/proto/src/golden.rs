//! Fixed bytes for each kind of entry and each number on the wire. Those of frames, the hello, the
//! packet header and stream items stand beside their code. Released peers depend on all of them.

use crate::entry::{Entry, Op};
use crate::window::Window;
use crate::wire::{Reader, put_signed, put_varint};
use crate::{Hello, Key, LaneId, Priority, Stamp, Time};

fn written(write: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut out = Vec::new();
    write(&mut out);
    out
}

#[test]
fn each_kind_of_entry_has_these_bytes() {
    let lasting = Stamp::lasting(Time::from_nanos(3000));
    let brief = Stamp { expires: Time::from_nanos(8000), ..lasting };
    let entry = |op, key: Key, stamp, data: &[u8]| Entry::new(op, key, stamp, data.into());
    let value = |op, key, data| Entry { version: 9, ..entry(op, key, lasting, data) };
    let cases: [(Entry, &[u8]); 10] = [
        (value(Op::State, 300.into(), b"ab"), b"\x01\xac\x02\x09\x06\x02ab"),
        (value(Op::Removal, 7.into(), b""), b"\x02\x07\x09\x06\x00"),
        (value(Op::Removal, "x".into(), b""), b"\x12\x01x\x09\x06\x00"),
        (entry(Op::Event, 0.into(), lasting, b"ab"), b"\x03\x06\x02ab"),
        (entry(Op::Command, 7.into(), brief, b"ab"), b"\x24\x07\x06\x0a\x02ab"),
        (entry(Op::Lossy, 0.into(), lasting, b"ab"), b"\x05\x06\x02ab"),
        (entry(Op::Lossy, 0.into(), brief, b"ab"), b"\x25\x06\x0a\x02ab"),
        (entry(Op::Open, 7.into(), lasting, b""), b"\x06\x07\x06\x00"),
        (entry(Op::Close, 0.into(), lasting, b""), b"\x07\x06\x00"),
        (entry(Op::Mark, 2.into(), lasting, b""), b"\x08\x02\x06\x00"),
    ];
    for (entry, bytes) in cases {
        let (mut sent, mut received) = (Time::ZERO, Time::ZERO);
        assert_eq!(written(|out| entry.write(Time::ZERO, &mut sent, out)), bytes, "{entry:?}");
        assert_eq!(Entry::read(&mut Reader::new(bytes), &mut received), Ok(entry));
    }

    let (expired, mut base) = (entry(Op::Command, 7.into(), brief, b"ab"), Time::ZERO);
    assert_eq!(written(|out| expired.write(brief.expires, &mut base, out)), b"\x44\x07\x06\x00");
    assert!(Entry::read(&mut Reader::new(b"\x09\x06\x00"), &mut base).is_err());
}

#[test]
fn integers_have_these_bytes() {
    let widest = [&[0xff; 9][..], &[1]].concat();
    for (integer, bytes) in [(127, &[0x7f][..]), (128, &[0x80, 1]), (u64::MAX, &widest)] {
        assert_eq!(written(|out| put_varint(out, integer)), bytes);
        assert_eq!(Reader::new(bytes).varint(), Ok(integer));
    }
    for (integer, bytes) in [(-1, &[1][..]), (1, &[2]), (-65, &[0x81, 1]), (i64::MIN, &widest)] {
        assert_eq!(written(|out| put_signed(out, integer)), bytes);
        assert_eq!(Reader::new(bytes).signed(), Ok(integer));
    }
}

#[test]
fn lanes_and_windows_have_these_numbers() {
    let priorities = [Priority::Urgent, Priority::High, Priority::Normal, Priority::Bulk];
    let lanes = priorities.map(|priority| LaneId::new(LaneId::FIRST_FREE_SERIAL, priority));
    assert_eq!(lanes.map(|lane| lane.0), [8, 9, 10, 11]);
    assert_eq!(lanes.map(|lane| Window::of(lane).index()), [0, 1, 2, 3]);
    assert_eq!([LaneId::DEFAULT.0, LaneId::NOTES.0], [2, 5]);
    assert_eq!([Window::NOTES.index(), Window::CLOSED_LANES.index()], [4, 5]);
}

#[test]
fn a_later_hello_of_this_version_is_understood() {
    // Every feature bit, a seventh limit, and a field 40 before the service's name.
    let body = b"\x01\xff\x7f\x01\x07\x01\x02\x03\x04\x05\x06\x07\x28\x03new\x02\x03arm";
    let packet = [&[0, 0, 1, body.len() as u8][..], body].concat();
    let hello = Hello::find(&packet).unwrap().unwrap();
    assert_eq!((hello.service.as_str(), hello.limits.event_bytes), ("arm", 6));
}
