//! The number of each verb of a note. `note.rs` fixes the bytes around it.

use super::note::{Verb, decode, encode};

#[test]
fn verbs_have_these_numbers() {
    use Verb::*;
    for (number, verb) in (1..).zip([Replied, Failed, Expired, Dropped, Cancel, Declined]) {
        let note = [number, 7, 0, 0, 0, 0, 0, 0, 0];
        assert_eq!(*encode(verb, 7, b""), note);
        assert_eq!(decode(&note), Some((Some(verb), 7)));
    }
}
