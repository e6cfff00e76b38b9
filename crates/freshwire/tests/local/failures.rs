//! A peer that is killed or stopped at any instruction, and a folder that is wiped.

use std::time::Duration;

use freshwire::{Channel, CloseReason, Closed, Listener, Message, Options, SendError};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;

use crate::stage::{NAME, PATIENCE, Peer, accept, dial, folder, listen, next, next_event, stage};

const ROUNDS: usize = 200;

/// Sends and receives flat out, and checks what it receives.
#[derive(Default)]
struct Traffic {
    sent: u64,
    held: u64,
    events: u64,
    events_sent: u64,
}

impl Traffic {
    /// Numbered messages repeat their number, in a length that depends on it.
    fn message(number: u64) -> Vec<u8> {
        number.to_le_bytes().repeat([1, 9, 40, 2000][number as usize % 4])
    }

    fn send(&mut self, channel: &mut Channel) -> Result<(), SendError> {
        self.sent += 1;
        channel.set("pose", &Self::message(self.sent))?;
        if self.sent.is_multiple_of(7) {
            match channel.try_send(&[self.events_sent, self.sent].map(u64::to_le_bytes).concat()) {
                Ok(()) => self.events_sent += 1,
                Err(SendError::Full) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn check(&mut self, message: Message) {
        match message {
            Message::State(state) => {
                let number = u64::from_le_bytes(*state.data().first_chunk().unwrap());
                assert!(state.data() == Self::message(number), "a torn value");
                assert_eq!(number, self.held + 1 + state.replaced());
                self.held = number;
            }
            Message::Event(event) => {
                assert_eq!(event.data(), [self.events, self.held].map(u64::to_le_bytes).concat());
                self.events += 1;
            }
            Message::Unreachable | Message::Reachable => {}
            other => panic!("unexpected {other:?}"),
        }
    }

    /// Runs until the peer has sent this many more values.
    fn run(&mut self, channel: &mut Channel, values: u64) {
        let goal = self.held + values;
        while self.held < goal {
            self.send(channel).unwrap();
            self.check(next(channel).unwrap());
        }
    }

    fn drain(&mut self, channel: &mut Channel) -> Closed {
        loop {
            match next(channel) {
                Ok(message) => self.check(message),
                Err(closed) => return closed,
            }
        }
    }
}

fn flood(part: &str) {
    let listener = (part == "listen").then(listen);
    let mut channel = listener.as_ref().map_or_else(|| dial().connect().unwrap(), accept);
    let mut traffic = Traffic::default();
    while traffic.send(&mut channel).is_ok() {
        channel.try_recv().into_iter().flatten().for_each(|message| traffic.check(message));
    }
}

fn open_files() -> usize {
    std::fs::read_dir("/proc/self/fd").unwrap().count()
}

#[test]
fn a_killed_peer_tears_nothing_is_reported_and_leaves_nothing_behind() {
    let lead = || {
        let (mut rng, mut files) = (Pcg64::seed_from_u64(1), None);
        for round in 0..ROUNDS {
            // Each listener takes the name from the one that was killed before it.
            let listener = (round % 2 == 0).then(listen);
            let peer = Peer::start(if listener.is_some() { "connect" } else { "listen" });
            let mut channel = listener.as_ref().map_or_else(|| dial().connect().unwrap(), accept);
            let mut traffic = Traffic::default();
            traffic.run(&mut channel, rng.random_range(1..200));
            drop(peer);
            assert_eq!(*traffic.drain(&mut channel).reason(), CloseReason::PeerDied);
            assert!(matches!(channel.set("pose", b""), Err(SendError::Closed(_))));
            files.get_or_insert_with(open_files);
        }
        assert_eq!(freshwire::services().unwrap(), []);
        assert_eq!(folder().read_dir().unwrap().count(), 0);
        assert!(Some(open_files()) <= files);
        // The companion may still be letting go of the last one.
        let mappings = std::fs::read_to_string("/proc/self/maps").unwrap();
        assert!(mappings.matches("memfd:freshwire").count() <= 1);
    };
    stage(lead, flood);
}

#[test]
fn a_stopped_peer_holds_up_neither_reading_nor_setting() {
    let lead = || {
        let (listener, peer) = (listen(), Peer::start("connect"));
        let (mut channel, mut traffic) = (accept(&listener), Traffic::default());
        let mut rng = Pcg64::seed_from_u64(2);
        for _ in 0..ROUNDS {
            traffic.run(&mut channel, rng.random_range(1..50));
            peer.stop();
            while let Some(message) = channel.try_recv().unwrap() {
                traffic.check(message);
            }
            (0..50).for_each(|_| traffic.send(&mut channel).unwrap());
            peer.resume();
        }
        channel.close(PATIENCE).unwrap();
        peer.finish();
    };
    stage(lead, flood);
}

fn echo(_: &str) {
    let mut channel = dial().connect().unwrap();
    while let Ok(message) = next(&mut channel) {
        if let Message::Event(event) = message {
            channel.send(event.data()).unwrap();
        }
    }
}

fn accept_with(options: Options) -> (Channel, Peer) {
    let listener = Listener::builder(NAME).options(options).bind().unwrap();
    let peer = Peer::start("echo");
    (accept(&listener), peer)
}

#[test]
fn a_stopped_peer_is_unreachable_until_it_runs_again_and_nothing_is_lost() {
    let lead = || {
        let (mut channel, peer) =
            accept_with(Options::new().unreachable_after(Duration::from_millis(100)));
        peer.stop();
        channel.send(b"meanwhile").unwrap();
        assert!(matches!(next(&mut channel), Ok(Message::Unreachable)));
        peer.resume();
        let (mut reachable, mut echoed) = (false, false);
        while !(reachable && echoed) {
            match next(&mut channel).unwrap() {
                Message::Event(event) => echoed = event.data() == b"meanwhile",
                notice => reachable = matches!(notice, Message::Reachable),
            }
        }
    };
    stage(lead, echo);
}

#[test]
fn a_peer_that_stays_stopped_is_closed() {
    let lead = || {
        let (mut channel, peer) = accept_with(Options::new().closed_after(Duration::from_secs(1)));
        peer.stop();
        assert_eq!(*next(&mut channel).unwrap_err().reason(), CloseReason::TimedOut);
    };
    stage(lead, echo);
}

#[test]
fn a_wiped_folder_disturbs_no_channel_and_the_name_comes_back() {
    let lead = || {
        let (listener, _peer) = (listen(), Peer::start("echo"));
        let mut channel = accept(&listener);
        std::fs::rename(folder(), folder().with_extension("wiped")).unwrap();
        std::fs::remove_dir_all(folder().with_extension("wiped")).unwrap();
        channel.send(b"still here").unwrap();
        assert_eq!(next_event(&mut channel), b"still here");

        let _newcomer = Peer::start("echo");
        let mut channel = accept(&listener);
        channel.send(b"welcome").unwrap();
        assert_eq!(next_event(&mut channel), b"welcome");
    };
    stage(lead, echo);
}
