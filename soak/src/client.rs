//! A client process. It pays each kind of visit over and over, each on a thread of its own.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use freshwire::{Channel, ChannelBuilder, Message, Path};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::conversation::Conversation;
use crate::frames::Viewer;
use crate::lanes::Checker;
use crate::role::{self, PATIENCE, TICK};
use crate::{member, stamp};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    server: String,
    feed: String,
    phoenix: String,
    pub(crate) world: String,
    #[arg(long)]
    local: bool,
    /// Also pay one visit of each kind that lasts as long as the process.
    #[arg(long)]
    resident: bool,
}

pub(crate) struct Visit<'a> {
    pub(crate) to: &'a Arguments,
    pub(crate) path: Path,
    pub(crate) random: &'a mut Pcg64Mcg,
    until: Option<Instant>,
}

type Pay = fn(&mut Visit) -> Result<()>;

const KINDS: [(&str, Pay); 4] = [
    ("channels", converse),
    ("subscribers", subscribe),
    ("redialling channels", redial),
    ("members", member::visit),
];

pub(crate) fn run(to: &Arguments, seed: u64) -> Result<()> {
    let path = if to.local { Path::Local } else { Path::Network };
    let repeat = |(kind, pay): (&'static str, Pay), is_lasting: bool| {
        let random = &mut Pcg64Mcg::seed_from_u64(stamp::hash((seed, kind, is_lasting)));
        while !role::is_ending() {
            if role::is_resting() {
                thread::sleep(TICK);
                continue;
            }
            let length = Duration::from_millis(random.random_range(0..1000));
            let until = (!is_lasting).then(|| Instant::now() + length);
            if let Err(error) = pay(&mut Visit { to, path, random, until }) {
                role::fail(error.context(format!("one of the {kind} on the {path} path")));
            }
            role::count(kind);
        }
    };
    thread::scope(|scope| {
        for kind in KINDS {
            scope.spawn(move || repeat(kind, false));
            if to.resident {
                scope.spawn(move || repeat(kind, true));
            }
        }
    });
    Ok(())
}

impl Visit<'_> {
    pub(crate) fn is_over(&self) -> bool {
        role::is_ending() || self.until.is_some_and(|until| Instant::now() > until)
    }

    fn dial(&self, ticket: &str) -> ChannelBuilder {
        Channel::builder(ticket).path(self.path).options(role::options()).timeout(PATIENCE)
    }
}

/// Fails if nothing new is heard for too long.
pub(crate) struct Watchdog {
    heard: u64,
    since: Instant,
}

impl Watchdog {
    pub(crate) fn new() -> Self {
        Self { heard: 0, since: Instant::now() }
    }

    /// Waits for the next turn.
    pub(crate) fn tick(&mut self, heard: u64) -> Result<()> {
        if heard != self.heard {
            *self = Self { heard, since: Instant::now() };
        }
        ensure!(self.since.elapsed() < PATIENCE, "no event has come for {PATIENCE:?}");
        thread::sleep(TICK);
        Ok(())
    }
}

fn converse(visit: &mut Visit) -> Result<()> {
    let mut conversation = Conversation::new(visit.dial(&visit.to.server).connect()?, false);
    let mut watchdog = Watchdog::new();
    while !conversation.is_complete() {
        take_turn(&mut conversation, visit.is_over(), visit.random)?;
        watchdog.tick(conversation.events_heard())?;
    }
    Ok(conversation.channel.close(PATIENCE)?)
}

fn redial(visit: &mut Visit) -> Result<()> {
    // The phoenix may die in the middle of a handshake, but not of two in a row.
    let dial = || visit.dial(&visit.to.phoenix).redial(true).connect();
    let mut conversation = Conversation::new(dial().or_else(|_| dial())?, true);
    let mut watchdog = Watchdog::new();
    loop {
        take_turn(&mut conversation, false, visit.random)?;
        watchdog.tick(conversation.events_heard())?;
        if visit.is_over() {
            return Ok(()); // Unlike the others, it drops its channel without closing it.
        }
    }
}

fn take_turn(
    conversation: &mut Conversation,
    is_leaving: bool,
    random: &mut Pcg64Mcg,
) -> Result<()> {
    if let Some(closed) = conversation.listen(random)? {
        bail!(closed);
    }
    conversation.speak(is_leaving, random)
}

fn subscribe(visit: &mut Visit) -> Result<()> {
    let mut channel = visit.dial(&visit.to.feed).connect()?;
    let (mut checker, mut viewer) = (Checker::new(true), Viewer::new(true));
    let (mut watchdog, mut is_synced) = (Watchdog::new(), false);
    while !is_synced || !visit.is_over() {
        while let Some(message) = channel.try_recv()? {
            match message {
                Message::Stream(reader) => viewer.add(reader),
                Message::Synced => {
                    ensure!(!std::mem::replace(&mut is_synced, true), "synced twice")
                }
                message => checker.check(&message)?,
            }
        }
        viewer.watch(visit.random)?;
        watchdog.tick(checker.events * u64::from(is_synced))?;
    }
    Ok(channel.close(PATIENCE)?)
}
