//! The reading end of a stream, which never blocks: it claims frames, and judges them.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Weak};
use std::task::Waker;

use freshwire_proto::Time;
use freshwire_shm::frames::{
    Area, Claim, Claimer, Control, Descriptor, Farewell, Gap, GapCause, Gaps,
};

use super::frame::View;
use super::{Ended, Frame, Info, Item, ReaderStats, RecvError, Signal};
use crate::message::has_expired;

/// What a reader needs to join a stream.
pub(crate) struct Keys {
    pub(crate) holds: usize,
    /// Whether both processes have heavy barriers.
    pub(crate) heavy_barriers: bool,
    /// Our clock minus the producer's.
    pub(crate) clock_lead: i64,
    pub(crate) control: OwnedFd,
    /// At least the producer's own.
    pub(crate) areas: Vec<OwnedFd>,
    pub(crate) leases: Vec<OwnedFd>,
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
    /// A frame that waits for the gaps before it to be handed over.
    set_aside: Option<Frame>,
    passed_over: Gaps,
}

/// What has become of the frames so far.
struct Ledger {
    /// Those that the application has not been told of.
    gaps: Gaps,
    /// The last gap, unless a frame has been handed over since.
    last_gap: Option<Gap>,
    has_dependents: bool,
    /// Whether a dependent frame is withheld after a gap.
    withholds: bool,
    stats: ReaderStats,
}

impl Ledger {
    fn miss(&mut self, gap: Gap) {
        self.gaps.push(gap);
        self.stats.missed.count(gap);
        self.last_gap = Some(gap);
    }

    /// Why `frame` is not to be handed over, if it is not.
    #[inline(always)]
    fn judge(&mut self, frame: &Frame, wanted_from: u64) -> Option<GapCause> {
        self.has_dependents |= frame.is_dependent();
        if frame.time() < wanted_from {
            Some(GapCause::Skipped)
        } else if frame.is_retracted() {
            Some(GapCause::Retracted)
        } else if has_expired(frame.stamp()) {
            Some(GapCause::Expired)
        } else if frame.is_dependent() && self.withholds {
            let joined_late = (self.stats.frames == 0).then_some(GapCause::Skipped);
            self.last_gap.map(|gap| gap.cause).or(joined_late)
        } else {
            None
        }
    }

    #[inline(always)]
    fn hand_over(&mut self, frame: &Frame) {
        self.stats.frames += 1;
        self.stats.bytes += frame.len() as u64;
        self.last_gap = None;
    }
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
        let control = Control::join(keys.control.as_fd(), shape, keys.heavy_barriers)?;
        let areas = keys.areas.into_iter().map(Area::join).collect::<io::Result<_>>()?;
        let signal = Signal::new(control.reader_bell());
        let claimer = Claimer::new(control);
        let view = View {
            holds: claimer.holds(),
            clones: (0..keys.holds).map(|_| AtomicUsize::new(0)).collect(),
            areas,
            leases: keys.leases,
            frame_bytes: info.frame_bytes,
            doorbell: connect(&signal)?,
        };
        let (gaps, stats) = Default::default();
        Ok(Self {
            claimer,
            view: Ok(Arc::new(view)),
            signal,
            clock_lead: keys.clock_lead,
            wanted_from: 0,
            is_awaited: info.lossless,
            stays: false,
            hops: 0,
            ledger: Ledger { gaps, last_gap: None, has_dependents: false, withholds: true, stats },
            set_aside: None,
            passed_over: Gaps::default(),
            info,
        })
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

    /// Hands over dependent frames after a gap too, for a reader further on to judge.
    pub(crate) fn pass_dependents(&mut self) {
        self.ledger.withholds = false;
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
    #[inline]
    pub(crate) fn next(&mut self) -> Result<Option<Item>, RecvError> {
        if self.ledger.gaps.is_empty() {
            let found = self.find(self.wanted_from);
            if self.ledger.gaps.is_empty() {
                return Ok(found?.inspect(|frame| self.ledger.hand_over(frame)).map(Item::Frame));
            }
            // An error comes again at the next call.
            self.set_aside = found.ok().flatten();
        }
        Ok(self.ledger.gaps.pop().map(Item::Gap))
    }

    /// The newest frame that can be used without those before it, or else the next.
    #[inline]
    pub(crate) fn newest(&mut self) -> Result<Option<Frame>, RecvError> {
        let newest = self.claimer.newest_independent().unwrap_or(0);
        let found = self.find(self.wanted_from.max(newest));
        if matches!(found, Ok(Some(_)) | Err(RecvError::Ended(_))) {
            self.passed_over.clear();
            while let Some(gap) = self.ledger.gaps.pop() {
                self.passed_over.push(gap);
            }
        }
        Ok(found?.inspect(|frame| self.ledger.hand_over(frame)))
    }

    /// The gaps before what [`newest`](Self::newest) last gave.
    pub(crate) fn passed_over(&self) -> &[Gap] {
        self.passed_over.as_slice()
    }

    /// The first frame from `wanted_from` on that is fit to hand over. All before it become gaps.
    #[inline(always)]
    fn find(&mut self, wanted_from: u64) -> Result<Option<Frame>, RecvError> {
        // Only a producer that keeps writing can use up these turns, and it rings when it does.
        for _ in 0..2 * self.claimer.slots() {
            let frame = match self.set_aside.take() {
                Some(frame) => frame,
                None => match self.claim()? {
                    Found::Frame(frame) => frame,
                    Found::Again => continue,
                    Found::Nothing => break,
                },
            };
            match self.ledger.judge(&frame, wanted_from) {
                Some(cause) => self.ledger.miss(Gap::at(frame.time(), cause)),
                None => return Ok(Some(frame)),
            }
        }
        if self.ledger.has_dependents
            && let Some(gap) = self.ledger.last_gap
        {
            self.ask_for_independent(gap.to);
        }
        Ok(None)
    }

    #[inline(always)]
    fn claim(&mut self) -> Result<Found, RecvError> {
        let view = self.view.as_ref().map_err(Ended::clone)?;
        // Read before the ring, so that the end never overtakes a frame.
        let has_ended = self.claimer.farewell().is_some() || self.signal.ended().is_some();
        let claim = self.claimer.claim(|gap| self.ledger.miss(gap));
        let found = match claim {
            Ok(Claim::Frame(hold, descriptor)) => {
                let descriptor = on_own_clock(descriptor, self.clock_lead);
                self.hops = descriptor.hops;
                let frame = Frame::new(Arc::clone(view), hold, descriptor);
                frame.check().map(|()| Found::Frame(frame))
            }
            Ok(Claim::Again) => Ok(Found::Again),
            Ok(Claim::Nothing) if has_ended => return Err(self.conclude().into()),
            Ok(Claim::Nothing) => return Ok(Found::Nothing),
            Ok(Claim::NoHold) => return Err(RecvError::TooManyHeld { limit: view.clones.len() }),
            Err(fault) => Err(fault),
        };
        if self.is_awaited {
            self.wake_producer();
        }
        found.map_err(|fault| self.leave(Ended::corrupt(fault)).into())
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
        let held = self.claimer.holds().in_use() - usize::from(self.set_aside.is_some());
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

/// The clocks differ only across time namespaces.
#[inline(always)]
fn on_own_clock(mut frame: Descriptor, clock_lead: i64) -> Descriptor {
    frame.born = frame.born.saturating_add(clock_lead);
    if frame.expires != Time::NEVER.as_nanos() {
        frame.expires = frame.expires.saturating_add(clock_lead);
    }
    frame
}
