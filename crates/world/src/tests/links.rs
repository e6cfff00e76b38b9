//! Members on lossy, slow and stopped links.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Wake, Waker};
use std::time::Duration;

use freshwire::sim::Simulation;
use freshwire::{Channel, Listener, Outgoing, SendError};

use super::stage::{HUB, Stage, corridor, event, events, lan, ms, refusal, waiting, wan};
use crate::link::Link;
use crate::{Audience, Member, Quota, RefusalKind, TransferState, Update};

#[test]
fn an_event_finds_the_value_that_it_pins_under_loss_and_reordering() {
    let bad = || lan().delay(ms(20)).jitter(ms(15)).reorder(true).loss(0.2);
    for seed in 0..16 {
        let mut stage = Stage::empty(seed);
        stage.step = ms(10);
        stage.start_hub(corridor(1), Quota::new(), ());
        let relay = stage.relay(&[HUB], bad());
        let ways = [[HUB, HUB], [HUB, relay], [relay, HUB], [relay, relay]][seed as usize % 4];
        let parties = ways.map(|way| stage.add(&[way], bad()));
        let ada = stage.join_as(parties[0], "ada");
        let bob = stage.join_as(parties[1], "bob");
        let x = || bob.object("@ada").unwrap().payload().to_vec();

        for round in 0..5 {
            ada.set_payload([round, 1]).unwrap();
            ada.set_payload([round, 2]).unwrap();
            ada.try_send(Audience::Everyone, "mark", "").unwrap();
            ada.set_payload([round, 3]).unwrap();
            stage.until(&bob, event);
            assert_eq!(x(), [round, 2], "seed {seed}");
            stage.until(&bob, |_| (x() == [round, 3]).then_some(()));
        }
    }
}

#[test]
fn a_throttled_or_stopped_member_delays_nobody_and_the_stopped_one_is_told_why_it_was_closed() {
    const BACKLOG: usize = 256 << 10;
    let mut stage = Stage::empty(1);
    stage.settings.max_backlog_bytes = BACKLOG;
    stage.start_hub(corridor(1), Quota::new(), ());
    let narrow = stage.add(&[HUB], lan().delay(ms(10)).rate(200_000));
    let throttled = stage.join_as(narrow, "throttled");
    let [ada, healthy, stopped] = ["ada", "healthy", "stopped"].map(|name| stage.join(name, HUB));
    stage.sync(&healthy);

    let (mut poses, mut bulletins, mut said, mut heard) = ([0, 0], 0, Vec::new(), Vec::new());
    for step in 0..300_u32 {
        ada.set_payload(step.to_le_bytes().repeat(250)).unwrap();
        if step.is_multiple_of(30) {
            said.push(step.to_string());
            ada.try_send(Audience::member("throttled"), "chat", step.to_string()).unwrap();
        }
        let readers = Audience::Members(vec!["healthy".into(), "stopped".into()]);
        let _ = stage.world().send(readers, "bulletin", [0; 20_000]); // one of them will be gone
        stage.run_for(ms(10));
        for update in waiting(&healthy) {
            match update {
                Update::Changed(pose) if pose.age() <= ms(30) => poses[0] += 1,
                Update::Event(_) => bulletins += 1,
                _ => {}
            }
        }
        for update in waiting(&throttled) {
            poses[1] += usize::from(matches!(update, Update::Changed(_)));
            heard.extend(events([update]));
        }
        assert!(stage.router(HUB).longest_backlog() <= BACKLOG + 21_000);
    }

    assert!(poses[0] > 280 && (10..100).contains(&poses[1]), "{poses:?}");
    assert_eq!(bulletins + events(stage.sync(&healthy)).len(), 300);
    heard.extend(events(stage.sync(&throttled)));
    assert_eq!(heard, said);
    stage.wait(|_| {
        waiting(&throttled).for_each(drop);
        (throttled.object("@ada")?.payload() == ada.object("@ada")?.payload()).then_some(())
    });

    assert_eq!(stage.router(HUB).stats().lagged, 1);
    let why = stage.until(&stopped, refusal);
    assert_eq!(why.kind(), RefusalKind::OverQuota);
    assert!(why.to_string().contains("too far behind"), "{why}");
    assert!(matches!(stopped.try_recv(), Ok(Some(Update::Disconnected))));
    stage.skip_to(&stopped, |update| matches!(update, Update::Synced));
}

#[test]
fn a_newcomer_to_a_full_room_gets_a_snapshot_a_mark_and_then_all_that_follows() {
    let narrow = lan().delay(ms(20)).rate(8_000_000);
    for is_behind_relay in [false, true] {
        let mut stage = Stage::new();
        stage.step = ms(10);
        for n in 0..500 {
            stage.world().put(&format!("crate-{n}"), "0", [n as u8; 10_000]).unwrap();
        }
        let party = stage.add(&[HUB], lan());
        let ada = stage.start_member(party, Member::builder("", "ada").at("5"));
        stage.skip_to(&ada, |update| matches!(update, Update::Synced));
        let (way, link) = match is_behind_relay {
            true => (stage.relay(&[HUB], narrow.clone()), lan()),
            false => (HUB, narrow.clone()),
        };
        let party = stage.add(&[way], link);
        let bob = stage.start_member(party, Member::builder("", "bob"));

        let (began, mut synced_after, mut sent, mut heard) = (stage.now(), None, 0_u32, Vec::new());
        stage.wait(|stage| {
            sent += 1;
            ada.put("counter", "0", sent.to_string()).unwrap();
            ada.try_send(Audience::Everyone, "count", sent.to_string()).unwrap();
            for update in waiting(&bob) {
                if let Update::Synced = update {
                    assert_eq!(bob.visible().len(), 501);
                    synced_after = Some(stage.now() - began);
                } else if let Update::Event(event) = update {
                    let counter = bob.object("counter");
                    assert!(counter.is_some() || synced_after.is_none());
                    assert!(counter.is_none_or(|counter| counter.payload() == event.data()));
                    heard.push(str::from_utf8(event.data()).unwrap().parse::<u32>().unwrap());
                }
            }
            synced_after.and(heard.last()).filter(|&&last| sent - last < 10).map(drop)
        });
        assert!(heard.windows(2).all(|pair| pair[1] == pair[0] + 1));
        assert!((ms(5000)..ms(9000)).contains(&synced_after.unwrap()), "{synced_after:?}");
        assert!((0..500).all(|n| {
            bob.object(&format!("crate-{n}")).unwrap().payload() == [n as u8; 10_000]
        }));
    }
}

