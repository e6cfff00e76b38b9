//! The sending side of a picture.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io, thread};

use freshwire::{
    Channel, Closed, FlushError, Lane, LaneError, Message, Receiver, SendError, Sender,
};
use parking_lot::{Condvar, Mutex};
use thiserror::Error;

use super::drawing::{Drawing, Sketch};
use super::wire::{BLOCK_BYTES, Holes, MAX_DRAWING_BYTES, Order, PARCELS_AN_EVENT, Progress};
use crate::{Attributes, Mode, Splitter, Vertex};

/// One frame travels while the one before is drawn. Each further one would only add lag.
const FRAMES_IN_FLIGHT: u64 = 2;

/// How drawn vertices travel. State changes are always reliable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Delivery {
    /// A lost packet leaves a hole, which is repaired only if the scene stops changing.
    Lossy,
    /// A lost packet is sent again, and its frame waits for it.
    Reliable,
}

/// Why a frame was not sent or shown.
#[derive(Debug, Error)]
#[non_exhaustive]
pub enum PaintError {
    /// The picture has ended, or has refused this program.
    #[error("the picture is gone: {}", .0.reason())]
    Closed(#[from] Closed),
    /// One frame holds too much. The channel is closed, as the state that it set is lost.
    #[error("a frame of {bytes} bytes is past the limit of 256 MiB; swap more often")]
    #[non_exhaustive]
    TooLarge {
        /// Its size.
        bytes: usize,
    },
    /// The last frame was not shown whole in time.
    #[error("the last frame was not shown whole in time; check the link and the picture's host")]
    TimedOut,
    /// The channel's limits are too low for a picture.
    #[error(transparent)]
    Refused(SendError),
    /// The thread that listens to the picture could not be started.
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
}

impl From<SendError> for PaintError {
    fn from(error: SendError) -> Self {
        match error {
            SendError::Closed(closed) => Self::Closed(closed),
            other => Self::Refused(other),
        }
    }
}

/// One program's end of a [`Picture`](crate::Picture): state changes and draws, then a swap.
pub struct Painter {
    sender: Sender,
    delivery: Delivery,
    sketch: Sketch,
    /// The last block of script, against which the next is compressed.
    dictionary: Vec<u8>,
    frames_sent: u64,
    shared: Arc<Shared>,
    /// Unless a thread has it.
    ear: Option<Ear>,
}

struct Shared {
    known: Mutex<Known>,
    changed: Condvar,
}

struct Known {
    progress: Progress,
    closed: Option<Closed>,
    /// The newest drawing, kept for repairs, and its number.
    last: (u64, Arc<Drawing>),
}

impl Painter {
    /// Paints over a channel of [`SERVICE_TYPE`](crate::SERVICE_TYPE). A thread of its own repairs
    /// holes while the program does something else.
    ///
    /// # Errors
    /// If the channel has ended, or no thread can be started.
    pub fn new(channel: Channel, delivery: Delivery) -> Result<Self, PaintError> {
        let mut painter = Self::without_thread(channel, delivery)?;
        if let Some(mut ear) = painter.ear.take() {
            let listen = move || while ear.listen(Duration::MAX).is_ok() {};
            thread::Builder::new()
                .name("freshwire-gl".into())
                .spawn(listen)
                .map_err(PaintError::Thread)?;
        }
        Ok(painter)
    }

    /// As [`new`](Self::new), but holes are repaired only within [`is_ready`](Self::is_ready) and
    /// the calls that wait. It suits a [`Driver`](freshwire::Driver) and virtual time.
    ///
    /// # Errors
    /// If the channel has ended.
    pub fn without_thread(channel: Channel, delivery: Delivery) -> Result<Self, PaintError> {
        let (mut sender, receiver) = channel.split();
        let priority = sender.priority();
        let repairs = sender.lane(0, priority).map_err(|error| match error {
            LaneError::Closed(closed) => PaintError::Closed(closed),
            _ => PaintError::Refused(SendError::LaneClosed),
        })?;
        let known = Known { progress: Progress::START, closed: None, last: Default::default() };
        let shared = Arc::new(Shared { known: Mutex::new(known), changed: Condvar::new() });
        let ear = Some(Ear { receiver, repairs, shared: Arc::clone(&shared) });
        let (sketch, dictionary) = Default::default();
        Ok(Self { sender, delivery, sketch, dictionary, frames_sent: 0, shared, ear })
    }

    /// Adds state changes to the frame. They always arrive, in order with the draws.
    pub fn state(&mut self, bytes: &[u8]) {
        self.sketch.state.extend_from_slice(bytes);
    }

    /// Adds a draw to the frame. With [`Delivery::Lossy`], any of its primitives may be lost.
    pub fn draw(&mut self, mode: Mode, attributes: Attributes, vertices: &[Vertex]) {
        self.sketch.draw(Splitter::new(mode, attributes, vertices));
    }

    /// Sends the frame, then waits until the one before it is shown. So the program draws at the
    /// pace of the link and the picture, and is never more than two frames ahead.
    ///
    /// # Errors
    /// If the channel has ended, or the frame is too large.
    pub fn swap(&mut self) -> Result<(), PaintError> {
        self.submit()?;
        self.wait_for_room(Duration::MAX).map(drop)
    }

