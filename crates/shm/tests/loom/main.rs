//! The queue, the bell and a stream's control area under loom, which tries the interleavings that C11 allows.
//!
//! The library's own source files are compiled here, over a model of memory. Each check is also
//! run with one synchronisation step weakened, to show that it can fail.

#![allow(dead_code, unreachable_pub, unused_imports)]

#[path = "../../src/bell.rs"]
mod bell;
#[path = "../../src/frames/control/mod.rs"]
mod control;
mod frames;
#[path = "../../src/queue/mod.rs"]
mod queue;
mod region;
mod sync;

use loom::thread;

use bell::{Bell, Ringer, Waiter};
use queue::{Capacity, Consumer, Draft, Header, Place, Producer};
use region::Region;
use sync::Fault;

const PREEMPTIONS: usize = 3;
const SMALL: usize = 8;
/// Takes two heap cells.
const LARGE: usize = 100;

fn explore(fault: Fault, model: impl Fn() + Send + Sync + 'static) {
    sync::FAULT.set(fault);
    let mut explorer = loom::model::Builder::new();
    explorer.preemption_bound = Some(PREEMPTIONS);
    explorer.check(model);
}

fn queue() -> (Region, Producer<()>, Consumer) {
    let capacity = Capacity { records: 2, bytes: LARGE, body_bytes: LARGE };
    let place = Place::new(0, region::CELL, capacity).unwrap();
    let region = Region::new(place.end());
    (region.clone(), Producer::new(&region, place), Consumer::new(&region, place))
}

fn draft(data: &[u8]) -> Draft<'_> {
    Draft { header: Header { key: data[0].into(), ..Header::default() }, data, suffix: &[] }
}

/// The next record's value, which must fill it from end to end.
fn take(consumer: &mut Consumer) -> Option<u8> {
    let taken = consumer.take().unwrap()?;
    let (value, mut body) = (taken.header.key as u8, Vec::new());
    taken.read_body(&mut body).unwrap();
    assert!(body.iter().all(|&byte| byte == value), "a torn record");
    taken.finish().unwrap();
    Some(value)
}

#[derive(Clone, Copy)]
enum Step {
    Set(usize),
    Event(usize),
}

/// Sends the steps, numbered from 1, beside a reader. Every record that was not replaced must
/// arrive once, whole and in order.
fn race(fault: Fault, steps: &'static [Step]) {
    explore(fault, move || {
        let (_, mut producer, mut consumer) = queue();
        let reader = thread::spawn(move || {
            let early: Vec<_> = (0..3).filter_map(|_| take(&mut consumer)).collect();
            (consumer, early)
        });
        let (mut expected, mut floating) = (Vec::new(), None);
        for (value, &step) in (1..).zip(steps) {
            producer.reclaim(|_, ()| ()).unwrap();
            let (Step::Set(bytes) | Step::Event(bytes)) = step;
            let (data, is_state) = (vec![value; bytes], matches!(step, Step::Set(_)));
            let replace = |position| producer.replace(position, &draft(&data)).unwrap().copied();
            if floating.filter(|_| is_state).and_then(replace).is_some() {
                expected.pop();
            } else {
                floating = is_state.then(|| producer.head());
                producer.append(&draft(&data), is_state, ()).unwrap();
            }
            expected.push(value);
        }
        let (mut consumer, mut seen) = reader.join().unwrap();
        seen.extend(std::iter::from_fn(|| take(&mut consumer)));
        assert_eq!(seen, expected);
    });
}

const OVERWRITES: &[Step] =
    &[Step::Set(SMALL), Step::Set(LARGE), Step::Set(SMALL), Step::Set(SMALL)];
/// Long enough to come back to the first block.
const REUSE: &[Step] = &[
    Step::Event(LARGE),
    Step::Event(SMALL),
    Step::Event(LARGE),
    Step::Event(SMALL),
    Step::Event(SMALL),
];

#[test]
fn an_overwrite_either_replaces_or_follows() {
    race(Fault::None, OVERWRITES);
}

#[test]
fn memory_is_reused_only_after_it_was_read() {
    race(Fault::None, REUSE);
}

#[test]
fn values_and_events_keep_their_order() {
    race(Fault::None, &[Step::Set(SMALL), Step::Set(SMALL), Step::Event(SMALL), Step::Set(LARGE)]);
}

#[test]
#[should_panic = "Causality violation"]
fn a_weak_publication_is_caught() {
    race(Fault::WeakStore, REUSE);
}

#[test]
#[should_panic = "Causality violation"]
fn a_weak_overwrite_is_caught() {
    race(Fault::WeakExchange, OVERWRITES);
}

fn withdraw_while_reading(fault: Fault) {
    explore(fault, || {
        let (_, mut producer, mut consumer) = queue();
        producer.append(&draft(&[1]), true, ()).unwrap();
        let recall = producer.recall_newest().unwrap();
        let reader = thread::spawn(move || {
            let taken = consumer.take().unwrap().unwrap();
            let runs = !taken.is_withdrawn();
            taken.finish().unwrap();
            runs
        });
        let withdrawn = recall.withdraw();
        assert!(withdrawn != reader.join().unwrap(), "withdrawn and run");
    });
}

#[test]
fn a_command_is_either_withdrawn_or_run() {
    withdraw_while_reading(Fault::None);
}

#[test]
#[should_panic = "withdrawn and run"]
fn a_claim_in_two_steps_is_caught() {
    withdraw_while_reading(Fault::SplitClaim);
}

/// A lost wake-up leaves the reader asleep for good, which loom reports as a deadlock.
fn sleep_while_sending(fault: Fault) {
    explore(fault, || {
        const BELL: usize = 64;
        let (region, mut producer, mut consumer) = queue();
        Bell::initialise(&region, BELL);
        let (bell, mut ringer) =
            (Bell::new(region.clone(), BELL), Ringer::new(&region, BELL, false));
        thread::spawn(move || {
            for value in [1, 2] {
                producer.append(&draft(&[value]), false, ()).unwrap();
                assert!(!ringer.ring());
            }
        });
        for value in [1, 2] {
            while consumer.is_empty() {
                let armed = bell.arm(Waiter::Sleeper);
                if consumer.is_empty() {
                    bell.sleep(armed, None);
                }
            }
            assert_eq!(take(&mut consumer), Some(value));
        }
    });
}

#[test]
fn a_sleeper_never_misses_a_record() {
    sleep_while_sending(Fault::None);
}

#[test]
#[should_panic = "deadlock"]
fn a_missing_fence_is_caught() {
    sleep_while_sending(Fault::NoFence);
}
