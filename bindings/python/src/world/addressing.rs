//! Where an object goes, and whom an event is for.

use freshwire_world::{self as world, Position};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyString, PyTuple};

/// The type of `CARRIED`: the place of an object that goes wherever its owner's avatar does.
#[pyclass(frozen, module = "freshwire.world")]
pub(crate) struct Carried;

#[pymethods]
impl Carried {
    fn __repr__(&self) -> &'static str {
        "CARRIED"
    }
}

/// Three numbers, a room's name, or `CARRIED`.
pub(super) enum Place {
    At(Position),
    In(PyBackedStr),
    Carried,
}

impl Place {
    pub(super) fn get(&self) -> world::Place<'_> {
        match self {
            Self::At(position) => world::Place::At(*position),
            Self::In(room) => world::Place::In(room),
            Self::Carried => world::Place::Carried,
        }
    }
}

impl FromPyObject<'_, '_> for Place {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if value.is_instance_of::<PyString>() {
            return value.extract().map(Self::In);
        }
        if value.is_instance_of::<Carried>() {
            return Ok(Self::Carried);
        }
        value.extract().map(Self::At).map_err(|_: PyErr| {
            let expected = "a place is three numbers, a room's name or CARRIED";
            PyTypeError::new_err(format!("{expected}, not {:?}", &*value))
        })
    }
}

/// Whom an event is for: `Audience.EVERYONE`, `Audience.HUB`, or what a method here makes.
///
/// An event's sender never gets it.
#[pyclass(frozen, eq, module = "freshwire.world")]
#[derive(PartialEq)]
pub(crate) struct Audience(pub(super) world::Audience);

#[pymethods]
impl Audience {
    #[classattr]
    const EVERYONE: Self = Self(world::Audience::Everyone);

    #[classattr]
    const HUB: Self = Self(world::Audience::Hub);

    /// The members in a room, and the observers who watch it.
    #[staticmethod]
    fn room(name: String) -> Self {
        Self(world::Audience::Room(name))
    }

    /// The members who have joined a group.
    #[staticmethod]
    fn group(name: String) -> Self {
        Self(world::Audience::Group(name))
    }

    /// One member, or several.
    #[staticmethod]
    #[pyo3(signature = (*names))]
    fn members(names: Vec<String>) -> Self {
        Self(world::Audience::Members(names))
    }

    /// `"everyone"`, `"room"`, `"group"`, `"members"` or `"hub"`.
    #[getter]
    fn kind(&self) -> &'static str {
        self.parts().0
    }

    /// The name of the room or group, or the members' names.
    #[getter]
    fn names<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.parts().1)
    }

    fn __hash__(&self, py: Python<'_>) -> PyResult<isize> {
        self.names(py)?.hash()
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        Ok(match self.parts() {
            (kind @ ("everyone" | "hub"), _) => format!("Audience.{}", kind.to_uppercase()),
            (kind, [name]) => format!("Audience.{kind}({})", PyString::new(py, name).repr()?),
            (kind, _) => format!("Audience.{kind}{}", self.names(py)?.repr()?),
        })
    }
}

impl Audience {
    fn parts(&self) -> (&'static str, &[String]) {
        match &self.0 {
            world::Audience::Everyone => ("everyone", &[]),
            world::Audience::Room(room) => ("room", std::slice::from_ref(room)),
            world::Audience::Group(group) => ("group", std::slice::from_ref(group)),
            world::Audience::Members(names) => ("members", names),
            world::Audience::Hub => ("hub", &[]),
            _ => ("other", &[]),
        }
    }
}

/// An `Audience`, or one member's name.
pub(super) struct To(pub(super) world::Audience);

impl FromPyObject<'_, '_> for To {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if let Ok(audience) = value.cast::<Audience>() {
            return Ok(Self(audience.get().0.clone()));
        }
        value.extract::<String>().map(|name| Self(world::Audience::member(name))).map_err(|_| {
            let expected = "an event goes to an Audience or a member's name";
            PyTypeError::new_err(format!("{expected}, not {:?}", &*value))
        })
    }
}
