//! Memory is reserved when a stream opens, and optional memory is given back.

use std::os::unix::fs::MetadataExt;

use freshwire::stream::{MAX_FRAME_BYTES, Memory, OpenError};

use super::stages::location;
use super::*;

/// What one buffer takes.
fn stride() -> usize {
    config().depth(1).holds(1).reserved_bytes() / 3
}

/// The bytes that the system has allocated to the data area that holds `bytes`.
fn allocated(bytes: &[u8]) -> usize {
    let (inode, _) = location(bytes);
    let files = std::fs::read_dir("/proc/self/fd").unwrap().flatten();
    let mut files = files.filter_map(|file| std::fs::metadata(file.path()).ok());
    files.find(|file| file.is_file() && file.ino() == inode).unwrap().blocks() as usize * 512
}

#[test]
fn memory_is_reserved_at_the_opening_and_returned_at_the_close() {
    let (rig, memory) = (Rig::new(Setup::Local), Memory::new(10 * stride()));
    let (a, _b) = rig.pair_with(Options::new().stream_memory(&memory));
    let mut writer = a.open_stream(&config()).unwrap();
    assert_eq!((memory.used(), config().reserved_bytes()), (7 * stride(), 7 * stride()));
    assert!(allocated(&writer.buffer().unwrap()) >= 7 * stride());

    let error = a.open_stream(&config()).unwrap_err();
    let OpenError::Memory { needed, buffers, available, .. } = error else { panic!("{error}") };
    assert_eq!((needed, buffers, available), (7 * stride(), 7, 3 * stride()));
    assert!(error.to_string().contains(&format!("needs {needed} bytes")));

    writer.close(PATIENCE).unwrap();
    assert_eq!(memory.used(), 0);
    a.open_stream(&config()).unwrap();
}

#[test]
fn a_receiver_on_the_network_reserves_at_the_offer_and_allocates_as_frames_arrive() {
    const FRAME_BYTES: usize = 4 << 20;
    let (rig, memory) = (Rig::new(Setup::Simulated), Memory::new(usize::MAX));
    let (a, mut b) = rig.pair_of(Options::new(), Options::new().stream_memory(&memory));
    let mut writer = a.open_stream(&Config::new("large", FRAME_BYTES)).unwrap();
    let mut reader = next_stream(&mut b);
    assert!(memory.used() > 7 * FRAME_BYTES);

    writer.send(b"small", 0).unwrap();
    let frame = next_frame(&mut reader);
    assert_eq!(*frame.data(), *b"small");
    assert!(allocated(&frame.data()) <= FRAME_BYTES, "{}", allocated(&frame.data()));
}

#[test]
fn more_than_the_host_has_is_refused_whatever_the_limit() {
    let options = Options::new().stream_memory(&Memory::new(usize::MAX));
    let (a, _b) = Rig::new(Setup::Local).pair_with(options);
    let error = a.open_stream(&Config::new("map", MAX_FRAME_BYTES).depth(65_536)).unwrap_err();
    assert!(error.to_string().contains("on this host"), "{error}");
}

#[test]
fn optional_memory_goes_to_a_stream_that_needs_it() {
    let (rig, memory) = (Rig::new(Setup::Local), Memory::new(12 * stride()));
    let (a, mut b) = rig.pair_with(Options::new().stream_memory(&memory));
    let mut writer = a.open_stream(&config().depth(1).optional_depth(20)).unwrap();
    let mut reader = next_stream(&mut b);
    assert_eq!((writer.stats().depth, memory.used()), (9, 12 * stride()));
    put(&mut writer, 0..9);
    let held = next_frame(&mut reader);
    let before = allocated(&held.data());

    let second = a.open_stream(&config()).unwrap();
    assert_eq!((writer.stats().depth, memory.used()), (1, 11 * stride()));
    assert_eq!(before - allocated(&held.data()), 8 * stride());
    assert_eq!(held.data(), content(0));
    assert_eq!(items(&mut reader), ["7 retracted: 1-7", "8"]);

    drop(second);
    assert_eq!(writer.take_optional(), 8);
    put(&mut writer, 9..18);
    assert_eq!(items(&mut reader).len(), 9);
    assert_eq!((memory.reclaim(), writer.give_back_optional()), (8 * stride(), 0));
}

#[test]
fn a_lossless_stream_gives_back_only_what_no_frame_needs() {
    let config = config().depth(1).holds(1).optional_depth(5).lossless(true);
    let (mut writer, mut reader) = open(&Rig::new(Setup::Local), &config);
    put(&mut writer, 0..5);
    assert_eq!(writer.give_back_optional(), 3 * stride());
    assert!(writer.try_buffer().unwrap().is_none());
    assert_eq!(items(&mut reader), ["0", "1", "2", "3", "4"]);
    assert_eq!(writer.stats().memory_bytes, 3 * stride());
}
