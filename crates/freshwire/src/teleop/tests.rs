use std::f32::consts::{FRAC_1_SQRT_2, FRAC_PI_2, PI, TAU};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use super::signal::{distance, length};
use super::*;

const NOT_FINITE: [f32; 3] = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY];

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn tick(millis: u64) -> Instant {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    *START + ms(millis)
}

/// A tool that taps a wall every two seconds, read by a slightly noisy sensor.
fn tapping_force(millis: u64) -> [f32; 3] {
    let seconds = millis as f32 / 1e3;
    let press = (8.0 * (seconds * PI).sin()).max(0.0);
    [0.2 * press * (seconds * 3.0).sin(), 0.002 * (seconds * 2_345.0).sin(), press]
}

fn about_z(angle: f32) -> [f32; 4] {
    [0.0, 0.0, (angle / 2.0).sin(), (angle / 2.0).cos()]
}

/// A hand that draws a circle every four seconds, and turns with it.
fn circling_hand(millis: u64) -> Pose {
    let angle = millis as f32 / 4e3 * TAU;
    Pose { position: [0.1 * angle.cos(), 0.1 * angle.sin(), 0.0], orientation: about_z(angle) }
}

#[test]
fn a_deadband_sends_a_tenth_and_stays_inside_its_band() {
    let mut band = Deadband::new(0.1).floor(0.02);
    let (mut held, mut sent) = ([0.0; 3], 0);
    for millis in 0..10_000 {
        let force = tapping_force(millis);
        if let Some(value) = band.offer(force, tick(millis)).unwrap() {
            (held, sent) = (value, sent + 1);
        }
        assert!(distance(held, force) <= (0.1 * length(held)).max(0.02) + 1e-6, "at {millis} ms");
    }
    assert!(sent < 1_000, "{sent} sent");
}

#[test]
fn a_deadband_notices_a_change_of_direction_alone() {
    let mut band = Deadband::new(0.1);
    band.offer([1.0, 0.0], tick(0)).unwrap();
    assert_eq!(band.offer([0.0, 1.0], tick(1)), Ok(Some([0.0, 1.0])));
}

#[test]
fn a_stop_is_sent_once_even_from_under_the_floor() {
    let mut band = Deadband::new(0.1).floor(1.0);
    band.offer([0.5], tick(0)).unwrap();
    assert_eq!(band.offer([0.1], tick(1)), Ok(None));
    assert_eq!(band.offer([0.0], tick(2)), Ok(Some([0.0])));
    assert_eq!(band.offer([-0.0], tick(3)), Ok(None));
}

#[test]
fn a_steady_signal_is_sent_at_each_refresh_and_after_a_reset() {
    let mut band = Deadband::new(0.1).refresh(ms(50));
    let mut reckoner = Reckoner::new(0.01, 0.01).refresh(ms(50));
    let mut sent = Vec::new();
    for millis in 0..160 {
        if millis == 105 {
            band.reset();
            reckoner.reset();
        }
        let force = band.offer([1.0], tick(millis)).unwrap();
        let motion = reckoner.offer(Pose::default(), tick(millis)).unwrap();
        assert_eq!(force.is_some(), motion.is_some());
        sent.extend(force.map(|_| millis));
    }
    assert_eq!(sent, [0, 50, 100, 105, 155]);
}

#[test]
fn every_filter_refuses_what_is_not_finite_and_carries_on() {
    for bad in NOT_FINITE {
        let mut band = Deadband::new(0.1);
        band.offer([1.0, 1.0], tick(0)).unwrap();
        assert_eq!(band.offer([1.0, bad], tick(1)), Err(BadSample::NotFinite));
        assert_eq!(band.offer([1.0, 1.0], tick(2)), Ok(None));

        let mut reckoner = Reckoner::new(0.01, 0.01);
        reckoner.offer(Pose::default(), tick(0)).unwrap();
        assert_eq!(reckoner.offer(Pose::at([bad; 3]), tick(1)), Err(BadSample::NotFinite));
        assert_eq!(reckoner.offer(Pose::default(), tick(2)), Ok(None));

        let mut predictor = Predictor::new(ms(100));
        let motion = Motion { angular_velocity: [bad; 3], ..Motion::default() };
        assert_eq!(predictor.push(motion, ms(0), tick(0)), Err(BadSample::NotFinite));
        assert_eq!(predictor.at(tick(1)), None);

        let mut interpolator = Interpolator::new(ms(10));
        interpolator.push(1.0, ms(0), tick(0)).unwrap();
        assert_eq!(interpolator.push(bad, ms(0), tick(1)), Err(BadSample::NotFinite));
        assert_eq!(interpolator.at(tick(50)), Some(1.0));
    }
}

