//! Short frame streams, one after another, and the checks that their reader makes.
//!
//! Virtual time counts the frames, so each must come whole or in exactly one gap.

use anyhow::{Result, bail, ensure};
use freshwire::stream::{Config, Ended, Item, OpenError, Reader, RecvError, WriteError, Writer};
use rand::Rng;
use rand_pcg::Pcg64Mcg;

use crate::{role, stamp};

const FRAMES: u64 = 12;
const FRAME_BYTES: usize = 4096;

#[derive(Default)]
pub(crate) struct Camera {
    writer: Option<Writer>,
    opened: u64,
    time: u64,
}

impl Camera {
    pub(crate) fn film(
        &mut self,
        may_wait: bool,
        random: &mut Pcg64Mcg,
        open: impl FnOnce(&Config) -> Result<Writer, OpenError>,
    ) -> Result<()> {
        let Some(writer) = &mut self.writer else {
            if random.random_ratio(1, 10) {
                (self.opened, self.time) = (self.opened + 1, 0);
                let config = Config::new(&format!("camera-{}", self.opened), FRAME_BYTES);
                let is_lossless = may_wait && random.random();
                match open(&config.lossless(is_lossless)) {
                    Err(OpenError::Ended(Ended::Channel(_))) => {}
                    opened => self.writer = Some(opened?),
                }
            }
            return Ok(());
        };
        if self.time == FRAMES {
            writer.finish();
            self.writer.take_if(|writer| !matches!(writer.try_flush(), Ok(false)));
            return Ok(());
        }
        match publish(writer, self.time, random) {
            Ok(is_sent) => self.time += u64::from(is_sent),
            Err(WriteError::Ended(Ended::ReaderLeft | Ended::Channel(_))) => self.writer = None,
            Err(error) => bail!(error),
        }
        Ok(())
    }
}

fn publish(writer: &mut Writer, time: u64, random: &mut Pcg64Mcg) -> Result<bool, WriteError> {
    let Some(mut buffer) = writer.try_buffer()? else { return Ok(false) };
    buffer.copy_from(&stamp::write([time], random.random_range(0..FRAME_BYTES - 16)))?;
    writer.publish(buffer, time)?;
    Ok(true)
}

pub(crate) struct Viewer {
    streams: Vec<(Reader, Option<u64>)>,
    /// A subscriber may start in the middle of a stream.
    joined_late: bool,
}

impl Viewer {
    pub(crate) fn new(joined_late: bool) -> Self {
        Self { streams: Vec::new(), joined_late }
    }

    pub(crate) fn add(&mut self, reader: Reader) {
        self.streams.push((reader, (!self.joined_late).then_some(0)));
    }

    /// Now and then it walks out in the middle of a stream.
    pub(crate) fn watch(&mut self, random: &mut Pcg64Mcg) -> Result<()> {
        for (mut reader, mut due) in std::mem::take(&mut self.streams) {
            if drain(&mut reader, &mut due)? && !random.random_ratio(1, 60) {
                self.streams.push((reader, due));
            }
        }
        Ok(())
    }
}

/// False once the stream has ended.
fn drain(reader: &mut Reader, due: &mut Option<u64>) -> Result<bool> {
    loop {
        let (from, to) = match reader.try_recv() {
            Ok(None) => return Ok(true),
            Ok(Some(Item::Frame(frame))) => {
                ensure!(
                    stamp::read(&frame.data())? == [frame.time()],
                    "a frame has another's data"
                );
                role::count("frames");
                (frame.time(), frame.time())
            }
            Ok(Some(Item::Gap(gap))) => {
                ensure!(!reader.info().is_lossless(), "a lossless stream has a gap: {gap:?}");
                ensure!(gap.frames == gap.last - gap.first + 1, "a gap miscounts: {gap:?}");
                (gap.first, gap.last)
            }
            // A peer that leaves may finish its stream early, so the count is not checked.
            Err(RecvError::Ended(Ended::Finished | Ended::Channel(_))) => {
                role::count("streams");
                return Ok(false);
            }
            Err(error) => bail!(error),
        };
        let expected = due.replace(to + 1).unwrap_or(from);
        ensure!(from == expected, "frame {from} came where {expected} was due");
    }
}
