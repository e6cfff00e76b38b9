//! One stream for a changing set of channels.

use std::thread;

use freshwire::stream::OpenError;

use super::*;

on_clean_paths!(
    channels_join_and_leave_a_stream_at_any_time,
    an_offer_tells_why_its_reader_has_gone,
    a_channels_own_stream_cannot_be_offered,
);
on_real_paths!(withdrawing_frees_a_lossless_writer);

fn shared(rig: &Rig, config: &Config) -> Writer {
    Writer::new(config, &rig.adapt(Options::new())).unwrap()
}

fn channels_join_and_leave_a_stream_at_any_time(rig: &Rig) {
    let ((to_a, mut a), (to_b, mut b)) = (rig.pair(), rig.pair());
    let mut writer = shared(rig, &config());
    let alone = writer.stats().buffers;
    put(&mut writer, [0]);
    let offer_a = writer.offer(&to_a).unwrap();
    let mut reader_a = next_stream(&mut a);
    put(&mut writer, [1]);
    let offer_b = writer.offer(&to_b).unwrap();
    let mut reader_b = next_stream(&mut b);
    let held = next_frame(&mut reader_a);
    put(&mut writer, [2]);
    assert_eq!((items(&mut reader_a), items(&mut reader_b)), (lines(["2"]), lines(["2"])));

    drop(offer_a);
    for time in 3..40 {
        put(&mut writer, [time]);
        assert_eq!(items(&mut reader_b), [time.to_string()]);
    }
    assert_eq!(stream_ending(&mut reader_a), Ended::Finished);
    assert_eq!((&*held.data(), writer.stats().readers), (&*content(1), 1));

    let again = writer.offer(&to_a).unwrap();
    let mut reader_again = next_stream(&mut a);
    put(&mut writer, [40]);
    assert_eq!(items(&mut reader_again), ["40"]);

    drop((again, offer_b, held, reader_a, reader_b, reader_again));
    rig.eventually("the readers' memory went back", || writer.stats().buffers == alone);
}

fn an_offer_tells_why_its_reader_has_gone(rig: &Rig) {
    let (mut writer, (hub, mut member)) = (shared(rig, &config()), rig.pair());
    let left = writer.offer(&hub).unwrap();
    drop(next_stream(&mut member));
    rig.eventually("the reader left", || left.ended() == Some(Ended::ReaderLeft));

    let (other_hub, _other) = rig.pair();
    let (cut, finished) = (writer.offer(&hub).unwrap(), writer.offer(&other_hub).unwrap());
    hub.abort("enough");
    assert!(matches!(cut.ended(), Some(Ended::Channel(_))));
    assert!(matches!(writer.offer(&hub), Err(OpenError::Ended(Ended::Channel(_)))));
    assert_eq!(finished.ended(), None);
    writer.finish();
    assert_eq!(finished.ended(), Some(Ended::Finished));
}

fn a_channels_own_stream_cannot_be_offered(rig: &Rig) {
    let (a, _b) = rig.pair();
    assert!(matches!(a.open_stream(&config()).unwrap().offer(&a), Err(OpenError::NotShared)));
}

fn withdrawing_frees_a_lossless_writer(rig: &Rig) {
    let (mut writer, (hub, mut member)) = (shared(rig, &config().lossless(true)), rig.pair());
    let offer = writer.offer(&hub).unwrap();
    let mut reader = next_stream(&mut member);
    let mut sent = 0;
    while let Some(buffer) = writer.buffer_timeout(ms(20)).unwrap() {
        writer.publish(buffer, sent).unwrap();
        sent += 1;
    }
    thread::scope(|scope| {
        scope.spawn(|| drop(offer));
        assert!(promptly(|| writer.buffer_timeout(PATIENCE)).unwrap().is_some());
    });

    let mut accounted = 0;
    while accounted < sent {
        accounted += match next_item(&mut reader) {
            Item::Frame(_) => 1,
            Item::Gap(gap) => gap.frames,
        };
    }
    assert_eq!((accounted, stream_ending(&mut reader)), (sent, Ended::Finished));
}
