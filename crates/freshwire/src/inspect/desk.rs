//! The ends that one driver serves, and its answers about them.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use super::listing::Entry;
use super::reading::Reading;
use super::{format, meter};
use crate::fork::PerProcess;
use crate::sync::Mutex;
use crate::{Driver, local};

/// An answer is this short, so that it fits one message and the driver soon goes on. Each local
/// queue and each writer costs a heavy barrier, and waits for a send that is under way.
const PAGE_ENDS: usize = 64;
const PAGE_BYTES: usize = 32 << 10;
const MAX_PROGRAM_CHARS: usize = 64;

static DESKS: PerProcess<Mutex<Vec<Weak<Desk>>>> = PerProcess::new(Mutex::default);

type Entries = Mutex<BTreeMap<u64, Arc<Entry>>>;

/// It lasts as long as it has an entry, so a program with no end open holds no socket.
pub(super) struct Desk {
    driver: Driver,
    entries: Arc<Entries>,
    _door: Option<local::Door>,
}

impl Desk {
    pub(super) fn of(driver: &Driver) -> Arc<Self> {
        let mut desks = DESKS.lock();
        // Dropping another driver's last desk may drop that driver, so it waits for the unlocking.
        let open: Vec<_> = desks.iter().filter_map(Weak::upgrade).collect();
        let desk = open.iter().find(|desk| desk.driver == *driver).cloned().unwrap_or_else(|| {
            let desk = Arc::new(Self::open(driver));
            desks.retain(|desk| desk.strong_count() > 0);
            desks.push(Arc::downgrade(&desk));
            desk
        });
        drop(desks);
        desk
    }

    fn open(driver: &Driver) -> Self {
        let entries = Arc::<Entries>::default();
        let shown = Arc::clone(&entries);
        let door = local::Door::open(driver, move |request| answer(&shown, request))
            .inspect_err(|error| tracing::debug!(%error, "`freshwire top` will not see this"));
        Self { driver: driver.clone(), entries, _door: door.ok() }
    }

    pub(super) fn add(&self, entry: Arc<Entry>) {
        self.entries.lock().insert(entry.id, entry);
    }

    pub(super) fn remove(&self, id: u64) {
        self.entries.lock().remove(&id);
    }
}

/// Every end of this process.
pub(super) fn read_all() -> Vec<Reading> {
    let (watched_since, program) = (meter::watch(), program());
    let desks: Vec<_> = DESKS.lock().iter().filter_map(Weak::upgrade).collect();
    let entries = desks.iter().flat_map(|desk| entries_after(&desk.entries, 0, usize::MAX));
    entries.filter_map(|entry| entry.read(watched_since, &program)).collect()
}

fn entries_after(entries: &Entries, id: u64, most: usize) -> Vec<Arc<Entry>> {
    let later = (Bound::Excluded(id), Bound::Unbounded);
    entries.lock().range(later).map(|(_, entry)| Arc::clone(entry)).take(most).collect()
}

fn answer(entries: &Entries, request: &str) -> Option<String> {
    let mut last = format::parse_request(request)?;
    let (watched_since, program, mut page) = (meter::watch(), program(), format::heading());
    for (count, entry) in entries_after(entries, last, PAGE_ENDS + 1).iter().enumerate() {
        if count == PAGE_ENDS || page.len() >= PAGE_BYTES {
            return Some(page + &format::more_line(last));
        }
        page.extend(entry.read(watched_since, &program).as_ref().map(format::end_line));
        last = entry.id;
    }
    Some(page)
}

/// The file's name alone, as the arguments may hold a ticket.
fn program() -> String {
    let path = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    path.file_name().unwrap_or_default().to_string_lossy().chars().take(MAX_PROGRAM_CHARS).collect()
}
