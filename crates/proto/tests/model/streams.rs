//! What a frame stream does, one rule at a time.

use std::time::Duration;

use freshwire_proto::{
    CloseReason, Ending, FrameHead, Gap, GapCause, Limits, Next, Payload, Priority, Refusal, Stamp,
    Terms, Time,
};

use crate::camera::{Camera, lossless, timed};
use crate::pair::{MS, Pair, SECOND, clean, cut};

const VALIDITY: Duration = Duration::from_millis(200);

fn connected(terms: Terms) -> (Pair, Camera) {
    let mut pair = Pair::connected(Limits::default());
    let camera = Camera::connect(&mut pair, Priority::Bulk, terms);
    pair.run(50 * MS);
    (pair, camera)
}

#[test]
fn a_frame_keeps_its_age_and_never_outlasts_its_validity() {
    let (mut pair, camera) = connected(timed(5000, 4));
    let born = pair.b.now;
    camera.shoot(&mut pair.a, 5000, VALIDITY);
    pair.run(50 * MS);
    let stamp = camera.seen().frames[0].stamp;
    assert!((born - MS..born + MS).contains(&stamp.born));
    assert!((born + VALIDITY - 7 * MS..=born + VALIDITY).contains(&stamp.expires));
    assert_eq!(camera.held(), 0);
}

#[test]
fn only_the_lost_slice_is_sent_again_and_later_frames_wait_for_it() {
    let (mut pair, camera) = connected(timed(5000, 4));
    camera.shoot(&mut pair.a, 1500, VALIDITY);
    let lost = pair.intercept();
    pair.deliver(&lost[1..]);
    camera.shoot(&mut pair.a, 100, VALIDITY);
    pair.run(8 * MS);
    assert_eq!(camera.seen().covered, 0);
    let before = pair.a.engine.stats(pair.a.now).transit.bytes_sent;
    pair.run(100 * MS);
    assert_eq!(camera.seen().times(), [0, 1]);
    assert!(pair.a.engine.stats(pair.a.now).transit.bytes_sent - before < 1500);
}

#[test]
fn a_frame_that_cannot_be_repaired_in_time_is_let_go_and_becomes_a_gap() {
    let (mut pair, camera) = connected(timed(5000, 4));
    pair.reconfigure(&cut());
    camera.shoot(&mut pair.a, 500, VALIDITY);
    pair.run(VALIDITY + MS);
    assert_eq!(camera.held(), 0);
    pair.reconfigure(&clean());
    camera.shoot(&mut pair.a, 500, VALIDITY);
    pair.run(SECOND);
    assert_eq!(camera.seen().gaps, [Gap { first: 0, last: 0, frames: 1, cause: GapCause::Lost }]);
    assert_eq!(camera.seen().times(), [1]);
}

#[test]
fn after_a_gap_dependent_frames_stay_home_and_the_producer_is_asked_for_an_independent_one() {
    let (mut pair, camera) = connected(timed(5000, 4));
    pair.reconfigure(&cut());
    camera.shoot(&mut pair.a, 500, VALIDITY);
    pair.run(VALIDITY + MS);
    assert!(camera.made().needs_independent);
    pair.reconfigure(&clean());
    for is_dependent in [true, true, false, true] {
        camera.publish(&mut pair.a, 500, VALIDITY, is_dependent);
        pair.run(100 * MS);
    }
    assert_eq!(camera.seen().times(), [3, 4]);
    assert!(!camera.made().needs_independent);
}

#[test]
fn the_readers_need_of_an_independent_frame_reaches_the_producer_unless_one_is_on_its_way() {
    let (mut pair, camera) = connected(timed(5000, 4));
    for is_on_its_way in [true, false] {
        camera.publish(&mut pair.a, 100, VALIDITY, true);
        pair.run(50 * MS);
        camera.wish(&mut pair.b, |seen| seen.wishes.needs_independent = true);
        camera.publish(&mut pair.a, 100, VALIDITY, !is_on_its_way);
        pair.run(50 * MS);
        assert_eq!(camera.made().needs_independent, !is_on_its_way);
    }
}

#[test]
fn a_skip_reaches_the_producer_and_spares_the_link() {
    let (mut pair, camera) = connected(timed(100_000, 4));
    camera.wish(&mut pair.b, |seen| seen.wishes.skip_to = 3);
    pair.run(20 * MS);
    assert_eq!(camera.made().skip_to, 3);
    for size in [100_000, 100_000, 100_000, 10] {
        camera.shoot(&mut pair.a, size, VALIDITY);
    }
    pair.run(SECOND);
    assert_eq!(
        camera.seen().gaps,
        [Gap { first: 0, last: 2, frames: 3, cause: GapCause::Skipped }]
    );
    assert!(pair.a.engine.stats(pair.a.now).transit.bytes_sent < 5000);
}

#[test]
fn a_retraction_frees_the_frames_and_reaches_the_receiver() {
    let (mut pair, camera) = connected(lossless(100_000, 4));
    (0..3).for_each(|_| camera.shoot(&mut pair.a, 100_000, VALIDITY));
    pair.run(2 * MS);
    camera.retract(&mut pair.a, 1);
    assert_eq!(camera.held(), 1);
    pair.run(SECOND);
    let seen = camera.seen();
    assert_eq!(
        (seen.missing(GapCause::Retracted), seen.retracted, seen.times()),
        (2, Some(1), vec![2])
    );
}

