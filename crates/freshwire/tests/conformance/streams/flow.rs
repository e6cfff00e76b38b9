//! Frames get from the writer to the reader, in every way of waiting.

use freshwire::stream::{Buffer, MAX_FRAME_BYTES, MAX_METADATA_BYTES, WriteError};
use freshwire::{Priority, WaitSet};

use super::*;

on_every_path! {
    a_stream_arrives_with_its_settings,
    frames_keep_their_size_time_and_metadata,
    pieces_arrive_in_the_order_given,
    a_lossless_stream_holds_its_producer_back,
    tasks_wake_each_other_on_a_lossless_stream,
    a_wait_set_reports_frames_and_room,
    virtual_time_maps_to_the_same_moment_on_both_sides,
    a_frame_is_as_old_as_its_producer_says,
}

fn a_stream_arrives_with_its_settings(rig: &Rig) {
    let config = config().depth(3).holds(5).validity(PATIENCE).priority(Priority::High);
    let (_writer, reader) = open(rig, &config.time_unit(30_000, secs(1001)));
    let info = reader.info();
    assert_eq!((reader.name(), info.frame_bytes()), ("camera", BYTES));
    assert_eq!((info.depth(), info.holds(), info.validity()), (3, 5, Some(PATIENCE)));
    assert_eq!((info.priority(), info.is_lossless()), (Priority::High, false));
    assert_eq!(info.timebase().unit(), (30_000, secs(1001)));
}

fn frames_keep_their_size_time_and_metadata(rig: &Rig) {
    let (mut writer, mut reader) = open(rig, &Config::new("cloud", 70_000));
    let cases = [(0, 0, 0), (7, 1, 3), (8, 70_000, MAX_METADATA_BYTES), (u64::MAX, 4097, 0)];
    for (time, bytes, metadata_bytes) in cases {
        let (data, metadata) = (pattern(bytes, time), pattern(metadata_bytes, 1));
        let mut buffer = writer.buffer().unwrap();
        assert_eq!((buffer.len(), buffer.as_ptr() as usize % 4096), (70_000, 0));
        buffer.copy_from(&data).unwrap();
        if metadata_bytes > 0 {
            buffer.set_metadata(&metadata).unwrap();
        }
        writer.publish(buffer, time).unwrap();
        let frame = next_frame(&mut reader);
        assert_eq!((frame.time(), &*frame.data(), frame.metadata()), (time, &*data, &*metadata));
        assert_eq!((frame.data().as_ptr() as usize % 4096, frame.remaining()), (0, None));
    }
    assert_eq!((writer.stats().frames, writer.stats().bytes), (4, 74_098));
    assert_eq!((reader.stats().frames, reader.stats().bytes), (4, 74_098));
}

fn pieces_arrive_in_the_order_given(rig: &Rig) {
    let (mut writer, mut reader) = open(rig, &config());
    let mut buffer = writer.buffer().unwrap();
    buffer.copy_from(b"0123456789").unwrap();
    writer.publish_pieces(buffer, 0, &[7..10, 4..4, 0..2]).unwrap();
    let frame = next_frame(&mut reader);
    assert_eq!((frame.len(), &*frame.data()), (5, &b"78901"[..]));
    assert_eq!(frame.pieces().collect::<Vec<_>>().concat(), b"78901");
}

/// Publishes until there is no room, and returns how many frames fitted.
fn fill_stream(rig: &Rig, writer: &mut Writer) -> u64 {
    for time in 0..100 {
        let Some(mut buffer) = writer.buffer_timeout(ms(50)).unwrap() else { return time };
        buffer.copy_from(&content(time)).unwrap();
        writer.publish(buffer, time).unwrap();
        rig.pause();
    }
    panic!("the stream has no bound");
}

fn a_lossless_stream_holds_its_producer_back(rig: &Rig) {
    let (mut writer, mut reader) = open(rig, &config().depth(3).lossless(true));
    let sent = fill_stream(rig, &mut writer);
    assert!(sent >= 3);
    for time in 0..sent {
        assert_eq!(next_frame(&mut reader).data(), content(time));
    }
    assert!(promptly(|| writer.buffer_timeout(PATIENCE)).unwrap().is_some());
}

fn tasks_wake_each_other_on_a_lossless_stream(rig: &Rig) {
    let (mut writer, mut reader) = open(rig, &config().depth(1).lossless(true));
    let write = async move {
        for time in 0..40 {
            let mut buffer = writer.buffer_async().await.unwrap();
            buffer.copy_from(&content(time)).unwrap();
            writer.publish(buffer, time).unwrap();
        }
        writer.close_async(PATIENCE).await.unwrap();
    };
    let read = async {
        for time in 0..40 {
            let item = reader.recv_async().await.unwrap();
            assert!(matches!(item, Item::Frame(frame) if frame.data() == content(time)));
        }
        assert_eq!(reader.newest_async().await.unwrap_err(), Ended::Finished.into());
    };
    rig.run_tasks(vec![Box::pin(write), Box::pin(read)]);
}

