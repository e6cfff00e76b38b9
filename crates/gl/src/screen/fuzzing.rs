//! The replayer, in front of a driver that only checks what it is given. A step is a frame's calls.

use std::io;
use std::time::Duration;

use super::ScreenError;
use super::replayer::{MAX_FRAME_TIME, Replayer, Target};
use crate::enums::*;
use crate::{Canvas, GlCall, Unit};

/// Lists that call each other could keep a fuzzer for seconds.
const MOST_CALLS: u32 = 2000;

#[derive(Default)]
struct Driver {
    clock_readings: std::cell::Cell<u32>,
    is_in_primitive: bool,
    list_base: u32,
    textures: [u32; 2],
}

impl Target for Driver {
    fn call(&mut self, call: GlCall) {
        assert!(call.is_valid() && (!self.is_in_primitive || call.fits_in_primitive()));
        match call {
            GlCall::Begin(_) => self.is_in_primitive = true,
            GlCall::End() => assert!(std::mem::take(&mut self.is_in_primitive)),
            GlCall::ListBase(base) => self.list_base = base,
            GlCall::BindTexture(kind, name) => {
                self.textures[usize::from(kind == TEXTURE_2D)] = name
            }
            GlCall::NewList(..) | GlCall::CallList(_) | GlCall::CallListAt(_) => {
                panic!("a list would run unchecked")
            }
            _ => {}
        }
    }

    fn draw(&mut self, unit: &Unit) {
        assert!(!self.is_in_primitive && !unit.vertices.is_empty());
    }

    fn integer(&mut self, name: u32) -> u32 {
        assert!(!self.is_in_primitive);
        match name {
            LIST_BASE => self.list_base,
            _ => self.textures[usize::from(name == TEXTURE_BINDING_2D)],
        }
    }

    fn resize(&mut self, (width, height): (u32, u32)) -> Result<(), ScreenError> {
        assert!(GlCall::Resize(width, height).is_valid());
        Ok(())
    }

    fn reset(&mut self) -> Result<(), ScreenError> {
        Ok(())
    }

    fn frame_time(&self) -> Duration {
        self.clock_readings.update(|readings| readings + 1);
        MAX_FRAME_TIME / MOST_CALLS * self.clock_readings.get()
    }
}

/// A screen for one program, with no OpenGL.
#[derive(Default)]
pub(crate) struct Checker {
    replayer: Replayer,
    driver: Driver,
    pub(crate) vertices: usize,
}

impl Canvas for Checker {
    fn begin(&mut self, _: u64, is_replay: bool) -> Result<(), String> {
        self.replayer.begin_frame(&mut self.driver, !is_replay).map_err(|it| it.to_string())
    }

    fn state(&mut self, _: u64, bytes: &[u8]) -> Result<(), String> {
        self.replayer.state(&mut self.driver, bytes).map_err(|it| it.to_string())
    }

    fn draw(&mut self, _: u64, unit: &Unit) -> Result<(), String> {
        self.vertices += unit.vertices.len();
        self.replayer.draw(&mut self.driver, unit).map_err(|it| it.to_string())
    }

    fn present(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn forget(&mut self, _: u64) {}
}

/// The driver sees only valid calls in a valid order, and a call is written as it was read.
pub fn run(steps: &[Vec<u8>]) {
    for step in steps {
        let (mut rest, mut written) = (&step[..], Vec::new());
        while let Ok(call) = GlCall::decode(&mut rest) {
            call.encode(&mut written);
        }
        assert_eq!(written, step[..step.len() - rest.len()]);
    }
    _ = play(steps);
}

fn play(steps: &[Vec<u8>]) -> Result<(), String> {
    let mut checker = Checker::default();
    steps.iter().zip([false, false, true].into_iter().cycle()).try_for_each(|(step, is_replay)| {
        checker.begin(1, is_replay)?;
        checker.state(1, step)
    })
}

/// Calls with every type of argument and every kind of rule.
pub fn seeds() -> Vec<Vec<Vec<u8>>> {
    use GlCall::*;
    let (flat, line, pixel) = (TEXTURE_2D, TEXTURE_1D, &[7; 4]);
    let vertex = Vertex3f(1.0, 2.0, 3.0);
    let frames: [&[GlCall]; 8] = [
        &[Resize(8, 8), Clear(COLOR_BUFFER_BIT), Enable(LIGHT0), LoadMatrixf([1.0; 16].into())],
        &[Color4f(1.0, 0.0, 0.0, 1.0), Begin(3), vertex, Normal3f(0.0, 1.0, 0.0), vertex, End()],
        &[
            NewList(1, COMPILE_AND_EXECUTE),
            PopAttrib(),
            EndList(),
            CallListAt(1),
            DeleteLists(1, 1),
        ],
        &[
            BindTexture(flat, 1),
            TexImage2D(flat, 0, RGBA, 4, 4, 0, RGBA, UNSIGNED_BYTE, &[]),
            TexSubImage2D(flat, 0, 1, 1, 1, 1, RGBA, UNSIGNED_BYTE, pixel),
            CopyTexSubImage2D(flat, 1, 0, 0, 0, 0, 1, 1),
            DeleteTexture(1),
        ],
        &[
            TexImage1D(line, 1, RGBA, 1, 0, RGBA, UNSIGNED_BYTE, pixel),
            TexSubImage1D(line, 1, 0, 1, RGBA, UNSIGNED_BYTE, pixel),
            CopyTexImage2D(flat, 0, RGB, 0, 0, 4, 4, 1),
        ],
        &[DrawPixels(1, 1, RGBA, UNSIGNED_BYTE, pixel), Bitmap(8, 4, 0.0, 0.0, 1.0, 0.0, pixel)],
        &[
            Lightfv(LIGHT0, POSITION, [1.0; 4].into()),
            Materialfv(FRONT, SHININESS, [1.0].into()),
            TexParameterfv(flat, TEXTURE_WRAP_S, [REPEAT as f32].into()),
            TexEnvfv(TEXTURE_ENV, COMBINE_RGB, [ADD as f32].into()),
        ],
        &[ClipPlane(CLIP_PLANE0, 1.0, 0.0, 0.0, 0.0), BlendFunc(ONE, ZERO), Reset()],
    ];
    let encode = |calls: &[GlCall]| {
        let mut bytes = Vec::new();
        calls.iter().for_each(|call| call.encode(&mut bytes));
        vec![bytes]
    };
    frames.map(encode).into()
}

#[test]
fn the_seeds_are_drawn() {
    for seed in seeds() {
        assert_eq!(play(&seed), Ok(()));
        run(&seed);
    }
}
