//! How long each lane's oldest event has waited. Sending pays nothing for this, and asking looks at
//! each record once, however many lanes ask.

use std::time::Duration;

use freshwire_proto::Time;

use super::{Lane, LaneRef, Role, SendQueue, open};

impl SendQueue {
    pub(in crate::local) fn backlog(&mut self, at: LaneRef, now: Time) -> Duration {
        let unread = self.index_events();
        open(&mut self.accounts.lanes, at).map_or(Duration::ZERO, |lane| lane.backlog(unread, now))
    }

    /// The number and backlog of every open lane.
    pub(in crate::local) fn backlogs(&mut self, now: Time) -> Vec<(u32, Duration)> {
        let unread = self.index_events();
        let open = self.accounts.lanes.iter_mut().filter(|(_, lane)| lane.opening.is_some());
        open.map(|(_, lane)| (lane.number, lane.backlog(unread, now))).collect()
    }

    /// Sorts the new events into their lanes, and returns the position of the first unread record.
    fn index_events(&mut self) -> u64 {
        let unread = self.producer.waiting_from(0).next().map_or(self.head(), |first| first.0);
        for (position, tag) in self.producer.waiting_from(self.indexed) {
            if tag.role == Role::Event {
                let lane = &mut self.accounts.lanes[tag.lane as usize];
                lane.forget_events_before(unread);
                lane.events.push_back((position, tag.born));
            }
        }
        self.indexed = self.head();
        unread
    }
}

impl Lane {
    fn backlog(&mut self, unread: u64, now: Time) -> Duration {
        self.forget_events_before(unread);
        self.events.front().map_or(Duration::ZERO, |&(_, born)| now - born)
    }

    fn forget_events_before(&mut self, unread: u64) {
        while self.events.front().is_some_and(|&(position, _)| position < unread) {
            self.events.pop_front();
        }
    }
}
