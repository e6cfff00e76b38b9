//! A member of a shared world.

mod addressing;
mod entry;
mod map;
mod member;
mod seat;
mod update;

use pyo3::prelude::*;

pub(crate) use self::addressing::{Audience, Carried};
pub(crate) use self::entry::{invite, join, join_async};
pub(crate) use self::map::Map;
pub(crate) use self::member::Member;
pub(crate) use self::update::{Changed, Entered, Granted, Left, Revoked, WorldObject};

/// Adds what cannot be exported under its own name.
pub(crate) fn add_renamed(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("CARRIED", Carried)?;
    module.add("WorldEvent", module.py().get_type::<update::Event>())
}
