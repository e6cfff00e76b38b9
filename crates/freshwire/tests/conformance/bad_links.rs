//! What only a link that can be cut shows, on virtual time: silence, repair and fairness.

use std::time::Duration;

use freshwire::sim::{LinkConfig, Simulation, Wire};
use freshwire::{
    Cause, Channel, CloseReason, CommandError, FlushError, Message, Mirror, Options, Outgoing,
    Priority,
};

use crate::rig::*;

fn good() -> LinkConfig {
    delayed(ms(10))
}

fn cut() -> LinkConfig {
    good().loss(1.0)
}

fn pair_on(link: LinkConfig) -> (Simulation, Channel, Channel, Wire) {
    let mut simulation = Simulation::new(seed());
    let (a, b, wire) = simulation.pair(link).unwrap();
    simulation.run_for(ms(100));
    (simulation, a, b, wire)
}

#[test]
fn a_final_value_or_removal_that_is_lost_three_times_arrives_with_no_further_write() {
    let (simulation, mut a, mut b, wire) = pair_on(good());
    for expected in ["x=final", "removed x"] {
        wire.reconfigure_each([cut(), good()]);
        let dropped = wire.counters()[0].dropped();
        if expected == "x=final" { a.set("x", "final") } else { a.remove("x") }.unwrap();
        while wire.counters()[0].dropped() < dropped + 3 {
            simulation.run_for(ms(1));
        }
        assert_eq!(waiting(&mut b), NOTHING);
        wire.reconfigure(good());
        assert_eq!(take(&mut b, 1), [expected]);
    }
}

#[test]
fn a_stalled_link_gives_one_timely_stale_notice_and_nothing_expired() {
    const LIFETIME: Duration = ms(200);
    const STALL: std::ops::Range<Duration> = secs(1)..secs(4);
    let (simulation, mut a, mut b, wire) = pair_on(good());
    let (mut notices, mut last_value) = (Vec::new(), Duration::ZERO);
    while simulation.elapsed() < secs(6) {
        let now = simulation.elapsed();
        // Packets sent during the stall are held, and all come out at its end.
        wire.reconfigure(if STALL.contains(&now) { delayed(STALL.end - now) } else { good() });
        let written = (now.as_micros() as u64).to_le_bytes();
        a.set("speed", Outgoing::new(&written).lifetime(LIFETIME)).unwrap();
        while let Some(message) = b.recv_timeout(now + ms(20) - simulation.elapsed()).unwrap() {
            match message {
                Message::State(speed) => {
                    last_value = Duration::from_micros(number(speed.data()));
                    assert!(simulation.elapsed() - last_value < LIFETIME, "it has expired");
                }
                Message::Stale(_) => notices.push(simulation.elapsed()),
                _ => {}
            }
        }
    }
    assert!(matches!(notices[..], [at] if at - STALL.start <= ms(250)), "notices at {notices:?}");
    assert!(last_value > ms(5900), "the values did not resume: {last_value:?}");
}

#[test]
fn silence_is_reported_and_recovery_loses_nothing() {
    let (simulation, mut a, mut b, wire) = pair_on(good());
    a.send("before").unwrap();
    assert_eq!(take(&mut b, 1), ["event before"]);
    wire.reconfigure(cut());
    let start = simulation.elapsed();
    a.set("x", "during").unwrap();
    a.send("during").unwrap();
    assert_eq!(take(&mut b, 1), ["unreachable"]);
    assert!((ms(1950)..ms(2100)).contains(&(simulation.elapsed() - start)));
    assert!(b.recv_timeout(secs(40)).unwrap().is_none());
    assert_eq!(waiting(&mut a), ["unreachable"]);

    wire.reconfigure(good());
    assert_eq!(take(&mut b, 3), ["reachable", "x=during", "event during"]);
    assert_eq!(take(&mut a, 1), ["reachable"]);
}

