//! One cell of a table: a program, a link and a transport, with the real commands at both ends.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fmt, fs, thread};

use anyhow::{Context, Result, ensure};
use bad_links::emulator::{Timetable, emulate};
use clap::ValueEnum;
use freshwire_sim::{LinkConfig, Time};
use links_workload::{now, until};
use serde::Deserialize;

use crate::testbed::{RECEIVER, Side, Testbed, first_line};
use crate::tunnel;

const RING_PROGRAMS: usize = 2;
const TIME_TO_LISTEN: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(crate) enum Program {
    Model,
    Rings,
    Game,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(crate) enum Link {
    Fast,
    Slow,
    Wireless,
}

impl Link {
    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::Fast => "100 Mbit/s",
            Self::Slow => "10 Mbit/s",
            Self::Wireless => "11 Mbit/s, 10% loss, 10 ms",
        }
    }

    fn config(self) -> LinkConfig {
        let wire = LinkConfig::default().delay(Duration::from_micros(250));
        match self {
            Self::Fast => wire.rate(100_000_000),
            Self::Slow => wire.rate(10_000_000),
            Self::Wireless => wire.rate(11_000_000).delay(Duration::from_millis(10)).loss(0.1),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(crate) enum Transport {
    Cubic,
    Bbr,
    Reliable,
    Lossy,
}

impl Transport {
    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::Cubic => "TCP Cubic",
            Self::Bbr => "TCP BBR",
            Self::Reliable => "Freshwire `--reliable`",
            Self::Lossy => "Freshwire",
        }
    }

    fn congestion_control(self) -> Option<&'static str> {
        match self {
            Self::Cubic => Some("cubic"),
            Self::Bbr => Some("bbr"),
            Self::Reliable | Self::Lossy => None,
        }
    }
}

/// What a cell asks of the processor, and so what it may run beside.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Load {
    /// A frame in several seconds: beside anything.
    Idle,
    /// About a frame a second: beside its like.
    Light,
    Heavy,
}

pub(crate) struct Tools {
    pub(crate) release: PathBuf,
    pub(crate) model: PathBuf,
    pub(crate) seed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Cell {
    pub(crate) program: Program,
    pub(crate) link: Link,
    pub(crate) transport: Transport,
}

pub(crate) struct Figures {
    /// Frames a second, or zero if there were under two.
    pub(crate) rate: f64,
    share_drawn: f64,
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = match self.rate {
            0.0 => return f.write_str("stalled"),
            ..1.0 => 3,
            ..10.0 => 2,
            _ => 1,
        };
        write!(f, "{:.digits$} fps, {:.0}%", self.rate, self.share_drawn * 100.0)
    }
}

/// A line of `freshwire gl serve --json`.
#[derive(Deserialize)]
struct Picture {
    seconds: f64,
    programs: Vec<Tally>,
}

#[derive(Deserialize)]
struct Tally {
    frames: f64,
    primitives_sent: f64,
    primitives_drawn: f64,
}

impl Figures {
    /// From the first picture to the last, so that no part of a frame counts. Of several programs,
    /// the slowest counts.
    fn between(pictures: &[Picture]) -> Self {
        let [first, .., last] = pictures else { return Self { rate: 0.0, share_drawn: 0.0 } };
        let gains = |count: fn(&Tally) -> f64| {
            last.programs.iter().zip(&first.programs).map(move |(to, from)| count(to) - count(from))
        };
        let frames = gains(|tally| tally.frames).reduce(f64::min).unwrap_or(0.0);
        let drawn: f64 = gains(|tally| tally.primitives_drawn).sum();
        let sent: f64 = gains(|tally| tally.primitives_sent).sum();
        Self { rate: frames / (last.seconds - first.seconds), share_drawn: drawn / sent }
    }
}

impl Cell {
    pub(crate) fn load(&self) -> Load {
        match (self.program, self.link, self.transport) {
            (Program::Model, Link::Wireless, Transport::Cubic) => Load::Idle,
            (Program::Model, Link::Wireless | Link::Slow, _) => Load::Light,
            _ => Load::Heavy,
        }
    }

    /// The link loses nothing while the program starts and sends its textures.
    fn timetable(&self) -> Timetable {
        let loading = match (self.program, self.load()) {
            (Program::Game, _) if self.link == Link::Fast => 3.0,
            (Program::Game, _) => 6.0,
            (Program::Rings, _) => 0.5,
            (Program::Model, Load::Heavy) => 1.0,
            (Program::Model, _) => 3.0,
        };
        let settling = if self.link == Link::Wireless { 2.5 } else { 0.5 };
        let measured = match self.load() {
            Load::Idle => 90.0,
            Load::Light => 20.0,
            Load::Heavy if self.link == Link::Wireless => 5.0,
            Load::Heavy => 3.0,
        };
        let begun = now();
        let [start, from, end] = [loading, loading + settling, loading + settling + measured]
            .map(|seconds| begun + Duration::from_secs_f64(seconds));
        let link_time_at_start = Time::ZERO + (start - begun);
        Timetable { start, measured: from..end, end, link_time_at_start }
    }

