//! The clock of one tab's connection, in milliseconds from its start.

use std::time::{Duration, Instant};

use super::messages::Seen;
use crate::Object;

#[derive(Clone, Copy)]
pub(super) struct Clock(Instant);

impl Clock {
    pub(super) fn new() -> Self {
        Self(Instant::now())
    }

    /// To a tenth of a millisecond, which keeps the JSON short.
    fn at(self, offset_seconds: f64) -> f64 {
        ((self.0.elapsed().as_secs_f64() + offset_seconds) * 1e4).round() / 10.0
    }

    pub(super) fn now(self) -> f64 {
        self.at(0.0)
    }

    pub(super) fn ago(self, age: Duration) -> f64 {
        self.at(-age.as_secs_f64())
    }

    pub(super) fn after(self, wait: Duration) -> f64 {
        self.at(wait.as_secs_f64())
    }

    pub(super) fn until(self, time: f64) -> Duration {
        Duration::try_from_secs_f64((time - self.now()).max(0.0) / 1e3).unwrap_or(Duration::MAX)
    }

    pub(super) fn seen(self, object: &Object) -> Seen<'_> {
        Seen {
            id: object.id(),
            owner: object.owner(),
            stays: object.stays(),
            room: object.room(),
            position: object.position(),
            born: self.ago(object.age()),
        }
    }
}
