//! Names on one host. Each is a socket in a folder, with a card beside it that describes it.
//!
//! A name lives exactly while its socket accepts connections, so it needs no daemon and ends with
//! its owner. The files of an owner that was killed are removed by whoever next binds or lists.
//! That happens under a lock on the folder, so nobody removes a socket that another has just made.

use std::env;
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::card::{CARD_EXTENSION, FOLDER_VARIABLE, hashed, lock_within, read_card, write_card};
use super::sys::{Socket, own_user};
use crate::ServiceInfo;
use crate::fork::{ForkPause, Unshared};

const SOCKET_EXTENSION: &str = "fwsock";

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
/// A longer name is hashed, so that its socket's address always fits.
const MAX_STEM_BYTES: usize = 64;

const PRIVATE_FOLDER: u32 = 0o700;
/// Whoever can reach the folder may knock. The handshake decides who gets in, and says why not.
const OPEN_SOCKET: u32 = 0o666;
const READABLE_CARD: u32 = 0o644;
const WRITABLE_BY_OTHERS: u32 = 0o022;

/// The folder that holds the names.
#[derive(Clone, Debug)]
pub(super) struct Folder {
    path: PathBuf,
    /// Whether the user chose it, and so decides who shares it.
    chosen: bool,
}

impl Folder {
    pub(super) fn current() -> Self {
        let variable =
            |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        if let Some(path) = variable(FOLDER_VARIABLE) {
            return Self::at(&path);
        }
        // `sudo` may keep another user's variable, and a system service has none.
        let user = own_user();
        let runtime = [variable("XDG_RUNTIME_DIR"), Some(format!("/run/user/{user}").into())];
        let ours = |path: &PathBuf| path.metadata().is_ok_and(|it| it.is_dir() && it.uid() == user);
        let path = match runtime.into_iter().flatten().find(ours) {
            Some(runtime) => runtime.join("freshwire"),
            None => format!("/tmp/freshwire-{user}").into(),
        };
        Self { path, chosen: false }
    }

    pub(super) fn at(path: &Path) -> Self {
        Self { path: std::path::absolute(path).unwrap_or_else(|_| path.into()), chosen: true }
    }

    /// For error messages.
    pub(super) fn describe(&self) -> String {
        format!("the folder {} (set {FOLDER_VARIABLE} to use another)", self.path.display())
    }

    /// The same however its path is spelled, and whether or not it has been made yet.
    pub(super) fn fingerprint(&self) -> String {
        let resolve = |known: &Path| {
            Some(known.canonicalize().ok()?.join(self.path.strip_prefix(known).ok()?))
        };
        let path = self.path.ancestors().find_map(resolve).unwrap_or_else(|| self.path.clone());
        hashed(&path.components().collect::<PathBuf>().to_string_lossy())
    }

    fn socket_path(&self, name: &str) -> PathBuf {
        let mut stem = utf8_percent_encode(name, ESCAPED).to_string();
        if stem.len() > MAX_STEM_BYTES {
            stem = hashed(name);
        }
        self.path.join(stem).with_extension(SOCKET_EXTENSION)
    }

    /// Refuses a default folder that another user has made first, to pose as our services.
    fn check_owner(&self) -> io::Result<()> {
        if self.chosen {
            return Ok(());
        }
        let found = self.path.symlink_metadata()?;
        if !found.is_dir() || found.uid() != own_user() || found.mode() & WRITABLE_BY_OTHERS != 0 {
            return Err(io::Error::other("it is not a folder that only this user can write to"));
        }
        Ok(())
    }

    /// Fails with `NotFound` or `ConnectionRefused` if nobody has the name.
    pub(super) fn dial(&self, name: &str) -> io::Result<Socket> {
        self.check_owner()?;
        Socket::connect(&self.socket_path(name))
    }

    /// Takes a name. Fails with `AddrInUse` if somebody has it.
    pub(super) fn claim(
        &self,
        service: &ServiceInfo,
        patience: Duration,
    ) -> io::Result<(Claim, Socket)> {
        DirBuilder::new().recursive(true).mode(PRIVATE_FOLDER).create(&self.path)?;
        self.check_owner()?;
        let _lock = self.lock(patience)?;
        let path = self.socket_path(&service.name);
        if !is_abandoned(&path) && path.symlink_metadata().is_ok() {
            return Err(ErrorKind::AddrInUse.into());
        }
        remove_name(&path)?;
        let socket = Socket::listen(&path)?;
        let claim = Claim { file: identify(&path)?, path };
        fs::set_permissions(&claim.path, Permissions::from_mode(OPEN_SOCKET))?;
        let card = File::create_new(claim.path.with_extension(CARD_EXTENSION))?;
        card.set_permissions(Permissions::from_mode(READABLE_CARD))?;
        write_card(card, service)?;
        Ok((claim, socket))
    }

    /// The lock is held for microseconds, unless its holder is stopped.
    fn lock(&self, patience: Duration) -> io::Result<FolderLock> {
        let folder = ForkPause::begin().unshare(File::open(&self.path)?);
        lock_within(&folder, patience).map(|()| FolderLock(folder))
    }

    pub(super) fn services(&self) -> io::Result<Vec<ServiceInfo>> {
        let entries = match self.check_owner().and_then(|()| self.path.read_dir()) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let mut services = Vec::new();
        for path in entries.flatten().map(|entry| entry.path()) {
            if path.extension().is_none_or(|extension| extension != SOCKET_EXTENSION) {
                continue;
            }
            if is_abandoned(&path) {
                self.sweep(&path);
            } else {
                let card = read_card(&path.with_extension(CARD_EXTENSION));
                services.extend(card.filter(|card| self.socket_path(&card.name) == path));
            }
        }
        services.sort_unstable_by(|one, other| one.name.cmp(&other.name));
        Ok(services)
    }

    /// Removes a dead owner's files, if that can be done at once.
    fn sweep(&self, socket: &Path) {
        if let Ok(_lock) = self.lock(Duration::ZERO)
            && is_abandoned(socket)
        {
            let _ = remove_name(socket);
        }
    }
}

/// The services that listen on this host, by name.
pub(crate) fn services() -> io::Result<Vec<ServiceInfo>> {
    let folder = Folder::current();
    let explain = |cause| format!("cannot read {}: {cause}", folder.describe());
    folder.services().map_err(|cause| io::Error::new(cause.kind(), explain(cause)))
}

struct FolderLock(Unshared<File>);

impl Drop for FolderLock {
    fn drop(&mut self) {
        // Closing would not do: a child that another thread is starting shares the lock.
        let _ = self.0.unlock();
    }
}

/// A name that this process holds. Drop it before its socket.
pub(super) struct Claim {
    path: PathBuf,
    file: FileId,
}

type FileId = (u64, u64);

impl Claim {
    /// Whether the name still leads to our socket.
    pub(super) fn stands(&self) -> bool {
        identify(&self.path).is_ok_and(|file| file == self.file)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if self.stands() {
            let _ = remove_name(&self.path);
        }
    }
}

fn identify(path: &Path) -> io::Result<FileId> {
    path.symlink_metadata().map(|file| (file.dev(), file.ino()))
}

fn is_abandoned(socket: &Path) -> bool {
    socket.symlink_metadata().is_ok_and(|file| file.file_type().is_socket())
        && Socket::connect(socket).is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused)
}

/// The card goes first: once the socket has gone, the name may be somebody else's.
fn remove_name(socket: &Path) -> io::Result<()> {
    [&socket.with_extension(CARD_EXTENSION), socket].into_iter().try_for_each(|path| {
        match fs::remove_file(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    })
}
