//! The calls that wait: joining, sending to a hub that is behind, and closing.

use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::thread;
use std::time::Duration;

use freshwire::WaitSet;
use freshwire_world::{Audience, Error, Event, Hooks, Hub, Map, Member, Quota};
use freshwire_world::{Running, Update, World};

use crate::support::{PATIENCE, hub, join, until};

struct Signal(mpsc::Sender<()>);

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        let _ = self.0.send(());
    }
}

/// Polls only when woken. `meanwhile` runs once the future has had to wait.
fn drive<T>(future: impl Future<Output = T>, meanwhile: impl FnOnce()) -> T {
    let (signal, woken) = mpsc::channel();
    let (waker, mut future) = (Waker::from(Arc::new(Signal(signal))), pin!(future));
    let mut meanwhile = Some(meanwhile);
    loop {
        if let Poll::Ready(outcome) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return outcome;
        }
        meanwhile.take().into_iter().for_each(|act| act());
        woken.recv_timeout(PATIENCE).expect("it was never woken");
    }
}

/// Holds its hub up at the first event, until the gate is dropped.
struct Porter {
    is_holding: mpsc::Sender<()>,
    gate: mpsc::Receiver<()>,
}

impl Hooks for Porter {
    fn event(&mut self, _: &mut World, _: Event) {
        let _ = self.is_holding.send(());
        let _ = self.gate.recv();
    }
}

/// A hub that reads nothing until the gate is dropped, and Ada, whose link to it is full.
fn held_up() -> (Running, Member, mpsc::Sender<()>) {
    let ((is_holding, holds), (opener, gate)) = (mpsc::channel(), mpsc::channel());
    let quota = Quota::new().event_bytes(1 << 20).events_per_second(u32::MAX);
    let hub = Hub::builder(Map::building()).quota(quota).hooks(Porter { is_holding, gate });
    let hub = hub.member_timeout(PATIENCE).bind().unwrap().spawn().unwrap();
    let ada = Member::join(hub.ticket(), "ada").unwrap();
    ada.send(Audience::Hub, "hold", "").unwrap();
    holds.recv().unwrap();
    while ada.try_send(Audience::Hub, "fill", [0; 200_000]).is_ok() {}
    (hub, ada, opener)
}

#[test]
fn a_member_that_has_joined_sees_what_is_around_it_and_is_still_told_of_each() {
    let hub = hub();
    let _ada = join(&hub, "ada");
    let bob = drive(Member::builder(hub.ticket(), "bob").join_async(), || ()).unwrap();
    assert!(bob.object("@ada").is_some());
    let updates: Vec<_> = std::iter::from_fn(|| bob.try_recv().unwrap()).collect();
    assert!(matches!(updates[..], [Update::Connected, Update::Entered(_), Update::Synced]));
}

/// Greets each member, and changes the board at once.
struct Greeter;

impl Hooks for Greeter {
    fn joined(&mut self, world: &mut World, member: &str) {
        assert_eq!(world.login(member).unwrap().credential(), b"chalk");
        world.send(Audience::member(member), "notice", "welcome").unwrap();
        world.put("board", "lobby", "later").unwrap();
    }
}

#[test]
fn an_event_that_came_while_joining_is_not_received_with_later_state() {
    let hub = Hub::builder(Map::building()).hooks(Greeter).bind().unwrap().spawn().unwrap();
    let ada = Member::builder(hub.ticket(), "ada").at("lobby").credential("chalk").join().unwrap();
    assert!(ada.object("board").is_some());
    until(&ada, |update| matches!(update, Update::Event(_)).then_some(()));
    assert!(ada.object("board").is_none() && ada.visible().is_empty());
    until(&ada, |update| matches!(update, Update::Synced).then_some(()));
    assert_eq!(ada.object("board").unwrap().payload(), b"later");
}

#[test]
fn a_sender_waits_for_room_and_is_woken_when_there_is() {
    let (_hub, ada, gate) = held_up();
    let brief = Duration::from_millis(10);
    assert!(matches!(ada.try_send(Audience::Hub, "more", ""), Err(Error::Full)));
    assert!(matches!(ada.send_timeout(Audience::Hub, "more", "", brief), Err(Error::Full)));
    assert!(matches!(ada.try_command(None, "", PATIENCE), Err(Error::Full)));
    assert!(matches!(ada.command(None, "", brief), Err(Error::Full)));
    assert!(matches!(drive(ada.command_async(None, "", brief), || ()), Err(Error::Full)));
    ada.sync().unwrap();
    thread::scope(|scope| {
        scope.spawn(|| ada.send(Audience::Hub, "more", "").unwrap());
        scope.spawn(|| ada.command(None, "", PATIENCE).unwrap());
        drive(ada.send_async(Audience::Hub, "more", ""), || drop(gate)).unwrap();
    });
    drive(ada.close_async(PATIENCE), || ()).unwrap();
}

#[test]
fn closing_gives_up_at_its_deadline() {
    let (_hub, ada, _gate) = held_up();
    let closed = drive(ada.close_async(Duration::from_millis(10)), || ());
    assert!(matches!(closed, Err(Error::TimedOut)), "{closed:?}");
}

#[test]
fn closing_can_be_tried_until_it_has_ended() {
    let (_hub, ada, gate) = held_up();
    assert!(!ada.try_close(PATIENCE).unwrap());
    drop(gate);
    while !ada.try_close(Duration::ZERO).unwrap() {
        thread::yield_now();
    }
    assert!(matches!(ada.try_send(Audience::Hub, "more", ""), Err(Error::Closed)));
}

#[test]
fn a_wait_set_reports_a_member_until_it_has_no_update() {
    let (hub, set) = (hub(), WaitSet::new());
    let (ada, mut bob) = (join(&hub, "ada"), join(&hub, "bob"));
    set.insert(7, &mut bob);
    while !set.try_wait().is_empty() {
        bob.try_recv().unwrap();
    }
    ada.send(Audience::Everyone, "chat", "hello").unwrap();
    loop {
        assert_eq!(set.wait_timeout(PATIENCE), [7]);
        if let Some(Update::Event(_)) = bob.try_recv().unwrap() {
            break assert_eq!(set.try_wait(), [7]);
        }
    }
}
