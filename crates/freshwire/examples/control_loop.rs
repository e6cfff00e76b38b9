//! A 1 kHz control loop with a dead-man switch: it stops when the joystick falls silent.

use std::time::{Duration, Instant};
use std::{error::Error, thread};

use freshwire::{Channel, Listener, Mirror, Outgoing, State};

type Result<T = ()> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const TICK: Duration = Duration::from_millis(1);

fn main() -> Result {
    let listener = Listener::builder("example-wheel").bind()?;
    let joystick = thread::spawn(joystick);

    let (mut sensors, receiver) = listener.accept()?.split();
    let mut inputs = Mirror::new(receiver);
    let (mut position, mut speed, mut next_tick) = (0.0_f32, 0.0, Instant::now());

    while inputs.drain().is_ok() {
        // A stale value is not there to be looked up, so silence means zero.
        let wanted = inputs.get("speed").map_or(Ok(0.0), number)?;
        if wanted != speed {
            println!("speed {wanted} m/s at {position:.3} m");
            speed = wanted;
        }
        position += speed * TICK.as_secs_f32();
        if sensors.set("position", &position.to_le_bytes()).is_err() {
            break;
        }
        next_tick += TICK;
        thread::sleep(next_tick.saturating_duration_since(Instant::now()));
    }
    assert!(inputs.is_stale("speed") && position >= 0.25);
    joystick.join().expect("the joystick panicked")
}

/// Drives at 0.5 m/s for a quarter of a metre, then hangs for longer than its last word lasts.
fn joystick() -> Result {
    let (mut wheel, receiver) = Channel::connect("example-wheel")?.split();
    let mut sensors = Mirror::new(receiver);
    let speed = 0.5_f32.to_le_bytes();

    while sensors.get("position").map_or(Ok(0.0), number)? < 0.25 {
        wheel.set("speed", Outgoing::new(&speed).lifetime(Duration::from_millis(100)))?;
        thread::sleep(Duration::from_millis(20));
        sensors.drain()?;
    }
    thread::sleep(Duration::from_millis(400));
    Ok(())
}

fn number(value: &State) -> Result<f32> {
    Ok(f32::from_le_bytes(value.data().try_into()?))
}
