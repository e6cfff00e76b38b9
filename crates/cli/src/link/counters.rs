//! What became of the packets.

use std::io;

use freshwire_sim::{Counters, ProxyCounters};
use serde_json::{Value, json};

use crate::figures::{self, Millis};
use crate::json;

pub(super) fn show(counters: &ProxyCounters, as_json: bool) -> io::Result<()> {
    let ProxyCounters { up, down, clients, unsent, late, worst_lateness, .. } = counters;
    if as_json {
        return json::print(json!({
            "clients": clients,
            "up": fields(up),
            "down": fields(down),
            "unsent": unsent,
            "late": late,
            "worst_lateness_ms": Millis(*worst_lateness),
        }));
    }
    let plural = if *clients == 1 { "" } else { "s" };
    status!("{clients} client{plural}\n  up:   {}\n  down: {}", describe(up), describe(down));
    if *unsent > 0 {
        status!("{unsent} packets crossed the link, but this host could not send them on");
    }
    if *late > 0 {
        let worst = figures::time(figures::millis(*worst_lateness));
        status!("this host was busy: {late} packets left over 1 ms late, the worst by {worst}");
    }
    Ok(())
}

fn fields(counters: &Counters) -> Value {
    json!({
        "sent": counters.sent,
        "sent_bytes": counters.sent_bytes,
        "delivered": counters.delivered,
        "delivered_bytes": counters.delivered_bytes,
        "lost": counters.lost,
        "blacked_out": counters.blacked_out,
        "overflowed": counters.overflowed,
        "policed": counters.policed,
        "duplicated": counters.duplicated,
    })
}

fn describe(counters: &Counters) -> String {
    let Counters { sent, sent_bytes, delivered, duplicated, .. } = *counters;
    let mut text =
        format!("{sent} packets ({:.1} kB), {delivered} delivered", sent_bytes as f64 / 1e3);
    for (count, fate) in [
        (counters.lost, "lost"),
        (counters.blacked_out, "blacked out"),
        (counters.overflowed, "overflowed the buffer"),
        (counters.policed, "policed"),
        (duplicated, "duplicated"),
        (sent + duplicated - delivered - counters.dropped(), "still under way"),
    ] {
        if count > 0 {
            text += &format!(", {count} {fate} ({})", figures::percent(count as f64 / sent as f64));
        }
    }
    text
}
