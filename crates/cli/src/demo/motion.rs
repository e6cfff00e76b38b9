//! Where each object is at each moment. Sender and reader both know, so errors can be measured.

use std::f64::consts::TAU;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::pose_file;
use crate::text_file;

const MOST_BROKEN_LINES_SHOWN: usize = 20;
/// The built-in walk, a figure of eight.
const LAP_SECONDS: f64 = 6.0;
const LAP_METRES: [f64; 2] = [2.0, 0.5];
const POSES_A_LAP: u32 = 240;
/// Each object follows the same path, so much later than the one before.
const SECONDS_BETWEEN_OBJECTS: f64 = 0.13;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Pose {
    pub(super) position: [f64; 3],
    /// A unit quaternion: x, y, z, w.
    orientation: [f64; 4],
}

impl Pose {
    pub(super) fn new(position: [f64; 3], quaternion: [f64; 4]) -> Option<Self> {
        let length = quaternion.iter().map(|part| part * part).sum::<f64>().sqrt();
        length.is_normal().then(|| Self { position, orientation: quaternion.map(|q| q / length) })
    }

    /// The 4 x 4 transform, column by column.
    pub(super) fn matrix(&self) -> [f32; 16] {
        let ([x, y, z, w], [px, py, pz]) = (self.orientation, self.position);
        let columns = [
            [1.0 - 2.0 * (y * y + z * z), 2.0 * (x * y + z * w), 2.0 * (x * z - y * w), 0.0],
            [2.0 * (x * y - z * w), 1.0 - 2.0 * (x * x + z * z), 2.0 * (y * z + x * w), 0.0],
            [2.0 * (x * z + y * w), 2.0 * (y * z - x * w), 1.0 - 2.0 * (x * x + y * y), 0.0],
            [px, py, pz, 1.0],
        ];
        std::array::from_fn(|index| columns.as_flattened()[index] as f32)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Motion {
    /// At least two, from time zero on.
    poses: Vec<(f64, Pose)>,
}

impl Motion {
    pub(super) fn figure_of_eight() -> Self {
        let pose = |step: u32| {
            let lap = f64::from(step) / f64::from(POSES_A_LAP);
            let (angle, [length, width]) = (lap * TAU, LAP_METRES);
            let position = [-length * angle.cos(), width * (2.0 * angle).sin(), 0.0];
            let (sine, cosine) = (angle / 2.0).sin_cos();
            (lap * LAP_SECONDS, Pose { position, orientation: [0.0, 0.0, sine, cosine] })
        };
        Self { poses: (0..=POSES_A_LAP).map(pose).collect() }
    }

    /// Reads a pose file, reports its broken lines, and says in a sentence what it holds.
    pub(super) fn read(path: &Path) -> Result<(Self, String)> {
        let name = path.display();
        let text = text_file::read(path).with_context(|| format!("cannot read {name}"))?;
        let pose_file::Recording { poses, broken } = pose_file::parse(&text);
        for (line, problem) in broken.iter().take(MOST_BROKEN_LINES_SHOWN) {
            status!("{name}: skipped line {line}: {problem}");
        }
        if broken.len() > MOST_BROKEN_LINES_SHOWN {
            status!("{name}: skipped {} more lines", broken.len() - MOST_BROKEN_LINES_SHOWN);
        }
        ensure!(
            poses.len() >= 2 && poses.len() > broken.len(),
            "{name} does not look like a pose file (good lines: {}, broken: {}); give it two or \
             more rows of `time x y z qx qy qz qw` in order of time, or a CSV header with those names",
            poses.len(),
            broken.len(),
        );
        let motion = Self { poses };
        let (count, seconds) = (motion.poses.len(), motion.seconds());
        let skipped = match broken.len() {
            0 => String::new(),
            lines => format!(" (broken lines skipped: {lines})"),
        };
        Ok((motion, format!("{count} poses over {seconds:.1} s from {name}{skipped}")))
    }

    /// Only what `objects` objects reach within `seconds`, so that long recordings cost nothing.
    pub(super) fn excerpt(&self, objects: u32, seconds: f64) -> Self {
        let end = seconds + f64::from(objects) * SECONDS_BETWEEN_OBJECTS;
        let needed = self.poses.partition_point(|pose| pose.0 <= end) + 1;
        Self { poses: self.poses.iter().take(needed).copied().collect() }
    }

    /// Past its end the path is walked backwards, so that nothing ever jumps.
    pub(super) fn pose(&self, object: u32, seconds: f64) -> Pose {
        let end = self.seconds();
        let unfolded = (seconds + f64::from(object) * SECONDS_BETWEEN_OBJECTS) % (2.0 * end);
        let time = end - (unfolded - end).abs();
        let next = self.poses.partition_point(|pose| pose.0 < time).clamp(1, self.poses.len() - 1);
        let ((start, from), (stop, to)) = (self.poses[next - 1], self.poses[next]);
        let share = (time - start) / (stop - start);
        let between = |axis: usize| from.position[axis] * (1.0 - share) + to.position[axis] * share;
        Pose { position: std::array::from_fn(between), ..from }
    }

    /// The axis along which the first `seconds` of the path reach furthest, and its two ends.
    pub(super) fn longest_axis(&self, seconds: f64) -> (usize, f64, f64) {
        let poses = self.excerpt(0, seconds).poses;
        let span = |axis: usize| {
            let places = || poses.iter().map(|(_, pose)| pose.position[axis]);
            (axis, places().fold(f64::MAX, f64::min), places().fold(f64::MIN, f64::max))
        };
        let longer = |a: (usize, f64, f64), b: (usize, f64, f64)| match b.2 - b.1 > a.2 - a.1 {
            true => b,
            false => a,
        };
        longer(longer(span(0), span(1)), span(2))
    }

    fn seconds(&self) -> f64 {
        self.poses[self.poses.len() - 1].0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recording_is_interpolated_and_then_walked_backwards() {
        let motion = Motion { poses: pose_file::parse("0 0 0 0\n1 10 0 0\n2 30 0 0").poses };
        let places = [0.0, 0.5, 1.5, 2.0, 2.5, 4.0].map(|time| motion.pose(0, time).position[0]);
        assert_eq!(places, [0.0, 5.0, 20.0, 30.0, 20.0, 0.0]);
    }

    #[test]
    fn a_half_turn_about_z_flips_x_and_y() {
        let matrix = Pose::new([1.0, 2.0, 3.0], [0.0, 0.0, 5.0, 0.0]).unwrap().matrix();
        assert_eq!([matrix[0], matrix[5], matrix[10]], [-1.0, -1.0, 1.0]);
        assert_eq!(matrix[12..], [1.0, 2.0, 3.0, 1.0]);
    }
}