    pub(crate) fn perform(&self, tools: &Tools) -> Result<Figures> {
        let mut testbed = Testbed::new()?;
        let outcome = self.perform_on(&mut testbed, tools);
        let log = || fs::read_to_string(testbed.folder.path().join("log")).unwrap_or_default();
        outcome.with_context(|| format!("{self:?} failed; its programs said:\n{}", log()))
    }

    fn perform_on(&self, testbed: &mut Testbed, tools: &Tools) -> Result<Figures> {
        let (stats, target) = self.serve(testbed, tools)?;
        let display = (self.program == Program::Game).then(|| testbed.start_x()).transpose()?;
        let timetable = self.timetable();
        for mut command in self.painters(tools, &target) {
            command.envs(display.iter().map(|display| ("DISPLAY", display)));
            testbed.start(Side::Sender, command.stdout(Stdio::null()))?;
        }
        let measured = timetable.measured.clone();
        let reader = thread::spawn(move || {
            let lines = BufReader::new(stats).lines().map_while(Result::ok);
            let timely = lines.filter(|_| measured.contains(&now()));
            timely.map(|line| serde_json::from_str(&line)).collect::<Result<Vec<Picture>, _>>()
        });
        let links = [self.link.config(), self.link.config()];
        let traffic = thread::scope(|scope| {
            let [sender, receiver] = &testbed.hosts;
            let link = scope.spawn(|| emulate([sender, receiver], links, tools.seed, &timetable));
            let played = display.map_or(Ok(()), |display| play(&display, &timetable));
            played.and(link.join().expect("the emulator does not panic"))
        })?;
        testbed.end()?;
        let figures = Figures::between(&reader.join().expect("it does not panic")?);
        let seconds = (timetable.end - timetable.measured.start).as_secs_f64();
        let megabits = traffic.bytes_out as f64 * 8e-6 / seconds;
        eprintln!(
            "{:?}, {:?}, {:?}: {figures}, {megabits:.2} Mbit/s",
            self.program, self.link, self.transport
        );
        Ok(figures)
    }

    /// Returns the picture's statistics, and what painters are to connect to.
    fn serve(&self, testbed: &mut Testbed, tools: &Tools) -> Result<(ChildStdout, String)> {
        let (ticket, address) = (testbed.folder.path().join("ticket"), format!("{RECEIVER}:7000"));
        let programs = if self.program == Program::Rings { RING_PROGRAMS } else { 1 };
        let mut serve = Command::new(tools.release.join("freshwire"));
        serve.args(["gl", "serve", "--json", "--name", "picture", "--bind", &address]);
        serve.args(["--programs", &programs.to_string(), "--ticket-file"]).arg(&ticket);
        serve.env("DISPLAY", testbed.start_x()?).stdout(Stdio::piped());
        let stats = testbed.start(Side::Receiver, &mut serve)?.context("it is piped")?;
        let begun = Instant::now();
        while !ticket.exists() {
            ensure!(begun.elapsed() < TIME_TO_LISTEN, "the picture did not start");
            thread::sleep(Duration::from_millis(10));
        }
        let Some(control) = self.transport.congestion_control() else {
            return Ok((stats, fs::read_to_string(ticket)?.trim().into()));
        };
        for (side, end) in [(Side::Receiver, "exit"), (Side::Sender, "entrance")] {
            let mut tunnel = Command::new(env::current_exe()?);
            tunnel.args([tunnel::FLAG, end, "picture", &address, control]).stdout(Stdio::piped());
            first_line(testbed.start(side, &mut tunnel)?).context("the tunnel did not start")?;
        }
        Ok((stats, "picture".into()))
    }

    fn painters(&self, tools: &Tools, target: &str) -> Vec<Command> {
        let reliable = (self.transport != Transport::Lossy).then_some("--reliable");
        let mut command = Command::new(tools.release.join("freshwire"));
        match self.program {
            Program::Model => {
                command.args(["gl", "view"]).arg(&tools.model).arg(target).args(reliable)
            }
            Program::Game => {
                command.args(["gl", "run", target]).args(reliable);
                command.args([
                    "--",
                    "/usr/games/chromium-bsu",
                    "--window",
                    "--noaudio",
                    "--vidmode",
                    "1",
                ])
            }
            Program::Rings => {
                let ring = |rank: usize| {
                    let mut command = Command::new(tools.release.join("examples/rings"));
                    command
                        .args([target, &rank.to_string(), &RING_PROGRAMS.to_string()])
                        .args(reliable);
                    command
                };
                return (0..RING_PROGRAMS).map(ring).collect();
            }
        };
        vec![command]
    }
}

/// Chooses "new game" once the game has loaded.
fn play(display: &str, timetable: &Timetable) -> Result<()> {
    thread::sleep(until(timetable.start).unwrap_or_default());
    let keys = "search --sync --onlyvisible --class chromium-bsu windowfocus key --window 0 Return";
    let status = Command::new("timeout")
        .args(["5", "xdotool"])
        .args(keys.split(' '))
        .env("DISPLAY", display)
        .status();
    ensure!(
        status.is_ok_and(|status| status.success()),
        "cannot play the game; is xdotool installed?"
    );
    Ok(())
}
