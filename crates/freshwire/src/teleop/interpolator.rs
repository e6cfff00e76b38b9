//! Turns samples that arrive unevenly into a smooth signal, a fixed time behind the sender.

use std::time::{Duration, Instant};

use super::signal::{BadSample, Signal};

/// Samples waiting to be played. With more, the newest are thinned out.
const CAPACITY: usize = 128;

/// Plays a [`Signal`] back a fixed delay after it was made, blending between its samples.
///
/// Samples are placed by their age, so jitter on the link does not show. The output never leaves
/// the range of the samples: when they stop, it holds the last. After a silence, such as a
/// [`Deadband`](super::Deadband) makes, it ramps from where it is and does not jump.
///
/// ```
/// use std::time::{Duration, Instant};
/// use freshwire::teleop::Interpolator;
///
/// let ms = Duration::from_millis;
/// let (mut force, now) = (Interpolator::new(ms(40)), Instant::now());
/// force.push([1.0, 0.0], ms(30), now)?; // the data and the age of each message
/// force.push([3.0, 4.0], ms(20), now)?;
/// assert_eq!(force.at(now + ms(15)), Some([2.0, 2.0]));
/// # Ok::<(), freshwire::teleop::BadSample>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Interpolator<T> {
    delay: Duration,
    /// A ring, in order of time. The first is the point that the output last left.
    points: [Option<Point<T>>; CAPACITY],
    first: usize,
    count: usize,
    late: u64,
}

#[derive(Clone, Copy, Debug)]
struct Point<T> {
    value: T,
    /// When the output reaches this value.
    due: Instant,
}

impl<T: Signal> Interpolator<T> {
    /// Plays each sample when its age is `delay`. For an even output, make that the link's longest
    /// usual delay plus one interval between samples.
    pub fn new(delay: Duration) -> Self {
        Self { delay, points: [None; CAPACITY], first: 0, count: 0, late: 0 }
    }

    /// Takes the next sample, with the age that its message has `now`.
    pub fn push(&mut self, value: T, age: Duration, now: Instant) -> Result<(), BadSample> {
        value.check()?;
        self.late += u64::from(age > self.delay);
        self.drop_played(now);
        let mut due = now + self.delay.saturating_sub(age);
        if self.count == CAPACITY {
            self.count -= 1;
        }
        if let Some(last) = self.count.checked_sub(1).and_then(|last| self.slot(last).as_mut()) {
            // If the output has been resting on the last value, it leaves that only now.
            last.due = last.due.max(now);
            // Ages rest on an estimate of the peer's clock, which may step. The order is certain.
            due = due.max(last.due);
        }
        *self.slot(self.count) = Some(Point { value, due });
        self.count += 1;
        Ok(())
    }

    /// The signal as it was `delay` before `now`, once a sample has come.
    pub fn at(&self, now: Instant) -> Option<T> {
        let mut points = (0..self.count).filter_map(|index| self.point(index));
        let mut from = points.next()?;
        for to in points {
            if now < to.due {
                let span = to.due - from.due;
                let fraction =
                    if span.is_zero() { 0.0 } else { (now - from.due).div_duration_f32(span) };
                return Some(from.value.blend(to.value, fraction));
            }
            from = to;
        }
        Some(from.value)
    }

    /// How many samples came older than the delay, and so made the output jump.
    pub fn late(&self) -> u64 {
        self.late
    }

    /// Forgets the samples. Call it on a stale notice.
    pub fn reset(&mut self) {
        self.count = 0;
    }

    fn drop_played(&mut self, now: Instant) {
        while self.point(1).is_some_and(|second| second.due <= now) {
            self.first = (self.first + 1) % CAPACITY;
            self.count -= 1;
        }
    }

    fn point(&self, index: usize) -> Option<Point<T>> {
        self.points[(self.first + index) % CAPACITY].filter(|_| index < self.count)
    }

    fn slot(&mut self, index: usize) -> &mut Option<Point<T>> {
        &mut self.points[(self.first + index) % CAPACITY]
    }
}
