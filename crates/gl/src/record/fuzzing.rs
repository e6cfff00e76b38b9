//! What a captured program writes to its launcher. The steps are its bytes.

use super::recorder::{Recorder, Sink};
use super::report;
use crate::call::notice::Notice;
use crate::{Attributes, GlCall, MIN_UNIT_BYTES, Mode, Splitter, Unit, Vertex};

/// Reads back whatever would be sent.
struct Echo;

impl Sink for Echo {
    fn state(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            assert!(GlCall::decode(&mut bytes).unwrap().is_valid());
        }
    }

    fn draw(&mut self, mode: Mode, attributes: Attributes, vertices: &[Vertex]) {
        let (mut splitter, mut bytes) = (Splitter::new(mode, attributes, vertices), Vec::new());
        let mut joined: Option<Unit> = None;
        while splitter.next_unit(MIN_UNIT_BYTES, &mut bytes) {
            let unit = Unit::decode(&std::mem::take(&mut bytes)).unwrap();
            match &mut joined {
                Some(joined) => joined.join(unit).unwrap(),
                None => joined = Some(unit),
            }
        }
        let bits = |vertex: &Vertex| vertex.position.map(f32::to_bits);
        assert_eq!(joined.as_ref().map_or(0, Unit::primitives), mode.primitives(vertices.len()));
        let read = joined.iter().flat_map(|unit| &unit.vertices);
        assert!(read.zip(vertices).all(|(read, written)| bits(read) == bits(written)));
    }
}

/// Valid calls become valid calls, and draws that arrive with the same bits.
pub fn run(steps: &[Vec<u8>]) {
    unread(&steps.concat());
}

fn unread(mut rest: &[u8]) -> usize {
    let mut recorder = Recorder::default();
    loop {
        match GlCall::decode(&mut rest) {
            Ok(call) if call.is_valid() => recorder.record(call, &mut Echo),
            Ok(_) => {}
            Err(_) if Notice::decode(&mut rest).map(report).is_ok() => {}
            Err(_) => return rest.len(),
        }
    }
}

/// The replayer's seeds, with each kind of notice behind them.
pub fn seeds() -> Vec<Vec<Vec<u8>>> {
    let mut notices = Vec::new();
    for notice in [Notice::Unsupported(b"glAccum"), Notice::Pixels(1, 1, &[7; 3]), Notice::Swap] {
        notice.encode(&mut notices);
    }
    let seeds = crate::screen::fuzzing::seeds();
    seeds.into_iter().map(|calls| vec![calls.concat(), notices.clone()]).collect()
}

#[test]
fn the_seeds_are_read_to_their_end() {
    assert!(seeds().iter().all(|seed| unread(&seed.concat()) == 0));
}
