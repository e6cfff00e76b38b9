//! Frame streams on links that lose packets or are too slow for them.

use std::time::Duration;

use freshwire_proto::{Limits, Priority, Stamp};
use freshwire_sim::LinkConfig;

use crate::camera::{Camera, lossless, timed};
use crate::pair::{MS, Pair, SECOND};

const VALIDITY: Duration = Duration::from_millis(200);
const MBIT: u64 = 1_000_000;

/// A camera at a steady rate, and a reader that looks every millisecond.
struct Feed {
    camera: Camera,
    size: usize,
    period_ms: u64,
    validity: Duration,
    looked_at: usize,
    /// The ages of the frames that were valid when they were read.
    ages: Vec<Duration>,
}

struct Studio {
    pair: Pair,
    feeds: Vec<Feed>,
    elapsed_ms: u64,
}

impl Studio {
    /// Over a round trip of 20 ms.
    fn new(bits_per_second: u64, loss: f64, seed: u64) -> Self {
        let link = LinkConfig::default().rate(bits_per_second).delay(10 * MS).loss(loss);
        Self { pair: Pair::new(Limits::default(), &link, seed), feeds: Vec::new(), elapsed_ms: 0 }
    }

    fn add(&mut self, size: usize, period_ms: u64, validity: Duration) {
        let window = (validity.as_millis() as u64 / period_ms + 2) as usize;
        let camera = Camera::connect(&mut self.pair, Priority::Bulk, timed(1 << 20, window));
        self.feeds.push(Feed { camera, size, period_ms, validity, looked_at: 0, ages: Vec::new() });
    }

    fn run(&mut self, duration: Duration) {
        self.run_with(duration, |_, _| {});
    }

    fn run_with(&mut self, duration: Duration, mut each_ms: impl FnMut(&mut Pair, &mut [Feed])) {
        for _ in 0..duration.as_millis() {
            each_ms(&mut self.pair, &mut self.feeds);
            for feed in &self.feeds {
                if feed.size > 0 && self.elapsed_ms.is_multiple_of(feed.period_ms) {
                    feed.camera.shoot(&mut self.pair.a, feed.size, feed.validity);
                }
            }
            self.pair.run(MS);
            self.elapsed_ms += 1;
            for Feed { camera, looked_at, ages, .. } in &mut self.feeds {
                let (now, seen) = (self.pair.b.now, camera.seen());
                let valid = seen.frames[*looked_at..].iter().filter(|it| now < it.stamp.expires);
                ages.extend(valid.map(|head| now - head.stamp.born));
                *looked_at = seen.frames.len();
            }
        }
    }

    /// Each feed's ages since the last call, in rising order.
    fn take_ages(&mut self) -> Vec<Vec<Duration>> {
        let mut ages: Vec<_> =
            self.feeds.iter_mut().map(|it| std::mem::take(&mut it.ages)).collect();
        ages.iter_mut().for_each(|ages| ages.sort());
        ages
    }

    fn take_counts(&mut self) -> Vec<usize> {
        self.take_ages().iter().map(Vec::len).collect()
    }
}

#[test]
fn ninety_nine_in_a_hundred_frames_arrive_whole_through_one_percent_loss() {
    for seed in 0..4 {
        let mut studio = Studio::new(50 * MBIT, 0.01, seed);
        studio.add(200_000, 66, VALIDITY);
        studio.run(300 * 66 * MS);
        studio.feeds[0].size = 0;
        studio.run(VALIDITY);
        let arrived = studio.take_counts()[0];
        assert!(arrived >= 297, "seed {seed}: {arrived} of 300");
    }
}

#[test]
fn four_overloaded_streams_each_make_progress_and_recover_within_a_second() {
    // They offer 97 Mbit/s, and a frame needs about 85 ms of the link to itself.
    for (seed, loss) in [(1, 0.0), (2, 0.01)] {
        let mut studio = Studio::new(20 * MBIT, loss, seed);
        (0..4).for_each(|_| studio.add(200_000, 66, VALIDITY));
        studio.run(2 * SECOND);
        studio.take_ages();
        studio.run(10 * SECOND);
        let counts = studio.take_counts();
        assert!(counts.iter().all(|&count| count >= 22), "{counts:?} of about 29 each");
        for feed in &mut studio.feeds {
            assert!(feed.camera.seen().covered + 5 >= feed.camera.published());
            feed.size = 20_000;
        }
        studio.run(SECOND);
        studio.take_ages();
        studio.run(30 * 66 * MS);
        for ages in studio.take_ages() {
            assert!(ages.len() >= 29 && ages[ages.len() / 2] < 70 * MS, "{ages:?}");
        }
    }
}

