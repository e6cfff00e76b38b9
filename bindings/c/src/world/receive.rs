//! The receiving side of a member, which keeps what it has lent to the caller.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use freshwire::{Driver, Membership, Waitable};
use freshwire_world as world;

use super::member::Member;
use super::shelf::Shelf;
use super::update::Update;
use crate::boundary::*;
use crate::inbox::Loan;
use crate::status::{Status, TIMED_OUT};

pub(crate) struct Updates {
    member: Arc<world::Member>,
    driver: Option<Driver>,
    membership: Option<Membership>,
    shelf: Shelf,
    loans: Vec<Loan>,
}

impl Object for Updates {
    const TYPES: &[Type] = &[Type::Member];
    const SIDE: Side = Side::Receiving;
}

impl Waitable for Updates {
    fn set_membership(&mut self, membership: Option<Membership>) {
        self.membership = membership.map(|it| self.driver.iter().fold(it, Membership::with_driver));
    }
}

type Taken = std::result::Result<Option<world::Update>, world::Error>;

impl Updates {
    pub(super) fn new(member: Arc<world::Member>, driver: Option<Driver>) -> Self {
        Self { member, driver, membership: None, shelf: Shelf::default(), loans: Vec::new() }
    }

    fn take(&self, turn: Duration) -> Taken {
        if !turn.is_zero() {
            return self.member.recv_timeout(turn);
        }
        let watch = |waker: &Waker| match self.member.poll_recv(&mut Context::from_waker(waker)) {
            Poll::Ready(found) => Some(found),
            Poll::Pending => None,
        };
        let found = self.member.try_recv().transpose();
        found.or_else(|| self.membership.as_ref()?.look(watch)).transpose()
    }

    fn fill(&mut self, out: &Records<Update>, capacity: usize, turn: Duration) -> Result<usize> {
        self.shelf.clear();
        self.loans.clear();
        let mut next = self.take(turn).map_err(|ending| Error::from(ending).for_good())?;
        let mut count = 0;
        while let Some(update) = next.take() {
            out.put_at(count, Update::of(update, &mut self.shelf, &mut self.loans)?);
            count += 1;
            if count < capacity {
                // A member that has ended says so again at the next call.
                next = self.take(Duration::ZERO).unwrap_or(None);
            }
        }
        Ok(count)
    }
}

/// Waits for the next update. It fails once the member has ended: with FRESHWIRE_CLOSED after
/// freshwire_close, or with the reason why it was dismissed or cannot come back. After
/// freshwire_member_start, no answer in time is FRESHWIRE_NOT_FOUND.
/// Threads: any, on the receiving side. A receive on any thread ends the last one's loans.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_member_recv(
    member: *mut Member,
    update: *mut Update,
    timeout_ns: i64,
) -> Status {
    entry(|| receive(member, &Records::one(update, "update")?, 1, timeout_ns).map(drop))
}

/// Like freshwire_member_recv, and adds the updates behind the first, up to `capacity` in all.
/// Look-ups then show the end of the batch, so apply it in order to see what an event pins.
/// Threads: any, on the receiving side. A receive on any thread ends the last one's loans.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_member_recv_batch(
    member: *mut Member,
    updates: *mut Update,
    capacity: usize,
    count: *mut usize,
    timeout_ns: i64,
) -> Status {
    entry(|| {
        let count = Out::new(count, "count")?;
        count.put(0);
        let out = Records::many(updates, capacity, "updates")?;
        if capacity == 0 {
            return Err(bad_argument("`capacity` is 0; give room for an update or more"));
        }
        count.put(receive(member, &out, capacity, timeout_ns)?);
        Ok(())
    })
}

fn receive(
    member: *mut Member,
    out: &Records<Update>,
    capacity: usize,
    timeout_ns: i64,
) -> Result<usize> {
    let count = wait(timeout_ns, LONG_TURN, |turn, _| {
        let count = Id::of(member).lock::<Updates>()?.fill(out, capacity, turn)?;
        Ok((count > 0).then_some(count))
    });
    count?.ok_or_else(|| note(TIMED_OUT, "no update came in time"))
}
