//! A program on one end of a channel, which makes whichever call it is told to, and looks at all of
//! what it receives. It never waits.

use std::hint::black_box;
use std::time::Duration;

use crate::stream::{Config, Frame, Gap, GapCause, Item, Reader, Writer};
use crate::{Call, Channel, CloseReason, Key, Lane, Message, Options, Outgoing, Priority};

const FRAME_BYTES: usize = 600;
/// Messages that fit a slot, need one more cell, and need several.
const SIZES: [usize; 8] = [0, 1, 8, 40, 80, 100, 300, FRAME_BYTES];
const MOST_STREAMS: usize = 3;
/// More than the limits let a peer queue. A peer that rewrites memory can supply more for ever.
const MOST_READ: usize = 200;

/// Limits that a few steps can reach.
pub(crate) fn options() -> Options {
    Options::new()
        .max_message_bytes(FRAME_BYTES)
        .max_keys(12)
        .max_state_bytes(2000)
        .max_lanes(5)
        .max_events(8)
        .max_event_bytes(3000)
        .max_streams(MOST_STREAMS)
        .max_stream_bytes(1 << 20)
}

#[derive(Clone, Copy)]
pub(crate) enum Deed {
    Set,
    Remove,
    Event,
    Lossy,
    Command,
    Cancel,
    OpenLane,
    CloseLane,
    Read,
    Mark,
    Close,
    OpenStream,
    Frame,
    Gap,
    Retract,
    Finish,
    ReadFrame,
    Wish,
}

impl Deed {
    #[rustfmt::skip]
    const ALL: [Self; 18] = [
        Self::Set, Self::Remove, Self::Event, Self::Lossy, Self::Command, Self::Cancel,
        Self::OpenLane, Self::CloseLane, Self::Read, Self::Mark, Self::Close, Self::OpenStream,
        Self::Frame, Self::Gap, Self::Retract, Self::Finish, Self::ReadFrame, Self::Wish,
    ];
}

/// A side, a deed, and its arguments.
pub(crate) type Script = Vec<(u8, Deed, [u8; 3])>;

/// Conversations in which every kind of record, note and stream item goes by.
pub(crate) fn scripts() -> Vec<Script> {
    use Deed::*;
    let (read, read_frame) = ((1, Read, [0; 3]), (1, ReadFrame, [0; 3]));
    let stream = |kind| [(0, OpenStream, [0, kind, 0]), read];
    let frame = |kind, size| (0, Frame, [0, kind, size]);
    let overrun = [frame(0, 2), frame(0, 2), frame(1, 2), frame(0, 2), read_frame, read_frame];
    vec![
        vec![(0, Set, [0, 1, 2]), (0, Set, [0, 200, 82]), (0, Event, [0, 1, 6]), read],
        vec![(0, Set, [0, 1, 7]), (0, Remove, [0, 1, 0]), (0, Lossy, [0, 1, 82]), read],
        vec![(0, OpenLane, [3, 1, 0]), (0, Set, [1, 1, 1]), (0, CloseLane, [0; 3]), read],
        vec![(0, Command, [0, 9, 2]), read, (0, Read, [0; 3]), (0, Command, [0; 3])],
        vec![(0, Command, [0, 9, 5]), (0, Cancel, [0; 3]), (0, Mark, [0; 3]), read],
        vec![(0, Event, [0, 1, 2]), (0, Close, [0, 1, 0]), read],
        [&stream(0)[..], &overrun].concat(),
        [&stream(1)[..], &[frame(2, 6), read_frame, (0, Finish, [0; 3]), read_frame]].concat(),
        [&stream(2)[..], &[frame(0, 3), (0, Gap, [0, 2, 0]), (0, Retract, [0; 3]), read_frame]]
            .concat(),
        [&stream(0)[..], &[(1, Wish, [0, 2, 0]), frame(0, 7), (1, ReadFrame, [0, 3, 0])]].concat(),
    ]
}

pub(crate) struct Program {
    channel: Channel,
    lanes: Vec<Lane>,
    calls: Vec<Call>,
    writers: Vec<Writer>,
    readers: Vec<Reader>,
    held: Option<Frame>,
    time: u64,
    /// How many messages, frames and gaps it has had.
    pub(crate) received: usize,
}

impl Program {
    pub(crate) fn new(channel: Channel) -> Self {
        let (lanes, calls, writers, readers) = Default::default();
        Self { channel, lanes, calls, writers, readers, held: None, time: 0, received: 0 }
    }

