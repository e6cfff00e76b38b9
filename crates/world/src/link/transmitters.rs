//! Threads that encrypt and transmit for a crowded router, on a host with cores to spare.

use std::sync::mpsc::{self, SyncSender, TrySendError};
use std::thread::{self, JoinHandle};

use freshwire::Gathered;

/// The router's own thread is the limit long before these are.
const MAX_THREADS: usize = 4;

/// They start on first use, and end when this is dropped.
#[derive(Default)]
pub(crate) struct Transmitters {
    threads: Option<Vec<(SyncSender<Gathered>, JoinHandle<()>)>>,
}

impl Transmitters {
    /// Has the first thread that is not behind transmit, or else the caller.
    pub(crate) fn transmit(&mut self, mut gathered: Gathered) {
        for (queue, _) in self.threads.get_or_insert_with(start) {
            match queue.try_send(gathered) {
                Ok(()) => return,
                Err(TrySendError::Full(back) | TrySendError::Disconnected(back)) => gathered = back,
            }
        }
    }
}

fn start() -> Vec<(SyncSender<Gathered>, JoinHandle<()>)> {
    let spare_cores = thread::available_parallelism().map_or(0, |cores| cores.get() - 1);
    let start_one = |_| {
        let (queue, work) = mpsc::sync_channel(1);
        let thread = thread::Builder::new().name("freshwire-send".into());
        Some((queue, thread.spawn(move || work.into_iter().for_each(drop)).ok()?))
    };
    (0..spare_cores.min(MAX_THREADS)).map_while(start_one).collect()
}

impl Drop for Transmitters {
    fn drop(&mut self) {
        for (queue, thread) in self.threads.take().into_iter().flatten() {
            drop(queue);
            let _ = thread.join();
        }
    }
}
