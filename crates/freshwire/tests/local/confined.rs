//! A peer that is another user, in a container, or under tight limits.

use std::fs::{Permissions, set_permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::{Duration, Instant};

use freshwire::{Channel, ConnectError, Listener, Message, Path};
use rustix::mm::{MlockAllFlags, mlockall};
use rustix::process::{Resource, Rlimit, Uid, geteuid, setrlimit};
use rustix::thread::set_thread_uid;

use crate::stage::{NAME, PATIENCE, Peer, accept, dial, folder, listen, next, next_event, stage};

const NOBODY: u32 = 65534;

#[test]
fn another_user_gets_in_only_by_ticket_or_by_leave() {
    if !geteuid().is_root() {
        return eprintln!("skipped: only root can act as another user");
    }
    let lead = || {
        let guarded = Listener::builder(NAME).network("127.0.0.1:0").bind().unwrap();
        let open = Listener::builder("open").any_user(true).bind().unwrap();
        for path in [folder().parent().unwrap(), &folder()] {
            set_permissions(path, Permissions::from_mode(0o755)).unwrap();
        }
        let peer = Peer::start(&guarded.ticket().to_string());
        assert_eq!(next_event(&mut accept(&guarded)), b"hello");
        assert_eq!(next_event(&mut accept(&open)), b"hello");
        peer.finish();
    };
    stage(lead, |ticket| {
        set_thread_uid(Uid::from_raw(NOBODY)).unwrap();
        assert!(matches!(dial().connect(), Err(ConnectError::OtherUser { .. })));
        let forged = ticket.parse::<freshwire::Ticket>().unwrap().with_token("guess").unwrap();
        let refused = Channel::builder(forged).path(Path::Local).timeout(PATIENCE).connect();
        assert!(matches!(refused, Err(ConnectError::WrongToken)));
        for target in [ticket, "open"] {
            let mut channel = Channel::builder(target).timeout(PATIENCE).connect().unwrap();
            assert_eq!(channel.path(), Path::Local);
            channel.send(b"hello").unwrap();
        }
    });
}

#[test]
fn ages_hold_for_a_peer_with_its_own_process_ids_and_a_clock_weeks_ahead() {
    const CONTAINER: &[&str] = &[
        "unshare",
        "--user",
        "--map-root-user",
        "--pid",
        "--time",
        "--monotonic=2000000",
        "--kill-child",
    ];
    let works = Command::new(CONTAINER[0]).args(&CONTAINER[1..]).arg("true").output();
    if !works.is_ok_and(|output| output.status.success()) {
        return eprintln!("skipped: this system does not let us make namespaces");
    }
    /// Each side's message is a second old when sent, and cannot have aged more than the test has.
    fn exchange(mut channel: Channel, started: Instant) {
        const AGE: Duration = Duration::from_secs(1);
        const SLACK: Duration = Duration::from_millis(50);
        channel.send(freshwire::Outgoing::new(b"x").age(AGE)).unwrap();
        let is_event = |message: &Message| matches!(message, Message::Event(_));
        let event = std::iter::repeat_with(|| next(&mut channel).unwrap()).find(is_event).unwrap();
        let age = event.age().unwrap();
        assert!(age > AGE - SLACK && age < AGE + SLACK + started.elapsed(), "{age:?}");
    }
    let lead = || {
        let (started, listener) = (Instant::now(), listen());
        let peer = Peer::start_under(CONTAINER, "contained");
        exchange(accept(&listener), started);
        peer.finish();
    };
    stage(lead, |_| {
        let started = Instant::now();
        exchange(dial().connect().unwrap(), started);
    });
}

fn limit(resource: Resource, bytes: u64) {
    let maximum = rustix::process::getrlimit(resource).maximum;
    let current = Some(maximum.map_or(bytes, |maximum| maximum.min(bytes)));
    setrlimit(resource, Rlimit { current, maximum }).unwrap();
}

#[test]
fn a_program_that_locks_its_memory_does_not_lock_the_whole_reservation() {
    let lead = || {
        let listener = listen();
        limit(Resource::Memlock, 8 << 20);
        mlockall(MlockAllFlags::FUTURE).unwrap();
        let mut client = dial().connect().unwrap();
        client.send(b"hello").unwrap();
        assert_eq!(next_event(&mut accept(&listener)), b"hello");
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let shared = status.lines().find_map(|line| line.strip_prefix("RssShmem:")).unwrap();
        assert!(
            shared.trim_end_matches("kB").trim().parse::<u64>().unwrap() < 64 << 10,
            "{shared}"
        );
    };
    stage(lead, |_| ());
}

#[test]
fn limits_that_leave_no_room_for_a_channel_are_named_and_harm_no_listener() {
    let lead = || {
        let listener = listen();
        for (resource, cause) in [(Resource::Fsize, "ulimit -f"), (Resource::As, "ulimit -v")] {
            limit(resource, 1 << 30);
            let error = dial().connect().unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
            limit(resource, u64::MAX);
        }
        dial().connect().unwrap().send(b"hello").unwrap();
        assert_eq!(next_event(&mut accept(&listener)), b"hello");
    };
    stage(lead, |_| ());
}
