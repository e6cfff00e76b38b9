//! A hub in a child process, which answers each line of its input with its backbone's bytes.

use std::io;

use anyhow::Result;
use freshwire_world::{Backbone, Hub};

use crate::world::large_map;
use crate::world::worker::{Worker, say};

pub fn serve(rooms: usize, url: Option<&str>) -> Result<()> {
    let builder = Hub::builder(large_map::ring(rooms));
    let hub = url
        .map(Backbone::new)
        .into_iter()
        .fold(builder, |hub, nats| hub.backbone(nats))
        .bind()?
        .spawn()?;
    say(&hub.ticket().to_string())?;
    io::stdin().lines().try_for_each(|_| {
        let stats = hub.stats();
        say(&(stats.backbone_bytes_sent + stats.backbone_bytes_received))
    })
}

pub fn backbone_bytes(hub: &mut Worker) -> Result<u64> {
    hub.tell(&())?;
    hub.hear()
}
