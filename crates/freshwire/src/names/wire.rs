//! The name protocol's two packets.
//!
//! ```text
//! request  "FWN?" version:u8 id:[u8; 8] first:text, then zeros
//! answer   "FWN!" version:u8 id:[u8; 8] more:u8 { port:u16 name:text type:text }*
//! text     length:u8 UTF-8
//! ```

use crate::{Service, ServiceInfo};

const REQUEST: &[u8] = b"FWN?\x01";
const ANSWER: &[u8] = b"FWN!\x01";
/// An answer is never larger than its request, and this holds two of the largest services.
const REQUEST_BYTES: usize = 1200;

pub(super) type Id = [u8; 8];

/// Asks for the services whose names sort at or after `first`.
#[derive(Debug, PartialEq)]
pub(super) struct Request<'a> {
    pub(super) id: Id,
    pub(super) first: &'a str,
}

#[derive(Debug, PartialEq)]
pub(super) struct Answer {
    pub(super) id: Id,
    /// Whether services were left out for lack of room.
    pub(super) more: bool,
    pub(super) services: Vec<ServiceInfo>,
}

impl<'a> Request<'a> {
    pub(super) fn emit(&self) -> Vec<u8> {
        let mut packet = [REQUEST, &self.id].concat();
        put_text(&mut packet, self.first);
        packet.resize(REQUEST_BYTES, 0);
        packet
    }

    pub(super) fn parse(packet: &'a [u8]) -> Option<Self> {
        let (&id, mut rest) = packet.strip_prefix(REQUEST)?.split_first_chunk()?;
        Some(Self { id, first: take_text(&mut rest)? })
    }

    /// Answers from `services`, which are sorted by name, in at most the request's `size`.
    pub(super) fn answer(&self, services: &[ServiceInfo], size: usize) -> Vec<u8> {
        let mut packet = [ANSWER, &self.id, &[0]].concat();
        let more = packet.len() - 1;
        for service in services.iter().filter(|service| *service.name >= *self.first) {
            let Some(port) = service.port else { continue };
            let start = packet.len();
            packet.extend(port.to_be_bytes());
            put_text(&mut packet, &service.name);
            put_text(&mut packet, service.service_type.as_deref().unwrap_or_default());
            if packet.len() > size.min(REQUEST_BYTES) {
                packet.truncate(start);
                packet[more] = 1;
                break;
            }
        }
        packet
    }
}

impl Answer {
    pub(super) fn parse(packet: &[u8]) -> Option<Self> {
        let (&id, rest) = packet.strip_prefix(ANSWER)?.split_first_chunk()?;
        let (&more, mut rest) = rest.split_first()?;
        let mut services = Vec::new();
        while !rest.is_empty() {
            let port = u16::from_be_bytes(rest.split_off(..size_of::<u16>())?.try_into().ok()?);
            let (name, kind) = (take_text(&mut rest)?, take_text(&mut rest)?);
            let Service { name, kind } =
                Service::new(name, Some(kind).filter(|kind| !kind.is_empty())).ok()?;
            services.push(ServiceInfo { name, service_type: kind, port: Some(port) });
        }
        Some(Self { id, more: more != 0, services })
    }
}

fn put_text(packet: &mut Vec<u8>, text: &str) {
    let length = u8::try_from(text.len()).unwrap_or(u8::MAX);
    packet.push(length);
    packet.extend(&text.as_bytes()[..length.into()]);
}

fn take_text<'a>(rest: &mut &'a [u8]) -> Option<&'a str> {
    let length = usize::from(*rest.split_off_first()?);
    str::from_utf8(rest.split_off(..length)?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn service(name: &str, port: Option<u16>) -> ServiceInfo {
        ServiceInfo { name: name.into(), service_type: Some("t".into()), port }
    }

    #[test]
    fn the_format_is_fixed_and_local_services_stay_unlisted() {
        let request = Request { id: *b"12345678", first: "b" };
        assert!(request.emit().starts_with(b"FWN?\x0112345678\x01b\0\0"));
        let services = [service("a", Some(1)), service("b", Some(258)), service("c", None)];
        let answer = request.answer(&services, REQUEST_BYTES);
        assert_eq!(answer, b"FWN!\x0112345678\x00\x01\x02\x01b\x01t");
        assert_eq!(Answer::parse(&answer).unwrap().services, services[1..2]);
    }

    #[test]
    fn no_answer_is_larger_than_its_request() {
        let services: Vec<_> = (100..400).map(|n| service(&n.to_string(), Some(n))).collect();
        let whole = Request { id: [0; 8], first: "" }.emit();
        let mut answered = 0;
        for size in 0..=whole.len() {
            let Some(request) = Request::parse(&whole[..size]) else { continue };
            let answer = request.answer(&services, size);
            assert!(answer.len() <= size && Answer::parse(&answer).unwrap().more);
            assert_eq!(Request::parse(&answer), None, "two servers would answer each other");
            answered += 1;
        }
        assert!(answered > 1000);
    }
}
