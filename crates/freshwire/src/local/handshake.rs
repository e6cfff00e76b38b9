//! The messages on a channel's socket, and what the two sides work out from them.
//!
//! ```text
//! listener  Offer    layout version, name, type, pin, nonce
//! client    Request  terms, nonce, clock, proof of the token, interest
//! listener  Welcome  agreed terms, clock lead, proof of the token, and the memory; or Refusal
//! either    Doorbell
//! ```
//!
//! A message is a type byte and fields, each a little-endian `u64` or such a length and that many
//! bytes. Fields may be added at the end. The token itself is never sent, since whoever can write
//! to the folder could pose as the listener.

use std::io;
use std::time::{Duration, SystemTime};

use freshwire_proto::{Interest, Limits};
use freshwire_shm::{LAYOUT_VERSION, has_heavy_barrier};
use ring::hmac;
use ring::rand::{SecureRandom, SystemRandom};

use super::pulse;
use crate::{Options, clock};

pub(super) const MAX_MESSAGE_BYTES: usize = 2048;

const OFFER: u8 = 1;
const REQUEST: u8 = 2;
const WELCOME: u8 = 3;
const REFUSAL: u8 = 4;
pub(super) const DOORBELL: u8 = 5;
pub(super) const STREAM: u8 = 6;
pub(super) const STREAM_REFUSAL: u8 = 7;

pub(super) type Nonce = [u8; 16];

pub(super) fn nonce() -> io::Result<Nonce> {
    let mut nonce = Nonce::default();
    SystemRandom::new().fill(&mut nonce).or(Err(io::Error::other("no random numbers")))?;
    Ok(nonce)
}

/// What one side asks for, or what both have agreed on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Terms {
    pub(super) limits: Limits,
    pub(super) beat_interval: Duration,
    pub(super) heavy_barriers: bool,
}

impl Terms {
    pub(super) fn of(options: &Options) -> Self {
        Self {
            limits: options.limits,
            beat_interval: pulse::wanted_interval(&options.liveness),
            heavy_barriers: has_heavy_barrier(),
        }
    }

    /// The terms that satisfy both sides.
    pub(super) fn meet(self, other: Self) -> Self {
        Self {
            limits: self.limits.lesser(other.limits),
            beat_interval: self.beat_interval.min(other.beat_interval),
            heavy_barriers: self.heavy_barriers && other.heavy_barriers,
        }
    }
}

/// A process's monotonic clock, which a time namespace may have shifted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Reading {
    now: i64,
    /// The monotonic clock minus the wall clock, which no namespace shifts.
    shift: i64,
}

impl Reading {
    /// Threads and processes that share a clock agree more closely than this.
    const SLACK_NANOS: i64 = 5_000;

    pub(super) fn take() -> Self {
        let sample = |_| {
            let (before, wall, after) = (clock::now(), SystemTime::now(), clock::now());
            let wall = wall.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos();
            let now = after.as_nanos();
            (after - before, Self { now, shift: now.wrapping_sub(wall as i64) })
        };
        // One sample in three is sure enough not to have been interrupted.
        let [first, others @ ..] = [(); 3].map(sample);
        others.into_iter().fold(first, |best, it| if it.0 < best.0 { it } else { best }).1
    }

    /// Our clock minus the peer's, which was read between `earlier` and this reading. The wall
    /// clock counts only when the two cannot be the same clock, and only within those bounds.
    pub(super) fn lead(self, earlier: Self, peer: Self) -> i64 {
        let least = earlier.now.saturating_sub(peer.now);
        let most = self.now.saturating_sub(peer.now).max(least);
        if least <= Self::SLACK_NANOS && most >= -Self::SLACK_NANOS {
            return 0;
        }
        self.shift.wrapping_sub(peer.shift).clamp(least, most)
    }
}

/// Shows that one side of one handshake knows a token.
pub(super) struct Proof<'a> {
    pub(super) token: &'a [u8],
    pub(super) nonces: [Nonce; 2],
}

#[derive(Clone, Copy)]
pub(super) enum Prover {
    Client,
    Listener,
}

