//! Frames from painters to a picture, over simulated links.

use std::thread;
use std::time::Duration;

use freshwire::sim::LinkConfig;
use freshwire::{Channel, Listener};
use freshwire_gl::{
    Activity, Attributes, Delivery, Mode, PaintError, Painter, Picture, ProgramStats, Vertex,
};

use crate::stage::{FORBIDDEN, Layer, Record, Stage, clean, wireless};

/// Draws of points, each after a state change. A point tells its frame, its draw and its place.
#[derive(Clone, Copy)]
struct Scene {
    draws: usize,
    points: usize,
}

const MODEL: Scene = Scene { draws: 2, points: 4000 };
const GAME: Scene = Scene { draws: 300, points: 4 };
const LIGHT: Scene = Scene { draws: 1, points: 10 };
const STATE_BYTES: usize = 8;

impl Scene {
    fn state(frame: u32, draw: usize) -> Vec<u8> {
        [frame.to_le_bytes(), (draw as u32).to_le_bytes()].concat()
    }

    fn points(self, frame: u32, draw: usize) -> impl Iterator<Item = Vertex> {
        (0..self.points).map(move |n| Vertex::at([frame as f32, draw as f32, n as f32]))
    }

    fn paint(self, painter: &mut Painter, frame: u32) {
        for draw in 0..self.draws {
            painter.state(&Self::state(frame, draw));
            painter.draw(Mode::Points, Attributes::NONE, &Vec::from_iter(self.points(frame, draw)));
        }
    }

    /// Sends the next frame if there is room for it.
    fn animate(self, painter: &mut Painter, frames: &mut u32) {
        if painter.is_ready().unwrap() {
            self.paint(painter, *frames);
            painter.submit().unwrap();
            *frames += 1;
        }
    }

    /// Asserts that the layer has all the frame's state, and only its points, each in its place.
    /// Returns whether it has them all.
    fn check(self, layer: &Layer, frame: u32) -> bool {
        let state: Vec<_> = (0..self.draws).flat_map(|draw| Self::state(frame, draw)).collect();
        assert_eq!(layer.state, state);
        let mut all = (0..self.draws).flat_map(|draw| {
            self.points(frame, draw).map(move |point| ((draw + 1) * STATE_BYTES, point))
        });
        assert!(layer.vertices.iter().all(|drawn| all.any(|point| point == *drawn)));
        layer.vertices.len() == self.draws * self.points
    }
}

fn frame_of(layer: &Layer) -> u32 {
    u32::from_le_bytes(*layer.state.first_chunk().unwrap())
}

/// Animates, checking every frame and the bound on frames in flight. Returns the stats, and the
/// frames of the last second, by when the rate controller has found that the loss is random.
fn animate(scene: Scene, link: LinkConfig, delivery: Delivery) -> (ProgramStats, usize) {
    let mut stage = Stage::new(1);
    let (mut painter, _wire) = stage.painter(link, delivery);
    let mut sent = 0;
    let [settled, all] = [2500, 1000].map(|millis| {
        stage.run(millis, |record| {
            scene.animate(&mut painter, &mut sent);
            assert!(sent as usize <= record.pictures.len() + 2, "the picture lags");
        });
        stage.record.pictures.len()
    });
    let fresh = stage.record.pictures.iter().map(|layers| &layers[0]).filter(|it| !it.is_replay);
    let mut points = 0;
    for (layer, frame) in fresh.zip(0..) {
        scene.check(layer, frame);
        points += layer.vertices.len() as u64;
    }
    let (_, stats) = stage.picture.stats().next().unwrap();
    assert_eq!(stats.primitives_drawn, points);
    assert_eq!(stats.primitives_sent, stats.frames * (scene.draws * scene.points) as u64);
    (stats, all - settled)
}

#[test]
fn loss_leaves_holes_and_spares_the_state_and_the_frame_rate() {
    for scene in [MODEL, GAME] {
        let (whole, clean_rate) = animate(scene, clean(), Delivery::Lossy);
        let (holed, rate) = animate(scene, wireless(), Delivery::Lossy);
        assert_eq!(whole.share_drawn(), 1.0);
        assert!((0.85..0.95).contains(&holed.share_drawn()), "{holed:?}");
        assert!(rate >= 25 && rate * 10 >= clean_rate * 7, "{rate} frames against {clean_rate}");
    }
}

