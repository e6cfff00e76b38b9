//! What a redialling channel has sent and may have to send again, or account for.

use std::collections::{BTreeMap, VecDeque};
use std::error::Error;

use foldhash::HashMap;
use freshwire_proto::{
    Key, Kind, LaneError, Limits, Payload, Priority, Record, SendError, Stamp, Time,
};

use crate::Event;
use crate::link::{Body, Outlet};

/// One opening of a lane. A handle on an earlier one finds its lane closed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Opening {
    number: u32,
    serial: u64,
}

struct Lane {
    serial: u64,
    priority: Priority,
    values: HashMap<Key, (Payload, Stamp)>,
    /// `None` between connections.
    wired: Option<Wired>,
    /// A change has reached no connection.
    is_ahead: bool,
}

/// A lane on one connection.
struct Wired {
    outlet: Outlet,
    /// The events that the reader is not known to have taken, each with the outlet's mark.
    unread: VecDeque<(u64, Event)>,
}

impl Wired {
    fn new(outlet: Outlet) -> Self {
        Self { outlet, unread: VecDeque::new() }
    }

    fn forget_read(&mut self) {
        if !self.unread.is_empty() {
            let read = self.outlet.marks().read;
            self.unread.drain(..self.unread.partition_point(|&(mark, _)| mark <= read));
        }
    }
}

pub(super) struct Lanes {
    limits: Limits,
    open: BTreeMap<u32, Lane>,
    /// Closed lanes with events that may be unread.
    closed: Vec<Wired>,
    /// Each connection is to be told when it has the state.
    is_marked: bool,
    last_serial: u64,
    keys: usize,
    state_bytes: usize,
}

impl Lanes {
    pub(super) fn new(first: Outlet, limits: Limits) -> Self {
        let open = [(0, Lane::new(0, Priority::Normal, Some(Wired::new(first))))].into();
        Self {
            limits,
            open,
            closed: Vec::new(),
            is_marked: false,
            last_serial: 0,
            keys: 0,
            state_bytes: 0,
        }
    }

    pub(super) fn has_state(&self) -> bool {
        self.keys > 0
    }

    /// Whether the newest connection has missed a change.
    pub(super) fn are_ahead(&self) -> bool {
        self.open.values().any(|lane| lane.is_ahead)
    }

    /// The lane's outlet on the newest connection.
    pub(super) fn outlet(&mut self, opening: Opening) -> Result<Option<&mut Outlet>, SendError> {
        Ok(find(&mut self.open, opening)?.wired.as_mut().map(|wired| &mut wired.outlet))
    }

    pub(super) fn open(&mut self, number: u32, priority: Priority) -> Result<Opening, LaneError> {
        if let Some(lane) = self.open.get(&number) {
            return match lane.priority == priority {
                true => Ok(Opening { number, serial: lane.serial }),
                false => Err(LaneError::PriorityFixed { lane: number, priority: lane.priority }),
            };
        }
        if self.open.len() >= self.limits.lanes {
            return Err(LaneError::TooMany { limit: self.limits.lanes });
        }
        let first = self.outlet(Opening::default()).ok().flatten();
        let wired = match first.map(|first| first.open_lane(number, priority)) {
            Some(Err(LaneError::Closed(_))) | None => None,
            Some(opened) => Some(Wired::new(opened?)),
        };
        self.last_serial += 1;
        let serial = self.last_serial;
        self.open.insert(number, Lane::new(serial, priority, wired));
        Ok(Opening { number, serial })
    }

    pub(super) fn close(&mut self, opening: Opening, now: Time) -> Result<(), SendError> {
        find(&mut self.open, opening)?.pass_on(|outlet| outlet.close_lane(now))?;
        let Some(lane) = self.open.remove(&opening.number) else { return Ok(()) };
        self.keys -= lane.values.len();
        self.state_bytes -= lane.values.values().map(|(data, _)| data.len()).sum::<usize>();
        // Cleared out only before the list grows, or closing many lanes would cost their square.
        if self.closed.len() == self.closed.capacity() {
            self.closed.retain_mut(|wired| {
                wired.forget_read();
                !wired.unread.is_empty()
            });
            self.closed.reserve(self.closed.len());
        }
        self.closed.extend(lane.wired);
        Ok(())
    }

