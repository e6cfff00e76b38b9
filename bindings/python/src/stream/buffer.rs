//! A borrowed buffer, which is filled in place.

use std::ptr::NonNull;
use std::sync::Arc;

use freshwire::stream;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyMemoryView, PyTuple, PyType};

use super::layout::Layout;
use crate::Object;
use crate::error::{ViewError, invalid};
use crate::lock::Mutex;
use crate::memory::{Lender, Loan, lending_class};
use crate::message::describe;
use crate::operation::Outcome;
use crate::process::Unforked;

/// A frame to fill in place and publish: a writable buffer that may still hold an earlier frame.
///
/// Write through `numpy.asarray(buffer)` or `memoryview(buffer)`. Readers must never see a frame
/// change, so publishing raises `ViewError` while any such view is alive.
#[pyclass(frozen, subclass, name = "_Buffer", module = "freshwire._native")]
pub(super) struct Buffer {
    draft: Mutex<Option<Unforked<Draft>>>,
    /// Each view holds a clone.
    views: Arc<()>,
}

pub(super) struct Draft {
    pub(super) buffer: stream::Buffer,
    pub(super) layout: Layout,
}

pub(super) fn class(py: Python<'_>) -> PyResult<&Bound<'_, PyType>> {
    static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let make = || lending_class::<Buffer>(py, c"freshwire.stream.Buffer").map(Bound::unbind);
    Ok(CLASS.get_or_try_init(py, make)?.bind(py))
}

fn spent() -> PyErr {
    invalid("the buffer has been published or released; borrow another")
}

impl Buffer {
    /// Takes the memory out of Python's reach.
    pub(super) fn take(&self) -> PyResult<Draft> {
        self.check_unviewed()?;
        self.draft.lock().take().ok_or_else(spent)?.into_inner()
    }

    pub(super) fn put(&self, draft: Draft) {
        *self.draft.lock() = Some(Unforked::new(draft));
    }

    fn check_unviewed(&self) -> PyResult<()> {
        if Arc::strong_count(&self.views) == 1 {
            return Ok(());
        }
        Err(ViewError::new_err(
            "a writable view of the buffer is still alive; `del` each NumPy array made from it, \
             and release each memoryview, first",
        ))
    }

    fn layout(&self) -> PyResult<Layout> {
        Ok(self.draft.lock().as_ref().ok_or_else(spent)?.get()?.layout.clone())
    }
}

// SAFETY: the memory is a mapping that the draft keeps, and `take` and `release` leave the draft
// in the object while any keeper lives.
#[allow(unsafe_code)]
unsafe impl Lender for Buffer {
    fn lend(this: &Bound<'_, Self>) -> PyResult<Loan> {
        let mut draft = this.get().draft.lock();
        let Draft { buffer, layout } = draft.as_mut().ok_or_else(spent)?.get_mut()?;
        let keeper = Box::new(this.get().views.clone());
        Ok(layout.clone().lend(NonNull::from(&mut **buffer), true, keeper))
    }
}

#[pymethods]
impl Buffer {
    #[new]
    fn released() -> Self {
        Self { draft: Mutex::default(), views: Arc::default() }
    }

    /// Its size in bytes.
    #[getter]
    fn nbytes(&self) -> PyResult<usize> {
        Ok(self.layout()?.bytes)
    }

    /// The shape that it was borrowed with.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.layout()?.shape)
    }

    /// The type of its items as a NumPy type string, such as `"|u1"` or `"<f4"`.
    #[getter]
    fn dtype(&self) -> PyResult<String> {
        Ok(self.layout()?.dtype.type_string())
    }

    /// Give it back unpublished. Garbage collection does this too.
    fn release(&self) -> PyResult<()> {
        self.check_unviewed()?;
        self.draft.lock().take();
        Ok(())
    }

    #[pyo3(signature = (_flags, /))]
    fn __buffer__<'py>(this: &Bound<'py, Self>, _flags: i32) -> PyResult<Bound<'py, PyMemoryView>> {
        PyMemoryView::from(this)
    }

    fn __repr__(this: &Bound<'_, Self>) -> String {
        describe(this, &["shape", "dtype"]).unwrap_or_else(|_| "Buffer(released)".into())
    }
}

impl Outcome for Draft {
    fn into_object(self, py: Python<'_>) -> Object {
        let buffer = class(py)?.call0()?.cast_into::<Buffer>()?;
        buffer.get().put(self);
        Ok(buffer.into_any().unbind())
    }
}
