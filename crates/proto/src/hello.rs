//! The first thing that each side says.

use std::fmt;

use crate::frame::Frame;
use crate::wire::{Malformed, Reader, put_counted, put_varint};
use crate::{CloseReason, Interest, Limits, transit};

/// The version of the wire format. A peer with another one is refused.
const VERSION: u64 = 1;
/// Optional abilities, a bit each. None is defined, and unknown ones are ignored.
const FEATURES: u64 = 0;

const LIMITS: u64 = 1;
const SERVICE: u64 = 2;
const SERVICE_TYPE: u64 = 3;
const TOKEN: u64 = 4;
const INTEREST: u64 = 5;
/// Never given a meaning. It is always sent, so that no peer forgets to skip unknown fields.
const RESERVED: u64 = 63;

/// What a side asks for and offers. All of it must fit one packet.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Hello {
    /// This side's limits; the lesser of both sides' hold.
    pub limits: Limits,
    /// The name of the service.
    pub service: String,
    /// The type of the service, or empty for any.
    pub service_type: String,
    /// The client's proof that it may enter.
    pub token: Vec<u8>,
    /// What the client wants of a publisher.
    pub interest: Interest,
}

impl Hello {
    /// The hello in this packet, if it has one.
    pub fn find(packet: &[u8]) -> Option<Result<Self, CloseReason>> {
        let mut reader = Reader::new(packet);
        transit::skip_header(&mut reader).ok()?;
        match Frame::read(&mut reader) {
            Ok(Frame::Hello(body)) => Some(Self::read(body).map_err(Into::into)),
            _ => None,
        }
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let Limits { message_bytes, keys, state_bytes, lanes, events, event_bytes } = self.limits;
        let mut limits = Vec::new();
        for limit in [message_bytes, keys, state_bytes, lanes, events, event_bytes] {
            put_varint(&mut limits, limit as u64);
        }
        let mut out = Vec::new();
        put_varint(&mut out, VERSION);
        put_varint(&mut out, FEATURES);
        for (field, bytes) in [
            (LIMITS, &limits[..]),
            (SERVICE, self.service.as_bytes()),
            (SERVICE_TYPE, self.service_type.as_bytes()),
            (TOKEN, &self.token),
            (INTEREST, &self.interest.to_bytes()),
            (RESERVED, &[]),
        ] {
            put_varint(&mut out, field);
            put_counted(&mut out, bytes);
        }
        out
    }

    fn read(body: &[u8]) -> Result<Self, Malformed> {
        let mut reader = Reader::new(body);
        if reader.varint()? != VERSION {
            return Err(Malformed("it speaks another version of the wire format"));
        }
        let _features = reader.varint()?;
        let mut hello = Self::default();
        while !reader.is_empty() {
            match (reader.varint()?, reader.counted()?) {
                (LIMITS, bytes) => hello.limits = read_limits(bytes)?,
                (SERVICE, bytes) => hello.service = read_text(bytes)?,
                (SERVICE_TYPE, bytes) => hello.service_type = read_text(bytes)?,
                (TOKEN, bytes) => hello.token = bytes.to_vec(),
                (INTEREST, bytes) => hello.interest = Interest::read(bytes)?,
                _ => {}
            }
        }
        Ok(hello)
    }
}

fn read_limits(bytes: &[u8]) -> Result<Limits, Malformed> {
    let mut reader = Reader::new(bytes);
    Ok(Limits {
        message_bytes: reader.size()?,
        keys: reader.size()?,
        state_bytes: reader.size()?,
        lanes: reader.size()?,
        events: reader.size()?,
        event_bytes: reader.size()?,
    })
}

fn read_text(bytes: &[u8]) -> Result<String, Malformed> {
    String::from_utf8(bytes.to_vec()).map_err(|_| Malformed("a name in the hello is not UTF-8"))
}

/// Leaves the token out, so that it reaches no log.
impl fmt::Debug for Hello {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hello")
            .field("limits", &self.limits)
            .field("service", &self.service)
            .field("service_type", &self.service_type)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hello_has_these_bytes() {
        let limits = Limits {
            message_bytes: 1,
            keys: 2,
            state_bytes: 3,
            lanes: 4,
            events: 5,
            event_bytes: 6,
        };
        let (service, service_type) = ("a".into(), "t".into());
        let hello = Hello { limits, service, service_type, token: vec![9], ..Hello::default() };
        let bytes =
            b"\x01\x00\x01\x06\x01\x02\x03\x04\x05\x06\x02\x01a\x03\x01t\x04\x01\x09\x05\x00\x3f\x00";
        assert_eq!(hello.to_bytes(), bytes);
        assert_eq!(Hello::read(bytes), Ok(hello));
    }

    #[test]
    fn another_version_is_refused() {
        assert!(Hello::read(b"\x02\x00").unwrap_err().0.contains("version"));
    }
}
