//! `record` and `replay`.

mod channels;
mod files;
mod worlds;

use std::io::Cursor;
use std::time::Duration;

use freshwire::Ticket;
use mcap::WriteOptions;
use mcap::records::{MessageHeader, Metadata};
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

/// A file as another writer makes it, with all its entries at one time.
fn written_with(profile: &str, about: &[(&str, &str)], entries: &[Value]) -> Vec<u8> {
    let mut file = WriteOptions::new().profile(profile).create(Cursor::new(Vec::new())).unwrap();
    let metadata = about.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    file.write_metadata(&Metadata { name: "freshwire".into(), metadata }).unwrap();
    let channel_id = file.add_channel(0, "/any", "json", &Default::default()).unwrap();
    for entry in entries {
        let header = MessageHeader { channel_id, sequence: 0, log_time: 0, publish_time: 0 };
        file.write_to_known_channel(&header, entry.to_string().as_bytes()).unwrap();
    }
    file.finish().unwrap();
    file.into_inner().into_inner()
}
