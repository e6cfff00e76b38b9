//! Stages that forward frames with no copy.

use freshwire::stream::{OpenError, Piece, WriteError};

use super::dependents::put_dependent;
use super::*;

on_every_path! {
    each_stage_adds_its_header,
    parts_of_a_frame_can_be_forwarded,
    a_wish_for_an_independent_frame_reaches_the_first_producer,
}

const HEADER_BYTES: usize = 8;

/// A stream whose reader may hold what a [`stage`] with the default settings needs.
fn source(rig: &Rig) -> (Writer, Reader) {
    open(rig, &config().holds(7).validity(secs(1000)))
}

fn stage(from: &Reader) -> Config {
    Config::new("stage", HEADER_BYTES).forwarding(from)
}

fn forward(from: &mut Reader, to: &mut Writer, header: &str) {
    let mut buffer = to.buffer().unwrap();
    buffer.copy_from(header.as_bytes()).unwrap();
    to.forward(buffer, &next_frame(from)).unwrap();
    to.flush(PATIENCE).unwrap();
}

fn each_stage_adds_its_header(rig: &Rig) {
    let (mut first, mut b) = open(rig, &config().holds(12).validity(secs(1000)));
    let (mut second, mut c) = open(rig, &stage(&b).holds(7));
    let (mut third, mut last) = open(rig, &stage(&c));
    assert_eq!(second.info().timebase(), b.info().timebase());
    for time in 0..30 {
        let mut buffer = first.buffer().unwrap();
        buffer.copy_from(&content(time)).unwrap();
        buffer.set_metadata(b"rgb").unwrap();
        buffer.set_age(secs(400));
        first.publish(buffer, time).unwrap();
        forward(&mut b, &mut second, "rtp");
        forward(&mut c, &mut third, "udp");
        let frame = next_frame(&mut last);
        assert_eq!(frame.data(), [&b"udprtp"[..], &content(time)].concat());
        assert_eq!((frame.time(), frame.metadata()), (time, &b"rgb"[..]));
        assert!(frame.remaining().unwrap().abs_diff(secs(600)) < PATIENCE);
    }
    for writer in [&mut third, &mut second, &mut first] {
        rig.eventually("every buffer comes back", || all_free(writer));
    }
}

fn parts_of_a_frame_can_be_forwarded(rig: &Rig) {
    let (mut first, mut b) = source(rig);
    let (mut second, mut last) = open(rig, &stage(&b));
    let mut buffer = first.buffer().unwrap();
    buffer.copy_from(b"0123456789").unwrap();
    first.publish_pieces(buffer, 0, &[0..3, 6..10]).unwrap();
    let mut own = second.buffer().unwrap();
    own.copy_from(b"<>").unwrap();
    let pieces = [Piece::Own(0..1), Piece::Forwarded(2..5), Piece::Own(1..2)];
    second.forward_pieces(own, &next_frame(&mut b), &pieces).unwrap();
    assert_eq!(*next_frame(&mut last).data(), *b"<267>");
}

fn a_wish_for_an_independent_frame_reaches_the_first_producer(rig: &Rig) {
    let (mut first, mut b) = source(rig);
    let (mut second, mut last) = open(rig, &stage(&b).depth(1));
    put(&mut first, [0]);
    put_dependent(&mut first, 1..3);
    (0..2).for_each(|_| forward(&mut b, &mut second, ""));
    assert_eq!(items(&mut last), ["2 overrun: 0-1"]);
    rig.eventually("the stage is told", || second.needs_independent());
    forward(&mut b, &mut second, "");
    rig.eventually("the producer is told", || first.needs_independent());
}

#[test]
fn expiry_and_retraction_pass_a_stage_that_does_not_run() {
    let rig = Rig::new(Setup::Local);
    let (mut first, mut b) = source(&rig);
    let (mut second, mut last) = open(&rig, &stage(&b));
    put(&mut first, 0..2);
    (0..2).for_each(|_| forward(&mut b, &mut second, "h"));
    let held = next_frame(&mut last);
    assert!(!held.is_retracted());
    first.retract();
    assert!(held.is_retracted());
    assert_eq!(items(&mut last), ["1 retracted: 1-1"]);

    let frame = (2..).find_map(|time| {
        let mut buffer = first.buffer().unwrap();
        buffer.set_age(secs(1000) - ms(50));
        first.publish(buffer, time).unwrap();
        b.try_newest().unwrap()
    });
    let (frame, header) = (frame.unwrap(), second.buffer().unwrap());
    second.forward(header, &frame).unwrap();
    rig.sleep(ms(60));
    assert_eq!(items(&mut last), [format!("1 expired: {0}-{0}", frame.time())]);
}

#[test]
fn a_stage_that_leaves_keeps_what_the_next_one_holds() {
    let rig = Rig::new(Setup::Local);
    let (mut first, mut b) = source(&rig);
    let (mut second, mut last) = open(&rig, &stage(&b));
    put(&mut first, [0]);
    forward(&mut b, &mut second, "");
    let held = next_frame(&mut last);
    drop((second, last));
    put(&mut first, 1..50);
    assert_eq!((b.stats().held, &*held.data()), (1, &*content(0)));
    drop(held);
    rig.eventually("the stage lets go", || b.stats().held == 0);
}

#[test]
fn a_chain_that_cannot_work_is_refused() {
    let rig = Rig::new(Setup::Local);
    let (a, mut b) = rig.pair();
    let (mut writer, mut reader) = open(&rig, &config());
    let error = a.open_stream(&stage(&reader)).unwrap_err();
    assert!(matches!(error, OpenError::TooFewHolds { needed: 7, holds: 2 }));

    put(&mut writer, [0]);
    let (frame, header) = (next_frame(&mut reader), writer.buffer().unwrap());
    assert_eq!(*writer.forward(header, &frame).unwrap_err().reason(), WriteError::ForeignFrame);

    let mut chain = vec![open(&rig, &config().holds(40))];
    for hops in 1..=7 {
        let config = stage(&chain[hops - 1].1).depth(1).holds(40 - 2 * hops);
        chain.push((a.open_stream(&config).unwrap(), next_stream(&mut b)));
    }
    assert!(matches!(a.open_stream(&stage(&chain[7].1)), Err(OpenError::ChainTooLong)));
}
