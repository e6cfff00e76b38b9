//! A tracker publishes poses to whoever watches. One viewer keeps up, one is slow, and one joins
//! late and wants only the alarms.

use std::error::Error;
use std::thread;
use std::time::Duration;

use freshwire::{Activity, Channel, ChannelBuilder, Closed, Message, Priority, Publisher};

const ALARMS: u32 = 1;
const TICKS: u8 = 100;
const TICK: Duration = Duration::from_millis(2);

fn main() -> Result<(), Box<dyn Error>> {
    let name = format!("tracker-{}", std::process::id());
    let tracker = Publisher::bind(&name)?;
    let alarms = tracker.lane(ALARMS, Priority::Urgent)?;
    alarms.set("battery", "low")?;

    let watch = |builder: ChannelBuilder, pause| -> Result<_, Box<dyn Error>> {
        let channel = builder.connect()?; // usually in another process
        if let Activity::Joined(viewer) = tracker.recv()? {
            println!("viewer {viewer} has joined");
        }
        Ok(thread::spawn(move || view(channel, pause)))
    };
    let quick = watch(Channel::builder(&name), Duration::ZERO)?;
    let slow = watch(Channel::builder(&name), 10 * TICK)?;
    for tick in 1..=TICKS {
        tracker.set("head", &[tick])?; // never waits, whatever the viewers do
        thread::sleep(TICK);
    }
    let late = watch(Channel::builder(&name).lanes([ALARMS]), Duration::ZERO)?;
    tracker.close(Duration::from_secs(5))?;

    for (who, viewer, last) in
        [("quick", quick, &[TICKS][..]), ("slow", slow, &[TICKS]), ("late", late, b"low")]
    {
        let values = viewer.join().expect("a viewer failed")?;
        println!("the {who} viewer got {} values", values.len());
        assert_eq!(values.last().map(Vec::as_slice), Some(last));
    }
    Ok(())
}

/// Every value that it is handed until the tracker closes.
fn view(mut tracker: Channel, pause: Duration) -> Result<Vec<Vec<u8>>, Closed> {
    let mut values = Vec::new();
    loop {
        match tracker.recv() {
            Ok(Message::State(value)) => values.push(value.data().to_vec()),
            Ok(_) => {}
            Err(closed) if closed.is_clean() => return Ok(values),
            Err(closed) => return Err(closed),
        }
        thread::sleep(pause);
    }
}
