//! Records a channel, with its frame streams.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use freshwire::stream::{Gap, Info, Item, Reader};
use freshwire::{Channel, Closed, Message, WaitSet};

use super::{Ending, FAREWELL, LOOK_EVERY, Take};
use crate::figures::Millis;
use crate::recording::{Base64, Entry, OnLane, Setup, Writer};

/// The channel's token in the wait set. Streams have their numbers, from 1.
const CHANNEL: usize = 0;
/// So many messages are taken before the streams get their turn.
const BATCH: usize = 256;

struct Recorder {
    channel: Channel,
    streams: BTreeMap<usize, Reader>,
    last_stream: usize,
    wait_set: WaitSet,
}

pub(super) fn record(mut channel: Channel, take: &mut Take) -> Result<Ending> {
    let wait_set = WaitSet::new();
    wait_set.insert(CHANNEL, &mut channel);
    let mut recorder = Recorder { channel, streams: BTreeMap::new(), last_stream: 0, wait_set };
    recorder.run(take).inspect_err(|_| recorder.channel.abort("the recorder cannot write its file"))
}

impl Recorder {
    fn run(&mut self, take: &mut Take) -> Result<Ending> {
        let mut is_stopped = false;
        let closed = 'open: loop {
            if take.is_over()? && self.channel.closed().is_none() {
                // The peer counts what has arrived as delivered, so that is still recorded.
                is_stopped = true;
                let _ = self.channel.try_close(FAREWELL);
            }
            for token in self.wait_set.wait_timeout(LOOK_EVERY) {
                if token != CHANNEL {
                    self.take_item(token, &mut take.writer)?;
                } else if let Some(closed) = self.take_messages(&mut take.writer)? {
                    break 'open closed;
                }
            }
        };
        for stream in Vec::from_iter(self.streams.keys().copied()) {
            while self.take_item(stream, &mut take.writer)? {}
        }
        Ok((!is_stopped).then(|| (closed.reason().to_string(), closed.is_clean())))
    }

    /// Returns why the channel has ended, if it has.
    fn take_messages(&mut self, writer: &mut Writer) -> Result<Option<Closed>> {
        for _ in 0..BATCH {
            let message = match self.channel.try_recv() {
                Ok(Some(message)) => message,
                Ok(None) => break,
                Err(closed) => return Ok(Some(closed)),
            };
            let age = message.age().unwrap_or_default();
            if let Some(entry) = self.entry(message) {
                writer.write(&entry, age)?;
            }
        }
        Ok(None)
    }

    fn entry(&mut self, message: Message) -> Option<Entry> {
        let lane = message.lane().unwrap_or(0);
        let on = OnLane { lane, priority: message.priority().unwrap_or_default() };
        Some(match message {
            Message::State(state) => Entry::State {
                key: state.key().into(),
                data: state.data().into(),
                lifetime_ms: state.remaining().map(Millis),
                replaced: state.replaced(),
                on,
            },
            Message::Removed(gone) => Entry::Remove { key: gone.key().into(), on },
            Message::Stale(stale) => Entry::Stale { key: stale.key().into(), lane },
            Message::Event(event) => Entry::Event { data: event.data().into(), on },
            Message::Lossy(unit) => {
                let lifetime_ms = unit.remaining().map(Millis);
                Entry::Lossy { data: unit.data().into(), lifetime_ms, on }
            }
            Message::Command(command) => {
                let (data, lifetime_ms) = (command.data().into(), Millis(command.remaining()));
                command.decline();
                Entry::Command { data, lifetime_ms, on }
            }
            Message::LaneClosed(_) => Entry::LaneClosed { on },
            Message::Stream(mut reader) => {
                self.last_stream += 1;
                let (stream, setup) = (self.last_stream, setup(reader.info()));
                self.wait_set.insert(stream, &mut reader);
                self.streams.insert(stream, reader);
                Entry::StreamOpened { stream, setup }
            }
            Message::Synced => Entry::Synced,
            Message::Unreachable => Entry::Unreachable,
            Message::Reachable => Entry::Reachable,
            Message::Reset(reset) => {
                status!("redialling, as {}", reset.cause().reason());
                Entry::Reset { cause: reset.cause().reason().to_string() }
            }
            _ => return None,
        })
    }

    /// Returns whether the stream had a frame or a gap.
    fn take_item(&mut self, stream: usize, writer: &mut Writer) -> Result<bool> {
        let Some(reader) = self.streams.get_mut(&stream) else { return Ok(false) };
        match reader.try_recv() {
            Ok(Some(Item::Frame(frame))) => {
                let entry = Entry::Frame {
                    stream,
                    time: frame.time(),
                    bytes: frame.len(),
                    dependent: frame.is_dependent(),
                    metadata_base64: Base64(frame.metadata().into()),
                };
                writer.write_with(&entry, frame.age(), &frame.data())?;
            }
            Ok(Some(Item::Gap(gap))) => {
                let Gap { first, last, frames, cause, .. } = gap;
                let entry = Entry::Gap { stream, first, last, frames, cause: cause.to_string() };
                writer.write(&entry, Duration::ZERO)?;
            }
            Ok(None) => return Ok(false),
            Err(_) => {
                self.streams.remove(&stream);
                writer.write(&Entry::StreamClosed { stream }, Duration::ZERO)?;
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn setup(info: &Info) -> Setup {
    let (ticks, per) = info.timebase().unit();
    Setup {
        name: info.name().into(),
        frame_bytes: info.frame_bytes(),
        depth: info.depth(),
        holds: info.holds(),
        validity_ms: info.validity().map(Millis),
        lossless: info.is_lossless(),
        priority: info.priority(),
        ticks,
        per_ns: per.as_nanos() as u64,
        starts_at: info.timebase().now(),
    }
}