fn a_wait_set_reports_frames_and_room(rig: &Rig) {
    let (mut writer, mut reader) = open(rig, &config().depth(1).lossless(true));
    let set = WaitSet::new();
    set.insert(1, &mut reader);
    assert!(reader.try_recv().unwrap().is_none());
    assert_eq!(set.try_wait(), []);
    let sent = fill_stream(rig, &mut writer);
    assert_eq!(promptly(|| set.wait_timeout(PATIENCE)), [1]);
    set.remove(&mut reader);

    set.insert(2, &mut writer);
    rig.eventually("the writer is full", || writer.try_buffer().unwrap().is_none());
    (0..sent).for_each(|_| drop(next_frame(&mut reader)));
    assert_eq!(promptly(|| set.wait_timeout(PATIENCE)), [2]);
}

fn virtual_time_maps_to_the_same_moment_on_both_sides(rig: &Rig) {
    let start = rig.elapsed();
    let (writer, reader) = open(rig, &config().time_unit(90_000, secs(1)).starts_at(9_000_000));
    for timebase in [writer.info().timebase(), reader.info().timebase()] {
        assert_eq!((timebase.ticks(ms(10)), timebase.duration(45_000)), (900, ms(500)));
        let (now, until, since) = (timebase.now(), timebase.until(18_000_000), timebase.since(0));
        let slack = rig.elapsed() - start + ms(20);
        assert!((9_000_000..=9_000_000 + timebase.ticks(slack)).contains(&now));
        assert!(until.abs_diff(secs(100)) <= slack && since.abs_diff(secs(100)) <= slack);
    }
}

fn a_frame_is_as_old_as_its_producer_says(rig: &Rig) {
    let (mut writer, mut reader) = open(rig, &config().validity(secs(1000)));
    let mut buffer = writer.buffer().unwrap();
    buffer.set_age(secs(400));
    writer.publish(buffer, 0).unwrap();
    let frame = next_frame(&mut reader);
    assert!(frame.age().abs_diff(secs(400)) < PATIENCE);
    assert!(frame.remaining().unwrap().abs_diff(secs(600)) < PATIENCE);
}

#[test]
fn threads_wake_each_other_on_a_lossless_stream() {
    let rig = Rig::new(Setup::Local);
    let (mut writer, mut reader) = open(&rig, &config().depth(1).lossless(true));
    let producer = std::thread::spawn(move || put(&mut writer, 0..3000));
    for time in 0..3000 {
        assert_eq!(reader.newest().unwrap().data(), content(time));
    }
    producer.join().unwrap();
}

#[test]
fn the_largest_frame_is_handed_over() {
    let config = Config::new("map", MAX_FRAME_BYTES).depth(1).holds(1);
    let (mut writer, mut reader) = open(&Rig::new(Setup::Local), &config);
    let mut buffer = writer.buffer().unwrap();
    buffer[MAX_FRAME_BYTES - 1] = 7;
    writer.publish(buffer, 0).unwrap();
    assert_eq!(next_frame(&mut reader).data()[MAX_FRAME_BYTES - 1..], [7]);
}

#[test]
fn frames_allocate_nothing() {
    let rig = Rig::new(Setup::Local);
    let (mut writer, mut reader) = open(&rig, &config().validity(100 * PATIENCE));
    let mut round = |round: u64| {
        // Some are overrun, some skipped, some read in order.
        for time in round * 6..(round + 1) * 6 {
            let mut buffer = writer.buffer().unwrap();
            buffer.set_metadata(b"u8 480x640").unwrap();
            writer.publish(buffer, time).unwrap();
        }
        assert!(matches!((reader.recv(), reader.recv()), (Ok(Item::Gap(_)), Ok(Item::Frame(_)))));
        assert_eq!(reader.newest().unwrap().data().len(), BYTES);
    };
    round(0);
    assert_eq!(allocation_counter::measure(|| (1..1000).for_each(round)).count_total, 0);
}

#[test]
fn handles_and_futures_cross_threads() {
    fn crosses_threads<T: Send + Sync + Unpin + 'static>() {}
    fn is_send(_: impl Future + Send) {}
    crosses_threads::<(Writer, Reader, Buffer, Frame, Config, WriteError, RecvError)>();
    let (mut writer, mut reader) = open(&Rig::new(Setup::Local), &config());
    is_send(reader.recv_async());
    is_send(reader.newest_async());
    is_send(writer.buffer_async());
    is_send(writer.close_async(PATIENCE));
}
