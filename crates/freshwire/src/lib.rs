//! Messaging for programs that must act on the present.

mod channel;
mod clock;
mod command;
mod connect;
mod driver;
mod error;
mod freshness;
mod identity;
mod lane;
mod link;
mod listener;
mod local;
mod message;
mod mirror;
pub mod names;
mod net;
mod options;
mod outgoing;
mod reader;
mod receiver;
mod sender;
mod service;
mod shared;
#[cfg(feature = "sim")]
pub mod sim;
mod stats;
pub mod teleop;
mod ticket;
mod wait_set;
mod waiting;

pub use channel::Channel;
pub use command::{Answer, Call, Cause, Command, CommandError, Reply, TryReplyError};
pub use connect::{ChannelBuilder, Target};
pub use driver::{Driver, shutdown};
pub use error::{AcceptError, BindError, ConnectError, FlushError, NameError, OptionsError};
pub use freshwire_proto::{
    CloseReason, Closed, Key, LaneError, Limits, MAX_LOSSY_BYTES, MAX_NAME_BYTES, Priority,
    SendError,
};
pub use lane::Lane;
pub use listener::{Listener, ListenerBuilder};
pub use message::{Event, LaneClosed, Lossy, Message, Removed, Stale, State};
pub use mirror::Mirror;
pub use net::{Authorities, Certificate, CertificateError};
pub use options::Options;
pub use outgoing::Outgoing;
pub use receiver::Receiver;
pub use sender::Sender;
pub(crate) use service::Service;
pub use service::{Path, ServiceInfo, services};
pub use stats::{LaneStats, Stats};
pub use ticket::{Ticket, TicketError};
pub use wait_set::{WaitSet, Waitable};
