//! Every way to wait: timeouts, threads, tasks and wait sets.

use std::pin::pin;
use std::thread;

use freshwire::{Message, Options, Outgoing, Priority, WaitSet};
use futures_lite::future::poll_once;

use crate::rig::*;

on_every_path!(
    a_timeout_returns_nothing_and_not_early,
    the_clock_follows_the_time_that_passes,
    tasks_stream_through_a_small_queue,
    a_dropped_future_loses_nothing_and_sends_nothing,
    a_wait_set_reports_members_until_they_are_drained,
    a_wait_set_takes_nothing_from_the_queue,
    a_wait_set_wakes_for_a_stale_notice_a_reply_and_a_close,
    a_member_leaves_its_wait_set_when_removed_or_dropped,
);

on_real_paths!(
    threads_stream_through_a_small_queue,
    threads_on_their_own_lanes_keep_their_orders,
    threads_each_wait_for_their_own_replies,
    a_spinning_reader_misses_no_wake_up,
);

fn a_timeout_returns_nothing_and_not_early(rig: &Rig) {
    let (_a, mut b) = rig.pair();
    assert!(b.try_recv().unwrap().is_none());
    assert!(b.recv_timeout(ms(0)).unwrap().is_none());
    let start = rig.elapsed();
    assert!(b.recv_timeout(ms(20)).unwrap().is_none());
    assert!(rig.elapsed() - start >= ms(19));
}

fn tasks_stream_through_a_small_queue(rig: &Rig) {
    let (mut a, mut b) = rig.pair_with(Options::new().max_events(4));
    let write = async {
        for n in 0..200_u64 {
            a.send_async(&n.to_le_bytes()).await.unwrap();
            a.send_lossy_async("between").await.unwrap();
        }
        a.close_async(PATIENCE).await.unwrap();
    };
    let read = async {
        let mut events = Vec::new();
        while let Ok(message) = b.recv_async().await {
            if let Message::Event(event) = message {
                events.push(number(event.data()));
            }
        }
        assert_eq!(events, Vec::from_iter(0..200));
    };
    rig.run_tasks(vec![Box::pin(write), Box::pin(read)]);
}

fn a_dropped_future_loses_nothing_and_sends_nothing(rig: &Rig) {
    let (mut a, mut b) = rig.pair_with(Options::new().max_events(1));
    {
        let mut receive = pin!(b.recv_async());
        assert!(rig.block_on(poll_once(&mut receive)).is_none());
        a.send("kept").unwrap();
        flush(&a);
    }
    assert!(rig.block_on(poll_once(a.send_async("abandoned"))).is_none());
    assert!(rig.block_on(poll_once(a.command_async("abandoned", PATIENCE))).is_none());
    assert_eq!(take(&mut b, 1), ["event kept"]);
    a.send_timeout("next", PATIENCE).unwrap();
    assert_eq!(take(&mut b, 1), ["event next"]);
}

/// A member may be reported once with nothing to read, so this drains until the set is quiet.
fn settle(set: &WaitSet, members: &mut [freshwire::Channel]) {
    for _ in 0..100 {
        let ready = set.wait_timeout(ms(5));
        if ready.is_empty() {
            return;
        }
        ready.into_iter().for_each(|token| assert_eq!(waiting(&mut members[token]), NOTHING));
    }
    panic!("drained members are still reported");
}

fn a_wait_set_reports_members_until_they_are_drained(rig: &Rig) {
    let (mut writers, mut readers): (Vec<_>, Vec<_>) = (0..3).map(|_| rig.pair()).unzip();
    let set = WaitSet::new();
    readers.iter_mut().enumerate().for_each(|(token, reader)| set.insert(token, reader));
    settle(&set, &mut readers);

    for token in [1, 2, 1] {
        writers[token].send("first").unwrap();
        writers[token].send("second").unwrap();
        flush(&writers[token]);
        for line in ["event first", "event second"] {
            rig.eventually("the member is reported", || {
                set.wait_timeout(PATIENCE).contains(&token)
            });
            assert!(rig.block_on(set.wait_async()).contains(&token));
            assert_eq!(describe(&readers[token].try_recv().unwrap().unwrap()), line);
        }
        settle(&set, &mut readers);
    }
}

fn a_wait_set_takes_nothing_from_the_queue(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    let set = WaitSet::new();
    set.insert(0, &mut b);
    settle(&set, std::slice::from_mut(&mut b));
    a.set("x", "old").unwrap();
    assert_eq!(set.wait_timeout(PATIENCE), [0]);
    a.set("x", "new").unwrap();
    flush(&a);
    assert_eq!(waiting(&mut b), ["x=new"]);
}

