use proptest::prelude::*;

use super::recorder::{Recorder, Sink};
use crate::enums::*;
use crate::{Attributes, Call, Mode, Vertex};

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
    fn call(&mut self, call: Call) {
        match call {
            Call::Color4f(red, green, blue, alpha) => {
                self.current.color = [red, green, blue, alpha]
            }
            Call::Normal3f(x, y, z) => self.current.normal = [x, y, z],
            Call::Vertex3f(x, y, z) | Call::WindowPos3f(x, y, z) => {
                self.drawn.push(Vertex { position: [x, y, z, 1.0], ..self.current });
            }
            Call::CallList(_) => self.current.color = LIST_COLOR,
            Call::PushAttrib(_) => self.pushed.push(self.current),
            Call::PopAttrib() => self.current = self.pushed.pop().unwrap_or(self.current),
            _ => {}
        }
    }
}

impl Sink for Model {
    fn state(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            self.call(Call::decode(&mut bytes).unwrap());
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

fn record(calls: &[Call], losses: Vec<bool>) -> Model {
    let (mut recorder, mut remote) = (Recorder::default(), Model { losses, ..Model::default() });
    calls.iter().for_each(|&call| recorder.record(call, &mut remote));
    remote
}

/// A program in which every value differs.
fn program(choices: &[u8]) -> Vec<Call<'static>> {
    let mut is_inside = false;
    let mut calls = Vec::from_iter(choices.iter().zip(0u8..).map(|(choice, number)| {
        let value = f32::from(number);
        match (choice, is_inside) {
            (0..=2, _) => {
                is_inside = !is_inside;
                if is_inside { Call::Begin(POINTS) } else { Call::End() }
            }
            (3, _) => Call::Color4f(value, 0.0, 0.0, 1.0),
            (4, _) => Call::Normal3f(value, 0.0, 0.0),
            (5, _) => Call::CallList(1),
            (6, true) => Call::Materialfv(FRONT, SHININESS, [value].into()),
            (_, true) => Call::Vertex3f(value, 0.0, 0.0),
            (6, false) => Call::PushAttrib(CURRENT_BIT),
            (7, false) => Call::PopAttrib(),
            (8, false) => Call::WindowPos3f(value, 0.0, 0.0),
            (_, false) => Call::LoadIdentity(),
        }
    }));
    calls.extend(is_inside.then_some(Call::End()));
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
    let color = Call::Color4f(1.0, 0.0, 0.0, 1.0);
    let draw = [Call::Begin(POINTS), color, Call::Vertex3f(0.0, 0.0, 0.0), Call::End()];
    let lossy = |before: &[Call<'static>]| record(&[before, &draw].concat(), vec![]).lossy_vertices;
    assert_eq!(lossy(&[]), 1);
    assert_eq!(lossy(&[Call::CallList(1)]), 1);
    assert_eq!(lossy(&[Call::NewList(1, COMPILE)]), 0);
    assert_eq!(lossy(&[Call::NewList(1, COMPILE), Call::EndList()]), 1);
    assert_eq!(lossy(&[Call::NewList(1, COMPILE), Call::Reset()]), 1);
}
