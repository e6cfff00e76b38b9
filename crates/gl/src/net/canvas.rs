//! What a picture is drawn on, and the count of what was drawn.

use std::io;

use crate::Unit;

/// What a [`Picture`](crate::Picture) draws on. For each picture it gets every program's frame in
/// turn, in the order in which they joined, and then [`present`](Self::present).
///
/// An error of text ends that program's channel with those words, and the picture goes on.
pub trait Canvas {
    /// Begins a program's frame. With `is_replay`, the program's last frame follows once more,
    /// because its holes are repaired or another program has moved on. State changes may be relative,
    /// so first return to the state in which that frame began.
    fn begin(&mut self, program: u64, is_replay: bool) -> Result<(), String>;

    /// Takes what the program gave to [`Painter::state`](crate::Painter::state) between two draws.
    fn state(&mut self, program: u64, bytes: &[u8]) -> Result<(), String>;

    /// Draws the part of a draw between two holes.
    fn draw(&mut self, program: u64, unit: &Unit) -> Result<(), String>;

    /// Shows the picture.
    fn present(&mut self) -> io::Result<()>;

    /// Frees what was kept for a program that has left.
    fn forget(&mut self, program: u64);
}

/// How much of a program's drawing was shown. Replays do not count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProgramStats {
    /// Frames shown.
    pub frames: u64,
    /// The primitives that the program drew in them.
    pub primitives_sent: u64,
    /// Those that arrived in time.
    pub primitives_drawn: u64,
}

impl ProgramStats {
    /// The share of primitives that were drawn, from 0 to 1.
    pub fn share_drawn(&self) -> f64 {
        match self.primitives_sent {
            0 => 1.0,
            sent => self.primitives_drawn as f64 / sent as f64,
        }
    }
}
