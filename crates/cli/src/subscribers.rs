//! How `publish` and `replay` look after a publisher's subscribers.

use std::collections::HashMap;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use freshwire::{Activity, Message, Publisher, SubscriberId};
use parking_lot::Mutex;

/// Between looks at a subscriber that is behind.
pub(crate) const PAUSE: Duration = Duration::from_millis(1);
/// By default, a flood of events waits for a subscriber that is less than this far behind.
pub(crate) const LONGEST_LEAD: Duration = Duration::from_millis(500);
/// A flood is checked this many times in a subscriber's window of events.
const CHECKS_PER_WINDOW: usize = 4;
/// At the end, a subscriber that has been unreachable for this long is not waited for.
const PATIENCE: Duration = Duration::from_secs(3);

/// Knows which subscribers are unreachable, and since when.
#[derive(Default)]
pub(crate) struct Roll(Mutex<HashMap<SubscriberId, Instant>>);

impl Roll {
    /// Tells of subscribers that come, go and fall silent.
    pub(crate) fn note(&self, publisher: &Publisher, activity: &Activity) {
        match activity {
            Activity::Joined(id) => match publisher.path(*id) {
                Some(path) => status!("subscriber {id} joined over the {path} path"),
                None => status!("subscriber {id} joined"),
            },
            Activity::Left(id, closed) => {
                self.0.lock().remove(id);
                match closed.is_clean() {
                    true => status!("subscriber {id} left"),
                    false => status!("subscriber {id} left: {}", closed.reason()),
                }
            }
            Activity::Message(id, Message::Unreachable) => {
                self.0.lock().insert(*id, Instant::now());
                status!("subscriber {id} is unreachable");
            }
            Activity::Message(id, Message::Reachable) => {
                self.0.lock().remove(id);
                status!("subscriber {id} is reachable again");
            }
            _ => {}
        }
    }

    /// Closes every subscriber, and calls `attend` while that takes. With no `timeout` it waits for
    /// all that answer, so that one stopped viewer does not hold it for a minute.
    pub(crate) fn close(
        &self,
        publisher: &Publisher,
        timeout: Option<Duration>,
        mut attend: impl FnMut() -> Result<()>,
    ) -> Result<()> {
        const DOUBT: &str = "a subscriber may not have everything";
        let mut has_given_up = false;
        let closed = loop {
            match publisher.try_close(timeout.unwrap_or(Duration::MAX)) {
                Ok(false) => {}
                closed => break closed,
            }
            let is_lost =
                |_: &_, since: &mut Instant| timeout.is_none() && since.elapsed() > PATIENCE;
            let lost: Vec<_> = self.0.lock().extract_if(is_lost).collect();
            for (id, _) in lost {
                publisher.abort_subscriber(id, "the publisher has ended, and had no answer");
                has_given_up = true;
            }
            attend()?;
            thread::sleep(PAUSE);
        };
        ensure!(!has_given_up, "{DOUBT}, as it is unreachable; --flush-timeout waits longer");
        closed.map(drop).context(DOUBT)
    }
}

/// A file of events can be read faster than any subscriber takes them, which would close them all.
/// So the sender waits for those that keep up, and leaves the others behind.
pub(crate) struct Flood {
    longest_lead: Duration,
    /// What has been sent since the last check, and when that was.
    events: usize,
    bytes: usize,
    checked: Instant,
}

impl Flood {
    pub(crate) fn new(longest_lead: Duration) -> Self {
        Self { longest_lead, events: 0, bytes: 0, checked: Instant::now() }
    }

    /// Counts a value, which the next event may pin.
    pub(crate) fn count_state(&mut self, bytes: usize) {
        self.bytes += bytes;
    }

    /// Counts an event or a lossy unit.
    pub(crate) fn count_event(&mut self, bytes: usize) {
        (self.events, self.bytes) = (self.events + 1, self.bytes + bytes);
    }

    /// Whether the next event should wait. Ask again after a [`PAUSE`].
    pub(crate) fn is_ahead(&mut self, publisher: &Publisher) -> bool {
        let limits = publisher.limits();
        if self.events * CHECKS_PER_WINDOW < limits.max_events
            && self.bytes * CHECKS_PER_WINDOW < limits.max_event_bytes
        {
            return false;
        }
        let is_catching_up = |id| {
            let lanes = publisher.stats(id).into_iter().flat_map(|stats| stats.lanes);
            let backlog = lanes.map(|lane| lane.backlog).max().unwrap_or_default();
            (self.checked.elapsed()..self.longest_lead).contains(&backlog)
        };
        let is_ahead = publisher.subscribers().into_iter().any(is_catching_up);
        if !is_ahead {
            *self = Self::new(self.longest_lead);
        }
        is_ahead
    }
}
