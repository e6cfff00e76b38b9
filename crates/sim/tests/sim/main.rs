//! The link model on virtual time, and the proxy on loopback.

mod model;
mod proxy;
mod trace;

use std::time::Duration;

use freshwire_sim::{Link, LinkConfig, Time};

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// Sends `count` packets, one each `gap`, and returns each arrival's packet number and time.
fn run(config: LinkConfig, count: u32, gap: Duration, bytes: usize) -> Vec<(u32, Duration)> {
    let mut link = Link::new(config, 7);
    for number in 0..count {
        link.send(Time::ZERO + gap * number, bytes, number);
    }
    drain(&mut link)
}

fn drain(link: &mut Link<u32>) -> Vec<(u32, Duration)> {
    let next = || {
        let arrival = link.next_arrival();
        link.receive(arrival).map(|number| (number, arrival - Time::ZERO))
    };
    std::iter::from_fn(next).collect()
}
