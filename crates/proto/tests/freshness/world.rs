//! Flows that share one link, on a clock that jumps from deadline to deadline.

use std::ops::Range;
use std::time::Duration;

use freshwire_proto::{Engine, Time, TransitStats};
use freshwire_sim::{Link, LinkConfig};

use crate::cubic::{Cubic, SEGMENT_BYTES, Segment};
use crate::figures::Offer;
use crate::flow::{End, Flow, Plan};
use crate::load::Load;
use crate::{CARRIER_BYTES, FULL_PACKET_BYTES, at};

const TCP_ACK_BYTES: usize = 52;
/// Everything must have arrived this long after the application stops.
const SETTLING: f64 = 5.0;

#[derive(Clone)]
enum Datagram {
    Ours { flow: usize, bytes: Vec<u8> },
    Tcp(Segment),
}

pub(crate) struct World {
    now: Time,
    seed: u64,
    out: Link<Datagram>,
    back: Link<Datagram>,
    pub(crate) flows: Vec<Flow>,
    /// For each end of each flow, the packets that wait for it to run.
    sockets: Vec<[Vec<Vec<u8>>; 2]>,
    pub(crate) cubic: Option<Cubic>,
}

impl World {
    /// The same link in both directions.
    pub(crate) fn new(link: &LinkConfig, seed: u64) -> Self {
        Self::asymmetric(link, link, seed)
    }

    pub(crate) fn asymmetric(out: &LinkConfig, back: &LinkConfig, seed: u64) -> Self {
        let (out, back) = (Link::new(out.clone(), 2 * seed), Link::new(back.clone(), 2 * seed + 1));
        Self { now: Time::ZERO, seed, out, back, flows: vec![], sockets: vec![], cubic: None }
    }

    pub(crate) fn with(self, load: Load, active: Range<f64>) -> Self {
        self.with_plan(Plan::new(load, active))
    }

    pub(crate) fn with_plan(mut self, plan: Plan) -> Self {
        let trip = |link: &LinkConfig| {
            let sending =
                link.mean_rate().map_or(0.0, |rate| 8.0 * FULL_PACKET_BYTES as f64 / rate as f64);
            link.base_delay() + Duration::from_secs_f64(sending)
        };
        let handshake_rtt = trip(self.out.config()) + trip(self.back.config());
        self.flows.push(Flow::new(plan, handshake_rtt, self.seed << 8 | self.flows.len() as u64));
        self.sockets.push(Default::default());
        self
    }

    pub(crate) fn with_cubic(self, active: Range<f64>) -> Self {
        Self { cubic: Some(Cubic::new(active)), ..self }
    }

    /// Changes the direction that carries the load.
    pub(crate) fn reconfigure(&mut self, out: LinkConfig) {
        self.out.reconfigure(self.now, out);
    }

    /// What the first flow's sender knows.
    pub(crate) fn stats(&self) -> TransitStats {
        self.flows[0].sender.stats(self.now).transit
    }

    /// Runs until the first flow has stopped and all that it sent has arrived, and returns it.
    pub(crate) fn finish(mut self) -> Flow {
        let end = self.flows[0].plan.active.end;
        self.run_until(end);
        while !self.flows[0].is_complete() {
            assert!(self.now < at(end + SETTLING), "an event or a final value never arrived");
            self.run_until((self.now - Time::ZERO).as_secs_f64() + 0.1);
        }
        self.flows.swap_remove(0)
    }

    pub(crate) fn run_until(&mut self, seconds: f64) {
        while self.next_deadline() <= at(seconds) {
            self.now = self.now.max(self.next_deadline());
            self.deliver();
            for flow in 0..self.flows.len() {
                if self.next_turn(flow, End::Receiver) == self.now {
                    self.run_receiver(flow);
                }
                if self.next_turn(flow, End::Sender) == self.now {
                    self.run_sender(flow);
                }
            }
            self.run_cubic();
        }
        self.now = at(seconds);
    }

