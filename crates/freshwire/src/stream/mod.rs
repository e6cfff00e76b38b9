//! Frame streams: large buffers that are handed over with no copy, and are valid for a while.
//!
//! One side [opens](crate::Sender::open_stream) a stream and gets a [`Writer`]. The other gets a
//! [`Reader`], in a [`Message::Stream`](crate::Message::Stream).
//!
//! ```
//! use std::time::Duration;
//!
//! use freshwire::stream::{Config, Item};
//! use freshwire::{Channel, Listener, Message};
//!
//! let listener = Listener::builder("doc-stream").bind()?;
//! let robot = Channel::connect("doc-stream")?;
//! let mut viewer = listener.accept()?;
//!
//! let config = Config::new("camera", 640 * 480).depth(2).validity(Duration::from_secs(60));
//! let mut camera = robot.open_stream(&config)?;
//! for time in 0..5 {
//!     let mut buffer = camera.buffer()?;
//!     buffer.fill(time as u8);
//!     camera.publish(buffer, time)?;
//! }
//!
//! let Message::Stream(mut frames) = viewer.recv()? else { panic!("only a stream was sent") };
//! assert!(matches!(frames.recv()?, Item::Gap(gap) if (gap.first, gap.last) == (0, 2)));
//! assert_eq!(frames.newest()?.data()[0], 4);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// `Outlet` and `Inlet` are the two ends, and never block. `Writer` and `Reader` add the waiting.
// A path joins an inlet to an outlet's `Source`: in another process, or in this one.

mod buffer;
mod config;
mod error;
mod frame;
mod info;
mod inlet;
mod ledger;
mod memory;
mod offer;
mod outlet;
mod port;
mod producer;
mod reader;
mod signal;
mod source;
mod stats;
mod streams;
#[cfg(test)]
mod tests;
mod timebase;
mod writer;

pub use buffer::{Buffer, Piece};
pub use config::Config;
pub use error::{Ended, FlushError, OpenError, PublishError, RecvError, WriteError};
pub use frame::{Frame, Item};
pub use freshwire_shm::frames::{Gap, GapCause, MAX_METADATA_BYTES, MAX_PIECES};
pub(crate) use info::MAX_HOLDS;
pub use info::{Info, MAX_FRAME_BYTES};
pub(crate) use inlet::{Inlet, Keys};
pub use memory::Memory;
pub use offer::Offer;
pub(crate) use outlet::Outlet;
pub(crate) use producer::Audience;
pub use reader::Reader;
pub(crate) use signal::{Patience, Signal};
pub(crate) use source::{Attachment, Courier, Invitation, MAX_HOPS, Source, WeakSource};
pub use stats::{Missed, ReaderStats, WriterStats};
pub(crate) use streams::Streams;
pub use timebase::Timebase;
pub use writer::Writer;
