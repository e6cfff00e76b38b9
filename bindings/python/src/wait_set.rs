//! One thread waits on many handles.

use std::os::fd::{AsRawFd, RawFd};
use std::sync::{Arc, Weak};

use freshwire::Waitable;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::Object;
use crate::arguments::Seconds;
use crate::channel::{Channel, Inlet};
use crate::command::{Call, Progress};
use crate::handle::Handle;
use crate::listener::Listener;
use crate::lock::Mutex;
use crate::operation::{Operation, Outcome, Turn, Wait};
use crate::publisher::Publisher;
use crate::stream::{Reader, Writer};
use crate::world::Member;

/// The members of every set. Taken only with the GIL, so never held across a fork.
static ROSTERS: Mutex<Vec<Weak<Py<PyDict>>>> = Mutex::new(Vec::new());

/// Lets one thread wait on channels, listeners, publishers, calls, streams and members of worlds.
///
/// A member is reported from when it may have something until its try method finds nothing. A new
/// member starts out ready, and one that has ended stays ready until it is removed.
#[pyclass(frozen, module = "freshwire")]
pub(crate) struct WaitSet {
    set: Handle<Arc<freshwire::WaitSet>>,
    /// By token, which is a member's address.
    members: Arc<Py<PyDict>>,
}

struct Ready {
    tokens: Vec<usize>,
    members: Arc<Py<PyDict>>,
}

impl Outcome for Ready {
    fn into_object(self, py: Python<'_>) -> Object {
        let member = |token| self.members.bind(py).get_item(token).transpose();
        let members = self.tokens.into_iter().filter_map(member).collect::<PyResult<Vec<_>>>()?;
        Ok(members.into_pyobject(py)?.unbind())
    }
}

/// A place in a set, or with no token the way out of it.
struct Place(Arc<freshwire::WaitSet>, Option<usize>);

impl Place {
    fn give_to(&self, member: &mut impl Waitable) -> PyResult<()> {
        match self.1 {
            Some(token) => self.0.insert(token, member),
            None => self.0.remove(member),
        }
        Ok(())
    }
}

impl WaitSet {
    fn register(&self) {
        let mut rosters = ROSTERS.lock();
        rosters.retain(|roster| roster.strong_count() > 0);
        rosters.push(Arc::downgrade(&self.members));
    }

    /// A member that has come here has left its last set, whose `remove` must no longer reach it.
    fn strike_from_others(&self, py: Python<'_>, token: usize) {
        let rosters: Vec<_> = ROSTERS.lock().iter().filter_map(Weak::upgrade).collect();
        for roster in rosters.iter().filter(|&roster| !Arc::ptr_eq(roster, &self.members)) {
            let _ = roster.bind(py).del_item(token);
        }
    }

    fn place(&self, member: &Bound<'_, PyAny>, token: Option<usize>) -> PyResult<()> {
        let py = member.py();
        let place = Place(self.set.with(py, |set| Ok(set.clone()))?, token);
        if let Ok(channel) = member.cast::<Channel>() {
            channel.get().inlet.with(py, |inlet| match inlet {
                Inlet::Plain(receiver) => place.give_to(receiver),
                Inlet::Mirrored(mirror) => place.give_to(mirror),
            })
        } else if let Ok(call) = member.cast::<Call>() {
            call.get().0.with(py, |progress| match progress {
                Progress::Open(call) => place.give_to(call),
                Progress::Cancelled(_) => {
                    token.into_iter().for_each(|token| place.0.waker(token).wake());
                    Ok(())
                }
            })
        } else if let Ok(listener) = member.cast::<Listener>() {
            listener.get().handle.with(py, |it| place.give_to(it))
        } else if let Ok(publisher) = member.cast::<Publisher>() {
            publisher.get().handle.with(py, |it| place.give_to(it))
        } else if let Ok(reader) = member.cast::<Reader>() {
            reader.get().handle.with(py, |it| place.give_to(it))
        } else if let Ok(writer) = member.cast::<Writer>() {
            writer.get().handle.with(py, |it| place.give_to(it))
        } else if let Ok(member) = member.cast::<Member>() {
            member.get().seat.with(py, |it| place.give_to(it))
        } else {
            Err(PyTypeError::new_err(
                "a wait set takes a Channel, Listener, Publisher, Call, Reader, Writer or Member",
            ))
        }
    }

    fn ready(&self, may_be_empty: bool) -> impl Wait {
        let members = self.members.clone();
        Operation::new(&self.set, move |set, turn| {
            let tokens = match turn {
                Turn::Try => Some(set.try_wait()).filter(|it| may_be_empty || !it.is_empty()),
                _ => turn.poll(set.wait_async()),
            };
            Ok(tokens.map(|tokens| Ready { tokens, members: members.clone() }))
        })
    }
}

#[pymethods]
impl WaitSet {
    #[new]
    #[pyo3(signature = (*members))]
    fn new(py: Python<'_>, members: Vec<Bound<'_, PyAny>>) -> PyResult<Self> {
        let set = Handle::new(Arc::default(), "the program is ending");
        let set = Self { set, members: PyDict::new(py).unbind().into() };
        set.register();
        members.iter().try_for_each(|member| set.add(member))?;
        Ok(set)
    }

    /// Add a member, and keep it alive. A handle can be in one set at a time.
    fn add(&self, member: &Bound<'_, PyAny>) -> PyResult<()> {
        let token = member.as_ptr().addr();
        let members = self.members.bind(member.py());
        members.set_item(token, member)?;
        self.place(member, Some(token)).inspect_err(|_| drop(members.del_item(token)))?;
        self.strike_from_others(member.py(), token);
        Ok(())
    }

    /// Take a member out, if it is one.
    fn remove(&self, member: &Bound<'_, PyAny>) {
        if self.members.bind(member.py()).del_item(member.as_ptr().addr()).is_ok() {
            // A member that was closed has left already.
            let _ = self.place(member, None);
        }
    }

    /// Wait until some members are ready, and return them; `TimeoutError` after `timeout`.
    #[pyo3(signature = (timeout = None))]
    fn wait(&self, py: Python<'_>, timeout: Option<Seconds>) -> Object {
        self.ready(false).wait(py, timeout)
    }

    /// The members that are ready now.
    fn try_wait(&self, py: Python<'_>) -> Object {
        self.ready(true).try_now(py)
    }

    /// `wait` for asyncio.
    #[pyo3(signature = (timeout = None))]
    fn wait_async(&self, py: Python<'_>, timeout: Option<Seconds>) -> Object {
        self.ready(false).coroutine(py, timeout)
    }

    /// A descriptor that is readable while any member is ready, for `select` or another event loop.
    fn fileno(&self, py: Python<'_>) -> PyResult<RawFd> {
        self.set.with(py, |set| Ok(set.descriptor()?.as_raw_fd()))
    }

    fn __len__(&self, py: Python<'_>) -> usize {
        self.members.bind(py).len()
    }
}
