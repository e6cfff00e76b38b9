//! Members who keep to their rooms, so that the share of pairs that cross hubs is what was chosen.
//! Each sends 76 bytes at 20 Hz over the network. All share one clock, so ages are exact.

use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use freshwire::{Path, WaitSet};
use freshwire_bench::harness::Samples;
use freshwire_world::{Member, Update};

const MOVE_INTERVAL: Duration = Duration::from_millis(50);
const PAYLOAD_BYTES: usize = 76;

#[derive(Clone, Copy)]
pub enum Layout {
    Regional,
    Mixed,
}

pub struct Members {
    seats: Vec<Seat>,
    waits: WaitSet,
    epoch: Instant,
    moves: u32,
}

struct Seat {
    member: Member,
    hub: u8,
    waker: Waker,
}

pub struct Seen {
    pub crossing_share: f64,
    /// Within a hub, and across two.
    pub p99_ms: [Option<f64>; 2],
    pub delivered_across: Option<f64>,
}

impl Members {
    pub fn join(tickets: &[String], layout: Layout, rooms: usize, per_room: usize) -> Result<Self> {
        freshwire_bots::raise_file_limit();
        let (waits, count, mut seats) = (WaitSet::new(), rooms * per_room, Vec::new());
        for number in 0..count {
            let hub = match layout {
                Layout::Regional => number * tickets.len() / count,
                Layout::Mixed => number % tickets.len(),
            };
            let builder = Member::builder(&tickets[hub], &format!("m{number}")).path(Path::Network);
            let member = builder
                .at(&*format!("r{}", number / per_room))
                .payload(stamp(hub as u8, 0))
                .join()?;
            let waker = waits.waker(number);
            waker.wake_by_ref();
            seats.push(Seat { member, hub: hub as u8, waker });
        }
        Ok(Self { seats, waits, epoch: Instant::now(), moves: 0 })
    }

    pub fn move_for(&mut self, time: Duration) -> Result<Seen> {
        let (count, end, first_move) =
            (self.seats.len() as u32, self.epoch.elapsed() + time, self.moves);
        let mut ages = [Vec::new(), Vec::new()];
        while self.epoch.elapsed() < end {
            let due = MOVE_INTERVAL * self.moves / count;
            if self.epoch.elapsed() >= due {
                // A stride that is prime to every count, so that neighbours do not move in step.
                let Seat { member, hub, .. } =
                    &self.seats[self.moves as usize * 97 % count as usize];
                member.set_payload(stamp(*hub, self.epoch.elapsed().as_nanos() as u64))?;
                self.moves += 1;
            }
            for number in self.waits.wait_timeout(due.saturating_sub(self.epoch.elapsed())) {
                let Seat { member, hub, waker } = &self.seats[number];
                while let Poll::Ready(update) = member.poll_recv(&mut Context::from_waker(waker)) {
                    if let Update::Changed(object) = update? {
                        let (sent, rest) =
                            object.payload().split_first_chunk().context("no stamp")?;
                        let age =
                            self.epoch.elapsed().as_nanos() as u64 - u64::from_le_bytes(*sent);
                        ages[usize::from(rest[0] != *hub)].push(age);
                    }
                }
            }
        }

        let crosses = |seat: &Seat| {
            let (visible, own) = (seat.member.visible(), seat.hub);
            visible.into_iter().map(move |other| other.payload()[8] != own)
        };
        let pairs: Vec<bool> = self.seats.iter().flat_map(crosses).collect();
        let crossing = pairs.iter().filter(|&&crosses| crosses).count() as f64;
        let rounds = f64::from(self.moves - first_move) / f64::from(count);
        Ok(Seen {
            crossing_share: crossing / pairs.len() as f64,
            delivered_across: (crossing > 0.0).then(|| ages[1].len() as f64 / (crossing * rounds)),
            p99_ms: ages
                .map(|ages| (!ages.is_empty()).then(|| Samples::from(ages).percentile(99.0) / 1e6)),
        })
    }
}

fn stamp(hub: u8, nanos: u64) -> [u8; PAYLOAD_BYTES] {
    let mut payload = [hub; PAYLOAD_BYTES];
    payload[..8].copy_from_slice(&nanos.to_le_bytes());
    payload
}
