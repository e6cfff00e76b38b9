//! The model: a trefoil knot with about as many triangles as the Stanford bunny.

use std::f64::consts::TAU;

const STEPS_ALONG: usize = 720;
const STEPS_ROUND: usize = 48;

pub(crate) fn obj() -> String {
    let cells =
        || (0..STEPS_ALONG).flat_map(|along| (0..STEPS_ROUND).map(move |round| (along, round)));
    let vertices = cells().map(|(along, round)| {
        let turn = along as f64 / STEPS_ALONG as f64 * TAU;
        let (up, out) = (round as f64 / STEPS_ROUND as f64 * TAU).sin_cos();
        let radius = 2.0 + (3.0 * turn).cos() + 0.45 * out;
        let (y, x) = (2.0 * turn).sin_cos();
        format!("v {:.6} {:.6} {:.6}\n", x * radius, y * radius, (3.0 * turn).sin() + 0.45 * up)
    });
    let faces = cells().map(|(along, round)| {
        let [a, b, c, d] = [(0, 0), (1, 0), (1, 1), (0, 1)].map(|(ahead, aside)| {
            (along + ahead) % STEPS_ALONG * STEPS_ROUND + (round + aside) % STEPS_ROUND + 1
        });
        format!("f {a} {b} {c} {d}\n")
    });
    vertices.chain(faces).collect()
}
