//! The name protocol. A step is a packet, which is shown to a client and to a server. The server
//! has the services that the earlier answers listed.

use super::wire::{Answer, Request};
use crate::ServiceInfo;

/// An answer is never larger than its request, is never a request, and lists what was asked for.
pub fn run(steps: &[Vec<u8>]) {
    let mut services = Vec::new();
    for packet in steps {
        services.extend(Answer::parse(packet).into_iter().flat_map(|answer| answer.services));
        services.sort_by(|a, b| a.name.cmp(&b.name));
        let Some(request) = Request::parse(packet) else { continue };
        assert_eq!(Request::parse(&request.emit()).as_ref(), Some(&request));
        let answer = request.answer(&services, packet.len());
        assert!(answer.len() <= packet.len() && Request::parse(&answer).is_none());
        let Answer { id, more, services: listed } = Answer::parse(&answer).unwrap();
        let wanted = &services[services.partition_point(|it| *it.name < *request.first)..];
        assert!(id == request.id && wanted.starts_with(&listed));
        assert_eq!(more, listed.len() < wanted.len());
    }
}

/// An answer, and a request that has room for all of it or for a part.
pub fn seeds() -> Vec<Vec<Vec<u8>>> {
    let services =
        [("arm", None), ("camera", Some("frames")), ("hub", Some("world"))].map(|(name, kind)| {
            ServiceInfo { name: name.into(), service_type: kind.map(Into::into), port: Some(7000) }
        });
    let request = Request { id: *b"12345678", first: "a" };
    let (whole, answer) = (request.emit(), request.answer(&services, usize::MAX));
    [30, whole.len()].map(|bytes| vec![answer.clone(), whole[..bytes].to_vec()]).into()
}

#[test]
fn the_seeds_are_answers_and_requests() {
    for seed in seeds() {
        assert!(Answer::parse(&seed[0]).is_some() && Request::parse(&seed[1]).is_some());
        run(&seed);
    }
}
