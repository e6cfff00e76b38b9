//! The listener's half of the handshake, served by the driver.

use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::sync::{Arc, Weak};
use std::task::Waker;
use std::time::Duration;

use foldhash::HashMap;
use freshwire_proto::Time;
use freshwire_shm::Segment;

use super::folder::{Claim, Folder};
use super::format::capacities;
use super::handshake::{
    self, MAX_MESSAGE_BYTES, Message, Nonce, Proof, Prover, Reading, Refusal, Terms,
};
use super::link;
use super::sys::{Socket, own_user};
use crate::driver::{Timer, Watch, waker_fn};
use crate::handshakes::{HANDSHAKE_TIMEOUT, MAX_HANDSHAKES, Pending, giving_way};
use crate::link::{Admit, Ends};
use crate::sync::Mutex;
use crate::{BindError, Driver, Options, Service, ServiceInfo, Ticket, clock};

/// How long to wait for the folder's lock when binding.
const LOCK_PATIENCE: Duration = Duration::from_secs(5);
/// How often to drop silent clients, accept again after a failure, and check the name.
const UPKEEP_INTERVAL: Duration = Duration::from_millis(500);

/// Holds a name, and admits the clients that ask for it. Dropping it frees the name.
pub(crate) struct Acceptor(Arc<Porter>);

struct Porter {
    folder: Folder,
    service: ServiceInfo,
    pin: Vec<u8>,
    token: Vec<u8>,
    any_user: bool,
    options: Options,
    terms: Terms,
    driver: Driver,
    sink: Arc<dyn Admit>,
    this: Weak<Self>,
    /// `None` once the acceptor is dropped.
    door: Mutex<Option<Door>>,
    callers: Mutex<HashMap<Nonce, Caller>>,
}

struct Door {
    // First, so that the name goes before its socket.
    claim: Claim,
    socket: Arc<Socket>,
    watch: Watch,
    timer: Timer,
}

/// A client that has been made an offer.
struct Caller {
    socket: Arc<Socket>,
    user: Option<u32>,
    offered: Reading,
    began: Time,
    watch: Watch,
}

impl Acceptor {
    /// Other users get in with `ticket`'s token, or if `any_user`.
    pub(crate) fn bind(
        service: &Service,
        ticket: Option<&Ticket>,
        any_user: bool,
        options: &Options,
        sink: Arc<dyn Admit>,
    ) -> Result<Self, BindError> {
        Self::bind_in(Folder::current(), service, ticket, any_user, options, sink)
    }

    pub(super) fn bind_in(
        folder: Folder,
        service: &Service,
        ticket: Option<&Ticket>,
        any_user: bool,
        options: &Options,
        sink: Arc<dyn Admit>,
    ) -> Result<Self, BindError> {
        // Before the companion starts, since this is quickest in a process with one thread.
        let terms = Terms::of(options);
        let driver = Driver::for_options(options).map_err(BindError::io("start the driver"))?;
        let Service { name, kind } = service.clone();
        let porter = Arc::new_cyclic(|this| Porter {
            folder,
            service: ServiceInfo { name, service_type: kind, port: ticket.and_then(Ticket::port) },
            pin: ticket.and_then(Ticket::pin).map_or_else(Vec::new, |pin| pin.to_vec()),
            token: ticket.map_or_else(Vec::new, |ticket| ticket.token_bytes().to_vec()),
            any_user,
            options: options.clone(),
            terms,
            driver,
            sink,
            this: this.clone(),
            door: Mutex::default(),
            callers: Mutex::default(),
        });
        let mut door = porter.door.lock();
        *door = Some(porter.open_door(LOCK_PATIENCE).map_err(|cause| match cause.kind() {
            ErrorKind::AddrInUse => BindError::NameInUse { name: service.name.clone() },
            _ => BindError::io(format!("listen in {}", porter.folder.describe()))(cause),
        })?);
        drop(door);
        Ok(Self(porter))
    }
}

impl Drop for Acceptor {
    fn drop(&mut self) {
        // The driver may hold the porter a little longer, but the name is to be free at once.
        let door = self.0.door.lock().take();
        drop(door);
    }
}

impl Porter {
    fn calling(&self, work: impl Fn(&Self) + Send + Sync + 'static) -> Waker {
        let this = self.this.clone();
        waker_fn(move || this.upgrade().iter().for_each(|this| work(this)))
    }

    fn open_door(&self, patience: Duration) -> io::Result<Door> {
        let (claim, socket) = self.folder.claim(&self.service, patience)?;
        let socket = Arc::new(socket);
        let watch = self.driver.watch(socket.clone(), self.calling(Self::greet_callers))?;
        let timer = self.driver.timer(self.calling(Self::upkeep));
        timer.set(clock::now() + UPKEEP_INTERVAL);
        Ok(Door { claim, socket, watch, timer })
    }

