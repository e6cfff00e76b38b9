//! Channels on simulated links and virtual time, for testing programs that use Freshwire.
//!
//! The channels are the real ones with the real protocol engine; only QUIC and the socket are left
//! out. Nothing sleeps: blocking calls and [`Simulation::run_for`] move the clock to the next thing
//! that happens, so a minute's black-out takes a moment, and one seed always gives the same run.
//!
//! ```
//! use std::time::Duration;
//! use freshwire::sim::{LinkConfig, Simulation};
//!
//! let mut simulation = Simulation::new(1);
//! let link = LinkConfig::default().delay(Duration::from_millis(40));
//! let (mut operator, mut arm, _wire) = simulation.pair(link)?;
//!
//! let start = simulation.elapsed();
//! operator.send(b"grip")?;
//! arm.recv()?;
//! assert!(simulation.elapsed() - start >= Duration::from_millis(40));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use freshwire_proto::{CloseReason, Engine, Time};
pub use freshwire_sim::{Counters, LinkConfig, Preset, Trace};

use crate::driver::{Timer, waker_fn};
use crate::link::{Admit, Ends};
use crate::net::{self, Carrier, Session};
use crate::sync::Mutex;
use crate::{
    BindError, Channel, ChannelBuilder, ConnectError, Driver, Listener, ListenerBuilder, Options,
    Service, clock,
};

/// A virtual clock, and the driver of the channels that run on it.
///
/// While it exists, it is the clock of all that Freshwire does on this thread. So keep its
/// channels on this thread, and use no real channel or second simulation there meanwhile.
#[derive(Debug)]
pub struct Simulation {
    driver: Driver,
    next_seed: u64,
    doors: Vec<Door>,
    stays_on_its_thread: PhantomData<*const ()>,
}

/// The way into a simulated listener, for as long as that lives.
#[derive(Debug)]
pub(crate) struct Door {
    pub(crate) service: Service,
    pub(crate) options: Options,
    pub(crate) lobby: Weak<dyn Admit>,
}

impl Simulation {
    /// Starts the clock at zero. `seed` decides every loss and delay.
    pub fn new(seed: u64) -> Self {
        clock::set_virtual(Some(Time::ZERO));
        // Neighbouring seeds must not share links.
        let next_seed = seed.rotate_left(u32::BITS);
        Self {
            driver: Driver::on_virtual_time(),
            next_seed,
            doors: Vec::new(),
            stays_on_its_thread: PhantomData,
        }
    }

    /// Two connected channels with default options, on a link that is `link` each way.
    ///
    /// # Errors
    /// If the link is too bad to connect over.
    pub fn pair(&mut self, link: LinkConfig) -> Result<(Channel, Channel, Wire), ConnectError> {
        self.pair_with([link.clone(), link], [Options::new(), Options::new()])
    }

    /// As [`pair`](Self::pair), with each channel's outgoing link and options. Connecting takes
    /// virtual time.
    ///
    /// # Errors
    /// If an option is out of range, or the link is too bad to connect over.
    pub fn pair_with(
        &mut self,
        links: [LinkConfig; 2],
        options: [Options; 2],
    ) -> Result<(Channel, Channel, Wire), ConnectError> {
        let options = options.map(|options| options.driver(&self.driver));
        let ([first, second], wire) = self.join(links, &options)?;
        Ok((Channel::from_ends(first, &options[0]), Channel::from_ends(second, &options[1]), wire))
    }

    /// Binds a listener that only [`connect`](Self::connect) reaches, by its name or ticket. What
    /// the builder says about addresses and access is ignored.
    ///
    /// # Errors
    /// If the name is in use, or an option is out of range.
    pub fn listen(&mut self, builder: ListenerBuilder) -> Result<Listener, BindError> {
        let (listener, door) = builder.bind_simulated(&self.driver)?;
        self.doors.retain(|door| door.lobby.strong_count() > 0);
        if self.doors.iter().any(|other| other.service.name == door.service.name) {
            return Err(BindError::NameInUse { name: door.service.name });
        }
        self.doors.push(door);
        Ok(listener)
    }

    /// Connects to a simulated listener, over a link that is `link` each way. That takes virtual
    /// time. The wire's direction 0 leads to the listener.
    ///
    /// # Errors
    /// If there is no such listener, it refuses, or the link is too bad to connect over.
    pub fn connect(
        &mut self,
        builder: ChannelBuilder,
        link: LinkConfig,
    ) -> Result<(Channel, Wire), ConnectError> {
        let (Service { name, kind }, options) = builder.into_simulated()?;
        let door = self.doors.iter().find(|door| door.service.name == name);
        let found = door.and_then(|door| Some((door, door.lobby.upgrade()?)));
        let (door, lobby) = found.ok_or(ConnectError::NotFound { name })?;
        if let Some(wanted) = kind.filter(|kind| door.service.kind.as_ref() != Some(kind)) {
            return Err(ConnectError::WrongType { wanted });
        }
        if !lobby.reserve() {
            return Err(ConnectError::Busy);
        }
        let options = [options.driver(&self.driver), door.options.clone()];
        let ([client, server], wire) =
            self.join([link.clone(), link], &options).inspect_err(|_| lobby.release())?;
        lobby.admit(server);
        Ok((Channel::from_ends(client, &options[0]), wire))
    }

