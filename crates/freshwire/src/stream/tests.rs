//! What the public API cannot reach: faulty peers, and readers that come and go.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::task::Waker;
use std::time::Duration;

use freshwire_shm::frames::{Descriptor, Span};
use rand::{Rng, SeedableRng};

use super::*;
use crate::{Channel, Listener, Message};

const BYTES: usize = 64;
const PATIENCE: Duration = Duration::from_secs(30);

fn config() -> Config {
    Config::new("camera", BYTES).depth(2)
}

fn for_many(config: &Config) -> Outlet {
    Outlet::new(config, Audience::Many { most_holds: 6 }, Memory::new(usize::MAX)).unwrap()
}

fn put(outlet: &mut Outlet, times: impl IntoIterator<Item = u64>) {
    for time in times {
        let mut buffer = outlet.buffer().unwrap().unwrap();
        buffer.fill(time as u8);
        outlet.publish(buffer, time).unwrap();
    }
}

fn next_frame(inlet: &mut Inlet) -> Frame {
    let Ok(Some(Item::Frame(frame))) = inlet.next() else { panic!("no frame waits") };
    assert_eq!(*frame.data(), [frame.time() as u8; BYTES]);
    frame
}

/// Adds a reader that does nothing, and returns its control area and the data area.
fn attach_files(outlet: &Outlet) -> (File, File, Attachment) {
    let mut files: Vec<OwnedFd> = Vec::new();
    let attachment = outlet.source().attach(2, false, |invitation| {
        let both = [invitation.control, invitation.areas[0]];
        files.extend(both.map(|file| file.try_clone().unwrap()));
        Ok(Waker::noop().clone())
    });
    (files.remove(0).into(), files.remove(0).into(), attachment.unwrap())
}

#[test]
fn a_bad_descriptor_ends_its_stream_and_no_other() {
    type Forgery = fn(&mut Descriptor, &mut Buffer);
    fn one_piece(frame: &mut Descriptor, buffer: &mut Buffer, span: Span) {
        frame.pieces = 1;
        buffer.loan.set_span(0, Span { bytes: BYTES as u32, ..span });
    }
    let forgeries: [(Forgery, &str); 10] = [
        (|frame, _| frame.start = 1 << 40, "outside the pool"),
        (|frame, _| frame.start = u64::MAX, "outside the pool"),
        (|frame, _| frame.annex = u64::MAX, "outside the pool"),
        (|frame, _| frame.hops = 1, "outside the pool"),
        (|frame, _| frame.pieces = 200, "outside the pool"),
        (|it, own| one_piece(it, own, Span { area: 1, ..Span::default() }), "outside the pool"),
        (|it, own| one_piece(it, own, Span { start: 1 << 40, ..Span::default() }), "outside"),
        (|frame, _| frame.bytes += 1, "larger than its stream allows"),
        (|frame, _| frame.metadata_bytes = u16::MAX, "larger than its stream allows"),
        (|frame, _| frame.time = 0, "virtual time goes back"),
    ];
    let name = format!("bad-descriptors-{}", std::process::id());
    let listener = Listener::builder(&name).bind().unwrap();
    let (a, mut b) = (Channel::connect(&*name).unwrap(), listener.accept().unwrap());
    let mut next_stream = || match b.recv_timeout(PATIENCE) {
        Ok(Some(Message::Stream(reader))) => reader,
        other => panic!("{other:?} came in place of a stream"),
    };
    let (mut other, mut other_reader) = (a.open_stream(&config()).unwrap(), next_stream());
    for (time, (forge, complaint)) in (0..).zip(forgeries) {
        let mut outlet = for_many(&config());
        outlet.source().offer(&**a.shared.link).unwrap();
        let mut reader = next_stream();
        put(&mut outlet, [0]);
        let mut buffer = outlet.buffer().unwrap().unwrap();
        let mut frame = buffer.describe(1, buffer::NEVER);
        forge(&mut frame, &mut buffer);
        producer::visit(&outlet.source().0.producer, |it| it.publish(buffer.loan, &frame, None));

        let Ok(Item::Frame(good)) = reader.recv() else { panic!("the good frame is missing") };
        let error = reader.recv().unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
        assert_eq!((&*good.data(), outlet.stats().readers), (&[0; BYTES][..], 0));
        other.send(b"fine", time).unwrap();
        assert_eq!(*other_reader.newest().unwrap().data(), *b"fine");
    }
}

