//! How something joins a wait set, and keeps it informed.

use std::fmt;
use std::sync::{Arc, Weak};
use std::task::{Wake, Waker};

use super::Board;
use crate::Driver;
use crate::fork::ProcessBound;

/// What a [`WaitSet`](crate::WaitSet) can wait on: a [`Channel`](crate::Channel),
/// [`Receiver`](crate::Receiver), [`Mirror`](crate::Mirror), [`Listener`](crate::Listener),
/// [`Publisher`](crate::Publisher) or [`Call`](crate::Call), a stream's
/// [`Reader`](crate::stream::Reader) or [`Writer`](crate::stream::Writer), or a world's member.
///
/// A type of your own can join too. If it wraps one of those, it passes the membership on.
/// Otherwise it keeps it, and its try method goes through [`Membership::look`]:
///
/// ```
/// use std::sync::{Arc, Mutex};
/// use std::task::Waker;
/// use freshwire::{Membership, WaitSet, Waitable};
///
/// /// A reading, and whom the sensor's thread wakes after leaving one.
/// type Slot = Arc<Mutex<(Option<f32>, Option<Waker>)>>;
///
/// struct Sensor(Slot, Option<Membership>);
///
/// impl Waitable for Sensor {
///     fn set_membership(&mut self, membership: Option<Membership>) {
///         self.1 = membership;
///     }
/// }
///
/// impl Sensor {
///     fn try_read(&self) -> Option<f32> {
///         let take = |waker: Option<&Waker>| {
///             let mut slot = self.0.lock().unwrap();
///             slot.1 = waker.cloned();
///             slot.0.take()
///         };
///         self.1.as_ref().map_or_else(|| take(None), |it| it.look(|waker| take(Some(waker))))
///     }
/// }
///
/// let (set, slot) = (WaitSet::new(), Slot::default());
/// let mut sensor = Sensor(slot.clone(), None);
/// set.insert(7, &mut sensor);
/// assert_eq!((sensor.try_read(), set.try_wait()), (None, vec![]));
///
/// let (_, waker) = std::mem::replace(&mut *slot.lock().unwrap(), (Some(21.5), None));
/// waker.unwrap().wake();
/// assert_eq!((set.wait(), sensor.try_read()), (vec![7], Some(21.5)));
/// ```
pub trait Waitable {
    /// Keeps `membership`, and drops any earlier one. A set calls it on inserting and removing.
    fn set_membership(&mut self, membership: Option<Membership>);
}

/// The place of a [`Waitable`] in a set, which it leaves when this is dropped. It starts out ready.
pub struct Membership {
    board: ProcessBound<Arc<Board>>,
    id: u64,
    waker: Waker,
    driver: Option<Driver>,
}

impl Membership {
    pub(super) fn new(board: &Arc<Board>, token: usize) -> Self {
        let mut state = board.state.lock();
        let id = state.next_id;
        state.next_id += 1;
        state.tokens.insert(id, token);
        drop(state);
        board.mark_ready(id);
        let waker = Arc::new(Marker { board: Arc::downgrade(board), id }).into();
        Self { board: ProcessBound::new(Arc::clone(board)), id, waker, driver: None }
    }

    /// Makes the set run `driver` while it waits, for a member whose channels that driver serves.
    #[must_use]
    pub fn with_driver(mut self, driver: &Driver) -> Self {
        if !self.board.is_inherited() {
            let earlier = self.driver.replace(driver.clone());
            let mut state = self.board.state.lock();
            state.count_driver(driver, 1);
            earlier.iter().for_each(|earlier| state.count_driver(earlier, -1));
        }
        self
    }

    /// Calls `look`, which arms the waker given and then looks for something. The member stays
    /// ready if that finds something, and is otherwise ready again once the waker is woken.
    pub fn look<T>(&self, look: impl FnOnce(&Waker) -> Option<T>) -> Option<T> {
        if self.board.is_inherited() {
            return look(Waker::noop());
        }
        self.board.mark_drained(&mut self.board.state.lock(), self.id);
        look(&self.waker).inspect(|_| self.board.mark_ready(self.id))
    }
}

impl fmt::Debug for Membership {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Membership").finish_non_exhaustive()
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        if self.board.is_inherited() {
            return;
        }
        let mut state = self.board.state.lock();
        self.board.mark_drained(&mut state, self.id);
        state.tokens.remove(&self.id);
        self.driver.iter().for_each(|driver| state.count_driver(driver, -1));
    }
}

struct Marker {
    board: Weak<Board>,
    id: u64,
}

impl Wake for Marker {
    fn wake(self: Arc<Self>) {
        if let Some(board) = self.board.upgrade() {
            board.mark_ready(self.id);
        }
    }
}
