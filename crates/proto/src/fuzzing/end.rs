//! An engine with a program that makes whichever call it is told to.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::frames::{Sink, Source, Supply};
use crate::{
    Config, Engine, FrameHead, Gap, GapCause, Key, Kind, LaneId, Limits, Next, Payload, Priority,
    Queued, Refusal, Stamp, StreamId, Terms, Time, Wishes,
};

const FRAME_BYTES: usize = 5000;
/// Messages that are inline, fill a packet, and are cut into a few.
const SIZES: [usize; 8] = [0, 1, 8, 40, 200, 1024, 1500, FRAME_BYTES];

#[derive(Clone, Copy)]
pub(super) enum Call {
    Set,
    Remove,
    Event,
    Lossy,
    Command,
    Withdraw,
    Note,
    OpenLane,
    CloseLane,
    Read,
    Cadence,
    Flush,
    Close,
    Offer,
    Answer,
    Frame,
    Overrun,
    Retract,
    EndStream,
    Wish,
    Mark,
}

impl Call {
    #[rustfmt::skip]
    pub(super) const ALL: [Self; 21] = [
        Self::Set, Self::Remove, Self::Event, Self::Lossy, Self::Command, Self::Withdraw,
        Self::Note, Self::OpenLane, Self::CloseLane, Self::Read, Self::Cadence, Self::Flush,
        Self::Close, Self::Offer, Self::Answer, Self::Frame, Self::Overrun, Self::Retract,
        Self::EndStream, Self::Wish, Self::Mark,
    ];
}

pub(super) struct End {
    pub(super) engine: Engine,
    /// What it has sent, and the other end has not got.
    pub(super) outbox: VecDeque<Vec<u8>>,
    lanes: Vec<LaneId>,
    command: Option<Queued>,
    has_marked: bool,
    sources: Vec<(StreamId, bool, Arc<Mutex<Supply>>)>,
    sinks: Vec<(StreamId, Arc<Mutex<Wishes>>)>,
}

impl End {
    pub(super) fn new(now: Time, limits: Limits) -> Self {
        let mut config = Config::default();
        config.hello.limits = limits;
        Self {
            engine: Engine::new(now, config),
            outbox: VecDeque::new(),
            lanes: vec![LaneId::DEFAULT],
            command: None,
            has_marked: false,
            sources: Vec::new(),
            sinks: Vec::new(),
        }
    }

    /// Does what a driver does after any input.
    pub(super) fn turn(&mut self, now: Time) {
        if self.engine.poll_timeout() <= now {
            self.engine.handle_timeout(now);
        }
        let mut packet = Vec::new();
        while self.engine.poll_transmit(now, &mut packet) {
            assert!(packet.len() <= Config::default().max_packet_bytes);
            self.outbox.push_back(std::mem::take(&mut packet));
        }
        self.engine.poll_changes();
    }

    /// `which` picks a lane or stream, `what` a key or variant, and `size` also a lifetime.
    pub(super) fn call(&mut self, now: Time, call: Call, [which, what, size]: [u8; 3]) {
        let engine = &mut self.engine;
        let lane = self.lanes[usize::from(which) % self.lanes.len()];
        let key: Key = if what < 128 { u64::from(what).into() } else { what.to_string().into() };
        let data = &[what; FRAME_BYTES][..SIZES[usize::from(size % 8)]];
        let stamp = match size / 8 {
            0 => Stamp::lasting(now),
            tens => Stamp { born: now, expires: now + Duration::from_millis(10) * tens.into() },
        };
        let priority = Priority::ALL[usize::from(what % 4)];
        let fits = |kind| engine.limits().check_size(kind, data.len()).is_ok();
        match call {
            Call::Set if fits(Kind::State) => _ = engine.set(lane, &key, data, stamp),
            Call::Remove => _ = engine.remove(lane, &key, now),
            Call::Event if fits(Kind::Event) => {
                _ = engine.push(lane, Kind::Event, data, Stamp::lasting(now));
            }
            Call::Lossy if fits(Kind::Lossy) => _ = engine.push(lane, Kind::Lossy, data, stamp),
            Call::Command if fits(Kind::Command) => {
                self.command = engine.command(lane, what.into(), data, stamp).ok();
            }
            Call::Withdraw => _ = self.command.take().map(|it| engine.withdraw(it)),
            Call::Note if fits(Kind::Event) => _ = engine.send_note(data.into()),
            Call::OpenLane => self.lanes.extend(engine.open_lane(which.into(), priority)),
            Call::CloseLane if lane != LaneId::DEFAULT => _ = engine.close_lane(lane, now),
            Call::Read => self.read(now, what % 2 == 1),
            Call::Cadence => engine.set_cadence(Duration::from_millis(what.into())),
            Call::Flush => {
                engine.begin_flush();
                _ = engine.flushed();
            }
            Call::Close => engine.close(now + Duration::from_secs(1)),
            Call::Mark if !std::mem::replace(&mut self.has_marked, true) => _ = engine.mark(now),
            Call::Offer => self.offer(now, priority, usize::from(which % 4) + 1, size % 2 == 1),
            Call::Answer => self.answer(what % 8 != 7),
            Call::Frame | Call::Overrun | Call::Retract | Call::EndStream => {
                self.produce(call, [which, what], data, stamp);
            }
            Call::Wish => self.wish(which, what),
            _ => {}
        }
    }

