//! Answers questions, on the driver.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Weak};

use super::{is_own_user, prefix};
use crate::Driver;
use crate::driver::{Watch, waker_fn};
use crate::local::handshake;
use crate::local::sys::Socket;
use crate::sync::Mutex;

/// One more takes the place of the oldest, so callers that never leave need no timer.
const MAX_CALLERS: usize = 8;
const MAX_QUESTION_BYTES: usize = 256;

/// Dropping it closes the socket, and those of its callers.
pub(crate) struct Door {
    _porter: Arc<Porter>,
}

type Answer = dyn Fn(&str) -> Option<String> + Send + Sync;

struct Porter {
    socket: Arc<Socket>,
    driver: Driver,
    answer: Box<Answer>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    watch: Option<Watch>,
    callers: BTreeMap<u64, (Arc<Socket>, Watch)>,
    last_caller: u64,
}

impl Door {
    /// A caller to whose question `answer` gives nothing is dropped.
    pub(crate) fn open(
        driver: &Driver,
        answer: impl Fn(&str) -> Option<String> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        // Nobody can take a name first that they cannot guess.
        let nonce = handshake::nonce()?.into_iter().fold(0, |all, byte| all << 8 | u64::from(byte));
        let name = format!("{}{}/{nonce:x}", prefix(), std::process::id());
        let socket = Arc::new(Socket::listen_abstract(&name)?);
        let (answer, state) = (Box::new(answer), Mutex::default());
        let porter = Arc::new(Porter { socket, driver: driver.clone(), answer, state });
        let mut state = porter.state.lock();
        state.watch = Some(porter.watch(&porter.socket, Porter::greet_callers)?);
        drop(state);
        Ok(Self { _porter: porter })
    }
}

impl Porter {
    fn watch(
        self: &Arc<Self>,
        socket: &Arc<Socket>,
        work: impl Fn(&Arc<Self>) + Send + Sync + 'static,
    ) -> io::Result<Watch> {
        let this: Weak<Self> = Arc::downgrade(self);
        self.driver.watch(socket.clone(), waker_fn(move || this.upgrade().iter().for_each(&work)))
    }

    fn greet_callers(self: &Arc<Self>) {
        let mut state = self.state.lock();
        // Bounded, so that a stream of callers cannot hold up the driver.
        for _ in 0..MAX_CALLERS {
            let Ok(Some(socket)) = self.socket.accept() else { return };
            // Those that gave up on a stopped process are still in its backlog.
            if !is_own_user(&socket) || socket.is_hung_up() {
                continue;
            }
            state.last_caller += 1;
            let (socket, caller) = (Arc::new(socket), state.last_caller);
            if let Ok(watch) = self.watch(&socket, move |this| this.hear(caller)) {
                state.callers.insert(caller, (socket, watch));
            }
            if state.callers.len() > MAX_CALLERS {
                state.callers.pop_first();
            }
        }
        state.watch.iter().for_each(Watch::rearm);
    }

    fn hear(&self, caller: u64) {
        // It is taken out meanwhile, so that the answer is made with no lock held.
        let Some((socket, watch)) = self.state.lock().callers.remove(&caller) else { return };
        let mut question = [0; MAX_QUESTION_BYTES];
        let stays = match socket.receive(&mut question) {
            Ok(Some((bytes, _))) => str::from_utf8(&question[..bytes])
                .ok()
                .and_then(&self.answer)
                .is_some_and(|answer| socket.send(answer.as_bytes(), None).is_ok()),
            Ok(None) => true,
            Err(_) => false,
        };
        if stays {
            watch.rearm();
            self.state.lock().callers.insert(caller, (socket, watch));
        }
    }
}
