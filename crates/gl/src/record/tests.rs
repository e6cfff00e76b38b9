use proptest::prelude::*;

use super::recorder::{Recorder, Sink};
use crate::enums::*;
use crate::{Attributes, GlCall, Mode, Vertex};

/// The little of OpenGL that decides a vertex's colour and normal.
#[derive(Default)]
struct Model {
    current: Vertex,
    pushed: Vec<Vertex>,
    drawn: Vec<Vertex>,
    /// Whether each coming draw is lost.
    losses: Vec<bool>,
    lost: Vec<[f32; 4]>,
    lossy_vertices: usize,
}

const LIST_COLOR: [f32; 4] = [0.5; 4];

impl Model {
    fn call(&mut self, call: GlCall) {
        match call {
            GlCall::Color4f(red, green, blue, alpha) => {
                self.current.color = [red, green, blue, alpha]
            }
            GlCall::Normal3f(x, y, z) => self.current.normal = [x, y, z],
            GlCall::Vertex3f(x, y, z) | GlCall::WindowPos3f(x, y, z) => {
                self.drawn.push(Vertex { position: [x, y, z, 1.0], ..self.current });
            }
            GlCall::CallList(_) => self.current.color = LIST_COLOR,
            GlCall::PushAttrib(_) => self.pushed.push(self.current),
            GlCall::PopAttrib() => self.current = self.pushed.pop().unwrap_or(self.current),
            _ => {}
        }
    }
}

impl Sink for Model {
    fn state(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            self.call(GlCall::decode(&mut bytes).unwrap());
        }
    }

    fn draw(&mut self, _: Mode, carried: Attributes, vertices: &[Vertex]) {
        self.lossy_vertices += vertices.len();
        if self.losses.pop() == Some(true) {
            return self.lost.extend(vertices.iter().map(|vertex| vertex.position));
        }
        for vertex in vertices {
            if carried.color {
                self.current.color = vertex.color;
            }
            if carried.normal {
                self.current.normal = vertex.normal;
            }
            self.drawn.push(Vertex { position: vertex.position, ..self.current });
        }
    }
}

fn record(calls: &[GlCall], losses: Vec<bool>) -> Model {
    let (mut recorder, mut remote) = (Recorder::default(), Model { losses, ..Model::default() });
    calls.iter().for_each(|&call| recorder.record(call, &mut remote));
    remote
}

/// A program in which every value differs.
fn program(choices: &[u8]) -> Vec<GlCall<'static>> {
    let mut is_inside = false;
    let mut calls = Vec::from_iter(choices.iter().zip(0u8..).map(|(choice, number)| {
        let value = f32::from(number);
        match (choice, is_inside) {
            (0..=2, _) => {
                is_inside = !is_inside;
                if is_inside { GlCall::Begin(POINTS) } else { GlCall::End() }
            }
            (3, _) => GlCall::Color4f(value, 0.0, 0.0, 1.0),
            (4, _) => GlCall::Normal3f(value, 0.0, 0.0),
            (5, _) => GlCall::CallList(1),
            (6, true) => GlCall::Materialfv(FRONT, SHININESS, [value].into()),
            (_, true) => GlCall::Vertex3f(value, 0.0, 0.0),
            (6, false) => GlCall::PushAttrib(CURRENT_BIT),
            (7, false) => GlCall::PopAttrib(),
            (8, false) => GlCall::WindowPos3f(value, 0.0, 0.0),
            (_, false) => GlCall::LoadIdentity(),
        }
    }));
    calls.extend(is_inside.then_some(GlCall::End()));
    calls
}

proptest! {
    #[test]
    fn whatever_is_lost_the_rest_has_the_right_attributes(
        choices in prop::collection::vec(0u8..11, 0..200),
        losses in prop::collection::vec(any::<bool>(), 0..30),
    ) {
        let (calls, mut local) = (program(&choices), Model::default());
        calls.iter().for_each(|&call| local.call(call));
        let remote = record(&calls, losses);
        local.drawn.retain(|vertex| !remote.lost.contains(&vertex.position));
        prop_assert_eq!(remote.drawn, local.drawn);
    }
}

#[test]
fn drawn_vertices_are_lossy_and_those_of_a_list_are_not() {
    let color = GlCall::Color4f(1.0, 0.0, 0.0, 1.0);
    let draw = [GlCall::Begin(POINTS), color, GlCall::Vertex3f(0.0, 0.0, 0.0), GlCall::End()];
    let lossy =
        |before: &[GlCall<'static>]| record(&[before, &draw].concat(), vec![]).lossy_vertices;
    assert_eq!(lossy(&[]), 1);
    assert_eq!(lossy(&[GlCall::CallList(1)]), 1);
    assert_eq!(lossy(&[GlCall::NewList(1, COMPILE)]), 0);
    assert_eq!(lossy(&[GlCall::NewList(1, COMPILE), GlCall::EndList()]), 1);
    assert_eq!(lossy(&[GlCall::NewList(1, COMPILE), GlCall::Reset()]), 1);
}
