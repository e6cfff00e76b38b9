//! Bad input is refused with its cause, and changes nothing.

use std::time::Duration;

use freshwire::stream::{GapCause, MAX_FRAME_BYTES, MAX_PIECES, OpenError, WriteError};

use super::*;

on_every_path! {
    a_virtual_time_that_goes_back_is_refused,
    what_is_too_large_is_refused,
    a_stream_beyond_the_peers_limit_is_refused,
}

fn a_virtual_time_that_goes_back_is_refused(rig: &Rig) {
    let (mut writer, mut reader) = open(rig, &config());
    put(&mut writer, [5]);
    let mut buffer = writer.buffer().unwrap();
    buffer.copy_from(&content(6)).unwrap();
    for time in [4, 5] {
        let error = writer.publish(buffer, time).unwrap_err();
        assert_eq!(*error.reason(), WriteError::TimeGoesBack { time, latest: 5 });
        buffer = error.into_buffer();
    }
    assert!(writer.report_gap(Gap::at(5, GapCause::Lost)).is_err());
    assert!(writer.report_gap(Gap::new(9, 8, 1, GapCause::Lost)).is_err());
    writer.publish(buffer, 6).unwrap();
    writer.flush(PATIENCE).unwrap();
    assert_eq!(items(&mut reader), ["5", "6"]);
}

fn what_is_too_large_is_refused(rig: &Rig) {
    let (mut writer, mut reader) = open(rig, &config());
    let too_large = WriteError::TooLarge { bytes: BYTES + 1, limit: BYTES };
    assert_eq!(writer.send(&[0; BYTES + 1], 0), Err(too_large.clone()));
    let metadata = writer.buffer().unwrap().set_metadata(&[0; 513]);
    assert_eq!(metadata, Err(WriteError::MetadataTooLarge { bytes: 513 }));
    let outside = WriteError::PieceOutside { start: 1, end: BYTES + 1, bytes: BYTES };
    for (pieces, refusal) in [
        (vec![0..1, 1..BYTES + 1], outside),
        (vec![0..1; MAX_PIECES + 1], WriteError::TooManyPieces),
        (vec![0..BYTES, 0..1], too_large),
    ] {
        let buffer = writer.buffer().unwrap();
        assert_eq!(*writer.publish_pieces(buffer, 0, &pieces).unwrap_err().reason(), refusal);
    }
    put(&mut writer, [0]);
    assert_eq!(items(&mut reader), ["0"]);
}

fn a_stream_beyond_the_peers_limit_is_refused(rig: &Rig) {
    let (a, mut b) = rig.pair_with(Options::new().max_streams(1));
    let mut first = a.open_stream(&config()).unwrap();
    let mut reader = next_stream(&mut b);
    let second = a.open_stream(&Config::new("second", BYTES)).unwrap();
    rig.eventually("it is refused", || second.ended().is_some());
    assert!(matches!(second.ended(), Some(Ended::Refused(why)) if why.contains("max_streams")));
    put(&mut first, [0]);
    assert_eq!(items(&mut reader), ["0"]);
}

#[test]
fn buffers_are_counted_and_belong_to_their_stream() {
    let rig = Rig::new(Setup::Local);
    let (mut writer, _reader) = open(&rig, &config().borrows(2));
    let (mut other, _other_reader) = open(&rig, &config());
    let (first, _second) = (writer.buffer().unwrap(), writer.buffer().unwrap());
    assert_eq!(writer.buffer().unwrap_err(), WriteError::TooManyBorrowed { limit: 2 });
    assert_eq!(*other.publish(first, 0).unwrap_err().reason(), WriteError::ForeignBuffer);
    writer.buffer().unwrap();
}

#[test]
fn a_setting_out_of_range_is_named() {
    let (a, _b) = Rig::new(Setup::Local).pair();
    for (config, option) in [
        (Config::new("", 1), "name"),
        (Config::new("two\nlines", 1), "name"),
        (Config::new("map", MAX_FRAME_BYTES + 1), "frame_bytes"),
        (config().depth(0), "depth"),
        (config().depth(usize::MAX), "depth"),
        (config().optional_depth(usize::MAX), "optional_depth"),
        (config().holds(0), "holds"),
        (config().borrows(0), "borrows"),
        (config().validity(Duration::ZERO), "validity"),
        (config().validity(secs(1)).lossless(true), "validity"),
        (config().time_unit(0, secs(1)), "time_unit"),
        (config().time_unit(1, Duration::ZERO), "time_unit"),
    ] {
        let error = a.open_stream(&config).unwrap_err();
        assert!(matches!(&error, OpenError::Options(it) if it.option() == option), "{error}");
    }
}
