//! Finds a service, and chooses the path to it.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;
use std::{fmt, io, thread};

use freshwire_proto::Time;

use crate::fork::{Guarded, ProcessBound};
use crate::inspect::Role;
use crate::link::Ends;
use crate::sync::Mutex;
use crate::{
    Channel, ConnectError, Options, OptionsError, Path, Service, Ticket, TicketError, clock, local,
    net, redial,
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);
/// A name that is not there yet is tried again after this pause, which doubles up to the next.
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(32);
/// The room in a client's first packet for names, token and interest.
const HELLO_TEXT_BYTES: usize = 1024;

/// What to connect to: the name of a service on this host, a [`Ticket`], or a ticket's text.
#[derive(Clone)]
pub struct Target(Result<Aim, TicketError>);

#[derive(Clone)]
enum Aim {
    Name(String),
    Ticket(Ticket),
}

impl Aim {
    fn name(&self) -> &str {
        match self {
            Self::Name(name) => name,
            Self::Ticket(ticket) => ticket.name(),
        }
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            // A mistyped ticket passes for a name, and its token follows the question mark.
            Ok(Aim::Name(name)) => name.split('?').next().unwrap_or_default().fmt(f),
            Ok(Aim::Ticket(ticket)) => ticket.fmt(f),
            Err(error) => error.fmt(f),
        }
    }
}

impl From<&str> for Target {
    fn from(text: &str) -> Self {
        if Ticket::is_meant_by(text) {
            Self(text.parse().map(Aim::Ticket))
        } else {
            Self(Ok(Aim::Name(text.into())))
        }
    }
}

impl From<&String> for Target {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<String> for Target {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<Ticket> for Target {
    fn from(ticket: Ticket) -> Self {
        Self(Ok(Aim::Ticket(ticket)))
    }
}

impl From<&Ticket> for Target {
    fn from(ticket: &Ticket) -> Self {
        ticket.clone().into()
    }
}

/// The choices for connecting a [`Channel`].
///
/// ```
/// # use std::time::Duration;
/// # use freshwire::{Channel, Listener, Path};
/// # let listener =
/// #     Listener::builder("doc-builder").service_type("arm/2").network("127.0.0.1:0").bind()?;
/// # let ticket = listener.ticket();
/// let channel = Channel::builder(ticket)
///     .service_type("arm/2")
///     .path(Path::Network)
///     .timeout(Duration::from_secs(30))
///     .connect()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ChannelBuilder {
    target: Target,
    service_type: Option<String>,
    path: Option<Path>,
    timeout: Duration,
    redial: bool,
    options: Options,
}

impl ChannelBuilder {
    pub(crate) fn new(target: Target) -> Self {
        let options = Options::default();
        Self {
            target,
            service_type: None,
            path: None,
            timeout: DEFAULT_TIMEOUT,
            redial: false,
            options,
        }
    }

    /// Insists on a service of this type. Default: any.
    pub fn service_type(mut self, service_type: impl Into<String>) -> Self {
        self.service_type = Some(service_type.into());
        self
    }

    /// Takes this path or fails. By default, or with `None`, a ticket that names this host takes
    /// the local path when it can.
    pub fn path(mut self, path: impl Into<Option<Path>>) -> Self {
        self.path = path.into();
        self
    }

    /// How long to wait for the listener to appear and answer. Default: 5 s.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Connects again, with back-off, whenever the connection ends. Default: off.
    ///
    /// The reader gets a [`Reset`](crate::Reset) each time, and this side's state is sent again.
    /// Between connections state can be set, and there is no room for anything else. Only closing
    /// the channel here ends it, or a refusal that will last, such as a changed ticket.
    pub fn redial(mut self, redial: bool) -> Self {
        self.redial = redial;
        self
    }

    /// The settings of this end.
    pub fn options(mut self, options: Options) -> Self {
        self.options = Options { interest: self.options.interest, ..options };
        self
    }

    /// Asks a publisher for these lanes only. Default: all.
    pub fn lanes(mut self, numbers: impl IntoIterator<Item = u32>) -> Self {
        self.options.interest.set_lanes(numbers);
        self
    }

    /// Asks a publisher for the frame streams of these names only. Default: all.
    pub fn streams<'a>(mut self, names: impl IntoIterator<Item = &'a str>) -> Self {
        self.options.interest.set_streams(names.into_iter().map(Into::into));
        self
    }

    /// Connects, waiting up to the timeout for the listener to appear.
    pub fn connect(self) -> Result<Channel, ConnectError> {
        self.open(true)
    }

    /// [`connect`](Self::connect), but a service on this host must be listening already. The
    /// handshake itself, and any network path, can still take up to the timeout.
    pub fn try_connect(self) -> Result<Channel, ConnectError> {
        self.open(false)
    }

