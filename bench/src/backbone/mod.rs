//! One world on several hubs, each in a process of its own, over a real nats-server.

mod hub;
mod members;

use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use members::{Layout, Members};

use crate::world::nats;
use crate::world::worker::{Reading, Worker};

/// A hub's part of the ring. In both of these, a tenth of the visible pairs lie across its ends.
#[derive(Clone, Copy)]
struct Stretch {
    rooms: usize,
    per_room: usize,
}

/// Eight hubs and their members must leave the cores idle time, or the hubs would batch more and
/// so look cheaper.
const LIGHT: Stretch = Stretch { rooms: 15, per_room: 1 };
const CROWDED: Stretch = Stretch { rooms: 12, per_room: 10 };

#[derive(clap::Args)]
pub struct Args {
    /// How long each row is measured
    #[arg(long, default_value_t = 6, value_parser = clap::value_parser!(u64).range(1..=3600))]
    seconds: u64,
    /// Be a hub on a ring of so many rooms
    #[arg(long, hide = true)]
    hub: Option<usize>,
    #[arg(long, hide = true)]
    url: Option<String>,
}

/// The means over the hubs, for each second.
struct Row {
    cpu_share: f64,
    backbone_bytes: f64,
    nats_cpu_share: f64,
    seen: members::Seen,
}

pub fn run(args: &Args) -> Result<()> {
    if let Some(rooms) = args.hub {
        return hub::serve(rooms, args.url.as_deref());
    }
    let time = Duration::from_secs(args.seconds);
    let tables: [(&str, Layout, Stretch, &[usize]); 3] = [
        ("Each hub has a stretch of the ring", Layout::Regional, LIGHT, &[2, 4, 8]),
        ("Members are spread over the hubs wherever they are", Layout::Mixed, LIGHT, &[2, 4, 8]),
        (
            "Each hub has a stretch, with 50 in view; one hub has no backbone",
            Layout::Regional,
            CROWDED,
            &[1, 2],
        ),
    ];
    for (title, layout, stretch, counts) in tables {
        println!("\n### {title}: {} members a hub\n", stretch.rooms * stretch.per_room);
        println!(
            "| Hubs | Pairs that cross | A hub's CPU | Its backbone, in and out | nats-server's CPU | p99 age: within, across | Delivered across |"
        );
        println!("|--:|--:|--:|--:|--:|--:|--:|");
        let mut first = None;
        for &hubs in counts {
            let Row { cpu_share, backbone_bytes, nats_cpu_share, seen } =
                measure(hubs, layout, stretch, time)?;
            let (first_cpu, first_bytes) = *first.get_or_insert((cpu_share, backbone_bytes));
            let growth = |now: f64, first: f64| {
                if first > 0.0 { format!(" ({:.2} x)", now / first) } else { String::new() }
            };
            let [within, across] =
                seen.p99_ms.map(|ms| ms.map_or("-".into(), |ms| format!("{ms:.2} ms")));
            println!(
                "| {hubs} | {:.0}% | {:.1}%{} | {:.0} kB/s{} | {:.1}% | {within}, {across} | {} |",
                100.0 * seen.crossing_share,
                100.0 * cpu_share,
                growth(cpu_share, first_cpu),
                backbone_bytes / 1e3,
                growth(backbone_bytes, first_bytes),
                100.0 * nats_cpu_share,
                seen.delivered_across.map_or("-".into(), |share| format!("{:.1}%", 100.0 * share)),
            );
        }
    }
    Ok(())
}

fn measure(count: usize, layout: Layout, stretch: Stretch, time: Duration) -> Result<Row> {
    let ((nats, address), rooms) = (nats::start(None)?, count * stretch.rooms);
    let (mut hubs, mut tickets) = (Vec::new(), Vec::new());
    for _ in 0..count {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["backbone", "--hub", &rooms.to_string()]);
        command.args((count > 1).then(|| format!("--url={address}")));
        let mut hub = Worker::start(None, &mut command)?;
        tickets.push(hub.hear()?);
        hubs.push(hub);
    }
    let mut members = Members::join(&tickets, layout, rooms, stretch.per_room)?;
    members.move_for(time / 3)?;

    let mut read = || -> Result<(Vec<(Reading, u64)>, Reading)> {
        let hubs = hubs.iter_mut().map(|hub| Ok((hub.read_cpu()?, hub::backbone_bytes(hub)?)));
        Ok((hubs.collect::<Result<_>>()?, nats.read_cpu()?))
    };
    let (before, nats_before) = read()?;
    let seen = members.move_for(time)?;
    let (after, nats_after) = read()?;
    let pairs = || before.iter().zip(&after);
    Ok(Row {
        cpu_share: pairs().map(|(before, after)| after.0.share_since(before.0)).sum::<f64>()
            / count as f64,
        backbone_bytes: pairs().map(|(before, after)| after.1 - before.1).sum::<u64>() as f64
            / count as f64
            / time.as_secs_f64(),
        nats_cpu_share: nats_after.share_since(nats_before),
        seen,
    })
}