#[test]
fn a_reader_that_scribbles_costs_the_others_nothing() {
    let mut broken = 0;
    for seed in 0..200 {
        let mut dice = rand_pcg::Pcg32::seed_from_u64(seed);
        let mut outlet = for_many(&config());
        let (mut honest, _) = outlet.source().attach_inside(2, None).unwrap();
        let (control, _, scribbler) = attach_files(&outlet);
        let words = control.metadata().unwrap().len() / 8;
        for time in 0..30 {
            for _ in 0..10 {
                let word: u64 = dice.random::<u64>() >> dice.random_range(50..64);
                control.write_all_at(&word.to_le_bytes(), dice.random_range(0..words) * 8).unwrap();
            }
            put(&mut outlet, [time]);
            assert_eq!(next_frame(&mut honest).time(), time);
        }
        broken += usize::from(matches!(scribbler.signal.ended(), Some(Ended::Broken(_))));
    }
    assert!(broken > 20, "only {broken} were caught");
}

#[test]
fn a_reader_cannot_write_to_the_data_area() {
    let sealed = Outlet::new(&config(), Audience::One { holds: 2 }, Memory::new(usize::MAX));
    for outlet in [sealed.unwrap(), for_many(&config())] {
        let (_, area, _) = attach_files(&outlet);
        assert!(area.write_at(b"x", 0).is_err() && area.set_len(0).is_err());
        assert_eq!(area.read_at(&mut [0], 0).unwrap(), 1);
    }
}

#[test]
fn the_pool_follows_its_readers_holds() {
    let mut outlet = for_many(&config());
    put(&mut outlet, 0..5);
    assert_eq!(outlet.stats().buffers, 3);
    let mut readers =
        Vec::from_iter((0..3).map(|_| outlet.source().attach_inside(2, None).unwrap()));
    assert!(matches!(outlet.source().attach_inside(2, None), Err(OpenError::TooManyReaders)));
    assert_eq!((outlet.stats().buffers, outlet.needs_independent()), (9, true));

    // Each reader holds two frames that no other does.
    let mut held = Vec::new();
    for (time, reader) in (5..11).zip([0, 0, 1, 1, 2, 2]) {
        put(&mut outlet, [time]);
        held.push(readers[reader].0.newest().unwrap().unwrap());
    }
    put(&mut outlet, 11..100);
    assert_eq!(outlet.stats().free_buffers, 1);

    readers[0].1.abort(Ended::Finished);
    drop(readers.remove(1));
    put(&mut outlet, 100..200);
    assert!(held.iter().all(|frame| *frame.data() == [frame.time() as u8; BYTES]));
    assert_eq!((outlet.stats().readers, outlet.stats().buffers), (1, 9));
    drop(held);
    assert_eq!(readers[0].0.newest().unwrap_err(), Ended::Finished.into());
    assert_eq!(readers[1].0.newest().unwrap().unwrap().time(), 199);
    assert_eq!(outlet.stats().buffers, 5);
}

#[test]
fn a_piece_as_bytes_keeps_its_frame_held() {
    let mut outlet = for_many(&config());
    let (mut inlet, _) = outlet.source().attach_inside(1, None).unwrap();
    put(&mut outlet, [7]);
    let pieces = Vec::from_iter(next_frame(&mut inlet).shared_pieces());
    put(&mut outlet, 8..30);
    assert_eq!((pieces.concat(), inlet.stats().held), (vec![7; BYTES], 1));
    drop(pieces);
    assert_eq!(inlet.stats().held, 0);
}

#[test]
fn settings_are_read_back_and_no_cut_or_changed_byte_does_harm() {
    let info = config().validity(PATIENCE).time_unit(30, PATIENCE).starts_at(9).info;
    let mut bytes = Vec::new();
    info.encode(&mut bytes);
    assert_eq!((&bytes[..4], bytes.len()), (&[1, 3, 0, 64][..], 90));
    assert_eq!(Info::decode(&bytes, |time| time), Ok(info.clone()));
    assert_eq!(Info::decode(&[&bytes[..], b"a later field"].concat(), |time| time), Ok(info));
    for index in 0..bytes.len() - 1 {
        assert!(Info::decode(&bytes[..=index], |time| time).is_err());
        let mut changed = bytes.clone();
        changed[index] = 0xff;
        assert!(Info::decode(&changed, |time| time).ok().is_none_or(|info| info.check().is_ok()));
    }
}
