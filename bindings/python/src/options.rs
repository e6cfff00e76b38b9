//! Settings, read from `freshwire.Options`.

use freshwire::{Authorities, Options, stream};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::arguments::Seconds;
use crate::error::invalid;
use crate::memory::Data;

/// The settings in a `freshwire.Options`, or the defaults.
pub(crate) fn read(given: Option<&Bound<'_, PyAny>>) -> PyResult<Options> {
    let mut options = Options::new();
    let Some(given) = given else { return Ok(options) };
    if !given.is_instance(&given.py().import("freshwire._options")?.getattr("Options")?)? {
        return Err(PyTypeError::new_err("options must be a freshwire.Options"));
    }
    macro_rules! apply {
        ($($name:ident)* : $type:ty, |$value:ident| $argument:expr) => {$(
            let value = given.getattr(stringify!($name))?;
            if !value.is_none() {
                let $value = setting::<$type>(stringify!($name), &value)?;
                options = options.$name($argument);
            }
        )*};
    }
    apply!(max_message_bytes max_keys max_state_bytes max_lanes max_events: usize, |it| it);
    apply!(max_event_bytes max_streams max_stream_bytes: usize, |it| it);
    apply!(max_backlog spin fixed_gap delay_target unreachable_after closed_after: Seconds, |it| it.0);
    apply!(max_rate: u64, |it| it);
    apply!(dscp thread_priority: u8, |it| it);
    apply!(authorities: Data, |pem| &Authorities::from_pem(&pem).map_err(invalid)?);
    apply!(stream_memory: Py<Memory>, |it| &it.get().0);
    Ok(options)
}

/// Converts a value, with an error that names its setting.
pub(crate) fn setting<'py, T: FromPyObjectOwned<'py>>(
    name: &str,
    value: &Bound<'py, PyAny>,
) -> PyResult<T> {
    value.extract::<T>().map_err(|error| {
        let error: PyErr = error.into();
        invalid(format!("the option `{name}` cannot be {value:?}: {}", error.value(value.py())))
    })
}

/// The items of a setting that is a collection.
pub(crate) fn each<'py, T: FromPyObjectOwned<'py>>(
    name: &str,
    values: &Bound<'py, PyAny>,
) -> PyResult<Vec<T>> {
    if values.extract::<&str>().is_ok() {
        return Err(invalid(format!("the option `{name}` takes a list, not one str")));
    }
    values.try_iter()?.map(|value| setting(name, &value?)).collect()
}

pub(crate) fn unknown(function: &str, keyword: &str) -> PyErr {
    PyTypeError::new_err(format!("{function}() got an unexpected keyword argument '{keyword}'"))
}

/// An account of `limit` bytes that frame streams reserve their memory from.
#[pyclass(frozen, module = "freshwire.stream")]
pub(crate) struct Memory(stream::Memory);

#[pymethods]
impl Memory {
    #[new]
    fn new(limit: usize) -> Self {
        Self(stream::Memory::new(limit))
    }

    /// The account of channels that name none: half of what was free when it was first needed.
    #[staticmethod]
    fn of_process() -> Self {
        Self(stream::Memory::of_process())
    }

    /// Its limit, in bytes.
    #[getter]
    fn limit(&self) -> usize {
        self.0.limit()
    }

    /// The bytes that its streams have now.
    #[getter]
    fn used(&self) -> usize {
        self.0.used()
    }

    /// Make its streams give back their optional memory, and return how many bytes that was.
    fn reclaim(&self) -> usize {
        self.0.reclaim()
    }
}