    fn upkeep(&self) {
        let now = clock::now();
        self.callers.lock().retain(|_, caller| now - caller.began < HANDSHAKE_TIMEOUT);
        self.greet_callers();
        if let Some(door) = &mut *self.door.lock() {
            door.timer.set(now + UPKEEP_INTERVAL);
            if !door.claim.stands() {
                match self.open_door(Duration::ZERO) {
                    Ok(new) => *door = new,
                    Err(error) => tracing::debug!(%error, "cannot restore a name that was wiped"),
                }
            }
        }
    }

    fn greet_callers(&self) {
        let Some(door) = &*self.door.lock() else { return };
        // Bounded, so that a stream of callers cannot hold up the driver.
        for _ in 0..MAX_HANDSHAKES {
            match door.socket.accept() {
                // A failure is a caller that has left, such as one that only lists names.
                Ok(Some(socket)) => drop(self.offer(Arc::new(socket))),
                Ok(None) => return,
                Err(error) => return tracing::warn!(%error, "cannot accept a local client"),
            }
        }
        door.watch.rearm();
    }

    /// Whether a caller of this user can be served, if need be in the place of another. Callers are
    /// never left in the socket's backlog, where silent ones would hold up all behind them.
    fn make_room(&self, user: Option<u32>) -> bool {
        let mut callers = self.callers.lock();
        if callers.len() < MAX_HANDSHAKES {
            return true;
        }
        let pending =
            callers.iter().map(|(&id, it)| Pending { id, source: it.user, began: it.began });
        giving_way(clock::now(), &user, pending).and_then(|nonce| callers.remove(&nonce)).is_some()
    }

    fn offer(&self, socket: Arc<Socket>) -> io::Result<()> {
        let user = socket.peer_user().ok();
        if !self.make_room(user) {
            return socket.send(&Message::Refusal(Refusal::Busy).encode(), None);
        }
        let (nonce, offered) = (handshake::nonce()?, Reading::take());
        let offer = Message::Offer {
            name: self.service.name.clone().into(),
            kind: self.service.service_type.clone().unwrap_or_default().into(),
            pin: self.pin.clone(),
            has_token: !self.token.is_empty(),
            nonce,
        };
        socket.send(&offer.encode(), None)?;
        let mut callers = self.callers.lock();
        let watch = self.driver.watch(socket.clone(), self.calling(move |it| it.hear(nonce)))?;
        callers.insert(nonce, Caller { socket, user, offered, began: clock::now(), watch });
        Ok(())
    }

    fn hear(&self, nonce: Nonce) {
        let mut buffer = [0; MAX_MESSAGE_BYTES];
        let mut callers = self.callers.lock();
        let received = callers.get(&nonce).map(|caller| caller.socket.receive(&mut buffer));
        let Some(received) = received.and_then(Result::transpose) else { return };
        let Some(Caller { socket, offered, watch, .. }) = callers.remove(&nonce) else { return };
        drop((callers, watch));
        if let Some(request) =
            received.ok().and_then(|(bytes, _)| Message::decode(&buffer[..bytes]))
            && let Err(refusal) = self.answer(&socket, nonce, offered, request)
        {
            let _ = socket.send(&Message::Refusal(refusal).encode(), None);
        }
    }

    fn answer(
        &self,
        socket: &Arc<Socket>,
        own_nonce: Nonce,
        offered: Reading,
        request: Message,
    ) -> Result<(), Refusal> {
        let Message::Request { terms, nonce, clock, by_ticket, proof: theirs, interest } = request
        else {
            return Err(Refusal::Failed("the client did not begin with a request".into()));
        };
        let clock_lead = Reading::take().lead(offered, clock);
        let proof = Proof { token: &self.token, nonces: [own_nonce, nonce] };
        let shows_token = by_ticket && !self.token.is_empty();
        if shows_token && !proof.holds(Prover::Client, &theirs) {
            return Err(Refusal::WrongToken);
        }
        if !shows_token && !self.any_user && socket.peer_user().ok() != Some(own_user()) {
            return Err(Refusal::OtherUser);
        }
        if !self.sink.reserve() {
            return Err(Refusal::Busy);
        }
        // A proof for anybody else would let them guess at the token in private.
        let proof = if shows_token { proof.make(Prover::Listener) } else { Vec::new() };
        match self.welcome(socket, self.terms.meet(terms), clock_lead, proof) {
            Ok(ends) => self.sink.admit(Ends { interest, ..ends }),
            Err(error) => {
                self.sink.release();
                return Err(Refusal::Failed(format!(
                    "it cannot make the channel's memory: {error}"
                )));
            }
        }
        Ok(())
    }

    fn welcome(
        &self,
        socket: &Arc<Socket>,
        terms: Terms,
        clock_lead: i64,
        proof: Vec<u8>,
    ) -> io::Result<Ends> {
        let (segment, memory) = Segment::create(capacities(&terms.limits))?;
        let ends =
            link::open(socket.clone(), segment, terms, clock_lead, &self.options, &self.driver)?;
        socket
            .send(&Message::Welcome { terms, clock_lead, proof }.encode(), Some(memory.as_fd()))?;
        Ok(ends)
    }
}