impl Proof<'_> {
    /// Empty if there is no token.
    pub(super) fn make(&self, prover: Prover) -> Vec<u8> {
        if self.token.is_empty() {
            return Vec::new();
        }
        hmac::sign(&self.key(), &self.statement(prover)).as_ref().to_vec()
    }

    pub(super) fn holds(&self, prover: Prover, proof: &[u8]) -> bool {
        !self.token.is_empty() && hmac::verify(&self.key(), &self.statement(prover), proof).is_ok()
    }

    fn key(&self) -> hmac::Key {
        hmac::Key::new(hmac::HMAC_SHA256, self.token)
    }

    fn statement(&self, prover: Prover) -> Vec<u8> {
        [b"freshwire local", &[prover as u8][..], self.nonces.as_flattened()].concat()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Message {
    /// An offer in another version of the layout, of which no more can be read.
    Foreign {
        version: u64,
    },
    /// `kind` and `pin` are empty if the service has none.
    Offer {
        name: Vec<u8>,
        kind: Vec<u8>,
        pin: Vec<u8>,
        has_token: bool,
        nonce: Nonce,
    },
    Request {
        terms: Terms,
        nonce: Nonce,
        clock: Reading,
        by_ticket: bool,
        proof: Vec<u8>,
        interest: Interest,
    },
    /// `clock_lead` is the listener's clock minus the client's.
    Welcome {
        terms: Terms,
        clock_lead: i64,
        proof: Vec<u8>,
    },
    Refusal(Refusal),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Refusal {
    Busy,
    OtherUser,
    WrongToken,
    Failed(String),
}

impl Message {
    pub(super) fn encode(&self) -> Vec<u8> {
        let writer = match self {
            Self::Foreign { version } => Writer::of(OFFER).word(*version),
            Self::Offer { name, kind, pin, has_token, nonce } => Writer::of(OFFER)
                .word(LAYOUT_VERSION.into())
                .bytes(name)
                .bytes(kind)
                .bytes(pin)
                .word((*has_token).into())
                .bytes(nonce),
            Self::Request { terms, nonce, clock, by_ticket, proof, interest } => {
                Writer::of(REQUEST)
                    .terms(terms)
                    .bytes(nonce)
                    .word(clock.now as u64)
                    .word(clock.shift as u64)
                    .word((*by_ticket).into())
                    .bytes(proof)
                    .bytes(&interest.to_bytes())
            }
            Self::Welcome { terms, clock_lead, proof } => {
                Writer::of(WELCOME).terms(terms).word(*clock_lead as u64).bytes(proof)
            }
            Self::Refusal(refusal) => {
                let (code, text) = match refusal {
                    Refusal::Failed(text) => (0, text.as_str()),
                    Refusal::Busy => (1, ""),
                    Refusal::OtherUser => (2, ""),
                    Refusal::WrongToken => (3, ""),
                };
                Writer::of(REFUSAL).word(code).bytes(text.as_bytes())
            }
        };
        writer.0
    }

    pub(super) fn decode(bytes: &[u8]) -> Option<Self> {
        let (&message_type, fields) = bytes.split_first()?;
        let mut fields = Reader(fields);
        Some(match message_type {
            OFFER => match fields.word()? {
                version if version != u64::from(LAYOUT_VERSION) => Self::Foreign { version },
                _ => Self::Offer {
                    name: fields.bytes()?,
                    kind: fields.bytes()?,
                    pin: fields.bytes()?,
                    has_token: fields.word()? != 0,
                    nonce: fields.bytes()?.try_into().ok()?,
                },
            },
            REQUEST => Self::Request {
                terms: fields.terms()?,
                nonce: fields.bytes()?.try_into().ok()?,
                clock: Reading { now: fields.word()? as i64, shift: fields.word()? as i64 },
                by_ticket: fields.word()? != 0,
                proof: fields.bytes()?,
                interest: Interest::from_bytes(&fields.bytes()?)?,
            },
            WELCOME => Self::Welcome {
                terms: fields.terms()?,
                clock_lead: fields.word()? as i64,
                proof: fields.bytes()?,
            },
            REFUSAL => Self::Refusal(match (fields.word()?, fields.bytes()?) {
                (1, _) => Refusal::Busy,
                (2, _) => Refusal::OtherUser,
                (3, _) => Refusal::WrongToken,
                (_, text) => {
                    Refusal::Failed(String::from_utf8_lossy(&text).replace(char::is_control, " "))
                }
            }),
            _ => return None,
        })
    }
}

struct Writer(Vec<u8>);

impl Writer {
    fn of(message_type: u8) -> Self {
        Self(vec![message_type])
    }

    fn word(mut self, word: u64) -> Self {
        self.0.extend(word.to_le_bytes());
        self
    }

    fn bytes(self, bytes: &[u8]) -> Self {
        let mut writer = self.word(bytes.len() as u64);
        writer.0.extend(bytes);
        writer
    }

    fn terms(self, terms: &Terms) -> Self {
        let Limits { message_bytes, keys, state_bytes, lanes, events, event_bytes } = terms.limits;
        [message_bytes, keys, state_bytes, lanes, events, event_bytes]
            .into_iter()
            .fold(self, |writer, limit| writer.word(limit as u64))
            .word(terms.beat_interval.as_nanos().try_into().unwrap_or(u64::MAX))
            .word(terms.heavy_barriers.into())
    }
}

struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn word(&mut self) -> Option<u64> {
        let (word, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(u64::from_le_bytes(*word))
    }

    fn size(&mut self) -> Option<usize> {
        self.word()?.try_into().ok()
    }

    fn bytes(&mut self) -> Option<Vec<u8>> {
        let len = self.size()?;
        self.0.split_off(..len).map(<[u8]>::to_vec)
    }

    fn terms(&mut self) -> Option<Terms> {
        let mut limit = || self.size().filter(|&limit| limit > 0);
        let limits = Limits {
            message_bytes: limit()?,
            keys: limit()?,
            state_bytes: limit()?,
            lanes: limit()?,
            events: limit()?,
            event_bytes: limit()?,
        };
        let beat_interval = Duration::from_nanos(self.word()?);
        Some(Terms { limits, beat_interval, heavy_barriers: self.word()? != 0 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_survive_and_cut_ones_are_refused() {
        let (terms, nonce, proof) = (Terms::of(&Options::new()), [7; 16], vec![9; 32]);
        let (clock, mut interest) = (Reading::take(), Interest::default());
        interest.set_lanes([3]);
        for message in [
            Message::Foreign { version: 99 },
            Message::Offer {
                name: "a".into(),
                kind: "b".into(),
                pin: vec![],
                has_token: true,
                nonce,
            },
            Message::Request {
                terms,
                nonce,
                clock,
                by_ticket: true,
                proof: proof.clone(),
                interest,
            },
            Message::Welcome { terms, clock_lead: -5, proof },
            Message::Refusal(Refusal::OtherUser),
            Message::Refusal(Refusal::Failed("no memory".into())),
        ] {
            let mut bytes = message.encode();
            assert!((0..bytes.len()).all(|cut| Message::decode(&bytes[..cut]).is_none()));
            bytes.extend(b"a later field");
            assert_eq!(Message::decode(&bytes), Some(message));
        }
    }

    #[test]
    fn only_a_clock_that_cannot_be_ours_is_corrected() {
        const WEEK: i64 = 604_800_000_000_000;
        let reading = |now, shift| Reading { now, shift };
        let (earlier, later) = (reading(1_000_000, 0), reading(9_000_000, 0));
        let wall_clock_jumped = reading(2_000_000, WEEK);
        assert_eq!(later.lead(earlier, wall_clock_jumped), 0);
        assert_eq!(later.lead(earlier, reading(2_000_000 + WEEK, WEEK)), -WEEK);
        assert_eq!(later.lead(earlier, reading(2_000_000 + WEEK, 0)), 7_000_000 - WEEK);
    }
}
