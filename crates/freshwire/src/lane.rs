//! Sending: state, events, lossy units and commands on one lane.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use freshwire_proto::{Closed, Key, Kind, LaneError, Limits, Priority, SendError, Stamp, Time};

use crate::fork::{Guarded, ProcessBound};
use crate::link::{Body, Outlet, Topic};
use crate::shared::{Shared, Wait};
use crate::{Call, Outgoing, Stats, clock};

/// A handle for sending on one lane. Order and pinning hold within a lane, and not between lanes.
///
/// A [`Channel`](crate::Channel) and a [`Sender`](crate::Sender) have these methods too, for
/// lane 0. A handle can move to another thread, and keeps its channel open. Dropping it leaves the
/// lane open: see [`close`](Self::close).
///
/// ```
/// # use freshwire::{Channel, Listener, Priority};
/// # let listener = Listener::builder("doc-lane").bind()?;
/// # let mut channel = Channel::connect("doc-lane")?;
/// let mut maps = channel.lane(1, Priority::Bulk)?;
/// let mut safety = channel.lane(2, Priority::Urgent)?;
/// maps.send(&vec![0; 1 << 20])?;
/// safety.send("stop")?; // overtakes the map
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Lane {
    gate: Gate,
    number: u32,
    priority: Priority,
    pub(crate) shared: Arc<Shared>,
}

/// An outlet, with the checks that are the same on every path.
struct Gate {
    outlet: ProcessBound<Outlet>,
    limits: Limits,
    max_backlog: Option<Duration>,
}

/// An event, lossy unit or command that has passed the checks that waiting cannot change.
#[derive(Clone, Copy)]
struct Unit<'a> {
    kind: Kind,
    body: Body<'a>,
    stamp: Stamp,
}

impl Lane {
    pub(crate) fn first(outlet: Outlet, shared: Arc<Shared>, backlog: Option<Duration>) -> Self {
        let outlet = ProcessBound::new(outlet);
        let gate = Gate { outlet, limits: shared.link.limits(), max_backlog: backlog };
        Self { gate, number: 0, priority: Priority::Normal, shared }
    }

    pub(crate) fn open(&mut self, number: u32, priority: Priority) -> Result<Self, LaneError> {
        let outlet = ProcessBound::new(self.gate.outlet()?.open_lane(number, priority)?);
        let gate = Gate { outlet, ..self.gate };
        Ok(Self { gate, number, priority, shared: self.shared.clone() })
    }

    pub(crate) fn channel_stats(&self) -> Stats {
        if self.gate.outlet.is_inherited() {
            return Stats::default();
        }
        self.gate.outlet.stats()
    }

    /// [`set`](Self::set) for a publisher, which has checked the key and fixed the times.
    #[inline(always)]
    pub(crate) fn set_stamped(
        &mut self,
        key: &Key,
        body: Body,
        stamp: Stamp,
    ) -> Result<(), SendError> {
        self.gate.limits.check_size(Kind::State, body.bytes.len())?;
        self.gate.outlet.set(key, body, stamp)
    }

    /// The same for an event or a lossy unit. It never waits, nor turns a driver.
    #[inline]
    pub(crate) fn push_stamped(
        &mut self,
        kind: Kind,
        body: Body,
        stamp: Stamp,
    ) -> Result<(), SendError> {
        self.gate.limits.check_size(kind, body.bytes.len())?;
        self.gate.push(Unit { kind, body, stamp }, &self.shared)
    }

    pub(crate) fn mark(&mut self) -> Result<(), SendError> {
        self.gate.outlet.mark()
    }

    /// Its number.
    pub fn number(&self) -> u32 {
        self.number
    }

    /// Its priority.
    pub fn priority(&self) -> Priority {
        self.priority
    }

    /// The age of its oldest event, command or lossy unit that the reader has not taken. This
    /// includes any [`Outgoing::age`] that it was sent with.
    pub fn backlog(&self) -> Duration {
        if self.gate.outlet.is_inherited() {
            return Duration::ZERO;
        }
        self.gate.outlet.backlog(clock::now())
    }

