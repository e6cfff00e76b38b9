//! The memory that two processes share, word by word. A change here needs a new layout version.

use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileExt;

use crate::frames::{Claimer, Control, Descriptor, Feed, Gap, GapCause, Pool, Shape, Span};
use crate::*;

const CAPACITY: Capacity = Capacity { records: 4, bytes: 1000, body_bytes: 500 };

/// The size of the memory, then each 128 bytes that are not all zero: their offset in decimal, and
/// their words in hexadecimal.
fn picture(memory: &OwnedFd) -> Vec<String> {
    let file = File::from(memory.try_clone().unwrap());
    let mut bytes = vec![0; file.metadata().unwrap().len() as usize];
    file.read_exact_at(&mut bytes, 0).unwrap();
    let used = bytes.chunks(128).enumerate().filter(|(_, cell)| *cell != &[0; 128][..cell.len()]);
    let lines = used.map(|(index, cell)| format!("{}: {}", index * 128, words(cell)));
    [format!("{} bytes", bytes.len())].into_iter().chain(lines).collect()
}

/// Without the zeros at the end.
fn words(bytes: &[u8]) -> String {
    let words = bytes.as_chunks().0.iter().map(|&word| format!("{:x}", u64::from_le_bytes(word)));
    words.collect::<Vec<_>>().join(" ").trim_end_matches(" 0").into()
}

#[test]
fn a_segment_has_these_words() {
    let (creator, memory) = Segment::create([CAPACITY; QUEUES]).unwrap();
    let joiner = Segment::join(memory.as_fd(), [CAPACITY; QUEUES]).unwrap();
    let header = Header { kind: 1, lane: 2, key: 3, born: 4, expires: 5, replaced: 6 };
    let draft = |data| Draft { header, data, suffix: b"k" };

    let (mut producer, mut consumer) = (joiner.producer(1), creator.consumer(1));
    joiner.own_board().open_queue(1);
    producer.append(&draft(b"claimed"), true, ()).unwrap();
    consumer.take().unwrap().unwrap().finish().unwrap();
    producer.append(&draft(b"fixed"), false, ()).unwrap();
    producer.append(&draft(&[0x11; 87]), true, ()).unwrap();
    producer.append(&draft(b"old"), true, ()).unwrap();
    producer.replace(3, &draft(b"new")).unwrap().unwrap();
    producer.append(&draft(b"gone"), true, ()).unwrap();
    assert!(producer.recall_newest().unwrap().withdraw());

    creator.own_board().beat();
    creator.own_board().set_farewell(&Farewell::Aborted("why".into()));
    creator.bell(0).arm(Waiter::Sleeper);
    joiner.bell(2).arm(Waiter::Watcher);
    joiner.own_board().set_farewell(&Farewell::Lagged);

    let expected = [
        "2052096 bytes",
        "0: 7277687372660001",
        // The creator's board: its pulse, farewell and bells, and its tail of queue 1.
        "128: 1",
        "384: 6 796877",
        "768: 3",
        "896: 1",
        "1024: 1",
        "1280: 1",
        // The joiner's: its open queues, farewell and bells.
        "1920: 2",
        "2048: 2",
        "2432: 1",
        "2560: 1",
        "2688: 5",
        // The slots: claimed, fixed, in the heap, replaced and withdrawn.
        "1232896: b00000000 800000002 3 4 5 601 6b64656d69616c63",
        "1233024: 800000000 600000002 3 4 5 601 6b6465786966",
        "1233152: 900000280",
        "1233280: 900000282 400000002 3 4 5 601 6b646c6f",
        "1233408: d00000000 500000002 3 4 5 601 6b656e6f67",
        // The heap: an extent of two cells, and the replacement.
        &format!("1314816: 2 5800000002 3 4 5 601{}", " 1111111111111111".repeat(10)),
        "1314944: 6b11111111111111",
        "1315072: 0 400000002 3 4 5 601 6b77656e",
    ];
    assert_eq!(picture(&memory), expected);
}