    /// [`connect`](Self::connect) on any executor. Name resolution blocks, so the attempt has a
    /// thread of its own. If the future is dropped, a channel that still comes about is closed.
    pub async fn connect_async(self) -> Result<Channel, ConnectError> {
        let slot = ProcessBound::new(Arc::new(Mutex::new((None, Waker::noop().clone()))));
        let report_to = Arc::downgrade(&slot);
        let attempt = move || {
            let outcome = self.connect();
            if let Some(slot) = report_to.upgrade() {
                slot.lock().0 = Some(outcome);
                let waker = slot.lock().1.clone();
                waker.wake();
            }
        };
        let thread = thread::Builder::new().name("freshwire-dial".into());
        thread.spawn(attempt).map_err(ConnectError::io("start a thread to connect on"))?;
        poll_fn(|context| {
            let forked =
                slot.guard().check().map_err(|forked| io::Error::other(forked.reason().clone()));
            forked.map_err(ConnectError::io("go on with the attempt to connect"))?;
            let (outcome, waker) = &mut *slot.lock();
            waker.clone_from(context.waker());
            outcome.take().map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    /// The service and the options that a simulation is to connect with.
    #[cfg(feature = "sim")]
    pub(crate) fn into_simulated(self) -> Result<(Service, Options), ConnectError> {
        let aim = self.target.0?;
        Ok((Service::new(aim.name(), self.service_type.as_deref())?, self.options))
    }

    fn open(self, patient: bool) -> Result<Channel, ConnectError> {
        let ends = self.dial(patient)?;
        let channel = match self.redial {
            true => redial::open(ends, self.clone().timeout(DEFAULT_TIMEOUT), &self.options),
            false => Channel::from_ends(ends, &self.options),
        };
        channel.shared.list(Role::Connected, Some(self.target.0?.name().into()));
        Ok(channel)
    }

    pub(crate) fn dial(&self, patient: bool) -> Result<Ends, ConnectError> {
        let aim = self.target.0.clone()?;
        let (name, ticket) = match &aim {
            Aim::Name(name) => (name.as_str(), None),
            Aim::Ticket(ticket) => (ticket.name(), Some(ticket)),
        };
        let service = Service::new(name, self.service_type.as_deref())?;
        self.options.check()?;
        check_interest(&service, ticket, &self.options)?;
        let deadline = clock::now() + self.timeout;
        let dial = Dial { service, ticket, options: &self.options, deadline };
        match (self.path, ticket.filter(|ticket| ticket.has_address())) {
            (Some(Path::Network), None) => Err(ConnectError::NoAddress),
            (Some(Path::Local), _) | (None, None) if patient => dial.local_once_it_appears(),
            (Some(Path::Local), _) | (None, None) => dial.local(),
            (None, Some(ticket)) if ticket.names_this_host() => dial.local_or_network(ticket),
            (_, Some(ticket)) => dial.network(ticket),
        }
    }
}

/// The lanes and streams that a client asks for travel in its first packet.
fn check_interest(
    service: &Service,
    ticket: Option<&Ticket>,
    options: &Options,
) -> Result<(), OptionsError> {
    let names = service.name.len() + service.kind.as_ref().map_or(0, String::len);
    let room =
        HELLO_TEXT_BYTES.saturating_sub(names + ticket.map_or(0, |it| it.token_bytes().len()));
    let bytes = options.interest.to_bytes().len();
    if bytes > room {
        let problem = format!(
            "and `streams` together take {bytes} bytes of the {room} that the handshake has; \
             ask for fewer, or for runs of consecutive lanes"
        );
        return Err(OptionsError::new("lanes", problem));
    }
    Ok(())
}

struct Dial<'a> {
    service: Service,
    ticket: Option<&'a Ticket>,
    options: &'a Options,
    deadline: Time,
}

impl Dial<'_> {
    fn local(&self) -> Result<Ends, ConnectError> {
        local::connect(&self.service, self.ticket, self.options, self.deadline)
    }

    fn network(&self, ticket: &Ticket) -> Result<Ends, ConnectError> {
        net::connect(ticket, self.service.kind.as_deref(), self.options, self.deadline)
    }

    fn local_once_it_appears(&self) -> Result<Ends, ConnectError> {
        let mut pause = FIRST_PAUSE;
        loop {
            match self.local() {
                // A last attempt needs time for its handshake, or it would hide this error.
                Err(ConnectError::NotFound { .. }) if clock::now() + pause < self.deadline => {}
                outcome => return outcome,
            }
            match &self.options.driver {
                Some(driver) => driver.run_for(pause),
                None => thread::sleep(pause),
            }
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    /// The ticket's service may be in another container or belong to another user, and the local
    /// service of that name may be a different one, so the network has the last word.
    fn local_or_network(&self, ticket: &Ticket) -> Result<Ends, ConnectError> {
        match self.local() {
            outcome @ (Ok(_) | Err(ConnectError::Busy | ConnectError::WrongType { .. })) => outcome,
            Err(local) if clock::now() >= self.deadline => Err(local),
            Err(local) => match (self.network(ticket), local) {
                // The listener has restarted, with a new key and a new port.
                (Err(ConnectError::TimedOut { .. }), wrong @ ConnectError::WrongPin) => Err(wrong),
                (outcome, _) => outcome,
            },
        }
    }
}