    /// Sets a key's value. It replaces the key's waiting value, if there is one, and keeps that
    /// value's place in line. This never waits, and is never refused as full.
    #[inline]
    pub fn set<'a>(
        &mut self,
        key: impl Into<Key>,
        value: impl Into<Outgoing<'a>>,
    ) -> Result<(), SendError> {
        let (key, value) = (key.into(), value.into());
        Limits::check_key(&key)?;
        self.gate.limits.check_size(Kind::State, value.body.bytes.len())?;
        self.gate.outlet()?.set(&key, value.body, value.stamp(clock::now()))
    }

    /// Removes a key, with the same promises as [`set`](Self::set). Removing a key that has no
    /// value does nothing.
    pub fn remove(&mut self, key: impl Into<Key>) -> Result<(), SendError> {
        let key = key.into();
        Limits::check_key(&key)?;
        self.gate.outlet()?.remove(&key, clock::now())
    }

    /// Sends an event, waiting for room if the queue is full. It is received exactly once, in
    /// order, and with this lane's state exactly as it is now.
    #[inline]
    pub fn send<'a>(&mut self, event: impl Into<Outgoing<'a>>) -> Result<(), SendError> {
        self.push(Kind::Event, event.into(), Some(Duration::MAX))
    }

    /// [`send`](Self::send), but refused as [`Full`](SendError::Full) in place of waiting.
    #[inline]
    pub fn try_send<'a>(&mut self, event: impl Into<Outgoing<'a>>) -> Result<(), SendError> {
        self.push(Kind::Event, event.into(), None)
    }

    /// [`send`](Self::send), but refused as [`Full`](SendError::Full) after `timeout`.
    #[inline]
    pub fn send_timeout<'a>(
        &mut self,
        event: impl Into<Outgoing<'a>>,
        timeout: Duration,
    ) -> Result<(), SendError> {
        self.push(Kind::Event, event.into(), Some(timeout))
    }

    /// [`send`](Self::send) on any executor. If the future is dropped unfinished, nothing is sent.
    pub async fn send_async<'a>(
        &mut self,
        event: impl Into<Outgoing<'a>>,
    ) -> Result<(), SendError> {
        self.push_async(Kind::Event, event.into()).await
    }

    /// Sends a unit of up to [`MAX_LOSSY_BYTES`](crate::MAX_LOSSY_BYTES) that is never resent,
    /// waiting for room if the queue is full. If it arrives, it does so once, between the same two
    /// events as it was sent.
    #[inline]
    pub fn send_lossy<'a>(&mut self, unit: impl Into<Outgoing<'a>>) -> Result<(), SendError> {
        self.push(Kind::Lossy, unit.into(), Some(Duration::MAX))
    }

    /// [`send_lossy`](Self::send_lossy), but refused as full in place of waiting.
    #[inline]
    pub fn try_send_lossy<'a>(&mut self, unit: impl Into<Outgoing<'a>>) -> Result<(), SendError> {
        self.push(Kind::Lossy, unit.into(), None)
    }

    /// [`send_lossy`](Self::send_lossy), but refused as full after `timeout`.
    #[inline]
    pub fn send_lossy_timeout<'a>(
        &mut self,
        unit: impl Into<Outgoing<'a>>,
        timeout: Duration,
    ) -> Result<(), SendError> {
        self.push(Kind::Lossy, unit.into(), Some(timeout))
    }

    /// [`send_lossy`](Self::send_lossy) on any executor. If the future is dropped unfinished,
    /// nothing is sent.
    pub async fn send_lossy_async<'a>(
        &mut self,
        unit: impl Into<Outgoing<'a>>,
    ) -> Result<(), SendError> {
        self.push_async(Kind::Lossy, unit.into()).await
    }

    /// Sends an event that wants a reply within `timeout`, and returns the [`Call`] that will
    /// have it. The command runs at most once, and is never handed over after its deadline.
    ///
    /// If the queue is full, or too many calls are open, this waits for room. The wait counts
    /// against `timeout`, and ends in [`Full`](SendError::Full).
    pub fn command<'a>(
        &mut self,
        request: impl Into<Outgoing<'a>>,
        timeout: Duration,
    ) -> Result<Call, SendError> {
        let Self { gate, shared, .. } = self;
        let unit = gate.check_command(request.into(), timeout)?;
        let mut attempt = || unless_full(gate.call(unit, shared));
        or_full(attempt().or_else(|| shared.block(room_for_command(unit), attempt)))
    }

    /// [`command`](Self::command), but refused as full in place of waiting for room.
    pub fn try_command<'a>(
        &mut self,
        request: impl Into<Outgoing<'a>>,
        timeout: Duration,
    ) -> Result<Call, SendError> {
        let Self { gate, shared, .. } = self;
        let unit = gate.check_command(request.into(), timeout)?;
        or_full(shared.try_now(|| unless_full(gate.call(unit, shared))))
    }

    /// [`command`](Self::command) on any executor. This waits for room; await the [`Call`] for
    /// the outcome. If the future is dropped unfinished, nothing is sent.
    pub async fn command_async<'a>(
        &mut self,
        request: impl Into<Outgoing<'a>>,
        timeout: Duration,
    ) -> Result<Call, SendError> {
        let Self { gate, shared, .. } = self;
        let unit = gate.check_command(request.into(), timeout)?;
        or_full(shared.until(room_for_command(unit), || unless_full(gate.call(unit, shared))).await)
    }

    /// Closes the lane for all its handles, without waiting. The peer gets everything sent so far,
    /// then [`LaneClosed`](crate::LaneClosed), and the lane's keys are gone. Its number can be
    /// opened again at once, with any priority. Lane 0 closes only with its channel.
    pub fn close(mut self) -> Result<(), SendError> {
        if self.number == 0 {
            return Err(SendError::LaneZero);
        }
        self.gate.outlet()?.close_lane(clock::now())
    }

    /// With no `patience`, this is the try form.
    #[inline(always)]
    fn push(
        &mut self,
        kind: Kind,
        outgoing: Outgoing<'_>,
        patience: Option<Duration>,
    ) -> Result<(), SendError> {
        self.gate.outlet.guard().check()?;
        let unit = self.gate.check(kind, outgoing)?;
        match self.gate.push(unit, &self.shared) {
            // Passing the result on whole would copy it, and stall on the record's stores.
            Ok(()) => Ok(()),
            Err(SendError::Full) => self.push_when_room(unit, patience),
            Err(error) => Err(error),
        }
    }

    #[cold]
    fn push_when_room(&mut self, unit: Unit, patience: Option<Duration>) -> Result<(), SendError> {
        let Self { gate, shared, .. } = self;
        match patience {
            Some(patience) => {
                let wait = gate.room(clock::now() + patience);
                or_full(shared.block(wait, || unless_full(gate.push(unit, shared))))
            }
            None if shared.catch_up() => gate.push(unit, shared),
            None => Err(SendError::Full),
        }
    }

    async fn push_async(&mut self, kind: Kind, outgoing: Outgoing<'_>) -> Result<(), SendError> {
        let Self { gate, shared, .. } = self;
        let unit = gate.check(kind, outgoing)?;
        let room = gate.room(Time::NEVER);
        let mut push = || {
            gate.outlet.guard().check()?;
            gate.push(unit, shared)
        };
        or_full(shared.until(room, || unless_full(push())).await)
    }
}

