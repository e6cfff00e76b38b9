//! Draws programs' frames with the real OpenGL.

mod checkpoint;
#[allow(unsafe_code)]
mod driver;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod replayer;
#[allow(unsafe_code)]
mod sys;
#[cfg(test)]
mod tests;
mod textures;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::time::{Duration, Instant};
use std::{fmt, io};

use thiserror::Error;

use crate::call::GlCall;
use crate::call::enums::*;
use crate::{Canvas, Unit};
use checkpoint::Checkpoint;
use replayer::{ReplayError, Replayer, Target};
use sys::{Context, Display, News};

const FIRST_SIZE: (u32, u32) = (640, 480);

/// Why OpenGL cannot draw.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
#[non_exhaustive]
pub enum ScreenError {
    /// OpenGL or Xlib is not installed.
    #[error("cannot load OpenGL ({0}); on Debian, install libgl1 and libgl1-mesa-dri")]
    NoLibrary(String),
    /// There is no X server to talk to.
    #[error("cannot open the X display; set DISPLAY, or with no screen run this under xvfb-run")]
    NoDisplay,
    /// The X server or its driver would not make this.
    #[error("the X display cannot give {0}; see whether glxinfo works there")]
    Refused(&'static str),
}

/// A picture's pixels.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pixels {
    /// The pixels in a row.
    pub width: u32,
    /// The rows.
    pub height: u32,
    /// Three bytes a pixel, the top row first.
    pub rgb: Vec<u8>,
}

impl Pixels {
    /// From rows in OpenGL's order.
    pub(crate) fn from_bottom_up(width: u32, height: u32, rgb: &[u8]) -> Self {
        let rows: Vec<_> = rgb.rchunks(width.max(1) as usize * 3).collect();
        Self { width, height, rgb: rows.concat() }
    }
}

/// A [`Canvas`] on the real OpenGL, which it loads at run time and reaches through X.
///
/// Each program has its own state, textures and lists, and all share the colour and depth buffers.
/// The first program of a picture sets its size, and is the only one that clears it.
pub struct Screen {
    programs: HashMap<u64, Program>,
    /// No program can change its state.
    own: Context,
    /// Whether a program has drawn since the last picture was presented.
    is_begun: bool,
    /// When the frame that is being drawn began.
    frame_start: Instant,
    is_closed: bool,
}

impl Screen {
    /// Opens a window, to which pictures are scaled.
    ///
    /// # Errors
    /// If there is no OpenGL or no X display.
    pub fn window(title: &str) -> Result<Self, ScreenError> {
        Self::open(Some(title))
    }

    /// Draws only for [`pixels`](Self::pixels).
    ///
    /// # Errors
    /// If there is no OpenGL or no X display.
    pub fn off_screen() -> Result<Self, ScreenError> {
        Self::open(None)
    }

    fn open(title: Option<&str>) -> Result<Self, ScreenError> {
        let own = Context::new(&Display::open(title, FIRST_SIZE)?)?;
        blank(&own)?;
        Ok(Self {
            programs: HashMap::new(),
            own,
            is_begun: false,
            frame_start: Instant::now(),
            is_closed: false,
        })
    }

    /// The picture that was drawn last. It is black if the display has failed.
    pub fn pixels(&self) -> Pixels {
        let (width, height) = self.own.display.picture_size();
        let rgb = match self.own.draw_on_picture() {
            Ok(()) => self.own.display.driver.read_pixels((width, height)),
            Err(_) => vec![0; width as usize * height as usize * 3],
        };
        Pixels::from_bottom_up(width, height, &rgb)
    }

    /// Whether the user has closed the window. Call it often, as it also redraws the window.
    pub fn is_closed(&mut self) -> bool {
        self.is_closed |= match self.own.display.news() {
            News::Nothing => false,
            News::NeedsDrawing => self.show().is_err(),
            News::Closed => true,
        };
        self.is_closed
    }

    /// Copies the picture to the middle of the window, as large as fits.
    fn show(&self) -> Result<(), ScreenError> {
        let display = &self.own.display;
        let (width, height) = display.picture_size();
        self.own.update_window(|(window_width, window_height)| {
            let zoom =
                (window_width as f32 / width as f32).min(window_height as f32 / height as f32);
            let margin = |window, picture| ((window as f32 - picture as f32 * zoom) / 2.0).floor();
            for call in [
                GlCall::Viewport(0, 0, window_width as i32, window_height as i32),
                GlCall::Clear(COLOR_BUFFER_BIT),
                GlCall::WindowPos3f(
                    margin(window_width, width),
                    margin(window_height, height),
                    0.0,
                ),
                GlCall::PixelZoom(zoom, zoom),
                GlCall::CopyPixels(0, 0, width as i32, height as i32, COLOR),
            ] {
                display.driver.call(call);
            }
        })
    }