#[test]
fn the_largest_numbers_never_make_a_nan() {
    let (mut reckoner, mut predictor) = (Reckoner::new(0.0, 0.0), Predictor::new(Duration::MAX));
    for (millis, x) in (0..).zip([f32::MAX, f32::MIN, 0.0, f32::MAX]) {
        let motion = reckoner.offer(Pose::at([x; 3]), tick(millis)).unwrap().unwrap();
        let wild = Motion { velocity: [x; 3], angular_velocity: [x; 3], ..motion };
        predictor.push(wild, Duration::MAX, tick(millis)).unwrap();
        assert_eq!(predictor.at(tick(millis + 1)).unwrap().check(), Ok(()));
    }
}

#[test]
#[should_panic(expected = "the floor must be zero or more, not NaN")]
fn a_setting_that_is_not_a_number_panics() {
    let _ = Deadband::<3>::new(0.1).floor(f32::NAN);
}

#[test]
fn an_orientation_must_be_a_rotation() {
    let pose = Pose { position: [0.0; 3], orientation: [0.0; 4] };
    assert_eq!(Reckoner::new(1.0, 1.0).offer(pose, tick(0)), Err(BadSample::NotARotation));
}

#[test]
fn dead_reckoning_sends_little_and_keeps_within_its_thresholds() {
    let mut reckoner = Reckoner::new(0.001, 0.01);
    let (mut held, mut sent) = ((Motion::default(), 0), 0);
    for millis in 0..10_000 {
        let pose = circling_hand(millis);
        if let Some(motion) = reckoner.offer(pose, tick(millis)).unwrap() {
            (held, sent) = ((Motion::from_bytes(&motion.to_bytes()).unwrap(), millis), sent + 1);
        }
        let predicted = held.0.predict(ms(millis - held.1));
        assert!(predicted.distance_to(&pose) <= 0.001 && predicted.angle_to(&pose) <= 0.01);
    }
    // Holding the last pose would take 1,570 to keep within a millimetre.
    assert!(sent < 150, "{sent} sent");
}

#[test]
fn a_turn_alone_is_sent_but_a_flipped_quaternion_is_not() {
    let mut reckoner = Reckoner::new(0.001, 0.01);
    let pose = |orientation| Pose { position: [0.0; 3], orientation };
    reckoner.offer(pose(about_z(1.0)), tick(0)).unwrap();
    assert_eq!(reckoner.offer(pose(about_z(1.0).map(|part| -part)), tick(1)), Ok(None));
    assert!(reckoner.offer(pose(about_z(1.1)), tick(1)).unwrap().is_some());
}

#[test]
fn angular_velocity_is_in_the_frame_of_the_world() {
    let about_x = [FRAC_1_SQRT_2, 0.0, 0.0, FRAC_1_SQRT_2];
    let pose = Pose { position: [0.0; 3], orientation: about_x };
    let motion = Motion { pose, velocity: [0.0; 3], angular_velocity: [0.0, 0.0, FRAC_PI_2] };
    assert!(distance(motion.predict(ms(1000)).orientation, [0.5; 4]) < 1e-6);
}

#[test]
fn poses_blend_the_shorter_way_round() {
    let pose = |angle| Pose { position: [0.0; 3], orientation: about_z(angle) };
    assert!(pose(0.2).blend(pose(TAU - 0.6), 0.25).angle_to(&pose(0.0)) < 1e-5);
}

