//! One turn of a router: wait, read, and send what is due.

use std::cmp::Reverse;
use std::time::{Duration, Instant};
use std::{mem, thread};

use freshwire::{Gathered, SendError};

use super::Router;
use super::peer::{PeerId, Role};
use crate::clock::Time;
use crate::hooks::World;
use crate::link::Transmitters;
use crate::{Hooks, Refusal, RefusalKind};

/// Each link adds this to the time between two sends to a member. A small world is then served at
/// once, and a crowded one in few, full packets.
const SEND_INTERVAL_PER_LINK: Duration = Duration::from_micros(50);
/// Links between routers are few, and every hop would add its interval to an update's age.
const MAX_TRUNK_INTERVAL: Duration = Duration::from_millis(1);
/// From this send interval on a router is *crowded*, and gives a little latency for much CPU.
const CROWDED_FROM: Duration = Duration::from_millis(10);
/// A crowded router then turns at most this often an interval, and not for each packet.
const TURNS_PER_INTERVAL: u32 = 40;
/// How soon a log that found its channel full tries again.
const RETRY_INTERVAL: Duration = Duration::from_millis(5);
/// The messages that one link may bring in a turn, so that a flood delays nobody else.
const MESSAGES_PER_TURN: usize = 64;
/// The links that are sent to before the router reads again.
const SENDS_PER_TURN: usize = 256;
/// The links that are handed to another thread together.
const SENDS_PER_BATCH: usize = 16;
const CHORE_INTERVAL: Duration = Duration::from_millis(100);
const GREETING_TIMEOUT: Duration = Duration::from_secs(10);

/// What a crowded router keeps from turn to turn.
#[derive(Default)]
pub(super) struct Pace {
    /// Sleeping takes real time, whatever clock the channels are on.
    next_turn: Option<Instant>,
    transmitters: Transmitters,
}

/// What the wait set can report.
#[derive(Clone, Copy)]
pub(crate) enum Token {
    Listener,
    /// Only ends the wait.
    Wake,
    Peer(PeerId),
    Call(usize),
    Pipe(usize),
}

impl Token {
    const KINDS: usize = 8;
}

impl From<Token> for usize {
    fn from(token: Token) -> Self {
        match token {
            Token::Listener => 0,
            Token::Wake => 1,
            Token::Peer(id) => id * Token::KINDS + 2,
            Token::Call(id) => id * Token::KINDS + 3,
            Token::Pipe(id) => id * Token::KINDS + 4,
        }
    }
}

impl From<usize> for Token {
    fn from(number: usize) -> Self {
        match number % Self::KINDS {
            0 => Self::Listener,
            2 => Self::Peer(number / Self::KINDS),
            3 => Self::Call(number / Self::KINDS),
            4 => Self::Pipe(number / Self::KINDS),
            _ => Self::Wake,
        }
    }
}

impl Router {
    /// Waits up to `timeout` for something to do, and does it.
    pub(crate) fn turn(&mut self, timeout: Duration) {
        self.run_hooks();
        let timeout = timeout - self.rest(timeout);
        let next_send = self.due.peek().map_or(self.next_chores, |&Reverse((time, _))| time);
        let timeout = timeout.min(next_send.min(self.next_chores) - Time::now());
        for token in self.waits.wait_timeout(timeout) {
            match token.into() {
                Token::Listener => self.accept(),
                Token::Peer(id) => self.read(id),
                Token::Call(id) => self.pass_outcome_back(id),
                Token::Pipe(id) => self.pump(id),
                Token::Wake => {}
            }
        }
        self.tend_upstream();
        self.send_due();
        if Time::now() >= self.next_chores {
            self.next_chores = Time::now() + CHORE_INTERVAL;
            self.do_chores();
        }
        self.run_hooks();
    }

    /// Lets a crowded router's packets collect, for up to `timeout`, and returns for how long.
    fn rest(&mut self, timeout: Duration) -> Duration {
        let Some(cadence) = self.cadence() else { return Duration::ZERO };
        let now = Instant::now();
        let pause = self.pace.next_turn.map_or(Duration::ZERO, |next| next - now).min(timeout);
        thread::sleep(pause);
        self.pace.next_turn = Some(now + pause + cadence / TURNS_PER_INTERVAL);
        pause
    }

    fn accept(&mut self) {
        while let Some(listener) = &self.listener {
            match listener.try_accept() {
                Ok(Some(channel)) => _ = self.add_peer(channel, Role::Stranger),
                Ok(None) => return,
                Err(error) => {
                    tracing::error!(%error, "no longer listening");
                    self.listener = None;
                }
            }
        }
    }

    fn read(&mut self, id: PeerId) {
        let Some(peer) = self.peers.get_mut(id) else { return };
        let mut inbox = mem::take(&mut self.inbox);
        if let Err(closed) = peer.link.channel.try_recv_batch(&mut inbox, MESSAGES_PER_TURN) {
            self.drop_peer(id, &closed);
        }
        for message in inbox.drain(..) {
            let Some(peer) = self.peers.get_mut(id) else { break };
            let outcome = peer.link.intake.take(message).and_then(|bytes| {
                self.peers[id].bytes += bytes as u64;
                self.stats.bytes_received += bytes as u64;
                while let Some(next) = self.peers.get_mut(id).and_then(|p| p.link.intake.next()) {
                    self.dispatch(id, next)?;
                    self.run_hooks();
                }
                Ok(())
            });
            if let Err(violation) = outcome
                && self.peers.contains(id)
            {
                tracing::warn!(%violation, "closing a link");
                self.abort_peer(id, &violation.to_string());
            }
        }
        self.inbox = inbox;
    }

