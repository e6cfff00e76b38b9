//! The tests of remote OpenGL. Those that need a display are ignored; `scripts/test gl` runs them.

mod game;
mod splitter;
mod stage;
mod transport;
