//! Joins channels over each path, and reads them in ways that make cases short.

use std::cell::{Cell, RefCell};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::task::{Context, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use freshwire::sim::{LinkConfig, Simulation};
use freshwire::{
    Channel, ChannelBuilder, Closed, Command, Driver, Lane, Listener, ListenerBuilder, Message,
    Options, Path, Publisher, SendError, Sender, Target,
};
pub(crate) use futures_lite::future::zip;

/// How long anything may take that must happen. Only a failing test waits this long.
pub(crate) const PATIENCE: Duration = secs(30);
pub(crate) const NOTHING: [&str; 0] = [];
/// Names the seed of the simulated links, to try others than the first.
const SEED_VARIABLE: &str = "FRESHWIRE_TEST_SEED";

pub(crate) type Task<'a> = Pin<Box<dyn Future<Output = ()> + 'a>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Setup {
    Local,
    LocalThreadless,
    Network,
    NetworkThreadless,
    Simulated,
    /// A fifth of the packets are lost, and the rest are reordered and duplicated.
    SimulatedWithFaults,
}

pub(crate) struct Rig {
    setup: Setup,
    driver: Option<Driver>,
    simulation: Option<RefCell<Simulation>>,
    start: Instant,
}

impl Rig {
    pub(crate) fn new(setup: Setup) -> Self {
        let simulated = matches!(setup, Setup::Simulated | Setup::SimulatedWithFaults);
        let simulation = simulated.then(|| Simulation::new(seed()));
        let driver = match setup {
            Setup::LocalThreadless | Setup::NetworkThreadless => Some(Driver::new().unwrap()),
            _ => simulation.as_ref().map(|simulation| simulation.driver().clone()),
        };
        Self { setup, driver, simulation: simulation.map(RefCell::new), start: Instant::now() }
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn setup(&self) -> Setup {
        self.setup
    }

    pub(crate) fn path(&self) -> Path {
        match self.setup {
            Setup::Local | Setup::LocalThreadless => Path::Local,
            _ => Path::Network,
        }
    }

    pub(crate) fn loses_packets(&self) -> bool {
        self.setup == Setup::SimulatedWithFaults
    }

    /// How often to repeat a case whose point is to meet many different faults.
    pub(crate) fn repeats(&self, with_faults: usize) -> usize {
        if self.loses_packets() { with_faults } else { 2 }
    }

    pub(crate) fn pair(&self) -> (Channel, Channel) {
        self.pair_with(Options::new())
    }

    pub(crate) fn pair_with(&self, options: Options) -> (Channel, Channel) {
        self.pair_of(options.clone(), options)
    }

    pub(crate) fn pair_of(&self, a: Options, b: Options) -> (Channel, Channel) {
        if let Some(simulation) = &self.simulation {
            let link = self.link();
            let options = [self.adapt(a), self.adapt(b)];
            let (a, b, _) =
                simulation.borrow_mut().pair_with([link.clone(), link], options).unwrap();
            // Nothing is handed over until the clocks have been compared, which loss can delay.
            self.sleep(if self.loses_packets() { secs(3) } else { ms(0) });
            return (a, b);
        }
        let listener = self.listener(&unique_name()).options(self.adapt(b)).bind().unwrap();
        let a = self.dialer(listener.ticket()).options(self.adapt(a)).connect().unwrap();
        let b = accept(&listener);
        assert_eq!((a.path(), b.path()), (self.path(), self.path()));
        (a, b)
    }

    pub(crate) fn listener(&self, name: &str) -> ListenerBuilder {
        let builder = Listener::builder(name).options(self.adapt(Options::new()));
        if self.path() == Path::Network { builder.network("127.0.0.1:0") } else { builder }
    }

    pub(crate) fn dialer(&self, target: impl Into<Target>) -> ChannelBuilder {
        let options = self.adapt(Options::new());
        Channel::builder(target).path(self.path()).timeout(PATIENCE).options(options)
    }

    /// Binds on this rig's path, which may be simulated.
    pub(crate) fn bind(&self, builder: ListenerBuilder) -> Listener {
        match &self.simulation {
            Some(simulation) => simulation.borrow_mut().listen(builder).unwrap(),
            None => builder.bind().unwrap(),
        }
    }

    /// Connects to what [`bind`](Self::bind) gave.
    pub(crate) fn connect(&self, builder: ChannelBuilder) -> Channel {
        match &self.simulation {
            Some(simulation) => simulation.borrow_mut().connect(builder, self.link()).unwrap().0,
            None => builder.connect().unwrap(),
        }
    }

    pub(crate) fn publisher(&self, options: Options) -> Publisher {
        Publisher::new(self.bind(self.listener(&unique_name()).options(self.adapt(options))))
    }

    pub(crate) fn subscribe(&self, publisher: &Publisher) -> Channel {
        self.connect(self.dialer(publisher.ticket()))
    }

    fn link(&self) -> LinkConfig {
        if self.loses_packets() { faulty_link() } else { delayed(ms(5)) }
    }

    /// A stalled test machine must not add notices of silence to what a case expects.
    pub(crate) fn adapt(&self, options: Options) -> Options {
        let options = options.unreachable_after(PATIENCE);
        self.driver.iter().fold(options, Options::driver)
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.simulation.as_ref().map_or(self.start.elapsed(), |sim| sim.borrow().elapsed())
    }

    pub(crate) fn sleep(&self, duration: Duration) {
        match &self.driver {
            Some(driver) => driver.run_for(duration),
            None => thread::sleep(duration),
        }
    }

    /// Spreads a case's writes over many packets, where that costs no real time.
    pub(crate) fn sleep_if_virtual(&self, duration: Duration) {
        if self.simulation.is_some() {
            self.sleep(duration);
        }
    }

    /// Lets the paths work for a moment.
    pub(crate) fn pause(&self) {
        self.sleep(if self.simulation.is_some() { ms(1) } else { Duration::from_micros(100) });
    }

    #[track_caller]
    pub(crate) fn eventually(&self, what: &str, mut holds: impl FnMut() -> bool) {
        let deadline = self.elapsed() + PATIENCE;
        while !holds() {
            assert!(self.elapsed() < deadline, "it never happened that {what}");
            self.pause();
        }
    }

    #[track_caller]
    pub(crate) fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        let outcome = Cell::new(None);
        self.run_tasks(vec![Box::pin(async { outcome.set(Some(future.await)) })]);
        outcome.into_inner().unwrap()
    }

    /// A strict executor: it polls a task only when that task's own waker was woken.
    #[track_caller]
    pub(crate) fn run_tasks(&self, tasks: Vec<Task>) {
        let flag = || Arc::new(Flag { woken: AtomicBool::new(true), thread: thread::current() });
        let mut tasks: Vec<_> = tasks.into_iter().map(|task| (task, flag())).collect();
        let mut last_poll = self.elapsed();
        while !tasks.is_empty() {
            assert!(self.elapsed() < last_poll + PATIENCE, "a task was never woken");
            let mut polled = false;
            tasks.retain_mut(|(task, flag)| {
                let waker = Waker::from(flag.clone());
                let woken = flag.woken.swap(false, Ordering::SeqCst);
                polled |= woken;
                !woken || task.as_mut().poll(&mut Context::from_waker(&waker)).is_pending()
            });
            match (polled, &self.driver) {
                (true, _) => last_poll = self.elapsed(),
                (false, Some(_)) => self.pause(),
                (false, None) => thread::park_timeout(secs(1)),
            }
        }
    }
}

struct Flag {
    woken: AtomicBool,
    thread: Thread,
}

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.woken.store(true, Ordering::SeqCst);
        self.thread.unpark();
    }
}

