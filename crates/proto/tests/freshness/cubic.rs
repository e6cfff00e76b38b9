//! A rival that fills the buffer: TCP's window as Cubic moves it (RFC 9438), with pacing.

use std::ops::Range;
use std::time::Duration;

use freshwire_proto::Time;

use crate::at;
use crate::figures::Traffic;

pub(crate) const SEGMENT_BYTES: usize = 1500;
const BETA: f64 = 0.7;
const C: f64 = 0.4;
const RENO_INCREASE: f64 = 3.0 * (1.0 - BETA) / (1.0 + BETA);
const TIMEOUT: Duration = Duration::from_secs(1);

/// The receiver echoes every segment, and the link keeps their order, so a gap is a loss.
#[derive(Clone, Copy)]
pub(crate) struct Segment {
    number: u64,
    sent: Time,
}

/// Windows are in segments.
pub(crate) struct Cubic {
    end: Time,
    next_send: Time,
    last_ack: Time,
    in_flight: Range<u64>,
    rtt: f64,
    window: f64,
    reno_window: f64,
    /// The window at the last loss, and when that was. None in slow start.
    epoch: Option<(f64, Time)>,
    pub(crate) traffic: Traffic,
}

impl Cubic {
    pub(crate) fn new(active: Range<f64>) -> Self {
        Self {
            end: at(active.end),
            next_send: at(active.start),
            last_ack: at(active.start),
            in_flight: 0..0,
            rtt: 0.1,
            window: 10.0,
            reno_window: 0.0,
            epoch: None,
            traffic: Traffic::default(),
        }
    }

    pub(crate) fn next_deadline(&self) -> Time {
        let full = (self.in_flight.end - self.in_flight.start) as f64 >= self.window;
        let next = if full { self.next_send.max(self.last_ack + TIMEOUT) } else { self.next_send };
        if self.next_send < self.end { next } else { Time::NEVER }
    }

    pub(crate) fn poll_transmit(&mut self, now: Time) -> Option<Segment> {
        (now >= self.next_deadline()).then(|| {
            self.next_send = now + Duration::from_secs_f64(self.rtt / self.window / 2.0);
            self.last_ack = self.last_ack.max(now - TIMEOUT / 2);
            self.in_flight.end += 1;
            Segment { number: self.in_flight.end - 1, sent: now }
        })
    }

    pub(crate) fn handle_echo(&mut self, now: Time, echo: Segment) {
        let lost = echo.number > self.in_flight.start;
        (self.in_flight.start, self.last_ack) = (echo.number + 1, now);
        self.rtt += ((now - echo.sent).as_secs_f64() - self.rtt) / 8.0;
        match self.epoch {
            Some((_, since)) if echo.sent <= since => {}
            _ if lost => self.back_off(now),
            Some((peak, since)) => self.grow(peak, (now - since).as_secs_f64()),
            None => self.window += 1.0,
        }
    }

    fn back_off(&mut self, now: Time) {
        let shrinking = self.epoch.is_some_and(|(peak, _)| self.window < peak);
        let peak = if shrinking { self.window * (1.0 + BETA) / 2.0 } else { self.window };
        self.window = (self.window * BETA).max(2.0);
        (self.reno_window, self.epoch) = (self.window, Some((peak, now)));
    }

    fn grow(&mut self, peak: f64, seconds: f64) {
        let plateau = (peak * (1.0 - BETA) / C).cbrt();
        let goal = peak + C * (seconds + self.rtt - plateau).powi(3);
        self.reno_window += RENO_INCREASE / self.window;
        self.window += (goal.clamp(self.window, 1.5 * self.window) - self.window) / self.window;
        self.window = self.window.max(self.reno_window);
    }
}
