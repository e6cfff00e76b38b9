//! Asks at every door at once, so that a silent process delays the others' answers only once.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::time::Duration;

use freshwire_proto::Time;

use super::{is_own_user, prefix};
use crate::clock;
use crate::local::sys::{self, Socket};

const MAX_ANSWER_BYTES: usize = 64 << 10;

/// A process that owes an answer.
struct Visit {
    pid: u32,
    socket: Socket,
    deadline: Time,
}

/// Puts `question` to each process. `hear` takes an answer, and may give the next question for
/// that process. Returns the processes that were slower than `patience`, or that `hear` refused.
pub(crate) fn survey(
    question: &str,
    patience: Duration,
    mut hear: impl FnMut(&str) -> io::Result<Option<String>>,
) -> io::Result<Vec<u32>> {
    let (mut visits, mut silent) = (Vec::new(), BTreeSet::new());
    for (pid, name) in doors()? {
        match Socket::connect_abstract(&name) {
            Ok(socket) if is_own_user(&socket) => {
                visits.extend(ask(pid, socket, question, patience))
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => _ = silent.insert(pid),
            Err(error) if error.kind() != ErrorKind::ConnectionRefused => return Err(error),
            Ok(_) | Err(_) => {}
        }
    }
    let mut answer = vec![0; MAX_ANSWER_BYTES];
    while let Some(deadline) = visits.iter().map(|visit| visit.deadline).min() {
        sys::wait_for_any(visits.iter().map(|visit| &visit.socket), deadline - clock::now());
        for visit in std::mem::take(&mut visits) {
            match visit.socket.receive(&mut answer) {
                Ok(Some((bytes, _))) => match hear(&String::from_utf8_lossy(&answer[..bytes])) {
                    Ok(Some(next)) => visits.extend(ask(visit.pid, visit.socket, &next, patience)),
                    Ok(None) => {}
                    Err(_) => _ = silent.insert(visit.pid),
                },
                Ok(None) if clock::now() < visit.deadline => visits.push(visit),
                Ok(None) => _ = silent.insert(visit.pid),
                // It has ended, or has closed its last channel.
                Err(_) => {}
            }
        }
    }
    Ok(silent.into_iter().collect())
}

fn ask(pid: u32, socket: Socket, question: &str, patience: Duration) -> Option<Visit> {
    socket.send(question.as_bytes(), None).ok()?;
    Some(Visit { pid, socket, deadline: clock::now() + patience })
}

/// The process and the name of each door. A name is listed again for each of its callers.
fn doors() -> io::Result<BTreeSet<(u32, String)>> {
    let prefix = prefix();
    let door = |name: String| {
        let (pid, nonce) = name.strip_prefix(&prefix)?.split_once('/')?;
        // Any user can bind a name, and one that cannot be dialled must not end the survey.
        u64::from_str_radix(nonce, 16).ok()?;
        Some((pid.parse().ok()?, name))
    };
    Ok(sys::abstract_names()?.into_iter().filter_map(door).collect())
}
