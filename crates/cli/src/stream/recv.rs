//! `freshwire stream recv`: writes one peer's frames to standard output.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use freshwire::stream::{Ended, Frame, Item, Reader, RecvError};
use freshwire::{Lane, Listener, Message, Options, Priority, Receiver, Sender};
use parking_lot::Mutex;

use super::live::{self, TALLY_KEY, Tally};
use crate::figures::count;
use crate::flags::{ServeFlags, StatsFlags};
use crate::tuning::LinkFlags;
use crate::units;

/// How long a peer has to close the channel after its stream, and how long our own close may take.
const FAREWELL: Duration = Duration::from_secs(2);

/// Serve one peer, and write the frames of its stream to standard output
///
/// Frames come whole and in order. While the output is slow, those that expire become gaps. Exits 0
/// when the peer has closed its stream cleanly.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  freshwire stream recv camera | ffplay -f h264 -
  freshwire stream recv lidar --bind '[::]:9000' --ticket-file lidar.ticket --length-prefixed > scans.bin")]
pub(super) struct Args {
    /// The name under which the sender finds the service
    name: String,

    /// Write each frame's size before it, as 4 bytes, big-endian
    #[arg(long)]
    length_prefixed: bool,

    /// What the service speaks; a peer that asks for another type is refused
    #[arg(long = "type", value_name = "TYPE")]
    service_type: Option<String>,

    #[command(flatten)]
    stats: StatsFlags,

    /// The memory that a sender on the network may make us reserve [default: 2GiB]
    #[arg(long, value_name = "SIZE", value_parser = units::bytes)]
    max_stream_bytes: Option<usize>,

    #[command(flatten)]
    serve: ServeFlags,

    #[command(flatten)]
    link: LinkFlags,
}

pub(super) fn run(args: Args) -> Result<()> {
    ensure!(
        !io::stdout().is_terminal(),
        "the output is a terminal; pipe the frames on, or add `> FILE`"
    );
    let options = args.link.apply(Options::new()).max_streams(1);
    let options =
        args.max_stream_bytes.into_iter().fold(options, |it, bytes| it.max_stream_bytes(bytes));
    let builder = Listener::builder(&args.name).max_peers(1).options(options);
    let builder = args.service_type.iter().fold(builder, |builder, it| builder.service_type(it));
    // It stays bound, so that a second peer is told that the place is taken.
    let listener = args.serve.bind(builder)?;
    let channel = listener.accept()?;
    status!("a peer connected over the {} path", channel.path());
    let (mut sender, mut receiver) = channel.split();
    let lane = sender.lane(0, Priority::Normal).ok();
    let sender = Arc::new(sender);
    super::telling_of_signals(&sender, || {
        let reader = wait_for_stream(&mut receiver)?;
        match write_out(reader, lane, &args) {
            Ok(()) => see_off(&sender, &mut receiver),
            Err(error) => {
                sender.abort("the receiver cannot write its output");
                Err(error)
            }
        }
    })
}

fn wait_for_stream(receiver: &mut Receiver) -> Result<Reader> {
    loop {
        let context = "no stream was accepted; see what `freshwire stream send` has printed";
        if let Message::Stream(reader) = receiver.recv().context(context)? {
            return Ok(reader);
        }
    }
}

fn write_out(mut reader: Reader, mut lane: Option<Lane>, args: &Args) -> Result<()> {
    // Not `Stdout`, which would search each frame for line ends.
    let mut output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let (tally, is_prefixed) = (Arc::new(Mutex::new(Tally::default())), args.length_prefixed);
    let counted = Arc::clone(&tally);
    let work = move || {
        loop {
            match reader.recv() {
                Ok(Item::Frame(frame)) => {
                    counted.lock().count_frame(frame.len(), frame.age());
                    write_frame(&mut output, &frame, is_prefixed)
                        .context("cannot write the output")?;
                }
                Ok(Item::Gap(gap)) => counted.lock().count_gap(gap.frames),
                Err(RecvError::Ended(Ended::Finished)) => return Ok(()),
                Err(RecvError::Ended(Ended::Channel(closed))) if closed.is_clean() => return Ok(()),
                Err(error) => return Err(error.into()),
            }
        }
    };
    let outcome = live::show_while(work, args.stats, || {
        let tally = *tally.lock();
        // The end of the channel is the reader's to report, after the frames that had arrived.
        let _ = lane.as_mut().map(|lane| lane.set(TALLY_KEY, &tally.encode()));
        Ok(tally)
    });
    let Tally { frames, gaps, missed, .. } = *tally.lock();
    status!("received {}, and missed {missed} in {}", count(frames, "frame"), count(gaps, "gap"));
    outcome
}

fn write_frame(output: &mut File, frame: &Frame, is_prefixed: bool) -> io::Result<()> {
    if is_prefixed {
        output.write_all(&(frame.len() as u32).to_be_bytes())?;
    }
    frame.pieces().try_for_each(|piece| output.write_all(piece))
}

/// Lets the peer close first, as it may yet say that its stream was cut short.
fn see_off(sender: &Sender, receiver: &mut Receiver) -> Result<()> {
    let deadline = Instant::now() + FAREWELL;
    while let Some(left) = deadline.checked_duration_since(Instant::now()) {
        if let Err(closed) = receiver.recv_timeout(left) {
            return if closed.is_clean() { Ok(()) } else { Err(closed.into()) };
        }
    }
    // We have the whole stream, whatever becomes of this.
    let _ = sender.close(FAREWELL);
    Ok(())
}
