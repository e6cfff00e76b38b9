//! Tickets in files: `--ticket-file FILE` writes one, and `@FILE` reads it.

use std::fmt::Display;
use std::io::Write;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use crate::text_file;

const LOOK_EVERY: Duration = Duration::from_millis(10);

/// The file appears whole, and only its owner can read it. Unlike `Ticket::save`, this also takes
/// the address that `link` gives and the page that `invite` gives.
pub(crate) fn write(path: &Path, line: &impl Display) -> Result<()> {
    let name = path.display();
    ensure!(
        !path.symlink_metadata().is_ok_and(|found| !found.is_file()),
        "{name} is not a plain file, and would be replaced; give --ticket-file another path"
    );
    let replace = || -> std::io::Result<()> {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
        let mut file = tempfile::NamedTempFile::new_in(folder.unwrap_or(Path::new(".")))
            .map_err(|error| error.kind())?;
        writeln!(file, "{line}")?;
        Ok(file.persist(path).map(drop)?)
    };
    replace().with_context(|| format!("cannot write {name}; give --ticket-file a folder of yours"))
}

/// The name or ticket that `target` is, or that it names as `@FILE`. As either side may start
/// first, the file has `patience` to appear.
pub(crate) fn resolve(target: &str, patience: Duration) -> Result<String> {
    let target = target.trim_start_matches('\u{feff}').trim();
    let Some(name) = target.strip_prefix('@') else { return Ok(target.into()) };
    let (path, began) = (Path::new(name), Instant::now());
    while matches!(path.try_exists(), Ok(false)) {
        ensure!(
            began.elapsed() < patience,
            "there is no file {name}; start the listener with --ticket-file {name}, or copy its file here"
        );
        thread::sleep(LOOK_EVERY);
    }
    let text = text_file::read(path).with_context(|| format!("cannot read {name}"))?;
    match text_file::entries(&text).collect::<Vec<_>>()[..] {
        [ticket] => Ok(ticket.into()),
        [] => bail!("{name} is empty; put the listener's ticket in it"),
        _ => bail!("{name} has several lines; it must hold one ticket, on one line"),
    }
}
