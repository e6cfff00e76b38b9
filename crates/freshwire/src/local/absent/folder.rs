//! Names on one host. Each is a card, and a file beside it that its owner keeps locked.
//!
//! The system lifts that lock when the owner ends. The files that it leaves are removed by whoever
//! next lists. All of this happens under one lock for the folder, so a look is never mistaken for
//! an owner.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, io};

use super::card::{CARD_EXTENSION, FOLDER_VARIABLE, hashed, lock_within, read_card, write_card};
use crate::ServiceInfo;

/// A locked file cannot be read on Windows, so the card is not what is locked.
const HOLD_EXTENSION: &str = "fwhold";
const FOLDER_LOCK: &str = "names.lock";
const LOCK_PATIENCE: Duration = Duration::from_secs(5);

/// A name that this process holds.
pub(super) struct Claim {
    path: PathBuf,
    hold: Locked,
}

impl Claim {
    /// `None` if somebody has the name.
    pub(super) fn new(service: &ServiceInfo) -> io::Result<Option<Self>> {
        let folder = folder();
        fs::create_dir_all(&folder)?;
        let _lock = Locked::folder(&folder, LOCK_PATIENCE)?;
        let path = folder.join(hashed(&service.name)).with_extension(HOLD_EXTENSION);
        let Some(hold) = Locked::if_free(&path)? else { return Ok(None) };
        write_card(File::create(path.with_extension(CARD_EXTENSION))?, service)?;
        Ok(Some(Self { path, hold }))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if let Ok(_lock) =
            Locked::folder(self.path.parent().expect("it was joined"), Duration::ZERO)
        {
            self.hold.unlock();
            remove_name(&self.path);
        }
    }
}

/// The services that listen on this host, by name.
pub(crate) fn services() -> io::Result<Vec<ServiceInfo>> {
    match services_in(&folder()) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        Err(cause) => {
            Err(io::Error::new(cause.kind(), format!("cannot read {}: {cause}", describe())))
        }
        services => services,
    }
}

fn services_in(folder: &Path) -> io::Result<Vec<ServiceInfo>> {
    let _lock = Locked::folder(folder, LOCK_PATIENCE)?;
    let mut services = Vec::new();
    for path in folder.read_dir()?.flatten().map(|entry| entry.path()) {
        if path.extension().is_none_or(|extension| extension != HOLD_EXTENSION) {
            continue;
        }
        match Locked::if_free(&path).map(|hold| hold.is_some()) {
            Ok(true) => remove_name(&path),
            Ok(false) => services.extend(read_card(&path.with_extension(CARD_EXTENSION))),
            Err(_) => {}
        }
    }
    services.sort_unstable_by(|one, other| one.name.cmp(&other.name));
    Ok(services)
}

/// On Windows each user has a temporary folder of their own.
fn folder() -> PathBuf {
    let chosen = env::var_os(FOLDER_VARIABLE).and_then(|path| std::path::absolute(path).ok());
    chosen.unwrap_or_else(|| env::temp_dir().join("freshwire"))
}

/// For error messages.
pub(super) fn describe() -> String {
    format!("the folder {} (set {FOLDER_VARIABLE} to use another)", folder().display())
}

/// What cannot be removed does no harm, as nobody has it locked.
fn remove_name(hold: &Path) {
    let _ = fs::remove_file(hold.with_extension(CARD_EXTENSION));
    let _ = fs::remove_file(hold);
}

struct Locked(File);

impl Locked {
    fn folder(folder: &Path, patience: Duration) -> io::Result<Self> {
        let file = open(&folder.join(FOLDER_LOCK))?;
        lock_within(&file, patience).map(|()| Self(file))
    }

    fn if_free(path: &Path) -> io::Result<Option<Self>> {
        let file = open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    fn unlock(&self) {
        let _ = self.0.unlock();
    }
}

impl Drop for Locked {
    fn drop(&mut self) {
        // Windows may take its time to unlock a file that is only closed.
        self.unlock();
    }
}

fn open(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(false).open(path)
}
