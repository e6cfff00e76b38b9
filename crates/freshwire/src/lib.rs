//! Messaging for programs that must act on the present.

mod clock;
mod driver;
mod error;
mod link;
mod local;
mod net;
mod options;
mod service;
mod stats;
pub mod teleop;
mod ticket;

pub use driver::{Driver, shutdown};
pub use error::{AcceptError, BindError, ConnectError, FlushError, NameError, OptionsError};
pub use freshwire_proto::{
    CloseReason, Closed, Key, LaneError, Limits, MAX_LOSSY_BYTES, MAX_NAME_BYTES, Priority,
    SendError,
};
pub use options::Options;
pub(crate) use service::Service;
pub use service::{Path, ServiceInfo};
pub use stats::{LaneStats, Stats};
pub use ticket::{Ticket, TicketError};
