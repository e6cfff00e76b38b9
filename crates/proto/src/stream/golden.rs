//! Fixed bytes for each reason to refuse a stream. `wire.rs` has those of the other messages.

use super::wire::{Message, read_refusal};
use super::{Refusal, StreamId};

#[test]
fn refusals_have_these_bytes() {
    let cases: [(Refusal, &[u8]); 2] = [
        (Refusal::TooManyStreams { limit: 64 }, b"\x0e\x03\x01\x40\x00\x00"),
        (Refusal::Failed("no".into()), b"\x0e\x03\x03\x00\x00\x02no"),
    ];
    for (refusal, bytes) in cases {
        let mut out = Vec::new();
        Message::refusal(&refusal, 0).write(StreamId(3), &mut out);
        assert_eq!(out, bytes);
    }
}

#[test]
fn a_later_reason_keeps_its_text() {
    assert_eq!(read_refusal(99, [1, 2], b"new"), Refusal::Failed("new".into()));
}
