//! A router's statistics, and the reports that relays send towards the hub.

use std::mem;
use std::time::Duration;

use super::Router;
use super::peer::{PeerId, Role};
use crate::clock::Time;
use crate::name::Name;
use crate::wire::Record;
use crate::{RelayStats, Stats};

const REPORT_INTERVAL: Duration = Duration::from_secs(1);
const MAX_REPORTS_PER_RELAY: usize = 256;

impl Router {
    pub(crate) fn stats(&self) -> Stats {
        let below = self.peers.iter().map(|(_, peer)| peer).filter(|peer| peer.is_below());
        let mut counted = self.stats.clone();
        self.backbone.iter().for_each(|gauges| gauges.fill(&mut counted));
        Stats {
            members: self.members.len(),
            objects: self.objects.len(),
            visible_pairs: below.map(|peer| peer.link.feed.keys().len()).sum(),
            is_isolated: self.is_isolated(),
            relays: self.relay_reports(),
            ..counted
        }
    }

    fn relay_reports(&self) -> Vec<RelayStats> {
        let below = self.peers.iter().flat_map(|(_, peer)| match &peer.role {
            Role::Relay(_, reports) => &reports[..],
            _ => &[],
        });
        let own = self.upstream.iter().filter(|_| !self.is_hub).map(|upstream| &upstream.report);
        own.chain(below).cloned().collect()
    }

    pub(super) fn take_reports(&mut self, id: PeerId, mut new: Vec<RelayStats>) {
        if let Role::Relay(name, reports) = &mut self.peers[id].role {
            new.truncate(MAX_REPORTS_PER_RELAY);
            new.retain(|report| Name::new("a relay's name", &report.name).is_ok());
            new.iter_mut().take(1).for_each(|own| own.name = name.to_string());
            *reports = new;
        }
    }

    pub(super) fn report(&mut self) {
        let is_due =
            |upstream: &&mut super::Upstream| upstream.reported.elapsed() >= REPORT_INTERVAL;
        let Some(upstream) = self.upstream.as_mut().filter(is_due) else { return };
        let seconds = mem::replace(&mut upstream.reported, Time::now()).elapsed().as_secs_f64();
        let (mut hub_bytes, mut site_bytes) = (0, 0);
        for (_, peer) in &mut self.peers {
            let sum =
                if matches!(peer.role, Role::Upstream) { &mut hub_bytes } else { &mut site_bytes };
            *sum += mem::take(&mut peer.bytes);
        }
        upstream.report.members = self.members.len();
        upstream.report.hub_bytes_per_second = (hub_bytes as f64 / seconds) as u64;
        upstream.report.site_bytes_per_second = (site_bytes as f64 / seconds) as u64;
        if !self.is_isolated() && !self.is_hub {
            let mut reports = self.relay_reports();
            reports.truncate(MAX_REPORTS_PER_RELAY);
            self.tell_upstream(&Record::Report(reports));
        }
    }
}