#[test]
fn reliable_delivery_leaves_no_hole() {
    let (stats, _) = animate(MODEL, wireless(), Delivery::Reliable);
    assert!(stats.frames >= 15 && stats.share_drawn() == 1.0, "{stats:?}");
}

#[test]
fn a_link_that_reorders_duplicates_and_bursts_draws_nothing_false() {
    let millis = Duration::from_millis;
    let link = wireless().burst(millis(5)).jitter(millis(4)).reorder(true).duplicate(0.05);
    let (stats, _) = animate(GAME, link, Delivery::Lossy);
    assert!(stats.frames >= 15, "{stats:?}");
}

#[test]
fn holes_are_repaired_when_the_same_frame_comes_again() {
    let mut stage = Stage::new(1);
    let (mut painter, wire) = stage.painter(wireless(), Delivery::Lossy);
    stage.run(1000, |_| MODEL.animate(&mut painter, &mut 7));
    let pictures = &stage.record.pictures;
    assert!(!MODEL.check(&pictures[0][0], 7));
    assert!(pictures.len() > 30 && pictures[20..].iter().all(|layers| MODEL.check(&layers[0], 7)));
    assert!(wire.counters()[0].sent_bytes < 100_000, "a still scene is sent once");
}

#[test]
fn holes_are_repaired_when_the_program_stops_swapping() {
    let mut stage = Stage::new(1);
    let (mut painter, _wire) = stage.painter(wireless(), Delivery::Lossy);
    MODEL.animate(&mut painter, &mut 0);
    stage.run(2000, |_| assert!(painter.is_ready().unwrap()));
    let [holed, repaired] = &stage.record.pictures[..] else { panic!("two pictures") };
    assert!(!MODEL.check(&holed[0], 0) && !holed[0].is_replay);
    assert!(MODEL.check(&repaired[0], 0) && repaired[0].is_replay);

    painter.close(Duration::from_secs(5)).unwrap();
    stage.run(100, |_| {});
    assert_eq!(stage.failures(), [None]);
}

#[test]
fn a_large_texture_arrives_whole() {
    let mut stage = Stage::new(1);
    let (mut painter, _wire) = stage.painter(wireless(), Delivery::Lossy);
    let texture: Vec<_> = (0..300_000u32).map(|n| (n.wrapping_mul(n) >> 11) as u8).collect();
    painter.state(&texture);
    painter.submit().unwrap();
    stage.run(2000, |_| {});
    assert!(stage.record.pictures[0][0].state == texture);
}

#[test]
fn the_swap_is_a_barrier() {
    let mut stage = Stage::new(2);
    let (mut near, _wire) = stage.painter(clean(), Delivery::Lossy);
    let (mut near_frames, mut far_frames) = (0, 0);
    stage.run(500, |_| LIGHT.animate(&mut near, &mut near_frames));
    assert!(stage.record.pictures.is_empty());

    let (mut far, _wire) = stage.painter(wireless(), Delivery::Lossy);
    stage.run(1000, |_| {
        LIGHT.animate(&mut near, &mut near_frames);
        MODEL.animate(&mut far, &mut far_frames);
    });
    assert!(stage.record.pictures.len() > 10);
    for (layers, frame) in stage.record.pictures.iter().zip(0..) {
        let shown = Vec::from_iter(layers.iter().map(|layer| (layer.program, frame_of(layer))));
        assert_eq!(shown, [(1, frame), (2, frame)]);
    }
}

