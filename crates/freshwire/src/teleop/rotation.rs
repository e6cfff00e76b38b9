//! The little quaternion algebra that poses need.
//!
//! A quaternion is `[x, y, z, w]`. A turn is an axis in the world's frame, as long as its angle.

use super::signal::length;

/// The shorter turn that leads from one orientation to the other.
pub(super) fn turn_between(from: [f32; 4], to: [f32; 4]) -> [f32; 3] {
    let [x, y, z, w] = from;
    let [x, y, z, w] = product(to, [-x, -y, -z, w]);
    let sine = length([x, y, z]) as f32;
    if sine == 0.0 {
        return [0.0; 3];
    }
    // A quaternion and its negative are the same orientation.
    let angle = 2.0 * sine.atan2(w.abs()).copysign(w);
    [x, y, z].map(|axis| axis / sine * angle)
}

/// The orientation after `times` this turn.
pub(super) fn turned(orientation: [f32; 4], turn: [f32; 3], times: f32) -> [f32; 4] {
    let angle = length(turn);
    if angle == 0.0 || times == 0.0 {
        return orientation;
    }
    let (sine, cosine) = (angle * f64::from(times) / 2.0).sin_cos();
    let [x, y, z] = turn.map(|axis| (f64::from(axis) / angle * sine) as f32);
    let result = product([x, y, z, cosine as f32], orientation);
    let norm = length(result) as f32;
    result.map(|part| part / norm)
}

fn product([ax, ay, az, aw]: [f32; 4], [bx, by, bz, bw]: [f32; 4]) -> [f32; 4] {
    [
        aw * bx + ax * bw + ay * bz - az * by,
        aw * by - ax * bz + ay * bw + az * bx,
        aw * bz + ax * by - ay * bx + az * bw,
        aw * bw - ax * bx - ay * by - az * bz,
    ]
}
