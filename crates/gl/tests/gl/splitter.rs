//! The splitter, against the OpenGL specification's own account of each mode.

use freshwire_gl::{Attributes, MIN_UNIT_BYTES, Mode, Splitter, Unit, UnitError, Vertex};
use proptest::prelude::*;

type Bits = Vec<u32>;

fn bits(vertex: &Vertex) -> Bits {
    let Vertex { position, color, normal, tex_coord } = vertex;
    [&position[..], color, normal, tex_coord].concat().into_iter().map(f32::to_bits).collect()
}

/// Each primitive's corners in the order of its winding, with the flat-shading vertex last.
fn primitives(mode: Mode, vertices: &[Vertex]) -> Vec<Vec<Bits>> {
    let n = vertices.len();
    let corners: Vec<Vec<usize>> = match mode {
        Mode::Points => (0..n).map(|i| vec![i]).collect(),
        Mode::Lines => (1..n).step_by(2).map(|i| vec![i - 1, i]).collect(),
        Mode::LineStrip => (1..n).map(|i| vec![i - 1, i]).collect(),
        Mode::LineLoop => (0..n).filter(|_| n > 1).map(|i| vec![i, (i + 1) % n]).collect(),
        Mode::Triangles => (2..n).step_by(3).map(|i| vec![i - 2, i - 1, i]).collect(),
        Mode::TriangleStrip => (2..n).map(|i| vec![i - 2 + i % 2, i - 1 - i % 2, i]).collect(),
        Mode::TriangleFan => (2..n).map(|i| vec![0, i - 1, i]).collect(),
        Mode::Quads => (3..n).step_by(4).map(|i| vec![i - 3, i - 2, i - 1, i]).collect(),
        Mode::QuadStrip => (3..n).step_by(2).map(|i| vec![i - 1, i - 3, i - 2, i]).collect(),
        Mode::Polygon => (2..n).map(|i| vec![i - 1, i, 0]).collect(),
    };
    corners.iter().map(|corners| corners.iter().map(|&i| bits(&vertices[i])).collect()).collect()
}

/// Values that repeat, that are colour bytes, and that `==` gets wrong.
fn value() -> impl Strategy<Value = f32> {
    prop_oneof![
        3 => prop::sample::select(&[0.0, -0.0, 1.0, f32::NAN][..]),
        1 => any::<u8>().prop_map(|byte| f32::from(byte) / 255.0),
        2 => any::<u32>().prop_map(f32::from_bits),
    ]
}

/// Vertices drawn from a pool, so that some come again as they do in a mesh.
fn vertices() -> impl Strategy<Value = Vec<Vertex>> {
    use prop::array::{uniform3, uniform4};
    let vertex =
        (uniform4(value()), uniform4(value()), uniform3(value()), uniform4(value())).prop_map(
            |(position, color, normal, tex_coord)| Vertex { position, color, normal, tex_coord },
        );
    let picks = prop_oneof![Just(6), Just(400)]
        .prop_flat_map(|most| prop::collection::vec(any::<prop::sample::Index>(), 0..most));
    (prop::collection::vec(vertex, 1..200), picks)
        .prop_map(|(pool, picks)| picks.iter().map(|pick| *pick.get(&pool)).collect())
}

fn split(mode: Mode, attributes: Attributes, vertices: &[Vertex], max_bytes: usize) -> Vec<Unit> {
    let mut splitter = Splitter::new(mode, attributes, vertices);
    let (mut units, mut bytes) = (Vec::new(), Vec::new());
    while splitter.next_unit(max_bytes, &mut bytes) {
        assert!(bytes.len() <= max_bytes);
        units.push(Unit::decode(&bytes).unwrap());
        bytes.clear();
    }
    assert_eq!((splitter.remaining(), bytes.len()), (0, 0));
    units
}

