//! The extension module `freshwire._native`. The package in `python/` presents it to users.
//!
//! A new class keeps its library object in a [`Handle`](handle::Handle), and describes each call
//! that can wait once, as an [`Operation`](operation::Operation), which gives the try, blocking and
//! asyncio forms. [`protocols`] adds loops and `with`. No thread of the library ever takes the GIL,
//! so links outlive a stalled program.

#![allow(unexpected_cfgs, reason = "`#[pymethods]` names systems that this compiler may not know")]

mod arguments;
mod asyncio;
mod channel;
mod command;
mod connect;
mod error;
mod handle;
mod lane;
mod listener;
mod lock;
mod memory;
mod message;
mod mirror;
mod operation;
mod options;
mod process;
mod protocols;
mod publisher;
mod records;
mod stream;
mod teleop;
mod ticket;
mod wait_set;
mod world;

use pyo3::prelude::*;

/// What a method gives Python when the type depends on what happened.
type Object = PyResult<Py<PyAny>>;

/// The compiled part of Freshwire. Import its names from `freshwire`.
#[pymodule(gil_used = true)]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        asyncio::{Doorbell, Pending},
        channel::{Channel, gather},
        command::{Call, Command},
        connect::{connect, connect_async},
        lane::Lane,
        listener::{Listener, services},
        message::{Event, LaneClosed, Lossy, Removed, Reset, Stale, State},
        mirror::Table,
        options::Memory,
        process::run_program,
        publisher::{Publisher, PublisherLane, SubscriberId},
        stream::{Offer, Reader, Timebase, Writer},
        teleop::{Deadband, Interpolator, Motion, Pose, Predictor, Reckoner, decode, encode},
        ticket::Ticket,
        wait_set::WaitSet,
        world::{Audience, Carried, Changed, Entered, Granted, Left, Map, Member, Revoked},
        world::{WorldObject, invite, join, join_async},
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
        module.add("MAX_LOSSY_BYTES", freshwire::MAX_LOSSY_BYTES)?;
        module.add("MAX_NAME_BYTES", freshwire::MAX_NAME_BYTES)?;
        crate::stream::add_exporters(module)?;
        crate::world::add_renamed(module)?;
        crate::process::close_at_exit();
        Ok(())
    }
}
