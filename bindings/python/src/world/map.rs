//! A world's rooms and doors.

use std::sync::Arc;

use freshwire_world::{self as world, Position};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::records::record;

/// Rooms joined by doors. From each room one sees it and those within `reach` doors.
#[pyclass(frozen, module = "freshwire.world")]
pub(crate) struct Map {
    pub(super) inner: Arc<world::Map>,
    /// All rooms. A room's index here is its number everywhere. Newcomers start in the first.
    #[pyo3(get)]
    rooms: Py<PyTuple>,
    /// All doors.
    #[pyo3(get)]
    doors: Py<PyTuple>,
}

pub(super) fn point(position: Position) -> (f32, f32, f32) {
    position.into()
}

impl Map {
    pub(super) fn new(py: Python<'_>, inner: Arc<world::Map>) -> PyResult<Self> {
        let room = |room: &world::Room| {
            record!(
                py,
                "freshwire._world",
                Room {
                    name: room.name(),
                    min: point(room.min()),
                    max: point(room.max()),
                    spawns: PyTuple::new(py, room.spawns().iter().copied().map(point))?,
                }
            )
        };
        let door = |door: &world::Door| {
            record!(
                py,
                "freshwire._world",
                Door {
                    between: <(usize, usize)>::from(door.between()),
                    position: point(door.position()),
                }
            )
        };
        let tuple = |all: PyResult<Vec<_>>| PyTuple::new(py, all?).map(Bound::unbind);
        let rooms = tuple(inner.rooms().iter().map(room).collect())?;
        let doors = tuple(inner.doors().iter().map(door).collect())?;
        Ok(Self { inner, rooms, doors })
    }
}

#[pymethods]
impl Map {
    /// Through how many doors one sees.
    #[getter]
    fn reach(&self) -> usize {
        self.inner.reach()
    }

    /// The number of the room with this name, or `None`.
    fn room_named(&self, name: &str) -> Option<usize> {
        self.inner.room_named(name)
    }

    /// The number of the first room that holds `position`, or `None`.
    fn room_at(&self, position: Position) -> Option<usize> {
        self.inner.room_at(position)
    }

    /// The visibility rule: whether a member in `room` sees what is in `other`.
    fn sees(&self, room: usize, other: usize) -> bool {
        self.inner.sees(room, other)
    }

    fn __repr__(&self) -> String {
        format!("<Map of {} rooms>", self.inner.rooms().len())
    }
}
