//! The native half of the bridge to asyncio; `freshwire._asyncio` is the other.
//!
//! The library's thread never takes the GIL. It notes which task to wake and rings a descriptor,
//! and the task itself then takes its message, so a task that is cancelled has taken nothing.

use std::io::{Read, Write};
use std::mem;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::Object;
use crate::lock::Mutex;

const HELPERS: &str = "freshwire._asyncio";

/// An operation, as a task sees it.
pub(crate) trait Awaited: Send {
    /// If this gives nothing, `task` is woken once it may.
    fn poll(&mut self, py: Python<'_>, task: &Task) -> PyResult<Option<Py<PyAny>>>;

    fn late(&self) -> PyErr;

    /// `task` waits no longer.
    fn forget(&self, task: &Task);
}

/// One wait on one event loop.
#[derive(Clone)]
pub(crate) struct Task {
    line: Arc<Line>,
    token: u64,
}

/// The socket holds one byte while any token is woken.
struct Line {
    woken: Mutex<Vec<u64>>,
    reader: UnixStream,
    writer: UnixStream,
}

impl Task {
    pub(crate) fn wake(&self) {
        let mut woken = self.line.woken.lock();
        woken.push(self.token);
        let is_first = woken.len() == 1;
        drop(woken);
        if is_first {
            // If the socket is full, the loop has yet to wake anyway.
            let _ = (&self.line.writer).write(&[1]);
        }
    }
}

impl PartialEq for Task {
    fn eq(&self, other: &Self) -> bool {
        self.token == other.token && Arc::ptr_eq(&self.line, &other.line)
    }
}

/// Tells one event loop which of its waits to resume.
#[pyclass(frozen, module = "freshwire._native")]
pub(crate) struct Doorbell(Arc<Line>);

#[pymethods]
impl Doorbell {
    #[new]
    fn new() -> PyResult<Self> {
        let (reader, writer) = UnixStream::pair()?;
        reader.set_nonblocking(true)?;
        writer.set_nonblocking(true)?;
        Ok(Self(Arc::new(Line { woken: Mutex::default(), reader, writer })))
    }

    /// The descriptor for the loop to watch.
    fn fileno(&self) -> RawFd {
        self.0.reader.as_raw_fd()
    }

    /// The tokens that have been woken since the last call.
    fn answer(&self) -> Vec<u64> {
        let _ = (&self.0.reader).read(&mut [0; 64]);
        mem::take(&mut self.0.woken.lock())
    }
}

/// An operation that a coroutine is to finish.
#[pyclass(frozen, module = "freshwire._native")]
pub(crate) struct Pending {
    /// `None` while it is polled, and after its end.
    progress: Mutex<Option<Progress>>,
    timeout: Option<Duration>,
    recheck: Option<Duration>,
}

struct Progress {
    operation: Box<dyn Awaited>,
    began: Option<(Task, Instant)>,
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((task, _)) = &self.began {
            self.operation.forget(task);
        }
    }
}

#[pymethods]
impl Pending {
    /// Gives `(True, outcome)`, or `(False, seconds)` with the longest time to sleep, if any.
    fn poll(&self, py: Python<'_>, doorbell: &Doorbell, token: u64) -> PyResult<(bool, Py<PyAny>)> {
        let mut progress = self.progress.lock().take().expect("a coroutine polls until its end");
        let begin = || (Task { line: doorbell.0.clone(), token }, Instant::now());
        let (task, began) = progress.began.get_or_insert_with(begin);
        if let Some(outcome) = progress.operation.poll(py, task)? {
            return Ok((true, outcome));
        }
        let left = self.timeout.map(|timeout| timeout.saturating_sub(began.elapsed()));
        if left == Some(Duration::ZERO) {
            return Err(progress.operation.late());
        }
        *self.progress.lock() = Some(progress);
        let sleep = left.into_iter().chain(self.recheck).min().map(|it| it.as_secs_f64());
        Ok((false, sleep.into_pyobject(py)?.unbind()))
    }

    /// Gives up, and lets go of the handle and the data.
    fn abandon(&self) {
        let progress = self.progress.lock().take();
        drop(progress);
    }
}

pub(crate) fn coroutine(
    py: Python<'_>,
    operation: Box<dyn Awaited>,
    timeout: Option<Duration>,
    recheck: Option<Duration>,
) -> Object {
    static FINISH: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let progress = Mutex::new(Some(Progress { operation, began: None }));
    let pending = Pending { progress, timeout, recheck };
    Ok(FINISH.import(py, HELPERS, "finish")?.call1((pending,))?.unbind())
}

/// A coroutine that gives `value` at once.
pub(crate) fn ready<'py>(py: Python<'py>, value: impl IntoPyObject<'py>) -> Object {
    Ok(py.import(HELPERS)?.call_method1("ready", (value,))?.unbind())
}

/// A coroutine that awaits `first`, and calls `then` however that ends.
pub(crate) fn finally(first: Py<PyAny>, then: Bound<'_, PyAny>) -> Object {
    Ok(then.py().import(HELPERS)?.call_method1("and_finally", (first, then))?.unbind())
}
