//! A frame that is not handed over is covered by a gap, which says why.

use freshwire::Path;
use freshwire::stream::GapCause;

use super::*;

on_every_path! {
    a_stopped_reader_loses_the_oldest_frames,
    an_expired_frame_is_never_handed_over,
    the_newest_frame_comes_with_what_was_passed_over,
    the_producer_sees_a_skip,
    unread_frames_can_be_retracted,
    a_reported_gap_keeps_its_place,
    a_frame_beyond_the_holds_is_refused_and_not_lost,
}

fn a_stopped_reader_loses_the_oldest_frames(rig: &Rig) {
    let (mut writer, mut reader) = open(rig, &config().depth(2));
    put(&mut writer, (0..50).map(|frame| frame * 10));
    assert_eq!(items(&mut reader), ["48 overrun: 0-470", "480", "490"]);
    assert_eq!((reader.stats().missed.overrun, reader.stats().missed.total()), (48, 48));
}

fn an_expired_frame_is_never_handed_over(rig: &Rig) {
    let (mut writer, mut reader) = open(rig, &config().validity(secs(1000)));
    for time in 0..2 {
        let mut buffer = writer.buffer().unwrap();
        buffer.set_age(secs(1000) - ms(30));
        writer.publish(buffer, time).unwrap();
    }
    rig.sleep(ms(100));
    put(&mut writer, [2]);
    let (items, stats) = (items(&mut reader), reader.stats());
    assert_eq!((items.last(), stats.frames), (Some(&"2".into()), 1));
    // A frame whose time runs out while it is on its way may count as lost.
    assert_eq!(stats.missed.expired + stats.missed.lost, 2);
    if rig.path() == Path::Local {
        assert_eq!(items, ["2 expired: 0-1", "2"]);
    }
}

fn the_newest_frame_comes_with_what_was_passed_over(rig: &Rig) {
    let (mut writer, mut reader) = open(rig, &config().depth(3));
    assert!(reader.try_newest().unwrap().is_none());
    put(&mut writer, 0..5);
    assert_eq!(reader.newest().unwrap().data(), content(4));
    let gaps: Vec<_> = reader.passed_over().iter().map(describe_gap).collect();
    assert_eq!(gaps, ["2 overrun: 0-1", "2 skipped: 2-3"]);
    put(&mut writer, [5]);
    assert_eq!(reader.newest_timeout(PATIENCE).unwrap().unwrap().time(), 5);
    assert_eq!(reader.passed_over(), []);
    assert_eq!(items(&mut reader), NOTHING);
}

fn the_producer_sees_a_skip(rig: &Rig) {
    let (mut writer, mut reader) = open(rig, &config());
    put(&mut writer, 0..2);
    assert_eq!(writer.wanted_from(), 0);
    reader.skip_to(100);
    reader.skip_to(50);
    rig.eventually("the skip is seen", || writer.wanted_from() == 100);
    put(&mut writer, [99, 100]);
    assert_eq!(items(&mut reader), ["3 skipped: 0-99", "100"]);
}

fn unread_frames_can_be_retracted(rig: &Rig) {
    let (mut writer, mut reader) = open(rig, &config());
    put(&mut writer, 0..3);
    let held = next_frame(&mut reader);
    writer.retract();
    put(&mut writer, [3]);
    assert_eq!(items(&mut reader), ["2 retracted: 1-2", "3"]);
    assert_eq!(held.data(), content(0));
}

fn a_reported_gap_keeps_its_place(rig: &Rig) {
    let (mut writer, mut reader) = open(rig, &config());
    put(&mut writer, [0]);
    writer.report_gap(Gap::new(5, 9, 2, GapCause::Lost)).unwrap();
    put(&mut writer, [10]);
    assert_eq!(items(&mut reader), ["0", "2 lost: 5-9", "10"]);
}

fn a_frame_beyond_the_holds_is_refused_and_not_lost(rig: &Rig) {
    let (mut writer, mut reader) = open(rig, &config().holds(2));
    put(&mut writer, 0..3);
    let (first, _second) = (next_frame(&mut reader), next_frame(&mut reader));
    let clone = first.clone();
    drop(first);
    assert_eq!(reader.recv().unwrap_err(), RecvError::TooManyHeld { limit: 2 });
    assert_eq!(reader.stats().held, 2);
    drop(clone);
    assert_eq!(items(&mut reader), ["2"]);
}

#[test]
fn the_producer_takes_back_with_no_help_and_keeps_the_causes_apart() {
    let rig = Rig::new(Setup::Local);
    let (mut writer, mut reader) = open(&rig, &config().depth(2).validity(secs(1000)));
    put(&mut writer, 0..3);
    assert_eq!(writer.retract(), 2);
    assert!(all_free(&mut writer));
    let mut buffer = writer.buffer().unwrap();
    buffer.set_age(secs(1000));
    writer.publish(buffer, 3).unwrap();
    assert!(all_free(&mut writer));
    assert_eq!(writer.stats().taken_back, 4);
    assert_eq!(items(&mut reader), ["1 overrun: 0-0", "2 retracted: 1-2", "1 expired: 3-3"]);
}

#[test]
fn any_number_of_gaps_displaces_no_frame() {
    let (mut writer, mut reader) = open(&Rig::new(Setup::Local), &config().depth(2).lossless(true));
    for first in [0, 1000] {
        put(&mut writer, [first]);
        (1..1000).for_each(|it| writer.report_gap(Gap::at(first + it, GapCause::Lost)).unwrap());
    }
    drop(writer);
    assert_eq!(items(&mut reader), ["0", "999 lost: 1-999", "1000", "999 lost: 1001-1999"]);
}

#[test]
fn a_sized_stream_is_as_deep_as_its_frames_can_be_valid_together() {
    let depth = |rate, jitter, validity| {
        Config::sized("camera", BYTES, rate, ms(jitter), ms(validity)).map(|it| it.info().depth())
    };
    assert_eq!([depth(30.0, 0, 100), depth(30.0, 1, 100)], [Ok(3), Ok(4)]);
    assert_eq!([depth(0.1, 0, 1), depth(1000.0, 10, 200)], [Ok(1), Ok(220)]);
    for rate in [0.0, -1.0, f64::NAN, f64::INFINITY, 1e12] {
        assert_eq!(depth(rate, 0, 100).unwrap_err().option(), "frames_per_second");
    }
}
