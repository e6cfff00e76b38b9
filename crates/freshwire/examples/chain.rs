//! The video chain of Löser, Härtig and Reuther's "A Streaming Interface for Real-Time
//! Interprocess Communication": a grabber, a compressor that is too slow, and a network sender.
//!
//! The compressor gets through a quarter of the frames, and the viewer stays current all the same.
//! Each stage is a thread here. As a process, it would run the same code.

use std::error::Error;
use std::thread;
use std::time::Duration;

use freshwire::stream::{Config, Ended, Item, Reader, RecvError};
use freshwire::{Channel, Listener, Message, Path, Ticket};

type Result<T = ()> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const FRAMES: u64 = 200;
const FRAMES_PER_SECOND: u64 = 100;
const RAW_BYTES: usize = 640 * 480;
const COMPRESSION: usize = 64;
const COMPRESSING_TAKES: Duration = Duration::from_millis(40);
const VALIDITY: Duration = Duration::from_millis(500);
const HEADER: &[u8] = b"VID1";
const PATIENCE: Duration = Duration::from_secs(30);

fn main() -> Result {
    let listener = |stage| Listener::builder(format!("example-{stage}-{}", std::process::id()));
    let (compressor, sender) = (listener("compressor").bind()?, listener("sender").bind()?);
    let viewer = listener("viewer").network("127.0.0.1:0").bind()?;
    thread::scope(|scope| {
        let stages = [
            scope.spawn(|| grab(compressor.ticket())),
            scope.spawn(|| compress(take_stream(&compressor)?, sender.ticket())),
            scope.spawn(|| send(take_stream(&sender)?, viewer.ticket())),
        ];
        view(take_stream(&viewer)?)?;
        stages.into_iter().try_for_each(|stage| stage.join().expect("a stage panicked"))
    })
}

/// Keeps the camera's pace, whatever happens further on.
fn grab(compressor: &Ticket) -> Result {
    let config = Config::new("raw", RAW_BYTES)
        .validity(VALIDITY)
        .time_unit(FRAMES_PER_SECOND, Duration::from_secs(1));
    let mut raw = Channel::connect(compressor)?.open_stream(&config)?;
    for time in 0..FRAMES {
        thread::sleep(raw.info().timebase().until(time));
        let mut picture = raw.buffer()?;
        picture.fill(time as u8);
        raw.publish(picture, time)?;
    }
    Ok(raw.close(PATIENCE)?)
}

/// Works on the newest picture only.
fn compress(mut raw: Reader, sender: &Ticket) -> Result {
    // The sender holds each frame until the stage after it has done with it.
    let config = Config::new("compressed", RAW_BYTES / COMPRESSION).holds(16);
    let config = config.timebase(raw.info().timebase());
    let mut compressed = Channel::connect(sender)?.open_stream(&config)?;
    while let Some(picture) = unless_finished(raw.newest())? {
        let mut buffer = compressed.buffer()?;
        for (byte, pixels) in buffer.iter_mut().zip(picture.data().chunks(COMPRESSION)) {
            *byte = pixels[0];
        }
        thread::sleep(COMPRESSING_TAKES);
        buffer.inherit_age(&picture);
        compressed.publish(buffer, picture.time())?;
    }
    println!("the compressor missed {} of {FRAMES} frames", raw.stats().missed.total());
    Ok(compressed.close(PATIENCE)?)
}

/// Puts a header before each frame, and copies nothing.
fn send(mut compressed: Reader, viewer: &Ticket) -> Result {
    let config = Config::new("video", HEADER.len()).forwarding(&compressed);
    let channel = Channel::builder(viewer).path(Path::Network).connect()?;
    let mut video = channel.open_stream(&config)?;
    while let Some(item) = unless_finished(compressed.recv())? {
        match item {
            Item::Frame(frame) => {
                let mut header = video.buffer()?;
                header.copy_from(HEADER)?;
                video.forward(header, &frame)?;
            }
            Item::Gap(gap) => video.report_gap(gap)?,
        }
    }
    Ok(video.close(PATIENCE)?)
}

fn view(mut video: Reader) -> Result {
    let (mut shown, mut oldest) = (0, Duration::ZERO);
    while let Some(frame) = unless_finished(video.newest())? {
        let data = frame.data();
        let picture = data.strip_prefix(HEADER).ok_or("the header is missing")?;
        assert!(picture.iter().all(|&pixel| pixel == frame.time() as u8));
        (shown, oldest) = (shown + 1, oldest.max(frame.age()));
    }
    let backlog = COMPRESSING_TAKES * FRAMES as u32 - video.info().timebase().duration(FRAMES);
    println!("the viewer showed {shown}, none older than {oldest:.0?}");
    println!("with a queue, the last would have been {backlog:.0?} old");
    assert!(shown > 0);
    Ok(())
}

fn take_stream(listener: &Listener) -> Result<Reader> {
    match listener.accept()?.recv()? {
        Message::Stream(reader) => Ok(reader),
        other => Err(format!("{other:?} came in place of a stream").into()),
    }
}

fn unless_finished<T>(outcome: std::result::Result<T, RecvError>) -> Result<Option<T>> {
    match outcome {
        Err(RecvError::Ended(Ended::Finished)) => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}
