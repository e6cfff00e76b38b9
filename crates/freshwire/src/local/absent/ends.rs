//! The ends of a local channel, as types that have no values.

use std::time::Duration;

use freshwire_proto::{Key, Kind, LaneError, Priority, Record, SendError, Stamp, Time};

use crate::Stats;
use crate::link::{Marks, Withdraw};

macro_rules! never_made {
    ($name:ident { $(fn $method:ident($($argument:ty),*) -> $outcome:ty;)* }) => {
        pub(crate) enum $name {}

        impl $name {
            $(pub(crate) fn $method(&self, $(_: $argument),*) -> $outcome {
                match *self {}
            })*
        }
    };
}

never_made!(Outlet {
    fn set(&Key, &[u8], Stamp) -> Result<(), SendError>;
    fn remove(&Key, Time) -> Result<(), SendError>;
    fn push(Kind, &[u8], Stamp) -> Result<(), SendError>;
    fn command(u64, &[u8], Stamp) -> Result<Withdraw, SendError>;
    fn open_lane(u32, Priority) -> Result<Self, LaneError>;
    fn close_lane(Time) -> Result<(), SendError>;
    fn mark() -> Result<(), SendError>;
    fn backlog(Time) -> Duration;
    fn marks() -> Marks;
    fn stats() -> Stats;
});

never_made!(Inlet {
    fn pop() -> Option<Record>;
    fn pop_plain(impl FnOnce(Time, usize, u64)) -> Option<Record>;
    fn wait(impl FnOnce() -> Time) -> ();
});
