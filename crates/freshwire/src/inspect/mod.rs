//! Looks inside running programs, as `freshwire top` does.
//!
//! A [`Snapshot`] holds the counters of channels, streams, listeners and publishers. Two of them
//! give a [`Row`] of rates and ages for each. No key, payload, token or address is in either.
//!
//! ```
//! use freshwire::inspect::{Role, Snapshot};
//! use freshwire::{Channel, Listener};
//!
//! let listener = Listener::builder("doc-inspect").bind()?;
//! let (mut operator, mut arm) = (Channel::connect("doc-inspect")?, listener.accept()?);
//!
//! let earlier = Snapshot::of_process();
//! operator.send("grip")?;
//! arm.recv()?;
//! let rows = Snapshot::of_process().since(&earlier);
//!
//! let accepted = rows.iter().find(|row| row.role == Role::Accepted).unwrap();
//! assert!(accepted.age_p99.is_some());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// Each end has a `Listing` at its driver's desk, and the driver answers those who ask. What is sent
// is read off the path's own accounts. What is received is counted by a meter, while watched.

mod desk;
mod format;
mod listing;
mod meter;
mod reading;
mod row;
mod snapshot;
#[cfg(test)]
mod tests;

pub use format::SnapshotError;
pub(crate) use listing::{Label, Listing};
pub(crate) use meter::is_watched;
pub(crate) use reading::Figures;
pub use row::{Flow, Role, Row};
pub use snapshot::Snapshot;

/// Shows `name`, up to 255 characters of it, beside a channel: a server knows who has logged in.
pub fn name_peer(channel: &crate::Sender, name: &str) {
    if let Some(listing) = channel.shared.listing.get() {
        listing.name_peer(name);
    }
}
