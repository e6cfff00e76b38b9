//! A channel's statistics on standard error.

use std::time::Duration;

use freshwire::{Path, Stats, SubscriberId};
use serde_json::json;

use crate::figures::{Millis, millis, percent, time};
use crate::json;

pub(super) fn print(subscriber: Option<SubscriberId>, path: Path, stats: &Stats, as_json: bool) {
    let backlog = stats.lanes.iter().map(|lane| lane.backlog).max().unwrap_or_default();
    if as_json {
        return json::print_status(json!({
            "subscriber": subscriber.map(u64::from),
            "path": path.to_string(),
            "rtt_ms": Millis(stats.rtt),
            "jitter_ms": Millis(stats.jitter),
            "queuing_delay_ms": Millis(stats.queuing_delay),
            "loss": stats.loss,
            "estimated_bits_per_second": stats.estimated_bits_per_second,
            "packets_sent": stats.packets_sent,
            "packets_received": stats.packets_received,
            "bytes_sent": stats.bytes_sent,
            "bytes_received": stats.bytes_received,
            "repeated_bytes": stats.repeated_bytes,
            "replaced": stats.replaced,
            "backlog_ms": Millis(backlog),
        }));
    }
    let whose = subscriber.map(|id| format!("subscriber {id}: ")).unwrap_or_default();
    status!("stats: {whose}{}", describe(path, stats, backlog));
}

fn describe(path: Path, stats: &Stats, backlog: Duration) -> String {
    let queues = format!("{} values replaced, backlog {}", stats.replaced, time(millis(backlog)));
    if path == Path::Local {
        return queues;
    }
    let [rtt, jitter, queuing] =
        [stats.rtt, stats.jitter, stats.queuing_delay].map(|delay| time(millis(delay)));
    format!(
        "round trip {rtt}, jitter {jitter}, queuing {queuing}, loss {}, estimate {} kbit/s, \
         {} packets out ({} B, {} repeated), {} in ({} B), {queues}",
        percent(stats.loss),
        stats.estimated_bits_per_second.unwrap_or(0) / 1000,
        stats.packets_sent,
        stats.bytes_sent,
        stats.repeated_bytes,
        stats.packets_received,
        stats.bytes_received,
    )
}
