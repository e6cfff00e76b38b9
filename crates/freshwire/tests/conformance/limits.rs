//! What it costs to go past a limit, or to claim much. Each topic's file has the limits' meanings.
//!
//! Both ends run on the test's thread, so one count covers all that they allocate.

use freshwire::sim::Simulation;
use freshwire::stream::Config;
use freshwire::{
    Channel, ConnectError, LaneError, Listener, Message, Options, Priority, SendError,
};

use crate::rig::*;

on!([local LocalThreadless, network NetworkThreadless]:
    refusals_take_no_memory_however_often_they_come,
    a_peer_that_states_the_highest_limits_costs_nothing_more,
);

/// Runs `work`, and fails if it ever has more than `bytes` allocated.
#[track_caller]
fn within_memory(bytes: u64, work: impl FnOnce()) {
    let most = allocation_counter::measure(work).bytes_max;
    assert!(most <= bytes, "it took {most} bytes, and may take {bytes}");
}

fn refusals_take_no_memory_however_often_they_come(rig: &Rig) {
    const LARGE: usize = 4 << 20;
    let options = Options::new().max_message_bytes(1000).max_state_bytes(100);
    // The limits are the peer's, so that it is the agreed ones that refuse.
    let (mut a, mut b) =
        rig.pair_of(Options::new(), options.max_keys(1).max_lanes(1).max_events(1));
    a.set(0, "value").unwrap();
    let _call = a.try_command("open", PATIENCE).unwrap();
    let (large, name) = (vec![0; LARGE], "n".repeat(256));

    within_memory(256 << 10, || {
        for number in 1..2000_u32 {
            let too_large = Err(SendError::TooLarge { bytes: LARGE, limit: 1000 });
            assert_eq!(a.set(0, &large), too_large);
            assert_eq!(a.try_send(&large), too_large);
            assert_eq!(a.try_send_lossy(&large), Err(SendError::LossyTooLarge { bytes: LARGE }));
            assert_eq!(a.set(name.as_str(), ""), Err(SendError::NameTooLong { bytes: 256 }));
            assert_eq!(a.set(u64::from(number), ""), Err(SendError::TooManyKeys { limit: 1 }));
            let too_much = Err(SendError::TooMuchState { bytes: 1000, limit: 100 });
            assert_eq!(a.set(0, &large[..1000]), too_much);
            assert_eq!(a.try_send(&large[..1000]), Err(SendError::Full));
            assert_eq!(a.try_command(&large[..1000], PATIENCE).unwrap_err(), SendError::Full);
            assert_eq!(
                a.lane(number, Priority::High).unwrap_err(),
                LaneError::TooMany { limit: 1 }
            );
        }
    });
    assert_eq!(take(&mut b, 1), ["0=value"]);
    assert_eq!(next_command(&mut b).data(), b"open");
}

fn a_peer_that_states_the_highest_limits_costs_nothing_more(rig: &Rig) {
    let highest = Options::new()
        .max_message_bytes(1 << 30)
        .max_state_bytes(1 << 30)
        .max_event_bytes(1 << 30)
        .max_keys(1 << 22)
        .max_events(1 << 22)
        .max_lanes(1 << 16);
    // The first channel of a thread also makes its buffers.
    let (usual, _) = rig.pair();
    within_memory(1 << 20, || {
        let (mut a, mut b) = rig.pair_of(highest, Options::new());
        assert_eq!((a.limits(), b.limits()), (usual.limits(), usual.limits()));
        a.send("hello").unwrap();
        assert_eq!(take(&mut b, 1), ["event hello"]);
    });
}

#[test]
fn the_depth_that_a_peer_claims_for_a_stream_takes_no_memory() {
    let rig = Rig::new(Setup::Simulated);
    let (a, mut b) = rig.pair();
    let _writer = a.open_stream(&Config::new("deep", 1).depth(16_384)).unwrap();
    // Nothing arrives before the simulation runs, so all that is counted is the receiver's.
    within_memory(64 << 10, || assert!(matches!(next(&mut b), Message::Stream(_))));
}

#[test]
fn peers_beyond_those_that_may_wait_are_refused_until_one_is_accepted() {
    const MAY_WAIT: usize = 1024;
    let mut simulation = Simulation::new(seed());
    let listener = simulation.listen(Listener::builder("busy")).unwrap();
    let mut connect = || simulation.connect(Channel::builder("busy"), delayed(ms(0)));
    let mut waiting = Vec::new();
    within_memory(MAY_WAIT as u64 * (64 << 10), || {
        waiting.extend((0..MAY_WAIT).map(|_| connect().unwrap()));
        assert!((0..MAY_WAIT).all(|_| matches!(connect(), Err(ConnectError::Busy))));
    });
    let _first = accept(&listener);
    connect().unwrap();
}
