//! Runs a test in processes of its own, with a folder of names of its own.
//!
//! The test binary starts itself again with the same test's name, and a variable gives the part.

use std::env;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use freshwire::{Channel, ChannelBuilder, Closed, Listener, Message};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};

const PART: &str = "FRESHWIRE_TEST_PART";
const LEAD: &str = "lead";
/// Only a hang takes this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
pub(crate) const NAME: &str = "arm";

/// Runs `lead` in a new process. Each [`Peer`] that it starts runs `peer` with its part.
pub(crate) fn stage(lead: impl FnOnce(), peer: impl FnOnce(&str)) {
    match env::var(PART).as_deref() {
        Ok(LEAD) => lead(),
        Ok(part) => {
            rustix::process::set_parent_process_death_signal(Some(Signal::KILL)).unwrap();
            peer(part);
        }
        Err(_) => {
            let root = tempfile::tempdir().unwrap();
            let mut lead = command(&[], LEAD);
            let output = lead.env("FRESHWIRE_DIR", root.path().join("names")).output().unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        }
    }
}

pub(crate) fn folder() -> PathBuf {
    env::var_os("FRESHWIRE_DIR").unwrap().into()
}

fn command(wrapper: &[&str], part: &str) -> Command {
    let mut words = wrapper.iter().map(PathBuf::from).chain([env::current_exe().unwrap()]);
    let mut command = Command::new(words.next().unwrap());
    let test = env::var("FRESHWIRE_TEST")
        .unwrap_or_else(|_| std::thread::current().name().unwrap().into());
    command.args(words).args(["--exact", &test, "--nocapture"]).stdout(Stdio::null());
    command.env("FRESHWIRE_TEST", test).env(PART, part);
    command
}

/// Another process, killed when dropped.
pub(crate) struct Peer(Child);

impl Peer {
    pub(crate) fn start(part: &str) -> Self {
        Self::start_under(&[], part)
    }

    /// Starts it through a program such as `unshare`.
    pub(crate) fn start_under(wrapper: &[&str], part: &str) -> Self {
        Self(command(wrapper, part).spawn().unwrap())
    }

    /// Returns once it has stopped.
    pub(crate) fn stop(&self) {
        let id = Pid::from_child(&self.0);
        kill_process(id, Signal::STOP).unwrap();
        waitid(WaitId::Pid(id), WaitIdOptions::STOPPED).unwrap();
    }

    pub(crate) fn resume(&self) {
        kill_process(Pid::from_child(&self.0), Signal::CONT).unwrap();
    }

    pub(crate) fn finish(mut self) {
        assert!(self.0.wait().unwrap().success(), "the peer failed");
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub(crate) fn listen() -> Listener {
    Listener::builder(NAME).bind().unwrap()
}

pub(crate) fn dial() -> ChannelBuilder {
    Channel::builder(NAME).timeout(PATIENCE)
}

pub(crate) fn accept(listener: &Listener) -> Channel {
    listener.accept_timeout(PATIENCE).unwrap().expect("nobody connected")
}

pub(crate) fn next(channel: &mut Channel) -> Result<Message, Closed> {
    Ok(channel.recv_timeout(PATIENCE)?.expect("nothing arrived"))
}

/// The next event's bytes. A busy machine may put notices about liveness before it.
pub(crate) fn next_event(channel: &mut Channel) -> Vec<u8> {
    loop {
        match next(channel).unwrap() {
            Message::Event(event) => return event.data().to_vec(),
            Message::Unreachable | Message::Reachable => {}
            other => panic!("unexpected {other:?}"),
        }
    }
}
