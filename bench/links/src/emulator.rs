//! Carries IP packets between two hosts, through the link model.

use std::io::ErrorKind;
use std::ops::Range;
use std::time::Duration;

use anyhow::Result;
use freshwire_sim::{Counters, Link, LinkConfig, Time};
use links_workload::now;
use serde::{Deserialize, Serialize};
use tun_rs::SyncDevice;

use crate::sys::{self, Host};
use crate::times::Times;

/// Packets read in a row, so that a flood cannot hold up delivery.
const READ_BATCH: usize = 64;

/// When a run's phases begin, on the host's clock.
#[derive(Clone, Debug)]
pub struct Timetable {
    /// The link turns bad, and the load begins. Until then the peers connect over a calm link.
    pub start: Duration,
    pub measured: Range<Duration>,
    pub end: Duration,
    /// What the link's clock, and so its trace, shows at the start.
    pub link_time_at_start: Time,
}

/// What the emulator saw while the run was measured.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Traffic {
    /// IP bytes offered to the link.
    pub bytes_out: u64,
    pub bytes_back: u64,
    pub packets_out: u64,
    /// Those that the buffer or the policer dropped: the sender's own fault.
    pub packets_refused: u64,
    /// How long after its time each packet was delivered.
    pub lateness: Times,
}

struct Direction<'a> {
    from: &'a SyncDevice,
    to: &'a SyncDevice,
    link: Link,
}

struct Emulator<'a> {
    directions: [Direction<'a>; 2],
    timetable: &'a Timetable,
    lateness: Times,
}

/// Runs until the timetable's end. The first of `configs` leads from `sender` to `receiver`.
pub fn emulate(
    [sender, receiver]: [&Host; 2],
    configs: [LinkConfig; 2],
    seed: u64,
    timetable: &Timetable,
) -> Result<Traffic> {
    sys::become_punctual();
    let (near, far) = (&sender.device, &receiver.device);
    let directions = [
        Direction { from: near, to: far, link: Link::new(calm(&configs[0]), seed) },
        Direction { from: far, to: near, link: Link::new(calm(&configs[1]), !seed) },
    ];
    let mut emulator = Emulator { directions, timetable, lateness: Times::default() };
    emulator.run_until(timetable.start)?;
    for (direction, config) in emulator.directions.iter_mut().zip(configs) {
        direction.link.reconfigure(timetable.link_time_at_start, config);
    }
    let [out_before, back_before] = emulator.run_until(timetable.measured.start)?;
    emulator.lateness = Times::default();
    let [out, back] = emulator.run_until(timetable.measured.end)?;
    let lateness = std::mem::take(&mut emulator.lateness);
    emulator.run_until(timetable.end)?;
    let refused = |counters: Counters| counters.policed + counters.overflowed;
    Ok(Traffic {
        bytes_out: out.sent_bytes - out_before.sent_bytes,
        bytes_back: back.sent_bytes - back_before.sent_bytes,
        packets_out: out.sent - out_before.sent,
        packets_refused: refused(out) - refused(out_before),
        lateness,
    })
}

/// The same delay and rate with nothing else, so that no peer fails by a lost handshake.
fn calm(config: &LinkConfig) -> LinkConfig {
    LinkConfig::default().delay(config.base_delay()).rate(config.mean_rate().unwrap_or(0))
}

impl Emulator<'_> {
    fn run_until(&mut self, deadline: Duration) -> Result<[Counters; 2]> {
        while now() < deadline {
            let [out, back] = &self.directions;
            let due_in =
                out.link.next_arrival().min(back.link.next_arrival()) - self.timetable.link_now();
            let has_input =
                sys::wait_readable(&[out.from, back.from], deadline.min(now() + due_in))?;
            for direction in &mut self.directions {
                // With no time to wait, nothing was asked, so there may be input.
                if has_input || due_in.is_zero() {
                    direction.read(self.timetable)?;
                }
                direction.deliver(self.timetable, &mut self.lateness)?;
            }
        }
        Ok(self.directions.each_ref().map(|direction| direction.link.counters()))
    }
}

impl Timetable {
    fn link_now(&self) -> Time {
        self.link_time_at_start + now() - self.start
    }
}

impl Direction<'_> {
    fn read(&mut self, timetable: &Timetable) -> Result<()> {
        let mut packet = [0; sys::MTU as usize];
        for _ in 0..READ_BATCH {
            match self.from.recv(&mut packet) {
                Ok(length) => {
                    self.link.send(timetable.link_now(), length, packet[..length].to_vec())
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    fn deliver(&mut self, timetable: &Timetable, lateness: &mut Times) -> Result<()> {
        loop {
            let (now, due) = (timetable.link_now(), self.link.next_arrival());
            let Some(packet) = self.link.receive(now) else { return Ok(()) };
            lateness.record(now - due);
            self.to.send(&packet)?;
        }
    }
}
