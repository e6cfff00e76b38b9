//! The model's three stages as processes, which are stopped and killed at any instruction.

use std::path::Path;
use std::thread;

use rustix::process::Signal;

use super::model::{Grabber, Relay, Viewer};
use super::*;
use crate::processes::{Child, MARK};

const ROUNDS: u64 = 12;
const STOPS: usize = 12;

/// The file that `bytes` are mapped from, and their offset in it.
pub(super) fn location(bytes: &[u8]) -> (u64, u64) {
    let address = bytes.as_ptr() as u64;
    let hex = |text| u64::from_str_radix(text, 16).unwrap();
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let found = maps.lines().find_map(|line| {
        let fields: Vec<_> = line.split(' ').collect();
        let (start, end) = fields[0].split_once('-').map(|(start, end)| (hex(start), hex(end)))?;
        let place = || (fields[4].parse().unwrap(), hex(fields[2]) + (address - start));
        (start..end).contains(&address).then(place)
    });
    found.filter(|&(inode, _)| inode != 0).expect("the bytes are in no shared file")
}

/// Plays one stage. Its last line is how many times it has published or covered.
pub(crate) fn play(rig: &Rig, role: &[&str]) {
    let [stage, name, seed, stop_file] = role else { panic!("unknown role") };
    let dice = &mut Dice::new(seed.parse().unwrap());
    let next_stage = || rig.dialer(&*format!("{name}-{stage}")).connect().unwrap();
    let stream_of = |stage| {
        let listener = rig.listener(&format!("{name}-{stage}")).bind().unwrap();
        next_stream(&mut accept(&listener))
    };
    let count = match *stage {
        "grabber" => {
            let writer = next_stage().open_stream(&Grabber::config()).unwrap();
            grab(rig, Grabber { writer, published: 0 }, dice, Path::new(stop_file))
        }
        "relay" => {
            let reader = stream_of("grabber");
            let writer = next_stage().open_stream(&Relay::config(&reader)).unwrap();
            relay(rig, Relay { reader, writer })
        }
        _ => view(Viewer::new(stream_of("relay")), dice),
    };
    println!("{MARK}{count}");
}

fn grab(rig: &Rig, mut grabber: Grabber, dice: &mut Dice, stop_file: &Path) -> u64 {
    while !stop_file.exists() && grabber.step(dice).is_ok() {
        if dice.below(2) == 0 {
            rig.pause();
        }
    }
    grabber.writer.finish();
    rig.eventually("the grabber's buffers come back", || {
        // Spoils the free buffers, which the viewer would notice in one that it still held.
        grabber.writer.take_optional();
        grabber.writer.give_back_optional();
        all_free(&mut grabber.writer)
    });
    grabber.published
}

fn relay(rig: &Rig, mut relay: Relay) -> u64 {
    while relay.step(PATIENCE).is_ok() {}
    relay.writer.finish();
    rig.eventually("the relay's buffers come back", || all_free(&mut relay.writer));
    let stats = relay.reader.stats();
    stats.frames + stats.missed.total()
}

fn view(mut viewer: Viewer, dice: &mut Dice) -> u64 {
    while viewer.in_place == 0 {
        viewer.step(dice, PATIENCE).unwrap();
    }
    println!("{MARK}reads the grabber's memory");
    while viewer.step(dice, PATIENCE).is_ok() {}
    thread::sleep(ms(30));
    viewer.check_held();
    viewer.covered
}

#[test]
fn three_processes_share_one_memory_and_survive_stops_and_deaths() {
    let (rig, first) = (Rig::new(Setup::Local), seed() * ROUNDS);
    for seed in first..first + ROUNDS {
        let (folder, name) = (tempfile::tempdir().unwrap(), unique_name());
        let stop_file = folder.path().join("stop");
        let role = |stage| format!("stage {stage} {name} {seed} {}", stop_file.display());
        let mut stages = ["grabber", "relay", "viewer"].map(|it| Child::spawn(&rig, &role(it)));
        assert_eq!(stages[2].lines().next().as_deref(), Some("reads the grabber's memory"));

        let mut dice = Dice::new(seed);
        for _ in 0..STOPS {
            let stage = &stages[dice.below(3) as usize];
            for signal in [Signal::STOP, Signal::CONT] {
                stage.signal(signal);
                thread::sleep(ms(dice.below(4)));
            }
        }
        let killed = seed as usize % (stages.len() + 1);
        match stages.get_mut(killed) {
            Some(stage) => stage.kill(),
            None => std::fs::write(&stop_file, "").unwrap(),
        }

        let survivors = stages.iter_mut().enumerate().filter(|&(stage, _)| stage != killed);
        let count = |(_, stage): (_, &mut Child)| stage.lines().next().expect("a stage failed");
        let counts: Vec<u64> = survivors.map(count).map(|line| line.parse().unwrap()).collect();
        assert!(counts.is_sorted_by(|earlier, later| earlier >= later), "{counts:?}");
        assert!(counts.len() < 3 || counts[0] == counts[2], "{counts:?}");
    }
}