    /// Runs between two changes, so that a hook sees the state that its event pins.
    #[inline]
    fn run_hooks(&mut self) {
        while let Some(happening) = self.happenings.pop_front() {
            if let Some(mut hooks) = self.hooks.take() {
                happening.tell(&mut *hooks, &mut World(self));
                self.hooks = Some(hooks);
            }
        }
    }

    /// The application's decision, or `None` at a relay.
    pub(super) fn ask_hooks(
        &mut self,
        ask: impl FnOnce(&mut dyn Hooks, &World) -> Result<(), String>,
    ) -> Option<Result<(), Refusal>> {
        let mut hooks = self.hooks.take()?;
        let decision = ask(&mut *hooks, &World(self));
        self.hooks = Some(hooks);
        Some(decision.map_err(|why| RefusalKind::Denied.because(why)))
    }

    fn send_due(&mut self) {
        let now = Time::now();
        if self.cadence().is_none() {
            return self.send_some(SENDS_PER_TURN, now);
        }
        for _ in 0..SENDS_PER_TURN / SENDS_PER_BATCH {
            if self.first_due(now).is_none() {
                return;
            }
            let gathered = Gathered::new(|| self.send_some(SENDS_PER_BATCH, now));
            self.pace.transmitters.transmit(gathered);
        }
    }

    fn first_due(&self, now: Time) -> Option<PeerId> {
        self.due.peek().and_then(|&Reverse((time, id))| (time <= now).then_some(id))
    }

    fn send_some(&mut self, most: usize, now: Time) {
        for _ in 0..most {
            let Some(id) = self.first_due(now) else { return };
            self.due.pop();
            if self.peers.get(id).is_some_and(|peer| peer.is_due) {
                self.send(id);
            }
        }
    }

    fn send(&mut self, id: PeerId) {
        let (interval, cadence) = match self.peers[id].member() {
            Some(_) => (self.send_interval(), self.cadence()),
            None => (self.send_interval().min(MAX_TRUNK_INTERVAL), None),
        };
        let peer = &mut self.peers[id];
        (peer.is_due, peer.next_send) = (false, Time::now() + interval);
        // A hub cannot go on without its backbone's link, whose bridge has a limit of its own.
        let may_lag = self.is_hub && matches!(peer.role, Role::Upstream);
        peer.link.set_cadence(cadence.unwrap_or_default());
        match peer.link.flush(|key| &self.objects[key].replica, &mut self.scratch) {
            Ok(sent)
                if may_lag || peer.link.feed.backlog_bytes() <= self.settings.max_backlog_bytes =>
            {
                peer.bytes += sent.bytes;
                self.stats.bytes_sent += sent.bytes;
                self.stats.updates_sent += sent.updates;
                if peer.link.is_held_up() {
                    peer.next_send = Time::now() + interval.max(RETRY_INTERVAL);
                    self.schedule(id);
                }
            }
            // Reading finds that too, after what the peer had sent.
            Err(SendError::Closed(_)) => {}
            Ok(_) => {
                tracing::warn!(peer = ?peer.role, "closing a link that cannot take its events");
                self.stats.lagged += 1;
                peer.link.channel.abort_lagged();
                self.drop_peer(id, &"it fell too far behind");
            }
            Err(error) => self.abort_peer(id, &error.to_string()),
        }
    }

    /// The time between two sends to a member.
    fn send_interval(&self) -> Duration {
        let links = u32::try_from(self.peers.len()).unwrap_or(u32::MAX);
        (SEND_INTERVAL_PER_LINK * links).min(self.settings.max_send_interval)
    }

    /// The send interval, if the router is crowded.
    fn cadence(&self) -> Option<Duration> {
        Some(self.send_interval()).filter(|&interval| interval >= CROWDED_FROM)
    }

    fn do_chores(&mut self) {
        let (now, member_timeout) = (Time::now(), self.settings.member_timeout);
        let overdue = self.peers_where(|peer| match peer.role {
            Role::Stranger => now - peer.connected > GREETING_TIMEOUT,
            Role::Applicant | Role::Member(_) | Role::Inspector(_) => {
                peer.silent_since.is_some_and(|since| now - since > member_timeout)
            }
            Role::Relay(..) | Role::Upstream => false,
        });
        for id in overdue {
            let why = match self.peers[id].role {
                Role::Stranger => "no login came within 10 s; check the link",
                _ => "the member was silent for too long; check its link",
            };
            self.abort_peer(id, why);
        }
        self.calls.retain(|_, forwarded| !forwarded.is_cancelled());
        self.review_taps();
        self.report();
    }

    /// Delivers what waits and ends every link, within `timeout`.
    pub(crate) fn close(&mut self, timeout: Duration) {
        self.listener = None;
        self.sign_off();
        let deadline = Time::now() + timeout;
        for (_, peer) in &mut self.peers {
            let _ = peer.link.flush(|key| &self.objects[key].replica, &mut self.scratch);
            let _ = peer.link.channel.try_close(timeout);
        }
        for peer in self.peers.drain() {
            let _ = peer.link.channel.close(deadline - Time::now());
        }
    }
}
