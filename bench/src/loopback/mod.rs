//! The network path on loopback, beside raw UDP, ENet and async quinn.

mod channel;
#[cfg(feature = "enet")]
mod enet;
mod frames;
mod idle;
#[cfg(feature = "quinn")]
mod quic;
mod udp;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use freshwire_bench::harness::{self, Figure, Samples, Table, Unit};

use channel::Channel;

/// A time, an id and 16 floats.
const SMALL_BYTES: usize = 76;
const LARGE_BYTES: usize = 1 << 20;
/// What Freshwire asks for, so that no peer loses packets for want of it.
#[cfg(any(feature = "enet", feature = "quinn"))]
const RECEIVE_BUFFER_BYTES: usize = 4 << 20;

pub type Args = harness::Plan<Test>;
type Run = harness::Run<Test>;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Test {
    /// Round trips, with both sides sleeping
    Blocking,
    /// Small messages a second, one way, counted at the receiver
    Rate,
    /// Messages of 1 MiB, one way
    Bulk,
    /// The processor time of 100 silent channels
    Idle,
}

/// A way for two processes to exchange messages.
trait Pipe: Sized {
    /// Listens, calls `invite` with what to dial, and waits for the partner.
    fn listen(invite: impl FnOnce(&str) -> Result<()>) -> Result<Self>;

    fn dial(address: &str) -> Result<Self>;

    fn send(&mut self, message: &[u8]) -> Result<()>;

    /// Copies the next message out. Its size is known.
    fn recv(&mut self, message: &mut [u8]) -> Result<()>;

    /// Sends `message` again and again, as fast as the receiver takes it.
    fn flood(&mut self, message: &[u8]) -> Result<()> {
        loop {
            self.send(message)?;
        }
    }

    fn recv_many(&mut self, count: usize, message: &mut [u8]) -> Result<()> {
        (0..count).try_for_each(|_| self.recv(message))
    }
}

struct Contender {
    name: &'static str,
    lead: fn(&Run) -> Result<Figure>,
    partner: fn(&str, Test) -> Result<()>,
}

impl Contender {
    fn of<P: Pipe>(name: &'static str) -> Self {
        Self { name, lead: lead::<P>, partner: partner::<P> }
    }
}

impl harness::Tests for Test {
    const COMMAND: &str = "loopback";
    const MILLIS: u64 = 300;
}

impl Test {
    fn table(self) -> Table {
        match self {
            Self::Blocking => Table::new("round trip, blocking", Unit::Nanoseconds),
            Self::Rate => Table::new("messages a second", Unit::PerSecond),
            Self::Bulk => Table::new("messages of 1 MiB", Unit::BitsPerSecond),
            Self::Idle => Table::new("100 silent channels", Unit::ShareOfCore),
        }
    }

    /// The baseline comes first.
    fn contenders(self) -> Vec<Contender> {
        let peers = match self {
            Self::Blocking => vec![
                Contender::of::<udp::Udp>("raw UDP"),
                #[cfg(feature = "enet")]
                Contender::of::<enet::Enet>("ENet reliable"),
                #[cfg(feature = "quinn")]
                Contender::of::<quic::Datagrams>("async quinn datagrams"),
            ],
            Self::Rate => vec![
                #[cfg(feature = "enet")]
                Contender::of::<enet::Enet>("ENet reliable"),
                #[cfg(feature = "quinn")]
                Contender::of::<quic::Datagrams>("async quinn datagrams"),
            ],
            Self::Bulk => vec![
                #[cfg(feature = "quinn")]
                Contender::of::<quic::Stream>("async quinn stream"),
                Contender::of::<frames::Frames>("Freshwire frames"),
            ],
            Self::Idle => {
                return vec![Contender {
                    name: "Freshwire",
                    lead: idle::lead,
                    partner: idle::partner,
                }];
            }
        };
        let ours = [
            Contender::of::<Channel<true>>("Freshwire events, threadless"),
            Contender::of::<Channel<false>>("Freshwire events, companion"),
        ];
        peers.into_iter().chain(ours).collect()
    }

    fn message(self) -> Vec<u8> {
        let bytes = if self == Self::Bulk { LARGE_BYTES } else { SMALL_BYTES };
        (0..bytes).map(|index| index as u8).collect()
    }
}

pub fn run(args: &Args) -> Result<()> {
    let tests = args.chosen();
    if let Some(address) = &args.partner {
        let contender = tests[0].contenders().into_iter().find(|it| it.name == args.only);
        return (contender.context("no such contender")?.partner)(address, tests[0]);
    }
    let cores = args.begin()?;
    for &test in tests {
        let mut table = test.table();
        args.take_turns(
            (test, cores),
            &test.contenders(),
            |it| it.name,
            |it, run| (it.lead)(run).map(|figure| table.record(it.name, figure)),
        )?;
        println!("{table}");
    }
    Ok(())
}

fn lead<P: Pipe>(run: &Run) -> Result<Figure> {
    let mut partner = None;
    let mut pipe = P::listen(|address| run.spawn_partner(address).map(|it| partner = Some(it)))?;
    let (mut message, mut received) = (run.test.message(), run.test.message());
    // The partner speaks first, so that its start is not timed.
    pipe.recv(&mut received)?;
    let figure = match run.test {
        Test::Blocking => Samples::collect(run.duration, || {
            message[0] = message[0].wrapping_add(1);
            pipe.send(&message)?;
            pipe.recv(&mut received)?;
            ensure!(received == message, "a reply is out of order");
            Ok(())
        })?
        .into(),
        Test::Bulk => {
            let bits = (LARGE_BYTES * u8::BITS as usize) as f64;
            (bits * arrival_rate(&mut pipe, run.duration, &mut received)?).into()
        }
        _ => arrival_rate(&mut pipe, run.duration, &mut received)?.into(),
    };
    ensure!(received == message, "a message arrived changed");
    // Killed first, so that it does not complain of the close.
    drop(partner);
    Ok(figure)
}

/// Messages a second, after a warm-up of the same length in which rate controllers settle.
fn arrival_rate(pipe: &mut impl Pipe, duration: Duration, message: &mut [u8]) -> Result<f64> {
    const BATCH_BYTES: usize = 64 << 10;
    let batch = BATCH_BYTES.div_ceil(message.len());
    let mut measure = || {
        let (start, mut count) = (Instant::now(), 0);
        while start.elapsed() < duration {
            pipe.recv_many(batch, message)?;
            count += batch;
        }
        Ok(count as f64 / start.elapsed().as_secs_f64())
    };
    measure().and_then(|_: f64| measure())
}

/// Runs until it is killed.
fn partner<P: Pipe>(address: &str, test: Test) -> Result<()> {
    let (mut pipe, mut message) = (P::dial(address)?, test.message());
    if test != Test::Blocking {
        return pipe.flood(&message);
    }
    loop {
        pipe.send(&message)?;
        pipe.recv(&mut message)?;
    }
}
