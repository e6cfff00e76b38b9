//! The format of a note: a verb byte, the command's id as 8 bytes little-endian, then any body.
//!
//! The channel's version covers it. A note with an unknown verb is ignored.

use freshwire_proto::Payload;

pub(super) const HEADER_BYTES: usize = 1 + size_of::<u64>();
/// A note up to this size is put together on the stack.
const SMALL_BYTES: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verb {
    /// The handler's reply is the body.
    Replied = 1,
    /// The handler's error is the body.
    Failed = 2,
    /// The command reached the reader after its deadline, and was not handed over.
    Expired = 3,
    /// The handler dropped the command without answering.
    Dropped = 4,
    /// From the caller: nobody waits for the answer any more.
    Cancel = 5,
    /// The handler did not run the command, and never will.
    Declined = 6,
}

impl Verb {
    const ALL: [Self; 6] =
        [Self::Replied, Self::Failed, Self::Expired, Self::Dropped, Self::Cancel, Self::Declined];
}

pub(super) fn encode(verb: Verb, id: u64, body: &[u8]) -> Payload {
    let mut small = [0; SMALL_BYTES];
    small[0] = verb as u8;
    small[1..HEADER_BYTES].copy_from_slice(&id.to_le_bytes());
    match small.get_mut(..HEADER_BYTES + body.len()) {
        Some(note) => {
            note[HEADER_BYTES..].copy_from_slice(body);
            Payload::from(&*note)
        }
        None => [&small[..HEADER_BYTES], body].concat().into(),
    }
}

/// The verb, if it is known, and the id. `None` if the note is too short to be one.
pub(super) fn decode(note: &[u8]) -> Option<(Option<Verb>, u64)> {
    let [verb, id @ ..] = *note.first_chunk::<HEADER_BYTES>()?;
    Some((Verb::ALL.into_iter().find(|&known| known as u8 == verb), u64::from_le_bytes(id)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_format_is_fixed() {
        assert_eq!(&*encode(Verb::Failed, 0x0102, b"no"), b"\x02\x02\x01\0\0\0\0\0\0no");
        assert_eq!(decode(b"\x05\x07\0\0\0\0\0\0\0"), Some((Some(Verb::Cancel), 7)));
    }

    #[test]
    fn unknown_verbs_are_told_from_cut_notes() {
        assert_eq!(decode(b"\x63\x07\0\0\0\0\0\0\0more"), Some((None, 7)));
        assert_eq!(decode(b"\x01\x07\0\0\0\0\0\0"), None);
    }
}
