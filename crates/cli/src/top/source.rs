//! Where the figures come from: this host's programs, or a hub.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use freshwire::Options;
use freshwire::inspect::{Row, Snapshot};
use freshwire_world::{Inspector, Stats};
use serde::Serialize;

use crate::flags::RouteFlags;
use crate::{mistakes, sys, ticket_file};

pub(super) enum Source {
    Host,
    Hub { inspector: Box<Inspector>, timeout: Duration },
}

/// The counters at one moment.
pub(super) struct Look {
    snapshot: Snapshot,
    hub: Option<Stats>,
    time: Instant,
}

/// What happened between two looks.
pub(super) struct Report {
    pub(super) rows: Vec<Row>,
    pub(super) silent: Vec<u32>,
    pub(super) hub: Option<HubFigures>,
}

#[derive(Serialize)]
pub(super) struct HubFigures {
    pub(super) members: usize,
    pub(super) objects: usize,
    pub(super) isolated: bool,
    pub(super) refusals: u64,
    pub(super) lagged: u64,
    pub(super) updates_received_per_second: Option<f64>,
    pub(super) updates_sent_per_second: Option<f64>,
    pub(super) events_per_second: Option<f64>,
}

impl Source {
    pub(super) fn open(target: Option<&str>, route: &RouteFlags) -> Result<Self> {
        let Some(target) = target else {
            // It holds a socket for each process.
            sys::raise_file_limit();
            return Ok(Self::Host);
        };
        let target = ticket_file::resolve(target, route.timeout)?;
        let builder = Inspector::builder(&target).path(route.path()).timeout(route.timeout);
        let connected = builder.options(route.options(Options::new())?).connect();
        let inspector = connected.map_err(|error| mistakes::explain_world(error, &[target]))?;
        Ok(Self::Hub { inspector: Box::new(inspector), timeout: route.timeout })
    }

    pub(super) fn look(&mut self) -> Result<Look> {
        let (hub, snapshot) = match self {
            Self::Host => (None, Snapshot::of_host().context("cannot ask this host's programs")?),
            Self::Hub { inspector, timeout } => {
                let (stats, snapshot) = inspector.look(*timeout).context("cannot watch the hub")?;
                (Some(stats), snapshot)
            }
        };
        Ok(Look { snapshot, hub, time: Instant::now() })
    }
}

impl Look {
    pub(super) fn since(&self, earlier: &Self) -> Report {
        let seconds = Some((self.time - earlier.time).as_secs_f64()).filter(|&it| it > 0.0);
        let hub = self.hub.as_ref().zip(earlier.hub.as_ref()).map(|(now, before)| {
            let rate = |counter: fn(&Stats) -> u64| {
                Some(counter(now).checked_sub(counter(before))? as f64 / seconds?)
            };
            HubFigures {
                members: now.members,
                objects: now.objects,
                isolated: now.is_isolated,
                refusals: now.refusals,
                lagged: now.lagged,
                updates_received_per_second: rate(|stats| stats.updates_received),
                updates_sent_per_second: rate(|stats| stats.updates_sent),
                events_per_second: rate(|stats| stats.events),
            }
        });
        let rows = self.snapshot.since(&earlier.snapshot);
        Report { rows, silent: self.snapshot.silent().into(), hub }
    }
}
