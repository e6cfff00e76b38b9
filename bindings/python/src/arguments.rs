//! Python values as the library's small types.

use std::time::{Duration, Instant};

use freshwire::Outgoing;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::Object;
use crate::memory::Data;

/// A span of time, given in seconds. Infinity means for ever.
#[derive(Clone, Copy)]
pub(crate) struct Seconds(pub(crate) Duration);

impl Seconds {
    /// The default for connecting, flushing and closing.
    pub(crate) const FIVE: Self = Self(Duration::from_secs(5));
}

impl FromPyObject<'_, '_> for Seconds {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        match value.extract()? {
            seconds @ 0.0..=f64::INFINITY => {
                Ok(Self(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)))
            }
            seconds => Err(PyValueError::new_err(format!(
                "a time must be zero or more seconds, not {seconds}"
            ))),
        }
    }
}

/// An integer or a name.
pub(crate) struct Key(pub(crate) freshwire::Key);

impl FromPyObject<'_, '_> for Key {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if let Ok(name) = value.cast::<PyString>() {
            return Ok(Self(name.to_str()?.into()));
        }
        value.extract::<u64>().map(|integer| Self(integer.into())).map_err(|_| {
            let problem =
                format!("a key is a str or an int from 0 to 2**64 - 1, not {:?}", &*value);
            match value.hasattr("__index__") {
                Ok(true) => PyValueError::new_err(problem),
                _ => PyTypeError::new_err(problem),
            }
        })
    }
}

pub(crate) fn key_object(py: Python<'_>, key: &freshwire::Key) -> Object {
    match key.as_integer() {
        Some(integer) => integer.into_py_any(py),
        None => key.as_name().into_py_any(py),
    }
}

/// A priority, given by its name.
pub(crate) struct Priority(pub(crate) freshwire::Priority);

impl Priority {
    pub(crate) const NORMAL: Self = Self(freshwire::Priority::Normal);
}

impl FromPyObject<'_, '_> for Priority {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        one_of(&freshwire::Priority::ALL, "priority", value.extract()?).map(Self)
    }
}

/// The choice that is displayed as `name`.
pub(crate) fn one_of<T: Copy + ToString>(choices: &[T], what: &str, name: &str) -> PyResult<T> {
    choices.iter().copied().find(|choice| choice.to_string() == name).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(T::to_string).collect();
        PyValueError::new_err(format!("{name:?} is no {what}; choose one of {names:?}"))
    })
}

/// Bytes to send, with times that keep running while they wait for room.
pub(crate) struct Parcel {
    data: Data,
    lifetime: Option<Duration>,
    age: Option<Duration>,
    first_refused: Option<Instant>,
}

impl Parcel {
    pub(crate) fn new(data: Data, lifetime: Option<Seconds>, age: Option<Seconds>) -> Self {
        let (lifetime, age) = (lifetime.map(|it| it.0), age.map(|it| it.0));
        Self { data, lifetime, age, first_refused: None }
    }

    pub(crate) fn outgoing(&self) -> Outgoing<'_> {
        let waited = self.first_refused.map_or(Duration::ZERO, |at| at.elapsed());
        let age = self.age.unwrap_or_default().saturating_add(waited);
        let outgoing = Outgoing::new(&*self.data).age(age);
        self.lifetime.map_or(outgoing, |it| outgoing.lifetime(it.saturating_sub(waited)))
    }

    pub(crate) fn note_refusal(&mut self) {
        self.first_refused.get_or_insert_with(Instant::now);
    }
}
