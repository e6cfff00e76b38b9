//! Adding readers to a stream while it runs, and taking them away.

use std::io;
use std::sync::{Arc, Weak};
use std::task::{Wake, Waker};
use std::time::Duration;

use freshwire_shm::frames::{Control, Feed};
use freshwire_shm::{Biased, Handle, has_heavy_barrier};

use super::frame::View;
use super::port::Port;
use super::producer::{Producer, visit};
use super::{Audience, Ended, Info, Inlet, Keys, Memory, OpenError, Signal};
use crate::driver::waker_fn;
use crate::fork::ForkPause;
use crate::inspect::Figures;
use crate::link::{Link, Status};

/// How many times a frame can be forwarded.
pub(crate) const MAX_HOPS: usize = 7;

/// A reader that only carries frames on, to a reader elsewhere. Called with no stream locked.
pub(crate) trait Courier: Send + Sync {
    /// How many bytes could be delivered in time, if a frame is published every `interval`.
    fn budget(&self, interval: Duration) -> usize;

    /// Whether all that it has taken from its inlet, and the end if the stream is finished, has
    /// arrived or been given up. It calls [`Inlet::wake_producer`] when that comes true.
    fn has_delivered(&self) -> bool;
}

/// A stream, as whoever adds readers to it sees it. Usable from any thread.
#[derive(Clone)]
pub(crate) struct Source(pub(super) Arc<Fixed>);

/// A [`Source`] that does not keep its stream's memory.
pub(crate) struct WeakSource(Weak<Fixed>);

impl WeakSource {
    pub(crate) fn upgrade(&self) -> Option<Source> {
        self.0.upgrade().map(Source)
    }
}

/// What does not change while a stream runs.
pub(super) struct Fixed {
    pub(super) producer: Arc<Biased<Producer>>,
    pub(super) info: Info,
    pub(super) audience: Audience,
    pub(super) memory: Memory,
    pub(super) stride: usize,
    /// Whether a reader's control area is allocated when it joins, and not as it is used.
    pub(super) commits: bool,
    pub(super) area: Arc<Handle>,
    pub(super) upstream: Option<Arc<View>>,
}

/// What a path needs to bring a reader to a stream.
pub(crate) struct Invitation<'a> {
    pub(crate) holds: usize,
    pub(crate) control: &'a Handle,
    pub(crate) areas: Vec<&'a Handle>,
    /// Those of the stages before this one.
    pub(crate) leases: Vec<&'a Handle>,
    /// The producer's, for the reader's doorbell to wake.
    pub(crate) signal: &'a Arc<Signal>,
    /// To be woken once no process can touch the frames that the reader held.
    pub(crate) gone: Waker,
}

/// One reader of a stream. Dropping this changes nothing.
#[derive(Clone)]
pub(crate) struct Attachment {
    /// The producer's. It wakes when the reader skips, wishes, leaves, or claims without loss.
    pub(crate) signal: Arc<Signal>,
    /// The reader's, if it is in this process.
    inside: Weak<Signal>,
}

impl Attachment {
    /// Ends the stream for this reader. The producer of an audience of one is given `reason`, and
    /// so is a reader in this process, after what it has been sent.
    pub(crate) fn abort(&self, reason: Ended) {
        self.signal.end(reason.clone());
        self.inside.upgrade().inspect(|signal| signal.end(reason));
    }
}

impl Source {
    pub(crate) fn downgrade(&self) -> WeakSource {
        WeakSource(Arc::downgrade(&self.0))
    }

    pub(crate) fn info(&self) -> &Info {
        &self.0.info
    }

    pub(super) fn figures(&self) -> Figures {
        visit(&self.0.producer, Producer::figures)
    }

    pub(super) fn is_shared(&self) -> bool {
        matches!(self.0.audience, Audience::Many { .. })
    }

    /// Ends the stream for one of many readers.
    pub(super) fn withdraw(&self, reader: &Attachment) {
        visit(&self.0.producer, |producer| producer.withdraw(&reader.signal));
    }

    /// Why one of many readers gets no more frames, if it does not.
    pub(super) fn ending_of(&self, reader: &Attachment) -> Option<Ended> {
        let ended =
            || self.0.producer.guest().with_mutex(|producer| producer.ending_of(&reader.signal));
        reader.signal.ended().cloned().or_else(ended)
    }

    /// Makes the peer of `link` a reader, from the next frame on, until the channel ends.
    pub(crate) fn offer(&self, link: &dyn Link) -> Result<Attachment, OpenError> {
        if let Status::Closed(closed) = link.status() {
            return Err(Ended::Channel(closed).into());
        }
        let holds = match self.0.audience {
            Audience::One { holds } => holds,
            Audience::Many { .. } => link.stream_holds(self.info()),
        };
        let attachment = link.offer_stream(self, holds)?;
        link.streams().follow(&attachment.signal);
        Ok(attachment)
    }

