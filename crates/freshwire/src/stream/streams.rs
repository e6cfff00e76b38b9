//! A channel's streams: those that wait to be handed over, and all that must end with it.

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};
use std::time::Duration;

use freshwire_proto::Closed;

use super::{Ended, Inlet, Memory, Signal};
use crate::Options;
use crate::sync::Mutex;

const DEFAULT_LIMIT: usize = 64;

pub(crate) struct Streams {
    pub(super) spin: Duration,
    memory: Option<Memory>,
    /// How many the peer may have open.
    limit: usize,
    any_arrived: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    arrived: VecDeque<Inlet>,
    incoming: Vec<Weak<Signal>>,
    outgoing: Vec<Weak<Signal>>,
    ended: Option<Ended>,
}

impl Streams {
    pub(crate) fn new(options: &Options) -> Arc<Self> {
        Arc::new(Self {
            spin: options.spin,
            memory: options.stream_memory.clone(),
            limit: options.max_streams.unwrap_or(DEFAULT_LIMIT),
            any_arrived: AtomicBool::new(false),
            state: Mutex::default(),
        })
    }

    pub(crate) fn memory(&self) -> Memory {
        self.memory.clone().unwrap_or_else(Memory::of_process)
    }

    /// Whether the peer may open another stream. If not, gives the reason to tell it.
    pub(crate) fn check_room(&self) -> Result<(), String> {
        let incoming = &mut self.state.lock().incoming;
        incoming.retain(|signal| signal.strong_count() > 0);
        if incoming.len() < self.limit {
            return Ok(());
        }
        Err(format!("it has {} open already; close one, or raise its `max_streams`", self.limit))
    }

    /// Queues a stream for the application. The caller then wakes whoever waits for a record.
    pub(crate) fn deliver(&self, inlet: Inlet) {
        let mut state = self.state.lock();
        if let Some(ended) = &state.ended {
            inlet.signal().end_quietly(ended.clone());
        }
        state.incoming.push(Arc::downgrade(inlet.signal()));
        state.arrived.push_back(inlet);
        self.any_arrived.store(true, SeqCst);
    }

    #[inline]
    pub(crate) fn any_arrived(&self) -> bool {
        self.any_arrived.load(SeqCst)
    }

    pub(crate) fn take(&self) -> Option<Inlet> {
        let mut state = self.state.lock();
        self.any_arrived.store(state.arrived.len() > 1, SeqCst);
        state.arrived.pop_front()
    }

    /// Makes a stream that this side has opened end with the channel.
    pub(super) fn follow(&self, signal: &Arc<Signal>) {
        let mut state = self.state.lock();
        state.outgoing.retain(|signal| signal.strong_count() > 0);
        state.outgoing.push(Arc::downgrade(signal));
        if let Some(ended) = &state.ended {
            signal.end_quietly(ended.clone());
        }
    }

    /// Ends every stream, and wakes whoever waits on one. What had arrived can still be read.
    pub(crate) fn end(&self, closed: &Closed) {
        let mut state = self.state.lock();
        let ended = state.ended.get_or_insert_with(|| Ended::Channel(closed.clone())).clone();
        let signals = state.incoming.iter().chain(&state.outgoing);
        let signals: Vec<_> = signals.filter_map(Weak::upgrade).collect();
        drop(state);
        signals.iter().for_each(|signal| signal.end(ended.clone()));
    }
}
