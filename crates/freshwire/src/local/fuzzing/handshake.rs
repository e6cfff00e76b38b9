//! The local handshake. A step is a message.

use freshwire_proto::Interest;

use super::memory::Pair;
use crate::fuzzing::program::{self, Deed};
use crate::local::handshake::{Message, Reading, Refusal, Terms};

/// Whatever is taken for a message is written and read back the same, and a channel works on the
/// terms and the clock that the last one claims.
pub fn run(steps: &[Vec<u8>]) {
    let mut claims = None;
    for message in steps.iter().filter_map(|step| Message::decode(step)) {
        assert_eq!(Message::decode(&message.encode()).as_ref(), Some(&message));
        claims = match message {
            Message::Request { terms, clock, .. } => {
                Some((terms, Reading::take().lead(Reading::take(), clock)))
            }
            Message::Welcome { terms, clock_lead, .. } => Some((terms, clock_lead)),
            _ => None,
        };
    }
    let Some((terms, clock_lead)) = claims else { return };
    let mut pair = Pair::new(Terms::of(&program::options()).meet(terms), clock_lead).unwrap();
    for deed in [Deed::Set, Deed::Event, Deed::Command, Deed::OpenLane, Deed::CloseLane] {
        pair.programs[0].act(deed as u8, &[1, 200, 81]);
    }
    assert!(!pair.settle(), "an honest peer was taken for a broken one");
}

/// One of each message.
pub fn seeds() -> Vec<Vec<Vec<u8>>> {
    let (terms, nonce, proof) = (Terms::of(&program::options()), [7; 16], vec![9; 32]);
    let (clock, mut interest) = (Reading::take(), Interest::default());
    interest.set_lanes([3]);
    interest.set_streams(["left".into()]);
    let (name, kind, pin) = ("arm".into(), "poses".into(), vec![1; 32]);
    let messages = [
        Message::Offer { name, kind, pin, has_token: true, nonce },
        Message::Request { terms, nonce, clock, by_ticket: true, proof: proof.clone(), interest },
        Message::Welcome { terms, clock_lead: -5, proof },
        Message::Refusal(Refusal::Failed("no memory".into())),
    ];
    messages.map(|message| vec![message.encode()]).into()
}

#[test]
fn the_seeds_are_messages() {
    for seed in seeds() {
        assert!(Message::decode(&seed[0]).is_some());
        run(&seed);
    }
}
