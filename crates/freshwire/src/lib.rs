//! Messaging for programs that must act on the present.
//!
//! Data that has become obsolete is dropped wherever it waits, data that has not is never lost, and
//! the two stay consistent. A [`Channel`] joins two tasks, both ways: through shared memory on one
//! host, and through encrypted UDP between hosts.
//!
//! ```
//! use freshwire::{Channel, Listener, Message, Priority};
//!
//! let listener = Listener::builder("doc-arm").bind()?;
//! let mut operator = Channel::connect("doc-arm")?; // usually in another process
//! let mut safety = operator.lane(1, Priority::Urgent)?;
//!
//! operator.set("pose", &[1, 2, 3])?; // state: a newer value replaces this while it waits
//! operator.send("grip")?; // an event: received once, with the pose as it is now
//! safety.send("stop")?; // overtakes both
//!
//! let mut arm = listener.accept()?;
//! while let Some(message) = arm.try_recv()? {
//!     match message {
//!         Message::State(pose) => println!("at {:?}, {:?} ago", pose.data(), pose.age()),
//!         Message::Event(event) => println!("{}", event.data().escape_ascii()),
//!         _ => {}
//!     }
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | See |
//! |---|---|
//! | offer a service, or connect to one | [`Listener`], [`Channel::connect`], [`Ticket`] |
//! | send state, events, lossy units and commands | [`Lane`], [`Outgoing`], [`Call`] |
//! | open lanes, flush and close | [`Sender`] |
//! | read messages, or look values up | [`Receiver`], [`Message`], [`Mirror`] |
//! | send large frames, such as video | [`stream`] |
//! | send to many subscribers | [`Publisher`] |
//! | wait on many channels | [`WaitSet`] |
//! | see rates and ages in running programs | [`inspect`] |
//! | set limits, or run with no thread | [`Options`], [`Driver`] |
//!
//! The cargo feature `sim` adds the module `sim`: channels on simulated links and virtual time.

#![cfg_attr(
    not(target_os = "linux"),
    allow(dead_code, unused_imports, reason = "some serves the local path alone")
)]

mod channel;
mod clock;
mod command;
mod connect;
mod driver;
mod error;
mod fork;
mod freshness;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod gather;
mod handshakes;
mod identity;
pub mod inspect;
mod lane;
mod limits;
mod link;
mod listener;
#[cfg_attr(not(target_os = "linux"), path = "local/absent/mod.rs")]
mod local;
mod message;
mod mirror;
pub mod names;
mod net;
mod options;
mod outgoing;
mod publisher;
mod reader;
mod receiver;
mod redial;
mod sender;
mod service;
mod shared;
#[cfg(feature = "sim")]
pub mod sim;
mod stats;
pub mod stream;
mod sync;
pub mod teleop;
mod ticket;
mod wait_set;
mod waiting;

pub use channel::Channel;
pub use command::{Answer, Call, Cause, Command, CommandError, Reply, TryReplyError};
pub use connect::{ChannelBuilder, Target};
pub use driver::{Driver, shutdown};
pub use error::{AcceptError, BindError, ConnectError, FlushError, NameError, OptionsError};
pub use fork::ForkGuard;
pub use freshwire_proto::{
    CloseReason, Closed, Key, LaneError, MAX_LOSSY_BYTES, MAX_NAME_BYTES, Priority, SendError,
};
pub use gather::{Gathered, gather};
pub use lane::Lane;
pub use limits::Limits;
pub use listener::{Listener, ListenerBuilder};
pub use message::{Event, LaneClosed, Lossy, Message, Removed, Stale, State};
pub use mirror::Mirror;
pub use net::{Authorities, Certificate, CertificateError};
pub use options::Options;
pub use outgoing::{Outgoing, SharedBytes};
pub use publisher::{Activity, Publisher, PublisherLane, SubscriberId};
pub use receiver::Receiver;
pub use redial::Reset;
pub use sender::Sender;
pub(crate) use service::Service;
pub use service::{Path, ServiceInfo, services};
pub use stats::{LaneStats, Stats};
pub use ticket::{Ticket, TicketError};
pub use wait_set::{Membership, WaitSet, Waitable};

/// The time on the monotonic clock that the library reads, from an arbitrary start. On a thread
/// that runs a simulation it is virtual, so code that keeps time by it can be tested there.
#[inline]
pub fn now() -> std::time::Duration {
    clock::now() - freshwire_proto::Time::ZERO
}

/// Compiles the manual's code as tests.
#[cfg(all(doctest, feature = "sim"))]
mod manual {
    #[doc = include_str!("../../../README.md")]
    struct Readme;
    #[doc = include_str!("../../../docs/guide.md")]
    struct Guide;
    #[doc = include_str!("../../../docs/streams.md")]
    struct Streams;
    #[doc = include_str!("../../../docs/publishers.md")]
    struct Publishers;
    #[doc = include_str!("../../../docs/deploying.md")]
    struct Deploying;
}
