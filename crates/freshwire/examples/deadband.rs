//! What a 10% deadband saves on a 1 kHz force signal, and what loss then does to the error.
//!
//! `cargo run --example deadband --features sim -- [RECORDING]`
//!
//! A recording has a line for each millisecond: a time, the force's x, y and z, and then anything.
//! Without one, a made-up signal is used. Everything runs on virtual time.

use std::error::Error;
use std::f32::consts::PI;
use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{env, fs};

use freshwire::sim::{LinkConfig, Simulation};
use freshwire::teleop::{self, Deadband};
use freshwire::{Mirror, Outgoing};

type Result<T> = std::result::Result<T, Box<dyn Error>>;
type Force = [f32; 3];

const TICK: Duration = Duration::from_millis(1);
const DELAY_TICKS: usize = 25;
const THRESHOLD: f32 = 0.10;
/// In newtons.
const FLOOR: f32 = 0.01;
const REFRESH: Duration = Duration::from_millis(100);
const LIFETIME: Duration = Duration::from_millis(400);
const SEEDS: u64 = 5;

fn main() -> ExitCode {
    let forces = match env::args().nth(1) {
        Some(path) => read(&path).map_err(|error| format!("{path}: {error}").into()),
        None => Ok(tapping()),
    };
    match forces.and_then(|forces| report(&forces)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn report(forces: &[Force]) -> Result<()> {
    let peak = forces.iter().map(|&force| distance(force, [0.0; 3])).fold(0.0, f32::max);
    println!(
        "{} samples, at most {peak:.2} N; {DELAY_TICKS} ms each way; {SEEDS} seeds",
        forces.len()
    );
    println!(
        "loss  deadband  values  packets out + back  outside the band  longest  RMS error   worst"
    );
    for (loss, is_filtered) in [(0.0, false), (0.0, true), (0.05, false), (0.05, true)] {
        let mut tally = Tally::default();
        for seed in 1..=SEEDS {
            replay(forces, loss, is_filtered, seed, &mut tally)?;
        }
        let [values, out, back] =
            [tally.values, tally.packets[0], tally.packets[1]].map(|all| all / SEEDS);
        println!(
            "{:>3.0}%  {:>8}  {values:>6}  {:>18}  {:>15.3}%  {:>4} ms  {:>7.4} N  {:>4.2} N",
            loss * 100.0,
            if is_filtered { "10%" } else { "none" },
            format!("{out} + {back}"),
            tally.outside as f64 * 100.0 / tally.samples as f64,
            tally.longest_outside,
            (tally.squared_error / tally.samples as f64).sqrt(),
            tally.worst_error,
        );
    }
    Ok(())
}

/// Sends the signal over a simulated link, and compares what the far end holds with the signal as
/// it was one delay earlier.
fn replay(
    forces: &[Force],
    loss: f64,
    is_filtered: bool,
    seed: u64,
    tally: &mut Tally,
) -> Result<()> {
    // The last tick of the delay is left for the packet's time on the wire.
    let delay = TICK * DELAY_TICKS as u32 - TICK / 2;
    let mut simulation = Simulation::new(seed);
    let (mut arm, hand, wire) =
        simulation.pair(LinkConfig::default().rate(10_000_000).delay(delay).loss(loss))?;
    let (_unused_sender, hand) = hand.split();
    let mut hand = Mirror::new(hand);
    let mut band = Deadband::new(THRESHOLD).floor(FLOOR).refresh(REFRESH);
    simulation.run_for(Duration::from_secs(1));

    let (start, before) = (Instant::now(), wire.counters());
    for (tick, &force) in forces.iter().enumerate() {
        hand.drain()?;
        if let Some(then) = tick.checked_sub(DELAY_TICKS) {
            let felt = hand.get("force").map(|value| teleop::decode(value.data())).transpose()?;
            tally.compare(felt.unwrap_or_default(), forces[then]);
        }
        if band.offer(force, start + simulation.elapsed())?.is_some() || !is_filtered {
            arm.set("force", Outgoing::new(&teleop::encode(force)).lifetime(LIFETIME))?;
            tally.values += 1;
        }
        simulation.run_for(TICK);
    }
    for (direction, counters) in wire.counters().iter().enumerate() {
        tally.packets[direction] += counters.sent - before[direction].sent;
    }
    Ok(())
}

#[derive(Default)]
struct Tally {
    values: u64,
    packets: [u64; 2],
    samples: u64,
    outside: u64,
    now_outside: u64,
    longest_outside: u64,
    squared_error: f64,
    worst_error: f32,
}

impl Tally {
    fn compare(&mut self, felt: Force, actual: Force) {
        let error = distance(felt, actual);
        let is_outside = error > (THRESHOLD * distance(felt, [0.0; 3])).max(FLOOR);
        self.samples += 1;
        self.outside += u64::from(is_outside);
        self.now_outside = if is_outside { self.now_outside + 1 } else { 0 };
        self.longest_outside = self.longest_outside.max(self.now_outside);
        self.squared_error += f64::from(error).powi(2);
        self.worst_error = self.worst_error.max(error);
    }
}

fn distance(a: Force, b: Force) -> f32 {
    (a[0] - b[0]).hypot(a[1] - b[1]).hypot(a[2] - b[2])
}

/// A tool that presses on a wall every two seconds.
fn tapping() -> Vec<Force> {
    let force = |seconds: f32| {
        let press = (8.0 * (seconds * PI).sin()).max(0.0);
        [0.2 * press * (3.0 * seconds).sin(), 0.0, press]
    };
    (0..4_000).map(|tick| force((TICK * tick).as_secs_f32())).collect()
}

/// Skips blank lines, `#` comments, and any headings before the first sample.
fn read(path: &str) -> Result<Vec<Force>> {
    let text = fs::read_to_string(path)?.replace("\r\n", "\n");
    let (mut forces, mut columns) = (Vec::new(), "2 to 4".to_owned());
    for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').split(['\n', '\r'])) {
        let fields = split(line);
        let is_heading =
            forces.is_empty() && !fields.iter().any(|field| field.parse::<f32>().is_ok());
        if let (true, Some(names)) = (is_heading, fields.get(1..4)) {
            columns = names.join(", ");
        }
        if is_heading || fields.iter().all(|field| field.is_empty()) || fields[0].starts_with('#') {
            continue;
        }
        let axis =
            |index: usize| fields.get(index)?.parse().ok().filter(|axis: &f32| axis.is_finite());
        let [Some(x), Some(y), Some(z)] = [1, 2, 3].map(axis) else {
            return Err(format!(
                "line {number}: expected a time and three numbers, such as 17 0.5 0 -1.25"
            )
            .into());
        };
        forces.push([x, y, z]);
    }
    if forces.len() <= DELAY_TICKS {
        return Err(
            format!("it has {} samples, and needs more than {DELAY_TICKS}", forces.len()).into()
        );
    }
    println!("force from the columns {columns}");
    Ok(forces)
}

/// Commas separate fields only where nothing else does, so a decimal comma is never misread.
fn split(line: &str) -> Vec<&str> {
    let by =
        |separator| line.split(separator).map(|field| field.trim().trim_matches('"')).collect();
    let words: Vec<&str> = line.split_whitespace().collect();
    match ['\t', ';'].into_iter().find(|&separator| line.contains(separator)) {
        Some(separator) => by(separator),
        None if words.len() > 3 && !line.contains(", ") => words,
        None => by(','),
    }
}
