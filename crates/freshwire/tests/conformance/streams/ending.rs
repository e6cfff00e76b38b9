//! How streams end, and what outlives them.

use freshwire::stream::{FlushError, WriteError};

use super::*;

on_every_path! {
    a_closed_stream_is_read_to_its_end,
    the_producer_learns_that_its_reader_has_left,
    a_close_succeeds_if_the_reader_left_after_the_last_frame,
    a_close_with_no_flush_succeeds_if_the_reader_left_after_the_last_frame,
    a_held_frame_outlives_its_expiry_its_stream_and_its_channel,
}

on!([local Local, local_threadless LocalThreadless]:
    a_stream_ends_with_its_channel_after_what_had_arrived,
    a_flush_tells_of_frames_that_were_left_unread,
);

on!([simulated Simulated]: a_close_fails_if_the_reader_left_before_the_last_frame);

fn a_closed_stream_is_read_to_its_end(rig: &Rig) {
    let (mut writer, mut reader) = open(rig, &config());
    put(&mut writer, 0..2);
    writer.finish();
    assert_eq!(writer.buffer().unwrap_err(), Ended::Finished.into());
    writer.close(PATIENCE).unwrap();
    assert_eq!(items(&mut reader), ["0", "1"]);
    assert_eq!(stream_ending(&mut reader), Ended::Finished);
    assert_eq!(stream_ending(&mut reader), Ended::Finished);
}

fn the_producer_learns_that_its_reader_has_left(rig: &Rig) {
    let (a, mut b) = rig.pair();
    let mut writer = a.open_stream(&config().depth(1).lossless(true)).unwrap();
    let reader = next_stream(&mut b);
    let write = async {
        for time in 0.. {
            let outcome = writer.buffer_async().await;
            if let Err(error) = outcome.and_then(|buffer| Ok(writer.publish(buffer, time)?)) {
                return assert_eq!(error, WriteError::Ended(Ended::ReaderLeft));
            }
        }
    };
    rig.run_tasks(vec![Box::pin(write), Box::pin(async { drop(reader) })]);
    assert_eq!((writer.ended(), a.closed()), (Some(Ended::ReaderLeft), None));
    rig.eventually("its frames come back", || all_free(&mut writer));
}

fn a_close_succeeds_if_the_reader_left_after_the_last_frame(rig: &Rig) {
    for round in 0..rig.repeats(30) {
        let (a, mut b) = rig.pair();
        let (mut writer, mut reader) = (a.open_stream(&config()).unwrap(), next_stream(&mut b));
        put(&mut writer, 0..2);
        assert_eq!(items(&mut reader), ["0", "1"]);
        drop(reader);
        let _channel_in_even_rounds = (round % 2 == 0).then_some(b);
        writer.close(PATIENCE).unwrap();
    }
}

/// The news that it has left races with the acknowledgement of that frame.
fn a_close_with_no_flush_succeeds_if_the_reader_left_after_the_last_frame(rig: &Rig) {
    for _ in 0..rig.repeats(30) {
        let (a, mut b) = rig.pair();
        let (mut writer, mut reader) = (a.open_stream(&config()).unwrap(), next_stream(&mut b));
        writer.send(&content(0), 0).unwrap();
        drop(next_frame(&mut reader));
        drop(reader);
        writer.close(PATIENCE).unwrap();
    }
}

fn a_close_fails_if_the_reader_left_before_the_last_frame(rig: &Rig) {
    let (a, mut b) = rig.pair();
    let (mut writer, mut reader) = (a.open_stream(&config()).unwrap(), next_stream(&mut b));
    put(&mut writer, [0]);
    assert_eq!(items(&mut reader), ["0"]);
    drop(reader);
    writer.send(&content(1), 1).unwrap();
    assert_eq!(writer.close(PATIENCE), Err(FlushError::Ended(Ended::ReaderLeft)));
}

fn a_held_frame_outlives_its_expiry_its_stream_and_its_channel(rig: &Rig) {
    let (mut writer, mut reader) = open(rig, &config().depth(1).holds(1).validity(secs(1)));
    let held = (0..).find_map(|time| {
        put(&mut writer, [time]);
        reader.newest_timeout(ms(100)).unwrap()
    });
    let held = held.unwrap();
    let (time, mut later) = (held.time(), held.time() + 1..);
    while !held.remaining().unwrap().is_zero() {
        put(&mut writer, later.next());
        rig.sleep(ms(50));
    }
    put(&mut writer, later.take(20));
    writer.retract();
    let mut borrowed = writer.buffer().unwrap();
    drop((writer, reader));
    rig.sleep(ms(20));
    borrowed.fill(0xff);
    assert_eq!(held.data(), content(time));
}

fn a_stream_ends_with_its_channel_after_what_had_arrived(rig: &Rig) {
    let (a, mut b) = rig.pair();
    let mut writer = a.open_stream(&config()).unwrap();
    put(&mut writer, [0]);
    a.close(PATIENCE).unwrap();
    assert!(matches!(writer.buffer(), Err(WriteError::Ended(Ended::Channel(_)))));
    assert!(a.open_stream(&config()).unwrap_err().to_string().contains("this side closed it"));
    writer.flush(PATIENCE).unwrap();

    rig.eventually("the channel ends", || b.closed().is_some());
    let mut reader = next_stream(&mut b);
    assert_eq!(items(&mut reader), ["0"]);
    assert!(matches!(stream_ending(&mut reader), Ended::Channel(closed) if closed.is_clean()));
}

fn a_flush_tells_of_frames_that_were_left_unread(rig: &Rig) {
    let (a, mut b) = rig.pair();
    let mut writer = a.open_stream(&config()).unwrap();
    put(&mut writer, [0]);
    drop(next_stream(&mut b));
    assert_eq!(writer.close(PATIENCE), Err(FlushError::Ended(Ended::ReaderLeft)));
}
