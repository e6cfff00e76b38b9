//! The client's half of the handshake.

use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use freshwire_proto::Time;
use freshwire_shm::{LAYOUT_VERSION, Segment};

use super::folder::Folder;
use super::format::capacities;
use super::handshake::{
    self, MAX_MESSAGE_BYTES, Message, Nonce, Proof, Prover, Reading, Refusal, Terms,
};
use super::link;
use super::sys::{Socket, own_user};
use crate::link::Ends;
use crate::{ConnectError, Driver, Options, Service, Ticket, clock};

/// The pause after finding the listener full of other callers.
const CROWDED_PAUSE: Duration = Duration::from_millis(5);

/// Waits for a crowded listener, but not for an absent one. With a `ticket` that has an address,
/// only that ticket's listener will do.
pub(crate) fn connect(
    service: &Service,
    ticket: Option<&Ticket>,
    options: &Options,
    deadline: Time,
) -> Result<Ends, ConnectError> {
    connect_in(&Folder::current(), service, ticket, options, deadline)
}

pub(super) fn connect_in(
    folder: &Folder,
    service: &Service,
    ticket: Option<&Ticket>,
    options: &Options,
    deadline: Time,
) -> Result<Ends, ConnectError> {
    // Before the companion starts, since this is quickest in a process with one thread.
    let terms = Terms::of(options);
    let driver = Driver::for_options(options).map_err(ConnectError::io("start the driver"))?;
    let ticket = ticket.filter(|ticket| ticket.has_address());
    let attempt = Attempt { service, ticket, options, terms, driver, deadline };
    loop {
        let (socket, offer) = attempt.await_offer(folder)?;
        let is_wanted =
            matches!(&offer, Message::Offer { name, .. } if name == service.name.as_bytes());
        match attempt.shake_hands(socket, offer) {
            // A hang-up after the offer may mean that this handshake gave way to another.
            Err(ConnectError::NotFound { .. }) if is_wanted && clock::now() < deadline => {}
            outcome => return outcome,
        }
        attempt.pause();
    }
}

struct Attempt<'a> {
    service: &'a Service,
    ticket: Option<&'a Ticket>,
    options: &'a Options,
    terms: Terms,
    driver: Driver,
    deadline: Time,
}

