//! What `--json` prints: one object a line, which begins with the version of its form.

use std::io::{self, Write};

use serde::Serialize;

/// Fields may be added to a version, and none is ever changed or taken away.
const VERSION: u32 = 1;

#[derive(Serialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    fields: T,
}

pub(crate) fn print(fields: impl Serialize) -> io::Result<()> {
    write(io::stdout(), fields)
}

/// For statistics, where standard output carries the messages. Nobody need listen.
pub(crate) fn print_status(fields: impl Serialize) {
    let _ = write(io::stderr(), fields);
}

fn write(mut out: impl Write, fields: impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(&Versioned { version: VERSION, fields })?;
    line.push(b'\n');
    out.write_all(&line)
}
