//! One tab's WebSocket, and the member that stands in for it.
//!
//! Updates are taken from the member only while the tab has credit. So they wait in the hub's
//! queue, where a newer value replaces an older, and never in TCP.

mod agent;
mod clock;
mod commands;
mod fault;
mod files;
mod framing;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod login;
mod messages;

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use agent::Agent;
use clock::Clock;
use fault::Fault;
use framing::Batch;
pub(super) use login::Visits;
use messages::{Notice, Request};
use tungstenite::protocol::{Role, WebSocketConfig};
use tungstenite::{Bytes, Message, WebSocket};

use super::server::Site;
use super::socket::Socket;

const LOGIN_TIME: Duration = Duration::from_secs(10);
const MAX_LOGIN_BYTES: usize = 64 << 10;
/// Room for the largest payload that a quota can allow.
const MAX_MESSAGE_BYTES: usize = 16 << 20;
/// A browser answers pings also for a frozen page, so only a lost connection falls silent.
const PING_INTERVAL: Duration = Duration::from_secs(10);
const MAX_SILENCE: Duration = Duration::from_secs(30);
const FAREWELL_TIME: Duration = Duration::from_secs(1);

/// A batch is sent only while those that the tab has yet to take are under both limits. Small
/// ones thus follow each other within a round trip, and large ones go one at a time.
const CREDIT_BATCHES: usize = 4;
const CREDIT_BYTES: usize = 16 << 10;

/// Why a connection ends.
enum Ending {
    /// The tab is told.
    Fault(Fault),
    Lost(io::Error),
}

struct Connection {
    websocket: WebSocket<Socket>,
    clock: Clock,
    /// The sizes of the batches of updates that the tab has not taken yet.
    untaken: VecDeque<usize>,
    heard: Instant,
    pinged: Instant,
}

/// `rest` is what has been read behind the HTTP request.
pub(super) fn serve(socket: Socket, rest: Vec<u8>, site: &Site) -> io::Result<()> {
    let mut config = WebSocketConfig::default().read_buffer_size(16 << 10);
    limit(&mut config, MAX_LOGIN_BYTES);
    let websocket = WebSocket::from_partially_read(socket, rest, Role::Server, Some(config));
    let (now, untaken) = (Instant::now(), VecDeque::new());
    let mut connection =
        Connection { websocket, clock: Clock::new(), untaken, heard: now, pinged: now };
    match connection.run(site) {
        Ok(()) => connection.close(None),
        Err(Ending::Fault(fault)) => connection.close(Some(fault)),
        Err(Ending::Lost(error)) => Err(error),
    }
}

fn limit(config: &mut WebSocketConfig, bytes: usize) {
    (config.max_message_size, config.max_frame_size) = (Some(bytes), Some(bytes));
}

impl Connection {
    fn run(&mut self, site: &Site) -> Result<(), Ending> {
        let login = self.first_message()?;
        let bell = self.websocket.get_ref().bell().clone();
        let (member, _visit) = login::start(&login, site, &bell)?;
        let (mut agent, waker) = (Agent::new(member, self.clock), Waker::from(bell));
        while !agent.has_left() {
            // While the tab does not read, nothing is done that would add to what waits for it.
            let is_busy =
                self.flush()? && self.turn(&mut agent, &mut Context::from_waker(&waker))?;
            self.check_silence()?;
            let pause = if is_busy { Duration::ZERO } else { agent.patience() };
            self.websocket.get_mut().wait(Instant::now() + pause.min(PING_INTERVAL / 4))?;
        }
        Ok(())
    }

    fn first_message(&mut self) -> Result<Bytes, Ending> {
        let deadline = Instant::now() + LOGIN_TIME;
        while Instant::now() < deadline {
            match self.read()? {
                Some(Message::Binary(login)) => return Ok(login),
                Some(_) => {}
                None => self.websocket.get_mut().wait(deadline)?,
            }
        }
        Err(Fault::new("timedOut", "no login came within 10 s; check the connection").into())
    }

