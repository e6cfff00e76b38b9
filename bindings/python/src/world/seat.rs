//! What a member's handle holds, and those of its calls that can wait.

use std::sync::Arc;
use std::time::{Duration, Instant};

use freshwire::{Membership, Waitable};
use freshwire_world::{Error, Member, Update};
use pyo3::prelude::*;

use crate::error::{OrRaise, Raise, TimeoutError};
use crate::handle::Handle;
use crate::operation::{Operation, Outcome, Turn, Wait, on_thread, take_batch};

pub(crate) struct Seat {
    /// A close runs on a thread, which shares it.
    pub(super) member: Arc<Member>,
    membership: Option<Membership>,
}

impl Seat {
    pub(super) fn new(member: Member) -> Handle<Self> {
        let seat = Self { member: member.into(), membership: None };
        Handle::new(seat, "the member has left the world; join again")
    }

    fn recv(&self, turn: Turn) -> Result<Option<Update>, Error> {
        let watch = |turn: Turn| turn.poll(self.member.recv_async());
        match (turn, &self.membership) {
            (Turn::Try, None) => self.member.try_recv(),
            (Turn::Try, Some(membership)) => (self.member.try_recv().transpose())
                .or_else(|| membership.look(|waker| watch(Turn::Watch(waker))))
                .transpose(),
            _ => watch(turn).transpose(),
        }
    }
}

impl Waitable for Seat {
    fn set_membership(&mut self, membership: Option<Membership>) {
        self.membership = membership;
    }
}

fn no_update() -> PyErr {
    TimeoutError::new_err("no update came within the timeout")
}

impl Handle<Seat> {
    pub(super) fn update(&self) -> impl Wait {
        Operation::new(self, |seat, turn| seat.recv(turn).or_raise()).late(no_update)
    }

    pub(super) fn batch(&self, max: usize, may_be_empty: bool) -> impl Wait {
        let attempt = move |seat: &mut Seat, turn: Turn| {
            take_batch(max, may_be_empty, turn, |turn| seat.recv(turn))
        };
        Operation::new(self, attempt).late(no_update)
    }

    /// Repeats `send`, which is told how long it has waited, until there is room.
    pub(super) fn push<R: Outcome>(
        &self,
        send: impl Fn(&Member, Duration) -> Result<R, Error> + Send + 'static,
    ) -> impl Wait {
        let mut first_refused: Option<Instant> = None;
        Operation::new(self, move |seat, _| {
            match send(&seat.member, first_refused.map_or(Duration::ZERO, |at| at.elapsed())) {
                Err(Error::Full) => {
                    first_refused.get_or_insert_with(Instant::now);
                    Ok(None)
                }
                outcome => outcome.map(Some).or_raise(),
            }
        })
        .late(|| Error::Full.raise())
        .rechecks()
    }

    /// An ending that the member has had already is not raised again.
    pub(super) fn closing(&self, py: Python<'_>, timeout: Duration) -> PyResult<impl Wait> {
        self.shared()?;
        let member = self.with(py, |seat| Ok(seat.member.clone())).ok();
        Ok(on_thread(move || match member.map(|member| member.close(timeout)) {
            Some(Err(error @ (Error::Disconnected | Error::TimedOut))) => Err(error.raise()),
            _ => Ok(()),
        }))
    }
}
