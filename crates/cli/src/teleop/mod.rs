//! `freshwire teleop`: an operator and a simulated arm on a bad link, and a study of packet gaps.

mod arm;
mod meter;
mod operator;
mod sweep;
mod sweep_view;
mod trial;
mod trial_view;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use freshwire_sim::{LinkConfig, Preset, Proxy};
use serde::{Deserialize, Serialize};

use crate::report::ReportFlags;
use crate::units;
use crate::worker::{self, Door, Parent, Worker};

/// A motion's lifetime, beyond the round trip. With no common clock, the receiver must assume that
/// all of a round trip was spent on the way to it.
const LIFETIME_MARGIN: Duration = Duration::from_millis(200);
const MILLIMETRES_A_METRE: f64 = 1e3;

/// Drive a simulated arm against a wall over a bad link, then cut the link
///
/// An operator process sends its hand's motion at 1 kHz, and an arm process sends back the force
/// of a spring wall. The link between them is emulated, and needs no root.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  freshwire teleop
  freshwire teleop --preset wifi --report teleop.html
  freshwire teleop --preset lte --deadband 10% --reckon 1
  freshwire teleop --sweep-gap --duration 2min --report gaps.html")]
pub(crate) struct Args {
    /// The link, by its name in `freshwire link --list` [default: haptic, or teleop with --sweep-gap]
    #[arg(long, value_name = "NAME")]
    preset: Option<Preset>,

    /// How long to measure
    #[arg(long = "duration", value_name = "TIME", default_value = "10s", value_parser = seconds)]
    seconds: u32,

    /// Send the force only when it changes by this share, such as 10%
    #[arg(long, value_name = "PERCENT", value_parser = units::share)]
    deadband: Option<f64>,

    /// Send the motion only when the arm's prediction is so many millimetres off
    #[arg(long, value_name = "MM", value_parser = millimetres)]
    reckon: Option<f64>,

    /// Stop the arm when its newest motion is this old [default: the round trip + 200ms]
    #[arg(long, value_name = "TIME", value_parser = lifetime)]
    lifetime: Option<Duration>,

    /// In place of the arm, compare fixed gaps between packets with the adaptive one
    #[arg(long, conflicts_with_all = ["deadband", "reckon", "lifetime"])]
    sweep_gap: bool,

    /// Chooses the link's losses and delays
    #[arg(long, default_value_t = 1)]
    seed: u64,

    #[command(flatten)]
    report: ReportFlags,
}

fn millimetres(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches("mm").parse().ok().filter(|mm| (0.0..=1e3).contains(mm));
    number.map(|mm: f64| mm / MILLIMETRES_A_METRE).ok_or("give millimetres from 0 to 1000")
}

fn seconds(text: &str) -> Result<u32, String> {
    let time = units::duration(text)?;
    let is_allowed = time.subsec_nanos() == 0 && (1..=3600).contains(&time.as_secs());
    is_allowed.then_some(time.as_secs() as u32).ok_or("give whole seconds from 1s to 1h".into())
}

fn lifetime(text: &str) -> Result<Duration, String> {
    let allowed = Duration::from_millis(1)..=Duration::from_secs(60);
    let time = units::duration(text)?;
    allowed.contains(&time).then_some(time).ok_or("give a time from 1ms to 60s".into())
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    args.report.check()?;
    let usual = if args.sweep_gap { "teleop" } else { "haptic" };
    let preset = args.preset.map_or_else(|| usual.parse(), Ok)?;
    let link = Link { name: preset.name(), up: preset.up(), down: preset.down(), seed: args.seed };
    if args.sweep_gap {
        let figures = sweep::run(link, args.seconds)?;
        args.report.deliver(&figures, &sweep_view::report(&figures))?;
    } else {
        let Args { seconds, deadband, reckon, .. } = args;
        let lifetime = args.lifetime.unwrap_or(link.round_trip() + LIFETIME_MARGIN);
        let plan = trial::Plan { seconds, lifetime, deadband, reckon_m: reckon };
        let figures = trial::run(&link, plan)?;
        args.report.deliver(&figures, &trial_view::report(&figures))?;
    }
    Ok(ExitCode::SUCCESS)
}

struct Link {
    name: &'static str,
    up: LinkConfig,
    down: LinkConfig,
    seed: u64,
}

/// Two connected processes and the link between them.
struct Pair {
    client: Worker,
    server: Worker,
    proxy: Proxy,
}

impl Link {
    fn round_trip(&self) -> Duration {
        self.up.base_delay() + self.down.base_delay()
    }

    fn describe(&self) -> String {
        format!("{} ({})", self.name, self.up)
    }

    fn join(&self, client: Job, server: Job, length: Duration) -> Result<Pair> {
        let spawn = |job| Worker::spawn(&worker::Job::Teleop(job), length);
        let (mut client, mut server) = (spawn(client)?, spawn(server)?);
        let door: Door = server.hear()?;
        let proxy = Proxy::start(door.address, self.up.clone(), self.down.clone(), self.seed)?;
        client.tell(&Door { address: proxy.local_addr(), ..door })?;
        client.hear::<()>()?;
        server.hear::<()>()?;
        Ok(Pair { client, server, proxy })
    }
}

impl Pair {
    fn start_at(&mut self, time: Duration) -> Result<()> {
        self.server.tell(&time)?;
        self.client.tell(&time)
    }
}

/// One end of one experiment, in a process of its own.
#[derive(Serialize, Deserialize)]
pub(crate) enum Job {
    Operator(trial::Plan),
    Arm(trial::Plan),
    SweepSender(sweep::Plan),
    SweepReader(sweep::Plan),
}

impl Job {
    pub(crate) fn run(self, parent: &Parent) -> Result<()> {
        match self {
            Self::Operator(plan) => operator::run(plan, parent),
            Self::Arm(plan) => arm::run(plan, parent),
            Self::SweepSender(plan) => plan.send(parent),
            Self::SweepReader(plan) => plan.read(parent),
        }
    }
}
