//! What it costs to borrow a buffer and publish it to eight local subscribers.

use std::time::Duration;

use anyhow::{Result, ensure};
use freshwire::Message;
use freshwire::stream::{Config, Item, RecvError};
use freshwire_bench::harness::{Figure, Partner, Samples};

use super::publisher::Local;
use super::values::{Topic, time_of};
use super::{Report, Run, SUBSCRIBERS, pace, repeat_until};

const INTERVAL: Duration = Duration::from_millis(1);
const WARM_UP: Duration = Duration::from_millis(50);

/// Filling the frame is the application's work, so only its number is written.
pub fn lead<const BYTES: usize>(run: &Run) -> Result<Vec<Figure>> {
    let publisher = Local::open(run.place.path(), true)?;
    let (mut camera, mut time) = (publisher.0.open_stream(&Config::new("camera", BYTES))?, 0_u64);
    let mut publish = || {
        time += 1;
        let mut buffer = camera.buffer()?;
        buffer[..size_of::<u64>()].copy_from_slice(&time.to_le_bytes());
        Ok(camera.publish(buffer, time)?)
    };
    let (partners, reports) = super::spawn(run, SUBSCRIBERS)?;
    repeat_until(&reports, Report::is_ready, INTERVAL, &mut publish)?;
    pace(INTERVAL, WARM_UP, &mut publish)?;
    let costs = pace(INTERVAL, run.duration, &mut publish)?;
    ensure!(camera.stats().readers == SUBSCRIBERS, "a subscriber has left");
    camera.finish();
    partners.into_iter().try_for_each(Partner::finish)?;
    Ok(vec![Samples::from(costs).into()])
}

pub fn read(report: &Report) -> Result<()> {
    let mut channel = Local::subscribe(report.place())?;
    let mut frames = loop {
        if let Message::Stream(frames) = channel.recv()? {
            break frames;
        }
    };
    report.say_ready()?;
    loop {
        match frames.recv() {
            Ok(Item::Frame(frame)) => ensure!(time_of(&frame.data()) == frame.time(), "it is torn"),
            Ok(_) => {}
            Err(RecvError::Ended(_)) => return Ok(()),
            Err(error) => return Err(error.into()),
        }
    }
}
