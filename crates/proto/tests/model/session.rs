//! Meeting, silence and ending.

use freshwire_proto::{
    CloseReason, Config, Engine, Hello, Kind, LaneId, Limits, SendError, Stamp, Time,
};

use crate::pair::{End, MS, Pair, SECOND, clean, cut};

fn reason(engine: &Engine) -> Option<&CloseReason> {
    engine.closed().map(|closed| closed.reason())
}

#[test]
fn a_server_finds_the_hello_and_both_sides_take_the_lesser_limits() {
    let mut pair = Pair::new(Limits { keys: 5, ..Limits::default() }, &clean(), 1);
    let limits = Limits { events: 7, ..Limits::default() };
    let hello =
        Hello { limits, service: "arm".into(), token: b"secret".into(), ..Hello::default() };
    pair.a.engine = Engine::new(pair.a.now, Config { hello: hello.clone(), ..Config::default() });
    assert_eq!(Hello::find(&pair.intercept()[0]), Some(Ok(hello.clone())));
    assert!(!format!("{hello:?}").contains("115"), "the token reaches no log");

    pair.run(SECOND);
    let agreed = Limits { keys: 5, events: 7, ..Limits::default() };
    assert_eq!([pair.a.engine.limits(), pair.b.engine.limits()], [agreed; 2]);
}

#[test]
fn ages_are_right_between_clocks_that_are_weeks_apart() {
    let mut pair = Pair::connected(Limits::default());
    pair.a.set(1, b"a");
    pair.run(70 * MS);
    let age = pair.b.now - pair.b.records()[0].stamp.born;
    assert!(age.abs_diff(70 * MS) < MS / 10, "{age:?}");
}

#[test]
fn a_silent_peer_is_unreachable_then_reachable_with_nothing_lost() {
    let mut pair = Pair::connected(Limits::default());
    pair.run(10 * SECOND);
    assert!(pair.a.engine.is_reachable(), "an idle peer is not a silent one");
    pair.reconfigure(&cut());
    pair.a.event(b"e");
    pair.run(2 * SECOND);
    assert!(!pair.a.engine.is_reachable() && !pair.b.engine.is_reachable());
    pair.run(50 * SECOND);
    pair.reconfigure(&clean());
    pair.run(300 * MS);
    assert!(pair.a.engine.is_reachable() && pair.b.engine.is_reachable());
    assert_eq!(pair.b.read(), "!e");
}

#[test]
fn a_minute_of_silence_closes_the_channel_and_what_had_arrived_can_be_read() {
    let mut pair = Pair::connected(Limits::default());
    pair.a.event(b"e");
    pair.run(100 * MS);
    pair.reconfigure(&cut());
    pair.run(59 * SECOND);
    assert_eq!(reason(&pair.b.engine), None);
    pair.run(SECOND);
    assert_eq!(reason(&pair.b.engine), Some(&CloseReason::TimedOut));
    assert_eq!(pair.b.read(), "!e");
}

#[test]
fn a_flush_ends_though_its_key_is_written_on() {
    let mut pair = Pair::connected(Limits::default());
    pair.a.set(1, b"a");
    let _lost = pair.intercept();
    pair.a.engine.begin_flush();
    assert_eq!(pair.a.engine.flushed(), Ok(false));
    for _ in 0..30 {
        pair.a.set(1, b"b");
        pair.run(MS);
    }
    assert_eq!(pair.a.engine.flushed(), Ok(true));
}

#[test]
fn a_flush_waits_for_a_lane_that_wakes_after_a_rest() {
    let mut pair = Pair::connected(Limits::default());
    let wakers: [fn(&mut End); 3] = [|a| a.set(1, b"a"), |a| a.remove(1), |a| a.event(b"e")];
    for wake in wakers.repeat(2) {
        wake(&mut pair.a);
        let _lost = pair.intercept();
        // The lane has nothing to send now, and neither flush may take that for a rest.
        for _ in 0..2 {
            pair.a.engine.begin_flush();
            assert_eq!(pair.a.engine.flushed(), Ok(false));
        }
        pair.run(2 * SECOND);
        assert_eq!((pair.a.engine.flushed(), pair.b.records().len()), (Ok(true), 1));
        pair.a.engine.begin_flush();
        assert_eq!(pair.a.engine.flushed(), Ok(true));
    }
}

#[test]
fn a_close_delivers_everything_first_and_refuses_more() {
    let mut pair = Pair::connected(Limits::default());
    pair.a.event(b"e");
    pair.a.set(1, b"a");
    let _lost = pair.intercept();
    pair.a.engine.close(Time::NEVER);
    let refused = pair.a.engine.push(LaneId::DEFAULT, Kind::Event, b"", Stamp::lasting(pair.a.now));
    assert_eq!(refused, Err(SendError::Closed(CloseReason::Locally.into())));
    pair.run(SECOND);
    assert_eq!(pair.a.engine.flushed(), Ok(true));
    assert_eq!(reason(&pair.a.engine), Some(&CloseReason::Locally));
    assert_eq!(reason(&pair.b.engine), Some(&CloseReason::ByPeer));
    assert_eq!(pair.b.read(), "!e 1=a");
}

#[test]
fn a_lost_fin_is_repeated() {
    let mut pair = Pair::connected(Limits::default());
    pair.a.engine.close(Time::NEVER);
    let _lost = pair.intercept();
    pair.run(SECOND);
    assert_eq!(reason(&pair.b.engine), Some(&CloseReason::ByPeer));
}

#[test]
fn a_close_that_runs_out_of_time_says_so() {
    let mut pair = Pair::connected(Limits::default());
    pair.reconfigure(&cut());
    pair.a.event(b"e");
    pair.a.engine.close(pair.a.now + SECOND);
    pair.run(SECOND);
    assert!(pair.a.engine.is_finished());
    assert!(!pair.a.engine.flushed().unwrap_err().is_clean());
}

#[test]
fn closes_that_cross_start_no_exchange_of_acknowledgements() {
    let mut pair = Pair::new(Limits::default(), &clean().delay(MS / 100), 1);
    pair.run(100 * MS);
    let sent = |end: &End| end.engine.stats(end.now).transit.packets_sent;
    let before = sent(&pair.a);
    [&mut pair.a, &mut pair.b].into_iter().for_each(|end| end.engine.close(Time::NEVER));
    pair.run(2 * SECOND);
    assert!(pair.a.engine.is_finished() && pair.b.engine.is_finished());
    assert_eq!(sent(&pair.a) - before, 2, "a FIN, and the acknowledgement of the other");
}

#[test]
fn both_sides_can_close_at_once() {
    let mut pair = Pair::connected(Limits::default());
    for end in [&mut pair.a, &mut pair.b] {
        end.event(b"e");
        end.engine.close(Time::NEVER);
    }
    pair.run(2 * SECOND);
    for end in [&mut pair.a, &mut pair.b] {
        assert!(end.engine.is_finished() && end.engine.closed().unwrap().is_clean());
        assert_eq!((end.engine.flushed(), end.read()), (Ok(true), "!e".into()));
    }
}

#[test]
fn the_backlog_is_the_wait_of_the_oldest_unread_event() {
    let mut pair = Pair::connected(Limits::default());
    pair.a.event(b"e");
    pair.run(SECOND);
    assert!(pair.a.engine.backlog(LaneId::DEFAULT, pair.a.now).abs_diff(SECOND) < MS);
    pair.b.read();
    pair.run(10 * MS);
    assert!(pair.a.engine.backlog(LaneId::DEFAULT, pair.a.now).is_zero());
}
