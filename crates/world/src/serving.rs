//! What a hub and a relay share: listening, running, and stopping.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{fmt, io};

use freshwire::{Listener, ListenerBuilder, Options, Ticket};
use parking_lot::Mutex;

use crate::clock::Time;
use crate::link::channel_options;
use crate::router::{Router, Settings, Token};
use crate::token::random;
use crate::wire::SERVICE_TYPE;
use crate::{Error, Stats};

const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
/// How fresh the statistics of a server on its own thread are.
const STATS_INTERVAL: Duration = Duration::from_millis(100);

/// The choices that both builders offer.
#[derive(Debug, Default)]
pub(crate) struct Choices {
    pub(crate) listener: Option<ListenerBuilder>,
    pub(crate) options: Options,
    pub(crate) settings: Settings,
}

/// Gives a builder with a field `choices` its setters for those.
macro_rules! choices {
    () => {
        /// Where and how it listens: its name, address, identity file and limit on peers. Default:
        /// a unique name, and a free port on loopback. It must be on the
        /// [`network`](freshwire::ListenerBuilder::network). The service type, the options and the
        /// check of tokens are set for you: its own ticket gets in, and so do invitations.
        pub fn listener(mut self, listener: freshwire::ListenerBuilder) -> Self {
            self.choices.listener = Some(listener);
            self
        }

        /// The options of its channels, such as a driver. The limits on keys, state and events'
        /// bytes are set for you.
        pub fn options(mut self, options: freshwire::Options) -> Self {
            self.choices.options = options;
            self
        }

        /// The members that it admits, with those at relays below it and the logins that wait for
        /// an answer. Its own links have the listener's
        /// [`max_peers`](freshwire::ListenerBuilder::max_peers) too. Default: 16,384.
        pub fn max_members(mut self, members: usize) -> Self {
            self.choices.settings.max_members = members;
            self
        }

        /// The longest that a change waits to share a packet with others. The wait is 50 µs for
        /// each link, up to this. Keep it under the members' own interval. Default: 40 ms.
        pub fn max_send_interval(mut self, interval: std::time::Duration) -> Self {
            self.choices.settings.max_send_interval = interval;
            self
        }

        /// How long a member may be unreachable before it is logged out. Default: 10 s.
        pub fn member_timeout(mut self, timeout: std::time::Duration) -> Self {
            self.choices.settings.member_timeout = timeout;
            self
        }

        /// The events that may wait for one link, beyond its channel's 4 MiB and one snapshot,
        /// before it is closed as lagged. Default: 8 MiB.
        pub fn max_backlog_bytes(mut self, bytes: usize) -> Self {
            self.choices.settings.max_backlog_bytes = bytes;
            self
        }
    };
}
pub(crate) use choices;

/// A router that listens.
pub(crate) struct Server {
    pub(crate) router: Router,
    pub(crate) ticket: Ticket,
    pub(crate) stopper: Stopper,
}

impl Server {
    /// `kind` begins the default name.
    pub(crate) fn bind(mut router: Router, kind: &str, choices: Choices) -> Result<Self, Error> {
        let listener = choices
            .listener
            .unwrap_or_else(|| Listener::builder(kind).unique_name(true).network("127.0.0.1:0"));
        router.options = choices.options.clone();
        let (keyring, has_key) = (router.keyring().clone(), Arc::new(AtomicBool::new(false)));
        // The key comes from the listener, so a member can be back from a restart before it is
        // known. A refusal would be for good, and the login checks the token again anyway.
        let may_connect = {
            let has_key = has_key.clone();
            move |token: &str| !has_key.load(Ordering::Acquire) || keyring.is_signed(token)
        };
        let listener =
            listener.service_type(SERVICE_TYPE).options(channel_options(choices.options));
        let listener = listener.also_admit(may_connect).bind()?;
        let ticket = listener.ticket().clone();
        // With no token it invites nobody, but the relays below still know it by its key.
        let unused = || format!("{:016x}{:016x}", random(), random());
        router.keyring().set_secret(&ticket.token().map_or_else(unused, String::from));
        has_key.store(true, Ordering::Release);
        router.listen(listener);
        let waker = router.waits.waker(Token::Wake.into());
        Ok(Self { router, ticket, stopper: Stopper { is_stopped: Arc::default(), waker } })
    }

