//! Parallel rings: several programs each draw their share of one picture, and swap together.
//!
//! ```sh
//! freshwire gl serve --name rings --programs 3 &
//! for rank in 0 1 2; do cargo run --release --example rings -- rings $rank 3 & done
//! ```
//!
//! The programs never talk to each other. They stay in step because the swap is a barrier, so each
//! can take the time from its own count of frames.

use std::env;
use std::error::Error;
use std::f32::consts::TAU;
use std::process::ExitCode;

use freshwire::{Channel, Path};
use freshwire_gl::enums::*;
use freshwire_gl::{Attributes, Delivery, GlCall, Mode, Painter, SERVICE_TYPE, Vertex};

const USAGE: &str = "usage: rings NAME-OR-TICKET RANK COUNT [--reliable] [--network]";
const RINGS: usize = 6;
const STEPS_ROUND: usize = 24;
const STEPS_ACROSS: usize = 6;

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    eprintln!("rings: {error}");
    ExitCode::FAILURE
}

fn run() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [target, rank, count, flags @ ..] = &arguments[..] else { return Err(USAGE.into()) };
    let ranks = rank.parse::<usize>().ok().zip(count.parse().ok());
    let (rank, count) = ranks.filter(|(rank, count)| rank < count).ok_or(USAGE)?;
    let (mut delivery, mut path) = (Delivery::Lossy, None);
    for flag in flags {
        match flag.as_str() {
            "--reliable" => delivery = Delivery::Reliable,
            "--network" => path = Some(Path::Network),
            _ => return Err(USAGE.into()),
        }
    }
    let channel = Channel::builder(target).service_type(SERVICE_TYPE).path(path).connect()?;
    let mut painter = Painter::new(channel, delivery)?;

    painter.call(GlCall::Resize(400, 400));
    painter.call(GlCall::MatrixMode(PROJECTION));
    painter.call(GlCall::Frustum(-0.6, 0.6, -0.6, 0.6, 2.0, 6.0));
    painter.call(GlCall::MatrixMode(MODELVIEW));
    for capability in [DEPTH_TEST, LIGHTING, LIGHT0, COLOR_MATERIAL] {
        painter.call(GlCall::Enable(capability));
    }
    let rings: Vec<_> = (rank..RINGS).step_by(count).map(|ring| (ring, strips(ring))).collect();
    for degrees in (0..360).cycle() {
        // Every program may clear: only the first in the picture does.
        painter.call(GlCall::Clear(COLOR_BUFFER_BIT | DEPTH_BUFFER_BIT));
        for (ring, strips) in &rings {
            let turn = *ring as f32 / RINGS as f32 * TAU;
            let [red, green, blue] =
                [0.0, 1.0, 2.0].map(|n| 0.6 + 0.4 * (turn + n * TAU / 3.0).cos());
            painter.call(GlCall::LoadIdentity());
            painter.call(GlCall::Translatef(0.0, 0.0, -4.0));
            painter.call(GlCall::Rotatef(
                (degrees * (ring % 3 + 1)) as f32,
                turn.cos(),
                turn.sin(),
                0.0,
            ));
            painter.call(GlCall::Color4f(red, green, blue, 1.0));
            for strip in strips {
                painter.draw(
                    Mode::QuadStrip,
                    Attributes { normal: true, ..Attributes::NONE },
                    strip,
                );
            }
        }
        painter.swap()?;
    }
    Ok(())
}

/// A torus, as quad strips that run round it.
fn strips(ring: usize) -> Vec<Vec<Vertex>> {
    let (radius, thickness) = (1.0 - 0.14 * ring as f32, 0.06);
    let vertex = |round: usize, across: usize| {
        let (y, x) = ((round % STEPS_ROUND) as f32 / STEPS_ROUND as f32 * TAU).sin_cos();
        let (z, out) = ((across % STEPS_ACROSS) as f32 / STEPS_ACROSS as f32 * TAU).sin_cos();
        let distance = radius + thickness * out;
        Vertex {
            normal: [x * out, y * out, z],
            ..Vertex::at([x * distance, y * distance, z * thickness])
        }
    };
    let strip = |across| {
        (0..=STEPS_ROUND)
            .flat_map(|round| [vertex(round, across + 1), vertex(round, across)])
            .collect()
    };
    (0..STEPS_ACROSS).map(strip).collect()
}
