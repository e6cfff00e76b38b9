//! Frame streams.

mod chains;
mod dependents;
mod ending;
mod flow;
mod gaps;
#[cfg(target_os = "linux")]
mod memory;
#[cfg(target_os = "linux")]
mod model;
mod offers;
mod refusals;
#[cfg(target_os = "linux")]
pub(crate) mod stages;

use freshwire::stream::{Config, Ended, Frame, Gap, Item, Reader, RecvError, Writer};
use freshwire::{Channel, Message, Options};

use crate::rig::*;

/// Of a frame that [`put`] makes.
const BYTES: usize = 3000;

fn config() -> Config {
    Config::new("camera", BYTES)
}

/// Both ends of a stream, which keep their channel open.
fn open(rig: &Rig, config: &Config) -> (Writer, Reader) {
    open_with(rig, config, Options::new())
}

fn open_with(rig: &Rig, config: &Config, options: Options) -> (Writer, Reader) {
    let (a, mut b) = rig.pair_of(options, Options::new());
    (a.open_stream(config).unwrap(), next_stream(&mut b))
}

#[track_caller]
fn next_stream(channel: &mut Channel) -> Reader {
    match next(channel) {
        Message::Stream(reader) => reader,
        other => panic!("{other:?} came in place of a stream"),
    }
}

/// Bytes that tell the frame's time.
fn content(time: u64) -> Vec<u8> {
    time.to_le_bytes().repeat(BYTES / size_of::<u64>())
}

/// Publishes a frame at each time, and lets it reach the reader's side.
#[track_caller]
fn put(writer: &mut Writer, times: impl IntoIterator<Item = u64>) {
    for time in times {
        writer.send(&content(time), time).unwrap();
        writer.flush(PATIENCE).unwrap();
    }
}

#[track_caller]
fn next_item(reader: &mut Reader) -> Item {
    promptly(|| reader.recv_timeout(PATIENCE)).unwrap().expect("nothing arrived")
}

#[track_caller]
fn next_frame(reader: &mut Reader) -> Frame {
    match next_item(reader) {
        Item::Frame(frame) => frame,
        Item::Gap(gap) => panic!("{gap:?} came in place of a frame"),
    }
}

/// Describes the frames and gaps that are there now. Each frame must end as [`put`] made it.
#[track_caller]
fn items(reader: &mut Reader) -> Vec<String> {
    let describe = |item| match item {
        Item::Frame(frame) => {
            assert!(frame.data().ends_with(&content(frame.time())));
            frame.time().to_string()
        }
        Item::Gap(gap) => describe_gap(&gap),
    };
    std::iter::from_fn(|| reader.try_recv().unwrap_or(None)).map(describe).collect()
}

fn describe_gap(gap: &Gap) -> String {
    format!("{} {}: {}-{}", gap.frames, gap.cause, gap.first, gap.last)
}

/// Waits for the stream to end, with nothing before that.
#[track_caller]
fn stream_ending(reader: &mut Reader) -> Ended {
    match promptly(|| reader.recv_timeout(PATIENCE)) {
        Err(RecvError::Ended(ended)) => ended,
        other => panic!("{other:?} came in place of the end"),
    }
}

fn all_free(writer: &mut Writer) -> bool {
    let stats = writer.stats();
    stats.free_buffers == stats.buffers
}
