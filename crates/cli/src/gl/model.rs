//! Makes an OBJ file's content ready to draw: in the unit sphere, in triangles, with normals.

use earcut::Earcut;
use earcut::utils3d::project3d_to_2d;
use freshwire_gl::Vertex;

use super::obj::{Corner, Obj};

type Vector = [f64; 3];

/// For a vertex with no colour of its own.
const CLAY: [f32; 3] = [0.85, 0.7, 0.5];

/// Vertices for `Triangles`, `Lines` and `Points`.
pub(super) struct Model {
    pub(super) triangles: Vec<Vertex>,
    pub(super) lines: Vec<Vertex>,
    pub(super) points: Vec<Vertex>,
}

impl Model {
    pub(super) fn new(mut obj: Obj) -> Self {
        if obj.faces.is_empty() && obj.lines.is_empty() && obj.points.is_empty() {
            obj.points
                .extend((0..obj.positions.len()).map(|position| Corner { position, normal: None }));
        }
        fit_unit_sphere(&mut obj);
        let mut triangles = triangulate(&obj);
        // Neighbours then share a packet, so fewer vertices are in two, and a hole is one patch.
        triangles.sort_by_cached_key(|corners| z_order(obj.positions[corners[0].position]));

        let smooth = smooth_normals(&obj.positions, &triangles);
        let is_in_bytes = obj.colors.iter().flatten().flatten().any(|&value| value > 2.0);
        let full = if is_in_bytes { 255.0 } else { 1.0 };
        let vertex = |corner: &Corner| {
            let given = corner.normal.and_then(|normal| unit(obj.normals[normal]));
            let normal = given.or_else(|| unit(smooth[corner.position])).unwrap_or([0.0, 0.0, 1.0]);
            let [r, g, b] = obj.colors[corner.position].map_or(CLAY, |rgb| rgb.map(|it| it / full));
            let at = Vertex::at(obj.positions[corner.position].map(|value| value as f32));
            Vertex { normal: normal.map(|value| value as f32), color: [r, g, b, 1.0], ..at }
        };
        let ends = obj.lines.iter().flat_map(|strip| strip.windows(2)).flatten();
        Self {
            triangles: triangles.as_flattened().iter().map(vertex).collect(),
            lines: ends.map(vertex).collect(),
            points: obj.points.iter().map(vertex).collect(),
        }
    }
}

/// This is done in 64 bits, as a survey's coordinates are far from their origin.
fn fit_unit_sphere(obj: &mut Obj) {
    let corners = obj.faces.iter().chain(&obj.lines).flatten().chain(&obj.points);
    let used = corners.map(|corner| obj.positions[corner.position]);
    let middle = [0, 1, 2].map(|axis| {
        let values = used.clone().map(|point| point[axis]);
        values.clone().fold(f64::MAX, f64::min).midpoint(values.fold(f64::MIN, f64::max))
    });
    let radius = used.map(|point| length(minus(point, middle))).fold(f64::MIN_POSITIVE, f64::max);
    for point in &mut obj.positions {
        *point = minus(*point, middle).map(|value| value / radius);
    }
}

/// A face may be concave, so a fan will not do.
fn triangulate(obj: &Obj) -> Vec<[Corner; 3]> {
    let (mut earcut, mut flat, mut cut) = (Earcut::new(), Vec::new(), Vec::<usize>::new());
    let mut triangles = Vec::with_capacity(obj.faces.len());
    for face in &obj.faces {
        cut.clear();
        if face.len() > 3 {
            let outline = Vec::from_iter(face.iter().map(|corner| obj.positions[corner.position]));
            if project3d_to_2d(&outline, outline.len(), &mut flat) {
                earcut.earcut(flat.iter().copied(), &[], &mut cut);
            }
        }
        if cut.is_empty() {
            cut.extend((2..face.len()).flat_map(|last| [0, last - 1, last]));
        }
        triangles.extend(cut.as_chunks().0.iter().map(|corners| corners.map(|at| face[at])));
    }
    triangles
}

/// At each position, the sum of its triangles' normals, weighted by area.
fn smooth_normals(positions: &[Vector], triangles: &[[Corner; 3]]) -> Vec<Vector> {
    let mut sums = vec![[0.0; 3]; positions.len()];
    for corners in triangles {
        let [a, b, c] = corners.map(|corner| positions[corner.position]);
        let (u, v) = (minus(b, a), minus(c, a));
        for corner in corners {
            for (axis, sum) in sums[corner.position].iter_mut().enumerate() {
                let (next, last) = ((axis + 1) % 3, (axis + 2) % 3);
                *sum += u[next] * v[last] - u[last] * v[next];
            }
        }
    }
    sums
}

