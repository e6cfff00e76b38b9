//! What a receiver is handed.

use freshwire::Message;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};

use crate::Object;
use crate::arguments::key_object;
use crate::command::Command;
use crate::error::FreshwireError;
use crate::operation::Outcome;
use crate::records::record;
use crate::stream::Reader;

/// Declares the class of a message that has a lane and an age. `repr` and `match` use its fields.
macro_rules! message {
    ($(#[$doc:meta])* $name:ident($($field:literal),*) $(with $data:ident)? { $($method:tt)* }) => {
        $(#[$doc])*
        #[pyclass(frozen, module = "freshwire")]
        pub(crate) struct $name {
            inner: freshwire::$name,
            $(
                /// Its bytes.
                #[pyo3(get)]
                $data: Py<PyBytes>,
            )?
        }

        #[pymethods]
        impl $name {
            /// The number of its lane.
            #[getter]
            fn lane(&self) -> u32 {
                self.inner.lane()
            }

            /// The seconds since the sender made it, as of now.
            #[getter]
            fn age(&self) -> f64 {
                self.inner.age().as_secs_f64()
            }

            #[classattr]
            fn __match_args__(py: Python<'_>) -> PyResult<Bound<'_, PyTuple>> {
                PyTuple::new(py, [$($field),*])
            }

            fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
                describe(this, &[$($field),*])
            }

            $($method)*
        }

        impl Outcome for freshwire::$name {
            #[inline]
            fn into_object(self, py: Python<'_>) -> Object {
                $name { $($data: PyBytes::new(py, self.data()).unbind(),)? inner: self }.into_py_any(py)
            }
        }
    };
}

message! {
    /// A key's newest value.
    State("key", "data") with data {
        /// Its key.
        #[getter]
        fn key(&self, py: Python<'_>) -> Object {
            key_object(py, self.inner.key())
        }

        /// How many earlier writes to its key it replaced before this side could read them.
        #[getter]
        fn replaced(&self) -> u64 {
            self.inner.replaced()
        }

        /// The seconds left of its lifetime, if it has one.
        #[getter]
        fn remaining(&self) -> Option<f64> {
            self.inner.remaining().map(|left| left.as_secs_f64())
        }
    }
}

message! {
    /// A key no longer has a value.
    Removed("key") {
        /// The key.
        #[getter]
        fn key(&self, py: Python<'_>) -> Object {
            key_object(py, self.inner.key())
        }

        /// How many earlier writes to its key it replaced before this side could read them.
        #[getter]
        fn replaced(&self) -> u64 {
            self.inner.replaced()
        }
    }
}

message! {
    /// A key's value has outlived its lifetime, and must not be acted on.
    Stale("key") {
        /// The key.
        #[getter]
        fn key(&self, py: Python<'_>) -> Object {
            key_object(py, self.inner.key())
        }
    }
}

message! {
    /// An event. Its lane's state, as received so far, is what the sender had set when it sent it.
    Event("data") with data {}
}

message! {
    /// A unit that could have been lost, but was not.
    Lossy("data") with data {
        /// The seconds left of its lifetime, if it has one.
        #[getter]
        fn remaining(&self) -> Option<f64> {
            self.inner.remaining().map(|left| left.as_secs_f64())
        }
    }
}

message! {
    /// The peer closed a lane, and that lane's keys are gone.
    LaneClosed("lane") {}
}

/// A stale notice is this side's own, and so is not among them.
macro_rules! with_priority {
    ($($name:ident)*) => {$(
        #[pymethods]
        impl $name {
            /// The priority of its lane.
            #[getter]
            fn priority(&self) -> String {
                self.inner.priority().to_string()
            }
        }
    )*};
}

with_priority!(State Removed Event Lossy LaneClosed);

/// A redialling channel has lost its connection, and the peer's keys with it.
#[pyclass(frozen, module = "freshwire")]
pub(crate) struct Reset(freshwire::Reset);

#[pymethods]
impl Reset {
    /// Why the connection ended.
    #[getter]
    fn cause(&self, py: Python<'_>) -> Object {
        self.0.cause().clone().into_object(py)
    }

    /// The events that the peer is not known to have read. None is sent again unless you do it.
    #[getter]
    fn unacknowledged(&self, py: Python<'_>) -> Object {
        self.0.unacknowledged().to_vec().into_object(py)
    }

    /// The seconds since the connection ended.
    #[getter]
    fn age(&self) -> f64 {
        self.0.age().as_secs_f64()
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        describe(this, &["cause"])
    }
}

impl Outcome for Message {
    #[inline]
    fn into_object(self, py: Python<'_>) -> Object {
        match self {
            Self::State(state) => state.into_object(py),
            Self::Removed(removed) => removed.into_object(py),
            Self::Stale(stale) => stale.into_object(py),
            Self::Event(event) => event.into_object(py),
            Self::Lossy(unit) => unit.into_object(py),
            Self::LaneClosed(closed) => closed.into_object(py),
            Self::Command(command) => Command::new(py, command, None).into_py_any(py),
            Self::Stream(reader) => Reader::new(reader).into_py_any(py),
            Self::Reset(reset) => Reset(reset).into_py_any(py),
            Self::Synced => record!(py, Synced {}),
            Self::Unreachable => record!(py, Unreachable {}),
            Self::Reachable => record!(py, Reachable {}),
            other => Err(FreshwireError::new_err(format!("Python has no class for {other:?}"))),
        }
    }
}

/// A `repr` in the manner of a dataclass's.
pub(crate) fn describe<T>(object: &Bound<'_, T>, fields: &[&str]) -> PyResult<String> {
    let object = object.as_any();
    let show = |&field: &&str| Ok(format!("{field}={}", object.getattr(field)?.repr()?));
    let fields = fields.iter().map(show).collect::<PyResult<Vec<_>>>()?;
    Ok(format!("{}({})", object.get_type().name()?, fields.join(", ")))
}
