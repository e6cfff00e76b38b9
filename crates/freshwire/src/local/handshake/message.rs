//! The bytes of the messages: a type byte and fields, each a little-endian `u64` or such a length
//! and that many bytes. Fields may be added at the end.

use std::time::Duration;

use freshwire_proto::{Interest, Limits};
use freshwire_shm::LAYOUT_VERSION;

use super::{Nonce, Reading, Terms};

pub(in crate::local) const MAX_MESSAGE_BYTES: usize = 2048;

const OFFER: u8 = 1;
const REQUEST: u8 = 2;
const WELCOME: u8 = 3;
const REFUSAL: u8 = 4;
pub(in crate::local) const DOORBELL: u8 = 5;
pub(in crate::local) const STREAM: u8 = 6;
pub(in crate::local) const STREAM_REFUSAL: u8 = 7;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::local) enum Message {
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
pub(in crate::local) enum Refusal {
    Busy,
    OtherUser,
    WrongToken,
    Failed(String),
}

impl Message {
    pub(in crate::local) fn encode(&self) -> Vec<u8> {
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

    pub(in crate::local) fn decode(bytes: &[u8]) -> Option<Self> {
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
    use crate::Options;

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
}
