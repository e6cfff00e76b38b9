//! Both sides of a command.

use std::time::{Duration, Instant};

use freshwire::{Answer, CommandError, Reply, SendError, TryReplyError};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::Object;
use crate::arguments::Seconds;
use crate::error::{OrRaise, Raise, TimeoutError, invalid};
use crate::handle::Handle;
use crate::memory::Data;
use crate::message::describe;
use crate::operation::{Operation, Outcome, Turn, Wait};

/// An event that wants an answer. It can be answered later, in any order, from any thread.
///
/// If it is garbage-collected unanswered, the caller is told so at once.
#[pyclass(frozen, module = "freshwire")]
pub(crate) struct Command {
    /// Empty once it is answered.
    unanswered: Handle<Option<freshwire::Command>>,
    /// Its bytes.
    #[pyo3(get)]
    data: Py<PyBytes>,
    /// The number of its lane.
    #[pyo3(get)]
    lane: u32,
    priority: freshwire::Priority,
    /// A number that no other command from this peer has.
    #[pyo3(get)]
    id: u64,
    /// In a world, the member who sent it. `None` for the hub, and on a channel.
    #[pyo3(get)]
    sender: Option<String>,
    received: Instant,
    age_when_received: Duration,
    remaining_when_received: Duration,
}

impl Command {
    pub(crate) fn new(py: Python<'_>, command: freshwire::Command, sender: Option<String>) -> Self {
        Self {
            sender,
            data: PyBytes::new(py, command.data()).unbind(),
            lane: command.lane(),
            priority: command.priority(),
            id: command.id(),
            received: Instant::now(),
            age_when_received: command.age(),
            remaining_when_received: command.remaining(),
            unanswered: Handle::new(Some(command), "the program is ending"),
        }
    }

    fn answer(&self, data: Data, is_error: bool) -> impl Wait {
        Operation::new(&self.unanswered, move |slot, _| {
            let command = slot.take().ok_or_else(answered)?;
            match command.try_reply(if is_error { Answer::error(&*data) } else { (&*data).into() })
            {
                Ok(()) => Ok(Some(())),
                Err(TryReplyError::Full(command)) => {
                    *slot = Some(*command);
                    Ok(None)
                }
                Err(TryReplyError::Refused(error)) => Err(error.raise()),
                Err(other) => Err(invalid(other)),
            }
        })
        .late(|| SendError::Full.raise())
        .rechecks()
    }
}

#[pymethods]
impl Command {
    /// The priority of its lane.
    #[getter]
    fn priority(&self) -> String {
        self.priority.to_string()
    }

    /// The seconds since the caller made it.
    #[getter]
    fn age(&self) -> f64 {
        (self.age_when_received + self.received.elapsed()).as_secs_f64()
    }

    /// The seconds left until its deadline.
    #[getter]
    fn remaining(&self) -> f64 {
        self.remaining_when_received.saturating_sub(self.received.elapsed()).as_secs_f64()
    }

    /// Whether the caller has given up on an answer. A long task checks this now and then.
    #[getter]
    fn is_cancelled(&self, py: Python<'_>) -> PyResult<bool> {
        self.unanswered.with(py, |slot| Ok(slot.as_ref().is_some_and(|it| it.is_cancelled())))
    }

    /// Answer it. If earlier replies fill the queue, wait for room; `FullError` after `timeout`.
    #[pyo3(signature = (data = None, *, timeout = None))]
    fn reply(&self, py: Python<'_>, data: Option<Data>, timeout: Option<Seconds>) -> Object {
        self.answer(or_empty(py, data), false).wait(py, timeout)
    }

    /// `reply` for asyncio.
    #[pyo3(signature = (data = None, *, timeout = None))]
    fn reply_async(&self, py: Python<'_>, data: Option<Data>, timeout: Option<Seconds>) -> Object {
        self.answer(or_empty(py, data), false).coroutine(py, timeout)
    }

