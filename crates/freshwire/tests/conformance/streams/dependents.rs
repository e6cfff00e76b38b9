//! Frames that need the one before them.

use super::*;

on_every_path! {
    after_a_gap_nothing_comes_until_an_independent_frame,
    the_newest_frame_is_one_that_can_be_decoded,
    a_reader_can_ask_for_an_independent_frame,
}

#[track_caller]
pub(super) fn put_dependent(writer: &mut Writer, times: impl IntoIterator<Item = u64>) {
    for time in times {
        let mut buffer = writer.buffer().unwrap();
        buffer.copy_from(&content(time)).unwrap();
        buffer.set_dependent(true);
        writer.publish(buffer, time).unwrap();
        writer.flush(PATIENCE).unwrap();
    }
}

fn after_a_gap_nothing_comes_until_an_independent_frame(rig: &Rig) {
    let (mut writer, mut reader) = open(rig, &config().depth(2));
    assert!(writer.needs_independent());
    put(&mut writer, [0]);
    put_dependent(&mut writer, [1]);
    assert_eq!(items(&mut reader), ["0", "1"]);
    assert!(!writer.needs_independent());

    put_dependent(&mut writer, 2..5);
    assert_eq!(items(&mut reader), ["3 overrun: 2-4"]);
    rig.eventually("the producer is told", || writer.needs_independent());
    put(&mut writer, [5]);
    assert!(!writer.needs_independent());
    put_dependent(&mut writer, [6]);
    assert_eq!(items(&mut reader), ["5", "6"]);
}

fn the_newest_frame_is_one_that_can_be_decoded(rig: &Rig) {
    let (mut writer, mut reader) = open(rig, &config().depth(8));
    for key in [0, 3] {
        put(&mut writer, [key]);
        put_dependent(&mut writer, key + 1..key + 3);
    }
    let newest = std::iter::from_fn(|| reader.try_newest().unwrap().map(|frame| frame.time()));
    assert_eq!(Vec::from_iter(newest), [3, 4, 5]);
    assert!(!writer.needs_independent());
}

fn a_reader_can_ask_for_an_independent_frame(rig: &Rig) {
    let (mut writer, mut reader) = open(rig, &config());
    put(&mut writer, [0]);
    put_dependent(&mut writer, [1]);
    assert_eq!(items(&mut reader), ["0", "1"]);
    reader.ask_for_independent();
    rig.eventually("the producer is told", || writer.needs_independent());
}