    pub(super) fn read(&mut self, now: Time, takes_short_cut: bool) {
        let (most, mut payload) = (self.engine.limits().message_bytes, Payload::EMPTY);
        while takes_short_cut && self.engine.pop_event(now, &mut payload).is_some() {
            assert!(payload.len() <= most);
        }
        while let Some(record) = self.engine.pop(now) {
            assert!(record.payload.len() <= most && record.stamp.born <= now);
            assert!(Limits::check_key(&record.key).is_ok());
        }
        while self.engine.take_note().is_some() {}
        self.engine.stats(now);
        for &lane in &self.lanes {
            _ = (self.engine.backlog(lane, now), self.engine.unread_barriers(lane));
        }
    }

    fn offer(&mut self, now: Time, priority: Priority, window: usize, is_lossless: bool) {
        let terms = Terms { frame_bytes: FRAME_BYTES, window, is_lossless, description: vec![1] };
        let supply = Arc::default();
        let source = Box::new(Source(Arc::clone(&supply)));
        let opened = self.engine.open_stream(now, priority, terms, source);
        self.sources.extend(opened.map(|id| (id, is_lossless, supply)));
    }

    fn answer(&mut self, accepts: bool) {
        let Some((id, terms)) = self.engine.take_offer() else { return };
        if !accepts {
            return self.engine.refuse_stream(id, Refusal::TooManyStreams { limit: 1 });
        }
        let wishes = Arc::new(Mutex::new(Wishes { free_buffers: 2, ..Wishes::default() }));
        self.engine.accept_stream(id, Box::new(Sink::new(terms, Arc::clone(&wishes))));
        self.sinks.push((id, wishes));
    }

    fn produce(&mut self, call: Call, [which, what]: [u8; 2], data: &[u8], stamp: Stamp) {
        let Some((id, is_lossless, supply)) = pick(&self.sources, which) else { return };
        let mut made = supply.lock().unwrap();
        let time = made.next_time;
        match call {
            _ if made.is_closed => return,
            Call::Frame => {
                let stamp = if *is_lossless { Stamp::lasting(stamp.born) } else { stamp };
                let (is_dependent, metadata) = (what % 2 == 1, [what][..].into());
                let head = FrameHead { virtual_time: time, stamp, is_dependent, metadata };
                made.queue.push_back(Next::Frame(head, vec![data.to_vec().into()]));
            }
            Call::Overrun if !is_lossless => {
                let gap = Gap { first: time, last: time, frames: 1, cause: GapCause::Overrun };
                made.queue.push_back(Next::Gap(gap));
            }
            Call::Retract => made.retraction = Some(time.saturating_sub(what.into())),
            _ => {
                made.is_closed = true;
                made.queue.push_back(Next::End);
            }
        }
        made.next_time += 1;
        drop(made);
        self.engine.poll_source(stamp.born, *id);
        self.engine.frame_budget(stamp.born, *id, Duration::from_millis(30));
    }

    fn wish(&mut self, which: u8, what: u8) {
        let Some((id, wishes)) = pick(&self.sinks, which) else { return };
        *wishes.lock().unwrap() = Wishes {
            free_buffers: usize::from(what % 4),
            skip_to: u64::from(what / 4 % 8),
            needs_independent: what & 32 != 0,
            has_left: what == u8::MAX,
        };
        self.engine.poll_sink(*id);
    }
}

fn pick<T>(items: &[T], which: u8) -> Option<&T> {
    items.get(usize::from(which) % items.len().max(1))
}