impl Attempt<'_> {
    /// Dials until the listener has room for a handshake, and returns what it says first.
    fn await_offer(&self, folder: &Folder) -> Result<(Arc<Socket>, Message), ConnectError> {
        loop {
            let socket = Arc::new(self.dial(folder)?);
            match self.receive(&socket)?.0 {
                Message::Refusal(Refusal::Busy) => {}
                offer => return Ok((socket, offer)),
            }
            self.pause();
            if clock::now() >= self.deadline {
                return Err(ConnectError::Busy);
            }
        }
    }

    fn dial(&self, folder: &Folder) -> Result<Socket, ConnectError> {
        loop {
            let error = match folder.dial(&self.service.name) {
                Ok(socket) => return Ok(socket),
                Err(error) => error,
            };
            match error.kind() {
                ErrorKind::NotFound | ErrorKind::ConnectionRefused => return Err(self.not_found()),
                ErrorKind::WouldBlock if clock::now() >= self.deadline => {
                    return Err(self.no_answer());
                }
                ErrorKind::WouldBlock => self.pause(),
                _ => return Err(ConnectError::io(format!("use {}", folder.describe()))(error)),
            }
        }
    }

    /// Gives a crowded listener time to serve the others.
    fn pause(&self) {
        self.driver.block_on(self.deadline.min(clock::now() + CROWDED_PAUSE), |_| false);
    }

    fn shake_hands(&self, socket: Arc<Socket>, offer: Message) -> Result<Ends, ConnectError> {
        let (their_nonce, token) = self.judge_offer(&socket, offer)?;
        let nonce = handshake::nonce().map_err(ConnectError::io("make a nonce"))?;
        let proof = Proof { token, nonces: [their_nonce, nonce] };
        let request = Message::Request {
            terms: self.terms,
            nonce,
            clock: Reading::take(),
            by_ticket: self.ticket.is_some(),
            proof: proof.make(Prover::Client),
            interest: self.options.interest.clone(),
        };
        socket.send(&request.encode(), None).map_err(|_| self.not_found())?;
        match self.receive(&socket)? {
            (Message::Welcome { terms, clock_lead, proof: theirs }, memory) => {
                if !token.is_empty() && !proof.holds(Prover::Listener, &theirs) {
                    return Err(ConnectError::WrongPin);
                }
                self.join(socket, terms, clock_lead, memory)
                    .map_err(ConnectError::io("map the channel's memory"))
            }
            (Message::Refusal(refusal), _) => Err(self.explain(refusal)),
            _ => Err(garbled()),
        }
    }

    /// Returns the listener's nonce, and the token that both sides are to prove, if any.
    fn judge_offer(&self, socket: &Socket, offer: Message) -> Result<(Nonce, &[u8]), ConnectError> {
        let (name, kind, pin, has_token, nonce) = match offer {
            Message::Offer { name, kind, pin, has_token, nonce } => {
                (name, kind, pin, has_token, nonce)
            }
            Message::Foreign { version } => {
                return Err(ConnectError::Refused(format!(
                    "it lays out shared memory in version {version}, and this program in version \
                     {LAYOUT_VERSION}; upgrade the older one, or use the network path"
                )));
            }
            _ => return Err(garbled()),
        };
        if name != self.service.name.as_bytes() {
            return Err(self.not_found());
        }
        let token = match self.ticket {
            Some(ticket) => self.judge_identity(socket, ticket, &pin, has_token)?,
            None => &[],
        };
        match &self.service.kind {
            Some(wanted) if wanted.as_bytes() != kind => {
                Err(ConnectError::WrongType { wanted: wanted.clone() })
            }
            _ => Ok((nonce, token)),
        }
    }

    /// Anybody can repeat a pin, so the listener must also know the token, or be our own user.
    fn judge_identity<'t>(
        &self,
        socket: &Socket,
        ticket: &'t Ticket,
        pin: &[u8],
        has_token: bool,
    ) -> Result<&'t [u8], ConnectError> {
        let is_ours = || socket.peer_user().is_ok_and(|user| user == own_user());
        match (ticket.pin(), ticket.token_bytes()) {
            (Some(pinned), _) if pinned != pin => Err(ConnectError::WrongPin),
            (_, token @ [_, ..]) if has_token => Ok(token),
            (Some(_), []) if is_ours() => Ok(&[]),
            // Only the network path can check a certificate, or run the listener's token check.
            _ => Err(ConnectError::Refused(
                "this ticket can be checked only on the network path; use that, or the name".into(),
            )),
        }
    }

    fn join(
        &self,
        socket: Arc<Socket>,
        terms: Terms,
        their_lead: i64,
        memory: Option<OwnedFd>,
    ) -> io::Result<Ends> {
        let no_file = "it did not arrive; this process may have too many open files";
        let memory = memory.ok_or_else(|| io::Error::other(no_file))?;
        // Meeting again changes nothing, unless the listener tries to exceed our terms.
        let terms = terms.meet(self.terms);
        let segment = Segment::join(memory.as_fd(), capacities(&terms.limits))?;
        link::open(socket, segment, terms, their_lead.saturating_neg(), self.options, &self.driver)
    }

    fn receive(&self, socket: &Arc<Socket>) -> Result<(Message, Option<OwnedFd>), ConnectError> {
        let (mut buffer, mut watch, mut outcome) = ([0; MAX_MESSAGE_BYTES], None, Ok(None));
        self.driver.block_on(self.deadline, |waker| {
            let watch =
                watch.get_or_insert_with(|| self.driver.watch(socket.clone(), waker.clone()));
            outcome = socket.receive(&mut buffer);
            watch.is_err() || !matches!(outcome, Ok(None))
        });
        watch.transpose().map_err(ConnectError::io("watch the listener's socket"))?;
        // A listener that hangs up now is on its way out, or has made room for another caller.
        let (bytes, file) =
            outcome.map_err(|_| self.not_found())?.ok_or_else(|| self.no_answer())?;
        Ok((Message::decode(&buffer[..bytes]).ok_or_else(garbled)?, file))
    }

    fn explain(&self, refusal: Refusal) -> ConnectError {
        match refusal {
            Refusal::Busy => ConnectError::Busy,
            Refusal::OtherUser => ConnectError::OtherUser { name: self.service.name.clone() },
            Refusal::WrongToken => ConnectError::WrongToken,
            Refusal::Failed(reason) => ConnectError::Refused(reason),
        }
    }

    fn not_found(&self) -> ConnectError {
        ConnectError::NotFound { name: self.service.name.clone() }
    }

    fn no_answer(&self) -> ConnectError {
        ConnectError::NoAnswer { name: self.service.name.clone() }
    }
}

fn garbled() -> ConnectError {
    ConnectError::Refused("its answer is not Freshwire's; check what holds the name".into())
}
