//! A real game's triangles, over a lossy link. Its blending hides from pixels which are false.

use std::io;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use freshwire_gl::{Attributes, Canvas, Capture, Captured, Delivery, Mode, Unit, Vertex};

use crate::stage::{Stage, clean, wireless};

const MENU_FRAMES: usize = 15;
const FRAMES: usize = 60;

/// A frame's state bytes, and its draws, each with the number of those bytes before it.
#[derive(Default)]
struct Frame {
    state: Vec<u8>,
    draws: Vec<(usize, Unit)>,
}

impl Frame {
    fn primitives(&self) -> impl Iterator<Item = (usize, Attributes, Vec<Vertex>)> {
        self.draws.iter().flat_map(|(place, Unit { mode, attributes, vertices, .. })| {
            (0..mode.primitives(vertices.len())).map(move |n| {
                let corners = match mode {
                    Mode::Points => vec![n],
                    Mode::Lines => vec![2 * n, 2 * n + 1],
                    Mode::LineStrip | Mode::LineLoop => vec![n, (n + 1) % vertices.len()],
                    Mode::Triangles => Vec::from_iter(3 * n..3 * n + 3),
                    Mode::TriangleStrip => vec![n + n % 2, n + 1 - n % 2, n + 2],
                    Mode::TriangleFan | Mode::Polygon => vec![0, n + 1, n + 2],
                    Mode::Quads => Vec::from_iter(4 * n..4 * n + 4),
                    Mode::QuadStrip => Vec::from_iter(2 * n..2 * n + 4),
                };
                (*place, *attributes, corners.into_iter().map(|at| vertices[at]).collect())
            })
        })
    }
}

#[derive(Default)]
struct Film(Vec<Frame>);

impl Canvas for Film {
    fn begin(&mut self, _: u64, is_replay: bool) -> Result<(), String> {
        self.0.truncate(self.0.len() - usize::from(is_replay));
        self.0.push(Frame::default());
        Ok(())
    }

    fn state(&mut self, _: u64, bytes: &[u8]) -> Result<(), String> {
        self.0.last_mut().unwrap().state.extend(bytes);
        Ok(())
    }

    fn draw(&mut self, _: u64, unit: &Unit) -> Result<(), String> {
        let frame = self.0.last_mut().unwrap();
        frame.draws.push((frame.state.len(), unit.clone()));
        Ok(())
    }

    fn present(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn forget(&mut self, _: u64) {}
}

impl Film {
    fn await_frame(&mut self, stage: &mut Stage) {
        let frames = self.0.len();
        while self.0.len() == frames {
            assert!(stage.picture.show(self, Duration::from_secs(60)).unwrap().is_some());
        }
    }
}

struct Game(Child);

impl Drop for Game {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn play() -> Film {
    let (mut stage, mut film) = (Stage::new(1), Film::default());
    let (mut painter, _wire) = stage.painter(clean(), Delivery::Reliable);
    let mut capture = Capture::new().unwrap();
    let mut command = Command::new("/usr/games/chromium-bsu");
    command.args(["--window", "--vidmode", "0", "--noaudio"]).stdout(Stdio::null());
    command.env("HOME", env!("CARGO_TARGET_TMPDIR"));
    let _game = Game(capture.preload(&mut command).spawn().unwrap());
    let start = Instant::now();
    while film.0.len() < FRAMES {
        assert!(start.elapsed() < Duration::from_secs(120), "the game draws nothing");
        if capture.next(&mut painter, Duration::from_secs(1)).unwrap() == Captured::Frame {
            painter.submit().unwrap();
            film.await_frame(&mut stage);
            if film.0.len() == MENU_FRAMES {
                let press =
                    "search --onlyvisible --class chromium-bsu windowfocus key --window 0 Return";
                assert!(Command::new("xdotool").args(press.split(' ')).status().unwrap().success());
            }
        }
    }
    film
}

#[test]
#[ignore = "needs an X display, chromium-bsu and xdotool: scripts/test gl"]
fn the_game_loses_primitives_and_gains_none() {
    let sent = play();
    let (mut stage, mut seen) = (Stage::new(1), Film::default());
    let (mut painter, _wire) = stage.painter(wireless(), Delivery::Lossy);
    let mut lost = 0;
    for frame in &sent.0 {
        let mut written = 0;
        for (place, unit) in &frame.draws {
            painter.state(&frame.state[std::mem::replace(&mut written, *place)..*place]);
            painter.draw(unit.mode, unit.attributes, &unit.vertices);
        }
        painter.state(&frame.state[written..]);
        painter.submit().unwrap();
        seen.await_frame(&mut stage);

        let arrived = seen.0.last().unwrap();
        assert!(arrived.state == frame.state);
        let mut originals = frame.primitives();
        assert!(arrived.primitives().all(|drawn| originals.any(|original| original == drawn)));
        lost += frame.primitives().count() - arrived.primitives().count();
    }
    assert!(lost > 0);
}
