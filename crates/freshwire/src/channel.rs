//! A sender and a receiver in one.

use std::ops::{Deref, DerefMut};
use std::task::{Context, Poll};
use std::time::Duration;

use freshwire_proto::Closed;

use crate::link::Ends;
use crate::listener::Seat;
use crate::shared::Shared;
use crate::{
    ChannelBuilder, ConnectError, Lane, Membership, Message, Options, Receiver, Sender, Target,
    Waitable,
};

/// Joins two tasks, both ways: through shared memory on one host, and encrypted UDP between hosts.
///
/// A channel has the methods of its [`Sender`], and so those of [lane 0](Lane).
///
/// Dropping its last handle never waits. The channel goes on delivering for a few seconds in the
/// background, if the process lives that long; [`close`](Sender::close) tells whether all arrived.
///
/// ```
/// use freshwire::{Channel, Listener, Message};
///
/// let listener = Listener::builder("doc-channel").bind()?;
/// let mut operator = Channel::connect("doc-channel")?;
/// let mut arm = listener.accept()?;
///
/// operator.set("pose", &[1])?;
/// operator.set("pose", &[2])?; // replaces the value that waits
/// operator.send("grip")?;
///
/// let Message::State(pose) = arm.recv()? else { panic!("state comes first") };
/// assert_eq!((pose.data(), pose.replaced()), (&[2][..], 1));
/// assert!(matches!(arm.recv()?, Message::Event(event) if event.data() == b"grip"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Channel {
    sender: Sender,
    receiver: Receiver,
}

impl Channel {
    /// Connects to a service on this host by its name, or to any service by its ticket. This waits
    /// up to 5 s for the listener to appear; [`builder`](Self::builder) has the other choices.
    pub fn connect(target: impl Into<Target>) -> Result<Self, ConnectError> {
        Self::builder(target).connect()
    }

    /// Prepares to connect, with a type, a path, a timeout or [`Options`].
    pub fn builder(target: impl Into<Target>) -> ChannelBuilder {
        ChannelBuilder::new(target.into())
    }

    pub(crate) fn from_ends(ends: Ends, options: &Options) -> Self {
        Self::seated(ends, options, None)
    }

    /// An accepted channel holds its place at the listener until its last handle is dropped.
    pub(crate) fn seated(ends: Ends, options: &Options, seat: Option<Seat>) -> Self {
        let shared = Shared::new(ends.link, ends.interest, seat);
        Self {
            sender: Sender(Lane::first(ends.outlet, shared.clone(), options.max_backlog)),
            receiver: Receiver::new(ends.inlet, shared),
        }
    }

    /// Splits it into halves for two threads or tasks. Either keeps the channel open.
    pub fn split(self) -> (Sender, Receiver) {
        (self.sender, self.receiver)
    }

    /// Borrows both halves at once, to await a send and a receive together.
    pub fn halves(&mut self) -> (&mut Sender, &mut Receiver) {
        (&mut self.sender, &mut self.receiver)
    }

    /// Waits for the next message. What had arrived is handed over before [`Closed`].
    #[inline(always)]
    pub fn recv(&mut self) -> Result<Message, Closed> {
        self.receiver.recv()
    }

    /// The next message, if one is there.
    #[inline(always)]
    pub fn try_recv(&mut self) -> Result<Option<Message>, Closed> {
        self.receiver.try_recv()
    }

    /// Waits up to `timeout` for the next message.
    #[inline]
    pub fn recv_timeout(&mut self, timeout: Duration) -> Result<Option<Message>, Closed> {
        self.receiver.recv_timeout(timeout)
    }

    /// Waits for the next message, on any executor. Dropping the future loses nothing.
    pub async fn recv_async(&mut self) -> Result<Message, Closed> {
        self.receiver.recv_async().await
    }

    /// See [`Receiver::poll_recv`].
    pub fn poll_recv(&mut self, context: &mut Context<'_>) -> Poll<Result<Message, Closed>> {
        self.receiver.poll_recv(context)
    }

    /// See [`Receiver::recv_batch`].
    pub fn recv_batch(&mut self, batch: &mut Vec<Message>, max: usize) -> Result<usize, Closed> {
        self.receiver.recv_batch(batch, max)
    }

    /// See [`Receiver::try_recv_batch`].
    pub fn try_recv_batch(
        &mut self,
        batch: &mut Vec<Message>,
        max: usize,
    ) -> Result<usize, Closed> {
        self.receiver.try_recv_batch(batch, max)
    }

    /// See [`Receiver::recv_batch_timeout`].
    pub fn recv_batch_timeout(
        &mut self,
        batch: &mut Vec<Message>,
        max: usize,
        timeout: Duration,
    ) -> Result<usize, Closed> {
        self.receiver.recv_batch_timeout(batch, max, timeout)
    }

    /// See [`Receiver::recv_batch_async`].
    pub async fn recv_batch_async(
        &mut self,
        batch: &mut Vec<Message>,
        max: usize,
    ) -> Result<usize, Closed> {
        self.receiver.recv_batch_async(batch, max).await
    }
}

impl Deref for Channel {
    type Target = Sender;

    #[inline]
    fn deref(&self) -> &Sender {
        &self.sender
    }
}

impl DerefMut for Channel {
    #[inline]
    fn deref_mut(&mut self) -> &mut Sender {
        &mut self.sender
    }
}

impl Waitable for Channel {
    fn set_membership(&mut self, membership: Option<Membership>) {
        self.receiver.set_membership(membership);
    }
}