    /// Answer it with an error, which the caller gets as `CommandFailedError`.
    #[pyo3(signature = (data, *, timeout = None))]
    fn fail(&self, py: Python<'_>, data: Data, timeout: Option<Seconds>) -> Object {
        self.answer(data, true).wait(py, timeout)
    }

    /// `fail` for asyncio.
    #[pyo3(signature = (data, *, timeout = None))]
    fn fail_async(&self, py: Python<'_>, data: Data, timeout: Option<Seconds>) -> Object {
        self.answer(data, true).coroutine(py, timeout)
    }

    /// Tell the caller that it was not run, and is safe to send again. This never waits.
    fn decline(&self, py: Python<'_>) -> PyResult<()> {
        self.unanswered.with(py, |slot| slot.take().map(|it| it.decline()).ok_or_else(answered))
    }

    #[classattr]
    fn __match_args__() -> (&'static str,) {
        ("data",)
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        describe(this, &["data"])
    }
}

fn answered() -> PyErr {
    invalid("the command has its answer already")
}

fn or_empty(py: Python<'_>, data: Option<Data>) -> Data {
    data.unwrap_or_else(|| Data::Bytes(PyBytes::new(py, b"").into()))
}

/// A command on its way, which ends in exactly one outcome by its deadline.
///
/// Wait for it or await it; neither needs a `recv`. Keep it until then: a call that is
/// garbage-collected is cancelled.
#[pyclass(frozen, module = "freshwire")]
pub(crate) struct Call(pub(crate) Handle<Progress>);

pub(crate) enum Progress {
    Open(freshwire::Call),
    Cancelled(Result<Reply, CommandError>),
}

impl Progress {
    fn outcome(&mut self, turn: Turn) -> Option<Result<Reply, CommandError>> {
        match (self, turn) {
            (Self::Cancelled(outcome), _) => Some(outcome.clone()),
            (Self::Open(call), Turn::Try) => call.try_wait(),
            (Self::Open(call), Turn::Block(slice)) => call.wait_timeout(slice),
            (Self::Open(call), Turn::Watch(_)) => turn.poll(call),
        }
    }
}

impl Call {
    fn reply(&self) -> impl Wait {
        Operation::new(&self.0, |progress, turn| progress.outcome(turn).transpose().or_raise())
            .blocks(|_| true)
            .late(|| TimeoutError::new_err("the command has no outcome yet, and is still open"))
    }
}

#[pymethods]
impl Call {
    /// Return the reply, or raise a `CommandError`. Asking again gives the same.
    ///
    /// After `timeout` this raises `TimeoutError`, and the command stays open.
    #[pyo3(signature = (timeout = None))]
    fn wait(&self, py: Python<'_>, timeout: Option<Seconds>) -> Object {
        self.reply().wait(py, timeout)
    }

    /// `wait`, but return `None` if there is no outcome yet.
    fn try_wait(&self, py: Python<'_>) -> Object {
        self.reply().try_now(py)
    }

    /// `wait` for asyncio. `await call` is the same.
    #[pyo3(signature = (timeout = None))]
    fn wait_async(&self, py: Python<'_>, timeout: Option<Seconds>) -> Object {
        self.reply().coroutine(py, timeout)
    }

    /// Give up now. `wait` then tells at once what became of the command.
    fn cancel(&self, py: Python<'_>) -> PyResult<()> {
        self.0.replace(py, |progress| match progress {
            Progress::Open(call) => Progress::Cancelled(call.cancel()),
            cancelled => cancelled,
        })?;
        self.0.shared()?.waker.wake_by_ref();
        Ok(())
    }

    fn __await__(&self, py: Python<'_>) -> Object {
        self.reply().coroutine(py, None)?.call_method0(py, "__await__")
    }
}

impl Outcome for freshwire::Call {
    fn into_object(self, py: Python<'_>) -> Object {
        Call(Handle::new(Progress::Open(self), "the program is ending")).into_py_any(py)
    }
}

impl Outcome for Reply {
    fn into_object(self, py: Python<'_>) -> Object {
        PyBytes::new(py, self.data()).into_py_any(py)
    }
}
