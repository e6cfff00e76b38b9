//! What all the handles of one channel share, and how they wait on it.

use std::future::poll_fn;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::task::Poll;
use std::time::Duration;

use freshwire_proto::{Closed, Interest, SendError, Time};

use crate::command::Exchange;
use crate::fork::{Guarded, ProcessBound};
use crate::inspect::{Figures, Label, Listing, Role};
use crate::link::{Link, Status, Topic};
use crate::listener::Seat;
use crate::stream::Streams;
use crate::sync::Mutex;
use crate::waiting::Alarm;
use crate::{Path, clock};

/// How long a dropped channel goes on delivering what it had accepted.
pub(crate) const LINGER: Duration = Duration::from_secs(5);
/// How often a wait looks at a condition that no path announces.
const RECHECK: Duration = Duration::from_millis(2);

/// Dropping the last handle drops this, which closes the channel in the background.
pub(crate) struct Shared {
    pub(crate) link: ProcessBound<Arc<dyn Link>>,
    pub(crate) exchange: ProcessBound<Arc<Exchange>>,
    pub(crate) streams: ProcessBound<Arc<Streams>>,
    /// What the peer wants, if this side is a publisher.
    pub(crate) interest: Interest,
    /// Whether the end of a snapshot has been marked.
    pub(crate) is_marked: AtomicBool,
    /// That of its service, for inspection.
    pub(crate) name: OnceLock<Arc<str>>,
    pub(crate) listing: OnceLock<Listing>,
    first_path: Path,
    threadless: bool,
    close_by: OnceLock<Time>,
    seat: Mutex<Option<Seat>>,
}

/// What to wait for, and for how long.
#[derive(Clone, Copy)]
pub(crate) struct Wait {
    pub(crate) topic: Topic,
    pub(crate) deadline: Time,
    /// The condition can also come true with no change to the topic.
    pub(crate) recheck: bool,
}

impl Wait {
    pub(crate) fn on(topic: Topic, deadline: Time) -> Self {
        Self { topic, deadline, recheck: false }
    }

    fn next_look(self) -> Time {
        if self.recheck { self.deadline.min(clock::now() + RECHECK) } else { self.deadline }
    }

    fn is_over(self) -> bool {
        self.deadline != Time::NEVER && clock::now() >= self.deadline
    }
}

impl Shared {
    pub(crate) fn new(link: Arc<dyn Link>, interest: Interest, seat: Option<Seat>) -> Arc<Self> {
        Arc::new(Self {
            exchange: ProcessBound::new(Exchange::new(link.clone())),
            streams: ProcessBound::new(Arc::clone(link.streams())),
            first_path: link.path(),
            threadless: link.driver().is_threadless(),
            close_by: OnceLock::new(),
            link: ProcessBound::new(link),
            interest,
            is_marked: AtomicBool::new(false),
            name: OnceLock::new(),
            listing: OnceLock::new(),
            seat: Mutex::new(seat),
        })
    }

    /// Shows the channel in snapshots from now on.
    pub(crate) fn list(&self, role: Role, name: Option<Arc<str>>) {
        if let Some(name) = &name {
            // Streams belong to the connections of a redialling channel, and take the name there.
            for shared in [Some(self), self.link.connection().as_deref()].into_iter().flatten() {
                shared.name.get_or_init(|| Arc::clone(name));
            }
        }
        let link = Arc::downgrade(&self.link);
        let gauge = move || {
            let link = link.upgrade()?;
            let status = link.status();
            Some(Figures {
                path: Some(link.path()),
                is_unreachable: status == Status::Unreachable,
                is_closed: matches!(status, Status::Closed(_)),
                ..link.figures()
            })
        };
        let label = Label { role, name, stream: None };
        self.listing.get_or_init(|| Listing::new(self.link.driver(), label, gauge));
    }

    /// Fails in the child of a fork, which must touch no other part of the channel.
    #[inline(always)]
    pub(crate) fn check_process(&self) -> Result<(), Closed> {
        self.link.guard().check()
    }

    pub(crate) fn path(&self) -> Path {
        if self.link.is_inherited() { self.first_path } else { self.link.path() }
    }

    /// [`Link::flushed`], also for a wait that a fork has interrupted.
    pub(crate) fn flushed(&self) -> Result<bool, Closed> {
        self.check_process()?;
        self.link.flushed()
    }

    /// Frees its place at the listener before the last handle is dropped.
    pub(crate) fn give_up_seat(&self) {
        self.seat.lock().take();
    }

    pub(crate) fn closed(&self) -> Option<Closed> {
        if let Err(forked) = self.check_process() {
            return Some(forked);
        }
        match self.link.status() {
            Status::Closed(closed) => Some(closed),
            Status::Reachable | Status::Unreachable => None,
        }
    }

    /// The refusal for a limit that is kept above the paths.
    #[cold]
    pub(crate) fn no_room(&self) -> SendError {
        self.closed().map_or(SendError::Full, SendError::Closed)
    }

    /// Only the first call counts. Returns the earlier of its deadline and this one.
    pub(crate) fn begin_close(&self, deadline: Time) -> Time {
        if self.close_by.set(deadline).is_ok() {
            self.link.close(deadline);
        }
        self.close_by.get().map_or(deadline, |&first| first.min(deadline))
    }

    /// Lets a driver that has no thread catch up, and returns whether there is one.
    #[inline]
    pub(crate) fn catch_up(&self) -> bool {
        if self.threadless {
            self.link.driver().poll();
        }
        self.threadless
    }

    /// The try form of an operation: `attempt`, and once more if the driver was behind.
    pub(crate) fn try_now<T>(&self, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
        attempt().or_else(|| self.catch_up().then(attempt).flatten())
    }

    /// The blocking form: repeats `attempt` until it gives something, or the wait is over.
    #[inline]
    pub(crate) fn block<T>(&self, wait: Wait, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
        let mut outcome = None;
        loop {
            self.link.wait(wait.topic, wait.next_look(), &mut || {
                if outcome.is_none() {
                    outcome = attempt();
                }
                outcome.is_some()
            });
            if outcome.is_some() {
                return outcome;
            }
            if wait.is_over() {
                return self.try_now(attempt);
            }
        }
    }

    /// The async form. Dropping it between attempts changes nothing. A fork can come between them
    /// too, so `attempt` must give something in a child.
    pub(crate) async fn until<T>(
        &self,
        wait: Wait,
        mut attempt: impl FnMut() -> Option<T>,
    ) -> Option<T> {
        let mut alarm = Alarm::default();
        poll_fn(|context| {
            let outcome = self.try_now(&mut attempt).or_else(|| {
                self.link.watch(wait.topic, context.waker());
                attempt()
            });
            if outcome.is_some() || wait.is_over() {
                return Poll::Ready(outcome);
            }
            alarm.set(self.link.driver(), wait.next_look(), context.waker());
            Poll::Pending
        })
        .await
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if !self.link.is_inherited() {
            self.begin_close(clock::now() + LINGER);
        }
    }
}
