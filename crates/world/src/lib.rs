//! Shared worlds: hundreds of members who each see what is near them.
//!
//! A [`Hub`] holds a [`Map`] of rooms and doors. Each [`Member`] owns objects, and sees those in its
//! own room and within two doors of it. A [`Relay`] stands at a site, delivers between its own
//! members, and gets one copy of anything from outside.
//!
//! ```
//! use freshwire_world::{Audience, Hub, Map, Member, Update};
//!
//! let hub = Hub::builder(Map::building()).bind()?.spawn()?;
//! let ada = Member::join(hub.ticket(), "ada")?;
//! let bob = Member::join(hub.ticket(), "bob")?;
//! assert!(bob.object("@ada").is_some()); // bob sees what is around him
//!
//! ada.move_to([20.0, 1.5, 30.0])?; // state: a newer position replaces this while it waits
//! ada.send(Audience::Everyone, "chat", "over here")?; // an event, which pins that position
//!
//! while !matches!(bob.recv()?, Update::Event(_)) {}
//! assert_eq!(bob.object("@ada").unwrap().position(), [20.0, 1.5, 30.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Some types implement serde's traits for the sake of the wire format. Those implementations are no
//! part of the API.

#[cfg(feature = "nats")]
mod backbone;
mod by_owner;
mod clock;
mod dial;
mod error;
mod event;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod hooks;
mod hub;
mod inspector;
mod link;
mod map;
mod member;
mod name;
mod object;
mod parcel;
mod quota;
mod relay;
mod router;
mod serving;
mod stats;
mod stream_name;
#[cfg(test)]
mod tests;
mod token;
#[cfg(feature = "web")]
pub mod web;
mod wire;

#[cfg(feature = "nats")]
pub use backbone::Backbone;
pub use error::{Error, Refusal, RefusalKind};
pub use event::{Audience, Event};
pub use hooks::{Hooks, Login, World};
pub use hub::{Hub, HubBuilder};
pub use inspector::{Inspector, InspectorBuilder};
pub use map::{Door, Map, MapError, Position, Room};
pub use member::{Member, MemberBuilder, Transfer, TransferState, Update};
pub use object::{Object, Place};
pub use quota::Quota;
pub use relay::{Relay, RelayBuilder};
pub use serving::{Running, Stopper};
pub use stats::{RelayStats, Stats};
pub use token::Invitation;

/// Compiles the manual's code as tests.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/worlds.md")]
struct Manual;
