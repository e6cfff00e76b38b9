//! The tests of remote OpenGL that need no display.

mod splitter;
mod stage;
mod transport;
