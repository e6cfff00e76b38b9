//! Which frames a stream gives up when the link is too slow, and how large the next should be.

use std::time::Duration;

use super::Outflow;
use crate::Time;
use crate::stream::GapCause;
use crate::stream::item::{Flight, Held, Item};

impl Outflow {
    /// Gives up the frames that can no longer be of use, and works out when to look again.
    pub(in crate::stream) fn review(&mut self, now: Time) {
        let outlook = self.outlook;
        let is_too_late = |frame: &Held| now >= outlook.last_call(frame.head.stamp.expires);
        let broken = self.abandon_where(|item, flight| {
            // One that has left whole may have arrived, and is waited for until it expires.
            let wants_sending = item.has_errand() || flight.unsent_bytes() > 0;
            let has_expired = now >= flight.frame.head.stamp.expires;
            (has_expired || (wants_sending && is_too_late(&flight.frame)))
                .then(|| flight.lateness())
        });
        self.waiting.drop_where(broken, |_, frame| is_too_late(frame).then_some(GapCause::Expired));
        self.replace_if_hopeless(now);

        let flights = self.items.iter().filter_map(Item::flight).map(|flight| &flight.frame);
        let due = |frame: &Held| match frame.head.stamp.expires {
            expires if is_too_late(frame) => expires,
            expires => outlook.last_call(expires),
        };
        self.review_at = flights.chain(self.waiting.frames()).map(due).min().unwrap_or(Time::NEVER);
        self.take_frames(now);
    }

    /// Gives up the current frame if it will be late and a newer one need not be. The newer one
    /// inherits its turn, but only once, so that the other streams get theirs.
    fn replace_if_hopeless(&mut self, now: Time) {
        let can_replace = |frame: &Held| {
            !frame.head.is_dependent
                && now + self.outlook.at_best(frame.size) <= frame.head.stamp.expires
        };
        if !self.is_hopeless(now) || !self.waiting.frames().any(can_replace) {
            return;
        }
        let broken =
            self.abandon_where(|_, it| (it.unsent_bytes() > 0).then_some(GapCause::Expired));
        self.waiting.drop_where(broken, |_, _| None);
        if !self.is_second_try {
            self.begin(now);
            self.is_second_try = true;
        }
    }

    fn is_hopeless(&self, now: Time) -> bool {
        self.current().is_some_and(|flight| {
            now + self.outlook.at_best(flight.unsent_bytes()) > flight.frame.head.stamp.expires
        })
    }

    /// Whether the current frame loses nothing by letting `bytes` of other streams go first.
    pub(in crate::stream) fn can_yield(&self, now: Time, bytes: u64) -> bool {
        let has_time = |flight: &Flight| {
            now + self.outlook.safely(flight.unsent_bytes() + bytes)
                <= flight.frame.head.stamp.expires
        };
        self.current().is_none_or(has_time) || self.is_hopeless(now)
    }

    /// Gives up these frames, begun or not.
    pub(super) fn drop_frames(
        &mut self,
        now: Time,
        is_unwanted: impl Fn(&Held) -> bool,
        cause: GapCause,
    ) {
        let broken = self.abandon_where(|_, flight| is_unwanted(&flight.frame).then_some(cause));
        self.waiting.drop_where(broken, |_, frame| is_unwanted(frame).then_some(cause));
        self.take_frames(now);
    }

    /// Turns the begun frames for which `verdict` has a cause into gaps, and those that depend on
    /// them. Returns the cause, if the next frame must not depend on the last either.
    fn abandon_where(
        &mut self,
        verdict: impl Fn(&Item, &Flight) -> Option<GapCause>,
    ) -> Option<GapCause> {
        let mut broken = None;
        for (number, item) in (self.first_number..).zip(&mut self.items) {
            broken = broken.filter(|_| !item.is_independent);
            let Some(flight) = item.flight() else { continue };
            broken = verdict(item, flight).or(broken);
            if let Some(cause) = broken {
                item.abandon(cause);
                self.flights -= 1;
                self.errands.insert(number);
            }
        }
        broken
    }

    /// How large the next frame may be, if they come every `interval`, to leave before the one
    /// after it and to arrive while it is valid.
    pub(in crate::stream) fn budget(&self, interval: Duration) -> usize {
        let waiting: u64 = self.waiting.frames().map(|frame| frame.size).sum();
        let backlog = waiting + self.current().map_or(0, Flight::unsent_bytes);
        let bytes = self.outlook.allowance(interval, self.validity).saturating_sub(backlog);
        bytes.min(self.terms.frame_bytes as u64) as usize
    }
}
