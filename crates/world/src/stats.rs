//! What a hub or a relay has done.

use std::sync::atomic::{AtomicU64, Ordering};

use serde::{Deserialize, Serialize};

/// The state of a hub or a relay. The counters run from its start.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Stats {
    /// Members logged in here, or at a relay below.
    pub members: usize,
    /// Objects held here, avatars included.
    pub objects: usize,
    /// The sum, over the members and relays connected here, of the objects that each is shown.
    pub visible_pairs: usize,
    /// Whether it is cut off from the rest of the world.
    pub is_isolated: bool,
    /// New values that have come in.
    pub updates_received: u64,
    /// New values that have been passed on, once for each receiver.
    pub updates_sent: u64,
    /// Events that have been routed.
    pub events: u64,
    /// Logins and requests that have been refused.
    pub refusals: u64,
    /// Members and relays that were closed because they could not take their events.
    pub lagged: u64,
    /// The bytes of the messages received, without the packets' headers.
    pub bytes_received: u64,
    /// The bytes of the messages sent, without the packets' headers.
    pub bytes_sent: u64,
    /// The hubs that it hears on its backbone.
    pub other_hubs: usize,
    /// The bytes of the messages that it has published on its backbone.
    pub backbone_bytes_sent: u64,
    /// The bytes of the messages that its backbone has brought.
    pub backbone_bytes_received: u64,
    /// Each relay below, and a relay itself first.
    pub relays: Vec<RelayStats>,
}

impl Stats {
    /// The figures as they travel. New ones go at the end.
    pub(crate) fn counters(&self) -> Vec<u64> {
        vec![
            self.members as u64,
            self.objects as u64,
            self.visible_pairs as u64,
            self.is_isolated.into(),
            self.updates_received,
            self.updates_sent,
            self.events,
            self.refusals,
            self.lagged,
            self.bytes_received,
            self.bytes_sent,
            self.other_hubs as u64,
            self.backbone_bytes_sent,
            self.backbone_bytes_received,
        ]
    }

    pub(crate) fn from_counters(counters: &[u64], relays: Vec<RelayStats>) -> Self {
        let mut counters = counters.iter().copied();
        let mut next = || counters.next().unwrap_or(0);
        Self {
            members: next() as usize,
            objects: next() as usize,
            visible_pairs: next() as usize,
            is_isolated: next() != 0,
            updates_received: next(),
            updates_sent: next(),
            events: next(),
            refusals: next(),
            lagged: next(),
            bytes_received: next(),
            bytes_sent: next(),
            other_hubs: next() as usize,
            backbone_bytes_sent: next(),
            backbone_bytes_received: next(),
            relays,
        }
    }
}

/// What a relay reports each second.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RelayStats {
    /// The name that it registered under.
    pub name: String,
    /// Members logged in there, or at a relay below it.
    pub members: usize,
    /// Its traffic with its hub, both ways.
    pub hub_bytes_per_second: u64,
    /// Its traffic with its members, both ways. With no relay, all of this would reach the hub.
    pub site_bytes_per_second: u64,
}

impl RelayStats {
    /// The share of the site's traffic that the hub is spared, from 0 to 1.
    pub fn saving(&self) -> f64 {
        let spared = self.site_bytes_per_second.saturating_sub(self.hub_bytes_per_second);
        spared as f64 / self.site_bytes_per_second.max(1) as f64
    }
}

/// What a hub's backbone counts, on its own thread.
#[derive(Default)]
pub(crate) struct Gauges {
    pub(crate) hubs: AtomicU64,
    pub(crate) bytes_sent: AtomicU64,
    pub(crate) bytes_received: AtomicU64,
}

impl Gauges {
    pub(crate) fn fill(&self, stats: &mut Stats) {
        stats.other_hubs = self.hubs.load(Ordering::Relaxed) as usize;
        stats.backbone_bytes_sent = self.bytes_sent.load(Ordering::Relaxed);
        stats.backbone_bytes_received = self.bytes_received.load(Ordering::Relaxed);
    }
}