/// A point's place on a curve that fills the cube round the unit sphere.
fn z_order(point: Vector) -> u64 {
    let cells = point.map(|value| ((value + 1.0) * 32767.0) as u64);
    (0..16).rev().fold(0, |key, bit| cells.iter().fold(key, |key, cell| key << 1 | cell >> bit & 1))
}

fn minus(a: Vector, b: Vector) -> Vector {
    [0, 1, 2].map(|axis| a[axis] - b[axis])
}

/// The squares of a tiny model's coordinates would round to zero.
fn length([x, y, z]: Vector) -> f64 {
    x.hypot(y).hypot(z)
}

fn unit(vector: Vector) -> Option<Vector> {
    let length = length(vector);
    (length > 0.0).then(|| vector.map(|value| value / length))
}

#[cfg(test)]
mod tests {
    use super::super::obj::parse;
    use super::*;
    use crate::mutation::mutated;

    #[test]
    fn a_concave_face_keeps_its_shape_and_its_side() {
        let dart = "v 4 0 0\nv 1 1 0\nv 0 4 0\nv 0 0 0\n";
        for (face, side) in [("f 1 2 3 4", 1.0), ("f 3 2 1 4", -1.0)] {
            let model = Model::new(parse(&format!("{dart}{face}")).unwrap());
            assert_eq!(model.triangles.len(), 6);
            for corners in model.triangles.as_chunks::<3>().0 {
                let [[ax, ay, ..], [bx, by, ..], [cx, cy, ..]] = corners.map(|it| it.position);
                let area = ((bx - ax) * (cy - ay) - (by - ay) * (cx - ax)) / 2.0;
                assert!((area - side / 4.0).abs() < 1e-6, "{area}");
                assert!(corners.iter().all(|corner| corner.normal == [0.0, 0.0, side]));
            }
        }
    }

    #[test]
    fn bare_vertices_are_a_point_cloud_wherever_it_lies() {
        let model = Model::new(parse("v 5000000.0 0 0 255 0 0\nv 5000000.1 0 0 0 51 0").unwrap());
        let points = Vec::from_iter(model.points.iter().map(|it| (it.position[0], it.color[1])));
        assert_eq!(points, [(-1.0, 0.0), (1.0, 0.2)]);
    }

    #[test]
    fn a_tiny_model_fills_the_sphere_too() {
        let model = Model::new(parse("v -1e-200 0 0\nv 1e-200 0 0").unwrap());
        assert_eq!(Vec::from_iter(model.points.iter().map(|it| it.position[0])), [-1.0, 1.0]);
    }

    #[test]
    fn a_mutated_file_is_explained_or_gives_a_model_in_the_unit_sphere() {
        let valid = "o dart\nv 4 0 0 1 0 0\nv 1 1 0\nv 0 4 0\nv 0 0 0\nv 2 2 3\nvn 0 0 1\n\
            f 1//1 2//1 3//1 4//1\nf -1 1/1 \\\n2\nf 1 2 3 4 5\nl 1 3 5\np 4 -2\n";
        let (mut models, mut errors) = (0, 0);
        for seed in 0..5000 {
            let bytes = mutated(valid.as_bytes(), seed);
            let text = String::from_utf8_lossy(&bytes);
            match parse(&text).map(Model::new) {
                Ok(Model { triangles, lines, points }) => {
                    let vertices = [triangles, lines, points].concat();
                    assert!(vertices.len() <= 3 * text.len(), "seed {seed}: {text:?}");
                    for Vertex { position: [x, y, z, _], normal, .. } in vertices {
                        let sizes = [[x, y, z], normal].map(|it| length(it.map(f64::from)));
                        assert!(sizes.iter().all(|&size| size < 1.001), "seed {seed}: {text:?}");
                    }
                    models += 1;
                }
                Err(error) => {
                    let words = error.to_string();
                    let is_clear = words.starts_with("line ") || words.starts_with("it has ");
                    assert!(is_clear, "seed {seed}: {words}");
                    errors += 1;
                }
            }
        }
        assert!(models > 100 && errors > 100, "{models} models, {errors} errors");
    }
}
