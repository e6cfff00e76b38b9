//! What a message costs among ten times the usual keys, lanes, channels or subscribers.
//!
//! Each measurement has a process of its own, in which one thread drives both ends. So its CPU time
//! and its resident memory are those of sender and receiver together.

use std::hash::{BuildHasher, RandomState};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use freshwire::{
    Channel, Driver, Listener, Message, Options, Path, Priority, Publisher, Ticket, WaitSet,
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::time::{ClockId, clock_gettime};

const PATIENCE: Duration = Duration::from_secs(60);
const DATA: &[u8] = &[7; 32];

/// CPU time and memory at the usual numbers and at ten times those. A ratio of 1 means that cost
/// grows as the work does.
#[derive(Parser)]
struct Args {
    /// How long each measurement runs, in milliseconds
    #[arg(long, default_value_t = 300)]
    millis: u64,
    /// How many measurements each median is of
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
    /// What to have many of [default: each in turn]
    #[arg(long)]
    only: Option<Many>,
    #[arg(long, hide = true, requires = "only")]
    count: Option<usize>,
    #[arg(long, hide = true)]
    network: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Many {
    Keys,
    /// Keys that are made in one order, and then written in a random one
    ShuffledKeys,
    Lanes,
    Channels,
    Subscribers,
}

impl Many {
    /// Ten times as many keys and lanes are just within the default limits.
    fn usual(self) -> usize {
        match self {
            Self::Keys | Self::ShuffledKeys => 6000,
            Self::Lanes => 400,
            Self::Channels | Self::Subscribers => 100,
        }
    }
}

/// Nanoseconds a message with all of them busy and with one, and bytes for each of them.
type Costs = [f64; 3];
/// Sends one message on each of the first so many.
type Load = Box<dyn FnMut(usize) -> Result<()>>;

fn main() -> Result<()> {
    let args = Args::parse();
    if let Some((many, count)) = args.only.zip(args.count) {
        let path = if args.network { Path::Network } else { Path::Local };
        let [all, one, bytes] = measure(many, count, path, Duration::from_millis(args.millis))?;
        println!("{all} {one} {bytes}");
        return Ok(());
    }
    println!("| Path | Among | ns a message, all busy | ns a message, one busy | Bytes each |");
    println!("|---|---|---|---|---|");
    for path in ["local", "network"] {
        let chosen = |many: &&Many| args.only.is_none_or(|only| only == **many);
        for &many in Many::value_variants().iter().filter(chosen) {
            let value = many.to_possible_value().context("it has no name")?;
            let (name, usual) = (value.get_name(), many.usual());
            let rounds = (0..args.rounds).map(|_| {
                Ok([spawn(&args, path, name, usual)?, spawn(&args, path, name, 10 * usual)?])
            });
            let rounds: Vec<_> = rounds.collect::<Result<_>>()?;
            let cells = [0, 1, 2].map(|cost| {
                let [few, more] = [0, 1].map(|size| median(rounds.iter().map(|it| it[size][cost])));
                format!("{few:.0}, {more:.0} (x{:.2})", more / few)
            });
            println!("| {path} | {usual}, {} {name} | {} |", 10 * usual, cells.join(" | "));
        }
    }
    Ok(())
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn spawn(args: &Args, path: &str, many: &str, count: usize) -> Result<Costs> {
    let folder = tempfile::tempdir()?;
    let output = Command::new(env::current_exe()?)
        .args(["--only", many, "--count", &count.to_string(), "--millis", &args.millis.to_string()])
        .args((path == "network").then_some("--network"))
        .env("FRESHWIRE_DIR", folder.path())
        .output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let words = str::from_utf8(&output.stdout)?.split_whitespace();
    let costs: Vec<f64> = words.map(str::parse).collect::<Result<_, _>>()?;
    Ok(costs.as_slice().try_into()?)
}

fn measure(many: Many, count: usize, path: Path, duration: Duration) -> Result<Costs> {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?;
    // With a limit on the backlog, every event also looks up its lane's.
    let options = Options::new().driver(&Driver::new()?).max_backlog(PATIENCE);
    let mut clients = Clients { options, path, set: WaitSet::new(), channels: Vec::new() };
    // The first channel pays for code and buffers that all share.
    let _first = prepare(Many::Keys, 1, "first", &mut clients)?;

    let before = resident_bytes()?;
    let mut send = prepare(many, count, "scale", &mut clients)?;
    let mut round = |busy| send(busy).and_then(|()| clients.receive(busy));
    round(count)?;
    round(count)?;
    let bytes = (resident_bytes()? - before) / count as f64;

    let mut cost = |busy: usize| -> Result<f64> {
        let (start, cpu, mut messages) = (Instant::now(), cpu_nanos(), 0);
        while messages == 0 || start.elapsed() < duration {
            round(busy)?;
            messages += busy;
        }
        Ok((cpu_nanos() - cpu) / messages as f64)
    };
    Ok([cost(count)?, cost(1)?, bytes])
}

/// Opens `count` of `many`. Keys and lanes are also flushed, which must not visit the idle ones.
fn prepare(many: Many, count: usize, name: &str, clients: &mut Clients) -> Result<Load> {
    let listener = Listener::builder(name).network("127.0.0.1:0");
    let listener = listener.options(clients.options.clone()).bind()?;
    let ticket = listener.ticket().clone();
    let mut connect = || -> Result<Channel> {
        clients.connect(&ticket)?;
        listener.accept_timeout(PATIENCE)?.context("the client did not arrive")
    };
    Ok(match many {
        Many::Keys | Many::ShuffledKeys => {
            let (mut channel, mut keys) = (connect()?, Vec::from_iter(0..count as u32));
            let mut shuffle = (many == Many::ShuffledKeys).then(RandomState::new);
            Box::new(move |busy| {
                keys[..busy].iter().try_for_each(|&key| channel.set(u64::from(key), DATA))?;
                if let Some(hasher) = shuffle.take() {
                    keys.sort_unstable_by_key(|key| hasher.hash_one(key));
                }
                Ok(channel.try_flush().map(drop)?)
            })
        }
        Many::Lanes => {
            let mut channel = connect()?;
            let lanes = (1..=count as u32).map(|number| channel.lane(number, Priority::Normal));
            let mut lanes: Vec<_> = lanes.collect::<Result<_, _>>()?;
            Box::new(move |busy| {
                lanes[..busy].iter_mut().try_for_each(|lane| lane.send(DATA))?;
                Ok(channel.try_flush().map(drop)?)
            })
        }
        Many::Channels => {
            let mut channels: Vec<_> = (0..count).map(|_| connect()).collect::<Result<_>>()?;
            Box::new(move |busy| {
                Ok(channels[..busy].iter_mut().try_for_each(|it| it.send(DATA))?)
            })
        }
        Many::Subscribers => {
            let publisher = Publisher::new(listener);
            (0..count).try_for_each(|_| clients.connect(&ticket))?;
            let ids = std::iter::repeat_with(|| publisher.subscribers())
                .find(|ids| ids.len() == count)
                .unwrap_or_default();
            Box::new(move |busy| {
                Ok(ids[..busy].iter().try_for_each(|&id| publisher.send_to(id, DATA))?)
            })
        }
    })
}

/// The receiving ends, in one wait set.
struct Clients {
    options: Options,
    path: Path,
    set: WaitSet,
    channels: Vec<Channel>,
}

impl Clients {
    fn connect(&mut self, ticket: &Ticket) -> Result<()> {
        let builder = Channel::builder(ticket).options(self.options.clone());
        let mut channel = builder.path(self.path).timeout(PATIENCE).connect()?;
        self.set.insert(self.channels.len(), &mut channel);
        self.channels.push(channel);
        Ok(())
    }

    fn receive(&mut self, mut messages: usize) -> Result<()> {
        while messages > 0 {
            let ready = self.set.wait_timeout(PATIENCE);
            ensure!(!ready.is_empty(), "{messages} messages did not arrive");
            for token in ready {
                while let Some(message) = self.channels[token].try_recv()? {
                    messages -=
                        usize::from(matches!(message, Message::State(_) | Message::Event(_)));
                }
            }
        }
        Ok(())
    }
}

fn cpu_nanos() -> f64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as f64 * 1e9 + time.tv_nsec as f64
}

/// The proportional set size, in which memory that both ends map counts once.
fn resident_bytes() -> Result<f64> {
    let text = fs::read_to_string("/proc/self/smaps_rollup")?;
    let kibibytes = |field: &str| -> Result<f64> {
        let line = text.lines().find_map(|line| line.strip_prefix(field));
        Ok(line.context("the kernel is too old")?.trim_end_matches("kB").trim().parse()?)
    };
    Ok(1024.0 * (kibibytes("Pss_Anon:")? + kibibytes("Pss_Shmem:")?))
}