    fn next_deadline(&self) -> Time {
        let ends = (0..self.flows.len())
            .flat_map(|flow| [End::Receiver, End::Sender].map(|end| self.next_turn(flow, end)));
        let arrival = self.out.next_arrival().min(self.back.next_arrival());
        ends.chain(self.cubic.as_ref().map(Cubic::next_deadline)).fold(arrival, Time::min)
    }

    fn next_turn(&self, index: usize, end: End) -> Time {
        let (flow, socket) = (&self.flows[index], &self.sockets[index][end as usize]);
        let due = if socket.is_empty() { flow.next_deadline(end).max(self.now) } else { self.now };
        flow.plan.host.turn(due, end as u64)
    }

    fn deliver(&mut self) {
        while let Some(datagram) = self.out.receive(self.now) {
            match datagram {
                Datagram::Ours { flow, bytes } => {
                    self.sockets[flow][End::Receiver as usize].push(bytes)
                }
                segment => self.back.send(self.now, TCP_ACK_BYTES, segment),
            }
        }
        while let Some(datagram) = self.back.receive(self.now) {
            match datagram {
                Datagram::Ours { flow, bytes } => {
                    self.sockets[flow][End::Sender as usize].push(bytes)
                }
                Datagram::Tcp(echo) => self.cubic.as_mut().unwrap().handle_echo(self.now, echo),
            }
        }
    }

    fn run_receiver(&mut self, index: usize) {
        let (now, flow) = (self.now, &mut self.flows[index]);
        feed(&mut flow.receiver, now, &mut self.sockets[index][End::Receiver as usize]);
        flow.read(now);
        while let Some(bytes) = transmit(&mut flow.receiver, now) {
            flow.bytes_back += bytes.len() + CARRIER_BYTES;
            self.back.send(now, bytes.len() + CARRIER_BYTES, Datagram::Ours { flow: index, bytes });
        }
    }

    fn run_sender(&mut self, index: usize) {
        let (now, flow) = (self.now, &mut self.flows[index]);
        feed(&mut flow.sender, now, &mut self.sockets[index][End::Sender as usize]);
        flow.write(now);
        while let Some(bytes) = transmit(&mut flow.sender, now) {
            let size = bytes.len() + CARRIER_BYTES;
            flow.bytes_out += size;
            flow.traffic.0.push(offer(
                &mut self.out,
                now,
                size,
                Datagram::Ours { flow: index, bytes },
            ));
        }
    }

    fn run_cubic(&mut self) {
        let Some(cubic) = &mut self.cubic else { return };
        while let Some(segment) = cubic.poll_transmit(self.now) {
            cubic.traffic.0.push(offer(
                &mut self.out,
                self.now,
                SEGMENT_BYTES,
                Datagram::Tcp(segment),
            ));
        }
    }
}

fn feed(engine: &mut Engine, now: Time, socket: &mut Vec<Vec<u8>>) {
    socket.drain(..).for_each(|packet| engine.handle_packet(now, &packet));
    if engine.poll_timeout() <= now {
        engine.handle_timeout(now);
    }
    assert!(engine.closed().is_none(), "{:?}", engine.closed());
}

fn transmit(engine: &mut Engine, now: Time) -> Option<Vec<u8>> {
    let mut packet = Vec::new();
    let sent = engine.poll_transmit(now, &mut packet);
    assert!(sent || engine.poll_timeout() > now, "an engine asks to be woken again at once");
    sent.then_some(packet)
}

fn offer(link: &mut Link<Datagram>, now: Time, bytes: usize, datagram: Datagram) -> Offer {
    let refused = |link: &Link<Datagram>| link.counters().overflowed + link.counters().policed;
    let (wait, before) = (link.queuing_delay(now), refused(link));
    link.send(now, bytes, datagram);
    Offer { sent: now, bytes, wait: (refused(link) == before).then_some(wait) }
}
