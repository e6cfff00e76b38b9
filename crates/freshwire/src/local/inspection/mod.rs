//! How `freshwire top` reaches the processes of its user: a question, and an answer, in text.
//!
//! Each driver listens on an abstract socket, `freshwire/USER/FOLDER/PID/NONCE`. It is no file, so
//! a kill leaves nothing behind. Any user can knock at one or bind one, so both sides ask the
//! kernel who the other is.

mod door;
mod survey;

pub(crate) use door::Door;
pub(crate) use survey::survey;

use super::folder::Folder;
use super::sys::{Socket, own_user};

/// How the names of the doors of this user and folder begin.
fn prefix() -> String {
    format!("freshwire/{}/{}/", own_user(), Folder::current().fingerprint())
}

fn is_own_user(peer: &Socket) -> bool {
    peer.peer_user().is_ok_and(|user| user == own_user())
}
