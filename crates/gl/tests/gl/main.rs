//! The splitter and the transport. Tests that need a display are ignored unless asked for.

mod game;
mod pictures;
mod splitter;
mod stage;
mod transport;
