//! What a channel costs while it is idle.

use std::time::{Duration, Instant};

use crate::stage::{accept, dial, listen, stage};

/// How often the threads of this process have gone to sleep.
fn sleeps() -> u64 {
    let of_thread = |thread: std::io::Result<std::fs::DirEntry>| {
        let status = std::fs::read_to_string(thread.unwrap().path().join("status")).unwrap();
        let count = status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
        count.unwrap().trim().parse::<u64>().unwrap()
    };
    std::fs::read_dir("/proc/self/task").unwrap().map(of_thread).sum()
}

#[test]
fn a_hundred_idle_channels_share_a_few_wake_ups_a_second() {
    let lead = || {
        let listener = listen();
        let mut pairs: Vec<_> =
            (0..100).map(|_| (dial().connect().unwrap(), accept(&listener))).collect();
        let (before, started) = (sleeps(), Instant::now());
        assert!(pairs[0].0.recv_timeout(Duration::from_secs(2)).unwrap().is_none());
        let rate = (sleeps() - before) as f64 / started.elapsed().as_secs_f64();
        assert!((1.0..20.0).contains(&rate), "{rate} a second");
    };
    stage(lead, |_| ());
}