fn join(units: impl Iterator<Item = Unit>) -> Vec<Unit> {
    units.fold(Vec::new(), |mut runs, unit| {
        let apart = match runs.last_mut() {
            Some(run) => run.join(unit).err(),
            None => Some(unit),
        };
        runs.extend(apart);
        runs
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, failure_persistence: None, ..Default::default() })]

    #[test]
    fn what_is_drawn_is_the_original_less_the_lost_units(
        vertices in vertices(),
        [color, normal, tex_coord] in any::<[bool; 3]>(),
        max_bytes in prop_oneof![4 => MIN_UNIT_BYTES..1100, 1 => Just(usize::MAX)],
        is_lost in prop::collection::vec(prop::bool::weighted(0.3), 400),
    ) {
        let default = Vertex::default();
        let carried: Vec<_> = vertices.iter().map(|vertex| Vertex {
            position: vertex.position,
            color: if color { vertex.color } else { default.color },
            normal: if normal { vertex.normal } else { default.normal },
            tex_coord: if tex_coord { vertex.tex_coord } else { default.tex_coord },
        }).collect();
        let attributes = Attributes { color, normal, tex_coord };
        let drawn = |units: &[Unit]| -> Vec<_> {
            units.iter().flat_map(|unit| primitives(unit.mode, &unit.vertices)).collect()
        };
        for mode in Mode::ALL {
            let original = primitives(mode, &carried);
            let units = split(mode, attributes, &vertices, max_bytes);
            prop_assert_eq!(mode.primitives(vertices.len()), original.len());
            prop_assert_eq!(&drawn(&units), &original, "{:?} with no loss", mode);

            let arrived = || units.iter().zip(&is_lost).filter(|(_, lost)| !**lost).map(|it| it.0);
            let subset: Vec<_> = arrived()
                .flat_map(|unit| &original[unit.first_primitive..][..unit.primitives()])
                .cloned()
                .collect();
            prop_assert_eq!(&drawn(&arrived().cloned().collect::<Vec<_>>()), &subset, "{:?}", mode);
            prop_assert_eq!(&drawn(&join(arrived().cloned())), &subset, "{:?} joined", mode);

            let whole = join(units.into_iter());
            prop_assert_eq!(whole.len(), usize::from(!original.is_empty()));
            for unit in whole {
                prop_assert_eq!((unit.mode, unit.attributes), (mode, attributes));
                prop_assert!(unit.vertices.iter().zip(&carried).all(|(a, b)| bits(a) == bits(b)));
            }
        }
    }

    #[test]
    fn damaged_bytes_are_refused_or_are_whole_primitives(
        vertices in vertices(),
        edits in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 0..4),
        cut in any::<prop::sample::Index>(),
    ) {
        for mode in Mode::ALL {
            for mut bytes in Splitter::new(mode, Attributes::ALL, &vertices) {
                edits.iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = *byte);
                if let Ok(unit) = Unit::decode(&bytes[..=cut.index(bytes.len())]) {
                    prop_assert!(unit.vertices.len() <= bytes.len());
                    prop_assert_eq!(unit.primitives(), primitives(unit.mode, &unit.vertices).len());
                }
            }
        }
    }
}

#[test]
fn a_unit_has_fixed_bytes() {
    let red = |point| Vertex { color: [1.0, 0.0, 0.0, 1.0], ..Vertex::at(point) };
    let triangle = [red([2.0, 0.0, 0.0]), red([2.0, 1.0, 0.0]), red([2.0, 0.0, 0.0])];
    let bytes = [
        &[0x14, 0b111, 0][..], // version 1, triangles; all attributes; the first
        &[0x41, 0x86, 0, 0, 0, 0x40, 0, 0], // x, then green and blue as bytes
        &[0x02, 0, 0, 0x80, 0x3f], // y
        &[0x81],               // the vertex before last
    ]
    .concat();
    assert_eq!(Splitter::new(Mode::Triangles, Attributes::ALL, &triangle).next().unwrap(), bytes);
    assert_eq!(Unit::decode(&bytes).unwrap().vertices, triangle);
    assert_eq!(Unit::decode(&bytes[..bytes.len() - 1]), Err(UnitError::Damaged));
    assert_eq!(Unit::decode(&[0x24, 0, 0]), Err(UnitError::Version(2)));
}

#[test]
fn too_little_room_changes_nothing() {
    let line = [Vertex::at([1.0; 3]), Vertex::at([2.0; 3])];
    let mut splitter = Splitter::new(Mode::LineLoop, Attributes::NONE, &line);
    let mut out = vec![7];
    assert!(!splitter.next_unit(10, &mut out));
    assert_eq!((out, splitter.remaining()), (vec![7], 2));
}
