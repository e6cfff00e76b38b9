//! Subscribers in other processes, on both paths, that are stopped, killed or send rubbish.

use std::fs::{self, OpenOptions};
use std::os::unix::fs::FileExt;
use std::thread;

use freshwire::{
    Activity, Channel, CloseReason, Listener, Message, Options, Path, Publisher, SubscriberId,
};

use crate::stage::{NAME, PATIENCE, Peer, dial, folder, next, stage};

const KEYS: u64 = 10;
const VALUE_BYTES: usize = 4000;

/// A publisher with a healthy subscriber, whose every message is checked.
struct Scene {
    publisher: Publisher,
    healthy: Channel,
    tick: u64,
}

impl Scene {
    fn new() -> Self {
        Self::with(Options::new())
    }

    fn with(options: Options) -> Self {
        let listener =
            Listener::builder(NAME).options(options).network("127.0.0.1:0").bind().unwrap();
        fs::write(folder().join("ticket"), listener.ticket().to_string()).unwrap();
        let (publisher, healthy) = (Publisher::new(listener), dial().connect().unwrap());
        let scene = Self { publisher, healthy, tick: 0 };
        scene.joined();
        scene
    }

    fn start(&self, part: &str) -> (Peer, SubscriberId) {
        (Peer::start(part), self.joined())
    }

    fn joined(&self) -> SubscriberId {
        self.first(|activity| if let Activity::Joined(id) = activity { Some(id) } else { None })
    }

    fn left(&self) -> (SubscriberId, CloseReason) {
        self.first(|activity| match activity {
            Activity::Left(id, closed) => Some((id, closed.reason().clone())),
            _ => None,
        })
    }

    fn first<T>(&self, pick: impl Fn(Activity) -> Option<T>) -> T {
        let next = || self.publisher.recv_timeout(PATIENCE).unwrap().expect("nothing happened");
        std::iter::repeat_with(next).find_map(pick).unwrap()
    }

    /// Publishes every key, this many times. The healthy subscriber must get each value.
    fn run(&mut self, ticks: u64) {
        for _ in 0..ticks {
            self.tick += 1;
            let value = self.tick.to_le_bytes().repeat(VALUE_BYTES / 8);
            (0..KEYS).for_each(|key| self.publisher.set(key, &value).unwrap());
            for key in 0..KEYS {
                let Message::State(state) = self.next() else { panic!("only state was sent") };
                assert!(*state.key() == key && state.data() == value);
            }
        }
    }

    fn next(&mut self) -> Message {
        let messages = std::iter::repeat_with(|| next(&mut self.healthy).unwrap());
        { messages }.find(|message| message.lane().is_some()).unwrap()
    }
}

fn subscribe(part: &str) -> Channel {
    let path = if part == "network" { Path::Network } else { Path::Local };
    let ticket = fs::read_to_string(folder().join("ticket")).unwrap();
    Channel::builder(ticket).path(path).timeout(PATIENCE).connect().unwrap()
}

/// Reads until it is closed, which must be for lagging.
fn read_on(part: &str) {
    let mut channel = subscribe(part);
    let closed = std::iter::repeat_with(|| channel.recv()).find_map(Result::err).unwrap();
    assert_eq!(closed.reason(), &CloseReason::Lagged);
}

fn resident_bytes() -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find(|line| line.starts_with("VmRSS:")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() << 10
}

#[test]
fn stopped_subscribers_take_bounded_memory_and_learn_that_they_lagged() {
    let lead = || {
        // What leaves in the 100 ms before silence stops a sender stays in memory. With no fixed
        // rate, that would measure the machine's speed.
        let mut scene = Scene::with(Options::new().max_rate(100_000_000));
        let peers = ["local", "network"].map(|part| scene.start(part).0);
        scene.run(100);
        peers.iter().for_each(Peer::stop);
        let before = resident_bytes();
        scene.run(2000);
        let growth = resident_bytes().saturating_sub(before);
        assert!(growth < 8 << 20, "80 MB were published, and {growth} bytes stayed");
        assert_eq!(scene.publisher.subscribers().len(), 3);

        for _ in 0..=scene.publisher.limits().max_events {
            scene.publisher.send("alarm").unwrap();
            assert!(matches!(scene.next(), Message::Event(_)));
        }
        for peer in peers {
            assert_eq!(scene.left().1, CloseReason::Lagged);
            peer.resume();
            peer.finish();
        }
        scene.run(10);
    };
    stage(lead, read_on);
}

#[test]
fn killed_subscribers_leave_nothing_behind() {
    let lead = || {
        let mut scene = Scene::new();
        let mappings = || fs::read_to_string("/proc/self/maps").unwrap().matches("memfd:").count();
        let before = mappings();
        for round in 0..20 {
            let (peer, id) = scene.start("local");
            scene.run(round);
            drop(peer);
            scene.run(round);
            assert_eq!(scene.left(), (id, CloseReason::PeerDied));
        }
        let start = std::time::Instant::now();
        while mappings() > before {
            assert!(start.elapsed() < PATIENCE, "their memory is still mapped");
            scene.run(1);
        }
    };
    stage(lead, read_on);
}

#[test]
fn subscribers_that_flood_or_scribble_harm_only_themselves() {
    let lead = || {
        let mut scene = Scene::new();
        let _flooders = ["local", "network"].map(|part| scene.start(part).0);
        let (_scribbler, id) = scene.start("scribbler");
        // The application reads none of the floods meanwhile.
        let (before, start) = (resident_bytes(), std::time::Instant::now());
        scene.run(200);
        while scene.publisher.subscribers().contains(&id) {
            assert!(start.elapsed() < PATIENCE, "the scribbler was never found out");
            scene.run(1);
        }
        assert!(resident_bytes().saturating_sub(before) < 24 << 20);
        assert_eq!((scene.left().0, scene.publisher.subscribers().len()), (id, 3));
    };
    stage(lead, |part| {
        let mut channel = subscribe(part);
        if part == "scribbler" {
            scribble_on_own_channel();
            loop {
                thread::park();
            }
        }
        while channel.set(0, &[7; 500]).and_then(|()| channel.send(&[7; 500])).is_ok() {}
    });
}

/// Overwrites the first page of this process's one channel, as a stray pointer would.
fn scribble_on_own_channel() {
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let line = maps.lines().find(|line| line.contains("memfd:")).unwrap();
    let start = u64::from_str_radix(line.split('-').next().unwrap(), 16).unwrap();
    let memory = OpenOptions::new().write(true).open("/proc/self/mem").unwrap();
    memory.write_all_at(&[0xa5; 4096], start).unwrap();
}
