//! Lifetimes, stale notices and the mirror.

use std::time::Duration;

use freshwire::{Channel, Message, Mirror, Outgoing, Priority};

use crate::rig::*;

on_every_path!(
    a_value_that_expires_unread_becomes_one_stale_notice,
    a_stale_key_is_reported_again_only_after_a_fresh_value,
    a_blocked_reader_is_woken_when_the_value_it_holds_expires,
    a_task_is_woken_when_the_value_it_holds_expires,
    a_stale_notice_comes_before_the_event_that_would_run_on_it,
    a_waiting_refresh_prevents_the_notice,
    a_flood_cannot_hold_back_the_notice,
    a_removed_key_or_closed_lane_never_goes_stale,
    an_expired_lossy_unit_is_dropped,
    forwarding_keeps_the_age_and_the_remaining_lifetime,
    the_longest_spans_overflow_nothing,
    a_mirror_stops_at_each_event_with_the_state_that_it_pins,
    a_mirror_forgets_removed_keys_and_closed_lanes,
    a_mirror_never_returns_an_expired_value,
);

const LIFETIME: Duration = ms(40);

fn brief(data: &str) -> Outgoing<'_> {
    Outgoing::new(data).lifetime(LIFETIME)
}

/// Gets a value of "x" to the reader before it expires, however loaded the machine is, and
/// returns a span after which it has expired.
fn hold_a_brief_value(a: &mut freshwire::Lane, b: &mut Channel) -> Duration {
    let mut lifetime = LIFETIME;
    loop {
        a.set("x", Outgoing::new("held").lifetime(lifetime)).unwrap();
        while let Some(message) = b.recv_timeout(lifetime).unwrap() {
            if matches!(message, Message::State(_)) {
                return lifetime + ms(1);
            }
        }
        lifetime *= 2;
        assert!(lifetime < PATIENCE, "no value arrived in time");
    }
}

fn a_value_that_expires_unread_becomes_one_stale_notice(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    for _ in 0..3 {
        a.set("x", brief("go")).unwrap();
        a.send("e").unwrap();
    }
    flush(&a);
    rig.sleep(2 * LIFETIME);
    assert_eq!(waiting(&mut b), ["stale x", "event e", "event e", "event e"]);
}

fn a_stale_key_is_reported_again_only_after_a_fresh_value(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    let dead = Outgoing::new("dead on arrival").lifetime(Duration::ZERO);
    for _ in 0..2 {
        a.set("x", dead).unwrap();
        assert_eq!(take(&mut b, 1), ["stale x"]);
        a.set("x", dead).unwrap();
        flush(&a);
        assert_eq!(waiting(&mut b), NOTHING);
        a.set("x", "fresh").unwrap();
        assert_eq!(take(&mut b, 1), ["x=fresh"]);
    }
}

fn a_blocked_reader_is_woken_when_the_value_it_holds_expires(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    hold_a_brief_value(&mut a, &mut b);
    let (start, clock_error) = (rig.elapsed(), b.stats().clock_error);
    let Message::Stale(stale) = next(&mut b) else { panic!("not stale") };
    assert!(rig.elapsed() - start < PATIENCE, "only the timeout woke the reader");
    assert!(*stale.key() == *"x" && stale.lane() == 0);
    assert!(stale.age() + clock_error + ms(1) >= LIFETIME, "{:?}", stale.age());
    assert!(b.recv_timeout(2 * LIFETIME).unwrap().is_none());
}

fn a_task_is_woken_when_the_value_it_holds_expires(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    hold_a_brief_value(&mut a, &mut b);
    assert_eq!(describe(&rig.block_on(b.recv_async()).unwrap()), "stale x");
}

fn a_stale_notice_comes_before_the_event_that_would_run_on_it(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    let lifetime = hold_a_brief_value(&mut a, &mut b);
    a.send("e").unwrap();
    flush(&a);
    rig.sleep(lifetime);
    assert_eq!(waiting(&mut b), ["stale x", "event e"]);
}

fn a_waiting_refresh_prevents_the_notice(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    let lifetime = hold_a_brief_value(&mut a, &mut b);
    a.set("x", Outgoing::new("refreshed").lifetime(2 * PATIENCE)).unwrap();
    flush(&a);
    rig.sleep(lifetime);
    assert_eq!(waiting(&mut b), ["x=refreshed"]);
}

fn a_flood_cannot_hold_back_the_notice(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    let lifetime = hold_a_brief_value(&mut a, &mut b);
    (0..100).for_each(|key| a.set(key, "flood").unwrap());
    flush(&a);
    rig.sleep(lifetime);
    let values_first = (0..100).take_while(|_| {
        rig.sleep(ms(1));
        matches!(next(&mut b), Message::State(_))
    });
    assert!(values_first.count() <= 10);
}