    pub(super) fn set(
        &mut self,
        opening: Opening,
        key: &Key,
        data: &[u8],
        stamp: Stamp,
    ) -> Result<(), SendError> {
        // The handle has checked against the first connection's limit, and this one's may be lower.
        self.limits.check_size(Kind::State, data.len())?;
        let lane = find(&mut self.open, opening)?;
        let old_bytes = lane.values.get(key).map(|(old, _)| old.len());
        let keys = self.keys + usize::from(old_bytes.is_none());
        let state_bytes = self.state_bytes + data.len() - old_bytes.unwrap_or(0);
        self.limits.check_state(keys, state_bytes)?;
        lane.pass_on(|outlet| outlet.set(key, data, stamp))?;
        lane.values.insert(key.clone(), (data.into(), stamp));
        (self.keys, self.state_bytes) = (keys, state_bytes);
        Ok(())
    }

    pub(super) fn remove(
        &mut self,
        opening: Opening,
        key: &Key,
        now: Time,
    ) -> Result<(), SendError> {
        let lane = find(&mut self.open, opening)?;
        lane.pass_on(|outlet| outlet.remove(key, now))?;
        if let Some((data, _)) = lane.values.remove(key) {
            self.keys -= 1;
            self.state_bytes -= data.len();
        }
        Ok(())
    }

    /// Between connections there is no room for an event or a lossy unit.
    pub(super) fn push(
        &mut self,
        opening: Opening,
        kind: Kind,
        data: &[u8],
        stamp: Stamp,
    ) -> Result<(), SendError> {
        let &mut Lane { ref mut wired, priority, .. } = find(&mut self.open, opening)?;
        let wired = wired.as_mut().ok_or(SendError::Full)?;
        wired.outlet.push(kind, data, stamp).map_err(full_if_closed)?;
        if kind == Kind::Event {
            let (lane, key, payload) = (opening.number, 0.into(), data.into());
            let event = Event(Record { kind, lane, priority, key, stamp, replaced: 0, payload });
            wired.forget_read();
            wired.unread.push_back((wired.outlet.marks().sent, event));
        }
        Ok(())
    }

    pub(super) fn mark(&mut self) -> Result<(), SendError> {
        self.is_marked = true;
        find(&mut self.open, Opening::default())?.pass_on(Outlet::mark)
    }

    /// Leaves a connection that has ended, and returns the events that may have been lost with it.
    pub(super) fn disconnect(&mut self) -> Vec<Event> {
        let open = self.open.values_mut().filter_map(|lane| lane.wired.take());
        let unread = self.closed.drain(..).chain(open).flat_map(|mut wired| {
            wired.forget_read();
            wired.unread
        });
        unread.map(|(_, event)| event).collect()
    }

    /// Opens every lane on a new connection, and sends its state with the age that it has.
    /// It fails if the new peer's limits are too small for that.
    pub(super) fn reconnect(
        &mut self,
        mut first: Outlet,
        limits: Limits,
    ) -> Result<(), Box<dyn Error>> {
        self.limits = limits;
        for (&number, lane) in &mut self.open {
            lane.wired = match first.open_lane(number, lane.priority) {
                Err(LaneError::Closed(_)) => None,
                opened => Some(Wired::new(opened?)),
            };
            lane.is_ahead = false;
            let values = std::mem::take(&mut lane.values);
            let sent = values.iter().try_for_each(|(key, (data, stamp))| {
                limits.check_size(Kind::State, data.len())?;
                lane.pass_on(|outlet| outlet.set(key, Body::shared(data), *stamp))
            });
            lane.values = values;
            sent?;
        }
        if self.is_marked {
            self.mark()?;
        }
        Ok(())
    }
}

impl Lane {
    fn new(serial: u64, priority: Priority, wired: Option<Wired>) -> Self {
        Self { serial, priority, values: HashMap::default(), wired, is_ahead: false }
    }

    /// Makes a change on the connection too, if there is one. The next will get it from `values`.
    fn pass_on(
        &mut self,
        change: impl FnOnce(&mut Outlet) -> Result<(), SendError>,
    ) -> Result<(), SendError> {
        match self.wired.as_mut().map(|wired| change(&mut wired.outlet)) {
            None | Some(Err(SendError::Closed(_))) => {
                self.is_ahead = true;
                Ok(())
            }
            Some(outcome) => outcome,
        }
    }
}

fn find(open: &mut BTreeMap<u32, Lane>, opening: Opening) -> Result<&mut Lane, SendError> {
    let lane = open.get_mut(&opening.number).filter(|lane| lane.serial == opening.serial);
    lane.ok_or(SendError::LaneClosed)
}

/// A connection that has ended is a lack of room, until the next one comes.
pub(super) fn full_if_closed(error: SendError) -> SendError {
    if matches!(error, SendError::Closed(_)) { SendError::Full } else { error }
}
