//! A producer that takes frames back, against a reader that claims them.

use std::rc::Rc;

use loom::cell::Cell;
use loom::thread;

use crate::control::{Claim, Claimer, Control, Descriptor, Feed, Gap, GapCause, Shape, Unread};
use crate::explore;
use crate::region::Region;
use crate::sync::Fault;

/// One for each frame that can wait, be held and be filled.
const BUFFERS: usize = 3;

/// A buffer holds its frame's virtual time. Loom reports a write that races a read.
type Buffers = Rc<[Cell<u64>; BUFFERS]>;

#[derive(Clone, Copy)]
enum Step {
    Publish,
    Retract,
}

struct Reader {
    claimer: Claimer,
    buffers: Buffers,
    /// Each time that a frame or a gap has covered.
    covered: Vec<u64>,
}

impl Reader {
    /// Returns whether more may wait.
    fn claim(&mut self) -> bool {
        let cover = |gap: Gap| {
            assert_eq!(gap.frames, gap.last - gap.first + 1, "a torn gap");
            self.covered.extend(gap.first..=gap.last);
        };
        let mut frame = Descriptor::default();
        match self.claimer.claim(cover, |_, found| frame = found).unwrap() {
            Claim::Frame(hold) => {
                assert_eq!(self.buffers[frame.start as usize].get(), frame.time, "a torn frame");
                self.claimer.holds().release(hold);
                self.covered.push(frame.time);
                true
            }
            claim => matches!(claim, Claim::Again),
        }
    }
}

/// Every frame must be read intact or covered by one gap, and every buffer must come back once.
fn race(fault: Fault, claims: usize, steps: &'static [Step]) {
    explore(fault, move || {
        let shape = Shape::new(1, 1);
        let control = Control::new(Region::of_words(shape.bytes()), shape, false);
        let buffers: Buffers = Rc::new([0; BUFFERS].map(Cell::new));
        let claimer = Claimer::new(control.clone());
        let mut reader = Reader { claimer, buffers: buffers.clone(), covered: Vec::new() };
        let reader = thread::spawn(move || {
            (0..claims).for_each(|_| _ = reader.claim());
            reader
        });

        let (mut feed, mut free, mut time) = (Feed::new(control), vec![0, 1, 2], 0);
        for step in steps {
            let all = |cause| move |_: &Unread, _| Some(cause);
            let Step::Publish = step else {
                feed.take_back(all(GapCause::Retracted), |buffer| free.push(buffer)).unwrap();
                continue;
            };
            let buffer = free.pop().expect("the producer ran short");
            buffers[buffer as usize].set(time);
            feed.take_back(all(GapCause::Overrun), |buffer| free.push(buffer)).unwrap();
            feed.push(&Descriptor { time, start: buffer.into(), ..Descriptor::default() }, buffer);
            time += 1;
        }

        let mut reader = reader.join().unwrap();
        while reader.claim() {}
        assert_eq!(reader.covered, Vec::from_iter(0..time));
        feed.collect(|buffer| free.push(buffer)).unwrap();
        free.sort();
        assert_eq!(free, [0, 1, 2]);
    });
}

const OVERRUNS: &[Step] = &[Step::Publish, Step::Publish, Step::Publish];

#[test]
fn a_frame_is_either_claimed_or_overrun() {
    race(Fault::None, 2, OVERRUNS);
}

#[test]
fn a_frame_is_either_claimed_or_retracted() {
    race(Fault::None, 2, &[Step::Publish, Step::Retract, Step::Publish]);
}

#[test]
#[should_panic = "Causality violation"]
fn a_weak_release_is_caught() {
    race(Fault::WeakRelease, 1, OVERRUNS);
}

#[test]
#[should_panic = "Causality violation"]
fn a_swap_in_two_steps_is_caught() {
    race(Fault::SplitExchange, 1, &[Step::Publish, Step::Retract, Step::Publish]);
}