    fn join(
        &mut self,
        links: [LinkConfig; 2],
        options: &[Options; 2],
    ) -> Result<([Ends; 2], Wire), ConnectError> {
        options.iter().try_for_each(Options::check)?;
        let directions = links.map(|link| {
            self.next_seed = self.next_seed.wrapping_add(1);
            Direction::new(&self.driver, link, self.next_seed)
        });
        let rtt =
            directions.iter().map(|direction| direction.link.lock().config().base_delay()).sum();
        let sessions = [0, 1].map(|side| {
            let session = self.session(&options[side], &directions[side], rtt);
            directions[1 - side].receiver.get_or_init(|| Arc::downgrade(&session));
            session
        });
        while !sessions.iter().all(|session| session.lock().engine.is_established()) {
            if sessions.iter().any(|session| session.lock().engine.closed().is_some()) {
                return Err(ConnectError::TimedOut { target: "the simulated peer".into() });
            }
            self.driver.turn(Time::NEVER);
        }
        let ends = [0, 1].map(|side| {
            net::ends(sessions[side].clone(), Weak::new(), &self.driver, &options[side])
        });
        Ok((ends, Wire(directions)))
    }

    /// Lets `duration` pass.
    pub fn run_for(&self, duration: Duration) {
        self.driver.run_for(duration);
    }

    /// The time since it began, which is also the time of a link's black-outs and traces.
    pub fn elapsed(&self) -> Duration {
        clock::now() - Time::ZERO
    }

    /// The driver of its channels.
    pub fn driver(&self) -> &Driver {
        &self.driver
    }

    /// A session that lives as long as the driver, so that it can close with no handle left.
    fn session(
        &self,
        options: &Options,
        out: &Arc<Direction>,
        rtt: Duration,
    ) -> Arc<Session<Simulated>> {
        let slot = Arc::new(OnceLock::<Arc<Session<Simulated>>>::new());
        let timed = Arc::clone(&slot);
        let timer = self.driver.timer(waker_fn(move || {
            timed.wait().update(|state, _| state.handle_timeout());
        }));
        let config =
            net::engine_config(options, net::hello(options, "simulated", None, &[]), true, rtt);
        let carrier =
            Simulated { out: Arc::clone(out), overhead: config.carrier_bytes, owes_farewell: true };
        let now = clock::now();
        let session =
            slot.get_or_init(|| Session::new(now, Engine::new(now, config), carrier, timer));
        session.update(|_, _| ());
        Arc::clone(session)
    }
}

impl Drop for Simulation {
    fn drop(&mut self) {
        clock::set_virtual(None);
    }
}

/// The link between a pair of channels. Direction 0 leads from the first to the second.
pub struct Wire([Arc<Direction>; 2]);

impl Wire {
    /// Changes both directions from now on. Packets that are on their way go on.
    pub fn reconfigure(&self, link: LinkConfig) {
        self.reconfigure_each([link.clone(), link]);
    }

    /// Changes each direction from now on.
    pub fn reconfigure_each(&self, links: [LinkConfig; 2]) {
        for (direction, link) in self.0.iter().zip(links) {
            direction.with_link(|current| current.reconfigure(clock::now(), link));
        }
    }

    /// What each direction has carried and dropped.
    pub fn counters(&self) -> [Counters; 2] {
        self.0.each_ref().map(|direction| direction.link.lock().counters())
    }
}

impl fmt::Debug for Wire {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Wire").field(&self.counters()).finish()
    }
}

#[derive(Clone)]
enum Packet {
    Engine(Vec<u8>),
    /// Stands for QUIC's close.
    Farewell(CloseReason),
}

struct Direction {
    link: Mutex<freshwire_sim::Link<Packet>>,
    arrival: Timer,
    receiver: OnceLock<Weak<Session<Simulated>>>,
}

impl Direction {
    fn new(driver: &Driver, link: LinkConfig, seed: u64) -> Arc<Self> {
        Arc::new_cyclic(|me: &Weak<Self>| {
            let me = me.clone();
            let arrival =
                driver.timer(waker_fn(move || me.upgrade().iter().for_each(|me| me.deliver())));
            let link = Mutex::new(freshwire_sim::Link::new(link, seed));
            Self { link, arrival, receiver: OnceLock::new() }
        })
    }

    fn with_link<T>(&self, change: impl FnOnce(&mut freshwire_sim::Link<Packet>) -> T) -> T {
        let mut link = self.link.lock();
        let outcome = change(&mut link);
        self.arrival.set(link.next_arrival());
        outcome
    }

    fn deliver(&self) {
        while let Some(packet) = self.with_link(|link| link.receive(clock::now())) {
            let Some(receiver) = self.receiver.get().and_then(Weak::upgrade) else { continue };
            receiver.update(|state, now| match packet {
                Packet::Engine(_) if state.engine.is_finished() => {
                    state.carrier.owes_farewell = true
                }
                Packet::Engine(packet) => state.engine.handle_packet(now, &packet),
                Packet::Farewell(reason) => {
                    state.carrier.owes_farewell = false;
                    state.engine.abort(reason);
                }
            });
        }
    }
}

struct Simulated {
    out: Arc<Direction>,
    overhead: usize,
    /// As QUIC does, a finished side answers each packet with its close.
    owes_farewell: bool,
}

impl Carrier for Simulated {
    fn transmit(&mut self, now: Time, engine: &mut Engine) -> Time {
        let send = |bytes: usize, packet| {
            self.out.with_link(|link| link.send(now, self.overhead + bytes, packet))
        };
        let mut packet = Vec::new();
        while engine.poll_transmit(now, &mut packet) {
            send(packet.len(), Packet::Engine(std::mem::take(&mut packet)));
        }
        let Some(closed) = engine.closed().filter(|_| engine.is_finished()) else {
            return engine.poll_timeout();
        };
        if self.owes_farewell {
            send(0, Packet::Farewell(net::as_the_peer_sees(closed.reason())));
            self.owes_farewell = false;
        }
        Time::NEVER
    }
}
