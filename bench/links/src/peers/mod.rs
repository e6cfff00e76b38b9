//! The libraries under test, each in the set-ups that suit it best.

mod freshwire;
mod newest;
mod tcp;
mod udp;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use links_workload::Job;

/// A library in one set-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Peer {
    /// For the command line, file names, and the peer program.
    pub(crate) name: &'static str,
    pub(crate) title: &'static str,
    pub(crate) program: Program,
    pub(crate) is_told_rate: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Program {
    /// This one, with [`PEER_FLAG`].
    Own,
    Enet,
    Zenoh,
}

pub(crate) const PEER_FLAG: &str = "--be-peer";

pub(crate) const FRESHWIRE: Peer = Peer::new("freshwire", "Freshwire", Program::Own);
pub(crate) const UDP: Peer = Peer::new("udp", "raw UDP", Program::Own);
pub(crate) const UDP_PACED: Peer = Peer::new("udp-paced", "UDP, paced*", Program::Own).told();
pub(crate) const RENO: Peer = Peer::new("reno", "TCP Reno", Program::Own);
pub(crate) const CUBIC: Peer = Peer::new("cubic", "TCP Cubic", Program::Own);
pub(crate) const BBR: Peer = Peer::new("bbr", "TCP BBR", Program::Own);
pub(crate) const BBR_NEWEST: Peer = Peer::new("bbr-newest", "TCP BBR, newest", Program::Own);
pub(crate) const ENET: Peer = Peer::new("enet", "ENet", Program::Enet);
pub(crate) const ENET_TOLD: Peer = Peer::new("enet-told", "ENet*", Program::Enet).told();
pub(crate) const ZENOH_UDP: Peer = Peer::new("zenoh-udp", "Zenoh, UDP + TCP", Program::Zenoh);
pub(crate) const ZENOH_TCP: Peer = Peer::new("zenoh-tcp", "Zenoh, TCP", Program::Zenoh);

impl Peer {
    const fn new(name: &'static str, title: &'static str, program: Program) -> Self {
        Self { name, title, program, is_told_rate: false }
    }

    const fn told(self) -> Self {
        Self { is_told_rate: true, ..self }
    }
}

impl Program {
    /// Builds it, unless it is this one.
    pub(crate) fn build(self) -> Result<()> {
        let (mut command, advice) = match self {
            Self::Own => return Ok(()),
            Self::Enet => {
                fs::create_dir_all(self.path()?.parent().context("no folder to build in")?)?;
                let mut cc = Command::new(env::var_os("CC").unwrap_or("cc".into()));
                cc.arg(source("enet/peer.c")).args(["-O2", "-lenet", "-o"]).arg(self.path()?);
                (cc, "install a C compiler and ENet (libenet-dev on Debian)")
            }
            Self::Zenoh => {
                let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
                cargo.args(["build", "--release", "--locked", "--target-dir", "target"]);
                cargo.current_dir(source("zenoh"));
                (cargo, "see cargo's message")
            }
        };
        ensure!(
            command.status().is_ok_and(|status| status.success()),
            "cannot build the {self:?} peer: {advice}, or choose other peers with --peers"
        );
        Ok(())
    }

    pub(crate) fn command(self, job: &Job) -> Result<Command> {
        let mut command = Command::new(self.path()?);
        command.args((self == Self::Own).then_some(PEER_FLAG)).args(job.to_args());
        Ok(command)
    }

    fn path(self) -> Result<PathBuf> {
        Ok(match self {
            Self::Own => env::current_exe()?,
            Self::Enet => source("enet/target/peer"),
            Self::Zenoh => source("zenoh/target/release/links-zenoh"),
        })
    }
}

/// A path in this crate's folder.
pub(crate) fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The `main` of the peers that are part of this program.
pub(crate) fn be_peer(job: &Job) -> Result<()> {
    match job.setup.as_str() {
        "freshwire" => freshwire::run(job),
        "udp" | "udp-paced" => udp::run(job),
        control @ ("reno" | "cubic" | "bbr") => tcp::run(job, control, tcp::Sends::Everything),
        "bbr-newest" => tcp::run(job, "bbr", tcp::Sends::Newest),
        other => bail!("{other:?} is not a peer"),
    }
}
