//! What became of the packets.

use freshwire_sim::{Counters, ProxyCounters};

use crate::figures;

pub(super) fn show(counters: &ProxyCounters) {
    let ProxyCounters { up, down, clients, unsent, late, worst_lateness, .. } = counters;
    let plural = if *clients == 1 { "" } else { "s" };
    status!("{clients} client{plural}\n  up:   {}\n  down: {}", describe(up), describe(down));
    if *unsent > 0 {
        status!("{unsent} packets crossed the link, but this host could not send them on");
    }
    if *late > 0 {
        let worst = figures::time(figures::millis(*worst_lateness));
        status!("this host was busy: {late} packets left over 1 ms late, the worst by {worst}");
    }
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