    /// As [`swap`](Self::swap), but it waits before it sends, and so not at all after
    /// [`is_ready`](Self::is_ready) has said yes.
    ///
    /// # Errors
    /// If the channel has ended, or the frame is too large.
    pub fn submit(&mut self) -> Result<(), PaintError> {
        self.wait_for_room(Duration::MAX)?;
        let drawing = Arc::new(self.sketch.take());
        if drawing.bytes() > MAX_DRAWING_BYTES {
            let error = PaintError::TooLarge { bytes: drawing.bytes() };
            self.sender.abort(&error.to_string());
            return Err(error);
        }
        let (number, last) = self.shared.known.lock().last.clone();
        if drawing == last {
            self.sender.send(&Order::Again.encode())?;
        } else {
            self.shared.known.lock().last = (number + 1, Arc::clone(&drawing));
            self.send(number + 1, &drawing)?;
        }
        self.frames_sent += 1;
        Ok(())
    }

    /// Whether another frame may be sent now.
    ///
    /// # Errors
    /// If the channel has ended.
    pub fn is_ready(&mut self) -> Result<bool, PaintError> {
        self.wait_for_room(Duration::ZERO)
    }

    /// Waits until the last frame is shown with no holes, and closes. What was drawn after the last
    /// swap is dropped, as it is in OpenGL.
    ///
    /// # Errors
    /// If the channel ended first, or `timeout` passed.
    pub fn close(mut self, timeout: Duration) -> Result<(), PaintError> {
        let (done, start) =
            (Progress { shown: self.frames_sent, is_whole: true }, freshwire::now());
        if !self.wait_until(timeout, |progress| progress == done)? {
            return Err(PaintError::TimedOut);
        }
        // The picture has everything, so a lost farewell is no failure.
        let _: Result<(), FlushError> =
            self.sender.close(timeout.saturating_sub(freshwire::now() - start));
        Ok(())
    }

    /// The channel's sending half, for its statistics.
    pub fn sender(&self) -> &Sender {
        &self.sender
    }

    fn send(&mut self, number: u64, drawing: &Drawing) -> Result<(), SendError> {
        for raw in drawing.script.chunks(BLOCK_BYTES) {
            let block = lz4_flex::block::compress_with_dict(raw, &self.dictionary);
            self.sender.send(&Order::Script { size: raw.len(), block: &block }.encode())?;
            raw.clone_into(&mut self.dictionary);
        }
        let mut parcels = drawing.parcels.iter().map(Vec::as_slice);
        match self.delivery {
            Delivery::Lossy => parcels.try_for_each(|parcel| self.sender.send_lossy(parcel))?,
            Delivery::Reliable => send_reliably(&mut self.sender, number, parcels)?,
        }
        let swap = Order::Swap { parcels: drawing.parcels.len(), primitives: drawing.primitives };
        self.sender.send(&swap.encode())
    }

    fn wait_for_room(&mut self, timeout: Duration) -> Result<bool, PaintError> {
        let sent = self.frames_sent;
        self.wait_until(timeout, |progress| sent.saturating_sub(progress.shown) < FRAMES_IN_FLIGHT)
    }

    fn wait_until(
        &mut self,
        timeout: Duration,
        is_enough: impl Fn(Progress) -> bool,
    ) -> Result<bool, PaintError> {
        let start = freshwire::now();
        loop {
            while self.ear.as_mut().is_some_and(|ear| ear.listen(Duration::ZERO) == Ok(true)) {}
            let left = timeout.saturating_sub(freshwire::now() - start);
            let mut known = self.shared.known.lock();
            match &known.closed {
                _ if is_enough(known.progress) => return Ok(true),
                Some(closed) => return Err(closed.clone().into()),
                None if left.is_zero() => return Ok(false),
                None => {}
            }
            if let Some(ear) = &mut self.ear {
                drop(known);
                ear.listen(left)?;
            } else {
                self.shared.changed.wait_for(&mut known, left);
            }
        }
    }
}

/// Closes the channel, which also ends the thread.
impl Drop for Painter {
    fn drop(&mut self) {
        if self.sender.closed().is_none() {
            self.sender.abort("the program ended");
        }
    }
}

impl fmt::Debug for Painter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Painter").field("frames_sent", &self.frames_sent).finish_non_exhaustive()
    }
}

fn send_reliably<'a>(
    lane: &mut Lane,
    drawing: u64,
    parcels: impl Iterator<Item = &'a [u8]>,
) -> Result<(), SendError> {
    let parcels: Vec<_> = parcels.collect();
    parcels
        .chunks(PARCELS_AN_EVENT)
        .try_for_each(|some| lane.send(&Order::Parcels { drawing, parcels: some.into() }.encode()))
}

/// Takes in what the picture says, and answers its requests for repairs.
struct Ear {
    receiver: Receiver,
    repairs: Lane,
    shared: Arc<Shared>,
}

impl Ear {
    /// Handles one message, if one comes in time.
    fn listen(&mut self, timeout: Duration) -> Result<bool, Closed> {
        match self.receiver.recv_timeout(timeout) {
            Ok(None) => return Ok(false),
            Ok(Some(Message::State(state))) => {
                if let Some(progress) = Progress::decode(state.data()) {
                    self.shared.known.lock().progress = progress;
                    self.shared.changed.notify_all();
                }
            }
            Ok(Some(Message::Event(event))) => {
                Holes::decode(event.data()).into_iter().for_each(|holes| self.repair(&holes));
            }
            Ok(Some(_)) => {}
            Err(closed) => {
                self.shared.known.lock().closed = Some(closed.clone());
                self.shared.changed.notify_all();
                return Err(closed);
            }
        }
        Ok(true)
    }

    fn repair(&mut self, holes: &Holes) {
        let (number, drawing) = self.shared.known.lock().last.clone();
        // A newer drawing is on its way otherwise, and is better than any repair.
        if number == holes.drawing {
            let lacking = holes.parcels.iter().filter_map(|&index| drawing.parcels.get(index));
            // The receiver is the one to report a closed channel.
            let _ = send_reliably(&mut self.repairs, number, lacking.map(Vec::as_slice));
        }
    }
}
