//! Freshwire, through its public API.

use std::hint::black_box;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use freshwire::{Listener, Message, Options, Outgoing};
use freshwire_bench::harness::{self, Figure};
use rustix::time::{ClockId, clock_gettime};

use super::{Bytes, MESSAGE_BYTES, Pipe, Role, Run, Test};

/// How messages are sent.
pub trait Kind: Default {
    fn send(&mut self, channel: &mut freshwire::Channel, message: &Bytes) -> Result<()>;
}

#[derive(Default)]
pub struct Events;

impl Kind for Events {
    #[inline]
    fn send(&mut self, channel: &mut freshwire::Channel, message: &Bytes) -> Result<()> {
        Ok(channel.send(message)?)
    }
}

/// Values under `KEYS` keys in turn.
#[derive(Default)]
pub struct State<const KEYS: u64>(u64);

impl<const KEYS: u64> Kind for State<KEYS> {
    #[inline]
    fn send(&mut self, channel: &mut freshwire::Channel, message: &Bytes) -> Result<()> {
        self.0 = (self.0 + 1) % KEYS;
        Ok(channel.set(self.0, message)?)
    }
}

/// A named value with a lifetime, as a control loop sends. Neither end has a short cut for it.
#[derive(Default)]
pub struct Expiring;

impl Kind for Expiring {
    #[inline]
    fn send(&mut self, channel: &mut freshwire::Channel, message: &Bytes) -> Result<()> {
        Ok(channel.set("velocity", Outgoing::new(message).lifetime(Duration::from_secs(60)))?)
    }
}

pub struct Channel<K, const SPIN: bool> {
    listener: Option<Listener>,
    channel: Option<freshwire::Channel>,
    kind: K,
}

impl<K, const SPIN: bool> Channel<K, SPIN> {
    /// The lead accepts at its first use.
    #[inline]
    fn parts(&mut self) -> Result<(&mut freshwire::Channel, &mut K)> {
        match (&mut self.channel, &self.listener) {
            (Some(channel), _) => Ok((channel, &mut self.kind)),
            (empty, Some(listener)) => Ok((empty.insert(listener.accept()?), &mut self.kind)),
            (None, None) => bail!("neither a channel nor a listener"),
        }
    }
}

impl<K: Kind, const SPIN: bool> Pipe for Channel<K, SPIN> {
    fn open(place: &Path, role: Role) -> Result<Self> {
        let name = format!("bench {}", place.display());
        let options = Options::new().spin(Duration::from_secs(SPIN.into()));
        let (listener, channel) = match role {
            Role::Lead => (Some(Listener::builder(name).options(options).bind()?), None),
            Role::Partner => {
                (None, Some(freshwire::Channel::builder(name).options(options).connect()?))
            }
        };
        Ok(Self { listener, channel, kind: K::default() })
    }

    #[inline]
    fn send(&mut self, message: &Bytes) -> Result<()> {
        let (channel, kind) = self.parts()?;
        kind.send(channel, message)
    }

    #[inline]
    fn recv(&mut self, message: &mut Bytes) -> Result<()> {
        match &self.parts()?.0.recv()? {
            Message::Event(event) => message.copy_from_slice(event.data()),
            Message::State(state) => message.copy_from_slice(state.data()),
            other => bail!("unexpected {other:?}"),
        }
        Ok(())
    }
}

type Sleepy = Channel<State<1>, false>;

/// Sets one key again and again, while the reader is away.
pub fn overwrite(run: &Run) -> Result<Figure> {
    let mut pipe = Sleepy::open(run.place.path(), Role::Lead)?;
    let partner = run.spawn_partner(run.place.path())?;
    let (channel, _) = pipe.parts()?;
    let message = [1; MESSAGE_BYTES];
    let rate = harness::rate(run.duration, || Ok(channel.set(0, black_box(&message))?))?;
    std::fs::write(run.place.path().join(DONE), [])?;
    partner.finish()?;
    Ok(rate.into())
}

const DONE: &str = "done";

/// Stays away until the lead is done, and then finds one value.
pub fn read_late(place: &Path, _: Test) -> Result<()> {
    let mut pipe = Sleepy::open(place, Role::Partner)?;
    while !place.join(DONE).exists() {
        std::thread::sleep(Duration::from_millis(10));
    }
    let (channel, _) = pipe.parts()?;
    ensure!(matches!(channel.recv()?, Message::State(state) if state.replaced() > 0));
    ensure!(channel.try_recv()?.is_none(), "a value was queued, not replaced");
    Ok(())
}

/// The share of a core that a process spends on `channels` silent channels, holding both ends.
pub fn idle_load(channels: usize, duration: Duration) -> Result<f64> {
    let name = format!("bench {}", std::process::id());
    let listener = Listener::builder(&name).bind()?;
    let pair = |_| Ok((freshwire::Channel::connect(&name)?, listener.accept()?));
    let _open = (0..channels).map(pair).collect::<Result<Vec<_>>>()?;
    let used = || Duration::try_from(clock_gettime(ClockId::ProcessCPUTime));
    let before = used()?;
    std::thread::sleep(duration);
    Ok((used()? - before).div_duration_f64(duration))
}
