//! `freshwire stream send`: publishes the frames on standard input.

use std::io::{self, IsTerminal};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use freshwire::stream::{Config, MAX_FRAME_BYTES, Writer};
use freshwire::{CloseReason, Message, Options, Path, Receiver, Sender};

use super::cut::Format;
use super::h264::Pictures;
use super::live::{self, TALLY_KEY, Tally};
use crate::figures::count;
use crate::flags::{DialFlags, StatsFlags};
use crate::tuning::{LinkFlags, PacingFlags};
use crate::{sys, units};

const DEFAULT_MAX_FRAME_BYTES: usize = 2 << 20;
/// The depth covers a validity at this rate, if the real one is not given...
const ASSUMED_FPS: f64 = 120.0;
/// ...within these bounds, and as far as this much memory goes.
const DEPTHS: (usize, usize) = (3, 256);
const DEPTH_BYTES: usize = 32 << 20;
/// Virtual time counts frames. Its unit is stated for this long, which fits a rate such as 29.97.
const UNIT_TIME: Duration = Duration::from_secs(1_001_000);

/// Cut standard input into frames, and send them to `stream recv`
///
/// A frame that cannot arrive while it is valid becomes a gap, so the receiver stays current. Exits
/// 0 once the receiver has the last frame or its gap.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  freshwire stream send camera --frame-bytes 921600 --fps 30 < rgb.raw
  freshwire stream send @lidar.ticket --length-prefixed --lossless < scans.bin
  ffmpeg -i /dev/video0 -c:v libx264 -tune zerolatency -g 30 -f h264 - | freshwire stream send camera --h264")]
pub(super) struct Args {
    #[command(flatten)]
    input: InputFlags,

    /// The largest frame of --length-prefixed or --h264 input [default: 2MiB]
    #[arg(long, value_name = "SIZE", value_parser = frame_size, conflicts_with = "frame_bytes")]
    max_frame_bytes: Option<usize>,

    /// Send this many frames a second, such as 30 or 30000/1001 [default: each as it comes]
    #[arg(long, value_parser = frame_rate)]
    fps: Option<f64>,

    /// A frame that is older than this is not handed over
    #[arg(long, value_name = "TIME", default_value = "200ms", value_parser = units::some_time)]
    validity: Duration,

    /// The same, in milliseconds
    #[arg(long, value_name = "MS", conflicts_with = "validity")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    valid_ms: Option<u32>,

    /// Lose no frame, and slow the input down to what the receiver takes
    #[arg(long, conflicts_with_all = ["validity", "valid_ms"])]
    lossless: bool,

    /// How many frames may wait at each side [default: those of one validity, in up to 32 MiB]
    #[arg(long, value_name = "COUNT")]
    depth: Option<usize>,

    /// The stream's name, for a program that receives several
    #[arg(long, default_value = "frames")]
    name: String,

    /// Insist on a service of this type
    #[arg(long = "type", value_name = "TYPE")]
    service_type: Option<String>,

    #[command(flatten)]
    stats: StatsFlags,

    #[command(flatten)]
    dial: DialFlags,

    #[command(flatten)]
    pacing: PacingFlags,

    #[command(flatten)]
    link: LinkFlags,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct InputFlags {
    /// Every frame has this size
    #[arg(long, value_name = "SIZE", value_parser = frame_size)]
    frame_bytes: Option<usize>,

    /// Each frame follows its size, as 4 bytes, big-endian
    #[arg(long)]
    length_prefixed: bool,

    /// The input is an H.264 byte stream; after a gap the receiver resumes at a key frame
    #[arg(long)]
    h264: bool,
}

fn frame_size(text: &str) -> Result<usize, String> {
    let bytes = Some(units::bytes(text)?).filter(|bytes| (1..=MAX_FRAME_BYTES).contains(bytes));
    bytes.ok_or("a frame has from 1 byte to 256MiB".into())
}

fn frame_rate(text: &str) -> Result<f64, &'static str> {
    let (frames, seconds) = text.split_once('/').unwrap_or((text, "1"));
    let number = |text: &str| text.trim().parse().unwrap_or(f64::NAN);
    let rate = Some(number(frames) / number(seconds)).filter(|rate| (1e-3..=1e6).contains(rate));
    rate.ok_or("expected a rate from 0.001 to 1000000, such as 30, 29.97 or 30000/1001")
}

impl Args {
    fn format(&self) -> Format {
        match self.input {
            InputFlags { h264: true, .. } => Format::H264(Pictures::new(!self.lossless)),
            InputFlags { length_prefixed: true, .. } => Format::LengthPrefixed,
            _ => Format::Fixed,
        }
    }

    fn validity(&self) -> Duration {
        self.valid_ms.map_or(self.validity, |millis| Duration::from_millis(millis.into()))
    }

    fn config(&self) -> Config {
        let bytes =
            self.input.frame_bytes.or(self.max_frame_bytes).unwrap_or(DEFAULT_MAX_FRAME_BYTES);
        let validity = self.validity();
        let valid_frames = (self.fps.unwrap_or(ASSUMED_FPS) * validity.as_secs_f64()) as usize + 2;
        let wanted = if self.lossless { usize::MAX } else { valid_frames };
        let depth = self.depth.unwrap_or(wanted.min(DEPTH_BYTES / bytes).clamp(DEPTHS.0, DEPTHS.1));
        let config = Config::new(&self.name, bytes).depth(depth);
        let config = match self.fps {
            Some(fps) => {
                config.time_unit((fps * UNIT_TIME.as_secs_f64()).round() as u64, UNIT_TIME)
            }
            None => config,
        };
        if self.lossless { config.lossless(true) } else { config.validity(validity) }
    }
}

