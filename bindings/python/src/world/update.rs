//! What a member is handed. The frequent kinds are classes here, and the rest are dataclasses.

use freshwire_world::{self as world, Transfer, TransferState, Update};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::addressing::Audience;
use super::map::point;
use crate::Object;
use crate::command::Command;
use crate::error::{FreshwireError, Raise};
use crate::message::describe;
use crate::operation::Outcome;
use crate::records::record;
use crate::stream::Reader;

/// An object as it was at one moment. Every member but an observer has one for itself, its avatar.
#[pyclass(frozen, name = "Object", module = "freshwire.world")]
pub(crate) struct WorldObject(world::Object);

#[pymethods]
impl WorldObject {
    /// Its id, which is unique in the world. An avatar's is `@` and its member's name.
    #[getter]
    fn id(&self) -> &str {
        self.0.id()
    }

    /// The member who owns it, or `None` for the hub.
    #[getter]
    fn owner(&self) -> Option<&str> {
        self.0.owner()
    }

    /// The member who has left it with the hub, and who may take it back.
    #[getter]
    fn kept_for(&self) -> Option<&str> {
        self.0.kept_for()
    }

    /// Whether it stands for its owner.
    #[getter]
    fn is_avatar(&self) -> bool {
        self.0.is_avatar()
    }

    /// Whether it stays when its owner leaves.
    #[getter]
    fn stays(&self) -> bool {
        self.0.stays()
    }

    /// The index of its room in `Map.rooms`.
    #[getter]
    fn room(&self) -> usize {
        self.0.room()
    }

    /// Where it is: `(x, y, z)`, where `y` is up.
    #[getter]
    fn position(&self) -> (f32, f32, f32) {
        point(self.0.position())
    }

    /// Its owner's bytes.
    #[getter]
    fn payload(&self) -> &[u8] {
        self.0.payload()
    }

    /// The seconds since its owner set this position and payload, as of now.
    #[getter]
    fn age(&self) -> f64 {
        self.0.age().as_secs_f64()
    }

    #[classattr]
    fn __match_args__() -> (&'static str, &'static str, &'static str) {
        ("id", "position", "payload")
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        describe(this, &["id", "position", "payload"])
    }
}

impl Outcome for world::Object {
    fn into_object(self, py: Python<'_>) -> Object {
        WorldObject(self).into_py_any(py)
    }
}

macro_rules! about_an_object {
    ($($(#[$doc:meta])* $name:ident)*) => {$(
        $(#[$doc])*
        #[pyclass(frozen, module = "freshwire.world")]
        pub(crate) struct $name {
            /// The object.
            #[pyo3(get)]
            object: Py<PyAny>,
        }

        #[pymethods]
        impl $name {
            #[classattr]
            fn __match_args__() -> (&'static str,) {
                ("object",)
            }

            fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
                describe(this, &["object"])
            }
        }
    )*};
}

about_an_object! {
    /// An object has come into view.
    Entered
    /// An object in view has a newer value, or a new owner.
    Changed
    /// An object has gone out of view, or out of the world. This is how it was last seen.
    Left
    /// An object has been handed over to this member, which can now change it.
    Granted
    /// An object is no longer this member's: it was handed over, removed by the hub, or refused.
    Revoked
}

/// An event. Its sender's objects, as received so far, are as they were when it was sent.
#[pyclass(frozen, module = "freshwire.world")]
pub(super) struct Event {
    inner: world::Event,
    /// Its bytes.
    #[pyo3(get)]
    data: Py<PyBytes>,
}

#[pymethods]
impl Event {
    /// The member who sent it, which cannot be forged, or `None` for the hub.
    #[getter]
    fn sender(&self) -> Option<&str> {
        self.inner.sender()
    }

    /// Whom it was sent to.
    #[getter]
    fn audience(&self) -> Audience {
        Audience(self.inner.audience().clone())
    }

    /// What it is about, such as `"chat"`.
    #[getter]
    fn topic(&self) -> &str {
        self.inner.topic()
    }

    /// The seconds since it was sent, as of now.
    #[getter]
    fn age(&self) -> f64 {
        self.inner.age().as_secs_f64()
    }

    #[classattr]
    fn __match_args__() -> (&'static str, &'static str, &'static str) {
        ("topic", "data", "sender")
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        describe(this, &["topic", "data", "sender"])
    }
}

impl Outcome for Transfer {
    fn into_object(self, py: Python<'_>) -> Object {
        let (state, sha256, failure) = match self.state {
            TransferState::Offered => ("offered", None, None),
            TransferState::Done { sha256 } => ("done", Some(PyBytes::new(py, &sha256)), None),
            TransferState::Failed(why) => ("failed", None, Some(why)),
            _ => ("moving", None, None),
        };
        record!(
            py,
            "freshwire._world",
            Transfer {
                id: self.id,
                member: self.member,
                is_incoming: self.is_incoming,
                name: self.name,
                size: self.size,
                received: self.received,
                state: state,
                sha256: sha256,
                failure: failure,
            }
        )
    }
}

impl Outcome for Update {
    fn into_object(self, py: Python<'_>) -> Object {
        match self {
            Self::Entered(it) => Entered { object: it.into_object(py)? }.into_py_any(py),
            Self::Changed(it) => Changed { object: it.into_object(py)? }.into_py_any(py),
            Self::Left(it) => Left { object: it.into_object(py)? }.into_py_any(py),
            Self::Granted(it) => Granted { object: it.into_object(py)? }.into_py_any(py),
            Self::Revoked(it) => Revoked { object: it.into_object(py)? }.into_py_any(py),
            Self::Event(inner) => {
                Event { data: PyBytes::new(py, inner.data()).unbind(), inner }.into_py_any(py)
            }
            Self::Command { sender, command, .. } => {
                Command::new(py, command, sender).into_py_any(py)
            }
            Self::File(transfer) => transfer.into_object(py),
            Self::Stream { sender, name, reader, .. } => record!(
                py,
                "freshwire._world",
                Stream { sender: sender, name: name, reader: Reader::new(reader) }
            ),
            Self::Refused(refusal) => {
                record!(py, "freshwire._world", Refused { refusal: refusal.raise().into_value(py) })
            }
            Self::Synced => record!(py, Synced {}),
            Self::Unreachable => record!(py, Unreachable {}),
            Self::Reachable => record!(py, Reachable {}),
            Self::Connected => record!(py, "freshwire._world", Connected {}),
            Self::Disconnected => record!(py, "freshwire._world", Disconnected {}),
            Self::Isolated => record!(py, "freshwire._world", Isolated {}),
            Self::Rejoined { missed_events, .. } => {
                record!(py, "freshwire._world", Rejoined { missed_events: missed_events })
            }
            other => Err(FreshwireError::new_err(format!("Python has no class for {other:?}"))),
        }
    }
}
