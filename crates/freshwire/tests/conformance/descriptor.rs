//! A wait set inside another event loop.

use std::thread;

use freshwire::WaitSet;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::rig::*;

on_every_path!(a_wait_sets_descriptor_is_readable_while_a_member_is_ready);

fn a_wait_sets_descriptor_is_readable_while_a_member_is_ready(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    let set = WaitSet::new();
    set.insert(0, &mut b);
    let is_readable = || {
        let descriptor = set.descriptor().unwrap();
        poll(&mut [PollFd::new(&descriptor, PollFlags::IN)], Some(&Timespec::default())) == Ok(1)
    };
    assert!(is_readable());
    for _ in 0..2 {
        rig.eventually("the descriptor is quiet", || waiting(&mut b).is_empty() && !is_readable());
        a.send("e").unwrap();
        flush(&a);
        rig.eventually("the descriptor is readable", is_readable);
        assert_eq!(waiting(&mut b), ["event e"]);
    }
}

#[test]
fn a_wait_sets_waker_reports_its_token_once() {
    let set = WaitSet::new();
    let is_readable = || {
        let mut polled = [PollFd::from_borrowed_fd(set.descriptor().unwrap(), PollFlags::IN)];
        poll(&mut polled, Some(&Timespec::default())).unwrap() == 1
    };
    let waker = set.waker(7);
    assert!(!is_readable());
    waker.wake_by_ref();
    waker.wake_by_ref();
    assert!(is_readable());
    assert_eq!((set.try_wait(), is_readable(), set.try_wait()), (vec![7], false, vec![]));

    thread::scope(|scope| {
        scope.spawn(|| waker.wake_by_ref());
        assert_eq!(promptly(|| set.wait_timeout(PATIENCE)), [7]);
    });

    let (_peer, mut member) = Rig::new(Setup::Local).pair();
    set.insert(7, &mut member);
    waker.wake_by_ref();
    assert_eq!((set.try_wait(), is_readable()), (vec![7], true));
    assert!(member.try_recv().unwrap().is_none() && !is_readable());
    drop(set);
    waker.wake();
}
