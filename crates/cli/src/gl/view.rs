//! `freshwire gl view`: a turning model.

use std::path::PathBuf;
use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use freshwire_gl::enums::*;
use freshwire_gl::{Attributes, GlCall, Mode, Painter};

use super::model::Model;
use super::{PaintFlags, obj};
use crate::signals::Stop;
use crate::text_file;

/// No screen needs more, and a small model on a fast link would otherwise take a whole core.
const SHORTEST_FRAME: Duration = Duration::from_micros(1_000_000 / 240);
const TIME_TO_FINISH: Duration = Duration::from_secs(120);
const DISTANCE: f64 = 4.0;

/// Show a turning model, sending every vertex in every frame
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  freshwire gl view bunny.obj @gl.ticket
  freshwire gl view bunny.obj @gl.ticket --frames 1       one picture, with its holes repaired")]
pub(super) struct Args {
    /// A Wavefront OBJ file of polygons, lines or points
    model: PathBuf,

    #[command(flatten)]
    paint: PaintFlags,

    /// The picture's size in pixels
    #[arg(long, value_name = "WIDTHxHEIGHT", default_value = "640x480", value_parser = size)]
    size: (u32, u32),

    /// How fast it turns; 0 holds it still
    #[arg(long, value_name = "DEGREES", default_value_t = 30, allow_negative_numbers = true)]
    degrees_per_second: i32,

    /// End after this many frames [default: at Ctrl-C]
    #[arg(long, value_name = "COUNT")]
    frames: Option<u64>,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let name = args.model.display();
    let text = text_file::read(&args.model).with_context(|| format!("cannot read {name}"))?;
    let model = Model::new(obj::parse(&text).with_context(|| name.to_string())?);
    let counts = [model.triangles.len() / 3, model.lines.len() / 2, model.points.len()];
    status!("{name}: {} triangles, {} lines, {} points", counts[0], counts[1], counts[2]);

    let mut painter = args.paint.connect()?;
    let stop = Stop::on_signal()?;
    set_scene(&mut painter, args.size);
    let start = Instant::now();
    for frame in 0..args.frames.unwrap_or(u64::MAX) {
        if stop.is_asked() {
            break;
        }
        let begun = start.elapsed();
        let seconds = if frame == 0 { 0.0 } else { begun.as_secs_f64() };
        draw(
            &mut painter,
            &model,
            (seconds * f64::from(args.degrees_per_second)).rem_euclid(360.0) as f32,
        );
        painter.swap()?;
        thread::sleep((begun + SHORTEST_FRAME).saturating_sub(start.elapsed()));
    }
    painter.close(TIME_TO_FINISH)?;
    Ok(ExitCode::SUCCESS)
}

fn set_scene(painter: &mut Painter, (width, height): (u32, u32)) {
    let (near, far) = (DISTANCE - 1.1, DISTANCE + 1.1);
    let per_pixel = 1.05 * near / DISTANCE / f64::from(width.min(height));
    let (right, top) = (per_pixel * f64::from(width), per_pixel * f64::from(height));
    for call in [
        GlCall::Resize(width, height),
        GlCall::ClearColor(0.08, 0.09, 0.12, 1.0),
        GlCall::MatrixMode(PROJECTION),
        GlCall::Frustum(-right, right, -top, top, near, far),
        GlCall::MatrixMode(MODELVIEW),
        GlCall::Lightfv(LIGHT0, POSITION, [-0.4, 0.6, 1.0, 0.0].into()),
        // Exporters do not agree on which side is the front.
        GlCall::LightModelfv(LIGHT_MODEL_TWO_SIDE, [1.0].into()),
        GlCall::Enable(LIGHT0),
        GlCall::Enable(COLOR_MATERIAL),
        GlCall::Enable(DEPTH_TEST),
        GlCall::PointSize(2.0),
    ] {
        painter.call(call);
    }
}

fn draw(painter: &mut Painter, model: &Model, degrees: f32) {
    painter.call(GlCall::Clear(COLOR_BUFFER_BIT | DEPTH_BUFFER_BIT));
    painter.call(GlCall::LoadIdentity());
    painter.call(GlCall::Translatef(0.0, 0.0, -DISTANCE as f32));
    painter.call(GlCall::Rotatef(15.0, 1.0, 0.0, 0.0));
    painter.call(GlCall::Rotatef(degrees, 0.0, 1.0, 0.0));
    painter.call(GlCall::Enable(LIGHTING));
    painter.draw(
        Mode::Triangles,
        Attributes { tex_coord: false, ..Attributes::ALL },
        &model.triangles,
    );
    painter.call(GlCall::Disable(LIGHTING));
    let unlit = Attributes { color: true, ..Attributes::NONE };
    painter.draw(Mode::Lines, unlit, &model.lines);
    painter.draw(Mode::Points, unlit, &model.points);
}

fn size(text: &str) -> Result<(u32, u32)> {
    let sides = text.split_once('x').and_then(|(w, h)| w.parse().ok().zip(h.parse().ok()));
    let (width, height) = sides.context("write it as 640x480")?;
    ensure!(width > 0 && height > 0, "a picture has at least one pixel each way");
    Ok((width, height))
}