fn a_wait_set_wakes_for_a_stale_notice_a_reply_and_a_close(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    let set = WaitSet::new();
    set.insert(7, &mut b);
    a.set("x", Outgoing::new("brief").lifetime(ms(80))).unwrap();
    while waiting(&mut b).last().is_none_or(|line| line != "stale x") {
        assert_eq!(set.wait_timeout(PATIENCE), [7]);
    }

    let (calls, mut call) = (WaitSet::new(), b.command("ping", 4 * PATIENCE).unwrap());
    calls.insert(8, &mut call);
    assert!(call.try_wait().is_none() && calls.try_wait().is_empty());
    next_command(&mut a).reply("pong").unwrap();
    assert_eq!(calls.wait_timeout(PATIENCE), [8]);
    assert_eq!(call.try_wait().unwrap().unwrap().data(), b"pong");

    drop(a);
    while b.try_recv().is_ok() {
        assert_eq!(set.wait_timeout(PATIENCE), [7]);
    }
    assert_eq!(set.try_wait(), [7], "a closed member stays ready");
}

fn a_member_leaves_its_wait_set_when_removed_or_dropped(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    let (set, other) = (WaitSet::new(), WaitSet::new());
    set.insert(0, &mut a);
    set.insert(1, &mut b);
    assert_eq!(set.try_wait(), [0, 1]);
    other.insert(2, &mut b);
    assert_eq!((set.try_wait(), other.try_wait()), (vec![0], vec![2]));
    other.remove(&mut b);
    drop(a);
    assert_eq!((set.try_wait(), other.wait_timeout(ms(5))), (vec![], vec![]));
}

fn threads_stream_through_a_small_queue(rig: &Rig) {
    let (a, mut b) = rig.pair_with(Options::new().max_events(4));
    let (mut sender, _) = a.split();
    let writer =
        thread::spawn(move || (0..1000_u64).try_for_each(|n| sender.send(&n.to_le_bytes())));
    for n in 0..1000 {
        assert!(matches!(next(&mut b), Message::Event(event) if number(event.data()) == n));
    }
    writer.join().unwrap().unwrap();
}

fn threads_on_their_own_lanes_keep_their_orders(rig: &Rig) {
    const EVENTS: u64 = 1000;
    let (mut a, mut b) = rig.pair_with(Options::new().max_events(64));
    let writers = [1, 2, 3].map(|number| {
        let mut lane = a.lane(number, Priority::Normal).unwrap();
        thread::spawn(move || {
            (0..EVENTS).try_for_each(|n| {
                lane.set("x", &n.to_le_bytes())?;
                lane.send(&n.to_le_bytes())
            })
        })
    });
    let (mut held, mut events) = ([u64::MAX; 4], [EVENTS, 0, 0, 0]);
    while events != [EVENTS; 4] {
        match next(&mut b) {
            Message::State(state) => held[state.lane() as usize] = number(state.data()),
            Message::Event(event) => {
                let lane = event.lane() as usize;
                assert_eq!((number(event.data()), held[lane]), (events[lane], events[lane]));
                events[lane] += 1;
            }
            other => panic!("{other:?}"),
        }
    }
    writers.into_iter().for_each(|writer| writer.join().unwrap().unwrap());
}

fn threads_each_wait_for_their_own_replies(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    let callers = [1, 2, 3, 4].map(|number| {
        let mut lane = a.lane(number.into(), Priority::Normal).unwrap();
        thread::spawn(move || {
            for n in 0..100 {
                let mut call = lane.command(&[number, n], 4 * PATIENCE).unwrap();
                let start = std::time::Instant::now();
                assert_eq!(call.wait_timeout(PATIENCE).unwrap().unwrap().data(), [number, n]);
                assert!(start.elapsed() < PATIENCE, "only the timeout woke the caller");
            }
        })
    });
    for _ in 0..400 {
        let command = next_command(&mut b);
        let echo = command.data().to_vec();
        command.reply(&echo).unwrap();
    }
    callers.into_iter().for_each(|caller| caller.join().unwrap());
}

fn a_spinning_reader_misses_no_wake_up(rig: &Rig) {
    let (mut a, mut b) = rig.pair_with(Options::new().spin(std::time::Duration::from_micros(20)));
    let echo = thread::spawn(move || {
        while let Ok(Message::Event(event)) = b.recv() {
            b.send(event.data()).unwrap();
        }
    });
    for n in 0..500_u64 {
        a.send(&n.to_le_bytes()).unwrap();
        assert!(matches!(next(&mut a), Message::Event(event) if number(event.data()) == n));
    }
    drop(a);
    echo.join().unwrap();
}

fn the_clock_follows_the_time_that_passes(rig: &Rig) {
    let (start, before) = (freshwire::now(), rig.elapsed());
    rig.sleep(ms(20));
    let passed = rig.elapsed() - before;
    assert!(freshwire::now() - start + ms(1) >= passed.max(ms(20)));
}
