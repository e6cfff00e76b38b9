//! What the bots have found, for people and for scripts.

use std::io::{self, Write};

use freshwire_bots::{Figures, Verdict};
use serde::Serialize;

use crate::figures::{percent, time};
use crate::json;

/// Bots that made fewer of their moves were short of CPU.
const KEPT_UP: f64 = 0.97;

#[derive(Serialize)]
struct Report<'a> {
    held: bool,
    #[serde(flatten)]
    figures: &'a Figures,
    #[serde(flatten)]
    verdict: &'a Verdict,
}

pub(super) fn print(figures: &Figures, verdict: &Verdict, as_json: bool) -> io::Result<()> {
    if as_json {
        return json::print(Report { held: verdict.faults == 0, figures, verdict });
    }
    let mut out = io::stdout().lock();
    rows(figures, verdict).iter().try_for_each(|(name, text)| writeln!(out, "{name:<10} {text}"))
}

fn rows(figures: &Figures, verdict: &Verdict) -> [(&'static str, String); 7] {
    let Figures { bots, seconds, visible, updates, .. } = *figures;
    let Verdict { events_received, events_excused, outages, .. } = verdict;
    let delivered = figures.delivered.map_or("none was in view of another".into(), |share| {
        format!("{} delivered, {:.0} a second", percent(share), updates as f64 / seconds)
    });
    let age = figures.age_ms.map_or("-".into(), |ages| {
        let [p50, p90, p99, max] = [ages.p50, ages.p90, ages.p99, ages.max].map(time);
        format!("p50 {p50}, p90 {p90}, p99 {p99}, max {max}")
    });
    let rate = |bytes: u64| format!("{:.1} kB/s", bytes as f64 / seconds / 1e3);
    let bandwidth = match (figures.bytes_received, figures.bytes_sent) {
        (0, 0) => "nothing on the network".into(),
        (down, up) => format!("{} down and {} up in all, with headers", rate(down), rate(up)),
    };
    let (cpu, moves) = (percent(figures.cpu_share), percent(figures.moves_made));
    let check = match verdict.faults {
        0 => "the visibility rule and the order of events held".into(),
        faults => format!("FAILED; faults: {faults}"),
    };
    [
        ("bots", format!("{bots} for {seconds:.1} s, each seeing {visible:.1} others on average")),
        ("updates", delivered),
        ("age", age),
        ("bandwidth", bandwidth),
        (
            "events",
            format!("{events_received} received, {events_excused} lost in {outages} outages"),
        ),
        ("own load", format!("{cpu} of a core, {moves} of the moves made")),
        ("check", check),
    ]
}

/// Tells on standard error what went wrong.
pub(super) fn explain(figures: &Figures, verdict: &Verdict, tickets: usize) {
    verdict.examples.iter().for_each(|example| status!("{example}"));
    let advice = match tickets {
        _ if figures.moves_made < KEPT_UP => "the bots were short of CPU, so try fewer",
        1 => "see the hub's log, or raise --patience",
        _ => "check that all tickets lead to one world, or raise --patience",
    };
    status!("the check failed; {advice}");
}