    /// The arguments pick a lane or stream, a key or variant, and a size with a lifetime.
    pub(crate) fn act(&mut self, deed: u8, arguments: &[u8]) {
        let [which, what, size] = [0, 1, 2].map(|at| arguments.get(at).copied().unwrap_or(0));
        let key: Key = if what < 128 { u64::from(what).into() } else { what.to_string().into() };
        let data = &[what; FRAME_BYTES][..SIZES[usize::from(size % 8)]];
        let message = match size / 8 {
            0 => Outgoing::new(data),
            tens => Outgoing::new(data).lifetime(Duration::from_millis(10) * tens.into()),
        };
        let lane = pick(&mut self.lanes, which).filter(|_| which > 0).unwrap_or(&mut self.channel);
        match Deed::ALL[usize::from(deed) % Deed::ALL.len()] {
            Deed::Set => _ = lane.set(key, message),
            Deed::Remove => _ = lane.remove(key),
            Deed::Event => _ = lane.try_send(data),
            Deed::Lossy => _ = lane.try_send_lossy(message),
            Deed::Command => self.calls.extend(lane.try_command(data, Duration::from_secs(60))),
            Deed::Cancel => _ = self.calls.pop().map(Call::cancel),
            Deed::OpenLane => {
                let priority = Priority::ALL[usize::from(what % 4)];
                self.lanes.extend(self.channel.lane(which.into(), priority));
            }
            Deed::CloseLane => _ = self.lanes.pop().map(Lane::close),
            Deed::Read => self.read(),
            Deed::Mark => _ = self.channel.mark_synced(),
            Deed::Close if what % 2 == 1 => self.channel.abort("it was told to"),
            Deed::Close => _ = self.channel.try_close(Duration::from_secs(1)),
            Deed::OpenStream => self.open_stream(what),
            deed @ (Deed::Frame | Deed::Gap | Deed::Retract | Deed::Finish) => {
                self.write(deed, [which, what], data);
            }
            Deed::ReadFrame => self.read_frame(which, what),
            Deed::Wish => {
                let Some(reader) = pick(&mut self.readers, which) else { return };
                reader.skip_to(what.into());
                reader.ask_for_independent();
            }
        }
    }

    fn read(&mut self) {
        for _ in 0..MOST_READ {
            let Ok(Some(message)) = self.channel.try_recv() else { break };
            self.received += 1;
            black_box(message.age());
            match message {
                Message::State(state) => {
                    assert!(state.data().len() <= FRAME_BYTES);
                    black_box(state.remaining());
                }
                Message::Event(event) => assert!(event.data().len() <= FRAME_BYTES),
                Message::Command(command) => {
                    black_box((command.remaining(), command.is_cancelled()));
                    _ = command.try_reply(b"done");
                }
                Message::Stream(reader) => self.readers.push(reader),
                _ => {}
            }
        }
        self.calls.retain_mut(|call| call.try_wait().is_none());
        black_box((self.channel.stats(), self.channel.backlog(), self.channel.try_flush().is_ok()));
    }

    fn open_stream(&mut self, kind: u8) {
        let config = Config::new("camera", FRAME_BYTES).depth(2);
        let config = match kind % 3 {
            _ if self.writers.len() == MOST_STREAMS => return,
            0 => config,
            1 => config.lossless(true),
            _ => config.validity(Duration::from_secs(60)).time_unit(30, Duration::from_secs(1)),
        };
        self.writers.extend(self.channel.open_stream(&config));
    }

    fn write(&mut self, deed: Deed, [which, what]: [u8; 2], data: &[u8]) {
        let Some(writer) = pick(&mut self.writers, which) else { return };
        self.time += 1;
        match deed {
            Deed::Frame => {
                let Ok(Some(mut buffer)) = writer.try_buffer() else { return };
                buffer.copy_from(data).unwrap();
                buffer.set_metadata(&[what]).unwrap();
                buffer.set_dependent(what & 1 != 0);
                let halves = [data.len() / 2..data.len(), 0..data.len() / 2];
                _ = match what & 2 {
                    0 => writer.publish(buffer, self.time),
                    _ => writer.publish_pieces(buffer, self.time, &halves),
                };
            }
            Deed::Gap => _ = writer.report_gap(Gap::new(self.time, self.time, 1, GapCause::Lost)),
            Deed::Retract => _ = writer.retract(),
            _ => writer.finish(),
        }
        black_box((writer.stats(), writer.wanted_from(), writer.needs_independent()));
        black_box((writer.budget(Duration::from_millis(30)), writer.try_flush().is_ok()));
    }

    fn read_frame(&mut self, which: u8, how: u8) {
        let Some(reader) = pick(&mut self.readers, which) else { return };
        let item = match how & 1 {
            0 => reader.try_recv(),
            _ => reader.try_newest().map(|frame| frame.map(Item::Frame)),
        };
        black_box(reader.stats());
        let Ok(Some(item)) = item else { return };
        self.received += 1;
        match item {
            Item::Frame(frame) => {
                assert!(frame.len() <= reader.info().frame_bytes());
                assert_eq!(frame.pieces().map(<[u8]>::len).sum::<usize>(), frame.len());
                let timebase = reader.info().timebase();
                black_box((timebase.now(), timebase.since(frame.time()), frame.age()));
                black_box((frame.metadata().to_vec(), frame.data().to_vec(), frame.remaining()));
                self.held = (how & 2 != 0).then_some(frame);
            }
            Item::Gap(gap) => assert!(gap.first <= gap.last),
        }
    }

    /// Takes all that waits, and returns whether it has seen the peer break the protocol.
    pub(crate) fn finish(&mut self) -> bool {
        self.read();
        (0..3 * self.readers.len()).for_each(|turn| self.read_frame(turn as u8, 0));
        self.channel.closed().is_some_and(|it| matches!(it.reason(), CloseReason::Protocol(_)))
    }
}

fn pick<T>(items: &mut [T], which: u8) -> Option<&mut T> {
    let place = usize::from(which) % items.len().max(1);
    items.get_mut(place)
}