    /// Adds a reader in another process. `connect` sends it the invitation, and returns the
    /// doorbell that wakes its watchers, which is kept until the reader has gone.
    pub(crate) fn attach(
        &self,
        holds: usize,
        heavy_barriers: bool,
        connect: impl FnOnce(Invitation<'_>) -> Result<Waker, OpenError>,
    ) -> Result<Attachment, OpenError> {
        self.add_port(holds, heavy_barriers, connect, |_| ())
    }

    /// Adds a reader in this process. Its watchers are woken on the producer's thread, and the
    /// producer's on the reader's, with no stream locked. Dropping a frame wakes nobody, unless it
    /// is the last trace of a reader that has been dropped.
    pub(crate) fn attach_inside(
        &self,
        holds: usize,
        courier: Option<Arc<dyn Courier>>,
    ) -> Result<(Inlet, Attachment), OpenError> {
        let mut joined = None;
        let connect = |invitation: Invitation<'_>| {
            let inlet = self.join_inside(invitation).map_err(OpenError::io("join a stream"))?;
            Ok(doorbell_inside(joined.insert(inlet).signal(), None))
        };
        let attachment = self.add_port(holds, has_heavy_barrier(), connect, |port| {
            (port.is_inside, port.courier) = (true, courier);
        })?;
        let inlet = joined.expect("a port has a reader");
        let inside = Arc::downgrade(inlet.signal());
        Ok((inlet, Attachment { inside, ..attachment }))
    }

    fn join_inside(&self, invitation: Invitation<'_>) -> io::Result<Inlet> {
        let own = |files: &[&Handle]| -> io::Result<Vec<_>> {
            files.iter().map(|file| file.try_clone()).collect()
        };
        let pause = ForkPause::begin();
        let leases = own(&invitation.leases)?.into_iter().map(|it| pause.unshare(it)).collect();
        drop(pause);
        let keys = Keys {
            holds: invitation.holds,
            heavy_barriers: has_heavy_barrier(),
            clock_lead: 0,
            control: invitation.control.try_clone()?,
            areas: own(&invitation.areas)?,
            leases,
        };
        let doorbell = doorbell_inside(invitation.signal, Some(invitation.gone));
        Inlet::join(self.info().clone(), keys, |_| Ok(doorbell))
    }

    fn add_port(
        &self,
        holds: usize,
        heavy_barriers: bool,
        connect: impl FnOnce(Invitation<'_>) -> Result<Waker, OpenError>,
        adapt: impl FnOnce(&mut Port),
    ) -> Result<Attachment, OpenError> {
        let Fixed { producer, audience, memory, stride, .. } = &*self.0;
        let added = if let Audience::Many { .. } = audience { holds } else { 0 };
        if added > 0 {
            let grant = memory.reserve(added, *stride)?;
            visit(producer, |producer| producer.add_holds(added, grant))?;
        }
        let mut port = self
            .make_port(holds, heavy_barriers, connect)
            .inspect_err(|_| visit(producer, |producer| producer.remove_holds(added)))?;
        adapt(&mut port);
        let signal = Arc::clone(&port.signal);
        visit(producer, |producer| producer.add_port(port));
        Ok(Attachment { signal, inside: Weak::new() })
    }

    fn make_port(
        &self,
        holds: usize,
        heavy_barriers: bool,
        connect: impl FnOnce(Invitation<'_>) -> Result<Waker, OpenError>,
    ) -> Result<Port, OpenError> {
        let (control, file) =
            Control::create(self.info().shape(holds), heavy_barriers, self.0.commits)
                .map_err(OpenError::io("make a stream's control area"))?;
        let signal = Signal::new(control.producer_bell());
        let upstream = self.0.upstream.iter();
        let earlier_areas = upstream.clone().flat_map(|view| &view.areas).map(|area| area.file());
        let doorbell = connect(Invitation {
            holds,
            control: &file,
            areas: [&*self.0.area].into_iter().chain(earlier_areas).collect(),
            leases: upstream.flat_map(|view| &view.leases).map(|lease| &**lease).collect(),
            signal: &signal,
            gone: self.on_reader_gone(&signal),
        })?;
        let mut feed = Feed::new(control);
        if self.0.commits {
            feed.reserve();
        }
        Ok(Port::new(feed, signal, doorbell, holds))
    }

    fn on_reader_gone(&self, signal: &Arc<Signal>) -> Waker {
        let (signal, producer) = (Arc::downgrade(signal), Arc::downgrade(&self.0.producer));
        waker_fn(move || {
            if let Some((signal, producer)) = signal.upgrade().zip(producer.upgrade()) {
                signal.mark_reader_gone();
                visit(&producer, Producer::settle);
            }
        })
    }
}

/// Wakes the watchers of an end in this process.
struct InsideDoorbell {
    signal: Weak<Signal>,
    on_drop: Option<Waker>,
}

fn doorbell_inside(signal: &Arc<Signal>, on_drop: Option<Waker>) -> Waker {
    Arc::new(InsideDoorbell { signal: Arc::downgrade(signal), on_drop }).into()
}

impl Wake for InsideDoorbell {
    fn wake(self: Arc<Self>) {
        self.signal.upgrade().inspect(|signal| signal.wake_watchers());
    }
}

impl Drop for InsideDoorbell {
    fn drop(&mut self) {
        self.on_drop.take().into_iter().for_each(Waker::wake);
    }
}
