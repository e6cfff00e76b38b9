//! The receiving side of a channel or a publisher, which keeps what it has lent to the caller.

use std::collections::VecDeque;
use std::ffi::c_void;
use std::mem;
use std::time::Duration;

use freshwire::{Activity, Closed, Event, Message as Received, Mirror, Receiver};

use crate::boundary::*;
use crate::channel::close_reason;
use crate::command::Command;
use crate::message::*;
use crate::publisher::SharedPublisher;
use crate::stream::Reader;

pub(crate) enum Source {
    Receiver(Receiver),
    Mirror(Mirror),
    Publisher(SharedPublisher),
    /// Only while a receiver becomes a mirror.
    Moving,
}

/// What the caller gets as one message.
pub(crate) struct Delivery {
    subscriber: u64,
    content: Content,
}

enum Content {
    Message(Received),
    Unacknowledged(Event),
    Joined,
    Ending { kind: u32, reason: u32, age: Duration, words: String },
}

pub(crate) struct Inbox {
    pub(crate) source: Source,
    /// Taken from the source, but not yet handed over.
    pending: VecDeque<Delivery>,
    /// What the last receive handed over.
    lent: Vec<Delivery>,
    /// In place of that, after the short cut.
    latest: Option<Received>,
    /// The commands and readers among that, with their bytes, which outlast the handle.
    loans: Vec<(Loan, Vec<u8>)>,
}

/// A handle that is freed with this, unless the caller keeps it.
pub(crate) struct Loan(Id);

impl Loan {
    pub(crate) fn new(id: Id) -> Self {
        id.lend();
        Self(id)
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.0.recall();
    }
}

impl Object for Inbox {
    const TYPES: &[Type] = &[Type::Channel, Type::Publisher];
    const SIDE: Side = Side::Receiving;
}

impl Inbox {
    pub(crate) fn new(source: Source) -> Self {
        Self { source, pending: VecDeque::new(), lent: Vec::new(), latest: None, loans: Vec::new() }
    }

    /// Takes back what the last receive has lent.
    #[inline(always)]
    pub(crate) fn begin(&mut self) {
        self.lent.clear();
        self.latest = None;
        if !self.loans.is_empty() {
            self.loans.clear();
        }
    }

    /// Takes one message and lends it. Each move of a message stalls on the one before, so a
    /// channel's values and events go straight to where they stay.
    #[inline(always)]
    pub(crate) fn lend_next(&mut self, turn: Duration, out: &Records<Message>) -> Result<bool> {
        let is_taken = match &mut self.source {
            Source::Receiver(receiver) if self.pending.is_empty() => {
                let latest = &mut self.latest;
                // It is `None` since `begin`, and looking again would put a move in between.
                mem::forget(if turn.is_zero() {
                    mem::replace(latest, receiver.try_recv()?)
                } else {
                    mem::replace(latest, receiver.recv_timeout(turn)?)
                });
                match latest {
                    Some(Received::Event(event)) => {
                        out.put(Message::of_event(KIND_EVENT, event));
                        return Ok(true);
                    }
                    Some(Received::State(state)) => {
                        out.put(Message::of_state(state));
                        return Ok(true);
                    }
                    rarer => {
                        let message = rarer.take();
                        self.add(message)
                    }
                }
            }
            _ => self.take(turn)?,
        };
        if is_taken {
            out.put(self.lend(0)?);
        }
        Ok(is_taken)
    }

    /// Adds the next message to those that will be lent, and returns whether there was one.
    pub(crate) fn take(&mut self, turn: Duration) -> std::result::Result<bool, Closed> {
        if !self.pending.is_empty() && self.take_pending() {
            return Ok(true);
        }
        let message = match &mut self.source {
            Source::Receiver(receiver) if turn.is_zero() => receiver.try_recv()?,
            Source::Receiver(receiver) => receiver.recv_timeout(turn)?,
            Source::Mirror(mirror) if turn.is_zero() => mirror.try_recv()?,
            Source::Mirror(mirror) => mirror.recv_timeout(turn)?,
            Source::Publisher(publisher) => {
                let activity = publisher.read().recv_timeout(turn)?;
                let delivery = activity.and_then(Delivery::of_activity);
                return Ok(delivery.map(|it| self.lent.push(it)).is_some());
            }
            Source::Moving => None,
        };
        Ok(self.add(message))
    }

    /// [`take`](Self::take) for a mirror, which keeps values to itself.
    pub(crate) fn drain(&mut self) -> Result<bool> {
        self.mirror()?;
        if self.take_pending() {
            return Ok(true);
        }
        let message = self.mirror()?.drain()?;
        Ok(self.add(message))
    }

    pub(crate) fn mirror(&mut self) -> Result<&mut Mirror> {
        match &mut self.source {
            Source::Mirror(mirror) => Ok(mirror),
            _ => Err(bad_argument("the channel has no mirror; call freshwire_mirror_start first")),
        }
    }

