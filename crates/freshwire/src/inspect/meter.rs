//! Counts what a reader is handed, and samples its ages, while somebody watches.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU64};
use std::time::Duration;

use freshwire_proto::Time;

use super::{Figures, Snapshot};
use crate::clock;

/// After each snapshot this many ages are all sampled, the next as many by twos, and so on. So a
/// slow channel's figures are exact, and ten million messages read the clock ten thousand times.
const SAMPLES_PER_STRIDE: u64 = 1024;

/// Each doubling of the age has eight buckets, whose middles are right to within 6.25%.
const FINE_BITS: u32 = 3;
/// Ages are cut off at 2^48 ns, which is three days.
const AGE_BITS: u32 = 48;
const BUCKETS: usize = ((AGE_BITS - FINE_BITS + 1) << FINE_BITS) as usize;

const UNWATCHED: i64 = 0;
/// The first reader to find this in the past clears it, so a watcher needs no farewell.
static WATCHED_UNTIL: AtomicI64 = AtomicI64::new(UNWATCHED);
static WATCHED_SINCE: AtomicI64 = AtomicI64::new(0);

/// All that an unwatched reader pays.
#[inline(always)]
pub(crate) fn is_watched() -> bool {
    WATCHED_UNTIL.load(Relaxed) != UNWATCHED
}

/// Runs this process's meters for a while, and returns since when they have run with no pause.
pub(super) fn watch() -> Time {
    let now = clock::now();
    let until = now + Snapshot::WATCH_TIME;
    if WATCHED_UNTIL.fetch_max(until.as_nanos(), Relaxed) < now.as_nanos() {
        WATCHED_SINCE.store(now.as_nanos(), Relaxed);
    }
    Time::from_nanos(WATCHED_SINCE.load(Relaxed))
}

pub(super) fn end_watch_if_over(now: Time) {
    let until = WATCHED_UNTIL.load(Relaxed);
    if until < now.as_nanos() {
        // It fails only if a watcher has just come back.
        let _ = WATCHED_UNTIL.compare_exchange(until, UNWATCHED, Relaxed, Relaxed);
    }
}

/// One reader counts, and any thread may look.
pub(super) struct Meter {
    messages: Counter,
    bytes: Counter,
    replaced: Counter,
    missed: Counter,
    /// Values of `messages`: at the last snapshot, at the last sample, and for the next sample.
    looked_at: AtomicU64,
    sampled_at: AtomicU64,
    next_sample: AtomicU64,
    ages: [Counter; BUCKETS],
}

/// It has one writer, and so needs no locked instruction.
#[derive(Default)]
struct Counter(AtomicU64);

impl Counter {
    #[inline]
    fn add(&self, more: u64) -> u64 {
        let sum = self.get().wrapping_add(more);
        self.0.store(sum, Relaxed);
        sum
    }

    #[inline]
    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

impl Meter {
    pub(super) fn new() -> Box<Self> {
        let (messages, bytes, replaced, missed) = Default::default();
        let (looked_at, sampled_at, next_sample) = Default::default();
        let ages = std::array::from_fn(|_| Counter::default());
        Box::new(Self {
            messages,
            bytes,
            replaced,
            missed,
            looked_at,
            sampled_at,
            next_sample,
            ages,
        })
    }

    #[inline]
    pub(super) fn count(&self, born: Time, bytes: usize, replaced: u64) {
        self.bytes.add(bytes as u64);
        self.replaced.add(replaced);
        let count = self.messages.add(1);
        if count >= self.next_sample.load(Relaxed) {
            self.sample(count, born);
        }
    }

    pub(super) fn count_missed(&self, frames: u64) {
        self.missed.add(frames);
    }

    /// A sample stands for all the messages since the last one.
    #[inline(never)]
    fn sample(&self, count: u64, born: Time) {
        let (now, looked_at) = (clock::now(), self.looked_at.load(Relaxed));
        let weight = count.saturating_sub(self.sampled_at.load(Relaxed).max(looked_at));
        self.ages[bucket(now - born)].add(weight.max(1));
        self.sampled_at.store(count, Relaxed);
        let stride = 1 + count.saturating_sub(looked_at) / SAMPLES_PER_STRIDE;
        self.next_sample.store(count + stride, Relaxed);
        end_watch_if_over(now);
    }

    /// Fills in the counts, and returns each age in nanoseconds with how many messages had it.
    pub(super) fn look(&self, figures: &mut Figures) -> Vec<(u64, u64)> {
        let messages = self.messages.get();
        self.looked_at.store(messages, Relaxed);
        self.next_sample.store(0, Relaxed);
        figures.received = Some(messages);
        figures.received_bytes.get_or_insert(self.bytes.get());
        figures.received_replaced = Some(self.replaced.get());
        figures.gaps = Some(self.missed.get());
        let counts = self.ages.iter().map(Counter::get).enumerate();
        counts.filter(|&(_, count)| count > 0).map(|(at, count)| (middle(at), count)).collect()
    }
}

fn bucket(age: Duration) -> usize {
    let nanos = age.as_nanos().min((1 << AGE_BITS) - 1) as u64;
    let shift = nanos.max(1).ilog2().saturating_sub(FINE_BITS);
    ((u64::from(shift) << FINE_BITS) + (nanos >> shift)) as usize
}

fn middle(bucket: usize) -> u64 {
    let shift = (bucket as u64 >> FINE_BITS).saturating_sub(1);
    let lowest = (bucket as u64 - (shift << FINE_BITS)) << shift;
    lowest + (1 << shift) / 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_tells_any_age_to_within_a_sixteenth() {
        let ages = std::iter::successors(Some(0_u64), |age| Some(age + age / 50 + 1));
        for age in ages.take_while(|age| age >> AGE_BITS == 0) {
            let told = middle(bucket(Duration::from_nanos(age)));
            assert!(told.abs_diff(age) <= age / 16, "{told} for {age}");
        }
        assert_eq!(bucket(Duration::MAX), BUCKETS - 1);
    }

    #[test]
    fn the_samples_of_a_flood_keep_the_shares_of_its_ages() {
        const MESSAGES: u64 = 1_000_000;
        let (meter, mut figures, now) = (Meter::new(), Figures::default(), clock::now());
        let day = Duration::from_secs(24 * 3600);
        // The old ones come last, where samples are rarest.
        for message in 0..MESSAGES {
            meter.count(if message < MESSAGES / 10 * 9 { now } else { now - day }, 3, 2);
        }
        let old = meter.look(&mut figures).last().unwrap().1;
        assert!(old.abs_diff(MESSAGES / 10) < MESSAGES / 500, "{old}");
        let counts = (figures.received, figures.received_bytes, figures.received_replaced);
        assert_eq!(counts, (Some(MESSAGES), Some(3 * MESSAGES), Some(2 * MESSAGES)));

        meter.count(now - 2 * day, 0, 0);
        assert_eq!(meter.look(&mut figures).last().unwrap().1, 1, "a trickle is sampled at once");
    }
}