#[test]
fn a_stalled_or_dead_program_does_not_hang_the_rest() {
    let mut stage = Stage::new(2);
    let (mut steady, _wire) = stage.painter(clean(), Delivery::Lossy);
    let (mut shaky, wire) = stage.painter(clean(), Delivery::Lossy);
    let (mut steady_frames, mut shaky_frames) = (0, 0);
    let mut phase = |stage: &mut Stage, millis, is_shaky_drawing: bool| {
        let before = stage.record.pictures.len();
        stage.run(millis, |_| {
            LIGHT.animate(&mut steady, &mut steady_frames);
            if is_shaky_drawing {
                LIGHT.animate(&mut shaky, &mut shaky_frames);
            }
        });
        assert!(stage.record.pictures.len() > before + 30);
        let last = stage.record.pictures.last().unwrap();
        Vec::from_iter(last.iter().map(|layer| layer.is_replay))
    };
    assert_eq!(phase(&mut stage, 1000, true), [false, false]);
    assert_eq!(phase(&mut stage, 1000, false), [false, true], "its last frame stays");
    assert_eq!(phase(&mut stage, 1000, true), [false, false], "it is waited for again");
    wire.reconfigure(clean().loss(1.0));
    assert_eq!(phase(&mut stage, 1000, true), [false, true]);

    stage.simulation.run_for(Duration::from_secs(60));
    assert_eq!(phase(&mut stage, 1000, false), [false]);
    assert!(matches!(stage.failures()[..], [Some(why)] if why.contains("silent")));
    assert_eq!(stage.record.forgotten, [2]);
}

#[test]
fn a_program_that_leaves_is_taken_out_of_a_still_picture() {
    let mut stage = Stage::new(2);
    let [mut stays, mut leaves] = [(); 2].map(|()| stage.painter(clean(), Delivery::Lossy).0);
    LIGHT.animate(&mut stays, &mut 0);
    LIGHT.animate(&mut leaves, &mut 0);
    stage.run(200, |_| {});
    drop(leaves);
    stage.run(200, |_| {});
    assert_eq!(Vec::from_iter(stage.record.pictures.iter().map(Vec::len)), [2, 1]);
}

#[test]
fn a_refused_program_is_told_why_and_the_others_go_on() {
    let mut stage = Stage::new(1);
    let (mut good, _wire) = stage.painter(clean(), Delivery::Lossy);
    let (mut bad, _wire) = stage.painter(clean(), Delivery::Lossy);
    bad.state(FORBIDDEN);
    bad.submit().unwrap();
    bad.submit().unwrap();
    let damaged: [&[u8]; 5] = [b"", b"\x09", b"\x04", b"\x01\x10\xff", b"\x03\xff\xff\xff\x7f\x00"];
    let _channels = damaged.map(|order| {
        let (mut channel, _wire) = stage.channel(clean());
        channel.send(order).unwrap();
        channel
    });
    let mut frames = 0;
    stage.run(1000, |_| LIGHT.animate(&mut good, &mut frames));
    assert!(frames > 30);
    let failures = stage.failures();
    assert_eq!(failures.iter().flatten().filter(|why| why.contains("damaged")).count(), 5);
    let error = bad.swap().unwrap_err();
    assert!(error.to_string().contains("that call is forbidden"), "{error}");
}

#[test]
fn finishing_times_out_if_nothing_is_shown() {
    let mut stage = Stage::new(1);
    let (mut painter, _wire) = stage.painter(clean(), Delivery::Lossy);
    painter.swap().unwrap();
    assert!(matches!(painter.close(Duration::from_secs(1)), Err(PaintError::TimedOut)));
}

#[test]
fn a_painter_with_its_thread_swaps_and_finishes() {
    const PATIENCE: Duration = Duration::from_secs(60);
    let listener = Listener::builder(format!("gl-test-{}", std::process::id())).bind().unwrap();
    let channel = Channel::connect(listener.ticket()).unwrap();
    let program = thread::spawn(move || {
        let mut painter = Painter::new(channel, Delivery::Lossy)?;
        for frame in 0..20 {
            GAME.paint(&mut painter, frame);
            painter.swap()?;
        }
        painter.close(PATIENCE)
    });
    let (mut picture, mut record) = (Picture::new(listener), Record::default());
    let failure = loop {
        if let Activity::Left { failure, .. } =
            picture.show(&mut record, PATIENCE).unwrap().unwrap()
        {
            break failure;
        }
    };
    program.join().unwrap().unwrap();
    assert_eq!((failure, record.pictures.len()), (None, 20));
    assert!(record.pictures.iter().zip(0..).all(|(layers, frame)| GAME.check(&layers[0], frame)));
}