#[test]
fn a_full_block_links_to_the_next() {
    let (creator, memory) =
        Segment::create([Capacity { records: 200, ..CAPACITY }; QUEUES]).unwrap();
    let mut producer = creator.producer(0);
    for key in 0..128 {
        let header = Header { key, ..Header::default() };
        producer.append(&Draft { header, data: &[], suffix: &[] }, false, ()).unwrap();
    }
    let expected = ["20224: 800000000 0 7e", "20352: 800000080", "20480: 800000000 0 7f"];
    assert_eq!(picture(&memory).last_chunk().unwrap(), &expected);
}

#[test]
fn a_control_area_has_these_words() {
    let shape = Shape::new(2, 2);
    let (control, memory) = Control::create(shape, false, true).unwrap();
    let mut claimer = Claimer::new(Control::join(&memory, shape, false).unwrap());
    let mut feed = Feed::new(control);
    let frame = |time| Descriptor { time, start: 0x1000, bytes: 9, ..Descriptor::default() };

    feed.push(&frame(5), 0);
    feed.push(&frame(6), 1);
    claimer.claim(drop, |_, _| ()).unwrap();
    feed.take_back(|_, _| Some(GapCause::Overrun), drop).unwrap();
    feed.push_gap(Gap::new(7, 9, 2, GapCause::Lost));
    feed.finish(frames::Farewell::Finished);
    claimer.want_from(0x20);
    let _ = claimer.holds().ask_for_independent(0x30);
    claimer.leave();

    let expected = [
        "1920 bytes",
        // The mark and the farewell, the reader's wishes, and the bells.
        "0: 16c746368737266 1",
        "128: 20 31 1",
        "256: 1",
        "384: 1",
        // The second summary, then the cursor and a hold.
        "896: 1 2 6 6 1",
        "1280: b 1",
        // The ring: two frames and a gap.
        "1408: 1 0 5 0 0 1000 9 0 2 0 6 0 0 1000 9",
        "1536: 3 5 7 9 2",
    ];
    assert_eq!(picture(&memory), expected);
    use GapCause::*;
    assert_eq!([Expired, Overrun, Retracted, Skipped, Lost].map(|it| it as u8), [0, 1, 2, 3, 4]);
}

/// The places follow the size of a page, and a reader takes them from the frame's descriptor.
#[test]
fn a_data_area_has_these_words() {
    let mut pool = Pool::<()>::new(100, 1, false).unwrap();
    pool.resize(1).unwrap();
    pool.mark_retracted(6);
    let mut loan = pool.lend().unwrap();
    loan.bytes_mut()[0] = 0xda;
    loan.metadata_mut()[0] = 0x3e;
    loan.set_span(1, Span { start: 1, bytes: 2, area: 3 });

    let Descriptor { start, annex, .. } = *loan.draft();
    let expected = [
        format!("{} bytes", annex + 768),
        "0: 7".into(),
        format!("{start}: da"),
        format!("{annex}: 3e"),
        format!("{}: 0 0 1 300000002", annex + 512),
    ];
    assert_eq!(picture(pool.file()), expected);
}

#[test]
fn memory_of_a_later_layout_is_refused() {
    let raise_version = |memory: &OwnedFd, at| {
        File::from(memory.try_clone().unwrap()).write_all_at(&[2], at).unwrap();
    };
    let (_creator, memory) = Segment::create([CAPACITY; QUEUES]).unwrap();
    raise_version(&memory, 0);
    assert!(Segment::join(memory.as_fd(), [CAPACITY; QUEUES]).is_err());

    let (_producer, memory) = Control::create(Shape::new(2, 2), false, true).unwrap();
    raise_version(&memory, 7);
    assert!(Control::join(&memory, Shape::new(2, 2), false).is_err());
}
