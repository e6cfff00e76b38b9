//! The tests of Elumalai's "Proxy Server for the Collaborative Virtual Environment": members in one
//! room at a distant site, with and without a relay there.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use freshwire::Ticket;
use freshwire_bots::Ages;
use freshwire_sim::{LinkConfig, Proxy};

use super::{Rig, load, server};

const ONE_WAY_DELAY: Duration = Duration::from_millis(50);

pub fn run(rig: &Rig) -> Result<()> {
    println!("| Members | Way | On the WAN | Saved | Age p50 | Age p99 |");
    println!("|---:|---|---:|---:|---:|---:|");
    for members in [8, 26] {
        let mut direct = None;
        for (way, has_relay) in [("straight to the hub", false), ("through a relay", true)] {
            let (rate, Ages { p50, p99, .. }) = measure(rig, members, has_relay)?;
            let saved =
                direct.replace(rate).map(|direct| format!("{:.1}%", 100.0 * (1.0 - rate / direct)));
            let (rate, saved) = (rate / 1e3, saved.unwrap_or_default());
            println!(
                "| {members} | {way} | {rate:.0} kB/s | {saved} | {p50:.2} ms | {p99:.2} ms |"
            );
        }
    }
    Ok(())
}

/// The WAN's bytes a second, both ways and with all headers, and how the members see each other.
fn measure(rig: &Rig, members: usize, has_relay: bool) -> Result<(f64, Ages)> {
    let hub = server::Job::Hub { rooms: None }.start(Some(rig.cores.ours))?;
    let ticket: Ticket = hub.ticket.parse()?;
    let address = ticket.addresses().next().context("the hub has no address")?.to_string();
    let link = LinkConfig::default().delay(ONE_WAY_DELAY);
    let wan = Proxy::start(address.parse()?, link.clone(), link, 1)?;
    let across = hub.ticket.replace(&address, &wan.local_addr().to_string());

    let relay = has_relay.then(|| server::Job::Relay { hub: across.clone() });
    let relay = relay.map(|job| job.start(Some(rig.cores.ours))).transpose()?;
    let tickets = vec![relay.as_ref().map_or(across, |relay| relay.ticket.clone())];
    let job = load::Job { tickets, members, is_one_room: true, timing: rig.timing };
    let count = || {
        Ok([wan.counters().up, wan.counters().down].map(|way| way.sent_bytes).iter().sum::<u64>())
    };
    let (run, verdict) = job.run(Some(rig.cores.partner), count)?;
    ensure!(verdict.faults == 0, "the bots' check failed: {:?}", verdict.examples);
    let rate = (run.after - run.before) as f64 / run.figures.seconds;
    Ok((rate, run.figures.age_ms.context("no update arrived")?))
}