#[test]
fn streams_make_progress_even_if_only_a_new_frame_can_arrive_in_time() {
    // A frame needs 160 ms of its 200, so one that has waited for its turn is too old.
    let mut studio = Studio::new(12 * MBIT, 0.0, 1);
    (0..4).for_each(|_| studio.add(200_000, 66, VALIDITY));
    studio.run(12 * SECOND);
    let counts = studio.take_counts();
    assert!(counts.iter().all(|&count| count >= 10), "{counts:?}");
}

#[test]
fn small_frames_do_not_starve_large_ones() {
    let mut studio = Studio::new(20 * MBIT, 0.0, 1);
    studio.add(200_000, 66, VALIDITY);
    (0..3).for_each(|_| studio.add(10_000, 5, VALIDITY));
    studio.run(10 * SECOND);
    let counts = studio.take_counts();
    assert!(counts[0] >= 20 && counts[1..].iter().all(|&count| count >= 400), "{counts:?}");
}

#[test]
fn an_overloaded_stream_stays_current_however_long_its_frames_are_valid() {
    let mut studio = Studio::new(10 * MBIT, 0.0, 1);
    studio.add(100_000, 33, 2 * SECOND);
    studio.run(5 * SECOND);
    studio.take_ages();
    studio.run(10 * SECOND);
    let ages = studio.take_ages().remove(0);
    assert!(ages.len() >= 100 && ages[ages.len() / 2] < 300 * MS, "{ages:?}");
}

#[test]
fn sound_does_not_wait_for_a_picture_or_a_file() {
    let mut studio = Studio::new(20 * MBIT, 0.0, 1);
    studio.add(200, 10, 60 * MS);
    studio.add(100_000, 100, VALIDITY);
    let file = Camera::connect(&mut studio.pair, Priority::Bulk, lossless(4 << 20, 2));
    (0..2).for_each(|_| file.shoot(&mut studio.pair.a, 4 << 20, VALIDITY));
    studio.run(SECOND);
    studio.take_ages();
    studio.run(4 * SECOND);
    let [sound, pictures] = &studio.take_ages()[..] else { panic!() };
    assert!(sound.len() >= 398 && sound[380] < 25 * MS, "{sound:?}");
    assert!(pictures.len() >= 39 && file.seen().covered >= 1, "{pictures:?}");
}

#[test]
fn state_overtakes_frames_and_a_lane_of_their_priority_shares_with_them() {
    let mut studio = Studio::new(10 * MBIT, 0.0, 1);
    studio.add(50_000, 20, SECOND);
    let bulk = studio.pair.a.engine.open_lane(1, Priority::Bulk).unwrap();
    let (mut pose_ages, mut lane_bytes) = (Vec::new(), 0);
    studio.run_with(6 * SECOND, |Pair { a, b, .. }, _| {
        a.set(1, b"pose");
        (0..3).for_each(|key| {
            a.engine.set(bulk, &key.into(), &[0; 1000], Stamp::lasting(a.now)).unwrap()
        });
        for record in b.records() {
            match record.lane {
                0 => pose_ages.push(b.now - record.stamp.born),
                _ => lane_bytes += record.payload.len(),
            }
        }
    });
    pose_ages.sort();
    let frame_bytes = 50_000 * studio.take_counts()[0];
    assert!(pose_ages[pose_ages.len() * 95 / 100] < 30 * MS);
    assert!(lane_bytes.min(frame_bytes) > 2_000_000, "{lane_bytes} and {frame_bytes}");
}

#[test]
fn encoders_that_keep_to_their_budgets_fill_the_link_evenly_and_follow_it_down() {
    let mut studio = Studio::new(20 * MBIT, 0.0, 1);
    (0..2).for_each(|_| studio.add(1, 33, VALIDITY));
    for bits_per_second in [20 * MBIT, 4 * MBIT, 10 * MBIT] {
        studio.pair.reconfigure(&LinkConfig::default().rate(bits_per_second).delay(10 * MS));
        let mut budgets = [0; 2];
        let mut encode = |pair: &mut Pair, feeds: &mut [Feed]| {
            for feed in feeds {
                feed.size = pair.a.engine.frame_budget(pair.a.now, feed.camera.id, 33 * MS);
            }
        };
        studio.run_with(91 * 33 * MS, &mut encode);
        studio.take_ages();
        for _ in 0..60 {
            studio.run_with(MS, &mut encode);
            (0..2).for_each(|at| budgets[at] += studio.feeds[at].size as u64);
            studio.run(32 * MS);
        }
        let percents = budgets.map(|bytes| 100 * 8 * bytes / (2 * bits_per_second));
        assert!(
            percents.iter().all(|it| (28..50).contains(it)),
            "{percents:?} of {bits_per_second}"
        );
        for ages in studio.take_ages() {
            assert!(ages.len() >= 58 && ages[55] < 70 * MS, "{ages:?}");
        }
    }
}