    /// Returns whether there may be more to do.
    fn turn(&mut self, agent: &mut Agent, context: &mut Context) -> Result<bool, Ending> {
        let (message, mut answers) = (self.read()?, Batch::new(self.clock, false));
        if let Some(Message::Binary(message)) = &message {
            for record in framing::split(message) {
                match record? {
                    (Ok(Request::Credit), _) => _ = self.untaken.pop_front(),
                    (Ok(Request::Ping { sent }), _) => answers.push(&Notice::Pong { sent }, &[]),
                    (request, data) => agent.obey(request, data, &mut answers),
                }
            }
        }
        agent.settle_commands(context, &mut answers);
        self.send(answers)?;

        let has_credit = self.untaken.len() < CREDIT_BATCHES
            && self.untaken.iter().sum::<usize>() < CREDIT_BYTES;
        let mut has_sent = false;
        if has_credit && !agent.has_left() {
            let mut updates = Batch::new(self.clock, true);
            let outcome = agent.receive(context, &mut updates);
            has_sent = !updates.is_empty();
            self.untaken.extend(has_sent.then_some(updates.bytes()));
            self.send(updates)?;
            outcome?;
            if agent.is_admitted() {
                self.websocket.set_config(|config| limit(config, MAX_MESSAGE_BYTES));
            }
        }
        self.flush()?;
        Ok(message.is_some() || has_sent)
    }

    fn check_silence(&mut self) -> Result<(), Ending> {
        if self.heard.elapsed() > MAX_SILENCE {
            return Err(io::Error::from(ErrorKind::TimedOut).into());
        }
        if self.pinged.elapsed() > PING_INTERVAL {
            self.pinged = Instant::now();
            unless_blocked(self.websocket.send(Message::Ping(Bytes::new())))?;
        }
        Ok(())
    }

    fn read(&mut self) -> Result<Option<Message>, Ending> {
        match unless_blocked(self.websocket.read())? {
            Some(Message::Text(_)) => Err(Fault::garbled("it is text").into()),
            Some(message) => {
                self.heard = Instant::now();
                Ok(Some(message))
            }
            None => Ok(None),
        }
    }

    /// What the socket cannot take yet stays in the WebSocket's buffer.
    fn send(&mut self, batch: Batch) -> Result<(), Ending> {
        if !batch.is_empty() {
            unless_blocked(self.websocket.write(Message::binary(batch.finish())))?;
        }
        Ok(())
    }

    /// Returns whether the socket has taken everything.
    fn flush(&mut self) -> Result<bool, Ending> {
        Ok(unless_blocked(self.websocket.flush())?.is_some())
    }

    fn close(mut self, fault: Option<Fault>) -> io::Result<()> {
        let mut farewell = Batch::new(self.clock, false);
        fault.into_iter().for_each(|error| farewell.push(&Notice::Ended { error }, &[]));
        let _ = self.send(farewell);
        let _ = self.websocket.close(None);
        let deadline = Instant::now() + FAREWELL_TIME;
        while matches!(self.flush(), Ok(false)) && Instant::now() < deadline {
            self.websocket.get_mut().wait(deadline)?;
        }
        self.websocket.get_mut().hang_up()
    }
}

fn unless_blocked<T>(outcome: tungstenite::Result<T>) -> Result<Option<T>, Ending> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(tungstenite::Error::Io(error)) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        Err(tungstenite::Error::Capacity(_)) => {
            let text = "a login holds at most 64 KiB, and a later message 16 MiB; send less";
            Err(Fault::new("overQuota", text).into())
        }
        Err(error) => Err(io::Error::other(error).into()),
    }
}

impl From<Fault> for Ending {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl From<io::Error> for Ending {
    fn from(error: io::Error) -> Self {
        Self::Lost(error)
    }
}