#[test]
fn a_minute_of_silence_closes_the_channel_after_what_had_arrived() {
    let (simulation, mut a, b, wire) = pair_on(good());
    let mut mirror = Mirror::new(b.split().1);
    a.send("unread").unwrap();
    flush(&a);
    wire.reconfigure(cut());
    let start = simulation.elapsed();
    simulation.run_for(secs(59));
    assert_eq!(describe(&mirror.recv().unwrap()), "event unread");
    assert!(matches!(mirror.recv(), Ok(Message::Unreachable)) && !mirror.is_reachable());
    assert_eq!(*mirror.recv_timeout(secs(9)).unwrap_err().reason(), CloseReason::TimedOut);
    assert!((ms(59_900)..ms(60_100)).contains(&(simulation.elapsed() - start)));
}

#[test]
fn an_idle_channel_stays_reachable_even_if_only_one_end_is_impatient() {
    let mut simulation = Simulation::new(seed());
    let impatient = Options::new().unreachable_after(ms(200)).closed_after(secs(1));
    let (mut a, mut b, _) =
        simulation.pair_with([good(), good()], [impatient, Options::new()]).unwrap();
    assert!(a.recv_timeout(secs(100)).unwrap().is_none());
    assert!(b.recv_timeout(secs(100)).unwrap().is_none());
}

#[test]
fn flush_and_close_say_when_the_peer_may_lack_something() {
    let (simulation, mut a, _b, wire) = pair_on(good());
    wire.reconfigure(cut());
    a.send("lost").unwrap();
    let start = simulation.elapsed();
    assert_eq!(a.try_flush(), Ok(false));
    assert_eq!(a.flush(ms(300)), Err(FlushError::TimedOut));
    assert_eq!(a.close(ms(200)), Err(FlushError::TimedOut));
    assert_eq!(simulation.elapsed() - start, ms(500));
    assert!(!ending(&mut a).is_clean());
    assert!(matches!(a.flush(PATIENCE), Err(FlushError::Closed(_))));
}

#[test]
fn dropping_a_channel_never_waits() {
    let (simulation, mut a, mut b, wire) = pair_on(good());
    wire.reconfigure(cut());
    a.send("lingers").unwrap();
    let start = simulation.elapsed();
    drop(a);
    assert_eq!(simulation.elapsed(), start);
    simulation.run_for(secs(1));
    wire.reconfigure(good());
    assert_eq!(take(&mut b, 1), ["event lingers"]);
    assert!(ending(&mut b).is_clean());
}

#[test]
fn a_command_is_not_run_if_it_never_left_and_unknown_if_it_may_have() {
    let (simulation, mut a, mut b, wire) = pair_on(good().rate(1_000_000));
    let mut bulk = a.lane(1, Priority::Bulk).unwrap();
    bulk.send(&vec![0; 200_000]).unwrap();
    let queued = bulk.command("queued", ms(100)).unwrap();
    assert_eq!(queued.wait().unwrap_err(), CommandError::NotRun(Cause::Deadline));
    assert_eq!(take(&mut b, 1), ["1: event <200000 bytes>"]);
    simulation.run_for(ms(500));

    wire.reconfigure(cut());
    let lost = a.command("lost", ms(300)).unwrap();
    assert_eq!(lost.wait().unwrap_err(), CommandError::Unknown(Cause::Deadline));
    wire.reconfigure(good());
    a.send("next").unwrap();
    assert_eq!(take(&mut b, 1), ["event next"], "an expired command was handed over");
}

#[test]
fn an_urgent_value_passes_a_bulk_transfer_on_the_wire() {
    let (simulation, mut a, mut b, _wire) = pair_on(good().rate(10_000_000));
    let mut pose = a.lane(2, Priority::Urgent).unwrap();
    a.lane(1, Priority::Bulk).unwrap().send(&vec![0; 2_000_000]).unwrap();
    simulation.run_for(ms(800));
    pose.set("pose", "now").unwrap();
    let message = next(&mut b);
    assert_eq!(describe(&message), "2: pose=now");
    assert!(message.age().unwrap() < ms(40), "{:?}", message.age());
    assert_eq!(take(&mut b, 1), ["1: event <2000000 bytes>"]);
}

