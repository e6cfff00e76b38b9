//! A call that can wait, described once for its try, blocking and asyncio forms.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::{Duration, Instant};

use pyo3::exceptions::{PyStopAsyncIteration, PyStopIteration};
use pyo3::panic::PanicException;
use pyo3::prelude::*;

use crate::Object;
use crate::arguments::Seconds;
use crate::asyncio::{self, Awaited, Task};
use crate::error::{OrRaise, Raise, TimeoutError, is_clean_end};
use crate::handle::Handle;
use crate::lock::Mutex;

/// How long a thread waits before it looks for signals, and lets others at the handle.
const SLICE: Duration = Duration::from_millis(20);
/// How often a condition that the library does not announce is looked at.
const RECHECK: Duration = Duration::from_millis(2);

/// How one attempt may wait.
#[derive(Clone, Copy)]
pub(crate) enum Turn<'a> {
    /// Not at all.
    Try,
    /// In the library, for this long. It comes only to an operation that [`blocks`](Operation::blocks).
    Block(Duration),
    /// Not at all, but the waker is to be woken once another attempt is worth making.
    Watch(&'a Waker),
}

impl Turn<'_> {
    /// Polls a future of the library once. What it has asked to be woken for outlives it.
    pub(crate) fn poll<T>(self, future: impl Future<Output = T>) -> Option<T> {
        let waker = if let Self::Watch(waker) = self { waker } else { Waker::noop() };
        match pin!(future).poll(&mut Context::from_waker(waker)) {
            Poll::Ready(outcome) => Some(outcome),
            Poll::Pending => None,
        }
    }
}

/// What an operation ends in. It is made without the GIL, and becomes an object afterwards.
pub(crate) trait Outcome: Send + 'static {
    fn into_object(self, py: Python<'_>) -> Object;
}

impl Outcome for () {
    fn into_object(self, py: Python<'_>) -> Object {
        Ok(py.None())
    }
}

impl<T: Outcome> Outcome for Option<T> {
    fn into_object(self, py: Python<'_>) -> Object {
        self.map_or_else(|| Ok(py.None()), |outcome| outcome.into_object(py))
    }
}

impl<T: Outcome> Outcome for Vec<T> {
    fn into_object(self, py: Python<'_>) -> Object {
        let objects =
            self.into_iter().map(|it| it.into_object(py)).collect::<PyResult<Vec<_>>>()?;
        Ok(objects.into_pyobject(py)?.unbind())
    }
}

/// One try at an operation. `None` means not yet, and then nothing must have changed.
pub(crate) trait Attempt<T, R>:
    FnMut(&mut T, Turn) -> PyResult<Option<R>> + Send + 'static
{
}

impl<T, R, F: FnMut(&mut T, Turn) -> PyResult<Option<R>> + Send + 'static> Attempt<T, R> for F {}

/// The forms of an operation.
pub(crate) trait Wait: Sized {
    /// Gives the outcome if it is there, and otherwise `None`.
    fn try_now(self, py: Python<'_>) -> Object;

    /// Blocks, with the GIL released and an eye on signals.
    fn wait(self, py: Python<'_>, timeout: Option<Seconds>) -> Object;

    /// Gives a coroutine. Nothing happens until it is awaited, nor after it is cancelled.
    fn coroutine(self, py: Python<'_>, timeout: Option<Seconds>) -> Object;

    /// For `__next__`: a clean end stops the iteration.
    fn next(self, py: Python<'_>) -> Object {
        let stop =
            |error| if is_clean_end(py, &error) { PyStopIteration::new_err(()) } else { error };
        self.wait(py, None).map_err(stop)
    }

    /// For `__anext__`.
    fn next_async(self, py: Python<'_>) -> Object;
}

pub(crate) struct Operation<T, R, F> {
    handle: Handle<T>,
    attempt: F,
    blocks: fn(&T) -> bool,
    late: fn() -> PyErr,
    rechecks: bool,
    is_heavy: bool,
    is_iteration: bool,
    outcome: std::marker::PhantomData<fn() -> R>,
}

impl<T: Send + 'static, R: Outcome, F: Attempt<T, R>> Operation<T, R, F> {
    pub(crate) fn new(handle: &Handle<T>, attempt: F) -> Self
    where
        F: FnMut(&mut T, Turn) -> PyResult<Option<R>>,
    {
        Self {
            handle: handle.clone(),
            attempt,
            blocks: |_| false,
            late: || TimeoutError::new_err("nothing came within the timeout"),
            rechecks: false,
            is_heavy: false,
            is_iteration: false,
            outcome: std::marker::PhantomData,
        }
    }

    /// Lets a thread wait inside the library. That is the quickest, as a local peer wakes it
    /// directly, but it keeps other threads from the handle for a slice at a time.
    pub(crate) fn blocks(self, blocks: fn(&T) -> bool) -> Self {
        Self { blocks, ..self }
    }

    /// The error for a timeout.
    pub(crate) fn late(self, late: fn() -> PyErr) -> Self {
        Self { late, ..self }
    }

    /// Says that success can come with no wake-up.
    pub(crate) fn rechecks(self) -> Self {
        Self { rechecks: true, ..self }
    }

    /// Says that an attempt takes long enough to release the GIL for.
    pub(crate) fn heavy(self, is_heavy: bool) -> Self {
        Self { is_heavy, ..self }
    }

    fn wait_without_gil(&mut self, slice: Duration) -> PyResult<Option<R>> {
        let (shared, mut has_blocked) = (self.handle.shared()?, false);
        let rings = shared.bell.rings();
        let outcome = shared.lock(|object| {
            has_blocked = (self.blocks)(object);
            let turn = if has_blocked { Turn::Block(slice) } else { Turn::Watch(&shared.waker) };
            (self.attempt)(object, turn)
        })?;
        if outcome.is_some() || has_blocked {
            return Ok(outcome);
        }
        shared.bell.sleep(rings, if self.rechecks { slice.min(RECHECK) } else { slice });
        Ok(None)
    }
}

impl<T: Send + 'static, R: Outcome, F: Attempt<T, R>> Wait for Operation<T, R, F> {
    fn try_now(mut self, py: Python<'_>) -> Object {
        self.handle.with(py, |object| (self.attempt)(object, Turn::Try))?.into_object(py)
    }

    #[inline]
    fn wait(mut self, py: Python<'_>, timeout: Option<Seconds>) -> Object {
        if !self.is_heavy
            && let Some(outcome) =
                self.handle.shared()?.try_lock(|it| (self.attempt)(it, Turn::Try))?
        {
            return outcome.into_object(py);
        }
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout.0));
        loop {
            let slice = deadline.map_or(SLICE, |at| SLICE.min(at - Instant::now()));
            if let Some(outcome) = py.detach(|| self.wait_without_gil(slice))? {
                return outcome.into_object(py);
            }
            if slice.is_zero() {
                return Err((self.late)());
            }
            py.check_signals()?;
        }
    }

