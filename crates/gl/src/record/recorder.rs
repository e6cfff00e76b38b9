//! Sorts a program's calls into reliable state and lossy draws.
//!
//! A draw may be lost, and with it the colour, normal and texture coordinate that it would have
//! left current. So the recorder keeps those itself, puts them in each draw, and sends them as
//! state only before a call that reads them.

use crate::call::GlCall;
use crate::call::enums::COMPILE_AND_EXECUTE;
use crate::{Attributes, Mode, Painter, Vertex};

pub(super) trait Sink {
    fn state(&mut self, bytes: &[u8]);
    fn draw(&mut self, mode: Mode, attributes: Attributes, vertices: &[Vertex]);
}

impl Painter {
    /// Adds an OpenGL call to the frame, for a [`Screen`](crate::Screen) to make. It always
    /// arrives, in order with the draws.
    pub fn call(&mut self, call: GlCall) {
        let mut bytes = Vec::new();
        call.encode(&mut bytes);
        self.state(&bytes);
    }
}

impl Sink for Painter {
    fn state(&mut self, bytes: &[u8]) {
        Painter::state(self, bytes);
    }

    fn draw(&mut self, mode: Mode, attributes: Attributes, vertices: &[Vertex]) {
        Painter::draw(self, mode, attributes, vertices);
    }
}

/// Who knows the current value of an attribute.
#[derive(Clone, Copy, Default, PartialEq)]
enum Known {
    #[default]
    Both,
    OnlyHere,
    /// A display list or `glPopAttrib` may have set it.
    OnlyThere,
}

const COLOR: usize = 0;
const NORMAL: usize = 1;
const TEX_COORD: usize = 2;

#[derive(Clone, Copy, Default)]
struct Current {
    vertex: Vertex,
    known: [Known; 3],
}

impl Current {
    /// If the call sets an attribute, takes its value and returns who knew the one before.
    fn set(&mut self, call: GlCall) -> Option<Known> {
        let vertex = &mut self.vertex;
        let (attribute, ()) = match call {
            GlCall::Color4f(red, green, blue, alpha) => {
                (COLOR, vertex.color = [red, green, blue, alpha])
            }
            GlCall::Normal3f(x, y, z) => (NORMAL, vertex.normal = [x, y, z]),
            GlCall::TexCoord2f(s, t) => (TEX_COORD, vertex.tex_coord = [s, t, 0.0, 1.0]),
            GlCall::TexCoord4f(s, t, r, q) => (TEX_COORD, vertex.tex_coord = [s, t, r, q]),
            _ => return None,
        };
        Some(std::mem::replace(&mut self.known[attribute], Known::OnlyHere))
    }

    /// Appends the calls that tell the replayer what it does not know.
    fn share(&mut self, bytes: &mut Vec<u8>) {
        let Vertex { color: [red, green, blue, alpha], normal: [x, y, z], tex_coord, .. } =
            self.vertex;
        let tex_coord = match tex_coord {
            [s, t, 0.0, 1.0] => GlCall::TexCoord2f(s, t),
            [s, t, r, q] => GlCall::TexCoord4f(s, t, r, q),
        };
        let calls =
            [GlCall::Color4f(red, green, blue, alpha), GlCall::Normal3f(x, y, z), tex_coord];
        for (known, call) in self.known.iter_mut().zip(calls) {
            if *known == Known::OnlyHere {
                call.encode(bytes);
                *known = Known::Both;
            }
        }
    }

    fn to_carry(self) -> Attributes {
        let [color, normal, tex_coord] = self.known.map(|known| known == Known::OnlyHere);
        Attributes { color, normal, tex_coord }
    }
}

#[derive(Default)]
pub(super) struct Recorder {
    current: Current,
    /// The mode of the list that is being defined.
    list_mode: Option<u32>,
    /// The mode of the draw that is being gathered.
    draw_mode: Option<Mode>,
    vertices: Vec<Vertex>,
    /// State on its way out. During a draw, its calls, in case it must go as state after all.
    bytes: Vec<u8>,
}

impl Recorder {
    /// Takes a valid call.
    pub(super) fn record(&mut self, call: GlCall, sink: &mut impl Sink) {
        if call == GlCall::Reset() {
            *self = Self::default();
        }
        match (self.draw_mode, call) {
            (Some(mode), _) => self.gather(mode, call, sink),
            (None, _) if self.list_mode.is_some() => self.define(call, sink),
            (None, GlCall::Begin(mode)) => {
                self.draw_mode = Mode::from_gl(mode);
                self.vertices.clear();
                { self.current }.share(&mut self.bytes);
                call.encode(&mut self.bytes);
            }
            (None, _) if self.current.set(call).is_some() => {}
            (None, _) => self.pass_on(call, sink),
        }
    }

    fn gather(&mut self, mode: Mode, call: GlCall, sink: &mut impl Sink) {
        let mut add = |position| self.vertices.push(Vertex { position, ..self.current.vertex });
        match call {
            GlCall::Vertex3f(x, y, z) => add([x, y, z, 1.0]),
            GlCall::Vertex4f(x, y, z, w) => add([x, y, z, w]),
            GlCall::End() => {
                self.draw_mode = None;
                self.bytes.clear();
                return sink.draw(mode, self.current.to_carry(), &self.vertices);
            }
            _ if !call.fits_in_primitive() => return, // OpenGL ignores it too.
            _ => match self.current.set(call) {
                Some(Known::Both | Known::OnlyHere) => {}
                Some(Known::OnlyThere) if self.vertices.is_empty() => {}
                // A material, an edge flag or a list; or the vertices so far have a value that only
                // the replayer knows. No unit can say that, so this draw is reliable.
                _ => {
                    self.draw_mode = None;
                    return self.pass_on(call, sink);
                }
            },
        }
        call.encode(&mut self.bytes);
    }

    fn define(&mut self, call: GlCall, sink: &mut impl Sink) {
        if call == GlCall::EndList() && self.list_mode.take() == Some(COMPILE_AND_EXECUTE) {
            self.current.known = [Known::OnlyThere; 3];
        }
        self.send(call, sink);
    }

    fn pass_on(&mut self, call: GlCall, sink: &mut impl Sink) {
        if !ignores_attributes(call) {
            self.current.share(&mut self.bytes);
        }
        match call {
            GlCall::NewList(_, mode) => self.list_mode = Some(mode),
            GlCall::CallList(_) | GlCall::CallListAt(_) | GlCall::PopAttrib() => {
                self.current.known = [Known::OnlyThere; 3];
            }
            _ => {}
        }
        self.send(call, sink);
    }

    fn send(&mut self, call: GlCall, sink: &mut impl Sink) {
        call.encode(&mut self.bytes);
        sink.state(&self.bytes);
        self.bytes.clear();
    }
}

/// The calls that are common between draws, and neither read nor change a current attribute.
fn ignores_attributes(call: GlCall) -> bool {
    use GlCall::*;
    match call {
        Enable(capability) | Disable(capability) => capability != crate::enums::COLOR_MATERIAL,
        MatrixMode(_) | LoadIdentity() | LoadMatrixf(_) | MultMatrixf(_) => true,
        PushMatrix() | PopMatrix() | Rotatef(..) | Translatef(..) | Scalef(..) => true,
        BindTexture(..) | BlendFunc(..) | DepthMask(_) | Clear(_) => true,
        _ => false,
    }
}