    fn begin_frame(&mut self, program: u64, is_replay: bool) -> Result<(), ReplayError> {
        let Program { context, replayer, checkpoint } = match self.programs.entry(program) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Program {
                context: Context::new(&self.own.display)?,
                replayer: Replayer::default(),
                checkpoint: None,
            }),
        };
        context.draw_on_picture()?;
        let driver = &self.own.display.driver;
        if !is_replay {
            *checkpoint = (!replayer.is_in_primitive()).then(|| Checkpoint::save(driver));
        } else if let Some(checkpoint) = checkpoint {
            checkpoint.restore(driver);
        }
        let leads_picture = !std::mem::replace(&mut self.is_begun, true);
        self.frame_start = Instant::now();
        replayer.begin_frame(
            &mut Layer { context, own: &self.own, start: self.frame_start },
            leads_picture,
        )
    }

    fn layer(&mut self, program: u64) -> Result<(&mut Replayer, Layer<'_>), String> {
        let Program { context, replayer, .. } =
            self.programs.get_mut(&program).ok_or("the program's frame was not begun")?;
        context.draw_on_picture().map_err(|error| error.to_string())?;
        Ok((replayer, Layer { context, own: &self.own, start: self.frame_start }))
    }
}

impl Canvas for Screen {
    fn begin(&mut self, program: u64, is_replay: bool) -> Result<(), String> {
        self.begin_frame(program, is_replay).map_err(|error| error.to_string())
    }

    fn state(&mut self, program: u64, bytes: &[u8]) -> Result<(), String> {
        let (replayer, mut layer) = self.layer(program)?;
        replayer.state(&mut layer, bytes).map_err(|error| error.to_string())
    }

    fn draw(&mut self, program: u64, unit: &Unit) -> Result<(), String> {
        let (replayer, mut layer) = self.layer(program)?;
        replayer.draw(&mut layer, unit).map_err(|error| error.to_string())
    }

    fn present(&mut self) -> io::Result<()> {
        self.is_begun = false;
        // Otherwise a driver that lags would queue pictures out of the sender's sight.
        self.own.display.driver.finish();
        if self.is_closed { Ok(()) } else { self.show().map_err(io::Error::other) }
    }

    fn forget(&mut self, program: u64) {
        self.programs.remove(&program);
    }
}

impl fmt::Debug for Screen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Screen").field("programs", &self.programs.len()).finish_non_exhaustive()
    }
}

/// A new picture may hold whatever was in that memory before.
fn blank(own: &Context) -> Result<(), ScreenError> {
    own.draw_on_picture()?;
    own.display
        .driver
        .call(GlCall::Clear(COLOR_BUFFER_BIT | DEPTH_BUFFER_BIT | STENCIL_BUFFER_BIT));
    Ok(())
}

struct Program {
    context: Context,
    replayer: Replayer,
    /// The state before its last frame, which may be drawn again.
    checkpoint: Option<Checkpoint>,
}

/// One program's way to the picture, while its context is current.
struct Layer<'a> {
    context: &'a mut Context,
    own: &'a Context,
    start: Instant,
}

impl Target for Layer<'_> {
    fn call(&mut self, call: GlCall) {
        self.own.display.driver.call(call);
    }

    fn draw(&mut self, unit: &Unit) {
        self.own.display.driver.draw(unit);
    }

    fn integer(&mut self, name: u32) -> u32 {
        self.own.display.driver.integers(name)[0] as u32
    }

    fn resize(&mut self, size: (u32, u32)) -> Result<(), ScreenError> {
        if size == self.own.display.picture_size() {
            return Ok(());
        }
        self.own.display.resize(size)?;
        blank(self.own)?;
        self.context.draw_on_picture()
    }

    fn reset(&mut self) -> Result<(), ScreenError> {
        Context::new(&self.own.display).map(|context| *self.context = context)
    }

    fn frame_time(&self) -> Duration {
        self.start.elapsed()
    }
}