fn a_removed_key_or_closed_lane_never_goes_stale(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    let lifetime = hold_a_brief_value(&mut a, &mut b);
    a.remove("x").unwrap();
    flush(&a);
    assert_eq!(waiting(&mut b), ["removed x"]);
    assert!(b.recv_timeout(lifetime).unwrap().is_none());

    let mut lane = a.lane(1, Priority::Normal).unwrap();
    let lifetime = hold_a_brief_value(&mut lane, &mut b);
    lane.close().unwrap();
    while !matches!(next(&mut b), Message::LaneClosed(_)) {}
    assert!(b.recv_timeout(lifetime).unwrap().is_none());
}

fn an_expired_lossy_unit_is_dropped(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    a.send_lossy(brief("late")).unwrap();
    a.send("e").unwrap();
    flush(&a);
    rig.sleep(2 * LIFETIME);
    assert_eq!(waiting(&mut b), ["event e"]);
}

fn forwarding_keeps_the_age_and_the_remaining_lifetime(rig: &Rig) {
    let ((mut a, mut b), (mut c, mut d)) = (rig.pair(), rig.pair());
    a.set("x", Outgoing::new("1").age(secs(1000)).lifetime(secs(3000))).unwrap();
    let Message::State(first) = next(&mut b) else { panic!("not state") };
    c.set(first.key(), first.forward()).unwrap();
    let Message::State(second) = next(&mut d) else { panic!("not state") };
    assert_eq!(second.data(), b"1");
    assert!(second.age().abs_diff(secs(1000)) < PATIENCE);
    assert!((secs(3000) - PATIENCE..secs(3000)).contains(&second.remaining().unwrap()));
}

fn the_longest_spans_overflow_nothing(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    let decades = secs(50 * 365 * 24 * 3600);
    for span in [decades, Duration::MAX] {
        a.set("x", Outgoing::new("1").age(span).lifetime(span)).unwrap();
        let Message::State(state) = next(&mut b) else { panic!("not state") };
        assert!(state.age() > decades - PATIENCE);
        assert!(state.remaining().is_none_or(|left| left > decades / 2));

        let call = a.command("c", span).unwrap();
        a.flush(span).unwrap();
        let Ok(Some(Message::Command(command))) = b.recv_timeout(span) else {
            panic!("no command")
        };
        assert!(!command.is_cancelled());
        command.reply_timeout("r", span).unwrap();
        assert_eq!(rig.block_on(call).unwrap().data(), b"r");
    }
    a.close(Duration::MAX).unwrap();
}

fn value(mirror: &Mirror, lane: u32, key: &str) -> Option<String> {
    mirror.get_on(lane, key).map(|state| text(state.data()))
}

fn a_mirror_stops_at_each_event_with_the_state_that_it_pins(rig: &Rig) {
    let (mut a, b) = rig.pair();
    let mut mirror = Mirror::new(b.split().1);
    for round in ["1", "2"] {
        a.set("x", round).unwrap();
        a.send(round).unwrap();
    }
    a.set("x", "3").unwrap();
    flush(&a);
    for round in ["1", "2"] {
        assert_eq!(describe(&mirror.drain().unwrap().unwrap()), format!("event {round}"));
        assert_eq!(value(&mirror, 0, "x").unwrap(), round);
    }
    assert!(mirror.drain().unwrap().is_none());
    assert_eq!(mirror.get("x").unwrap().data(), b"3");
    assert!(mirror.get("y").is_none() && !mirror.is_stale("y"));
}

fn a_mirror_forgets_removed_keys_and_closed_lanes(rig: &Rig) {
    let (mut a, b) = rig.pair();
    let mut mirror = Mirror::new(b.split().1);
    let mut lane = a.lane(1, Priority::Normal).unwrap();
    (0..3000).for_each(|key| a.set(key, "many").unwrap());
    lane.set("x", "on lane 1").unwrap();
    flush(&a);
    assert!(mirror.drain().unwrap().is_none());
    assert_eq!(mirror.values().count(), 3001);
    assert_eq!(
        (value(&mirror, 1, "x").unwrap(), value(&mirror, 0, "x")),
        ("on lane 1".into(), None)
    );

    (1..3000).for_each(|key| a.remove(key).unwrap());
    lane.close().unwrap();
    flush(&a);
    while mirror.drain().unwrap().is_some() {}
    assert_eq!(mirror.values().map(|state| state.key().to_string()).collect::<Vec<_>>(), ["0"]);
}

fn a_mirror_never_returns_an_expired_value(rig: &Rig) {
    let (mut a, b) = rig.pair();
    let mut mirror = Mirror::new(b.split().1);
    let mut lifetime = LIFETIME;
    rig.eventually("a value arrives in time", || {
        lifetime *= 2;
        a.set("x", Outgoing::new("go").lifetime(lifetime)).unwrap();
        flush(&a);
        mirror.drain().unwrap();
        mirror.get("x").is_some()
    });
    rig.sleep(lifetime + ms(1));
    for _before_and_after_the_notice in 0..2 {
        assert!(mirror.get("x").is_none() && mirror.is_stale("x"));
        assert_eq!(mirror.values().count(), 0);
        mirror.drain().unwrap();
    }
    a.set("x", "again").unwrap();
    mirror.recv_timeout(PATIENCE).unwrap();
    assert!(mirror.get("x").is_some() && !mirror.is_stale("x"));
}
