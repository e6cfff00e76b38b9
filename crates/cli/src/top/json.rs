//! One refresh, as JSON.

use std::io;

use freshwire::inspect::{Flow, Row};
use serde_json::{Value, json};

use super::source::Report;
use crate::figures::millis;

pub(super) fn print(Report { rows, silent, hub }: &Report) -> io::Result<()> {
    let rows: Vec<_> = rows.iter().map(row).collect();
    crate::json::print(json!({"rows": rows, "silent_pids": silent, "hub": hub}))
}

fn row(row: &Row) -> Value {
    json!({
        "pid": row.pid,
        "program": row.program,
        "id": row.id,
        "role": row.role.to_string(),
        "name": row.name,
        "stream": row.stream,
        "peer": row.peer,
        "path": row.path.map(|path| path.to_string()),
        "unreachable": row.is_unreachable,
        "closed": row.is_closed,
        "peers": row.peers,
        "sent": row.sent.map(flow),
        "received": row.received.map(flow),
        "age_p50_ms": row.age_p50.map(millis),
        "age_p99_ms": row.age_p99.map(millis),
        "waiting": row.waiting,
        "queue_fill": row.queue_fill,
        "loss": row.loss,
        "rtt_ms": row.rtt.map(millis),
        "gaps_per_second": row.gaps_per_second,
    })
}

fn flow(flow: Flow) -> Value {
    json!({
        "messages_per_second": flow.messages_per_second,
        "bytes_per_second": flow.bytes_per_second,
        "replaced_per_second": flow.replaced_per_second,
    })
}
