//! What channels cost a process, and what its clocks do to them.

use std::process::Command;
use std::time::{Duration, Instant, SystemTime};
use std::{env, fs, thread};

use freshwire::{Channel, Message};

use crate::support::*;

fn status_field(file: &str, field: &str) -> u64 {
    let status = fs::read_to_string(file).unwrap();
    let value = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    value.split_whitespace().next().unwrap().parse().unwrap()
}

/// The folder of the library's thread under `/proc`.
fn companion() -> Option<String> {
    let tasks = fs::read_dir("/proc/self/task").unwrap();
    let mut tasks = tasks.map(|task| task.unwrap().path().display().to_string());
    tasks.find(|task| {
        fs::read_to_string(format!("{task}/comm")).is_ok_and(|name| name == "freshwire\n")
    })
}

#[test]
fn idle_channels_take_little_memory_and_few_wake_ups() {
    const PAIRS: u64 = 50;
    in_own_process(|| {
        let listener = listen().bind().unwrap();
        let used_pair = || {
            let mut pair = connect(&listener, listener.ticket());
            assert_talks(&mut pair);
            pair
        };
        let kibibytes = || status_field("/proc/self/status", "RssAnon:");
        let (_first, before) = (used_pair(), kibibytes());
        let _pairs: Vec<_> = (0..PAIRS).map(|_| used_pair()).collect();
        thread::sleep(Duration::from_secs(1));

        let status = format!("{}/status", companion().unwrap());
        let sleeps = || status_field(&status, "voluntary_ctxt_switches:");
        let (start, earlier) = (Instant::now(), sleeps());
        thread::sleep(Duration::from_secs(2));
        let per_second = (sleeps() - earlier) as f64 / start.elapsed().as_secs_f64();
        let each = (kibibytes() - before) / (2 * PAIRS);
        assert!(each < 64, "a channel takes {each} KiB");
        assert!(per_second < 100.0, "the companion wakes {per_second} times a second");
    });
}

#[test]
fn shutdown_ends_the_thread_and_leaves_channels_usable() {
    in_own_process(|| {
        let listener = listen().bind().unwrap();
        let mut pair = connect(&listener, listener.ticket());
        assert!(companion().is_some());
        freshwire::shutdown();
        eventually("the thread is gone", || companion().is_none());
        assert_talks(&mut pair);
    });
}

#[test]
fn a_thread_priority_is_set_or_its_refusal_explained() {
    const POLICY_COLUMN: usize = 40;
    const FIFO: &str = "1";
    in_own_process(|| {
        match listen().options(freshwire::Options::new().thread_priority(1)).bind() {
            Ok(listener) => {
                assert_serves_on(&listener);
                let stat = fs::read_to_string(format!("{}/stat", companion().unwrap())).unwrap();
                assert_eq!(stat.split(' ').nth(POLICY_COLUMN), Some(FIFO));
            }
            Err(error) => assert!(error.to_string().contains("ulimit -r"), "{error}"),
        }
    });
}

/// Makes the wall clock three weeks slow, and jump an hour either way at each reading.
const UNSTEADY_CLOCK: &str = r#"
    #define _GNU_SOURCE
    #include <sys/syscall.h>
    #include <time.h>
    #include <unistd.h>
    int clock_gettime(clockid_t clock, struct timespec *time) {
        static _Atomic int readings;
        int result = syscall(SYS_clock_gettime, clock, time);
        if (clock == CLOCK_REALTIME) time->tv_sec += (readings++ % 2 ? 3600 : -3600) - 21 * 86400;
        return result;
    }
"#;
/// Puts the monotonic clock five weeks ahead, where the system lets a user do that.
const CLOCK_AHEAD: [&str; 6] =
    ["unshare", "--map-root-user", "--time", "--monotonic", "3024000", "--fork"];

#[test]
fn jumping_and_distant_clocks_change_nothing() {
    const TICKET_VARIABLE: &str = "FRESHWIRE_TEST_TICKET";
    if is_child() {
        let jump = |from: SystemTime| {
            SystemTime::now().duration_since(from).unwrap_or_else(|back| back.duration())
        };
        assert!(jump(SystemTime::now()) > Duration::from_secs(3600));
        let mut client =
            dial(&env::var(TICKET_VARIABLE).unwrap().parse().unwrap()).connect().unwrap();
        exchange_timed_values(&mut client);
        return client.flush(PATIENCE).unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("clock.c"), UNSTEADY_CLOCK).unwrap();
    let mut compile = Command::new("cc");
    compile.current_dir(&folder).args(["-shared", "-fPIC", "clock.c", "-o", "clock.so"]);
    assert!(compile.status().unwrap().success());
    let probe = Command::new(CLOCK_AHEAD[0]).args(&CLOCK_AHEAD[1..]).arg("true").output();
    let launcher =
        if probe.is_ok_and(|probe| probe.status.success()) { &CLOCK_AHEAD[..] } else { &[] };

    let listener = listen().bind().unwrap();
    let mut child = this_test_again(launcher);
    child
        .env("LD_PRELOAD", folder.path().join("clock.so"))
        .env(TICKET_VARIABLE, listener.ticket().to_string());
    thread::scope(|scope| {
        let server = scope.spawn(|| {
            let mut server = accept(&listener);
            exchange_timed_values(&mut server);
            server
        });
        assert_passes(&mut child);
        server.join().unwrap();
    });
}

/// Each side sends values that outlive any delay but no jump, and checks the other's.
fn exchange_timed_values(channel: &mut Channel) {
    let lifetime = Duration::from_secs(600);
    for number in 0..50_u8 {
        channel.set("step", freshwire::Outgoing::from(&[number]).lifetime(lifetime)).unwrap();
        channel.send(&[number]).unwrap();
        let state = loop {
            match channel.recv_timeout(PATIENCE).unwrap().unwrap() {
                Message::Unreachable | Message::Reachable => {}
                Message::State(state) => break state,
                other => panic!("expected the value of step {number}, not {other:?}"),
            }
        };
        assert_eq!(state.data(), [number]);
        assert!(state.age() < PATIENCE && state.remaining().unwrap() > lifetime - PATIENCE);
        assert!(state.remaining().unwrap() <= lifetime);
        assert_eq!(next_event(channel), [number]);
    }
}
