//! A sending and a reading process, with an emulated link between them if the route has one.

use std::time::Duration;

use anyhow::Result;
use freshwire_sim::{LinkConfig, Proxy};

use super::tcp_link::{self, Shape};
use super::wire::{Carrier, Route, Way};
use super::{End, Job, Task};
use crate::worker::{self, Door, Worker};

/// No experiment of the demo takes longer.
const LONGEST_RUN: Duration = Duration::from_secs(20);
const SEED: u64 = 1;

pub(super) struct Pair {
    pub(super) sender: Worker,
    pub(super) reader: Worker,
    _link: Option<Proxy>,
}

impl Pair {
    /// Returns once the two are connected. `loss` cannot be applied to TCP.
    pub(super) fn connect(route: Route, task: &Task, shape: Shape, loss: f64) -> Result<Self> {
        let spawn = |end| {
            Worker::spawn(&worker::Job::Demo(Job { route, end, task: task.clone() }), LONGEST_RUN)
        };
        let (mut reader, mut sender) = (spawn(End::Reader)?, spawn(End::Sender)?);
        let mut door: Door = reader.hear()?;
        let mut link = None;
        match (route.path, route.carrier) {
            (Way::Local, _) => {}
            (Way::Network, Carrier::Tcp) => door.address = tcp_link::relay(door.address, shape)?,
            (Way::Network, _) => {
                let Shape { bits_per_second, delay, buffer } = shape;
                let config = LinkConfig::default().rate(bits_per_second).delay(delay);
                let config = config.buffer(buffer).loss(loss);
                let proxy = Proxy::start(door.address, config.clone(), config, SEED)?;
                door.address = link.insert(proxy).local_addr();
            }
        }
        sender.tell(&door)?;
        sender.hear::<()>()?;
        reader.hear::<()>()?;
        Ok(Self { sender, reader, _link: link })
    }

    pub(super) fn start_at(&mut self, time: Duration) -> Result<()> {
        self.reader.tell(&time)?;
        self.sender.tell(&time)
    }
}
