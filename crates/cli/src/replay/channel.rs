//! Plays the recording of a channel. Entries are sent in the order in which they were received, so
//! each event pins the state that it pinned then.

use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use freshwire::{Key, Outgoing, Priority};

use super::outlet::{Outlet, Queued, Track};
use super::pace::{Pace, Stage};
use super::streams::Streams;
use crate::figures::Millis;
use crate::recording::{Entry, Moment, OnLane, Reader};

/// A recording with no `synced` this early has no snapshot.
const SNAPSHOT_TIME: Duration = Duration::from_secs(10);

pub(super) struct Player<'a> {
    outlet: Outlet,
    pace: &'a Pace,
    lanes: HashMap<u32, OpenLane>,
    streams: Streams,
    /// The lasting values up to the first `synced` were set before the start.
    is_snapshot_set: bool,
}

struct OpenLane {
    track: Track,
    keys: HashSet<Key>,
}

impl<'a> Player<'a> {
    pub(super) fn new(outlet: Outlet, pace: &'a Pace, max_stream_bytes: usize) -> Self {
        let streams = Streams::new(max_stream_bytes);
        Self { outlet, pace, lanes: HashMap::new(), streams, is_snapshot_set: false }
    }

    /// Waits for subscribers. They are synced with the state that the recorder was synced with,
    /// but for values with a lifetime, which would not outlast the wait.
    pub(super) fn admit(&mut self, file: &Path, subscribers: usize) -> Result<()> {
        if has_snapshot(file)? {
            let mut snapshot = Reader::open(file)?;
            while let Some(moment) = snapshot.next()? {
                match moment.entry {
                    Entry::State { lifetime_ms: None, .. } => self.play(&moment)?,
                    Entry::Synced => break,
                    _ => {}
                }
            }
            self.is_snapshot_set = true;
        }
        self.outlet.admit(subscribers, self.pace)
    }

    pub(super) fn close(&mut self, timeout: Option<Duration>) -> Result<()> {
        self.streams.finish_all();
        self.outlet.close(timeout, self.pace)
    }

    pub(super) fn abort(&self) {
        self.outlet.abort();
    }

    fn outgoing<'d>(
        &self,
        data: &'d [u8],
        lifetime: Option<Millis>,
        age: Duration,
    ) -> Outgoing<'d> {
        let lifetime = lifetime.map(|Millis(left)| self.pace.speed.stretch(left));
        lifetime.into_iter().fold(Outgoing::new(data).age(age), Outgoing::lifetime)
    }

    fn set(&mut self, on: OnLane, key: Key, value: Outgoing) -> Result<()> {
        let lane = open(&mut self.lanes, &mut self.outlet, on)?;
        lane.track.set(&key, value)?;
        lane.keys.insert(key);
        Ok(())
    }

    fn send(&mut self, on: OnLane, message: (Queued, Outgoing, usize)) -> Result<()> {
        let lane = open(&mut self.lanes, &mut self.outlet, on)?;
        self.outlet.send(&mut lane.track, message, self.pace)
    }
}

impl Stage for Player<'_> {
    fn play(&mut self, moment: &Moment) -> Result<()> {
        let age = moment.age;
        match &moment.entry {
            Entry::State { lifetime_ms: None, .. } if self.is_snapshot_set => {}
            Entry::State { key, data, lifetime_ms, on, .. } => {
                self.outlet.count_state(data.as_ref().len());
                self.set(*on, key.into(), self.outgoing(data.as_ref(), *lifetime_ms, age))?;
            }
            Entry::Remove { key, on } => {
                let (lane, key) = (open(&mut self.lanes, &mut self.outlet, *on)?, key.into());
                lane.track.remove(&key)?;
                lane.keys.remove(&key);
            }
            // A value that has expired brings the notice now, whatever the speed.
            &Entry::Stale { ref key, lane } => {
                let priority = self.lanes.get(&lane).map(|open| open.track.priority());
                if let Some(priority) = priority.or((lane == 0).then_some(Priority::Normal)) {
                    let expired = Outgoing::new("").age(age).lifetime(Duration::ZERO);
                    self.set(OnLane { lane, priority }, key.into(), expired)?;
                }
            }
            Entry::Event { data, on } => {
                let data = data.as_ref();
                self.send(*on, (Queued::Event, self.outgoing(data, None, age), data.len()))?;
            }
            Entry::Lossy { data, lifetime_ms, on } => {
                let data = data.as_ref();
                self.send(
                    *on,
                    (Queued::Lossy, self.outgoing(data, *lifetime_ms, age), data.len()),
                )?;
            }
            Entry::LaneClosed { on } => {
                open(&mut self.lanes, &mut self.outlet, *on)?;
                self.lanes.remove(&on.lane).map(|lane| lane.track.close()).transpose()?;
            }
            Entry::Synced => {
                self.is_snapshot_set = false;
                self.outlet.mark_synced()?;
            }
            Entry::Reset { .. } => {
                for OpenLane { track, keys } in self.lanes.values_mut() {
                    keys.drain().try_for_each(|key| track.remove(&key))?;
                }
            }
            _ => self.streams.play(moment, &mut self.outlet, self.pace)?,
        }
        Ok(())
    }

    fn attend(&mut self) -> Result<bool> {
        Ok(self.outlet.attend())
    }
}

/// After a reset, a lane's number may come back with another priority.
fn open<'a>(
    lanes: &'a mut HashMap<u32, OpenLane>,
    outlet: &mut Outlet,
    on: OnLane,
) -> Result<&'a mut OpenLane> {
    if let Occupied(lane) = lanes.entry(on.lane)
        && lane.get().track.priority() != on.priority
    {
        lane.remove().track.close()?;
    }
    Ok(match lanes.entry(on.lane) {
        Occupied(lane) => lane.into_mut(),
        Vacant(place) => {
            place.insert(OpenLane { track: outlet.open_lane(on)?, keys: HashSet::new() })
        }
    })
}

/// Whether it begins with state and a `synced`, with nothing between that depends on their order.
fn has_snapshot(file: &Path) -> Result<bool> {
    let mut recording = Reader::open(file)?;
    while let Some(moment) = recording.next()?.filter(|moment| moment.at < SNAPSHOT_TIME) {
        match moment.entry {
            Entry::Synced => return Ok(true),
            Entry::State { .. } | Entry::Stale { .. } | Entry::Lossy { .. } => {}
            Entry::StreamOpened { .. } | Entry::Frame { .. } | Entry::Gap { .. } => {}
            _ => break,
        }
    }
    Ok(false)
}
