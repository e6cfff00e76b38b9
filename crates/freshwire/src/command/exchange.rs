//! Sorts a channel's incoming notes to the calls and commands that they are about.
//!
//! It has no thread. Whoever has an interest in a note takes all that have arrived.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};
use std::task::{Wake, Waker};

use foldhash::HashMap;
use freshwire_proto::{CloseReason, Payload};

use super::note::{self, Verb};
use crate::link::{Link, Status, Topic};
use crate::sync::{Mutex, ReentrantLock};

pub(crate) struct Exchange {
    link: Arc<dyn Link>,
    /// Held from taking a note until it is filed, so that nobody finds it in neither place.
    /// Re-entrant, because the link may wake `clerk` from within `take_note`.
    sorting: ReentrantLock,
    /// Never held across a call to the link or to a waker.
    desk: Mutex<Desk>,
    /// The one waker that the link holds for all async calls, so that a reply wakes only its own.
    clerk: Waker,
}

#[derive(Default)]
struct Desk {
    /// The most calls that may be unanswered.
    limit: usize,
    last_id: u64,
    /// Our calls that have no answer yet, with the waker of each that is awaited.
    unanswered: HashMap<u64, Option<Waker>>,
    answered: HashMap<u64, (Verb, Payload)>,
    /// The peer's commands that the application holds, and whether each was cancelled.
    running: HashMap<u64, bool>,
    /// Cancellations that overtook their command, or crossed its answer. The oldest are forgotten.
    cancelled: BTreeSet<u64>,
}

impl Exchange {
    pub(crate) fn new(link: Arc<dyn Link>) -> Arc<Self> {
        Arc::new_cyclic(|exchange| Self {
            desk: Mutex::new(Desk { limit: link.limits().events, ..Desk::default() }),
            link,
            sorting: ReentrantLock::default(),
            clerk: Arc::new(Clerk(exchange.clone())).into(),
        })
    }

    /// The id for a new call, unless too many are open.
    pub(super) fn open_call(&self) -> Option<u64> {
        self.sort();
        let mut desk = self.desk.lock();
        if desk.unanswered.len() >= desk.limit {
            return None;
        }
        desk.last_id += 1;
        let id = desk.last_id;
        desk.unanswered.insert(id, None);
        Some(id)
    }

    /// Takes a call's answer, which ends the call.
    pub(super) fn take_answer(&self, id: u64) -> Option<(Verb, Payload)> {
        self.sort();
        self.desk.lock().answered.remove(&id)
    }

    /// Ends a call, and returns its answer if that has been filed. A later one is ignored.
    pub(super) fn end_call(&self, id: u64) -> Option<(Verb, Payload)> {
        let mut desk = self.desk.lock();
        let (waker, answer) = (desk.unanswered.remove(&id), desk.answered.remove(&id));
        drop((desk, waker));
        answer
    }

    /// Wakes `waker` when the call is answered or the channel closes. The caller looks afterwards.
    pub(super) fn watch_call(&self, id: u64, waker: &Waker) {
        let mut waker = Some(waker.clone());
        if let Some(slot) = self.desk.lock().unanswered.get_mut(&id) {
            std::mem::swap(slot, &mut waker);
        }
        self.link.watch(Topic::Note, &self.clerk);
    }

    /// Registers a command of the peer's, unless the peer has cancelled it already.
    pub(super) fn begin_command(&self, id: u64) -> bool {
        self.sort();
        let mut desk = self.desk.lock();
        let wanted = !desk.cancelled.remove(&id);
        if wanted {
            desk.running.insert(id, false);
        }
        wanted
    }

    pub(super) fn is_cancelled(&self, id: u64) -> bool {
        self.sort();
        self.desk.lock().running.get(&id) == Some(&true)
    }

    pub(super) fn end_command(&self, id: u64) {
        self.desk.lock().running.remove(&id);
    }

    /// Sends a note with no body if there is room. The command's deadline covers one that is not
    /// sent.
    pub(super) fn tell(&self, verb: Verb, id: u64) {
        let _ = self.link.send_note(note::encode(verb, id, &[]));
    }

    /// Files every note that has arrived.
    pub(super) fn sort(&self) {
        let mut wakers = Vec::new();
        let sorting = self.sorting.lock();
        // No more can have waited, and a peer that keeps sending must not keep this thread.
        let most = self.link.limits().events;
        for note in std::iter::from_fn(|| self.link.take_note()).take(most) {
            match note::decode(&note) {
                Some((Some(verb), id)) => wakers.extend(self.desk.lock().file(verb, id, note)),
                Some((None, _)) => {}
                None => self.link.abort(CloseReason::Protocol("a note is cut short".into())),
            }
        }
        drop(sorting);
        wakers.into_iter().for_each(Waker::wake);
    }

    /// Serves the async calls, and keeps watching for as long as any is left.
    fn serve_tasks(&self) {
        if !self.desk.lock().unanswered.values().any(Option::is_some) {
            return;
        }
        if !self.is_closed() {
            self.link.watch(Topic::Note, &self.clerk);
        }
        self.sort();
        if self.is_closed() {
            let wakers: Vec<_> =
                self.desk.lock().unanswered.values_mut().filter_map(Option::take).collect();
            wakers.into_iter().for_each(Waker::wake);
        }
    }

    fn is_closed(&self) -> bool {
        matches!(self.link.status(), Status::Closed(_))
    }
}

impl Desk {
    /// Returns the waker of a task that awaits this note.
    fn file(&mut self, verb: Verb, id: u64, note: Payload) -> Option<Waker> {
        if verb != Verb::Cancel {
            let waker = self.unanswered.remove(&id)?;
            self.answered.insert(id, (verb, note));
            return waker;
        }
        if let Some(cancelled) = self.running.get_mut(&id) {
            *cancelled = true;
        } else if self.cancelled.insert(id) && self.cancelled.len() > self.limit {
            self.cancelled.pop_first();
        }
        None
    }
}

struct Clerk(Weak<Exchange>);

impl Wake for Clerk {
    fn wake(self: Arc<Self>) {
        if let Some(exchange) = self.0.upgrade() {
            exchange.serve_tasks();
        }
    }
}
