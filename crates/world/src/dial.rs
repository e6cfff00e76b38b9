//! Finds a way into the world through a list of tickets, again and again.

use std::sync::{Arc, Weak};
use std::task::Waker;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use freshwire::{Channel, ConnectError, Options, Path, Ticket};
use parking_lot::Mutex;

use crate::link::channel_options;
use crate::token::{is_invitation, random};
use crate::wire::{SERVICE_TYPE, Secret};
use crate::{Refusal, RefusalKind};

/// How long a ticket gets before the next is tried. It doubles with each round, for slow links.
const FIRST_PATIENCE: Duration = Duration::from_secs(1);
const MAX_PATIENCE: Duration = Duration::from_secs(4);
const PAUSE_BETWEEN_ROUNDS: Duration = Duration::from_millis(500);
/// How much longer than its search a caller waits. If nothing answers, the search's error says more.
pub(crate) const SEARCH_GRACE: Duration = Duration::from_secs(5);

/// Makes connections. Tests put one here that connects on virtual time.
pub(crate) trait Dial: Send {
    /// Begins to look for a connection, in place of any search that is under way.
    fn start(&mut self, search: Search);
    fn cancel(&mut self);
    /// The search's outcome, once. Until there is one, `waker` is woken when it comes.
    fn poll(&mut self, waker: &Waker) -> Option<Result<Dialled, ConnectError>>;
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Search {
    /// The ticket that was in use. It is tried last.
    pub(crate) last: Option<usize>,
    /// The connection through that ticket is silent but may recover, so only others are tried.
    pub(crate) others_only: bool,
    /// Wait between half of this and all of it first, so that a crowd does not return in step.
    pub(crate) pause: Duration,
    /// Without this, it ends only if every ticket is refused for good.
    pub(crate) timeout: Option<Duration>,
}

pub(crate) struct Dialled {
    pub(crate) channel: Channel,
    pub(crate) ticket: usize,
    pub(crate) token: Option<Secret<String>>,
}

/// Tickets or local names, and how to connect to them.
#[derive(Clone, Debug)]
pub(crate) struct Routes {
    targets: Vec<Secret<String>>,
    pub(crate) path: Option<Path>,
    pub(crate) options: Options,
}

impl Routes {
    pub(crate) fn new(target: impl fmt::Display) -> Self {
        Self { targets: vec![Secret(target.to_string())], path: None, options: Options::new() }
    }

    pub(crate) fn add(&mut self, target: impl fmt::Display) {
        self.targets.push(Secret(target.to_string()));
    }

    /// The local path can prove only a listener's own token.
    pub(crate) fn check(&self) -> Result<(), Refusal> {
        let is_invited = |target: &Secret<String>| {
            target.0.parse::<Ticket>().is_ok_and(|ticket| ticket.token().is_some_and(is_invitation))
        };
        if self.path == Some(Path::Local) && self.targets.iter().any(is_invited) {
            return Err(RefusalKind::BadToken.because(
                "an invitation works only on the network path; do not ask for the local one",
            ));
        }
        Ok(())
    }

    pub(crate) fn connect(
        &self,
        ticket: usize,
        timeout: Duration,
    ) -> Result<Dialled, ConnectError> {
        let target = &self.targets[ticket].0;
        let builder = Channel::builder(target).service_type(SERVICE_TYPE).path(self.path);
        let options = channel_options(self.options.clone());
        let channel = builder.options(options).timeout(timeout).connect()?;
        let token = target.parse::<Ticket>().ok().and_then(|t| Some(Secret(t.token()?.into())));
        Ok(Dialled { channel, ticket, token })
    }

    /// `None` if the search was called off, or there is nothing to try.
    fn search(
        &self,
        search: Search,
        is_wanted: impl Fn() -> bool,
    ) -> Option<Result<Dialled, ConnectError>> {
        let (count, first) = (self.targets.len(), search.last.map_or(0, |last| last + 1));
        let tickets = (first..first + count - usize::from(search.others_only)).map(|n| n % count);
        let began = Instant::now();
        let left = || search.timeout.map_or(Duration::MAX, |t| t.saturating_sub(began.elapsed()));
        let (mut pause, mut patience) = (search.pause, FIRST_PATIENCE);
        loop {
            thread::sleep(pause.mul_f64(0.5 + (random() % 512) as f64 / 1024.0));
            let (mut failure, mut has_hope) = (None, false);
            for ticket in tickets.clone() {
                if !is_wanted() {
                    return None;
                }
                let patience = if count == 1 { MAX_PATIENCE } else { patience };
                match self.connect(ticket, patience.min(left().max(FIRST_PATIENCE))) {
                    Ok(dialled) => return Some(Ok(dialled)),
                    Err(error) => {
                        has_hope |= may_pass(&error);
                        failure = Some(error);
                    }
                }
            }
            if !has_hope || left().is_zero() {
                return failure.map(Err);
            }
            (pause, patience) = (PAUSE_BETWEEN_ROUNDS, MAX_PATIENCE.min(2 * patience));
        }
    }
}

fn may_pass(error: &ConnectError) -> bool {
    !matches!(
        error,
        ConnectError::Ticket(_)
            | ConnectError::Name(_)
            | ConnectError::Options(_)
            | ConnectError::WrongType { .. }
            | ConnectError::WrongToken
            | ConnectError::WrongPin
            | ConnectError::NoPin
            | ConnectError::Untrusted(_)
            | ConnectError::OtherUser { .. }
    )
}

/// Searches on a thread that lasts as long as the search.
pub(crate) struct Dialler {
    routes: Arc<Routes>,
    search: Option<Arc<Mutex<Outcome>>>,
}

#[derive(Default)]
struct Outcome {
    result: Option<Result<Dialled, ConnectError>>,
    waker: Option<Waker>,
}

impl Dialler {
    pub(crate) fn new(routes: Routes) -> Self {
        Self { routes: routes.into(), search: None }
    }
}

impl Dial for Dialler {
    fn start(&mut self, search: Search) {
        let outcome = self.search.insert(Arc::default());
        let (routes, wanted) = (self.routes.clone(), Arc::downgrade(outcome));
        let spawned = thread::Builder::new().name("freshwire-dial".into()).spawn(move || {
            let result = routes.search(search, || wanted.strong_count() > 0);
            report(&wanted, result);
        });
        if let Err(cause) = spawned {
            outcome.lock().result =
                Some(Err(ConnectError::Io { action: "start a thread".into(), cause }));
        }
    }

    fn cancel(&mut self) {
        self.search = None;
    }

    fn poll(&mut self, waker: &Waker) -> Option<Result<Dialled, ConnectError>> {
        let mut outcome = self.search.as_ref()?.lock();
        outcome.waker = Some(waker.clone());
        let result = outcome.result.take()?;
        drop(outcome);
        self.search = None;
        Some(result)
    }
}

fn report(to: &Weak<Mutex<Outcome>>, result: Option<Result<Dialled, ConnectError>>) {
    let waker = to.upgrade().and_then(|outcome| {
        let mut outcome = outcome.lock();
        outcome.result = result;
        outcome.waker.take()
    });
    waker.into_iter().for_each(Waker::wake);
}
