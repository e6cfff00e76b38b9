//! The reading end of a stream, which never blocks: it claims frames, and hands over those that
//! its ledger finds fit.

use std::io;
use std::sync::{Arc, Weak};
use std::task::Waker;

use freshwire_shm::frames::{Area, Claim, Claimer, Control, Farewell, Gap, Gaps};
use freshwire_shm::{Corrupt, Handle};

use super::frame::{Held, View};
use super::ledger::Ledger;
use super::{Ended, Frame, Info, Item, ReaderStats, RecvError, Signal};
use crate::ForkGuard;
use crate::fork::Unshared;
use crate::inspect::Listing;

/// What a reader needs to join a stream.
pub(crate) struct Keys {
    pub(crate) holds: usize,
    /// Whether both processes have heavy barriers.
    pub(crate) heavy_barriers: bool,
    /// Our clock minus the producer's.
    pub(crate) clock_lead: i64,
    pub(crate) control: Handle,
    /// At least the producer's own.
    pub(crate) areas: Vec<Handle>,
    pub(crate) leases: Vec<Unshared<Handle>>,
}

pub(crate) struct Inlet {
    claimer: Claimer,
    /// Let go at the end, so that the memory goes back even if the reader is kept.
    view: Result<Arc<View>, Ended>,
    signal: Arc<Signal>,
    info: Info,
    clock_lead: i64,
    wanted_from: u64,
    /// Whether the producer may wait for a frame to be claimed.
    is_awaited: bool,
    /// Whether it is still the producer's reader once it has reported the end.
    stays: bool,
    /// How often the last frame had been forwarded.
    hops: u8,
    ledger: Ledger,
    /// Why the last search found no frame, unless there was none yet.
    obstacle: Option<RecvError>,
    /// A frame that waits for the gaps before it to be handed over.
    set_aside: Option<Frame>,
    passed_over: Gaps,
}

impl Inlet {
    /// Maps a stream. `connect` is given this end's signal, for the producer's doorbell to wake,
    /// and returns the doorbell that wakes the producer's.
    pub(crate) fn join(
        info: Info,
        keys: Keys,
        connect: impl FnOnce(&Arc<Signal>) -> io::Result<Waker>,
    ) -> io::Result<Self> {
        let shape = info.shape(keys.holds);
        let control = Control::join(&keys.control, shape, keys.heavy_barriers)?;
        let areas = keys.areas.into_iter().map(Area::join).collect::<io::Result<_>>()?;
        let signal = Signal::new(control.reader_bell());
        let claimer = Claimer::new(control);
        let view = View {
            guard: ForkGuard::new(),
            holds: claimer.holds(),
            held: (0..keys.holds).map(|_| Held::default()).collect(),
            areas,
            leases: keys.leases,
            frame_bytes: info.frame_bytes,
            doorbell: connect(&signal)?,
        };
        Ok(Self {
            claimer,
            view: Ok(Arc::new(view)),
            signal,
            clock_lead: keys.clock_lead,
            wanted_from: 0,
            is_awaited: info.lossless,
            stays: false,
            hops: 0,
            ledger: Ledger::default(),
            obstacle: None,
            set_aside: None,
            passed_over: Gaps::default(),
            info,
        })
    }

    /// Counts its frames and gaps there.
    pub(super) fn list_as(&mut self, listing: Listing) {
        self.ledger.listing = listing;
    }

    pub(crate) fn info(&self) -> &Info {
        &self.info
    }

    /// [`Signal::watch`] it to be woken by a frame, a gap, a retraction or the end.
    pub(crate) fn signal(&self) -> &Arc<Signal> {
        &self.signal
    }

    pub(super) fn view(&self) -> Weak<View> {
        self.view.as_ref().map_or_else(|_| Weak::new(), Arc::downgrade)
    }

    /// Makes it leave only when it is dropped, as a courier still has frames under way at the end.
    pub(crate) fn stay_after_end(&mut self) {
        self.stays = true;
    }

    /// The latest virtual time that the producer, or a stage that it forwards, has retracted.
    pub(crate) fn retracted_through(&self) -> Option<u64> {
        let areas = self.view.as_ref().ok()?.areas.iter().take(usize::from(self.hops) + 1);
        areas.filter_map(Area::retracted_through).max()
    }

    /// The next frame or gap.
    #[inline(always)]
    pub(crate) fn next(&mut self) -> Result<Option<Item>, RecvError> {
        match self.next_frame() {
            Some(frame) => Ok(Some(Item::Frame(frame))),
            None => self.next_gap(),
        }
    }

    /// The next item, if that is a frame.
    #[inline(never)]
    pub(super) fn next_frame(&mut self) -> Option<Frame> {
        if !self.ledger.gaps.is_empty() {
            return None;
        }
        let frame = self.find(self.wanted_from)?;
        if !self.ledger.gaps.is_empty() {
            self.set_aside = Some(frame);
            return None;
        }
        self.ledger.hand_over(&frame);
        Some(frame)
    }

    fn next_gap(&mut self) -> Result<Option<Item>, RecvError> {
        // An error that gives way to a gap comes again later.
        match (self.ledger.gaps.pop(), self.obstacle.take()) {
            (None, Some(error)) => Err(error),
            (gap, _) => Ok(gap.map(Item::Gap)),
        }
    }

    /// The newest frame that can be used without those before it, or else the next.
    pub(crate) fn newest(&mut self) -> Result<Option<Frame>, RecvError> {
        let newest = self.claimer.newest_independent().unwrap_or(0);
        let found = self.find(self.wanted_from.max(newest));
        if found.is_some() || matches!(self.obstacle, Some(RecvError::Ended(_))) {
            self.passed_over.clear();
            while let Some(gap) = self.ledger.gaps.pop() {
                self.passed_over.push(gap);
            }
        }
        match found {
            Some(frame) => {
                self.ledger.hand_over(&frame);
                Ok(Some(frame))
            }
            None => self.obstacle.take().map_or(Ok(None), Err),
        }
    }

