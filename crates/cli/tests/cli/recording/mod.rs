//! `record` and `replay`.

mod channels;
mod files;
mod worlds;

use std::time::Duration;

use freshwire::Ticket;
use serde_json::Value;

use crate::host::{Host, Process};

const PATIENCE: Duration = Duration::from_secs(60);
const SERVE: &str = "--bind 127.0.0.1:0 --ticket-file ticket";

/// Made by the first release. They are never made again: every later one must play them.
const FIRST_CHANNEL: &[u8] = include_bytes!("channel-1.mcap");
const FIRST_WORLD: &[u8] = include_bytes!("world-1.mcap");

/// Starts a command that serves, and reads its ticket.
fn serve(host: &Host, arguments: &str) -> (Process, Ticket) {
    let mut server = host.start(&format!("{arguments} {SERVE}"));
    server.wait_for_status("listening");
    (server, host.read("ticket").trim().parse().unwrap())
}

/// What a file holds.
fn summary(host: &Host, file: &str) -> Value {
    host.run(&format!("replay {file} --check --json"), "").succeeded().lines().remove(0)
}
