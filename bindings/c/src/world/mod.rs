//! A member of a shared world.

mod member;

mod map;

mod object;

mod message;

mod update;

mod receive;

mod shelf;

pub(crate) use member::member;
pub(crate) use receive::Updates;
