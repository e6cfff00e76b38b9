//! What a gap between packets does to delay: the study of Jae-young Lee, "Transport Protocols for
//! the Internet Interactive Applications", repeated with plain UDP and with Freshwire.

use std::net::{Ipv4Addr, UdpSocket};
use std::ops::Range;
use std::time::Duration;

use anyhow::Result;
use freshwire::{Message, Options, Path};
use serde::{Deserialize, Serialize};

use super::meter::{Flow, Meter, STAMP_BYTES, measured, stamped};
use super::{Job, Link, Pair, sweep_view};
use crate::figures::millis;
use crate::report::Live;
use crate::sys::{self, host_time, sleep_until};
use crate::worker::{Door, HEAD_START, Parent};

const GAPS_MS: [u64; 6] = [0, 1, 2, 4, 8, 32];
pub(super) const PERIOD: Duration = Duration::from_millis(8);
pub(super) const VALUES_A_PERIOD: usize = 2;
pub(super) const VALUE_BYTES: usize = 500;
pub(super) const VOICE_CALLS: u32 = 25;
/// G.711 with its RTP, UDP and IP headers.
const VOICE_PACKET_BYTES: usize = 200;
const VOICE_PERIOD: Duration = Duration::from_millis(20);
/// The library's least gap stands for none.
const NO_GAP: Duration = Duration::from_nanos(1);
const PROGRESS_EVERY: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Carrier {
    /// As in the paper, the gap lengthens the period, so less is offered.
    Udp,
    /// The same is always offered, and the newest value goes when the gap allows.
    Freshwire,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Plan {
    carrier: Carrier,
    gap: Option<Duration>,
    seconds: u32,
}

#[derive(Serialize)]
pub(super) struct Figures {
    pub(super) link: String,
    pub(super) seconds: u32,
    pub(super) runs: Vec<Run>,
}

#[derive(Serialize)]
pub(super) struct Run {
    pub(super) carrier: Carrier,
    /// Absent for the adaptive gap.
    pub(super) gap_ms: Option<u64>,
    /// What the link delivered towards the reader, with every header and repeat.
    pub(super) delivered_kbit_per_second: f64,
    #[serde(flatten)]
    pub(super) flow: Flow,
}

pub(super) fn run(mut link: Link, seconds: u32) -> Result<Figures> {
    let (name, description) = (link.name, link.describe());
    let mut live = Live::new(format!("Trying each gap for {seconds} s over the {name} link"));
    link.up = link.up.background(VOICE_CALLS, VOICE_PACKET_BYTES, VOICE_PERIOD);
    link.down = link.down.background(VOICE_CALLS, VOICE_PACKET_BYTES, VOICE_PERIOD);
    let fixed = |carrier| GAPS_MS.map(|gap| (carrier, Some(gap)));
    let rows =
        [&fixed(Carrier::Udp)[..], &fixed(Carrier::Freshwire), &[(Carrier::Freshwire, None)]];
    let rows = rows.concat();
    let join = |&(carrier, gap_ms): &(Carrier, Option<u64>)| {
        let plan = Plan { carrier, gap: gap_ms.map(Duration::from_millis), seconds };
        link.join(
            Job::SweepSender(plan),
            Job::SweepReader(plan),
            measured(Duration::ZERO, seconds).end,
        )
    };
    let mut pairs: Vec<Pair> = rows.iter().map(join).collect::<Result<_>>()?;
    let start = host_time() + HEAD_START;
    // Spread over the period, the senders do not wait for each other's turn on a core.
    for (index, pair) in (0..).zip(&mut pairs) {
        pair.start_at(start + PERIOD * index / rows.len() as u32)?;
    }

    let rates = watch_links(&pairs, measured(start, seconds), &mut live);
    let mut runs = Vec::new();
    for ((pair, (carrier, gap_ms)), rate) in pairs.iter_mut().zip(rows).zip(rates) {
        let flow = pair.server.follow(|()| {})?;
        runs.push(Run { carrier, gap_ms, delivered_kbit_per_second: rate, flow });
    }
    Ok(Figures { link: description, seconds, runs })
}

/// The kilobits a second that each link delivers within `window`.
fn watch_links(pairs: &[Pair], window: Range<Duration>, live: &mut Live) -> Vec<f64> {
    let delivered = || pairs.iter().map(|pair| pair.proxy.counters().up.delivered_bytes);
    sleep_until(window.start);
    let (began, before): (_, Vec<_>) = (host_time(), delivered().collect());
    while host_time() < window.end {
        let done = (host_time() - window.start).div_duration_f64(window.end - window.start);
        live.show(|| sweep_view::progress(done));
        sleep_until(window.end.min(host_time() + PROGRESS_EVERY));
    }
    let milliseconds = millis(host_time() - began);
    delivered()
        .zip(before)
        .map(|(after, before)| (after - before) as f64 * 8.0 / milliseconds)
        .collect()
}

impl Plan {
    pub(super) fn send(self, parent: &Parent) -> Result<()> {
        if self.carrier == Carrier::Udp {
            let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
            socket.connect(parent.hear::<Door>()?.address)?;
            let period = PERIOD + self.gap.unwrap_or_default();
            return self.offer(period, parent, |value| Ok(socket.send(value).map(drop)?));
        }
        let fixed = |gap: Duration| Options::new().fixed_gap(gap.max(NO_GAP));
        let mut channel = parent.connect(Path::Network, self.gap.map(fixed).unwrap_or_default())?;
        self.offer(PERIOD, parent, |value| Ok(channel.set(0, value)?))
    }

    fn offer(
        self,
        period: Duration,
        parent: &Parent,
        mut send: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut due = parent.wait_for_start()?;
        let end = measured(due, self.seconds).end;
        while due < end {
            sleep_until(due);
            for _ in 0..VALUES_A_PERIOD {
                send(&stamped(&[0; VALUE_BYTES - STAMP_BYTES]))?;
            }
            due += period;
        }
        parent.finish(())
    }

    pub(super) fn read(self, parent: &Parent) -> Result<()> {
        if self.carrier == Carrier::Udp {
            let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
            parent.tell(&Door { address: socket.local_addr()?, ticket: String::new() })?;
            return self.measure(parent, |meter, timeout| {
                let mut value = [0; VALUE_BYTES];
                if sys::wait_readable(&socket, timeout)? {
                    let bytes = socket.recv(&mut value)?;
                    meter.receive(&value[..bytes])?;
                }
                Ok(())
            });
        }
        let mut channel = parent.accept(Options::new())?;
        self.measure(parent, |meter, timeout| {
            if let Some(Message::State(value)) = channel.recv_timeout(timeout)? {
                meter.receive(value.data())?;
            }
            Ok(())
        })
    }

    fn measure(
        self,
        parent: &Parent,
        mut receive: impl FnMut(&mut Meter, Duration) -> Result<()>,
    ) -> Result<()> {
        let (mut meter, window) =
            (Meter::default(), measured(parent.wait_for_start()?, self.seconds));
        while let Some(left) = window.end.checked_sub(host_time()) {
            receive(&mut meter, left)?;
        }
        parent.finish(meter.flow(window))
    }
}