impl Gate {
    #[inline(always)]
    fn outlet(&mut self) -> Result<&mut Outlet, Closed> {
        self.outlet.guard().check()?;
        Ok(&mut self.outlet)
    }

    #[inline(always)]
    fn check<'a>(&self, kind: Kind, outgoing: Outgoing<'a>) -> Result<Unit<'a>, SendError> {
        if kind == Kind::Event && outgoing.lifetime.is_some() {
            return Err(SendError::EventWithLifetime);
        }
        self.limits.check_size(kind, outgoing.body.bytes.len())?;
        Ok(Unit { kind, body: outgoing.body, stamp: outgoing.stamp(clock::now()) })
    }

    /// A command's deadline is its lifetime.
    fn check_command<'a>(
        &self,
        request: Outgoing<'a>,
        timeout: Duration,
    ) -> Result<Unit<'a>, SendError> {
        let lifetime = request.lifetime.map_or(timeout, |lifetime| lifetime.min(timeout));
        self.check(Kind::Command, request.lifetime(lifetime))
    }

    #[inline(always)]
    fn push(&mut self, unit: Unit, shared: &Shared) -> Result<(), SendError> {
        self.check_backlog(shared)?;
        self.outlet.push(unit.kind, unit.body, unit.stamp)
    }

    fn call(&mut self, unit: Unit, shared: &Arc<Shared>) -> Result<Call, SendError> {
        self.outlet.guard().check()?;
        self.check_backlog(shared)?;
        self.outlet.call(shared, unit.body.bytes, unit.stamp)
    }

    #[inline(always)]
    fn check_backlog(&self, shared: &Shared) -> Result<(), SendError> {
        match self.max_backlog {
            Some(limit) if self.outlet.backlog(clock::now()) > limit => Err(shared.no_room()),
            _ => Ok(()),
        }
    }

    fn room(&self, deadline: Time) -> Wait {
        Wait { topic: Topic::Room, deadline, recheck: self.max_backlog.is_some() }
    }
}

/// Room for a command also comes when another call ends.
fn room_for_command(unit: Unit) -> Wait {
    Wait { topic: Topic::Room, deadline: unit.stamp.expires, recheck: true }
}

/// Turns "full" into "not yet", for the ways to wait.
pub(crate) fn unless_full<T>(outcome: Result<T, SendError>) -> Option<Result<T, SendError>> {
    (!matches!(outcome, Err(SendError::Full))).then_some(outcome)
}

pub(crate) fn or_full<T>(outcome: Option<Result<T, SendError>>) -> Result<T, SendError> {
    outcome.unwrap_or(Err(SendError::Full))
}

impl fmt::Debug for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lane")
            .field("number", &self.number)
            .field("priority", &self.priority)
            .finish_non_exhaustive()
    }
}
