//! Flushing, closing, dropping and splitting.

use freshwire::{CloseReason, FlushError, LaneError, Options, Priority, SendError};

use crate::rig::*;

on_every_path!(
    what_was_flushed_can_be_read_whatever_becomes_of_the_sender,
    every_form_of_flush_succeeds_without_a_reader,
    closing_delivers_everything_and_then_says_so,
    a_closed_channel_refuses_every_send,
    the_side_that_closes_can_still_read_what_had_arrived,
    closing_can_be_polled,
    both_sides_can_close_at_once,
    dropping_the_channel_still_delivers,
    any_handle_keeps_the_channel_open,
    a_sender_that_waits_for_room_is_released_by_the_close,
);

on_clean_paths!(
    an_abort_tells_the_peer_why,
    a_peer_can_be_closed_as_lagged,
    closing_succeeds_after_a_peer_that_read_all_has_left,
);

fn what_was_flushed_can_be_read_whatever_becomes_of_the_sender(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    a.send(&pattern(50_000, 0)).unwrap();
    a.set("x", "last").unwrap();
    flush(&a);
    a.abort("gone");
    drop(a);
    assert_eq!(take(&mut b, 2), ["event <50000 bytes>", "x=last"]);
}

fn every_form_of_flush_succeeds_without_a_reader(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    assert_eq!(a.flush(PATIENCE), Ok(()));
    a.send("1").unwrap();
    rig.eventually("the event is flushed", || a.try_flush().unwrap());
    a.send("2").unwrap();
    assert_eq!(rig.block_on(a.flush_async(PATIENCE)), Ok(()));
    assert_eq!(waiting(&mut b), ["event 1", "event 2"]);
}

fn closing_delivers_everything_and_then_says_so(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    a.lane(1, Priority::Bulk).unwrap().send("bulk").unwrap();
    a.send("e").unwrap();
    a.set("x", "last").unwrap();
    assert_eq!(a.closed(), None);
    assert_eq!(a.close(PATIENCE), Ok(()));
    assert_eq!(sorted(take(&mut b, 3)), ["1: event bulk", "event e", "x=last"]);
    let closed = ending(&mut b);
    assert!(closed.is_clean() && *closed.reason() == CloseReason::ByPeer);
    assert_eq!(b.try_recv().unwrap_err(), closed);
    assert_eq!(b.recv_batch(&mut Vec::new(), 8).unwrap_err(), closed);
    assert_eq!(rig.block_on(b.recv_async()).unwrap_err(), closed);
    assert_eq!(b.closed(), Some(closed));
    assert_eq!((a.close(PATIENCE), b.close(PATIENCE)), (Ok(()), Ok(())));
}

fn a_closed_channel_refuses_every_send(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    a.close(PATIENCE).unwrap();
    ending(&mut b);
    for (end, reason) in [(&mut a, CloseReason::Locally), (&mut b, CloseReason::ByPeer)] {
        let refusal = SendError::Closed(reason.clone().into());
        assert_eq!(end.set("x", "1").unwrap_err(), refusal);
        assert_eq!(end.remove("x").unwrap_err(), refusal);
        assert_eq!(end.send("e").unwrap_err(), refusal);
        assert_eq!(end.send_lossy("l").unwrap_err(), refusal);
        assert_eq!(end.command("c", PATIENCE).unwrap_err(), refusal);
        assert_eq!(end.lane(1, Priority::High).unwrap_err(), LaneError::Closed(reason.into()));
    }
}

fn the_side_that_closes_can_still_read_what_had_arrived(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    b.send("unread").unwrap();
    flush(&b);
    a.close(PATIENCE).unwrap();
    assert_eq!(take(&mut a, 1), ["event unread"]);
    assert_eq!(*ending(&mut a).reason(), CloseReason::Locally);
}

fn closing_can_be_polled(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    a.send("e").unwrap();
    rig.eventually("the close ends", || a.try_close(PATIENCE).unwrap());
    assert_eq!(take(&mut b, 1), ["event e"]);
    assert!(ending(&mut b).is_clean());
}

fn both_sides_can_close_at_once(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    a.send("from a").unwrap();
    b.send("from b").unwrap();
    let outcomes = rig.block_on(zip(a.close_async(PATIENCE), b.close_async(PATIENCE)));
    for (outcome, peer, line) in
        [(outcomes.0, &mut b, "event from a"), (outcomes.1, &mut a, "event from b")]
    {
        match outcome {
            Ok(()) => assert_eq!(take(peer, 1), [line]),
            Err(error) => assert!(matches!(error, FlushError::Closed(_)), "{error}"),
        }
    }
}

fn dropping_the_channel_still_delivers(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    a.send("e").unwrap();
    a.set("x", "last").unwrap();
    drop(a);
    assert_eq!(take(&mut b, 2), ["event e", "x=last"]);
    assert_eq!(*ending(&mut b).reason(), CloseReason::ByPeer);
}

fn any_handle_keeps_the_channel_open(rig: &Rig) {
    let (a, mut b) = rig.pair();
    let (mut sender, mut receiver) = a.split();
    let mut lane = sender.lane(1, Priority::High).unwrap();
    drop(sender);
    b.send("to the receiver").unwrap();
    assert_eq!(describe(&receiver.recv().unwrap()), "event to the receiver");
    drop(receiver);
    lane.send("from the lane").unwrap();
    assert_eq!(take(&mut b, 1), ["1: event from the lane"]);
    assert_eq!(b.closed(), None);
    drop(lane);
    assert!(ending(&mut b).is_clean());
}

fn a_sender_that_waits_for_room_is_released_by_the_close(rig: &Rig) {
    let (mut a, b) = rig.pair_with(Options::new().max_events(1));
    fill(&mut a);
    let (sent, _) = rig.block_on(zip(a.send_async("no room"), b.close_async(PATIENCE)));
    assert!(matches!(sent, Err(SendError::Closed(_))), "{sent:?}");
}

fn closing_succeeds_after_a_peer_that_read_all_has_left(rig: &Rig) {
    for _ in 0..20 {
        let (mut a, mut b) = rig.pair();
        a.send("last").unwrap();
        assert_eq!(take(&mut b, 1), ["event last"]);
        drop(b);
        assert_eq!(a.close(PATIENCE), Ok(()));
    }
}

fn an_abort_tells_the_peer_why(rig: &Rig) {
    let (a, mut b) = rig.pair();
    a.abort("the motor overheated");
    let closed = ending(&mut b);
    assert!(!closed.is_clean());
    assert!(closed.to_string().contains("the motor overheated"), "{closed}");
}

fn a_peer_can_be_closed_as_lagged(rig: &Rig) {
    let (hub, mut member) = rig.pair();
    hub.abort_lagged();
    assert_eq!(ending(&mut member).reason(), &CloseReason::Lagged);
    assert_eq!(hub.closed().unwrap().reason(), &CloseReason::Lagged);
}