    /// Whether [`next`](Self::next) would give neither an item nor an error.
    #[inline(always)]
    pub(super) fn is_idle(&self) -> bool {
        !self.has_news()
            && self.ledger.last_gap.is_none()
            && self.ledger.gaps.is_empty()
            && self.view.is_ok()
            && self.claimer.free_hold().is_some()
    }

    /// Whether another look would come to anything, after one that did not.
    #[inline(always)]
    pub(super) fn has_news(&self) -> bool {
        self.claimer.has_news() || self.signal.ended().is_some()
    }

    /// The gaps before what [`newest`](Self::newest) last gave.
    pub(crate) fn passed_over(&self) -> &[Gap] {
        self.passed_over.as_slice()
    }

    /// The first frame from `wanted_from` on that is fit to hand over. All before it become gaps.
    #[inline(always)]
    fn find(&mut self, wanted_from: u64) -> Option<Frame> {
        if self.obstacle.is_some() {
            self.obstacle = None;
        }
        // Only a producer that keeps writing can use up these turns, and it rings when it does.
        for _ in 0..2 * self.claimer.slots() {
            let found = match self.set_aside.take() {
                Some(frame) => Found::Frame(frame),
                None => self.claim(),
            };
            let frame = match found {
                Found::Frame(frame) => frame,
                Found::Again => continue,
                Found::Nothing => break,
            };
            match self.ledger.judge(&frame, wanted_from) {
                Some(cause) => self.ledger.miss(Gap::at(frame.time(), cause)),
                None => return Some(frame),
            }
        }
        if self.ledger.has_dependents
            && let Some(gap) = self.ledger.last_gap
        {
            self.ask_for_independent(gap.last);
        }
        None
    }

    #[inline(always)]
    fn claim(&mut self) -> Found {
        let Ok(view) = &self.view else {
            self.explain(Ok(Claim::Nothing));
            return Found::Nothing;
        };
        // Read before the ring, so that the end never overtakes a frame.
        let has_ended = self.claimer.farewell().is_some() || self.signal.ended().is_some();
        let claim = self.claimer.claim(
            |gap| self.ledger.miss(gap),
            #[inline(always)]
            |hold, frame| {
                view.areas[0].prefetch(frame.start);
                view.held[hold].set(frame, self.clock_lead);
                self.hops = frame.hops;
            },
        );
        let found = match claim {
            Ok(Claim::Frame(hold)) => {
                let frame = Frame::new(Arc::clone(view), hold);
                if let Err(fault) = frame.check() {
                    self.explain(Err(fault));
                    return Found::Nothing;
                }
                Found::Frame(frame)
            }
            Ok(Claim::Again) => Found::Again,
            Ok(Claim::Nothing) if !has_ended => return Found::Nothing,
            claim => {
                self.explain(claim);
                return Found::Nothing;
            }
        };
        if self.is_awaited {
            self.wake_producer();
        }
        found
    }

    /// Notes why no frame can be had.
    #[cold]
    fn explain(&mut self, claim: Result<Claim, Corrupt>) {
        self.obstacle = Some(match (&self.view, claim) {
            (Err(ended), _) => ended.clone().into(),
            (Ok(view), Ok(Claim::NoHold)) => RecvError::TooManyHeld { limit: view.held.len() },
            (Ok(_), Ok(_)) => self.conclude().into(),
            (Ok(_), Err(fault)) => self.leave(Ended::corrupt(fault)).into(),
        });
    }

    #[cold]
    fn conclude(&mut self) -> Ended {
        let reason = match (self.claimer.farewell(), self.signal.ended()) {
            (Some(Farewell::Finished), _) => Ended::Finished,
            (None, Some(reason)) => reason.clone(),
            _ => Ended::Broken("its producer found the shared memory corrupt".into()),
        };
        if self.stays { reason } else { self.leave(reason) }
    }

    #[cold]
    fn leave(&mut self, reason: Ended) -> Ended {
        self.claimer.leave();
        self.wake_producer();
        self.view = Err(reason.clone());
        reason
    }

    /// Makes gaps of the frames before `time`, and tells the producer.
    pub(crate) fn skip_to(&mut self, time: u64) {
        if time > self.wanted_from {
            self.wanted_from = time;
            self.claimer.want_from(time);
            self.wake_producer();
        }
    }

    /// Asks the producer for an independent frame, unless it has published one after `time`.
    pub(crate) fn ask_for_independent(&self, time: u64) {
        if let Ok(view) = &self.view {
            view.ask_for_independent(time);
        }
    }

    /// The virtual time of the last frame or gap that was claimed.
    pub(crate) fn latest(&self) -> Option<u64> {
        self.claimer.latest()
    }

    /// Makes a producer that waits look again.
    #[inline]
    pub(crate) fn wake_producer(&mut self) {
        if self.claimer.ring()
            && let Ok(view) = &self.view
        {
            view.doorbell.wake_by_ref();
        }
    }

    pub(crate) fn stats(&self) -> ReaderStats {
        let held = self.claimer.holds().in_use().saturating_sub(self.set_aside.is_some().into());
        ReaderStats { held, ..self.ledger.stats.clone() }
    }
}

impl Drop for Inlet {
    fn drop(&mut self) {
        self.set_aside = None;
        self.leave(Ended::ReaderLeft);
    }
}

enum Found {
    Frame(Frame),
    Again,
    Nothing,
}
