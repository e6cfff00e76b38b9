//! Whether the reader has room: what is on its way, plus what the peer says still waits.
//!
//! Every packet from the peer reports its levels as of the acknowledgements in it, so nothing
//! that is lost can leak credit, and the sum is never too low.

use std::time::Duration;

use crate::window::{Level, Levels, Load, Window};
use crate::{Limits, SendError, Time};

#[derive(Debug, Default)]
pub(super) struct Credit {
    unacknowledged: [Load; Window::COUNT],
    reported: Levels,
    /// When the peer sent that report, on its clock.
    reported_at: Option<Time>,
    /// When the levels were last seen to change, and when last seen at all, on our clock.
    changed: Time,
    heard: Time,
    /// Something was refused, and no room has come free since.
    is_wanted: bool,
    /// Room came free after a refusal.
    pub(super) has_eased: bool,
}

impl Credit {
    #[inline]
    pub(super) fn used(&self, window: Window) -> Load {
        self.unacknowledged[window.index()] + self.reported[window.index()].load
    }

    pub(super) fn reported(&self, window: Window) -> Level {
        self.reported[window.index()]
    }

    /// Takes room for one message. One that is larger than the window needs all of it free.
    #[inline]
    pub(super) fn reserve(
        &mut self,
        window: Window,
        bytes: usize,
        limits: &Limits,
    ) -> Result<Load, SendError> {
        let used = self.used(window);
        let after = used + Load::one(bytes);
        if used.count > 0 && (after.count > limits.events || after.bytes > limits.event_bytes) {
            self.is_wanted = true;
            return Err(SendError::Full);
        }
        Ok(self.overdraw(window, bytes))
    }

    /// Takes room for a message that is never refused.
    #[inline]
    pub(super) fn overdraw(&mut self, window: Window, bytes: usize) -> Load {
        self.unacknowledged[window.index()] += Load::one(bytes);
        Load::one(bytes)
    }

    #[inline]
    pub(super) fn release(&mut self, window: Window, load: Load) {
        self.unacknowledged[window.index()] -= load;
        self.ease();
    }

    pub(super) fn on_report(&mut self, now: Time, sent: Time, levels: &Levels) {
        if self.reported_at.is_some_and(|newest| sent < newest) {
            return;
        }
        (self.reported_at, self.heard) = (Some(sent), now);
        if self.reported != *levels {
            (self.reported, self.changed) = (*levels, now);
            self.ease();
        }
    }

    /// If we wait for a report, which may get lost: how long the reader has taken nothing.
    pub(super) fn stalled_for(&self) -> Option<Duration> {
        let is_stalled = self.is_wanted && self.reported.iter().any(|level| level.load.count > 0);
        is_stalled.then(|| self.heard - self.changed)
    }

    pub(super) fn has_none_in_flight(&self) -> bool {
        self.unacknowledged.iter().all(|load| load.count == 0)
    }

    #[inline]
    fn ease(&mut self) {
        self.has_eased |= std::mem::take(&mut self.is_wanted);
    }
}