#[test]
fn a_file_fills_the_link_and_does_no_harm_to_movement() {
    const BYTES: usize = 3_000_000;
    let mut stage = Stage::new();
    let relay = stage.relay(&[HUB], wan().delay(ms(20)).rate(10_000_000));
    let (ada, bob) = (stage.join("ada", HUB), stage.join("bob", relay));
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("source"), vec![7; BYTES]).unwrap();
    let id = ada.send_file("bob", "copy", folder.path().join("source")).unwrap();
    stage.skip_to(&bob, |update| matches!(update, Update::File(_)));
    bob.accept_file(id, folder.path()).unwrap();

    let (began, mut ages, mut is_done) = (stage.now(), Vec::<Duration>::new(), false);
    stage.wait(|stage| {
        ada.set_payload(stage.now().as_micros().to_le_bytes()).unwrap();
        for _ in 0..4 {
            stage.tick();
            waiting(&ada).for_each(drop);
            is_done |= waiting(&bob).any(|update| {
                matches!(update, Update::File(t) if matches!(t.state, TransferState::Done { .. }))
            });
        }
        let set_at = bob.object("@ada")?.payload().try_into().ok().map(u128::from_le_bytes)?;
        ages.push(stage.now() - Duration::from_micros(set_at as u64));
        is_done.then_some(())
    });
    // The pacer overshoots once, while it finds the link's rate. The window alone would queue 0.8 s.
    let ((start, rest), took) = (ages.split_at(100), stage.now() - began);
    assert!(start.iter().all(|&age| age < ms(20 + 100)), "{start:?}");
    assert!(rest.iter().all(|&age| age < ms(20 + 30)), "{rest:?}");
    assert!(took < ms(4000), "{took:?} where the link needs 2.4 s");
    assert_eq!(fs::read(folder.path().join("copy")).unwrap(), vec![7; BYTES]);
    assert_eq!(stage.router(HUB).stats().refusals, 0);
}

#[test]
fn a_member_who_keeps_to_its_own_limits_is_never_refused() {
    let mut stage = Stage::with(Quota::new().events_per_second(100).objects(40), ());
    stage.step = ms(10);
    let ada = stage.join("ada", HUB);
    for n in 0..40 {
        ada.put(&format!("tool-{n}"), crate::Place::Carried, "").unwrap();
    }
    let mut refused_here = 0;
    for step in 0..200 {
        refused_here += usize::from(ada.move_to(["0", "1"][step % 2]).is_err());
        refused_here += usize::from(ada.try_send(Audience::Hub, "step", "").is_err());
        stage.tick();
    }
    assert!(refused_here > 0);
    assert_eq!(stage.router(HUB).stats().refusals, 0);
}

#[test]
fn a_link_that_has_gone_leaves_no_send_for_the_next_to_inherit() {
    let mut stage = Stage::new();
    let [_ada, bob] = ["ada", "bob"].map(|name| stage.join(name, HUB));
    stage.wait_for_view(&bob, &["@ada"]);
    stage.world().dismiss("ada", "the class is over").unwrap();
    assert_eq!(stage.router(HUB).orphaned_sends(), 0);
    stage.wait_for_view(&bob, &[]);
}

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// A member flushes after a refused call. If room has come by then, that flush leaves no waker, so
/// the call itself must have left one.
#[test]
fn a_command_whose_announcement_finds_no_room_is_woken_when_there_is() {
    let mut simulation = Simulation::new(1);
    let listener = simulation.listen(Listener::builder("hub")).unwrap();
    let (channel, _wire) = simulation.connect(Channel::builder("hub"), lan()).unwrap();
    simulation.run_for(ms(100));
    let mut hub = listener.try_accept().unwrap().unwrap();
    let mut link = Link::new(channel).unwrap();
    while link.channel.try_send(Outgoing::new(b"fill")).is_ok() {}

    let woken = Arc::new(Woken::default());
    let waker = Waker::from(woken.clone());
    let mut call = || link.call((None, None), Outgoing::new(b"go"), ms(1000), Some(&waker));
    assert!(matches!(call(), Err(SendError::Full)));
    assert!(!woken.0.load(Ordering::Relaxed));
    for _ in 0..200 {
        simulation.run_for(ms(10));
        while hub.try_recv().unwrap().is_some() {}
    }
    assert!(woken.0.load(Ordering::Relaxed));
    assert!(call().is_ok());
}
