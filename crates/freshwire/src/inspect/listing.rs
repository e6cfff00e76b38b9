//! An end's place among those that can be inspected.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use freshwire_proto::{MAX_NAME_BYTES, Time};

use super::desk::Desk;
use super::meter::{self, Meter};
use super::reading::Reading;
use super::{Figures, Role};
use crate::fork::ProcessBound;
use crate::sync::Mutex;
use crate::{Driver, clock};

/// What an end is, and what it is called.
pub(crate) struct Label {
    pub(crate) role: Role,
    /// That of its service.
    pub(crate) name: Option<Arc<str>>,
    pub(crate) stream: Option<Box<str>>,
}

/// Shows an end in snapshots until it is dropped. The default shows nothing.
#[derive(Default)]
pub(crate) struct Listing(Option<ProcessBound<Place>>);

struct Place {
    desk: Arc<Desk>,
    entry: Arc<Entry>,
}

pub(super) struct Entry {
    pub(super) id: u64,
    opened_at: Time,
    label: Label,
    peer: Mutex<Option<String>>,
    gauge: Box<dyn Fn() -> Option<Figures> + Send + Sync>,
    /// Made by the first snapshot, so that an end that nobody watches has none.
    meter: OnceLock<Box<Meter>>,
}

impl Listing {
    /// `gauge` is called with no lock held, mostly on the driver. It must not keep the end alive.
    pub(crate) fn new(
        driver: &Driver,
        label: Label,
        gauge: impl Fn() -> Option<Figures> + Send + Sync + 'static,
    ) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        if driver.is_inherited() || driver.is_virtual() {
            return Self::default();
        }
        let (id, opened_at) = (NEXT_ID.fetch_add(1, Relaxed), clock::now());
        let (gauge, peer, meter) = (Box::new(gauge), Mutex::default(), OnceLock::new());
        let entry = Arc::new(Entry { id, opened_at, label, peer, gauge, meter });
        let desk = Desk::of(driver);
        desk.add(Arc::clone(&entry));
        Self(Some(ProcessBound::new(Place { desk, entry })))
    }

    pub(super) fn name_peer(&self, name: &str) {
        if let Some(place) = self.0.as_ref().filter(|place| !place.is_inherited()) {
            *place.entry.peer.lock() = Some(name.chars().take(MAX_NAME_BYTES).collect());
        }
    }

    /// Counts a message or frame that is handed over. Call it while [watched](super::is_watched).
    #[inline]
    pub(crate) fn count(&self, born: Time, bytes: usize, replaced: u64) {
        let Some(place) = &self.0 else { return };
        match place.entry.meter.get() {
            Some(meter) => meter.count(born, bytes, replaced),
            None => meter::end_watch_if_over(clock::now()),
        }
    }

    /// Counts frames that became a gap.
    pub(crate) fn count_missed(&self, frames: u64) {
        if let Some(meter) = self.0.as_ref().and_then(|place| place.entry.meter.get()) {
            meter.count_missed(frames);
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.desk.remove(self.entry.id);
    }
}

impl Entry {
    /// `None` if the end has gone.
    pub(super) fn read(&self, watched_since: Time, program: &str) -> Option<Reading> {
        let (role, mut figures) = (self.label.role, (self.gauge)()?);
        let ages = match role {
            Role::Connected | Role::Accepted | Role::Reader => {
                self.meter.get_or_init(Meter::new).look(&mut figures)
            }
            Role::Listener | Role::Publisher | Role::Writer => Vec::new(),
        };
        figures.gaps = figures.gaps.filter(|_| self.label.stream.is_some());
        let nanos = |time: Time| time.as_nanos().try_into().unwrap_or(0);
        Some(Reading {
            pid: std::process::id(),
            program: Some(program.into()),
            id: self.id,
            opened_at: nanos(self.opened_at),
            read_at: nanos(clock::now()),
            watched_since: nanos(watched_since),
            role,
            name: self.label.name.as_deref().map(Into::into),
            stream: self.label.stream.as_deref().map(Into::into),
            peer: self.peer.lock().clone(),
            figures,
            ages,
        })
    }
}
