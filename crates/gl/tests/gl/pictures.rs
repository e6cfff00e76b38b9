//! The three pictures of `docs/opengl.md`: whole, garbage, and clean holes. To save them:
//!
//! ```sh
//! FRESHWIRE_PICTURES=$PWD/docs xvfb-run cargo test -p freshwire-gl --test gl -- --ignored pictures
//! ```

use std::f32::consts::TAU;
use std::fs::File;
use std::path::Path;
use std::time::Duration;

use freshwire::sim::LinkConfig;
use freshwire_gl::enums::*;
use freshwire_gl::{Activity, Attributes, Delivery, GlCall, Mode, Pixels, Screen, Vertex};

use crate::stage::{Stage, clean, wireless};

const SIDE: u32 = 280;
const BACKGROUND: [u8; 3] = [255; 3];

/// A trefoil knot, as triangles.
fn knot() -> Vec<Vertex> {
    const ALONG: usize = 360;
    const ROUND: usize = 24;
    let vertex = |along: usize, round: usize| {
        let turn = (along % ALONG) as f32 / ALONG as f32 * TAU;
        let ((y, x), (z, swell)) = ((2.0 * turn).sin_cos(), (3.0 * turn).sin_cos());
        let (up, out) = ((round % ROUND) as f32 / ROUND as f32 * TAU).sin_cos();
        let radius = 2.0 + swell + 0.45 * out;
        let position = [x * radius, y * radius, z + 0.45 * up].map(|value| value / 3.6);
        Vertex { normal: [x * out, y * out, up], ..Vertex::at(position) }
    };
    let corners = [(0, 0), (1, 0), (1, 1), (0, 0), (1, 1), (0, 1)];
    // In bands of six rows, so that a unit is a patch and not a thin ring.
    let cells = (0..ALONG * ROUND).map(|n| (n / (6 * ROUND) * 6 + n % 6, n / 6 % ROUND));
    cells.flat_map(|(along, round)| corners.map(|(a, r)| vertex(along + a, round + r))).collect()
}

/// What is left of the vertices if they are one stream of bytes, and every tenth packet is lost.
fn cut_anywhere(vertices: &[Vertex]) -> Vec<Vertex> {
    let values =
        vertices.iter().flat_map(|vertex| vertex.position[..3].iter().chain(&vertex.normal));
    let bytes: Vec<_> = values.flat_map(|value| value.to_le_bytes()).collect();
    let arrived = bytes.chunks(1400).enumerate().filter(|(packet, _)| packet % 10 != 9);
    let bytes: Vec<_> = arrived.flat_map(|(_, packet)| packet).copied().collect();
    let values: Vec<_> = bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
    let vertex = |&[x, y, z, nx, ny, nz]: &[f32; 6]| Vertex {
        normal: [nx, ny, nz],
        ..Vertex::at([x, y, z])
    };
    values.as_chunks().0.iter().map(vertex).collect()
}

/// The first picture that is shown of these triangles, before any repair.
fn show(screen: &mut Screen, triangles: &[Vertex], link: LinkConfig) -> Pixels {
    let mut stage = Stage::new(1);
    let (mut painter, _wire) = stage.painter(link, Delivery::Lossy);
    for call in [
        GlCall::Resize(SIDE, SIDE),
        GlCall::ClearColor(1.0, 1.0, 1.0, 1.0),
        GlCall::Clear(COLOR_BUFFER_BIT | DEPTH_BUFFER_BIT),
        GlCall::MatrixMode(PROJECTION),
        GlCall::Ortho(-1.0, 1.0, -1.0, 1.0, -2.0, 2.0),
        GlCall::Color4f(0.2, 0.5, 0.75, 1.0),
    ] {
        painter.call(call);
    }
    [DEPTH_TEST, LIGHTING, LIGHT0, COLOR_MATERIAL]
        .map(GlCall::Enable)
        .into_iter()
        .for_each(|call| painter.call(call));
    painter.draw(Mode::Triangles, Attributes { normal: true, ..Attributes::NONE }, triangles);
    painter.submit().unwrap();
    loop {
        match stage.picture.show(screen, Duration::from_secs(60)).unwrap() {
            Some(Activity::Joined { .. }) => {}
            Some(Activity::Shown { .. }) => break,
            other => panic!("{other:?}"),
        }
    }
    freshwire_gl::Canvas::forget(screen, 1);
    screen.pixels()
}

fn save(path: &Path, pixels: &Pixels) {
    let mut encoder = png::Encoder::new(File::create(path).unwrap(), pixels.width, pixels.height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::High);
    encoder.write_header().unwrap().write_image_data(&pixels.rgb).unwrap();
}

#[test]
#[ignore = "needs an X display"]
fn lost_units_leave_holes_where_lost_bytes_leave_garbage() {
    let (mut screen, knot) = (Screen::off_screen().unwrap(), knot());
    let whole = show(&mut screen, &knot, clean());
    let garbage = show(&mut screen, &cut_anywhere(&knot), clean());
    let holes = show(&mut screen, &knot, wireless());
    if let Some(folder) = std::env::var_os("FRESHWIRE_PICTURES") {
        for (name, pixels) in [("whole", &whole), ("garbage", &garbage), ("holes", &holes)] {
            save(&Path::new(&folder).join(format!("opengl-{name}.png")), pixels);
        }
    }

    let count = |other: &Pixels, is_counted: fn([u8; 3], [u8; 3]) -> bool| {
        let pairs = whole.rgb.as_chunks().0.iter().zip(other.rgb.as_chunks().0);
        pairs.filter(|&(&whole, &other)| is_counted(whole, other)).count()
    };
    let is_outside = |whole, other| whole == BACKGROUND && other != BACKGROUND;
    let covered = count(&whole, |whole, _| whole != BACKGROUND);
    assert!(count(&garbage, is_outside) > covered / 4);
    assert_eq!(count(&holes, is_outside), 0);
    let changed = count(&holes, |whole, other| whole != other);
    assert!((covered / 50..covered / 5).contains(&changed), "{changed} of {covered}");
}