    fn coroutine(self, py: Python<'_>, timeout: Option<Seconds>) -> Object {
        let recheck = self.rechecks.then_some(RECHECK);
        asyncio::coroutine(py, Box::new(self), timeout.map(|timeout| timeout.0), recheck)
    }

    fn next_async(self, py: Python<'_>) -> Object {
        Self { is_iteration: true, ..self }.coroutine(py, None)
    }
}

impl<T: Send + 'static, R: Outcome, F: Attempt<T, R>> Awaited for Operation<T, R, F> {
    fn poll(&mut self, py: Python<'_>, task: &Task) -> PyResult<Option<Py<PyAny>>> {
        let shared = self.handle.shared()?;
        let mut attempt = |object: &mut T| match (self.attempt)(object, Turn::Try)? {
            None => {
                shared.bell.add(task);
                (self.attempt)(object, Turn::Watch(&shared.waker))
            }
            outcome => Ok(outcome),
        };
        let outcome = match self.is_heavy {
            true => py.detach(|| shared.lock(&mut attempt)),
            false => self.handle.with(py, attempt),
        };
        match outcome {
            Err(end) if self.is_iteration && is_clean_end(py, &end) => {
                Err(PyStopAsyncIteration::new_err(()))
            }
            outcome => outcome?.map(|outcome| outcome.into_object(py)).transpose(),
        }
    }

    fn late(&self) -> PyErr {
        (self.late)()
    }

    fn forget(&self, task: &Task) {
        if let Ok(shared) = self.handle.shared() {
            shared.bell.remove(task);
        }
    }
}

/// One attempt at a batch of up to `max`. Only its first item is waited for.
pub(crate) fn take_batch<T, E: Raise>(
    max: usize,
    may_be_empty: bool,
    turn: Turn,
    mut recv: impl FnMut(Turn) -> Result<Option<T>, E>,
) -> PyResult<Option<Vec<T>>> {
    let first = if max == 0 { None } else { recv(turn).or_raise()? };
    let Some(first) = first else { return Ok((max == 0 || may_be_empty).then(Vec::new)) };
    // What has ended says so again at the next call.
    let rest = (1..max).map_while(|_| recv(Turn::Try).ok().flatten());
    Ok(Some([first].into_iter().chain(rest).collect()))
}

/// Runs `work`, which cannot be interrupted, on a thread of its own. If the wait is given up, so
/// is the outcome.
pub(crate) fn on_thread<R: Outcome>(
    work: impl FnOnce() -> PyResult<R> + Send + 'static,
) -> impl Wait {
    let (mut work, slot) = (Some(work), Arc::new(Mutex::new(None)));
    Operation::new(&Handle::new((), "the program is ending"), move |(), turn| {
        if let Turn::Watch(waker) = turn
            && let Some(work) = work.take()
        {
            let (slot, waker) = (slot.clone(), waker.clone());
            thread::Builder::new().name("freshwire-dial".into()).spawn(move || {
                // Otherwise a panic would leave the caller waiting for good.
                let outcome = catch_unwind(AssertUnwindSafe(work))
                    .unwrap_or_else(|_| Err(PanicException::new_err("the call panicked")));
                *slot.lock() = Some(outcome);
                waker.wake();
            })?;
        }
        slot.lock().take().transpose()
    })
}
