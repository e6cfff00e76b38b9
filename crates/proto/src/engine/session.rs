//! A channel's life: the hello, the watch on a silent peer, and the ways to end.

use std::time::Duration;

use crate::{CloseReason, Closed, Liveness, Time};

/// A silent peer is asked for a sign of life at least this often, which also keeps a NAT open.
const KEEP_ALIVE: Duration = Duration::from_millis(500);
/// Keep-alives wait for the clock's next multiple of this, so that a process's idle channels
/// share their wake-ups. About 134 ms.
const TICK_NANOS: i64 = 1 << 27;
/// How many time-outs the receiver of a FIN stays to acknowledge it again.
const LINGER_TIMEOUTS: u32 = 3;
/// How long a FIN is repeated. The peer has all the data by then, and may simply have left.
const FIN_TIMEOUTS: u32 = 8;
const LEAST_FIN_PATIENCE: Duration = Duration::from_secs(1);

/// Something that is said until it is acknowledged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Notice {
    Unneeded,
    Due,
    Sent,
}

impl Notice {
    /// Whether it goes in the next packet. It rides in all of them, since a peer that has not
    /// seen the hello answers nothing else.
    pub(super) fn take(&mut self) -> bool {
        let goes = *self != Self::Unneeded;
        if goes {
            *self = Self::Sent;
        }
        goes
    }

    pub(super) fn on_lost(&mut self) {
        if *self == Self::Sent {
            *self = Self::Due;
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    Open,
    /// We have closed, and wait for the peer to have everything.
    Draining {
        deadline: Time,
    },
    /// It has, and is being told that no more will come.
    Finishing {
        deadline: Time,
    },
    /// The peer has closed, and may miss our acknowledgement of that.
    Lingering {
        until: Time,
    },
    Finished,
}

#[derive(Debug)]
pub(super) struct Session {
    liveness: Liveness,
    pub(super) phase: Phase,
    pub(super) hello: Notice,
    pub(super) fin: Notice,
    pub(super) is_established: bool,
    pub(super) is_reachable: bool,
    pub(super) closed: Option<Closed>,
    /// One of the three above has changed.
    pub(super) has_changed: bool,
    /// It asks for a sign of life only after twice the usual silence.
    pub(super) is_patient: bool,
    last_heard: Time,
    last_asked: Time,
}

impl Session {
    pub(super) fn new(now: Time, liveness: Liveness) -> Self {
        Self {
            liveness,
            phase: Phase::Open,
            hello: Notice::Due,
            fin: Notice::Unneeded,
            is_established: false,
            is_reachable: true,
            closed: None,
            has_changed: false,
            is_patient: false,
            last_heard: now,
            last_asked: now,
        }
    }

    pub(super) fn establish(&mut self) {
        (self.is_established, self.has_changed) = (true, true);
    }

    pub(super) fn on_heard(&mut self, now: Time) {
        self.last_heard = now;
        self.has_changed |= !self.is_reachable;
        self.is_reachable = true;
    }

    /// We sent a packet that the peer will answer.
    pub(super) fn on_asked(&mut self, now: Time) {
        self.last_asked = now;
    }

    /// When to ask for a sign of life. A side that needs the answer asks after `sooner`.
    pub(super) fn next_ping(&self, sooner: Option<Duration>) -> Time {
        let interval = KEEP_ALIVE.min(self.liveness.unreachable_after / 4);
        let patience = if self.is_patient { interval } else { Duration::ZERO };
        let mut keep_alive = (self.last_heard + patience).max(self.last_asked) + interval;
        if interval == KEEP_ALIVE {
            keep_alive = Time::from_nanos(keep_alive.as_nanos() | (TICK_NANOS - 1));
        }
        sooner.map_or(keep_alive, |wait| keep_alive.min(self.last_asked + wait))
    }

    pub(super) fn has_notice_due(&self) -> bool {
        self.hello == Notice::Due || self.fin == Notice::Due
    }

    pub(super) fn close(&mut self, deadline: Time) {
        match &mut self.phase {
            Phase::Open => self.phase = Phase::Draining { deadline },
            Phase::Draining { deadline: earlier } | Phase::Finishing { deadline: earlier } => {
                *earlier = deadline.min(*earlier);
            }
            Phase::Lingering { .. } | Phase::Finished => {}
        }
    }

    pub(super) fn on_drained(&mut self, now: Time, timeout: Duration) {
        if let Phase::Draining { deadline } = self.phase {
            let patience = (timeout * FIN_TIMEOUTS).max(LEAST_FIN_PATIENCE);
            self.phase = Phase::Finishing { deadline: deadline.min(now + patience) };
            self.fin = Notice::Due;
        }
    }

    pub(super) fn on_peer_fin(&mut self, now: Time, timeout: Duration) {
        self.end(CloseReason::ByPeer);
        self.phase = Phase::Lingering { until: now + timeout * LINGER_TIMEOUTS };
    }

    /// The first reason stands. Once the peer has everything, nothing can spoil our own close.
    pub(super) fn end(&mut self, reason: CloseReason) {
        let is_finishing = matches!(self.phase, Phase::Finishing { .. });
        self.closed.get_or_insert(if is_finishing { CloseReason::Locally } else { reason }.into());
        (self.phase, self.has_changed) = (Phase::Finished, true);
    }

    pub(super) fn handle_timeout(&mut self, now: Time) {
        if now >= self.phase_deadline() {
            self.end(CloseReason::Aborted(
                "the close ran out of time with data undelivered".into(),
            ));
        }
        if self.closed.is_some() {
            return;
        }
        if now >= self.last_heard + self.liveness.closed_after {
            self.end(CloseReason::TimedOut);
        } else if self.is_reachable && now >= self.last_heard + self.liveness.unreachable_after {
            (self.is_reachable, self.has_changed) = (false, true);
        }
    }

    pub(super) fn poll_timeout(&self) -> Time {
        let Liveness { unreachable_after, closed_after } = self.liveness;
        let silence = match (&self.closed, self.is_reachable) {
            (Some(_), _) => Duration::MAX,
            (None, true) => unreachable_after.min(closed_after),
            (None, false) => closed_after,
        };
        self.phase_deadline().min(self.last_heard + silence)
    }

    fn phase_deadline(&self) -> Time {
        match self.phase {
            Phase::Open | Phase::Finished => Time::NEVER,
            Phase::Draining { deadline } | Phase::Finishing { deadline } => deadline,
            Phase::Lingering { until } => until,
        }
    }
}
