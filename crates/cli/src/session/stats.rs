//! A channel's statistics on standard error.

use freshwire::{Path, Sender, Stats};

use crate::figures::{millis, percent, time};

pub(super) fn print(sender: &Sender) {
    status!("stats: {}", describe(sender.path(), &sender.stats()));
}

pub(super) fn describe(path: Path, stats: &Stats) -> String {
    let backlog = stats.lanes.iter().map(|lane| lane.backlog).max().unwrap_or_default();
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
