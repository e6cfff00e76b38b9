//! Commands. A command travels in its lane like an event; its answer and its cancellation travel
//! as notes, outside the lanes, so they pin nothing and never wait behind unread events.

mod call;
mod exchange;
#[cfg(test)]
mod golden;
mod handler;
mod note;

pub use call::{Call, Cause, CommandError, Reply};
pub(crate) use exchange::Exchange;
pub use handler::{Answer, Command, TryReplyError};
