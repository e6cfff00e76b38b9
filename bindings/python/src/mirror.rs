//! The native half of `freshwire.Mirror`.

use freshwire::Mirror;
use pyo3::prelude::*;

use crate::Object;
use crate::arguments::Key;
use crate::channel::{Channel, Inlet};
use crate::error::OrRaise;
use crate::handle::Handle;
use crate::operation::Outcome;

/// The values that a channel has received since its first table was made.
#[pyclass(frozen, module = "freshwire._native")]
pub(crate) struct Table(Handle<Inlet>);

impl Table {
    fn with<R: Send>(
        &self,
        py: Python<'_>,
        look: impl FnOnce(&mut Mirror) -> R + Send,
    ) -> PyResult<R> {
        self.0.with(py, |inlet| match inlet {
            Inlet::Mirrored(mirror) => Ok(look(mirror)),
            Inlet::Plain(_) => unreachable!("a mirror is never taken off"),
        })
    }
}

#[pymethods]
impl Table {
    #[new]
    fn new(py: Python<'_>, channel: &Channel) -> PyResult<Self> {
        channel.inlet.replace(py, |inlet| match inlet {
            Inlet::Plain(receiver) => Inlet::Mirrored(Mirror::new(receiver)),
            mirrored => mirrored,
        })?;
        Ok(Self(channel.inlet.clone()))
    }

    fn drain(&self, py: Python<'_>) -> Object {
        self.with(py, Mirror::drain)?.or_raise()?.into_object(py)
    }

    fn get(&self, py: Python<'_>, lane: u32, key: Key) -> Object {
        self.with(py, |mirror| mirror.get_on(lane, key.0).cloned())?.into_object(py)
    }

    fn values(&self, py: Python<'_>, lane: u32) -> Object {
        let of_lane = |mirror: &mut Mirror| -> Vec<_> {
            mirror.values().filter(|state| state.lane() == lane).cloned().collect()
        };
        self.with(py, of_lane)?.into_object(py)
    }

    fn is_stale(&self, py: Python<'_>, lane: u32, key: Key) -> PyResult<bool> {
        self.with(py, |mirror| mirror.is_stale_on(lane, key.0))
    }

    fn is_reachable(&self, py: Python<'_>) -> PyResult<bool> {
        self.with(py, |mirror| mirror.is_reachable())
    }

    fn is_synced(&self, py: Python<'_>) -> PyResult<bool> {
        self.with(py, |mirror| mirror.is_synced())
    }
}