#[test]
fn a_lossless_stream_waits_for_its_reader_and_so_does_a_flush() {
    let (mut pair, camera) = connected(lossless(5000, 4));
    (0..8).for_each(|_| camera.shoot(&mut pair.a, 5000, VALIDITY));
    pair.a.engine.begin_flush();
    pair.a.event(b"passes");
    pair.run(5 * SECOND);
    assert_eq!((camera.seen().covered, pair.a.engine.flushed()), (5, Ok(false)));
    assert_eq!(pair.b.read(), "!passes");
    camera.read(&mut pair.b, 3);
    pair.run(SECOND);
    assert_eq!((camera.seen().frames.len(), pair.a.engine.flushed()), (8, Ok(true)));
}

#[test]
fn a_frame_that_overtakes_the_news_of_its_readers_leaving_is_not_the_senders_fault() {
    let (mut pair, camera) = connected(lossless(5000, 4));
    camera.seen().wishes.has_left = true;
    camera.shoot(&mut pair.a, 5000, VALIDITY);
    pair.run(50 * MS);
    assert_eq!(camera.made().ending, Some(Ending::Refused(Refusal::ReaderLeft)));
    assert!(!camera.made().is_delivered);
}

#[test]
fn a_close_delivers_the_frames_that_were_still_in_the_source() {
    let (mut pair, camera) = connected(lossless(5000, 2));
    (0..3).for_each(|_| camera.shoot(&mut pair.a, 5000, VALIDITY));
    camera.close(&mut pair.a);
    pair.a.engine.close(Time::NEVER);
    pair.run(SECOND);
    assert_eq!(camera.seen().times(), [0, 1, 2]);
    assert_eq!(camera.seen().ending, Some(Ending::Complete));
    assert_eq!(camera.made().ending, Some(Ending::Complete));
    assert_eq!(pair.b.engine.closed().unwrap().reason(), &CloseReason::ByPeer);
}

#[test]
fn a_channel_that_ends_lets_go_of_its_frames_and_fails_its_flush() {
    let (mut pair, camera) = connected(lossless(5000, 2));
    camera.shoot(&mut pair.a, 5000, VALIDITY);
    pair.a.engine.abort(CloseReason::TimedOut);
    assert_eq!(camera.made().ending, Some(Ending::Closed(CloseReason::TimedOut.into())));
    pair.a.engine.begin_flush();
    assert!(camera.held() == 0 && pair.a.engine.flushed().is_err());
}

#[test]
fn a_refusal_brings_its_numbers_and_harms_nothing_else() {
    let (mut pair, camera) = connected(timed(5000, 4));
    let greedy = Camera::offer(&mut pair.a, Priority::Bulk, timed(1 << 40, 4));
    greedy.shoot(&mut pair.a, 100, VALIDITY);
    pair.run(20 * MS);
    let refusal = Refusal::TooMuchMemory { needed: 4 << 40, available: 1 << 30 };
    let (id, _) = pair.b.engine.take_offer().unwrap();
    pair.b.engine.refuse_stream(id, refusal.clone());
    camera.shoot(&mut pair.a, 100, VALIDITY);
    pair.run(20 * MS);
    assert_eq!(greedy.made().ending, Some(Ending::Refused(refusal)));
    assert_eq!((greedy.held(), camera.seen().covered), (0, 1));
}

#[test]
fn a_sender_that_breaks_a_rule_ends_only_that_stream() {
    for (virtual_time, size, fault) in [(0, 1, "goes back"), (9, 101, "larger than")] {
        let (mut pair, healthy) = connected(timed(100, 4));
        let broken = Camera::connect(&mut pair, Priority::Bulk, timed(100, 4));
        (0..2).for_each(|_| broken.shoot(&mut pair.a, 1, VALIDITY));
        pair.run(50 * MS);
        let stamp = Stamp::lasting(pair.a.now);
        let head = FrameHead { virtual_time, stamp, is_dependent: false, metadata: Payload::EMPTY };
        broken.supply(&mut pair.a, Next::Frame(head, vec![vec![0; size].into()]));
        healthy.shoot(&mut pair.a, 100, VALIDITY);
        pair.run(50 * MS);
        let ending = broken.made().ending.clone();
        assert!(matches!(&ending, Some(Ending::Refused(it)) if it.to_string().contains(fault)));
        assert_eq!((&broken.seen().ending, healthy.seen().covered), (&ending, 1));
    }
}

#[test]
fn a_late_copy_of_an_offer_opens_nothing() {
    let mut pair = Pair::connected(Limits::default());
    let camera = Camera::offer(&mut pair.a, Priority::Bulk, timed(100, 4));
    let late = pair.intercept();
    camera.close(&mut pair.a);
    pair.run(200 * MS);
    let (_, terms) = pair.b.engine.take_offer().unwrap();
    camera.accept(&mut pair.b, &terms);
    pair.run(50 * MS);
    assert_eq!(camera.seen().ending, Some(Ending::Complete));
    pair.deliver(&late);
    assert_eq!(pair.b.engine.take_offer(), None);
}