/// Printed, so that a failing test shows it.
pub(crate) fn seed() -> u64 {
    let seed = std::env::var(SEED_VARIABLE).map_or(1, |text| text.parse().expect("not a number"));
    println!("{SEED_VARIABLE}={seed}");
    seed
}

pub(crate) fn delayed(delay: Duration) -> LinkConfig {
    LinkConfig::default().delay(delay)
}

pub(crate) fn faulty_link() -> LinkConfig {
    delayed(ms(5)).jitter(ms(4)).reorder(true).loss(0.2).duplicate(0.05)
}

pub(crate) const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

pub(crate) const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub(crate) fn unique_name() -> String {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    format!("conformance-{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed))
}

/// Runs a wait of [`PATIENCE`] that must end by being woken, and not by running out.
#[track_caller]
pub(crate) fn promptly<T>(wait: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let outcome = wait();
    assert!(start.elapsed() < PATIENCE, "the wait was never woken");
    outcome
}

#[track_caller]
pub(crate) fn accept(listener: &Listener) -> Channel {
    promptly(|| listener.accept_timeout(PATIENCE)).unwrap().expect("nobody connected")
}

#[track_caller]
pub(crate) fn flush(sender: &Sender) {
    promptly(|| sender.flush(PATIENCE)).unwrap();
}

/// Sends the events "0", "1", ... until the queue is full, and returns how many fitted.
#[track_caller]
pub(crate) fn fill(lane: &mut Lane) -> usize {
    for sent in 0..10_000 {
        match lane.try_send(&sent.to_string()) {
            Err(SendError::Full) => return sent,
            outcome => outcome.unwrap(),
        }
    }
    panic!("the queue has no bound");
}

#[track_caller]
pub(crate) fn next(channel: &mut Channel) -> Message {
    promptly(|| channel.recv_timeout(PATIENCE)).unwrap().expect("nothing arrived")
}

#[track_caller]
pub(crate) fn next_now(channel: &mut Channel) -> Option<Message> {
    channel.try_recv().unwrap()
}

#[track_caller]
pub(crate) fn next_command(channel: &mut Channel) -> Command {
    match next(channel) {
        Message::Command(command) => command,
        other => panic!("{other:?} came in place of a command"),
    }
}

/// Waits for the channel to end, with no message before that.
#[track_caller]
pub(crate) fn ending(channel: &mut Channel) -> Closed {
    promptly(|| channel.recv_timeout(PATIENCE)).expect_err("the channel goes on")
}

/// Waits for `count` messages, and describes them.
pub(crate) fn take(channel: &mut Channel, count: usize) -> Vec<String> {
    (0..count).map(|_| describe(&next(channel))).collect()
}

/// Describes the messages that are there now.
pub(crate) fn waiting(channel: &mut Channel) -> Vec<String> {
    std::iter::from_fn(|| next_now(channel)).map(|message| describe(&message)).collect()
}

pub(crate) fn describe(message: &Message) -> String {
    let line = match message {
        Message::State(state) => format!("{}={}", state.key(), text(state.data())),
        Message::Removed(removed) => format!("removed {}", removed.key()),
        Message::Stale(stale) => format!("stale {}", stale.key()),
        Message::Event(event) => format!("event {}", text(event.data())),
        Message::Command(command) => format!("command {}", text(command.data())),
        Message::Lossy(unit) => format!("lossy {}", text(unit.data())),
        Message::LaneClosed(_) => "closed".into(),
        other => format!("{other:?}").to_lowercase(),
    };
    match message.lane() {
        None | Some(0) => line,
        Some(lane) => format!("{lane}: {line}"),
    }
}

pub(crate) fn text(data: &[u8]) -> String {
    match data.len() {
        0..=32 => data.escape_ascii().to_string(),
        bytes => format!("<{bytes} bytes>"),
    }
}

pub(crate) fn lines<const N: usize>(lines: [&str; N]) -> Vec<String> {
    lines.map(String::from).into()
}

pub(crate) fn sorted(mut lines: Vec<String>) -> Vec<String> {
    lines.sort();
    lines
}

pub(crate) fn number(data: &[u8]) -> u64 {
    u64::from_le_bytes(data.try_into().unwrap())
}

/// Bytes that differ with `seed`. Their period is a prime, so a misplaced piece shows.
pub(crate) fn pattern(bytes: usize, seed: u64) -> Vec<u8> {
    const PERIOD: usize = 65_537;
    let mut dice = Dice::new(seed);
    let period: Vec<_> = (0..bytes.min(PERIOD)).map(|_| dice.below(256) as u8).collect();
    let mut pattern = period.repeat(bytes.div_ceil(PERIOD));
    pattern.truncate(bytes);
    pattern
}

pub(crate) struct Dice(rand_pcg::Pcg32);

impl Dice {
    pub(crate) fn new(seed: u64) -> Self {
        Self(rand::SeedableRng::seed_from_u64(seed))
    }

    pub(crate) fn below(&mut self, bound: u64) -> u64 {
        rand::Rng::random_range(&mut self.0, 0..bound)
    }
}