    pub(crate) fn turn(&mut self, timeout: Duration) -> Result<(), Error> {
        self.router.turn(timeout);
        self.router.failure().cloned().map_or(Ok(()), Err)
    }

    pub(crate) fn run(mut self, mut after_turn: impl FnMut(&Router)) -> Result<(), Error> {
        let mut outcome = Ok(());
        while outcome.is_ok() && !self.stopper.is_stopped() {
            outcome = self.turn(Duration::MAX);
            after_turn(&self.router);
        }
        self.close();
        outcome
    }

    pub(crate) fn close(mut self) {
        self.router.close(CLOSE_TIMEOUT);
    }

    pub(crate) fn spawn(self) -> io::Result<Running> {
        let (ticket, stopper) = (self.ticket.clone(), self.stopper.clone());
        let stats = Arc::new(Mutex::new(self.router.stats()));
        let (latest, mut updated) = (stats.clone(), Time::now());
        let thread = thread::Builder::new().name("freshwire-world".into()).spawn(move || {
            self.run(|router| {
                if updated.elapsed() >= STATS_INTERVAL {
                    (*latest.lock(), updated) = (router.stats(), Time::now());
                }
            })
        })?;
        Ok(Running { ticket, stopper, stats, thread: Some(thread) })
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.router.stats().fmt(f)
    }
}

/// Stops a hub or a relay from another thread.
#[derive(Clone, Debug)]
pub struct Stopper {
    is_stopped: Arc<AtomicBool>,
    waker: Waker,
}

impl Stopper {
    /// Makes `run` close and return, and ends the wait of a `turn`.
    pub fn stop(&self) {
        self.is_stopped.store(true, Ordering::Relaxed);
        self.waker.wake_by_ref();
    }

    /// Whether [`stop`](Self::stop) has been called.
    pub fn is_stopped(&self) -> bool {
        self.is_stopped.load(Ordering::Relaxed)
    }
}

/// A hub or a relay on a thread of its own. Dropping this stops it.
#[derive(Debug)]
#[must_use = "dropping this stops the hub or relay"]
pub struct Running {
    ticket: Ticket,
    stopper: Stopper,
    stats: Arc<Mutex<Stats>>,
    thread: Option<JoinHandle<Result<(), Error>>>,
}

impl Running {
    /// Its own ticket, which admits members and relays.
    pub fn ticket(&self) -> &Ticket {
        &self.ticket
    }

    /// Its statistics, at most about 200 ms old.
    pub fn stats(&self) -> Stats {
        self.stats.lock().clone()
    }

    /// A function that gives its [`stats`](Self::stats) on any thread, and the last ones once it
    /// has ended.
    pub fn stats_source(&self) -> impl Fn() -> Stats + Clone + Send + Sync + use<> {
        let stats = self.stats.clone();
        move || stats.lock().clone()
    }

    /// A handle that stops it.
    pub fn stopper(&self) -> Stopper {
        self.stopper.clone()
    }

    /// Whether it has ended, as a relay does when its hub refuses it for good.
    pub fn has_ended(&self) -> bool {
        self.thread.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// Stops it, and tells why if it had ended already. A hook's panic goes on from here.
    pub fn stop(self) -> Result<(), Error> {
        self.stopper.stop();
        self.wait()
    }

    /// Waits until it is stopped or has ended by itself, and returns as [`stop`](Self::stop) does.
    pub fn wait(mut self) -> Result<(), Error> {
        let ended = self.thread.take().map_or(Ok(Ok(())), JoinHandle::join);
        ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stopper.stop();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
