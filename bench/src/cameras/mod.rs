//! Two H.264 cameras and an urgent pose on one cellular uplink, on virtual time.

mod clip;

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clip::{Clip, FPS};
use freshwire::sim::{LinkConfig, Simulation, Trace};
use freshwire::stream::{Config, Item, Reader, Writer};
use freshwire::{Channel, Message, Options, Priority};

const STEP: Duration = Duration::from_millis(1);
const POSE_EVERY_STEPS: u64 = 10;
const POSE: [u8; 64] = [0; 64];
const ONE_WAY: Duration = Duration::from_millis(20);
/// Cellular links queue for seconds before they drop.
const BUFFER: Duration = Duration::from_secs(2);
const VALIDITY: Duration = Duration::from_millis(300);
const MAX_PICTURE_BYTES: usize = 256 << 10;
const PATTERNS: [&str; 2] = ["testsrc2", "smptehdbars"];

#[derive(clap::Args)]
pub struct Args {
    /// The uplink's trace, in Mahimahi's format. It is played once
    trace: PathBuf,
    /// Each camera's bit rate in kbit/s; each one is a row
    #[arg(long, default_values_t = [1000, 2000, 4000])]
    kilobits: Vec<u32>,
}

struct Camera<'a> {
    clip: &'a Clip,
    writer: Writer,
    reader: Reader,
    published: u64,
    arrived: Vec<u64>,
    video: Vec<u8>,
}

/// Ages in milliseconds.
#[derive(Default)]
struct Ages {
    /// Of the newest pose that the viewer holds, at every step, so that silence counts.
    pose: Vec<f64>,
    pictures: Vec<f64>,
}

pub fn run(args: &Args) -> Result<()> {
    let (trace, folder) = (Trace::load(&args.trace)?, tempfile::tempdir()?);
    let file = folder.path().join("video.h264");
    println!("{:.0?} at a mean of {} kbit/s\n", trace.period(), trace.mean_rate() / 1000);
    println!("| cameras | pose p50 | pose p95 | added to p95 | pictures decoded | picture p95 |");
    println!("|---|---:|---:|---:|---:|---:|");
    let [median, alone] = percentiles(drive(&trace, &[], |_| Ok(()))?.pose);
    println!("| none | {median:.0} ms | {alone:.0} ms | | | |");
    for &kilobits in &args.kilobits {
        let clips: Result<Vec<_>> =
            PATTERNS.iter().map(|it| Clip::make(it, kilobits, &file)).collect();
        let mut shares = Vec::new();
        let ages = drive(&trace, &clips?, |camera| {
            shares.push(format!("{}%", 100 * camera.arrived.len() as u64 / camera.published));
            fs::write(&file, &camera.video)?;
            camera.clip.check(&file, &camera.arrived)
        })?;
        let ([median, p95], [_, picture]) = (percentiles(ages.pose), percentiles(ages.pictures));
        let (added, shares) = (p95 - alone, shares.join(", "));
        println!(
            "| 2 x {kilobits} kbit/s | {median:.0} ms | {p95:.0} ms | {added:.0} ms | {shares} | {picture:.0} ms |"
        );
    }
    Ok(())
}

/// Plays the trace once, and then lets `judge` see what arrived from each camera.
fn drive(trace: &Trace, clips: &[Clip], judge: impl FnMut(&Camera) -> Result<()>) -> Result<Ages> {
    let mut simulation = Simulation::new(1);
    let down = LinkConfig::default().delay(ONE_WAY);
    let up = down.clone().trace(trace.clone()).buffer(BUFFER);
    let (mut robot, mut viewer, _) =
        simulation.pair_with([up, down], [Options::new(), Options::new()])?;
    let cameras = clips.iter().map(|clip| Camera::open(clip, &robot, &mut viewer));
    let mut cameras = cameras.collect::<Result<Vec<_>>>()?;
    let mut poses = robot.lane(1, Priority::Urgent)?;
    let (mut ages, mut pose_born) = (Ages::default(), None);
    for step in 0..trace.period().as_millis() as u64 {
        if step % POSE_EVERY_STEPS == 0 {
            // It carries its own time, so that its age does not rest on our clock offset.
            let born = (simulation.elapsed().as_micros() as u64).to_le_bytes();
            poses.set("pose", &[&born[..], &POSE].concat())?;
        }
        cameras.iter_mut().try_for_each(|camera| camera.step(step, &mut ages.pictures))?;
        while let Some(message) = viewer.try_recv()? {
            if let Message::State(pose) = message {
                let born = pose.data().first_chunk().context("a pose is too short")?;
                pose_born = Some(Duration::from_micros(u64::from_le_bytes(*born)));
            }
        }
        ages.pose.extend(pose_born.map(|born| millis(simulation.elapsed() - born)));
        simulation.run_for(STEP);
    }
    cameras.iter().try_for_each(judge)?;
    Ok(ages)
}

impl<'a> Camera<'a> {
    fn open(clip: &'a Clip, robot: &Channel, viewer: &mut Channel) -> Result<Self> {
        let config = Config::sized("camera", MAX_PICTURE_BYTES, FPS.into(), STEP, VALIDITY)?;
        let writer = robot.open_stream(&config)?;
        let Message::Stream(reader) = viewer.recv()? else { bail!("the stream did not open") };
        Ok(Self { clip, writer, reader, published: 0, arrived: Vec::new(), video: Vec::new() })
    }

    fn step(&mut self, step: u64, ages: &mut Vec<f64>) -> Result<()> {
        if STEP * step as u32 >= Duration::from_secs(self.published) / FPS {
            let (picture, mut buffer) = (self.clip.picture(self.published), self.writer.buffer()?);
            buffer.copy_from(&picture.bytes)?;
            buffer.set_dependent(!picture.is_key);
            self.writer.publish(buffer, self.published)?;
            self.published += 1;
        }
        while let Some(item) = self.reader.try_recv()? {
            if let Item::Frame(frame) = item {
                ages.push(millis(frame.age()));
                self.arrived.push(frame.time());
                self.video.extend_from_slice(&frame.data());
            }
        }
        Ok(())
    }
}

fn millis(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}

/// The 50th and the 95th.
fn percentiles(mut samples: Vec<f64>) -> [f64; 2] {
    samples.sort_by(f64::total_cmp);
    [50, 95].map(|percent| samples.get(samples.len() * percent / 100).copied().unwrap_or(f64::NAN))
}