#[test]
fn a_predictor_hides_the_delay_and_stops_at_its_horizon() {
    let mut predictor = Predictor::new(ms(500));
    let motion = Motion { velocity: [2.0, 0.0, 0.0], ..Motion::default() };
    predictor.push(motion, ms(125), tick(0)).unwrap();
    let x = |millis| predictor.at(tick(millis)).unwrap().position[0];
    assert_eq!([x(0), x(125), x(375), x(9_000)], [0.25, 0.5, 1.0, 1.0]);
    predictor.reset();
    assert_eq!(predictor.at(tick(0)), None);
}

#[test]
fn a_predictor_eases_a_correction_in() {
    let mut predictor = Predictor::new(ms(500)).easing(ms(20));
    let corrected = Pose { position: [1.0, 0.0, 0.0], orientation: about_z(1.0) };
    predictor.push(Motion::default(), ms(0), tick(0)).unwrap();
    predictor.push(Motion { pose: corrected, ..Motion::default() }, ms(0), tick(100)).unwrap();
    for (millis, fraction) in [(100, 0.0), (105, 0.25), (120, 1.0)] {
        let shown = predictor.at(tick(millis)).unwrap();
        let expected = Pose::default().blend(corrected, fraction);
        assert!(shown.distance_to(&expected) + shown.angle_to(&expected) < 1e-5, "at {millis} ms");
    }
}

#[test]
fn an_interpolator_takes_the_jitter_out_of_a_ramp() {
    let mut interpolator = Interpolator::new(ms(50));
    let mut arrivals = (0..100).map(|index| (index * 10, 25 + index * 7 % 10)).peekable();
    for now in 0..=1_040 {
        while let Some((made, age)) = arrivals.next_if(|(made, age)| made + age <= now) {
            interpolator.push(made as f32, ms(age), tick(now)).unwrap();
        }
        if now >= 50 {
            assert!((interpolator.at(tick(now)).unwrap() - (now - 50) as f32).abs() < 1e-3);
        }
    }
    assert_eq!((interpolator.at(tick(9_000)), interpolator.late()), (Some(990.0), 0));
}

#[test]
fn an_interpolator_ramps_after_a_silence_and_jumps_for_a_late_sample() {
    let mut interpolator = Interpolator::new(ms(30));
    interpolator.push(0.0, ms(20), tick(0)).unwrap();
    interpolator.push(8.0, ms(20), tick(1_000)).unwrap();
    assert_eq!([1_000, 1_005, 1_010].map(|at| interpolator.at(tick(at)).unwrap()), [0.0, 4.0, 8.0]);
    interpolator.push(5.0, ms(90), tick(2_000)).unwrap();
    assert_eq!((interpolator.at(tick(2_000)), interpolator.late()), (Some(5.0), 1));
    interpolator.reset();
    assert_eq!(interpolator.at(tick(2_000)), None);
}

#[test]
fn a_full_interpolator_thins_its_samples_and_keeps_time() {
    let mut interpolator = Interpolator::new(ms(1_000));
    for now in 0..5_000 {
        interpolator.push(now as f32, ms(0), tick(now)).unwrap();
        let expected = now.saturating_sub(1_000) as f32;
        assert!((interpolator.at(tick(now)).unwrap() - expected).abs() < 0.01, "at {now} ms");
    }
}

#[test]
fn samples_have_fixed_bytes_and_bad_ones_are_refused() {
    assert_eq!(*encode([1.0, -2.0]), [0, 0, 0x80, 0x3f, 0, 0, 0, 0xc0]);
    assert_eq!(decode::<3>(&[0; 8]), Err(DecodeError::Length { expected: 12, found: 8 }));
    assert_eq!(decode::<1>(&encode([f32::NAN])), Err(BadSample::NotFinite.into()));

    let pose = Pose::at([1.0, 2.0, 3.0]);
    let mut bytes = Motion { pose, velocity: [4.0; 3], angular_velocity: [5.0; 3] }.to_bytes();
    let numbers = [1.0, 2.0, 3.0, 0.0, 0.0, 0.0, 1.0, 4.0, 4.0, 4.0, 5.0, 5.0, 5.0];
    assert_eq!((bytes[0], &bytes[1..]), (1, &*encode(numbers)));
    assert_eq!(Motion::from_bytes(&[]), Err(DecodeError::Length { expected: 53, found: 0 }));
    bytes[0] = 2;
    assert_eq!(Motion::from_bytes(&bytes), Err(DecodeError::Version(2)));
}
