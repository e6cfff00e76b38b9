//! Sends a vector only when a person could feel the change.

use std::time::{Duration, Instant};

use super::signal::{BadSample, Signal, distance, length, threshold};

/// A perceptual deadband for a force or a velocity with `N` axes.
///
/// People notice a change in proportion to what they already feel (Weber's law), so a sample need
/// be sent only if it is further from the last one sent than a share of that one's length. The
/// value last sent is therefore always within the band of the true one.
///
/// A fall to exactly zero is always sent, so that no force lingers and no axis creeps.
#[derive(Clone, Debug)]
#[must_use]
pub struct Deadband<const N: usize = 3> {
    relative: f32,
    floor: f32,
    refresh: Duration,
    sent: Option<([f32; N], Instant)>,
}

impl<const N: usize> Deadband<N> {
    /// A band of this share of the last value sent. 0.10 is about the least that a hand notices.
    ///
    /// # Panics
    /// If `relative` is negative or NaN.
    #[track_caller]
    pub fn new(relative: f32) -> Self {
        let relative = threshold("relative threshold", relative);
        Self { relative, floor: 0.0, refresh: Duration::MAX, sent: None }
    }

    /// The band's least radius, in the signal's unit. Set it just above the sensor's noise, or all
    /// noise around zero is sent. Default: 0.
    ///
    /// # Panics
    /// If `radius` is negative or NaN.
    #[track_caller]
    pub fn floor(self, radius: f32) -> Self {
        Self { floor: threshold("floor", radius), ..self }
    }

    /// Sends at least this often, to keep a lifetime alive: take a third of what is left of the
    /// lifetime after the link's round trip. Default: never.
    pub fn refresh(self, interval: Duration) -> Self {
        Self { refresh: interval, ..self }
    }

    /// Returns the sample if it should be sent, and then takes it as sent.
    pub fn offer(&mut self, sample: [f32; N], now: Instant) -> Result<Option<[f32; N]>, BadSample> {
        sample.check()?;
        let can_wait = self.sent.is_some_and(|(sent, at)| {
            now.duration_since(at) < self.refresh && self.stands_for(sent, sample)
        });
        if can_wait {
            return Ok(None);
        }
        self.sent = Some((sample, now));
        Ok(Some(sample))
    }

    /// Forgets what was sent, so that the next sample goes: for a new peer, or after a failed send.
    pub fn reset(&mut self) {
        self.sent = None;
    }

    fn stands_for(&self, sent: [f32; N], sample: [f32; N]) -> bool {
        let radius = (f64::from(self.relative) * length(sent)).max(self.floor.into());
        let has_stopped = sample == [0.0; N] && sent != sample;
        distance(sent, sample) <= radius && !has_stopped
    }
}
