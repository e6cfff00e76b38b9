//! Which of a set's members are ready, and who waits to hear of it.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::task::Waker;

use crate::Driver;
use crate::sync::Mutex;
use crate::waiting::Waiters;

#[derive(Default)]
pub(super) struct Board {
    pub(super) state: Mutex<State>,
    /// Raised while there is anything to report, once somebody has asked for it.
    #[cfg(unix)]
    pub(super) signal: std::sync::OnceLock<super::descriptor::Signal>,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) next_id: u64,
    pub(super) tokens: BTreeMap<u64, usize>,
    ready: BTreeSet<u64>,
    /// The tokens of the wakers that were woken since the last report.
    pub(super) woken: BTreeSet<usize>,
    /// The members' threadless drivers, each with the number of members that it serves.
    pub(super) drivers: Vec<(Driver, usize)>,
    waiters: Waiters,
}

impl State {
    pub(super) fn has_news(&self) -> bool {
        !self.ready.is_empty() || !self.woken.is_empty()
    }

    pub(super) fn has_news_or_watch(&mut self, waker: &Waker) -> bool {
        if !self.has_news() {
            self.waiters.add(waker);
        }
        self.has_news()
    }

    pub(super) fn ready_tokens(&self) -> Vec<usize> {
        self.ready.iter().map(|id| self.tokens[id]).collect()
    }

    pub(super) fn count_driver(&mut self, driver: &Driver, change: isize) {
        match self.drivers.iter_mut().find(|(known, _)| known == driver) {
            Some((_, members)) => *members = members.saturating_add_signed(change),
            None if change > 0 && driver.is_threadless() && !driver.is_inherited() => {
                self.drivers.push((driver.clone(), 1))
            }
            None => {}
        }
        // The last driver stays, as a channel that has just left may still be closing on it.
        if self.drivers.len() > 1 {
            self.drivers.retain(|&(_, members)| members > 0);
        }
    }
}

impl Board {
    pub(super) fn mark_ready(&self, id: u64) {
        self.announce(|state| state.tokens.contains_key(&id) && state.ready.insert(id));
    }

    /// `add` returns whether it has added something to report.
    pub(super) fn announce(&self, add: impl FnOnce(&mut State) -> bool) {
        let mut state = self.state.lock();
        let had_news = state.has_news();
        if !add(&mut state) {
            return;
        }
        if !had_news {
            self.show(true);
        }
        let waiters = mem::take(&mut state.waiters);
        drop(state);
        waiters.wake();
    }

    /// The tokens of the members that are ready, and of the wakers, which are then spent.
    pub(super) fn report(&self, state: &mut State) -> Vec<usize> {
        let mut tokens = state.ready_tokens();
        if !state.woken.is_empty() {
            let mut woken = mem::take(&mut state.woken);
            tokens.iter().for_each(|token| _ = woken.remove(token));
            tokens.extend(woken);
            self.lower_if_quiet(state);
        }
        tokens
    }

    pub(super) fn mark_drained(&self, state: &mut State, id: u64) {
        if state.ready.remove(&id) {
            self.lower_if_quiet(state);
        }
    }

    fn lower_if_quiet(&self, state: &State) {
        if !state.has_news() {
            self.show(false);
        }
    }

    /// Tells another event loop that news has come or gone.
    fn show(&self, _has_news: bool) {
        #[cfg(unix)]
        self.signal.get().inspect(|signal| signal.set(_has_news));
    }
}