pub(super) fn run(args: Args) -> Result<()> {
    ensure!(
        !io::stdin().is_terminal(),
        "the input is a terminal; pipe the frames in, or add `< FILE`"
    );
    ensure!(
        args.fps.is_some() || args.lossless || !sys::is_file(io::stdin()),
        "a file would be read at once, and most of its frames dropped; give --fps, or --lossless"
    );
    let options = args.link.apply(args.pacing.apply(Options::new()));
    let channel = args.dial.connect(args.service_type.as_deref(), options)?;
    status!("connected over the {} path", channel.path());
    let can_give_up = channel.path() == Path::Network && !args.lossless;
    let (sender, receiver) = channel.split();
    let sender = Arc::new(sender);
    let writer = sender.open_stream(&args.config()).context("cannot open the stream")?;
    let (format, fps, input_ended) = (args.format(), args.fps, Arc::default());
    let mut watcher = Watcher {
        receiver,
        tally: Tally::default(),
        is_silent: false,
        input_ended: Arc::clone(&input_ended),
        patience: can_give_up.then(|| args.validity()),
    };
    let feeder = Feeder { sender: sender.clone(), writer, format, fps, frames: 0, input_ended };
    let frames = super::telling_of_signals(&sender, || {
        live::show_while(|| feeder.run(), args.stats, || watcher.look())
    })
    .inspect_err(|_| sender.abort("the sender has given up"))?;
    status!("sent {}", count(frames, "frame"));
    Ok(())
}

/// Follows what the receiver reports, and whether it is still there.
struct Watcher {
    receiver: Receiver,
    tally: Tally,
    is_silent: bool,
    input_ended: Arc<OnceLock<Instant>>,
    /// How long after that a silent receiver could still get a frame, if there is a limit.
    patience: Option<Duration>,
}

impl Watcher {
    fn look(&mut self) -> Result<Tally> {
        loop {
            match self.receiver.try_recv() {
                Ok(Some(Message::State(state))) if state.key().as_name() == Some(TALLY_KEY) => {
                    self.tally = Tally::decode(state.data()).unwrap_or(self.tally);
                }
                Ok(Some(Message::Unreachable)) => {
                    self.is_silent = true;
                    status!("the receiver is unreachable; --closed-after bounds the wait for it");
                }
                Ok(Some(Message::Reachable)) => self.is_silent = false,
                Ok(Some(_)) => {}
                Ok(None) => break,
                Err(closed) if *closed.reason() == CloseReason::Locally => return Ok(self.tally),
                Err(closed) => return Err(closed).context("the receiver has gone"),
            }
        }
        let waited = self.input_ended.get().map(Instant::elapsed).zip(self.patience);
        ensure!(
            !self.is_silent || waited.is_none_or(|(waited, patience)| waited < patience),
            "the receiver is silent, and the last frame has expired; check it and its link"
        );
        Ok(self.tally)
    }
}

struct Feeder {
    sender: Arc<Sender>,
    writer: Writer,
    format: Format,
    fps: Option<f64>,
    frames: u64,
    input_ended: Arc<OnceLock<Instant>>,
}

impl Feeder {
    /// Returns how many frames there were.
    fn run(mut self) -> Result<u64> {
        let published = self.publish_all();
        self.input_ended.get_or_init(Instant::now);
        if let Err(error) = published {
            // The frames before the fault are good, but the receiver must not take them for all.
            let _ = self.writer.flush(Duration::MAX);
            if self.writer.ended().is_none() {
                self.sender.abort("the sender's input is broken");
            }
            return Err(error);
        }
        self.writer.close(Duration::MAX)?;
        self.sender.close(Duration::MAX)?;
        Ok(self.frames)
    }

    fn publish_all(&mut self) -> Result<()> {
        let (mut input, mut metronome) = (io::stdin().lock(), self.fps.map(Metronome::new));
        let (began, mut time) = (Instant::now(), 0);
        loop {
            let mut buffer = self.writer.buffer()?;
            let cut = self.format.read(&mut input, &mut buffer);
            let Some(cut) = cut.with_context(|| format!("frame {}", self.frames + 1))? else {
                return Ok(());
            };
            buffer.set_len(cut.bytes)?;
            buffer.set_dependent(cut.is_dependent);
            time = match &mut metronome {
                Some(metronome) => {
                    metronome.wait();
                    self.frames
                }
                None => (began.elapsed().as_nanos() as u64).max(time + 1),
            };
            self.writer.publish(buffer, time)?;
            self.frames += 1;
        }
    }
}

/// Keeps a rate with no drift. After a stall it makes up for a moment at most, and not in a flood.
struct Metronome {
    period: Duration,
    next: Option<Instant>,
}

impl Metronome {
    const MOST_CATCHING_UP: Duration = Duration::from_millis(50);

    fn new(fps: f64) -> Self {
        Self { period: Duration::from_secs_f64(1.0 / fps), next: None }
    }

    fn wait(&mut self) {
        let now = Instant::now();
        let due = self.next.filter(|&due| now <= due + Self::MOST_CATCHING_UP).unwrap_or(now);
        thread::sleep(due - now);
        self.next = Some(due + self.period);
    }
}