#[test]
fn lanes_of_one_priority_share_the_link_fairly() {
    let (_simulation, mut a, mut b, _wire) = pair_on(good().rate(10_000_000));
    for number in [1, 2] {
        let mut lane = a.lane(number, Priority::Normal).unwrap();
        (0..500).for_each(|_| lane.send(&[0; 1000]).unwrap());
    }
    let from_first = (0..400).filter(|_| next(&mut b).lane() == Some(1)).count();
    assert!((170..=230).contains(&from_first), "{from_first} of 400");
}

#[test]
fn statistics_describe_the_link() {
    let (simulation, mut a, mut b, wire) = pair_on(good().loss(0.1));
    for _ in 0..2000 {
        a.set("x", "1").unwrap();
        simulation.run_for(ms(5));
    }
    let (sent, received) = (a.stats(), b.stats());
    assert!((ms(20)..ms(25)).contains(&sent.rtt), "{sent:?}");
    assert!((0.03..0.25).contains(&sent.loss), "{sent:?}");
    assert!(sent.bytes_sent > received.bytes_received, "{sent:?}");
    assert_eq!(sent.packets_sent, wire.counters()[0].sent);
    assert!(received.packets_received < sent.packets_sent && sent.packets_lost > 0);
    assert!((ms(1)..=ms(11)).contains(&received.clock_error), "{received:?}");
    assert!(next(&mut b).age().unwrap() < ms(100));
}

#[test]
fn a_rate_cap_and_a_fixed_gap_are_obeyed() {
    for options in [Options::new().max_rate(1_000_000), Options::new().fixed_gap(ms(10))] {
        let mut simulation = Simulation::new(seed());
        let (mut a, mut b, _) =
            simulation.pair_with([good(), good()], [options, Options::new()]).unwrap();
        let start = simulation.elapsed();
        a.send(&vec![0; 250_000]).unwrap();
        next(&mut b);
        let took = simulation.elapsed() - start;
        assert!((ms(1700)..ms(2800)).contains(&took), "two megabits took {took:?}");
    }
}

#[test]
fn closing_succeeds_if_the_peer_read_all_and_left_while_its_answer_was_late() {
    let (_simulation, mut a, mut b, wire) = pair_on(good());
    wire.reconfigure_each([good(), delayed(ms(300))]);
    a.send("last").unwrap();
    assert_eq!(take(&mut b, 1), ["event last"]);
    drop(b);
    assert_eq!(a.close(PATIENCE), Ok(()));
}

#[test]
fn a_first_message_that_was_flushed_is_read_even_if_nothing_more_gets_through() {
    let mut simulation = Simulation::new(seed());
    for _ in 0..30 {
        let (mut a, mut b, wire) = simulation.pair(faulty_link()).unwrap();
        a.send("first").unwrap();
        flush(&a);
        wire.reconfigure(cut());
        while describe(&b.recv().unwrap()) != "event first" {}
    }
}

#[test]
fn what_is_gathered_leaves_when_its_sender_waits() {
    let (simulation, mut a, mut b, _wire) = pair_on(good());
    freshwire::gather(|| {
        a.send("held").unwrap();
        simulation.run_for(ms(20));
        assert_eq!(waiting(&mut b), NOTHING);
        assert!(a.recv_timeout(ms(20)).unwrap().is_none());
        assert_eq!(waiting(&mut b), ["event held"]);
    });
}

#[test]
fn what_is_gathered_for_later_leaves_when_it_is_dropped() {
    let (simulation, mut a, mut b, _wire) = pair_on(good());
    let gathered = freshwire::Gathered::new(|| a.send("held").unwrap());
    simulation.run_for(ms(20));
    assert_eq!(waiting(&mut b), NOTHING);
    drop(gathered);
    simulation.run_for(ms(20));
    assert_eq!(waiting(&mut b), ["event held"]);
}
