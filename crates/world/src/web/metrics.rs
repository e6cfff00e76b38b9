//! Statistics for Prometheus, and for the page.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde_json::json;

use crate::{RelayStats, Stats};

/// Prometheus's text format, version 0.0.4.
pub(super) fn prometheus(stats: &Stats, tabs: usize) -> String {
    let totals = [
        ("members", stats.members as u64, "Members logged in here or at a relay below."),
        ("objects", stats.objects as u64, "Objects held here, avatars included."),
        ("visible_pairs", stats.visible_pairs as u64, "Objects shown, summed over the links."),
        ("isolated", stats.is_isolated.into(), "1 while cut off from the rest of the world."),
        ("other_hubs", stats.other_hubs as u64, "Hubs that share the world with this one."),
        ("tabs", tabs as u64, "WebSockets open at this gateway."),
        ("updates_received_total", stats.updates_received, "New values that came in."),
        ("updates_sent_total", stats.updates_sent, "New values passed on, for each receiver."),
        ("events_total", stats.events, "Events routed."),
        ("refusals_total", stats.refusals, "Logins and requests refused."),
        ("lagged_total", stats.lagged, "Links closed because they could not take their events."),
        ("received_bytes_total", stats.bytes_received, "Messages received, without headers."),
        ("sent_bytes_total", stats.bytes_sent, "Messages sent, without headers."),
        ("backbone_received_bytes_total", stats.backbone_bytes_received, "From other hubs."),
        ("backbone_sent_bytes_total", stats.backbone_bytes_sent, "To other hubs."),
    ];
    type Figure = fn(&RelayStats) -> f64;
    let of_relays: [(_, Figure, _); 4] = [
        ("relay_members", |relay| relay.members as f64, "Members at a relay or below it."),
        (
            "relay_hub_bytes_per_second",
            |relay| relay.hub_bytes_per_second as f64,
            "Its WAN traffic.",
        ),
        ("relay_site_bytes_per_second", |relay| relay.site_bytes_per_second as f64, "Its site's."),
        ("relay_saving_ratio", RelayStats::saving, "The share of that which the hub is spared."),
    ];

    let mut text = String::new();
    for (name, value, help) in totals {
        let _ = writeln!(text, "{}freshwire_{name} {value}", heading(name, help));
    }
    let relays = by_name(&stats.relays);
    for (name, figure, help) in of_relays {
        text += &heading(name, help);
        for relay in relays.values() {
            let label = relay.name.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
            let _ = writeln!(text, "freshwire_{name}{{relay=\"{label}\"}} {}", figure(relay));
        }
    }
    text
}

fn heading(name: &str, help: &str) -> String {
    let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
    format!("# HELP freshwire_{name} {help}\n# TYPE freshwire_{name} {kind}\n")
}

/// Relays choose their own names, and a series must not appear twice, so namesakes are added up.
fn by_name(relays: &[RelayStats]) -> BTreeMap<&str, RelayStats> {
    let mut sums = BTreeMap::new();
    for relay in relays {
        let add = |sum: &mut RelayStats| {
            sum.members = sum.members.saturating_add(relay.members);
            sum.hub_bytes_per_second =
                sum.hub_bytes_per_second.saturating_add(relay.hub_bytes_per_second);
            sum.site_bytes_per_second =
                sum.site_bytes_per_second.saturating_add(relay.site_bytes_per_second);
        };
        sums.entry(&*relay.name).and_modify(add).or_insert_with(|| relay.clone());
    }
    sums
}

pub(super) fn json(stats: &Stats) -> String {
    let relays = by_name(&stats.relays).into_values().map(|relay| {
        json!({
            "name": relay.name,
            "members": relay.members,
            "hubBytesPerSecond": relay.hub_bytes_per_second,
            "siteBytesPerSecond": relay.site_bytes_per_second,
            "saving": relay.saving(),
        })
    });
    let relays: Vec<_> = relays.collect();
    json!({ "version": 1, "members": stats.members, "relays": relays }).to_string()
}