    fn add(&mut self, message: Option<Received>) -> bool {
        match message {
            Some(Received::Reset(reset)) => self.add_reset(&reset),
            Some(message) => {
                self.lent.push(Delivery { subscriber: 0, content: Content::Message(message) });
            }
            None => return false,
        }
        true
    }

    #[cold]
    fn add_reset(&mut self, reset: &freshwire::Reset) {
        let delivery = |content| Delivery { subscriber: 0, content };
        self.lent.push(delivery(Content::ending(KIND_RESET, reset.cause(), reset.age())));
        let events = reset.unacknowledged().iter().cloned();
        self.pending.extend(events.map(Content::Unacknowledged).map(delivery));
    }

    /// What has expired since a buffer was too short for it is dropped, as it would have been in
    /// the queue. For state, the stale notice follows.
    #[cold]
    fn take_pending(&mut self) -> bool {
        let next = std::iter::from_fn(|| self.pending.pop_front()).find(|it| !it.has_expired());
        next.map(|delivery| self.lent.push(delivery)).is_some()
    }

    #[inline(always)]
    pub(crate) fn taken(&self) -> usize {
        self.lent.len()
    }

    /// Describes a message that was taken. Take no more after this, as that may move its bytes.
    pub(crate) fn lend(&mut self, index: usize) -> Result<Message> {
        let message = self.lent[index].describe();
        match message.kind {
            KIND_COMMAND | KIND_STREAM => self.lend_handle(index, message),
            _ => Ok(message),
        }
    }

    /// Lends the one message that was taken, with its bytes in `buffer`. If they do not fit, it
    /// stays first in line, and `out` is told only their size.
    pub(crate) unsafe fn copy_out(
        &mut self,
        out: &Records<Message>,
        buffer: *mut c_void,
        capacity: usize,
    ) -> Result {
        let Message { data, len, key, .. } = self.lent[0].describe();
        let parts =
            [slice(data.cast(), len, "data")?, slice(key.name.cast(), key.name_len, "key")?];
        if let Err(error) = write_bytes(&parts, buffer, capacity) {
            let mut needed = Message::zeroed();
            needed.len = len + key.name_len;
            out.put(needed);
            self.pending.push_front(self.lent.remove(0));
            return Err(error);
        }
        let mut message = self.lend(0)?;
        // With no buffer both are empty, but must not become null.
        let copy: *const c_void = if buffer.is_null() { c"".as_ptr().cast() } else { buffer };
        message.data = copy;
        if !key.name.is_null() {
            message.key.name = copy.byte_add(len).cast();
        }
        out.put(message);
        Ok(())
    }

    #[cold]
    fn lend_handle(&mut self, index: usize, mut message: Message) -> Result<Message> {
        let (id, bytes) = match mem::replace(&mut self.lent[index].content, Content::Joined) {
            Content::Message(Received::Command(command)) => {
                let bytes = command.data().to_vec();
                let id = Id::new(Type::Command, Command(Some(command)))?;
                message.command = id.pointer();
                (id, bytes)
            }
            Content::Message(Received::Stream(reader)) => {
                let name = reader.name().into();
                let id = Id::new(Type::Reader, Reader(reader))?;
                message.reader = id.pointer();
                (id, name)
            }
            _ => unreachable!("only commands and streams have handles"),
        };
        let message = message.with_data(&bytes);
        self.loans.push((Loan::new(id), bytes));
        Ok(message)
    }
}

impl Delivery {
    fn of_activity(activity: Activity) -> Option<Self> {
        let (id, content) = match activity {
            Activity::Joined(id) => (id, Content::Joined),
            Activity::Message(id, message) => (id, Content::Message(message)),
            Activity::Left(id, closed) => (id, Content::ending(KIND_LEFT, &closed, Duration::ZERO)),
            _ => return None,
        };
        Some(Self { subscriber: id.into(), content })
    }

    #[inline(always)]
    fn describe(&self) -> Message {
        let mut message = match &self.content {
            Content::Message(message) => Message::of(message),
            Content::Unacknowledged(event) => Message::of_event(KIND_UNACKNOWLEDGED, event),
            Content::Joined => Message::notice(KIND_JOINED),
            Content::Ending { kind, reason, age, words } => {
                let mut message = Message::on_lane(*kind, 0, *age).with_data(words.as_bytes());
                message.close_reason = *reason;
                message
            }
        };
        message.subscriber = self.subscriber;
        message
    }

    fn has_expired(&self) -> bool {
        let left = match &self.content {
            Content::Message(Received::State(state)) => state.remaining(),
            Content::Message(Received::Lossy(unit)) => unit.remaining(),
            Content::Message(Received::Command(command)) => Some(command.remaining()),
            _ => None,
        };
        left == Some(Duration::ZERO)
    }
}

impl Content {
    fn ending(kind: u32, closed: &Closed, age: Duration) -> Self {
        Self::Ending { kind, reason: close_reason(closed), age, words: closed.reason().to_string() }
    }
}
