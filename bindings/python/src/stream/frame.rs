//! A frame that a reader holds.

use std::borrow::Cow;
use std::ptr::NonNull;

use freshwire::stream::{self, Item};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyMemoryView, PyTuple, PyType};

use super::layout::Layout;
use crate::Object;
use crate::error::invalid;
use crate::lock::Mutex;
use crate::memory::{Lender, Loan, lending_class};
use crate::message::describe;
use crate::operation::Outcome;
use crate::process::Unforked;

/// A frame, read in place: a read-only buffer with the shape and dtype that it was sent with.
///
/// `numpy.asarray(frame)` and `memoryview(frame)` copy nothing. The bytes stay as they are while
/// the frame or any view of it lives: past its expiry, and after its channel has closed. All that
/// time it counts among the stream's `holds`.
#[pyclass(frozen, subclass, name = "_Frame", module = "freshwire._native")]
pub(super) struct Frame(Mutex<Option<Unforked<stream::Frame>>>);

pub(super) fn class(py: Python<'_>) -> PyResult<&Bound<'_, PyType>> {
    static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let make = || lending_class::<Frame>(py, c"freshwire.stream.Frame").map(Bound::unbind);
    Ok(CLASS.get_or_try_init(py, make)?.bind(py))
}

impl Frame {
    /// `look` must not call Python, which could come back here.
    pub(super) fn with<R>(&self, look: impl FnOnce(&stream::Frame) -> R) -> PyResult<R> {
        let frame = self.0.lock();
        Ok(look(frame.as_ref().ok_or_else(|| invalid("the frame has been released"))?.get()?))
    }

    fn layout(&self) -> PyResult<Layout> {
        self.with(|frame| Layout::read(frame.metadata(), frame.len()).0)
    }
}

// SAFETY: the keeper is a handle on the frame, whose bytes stay put while it has one, or a copy.
#[allow(unsafe_code)]
unsafe impl Lender for Frame {
    fn lend(this: &Bound<'_, Self>) -> PyResult<Loan> {
        let layout = this.get().layout()?;
        this.get().with(|frame| match frame.data() {
            Cow::Borrowed(bytes) => {
                layout.lend(bytes.into(), false, Box::new(Unforked::new(frame.clone())))
            }
            Cow::Owned(joined) => layout.lend(NonNull::from(&*joined), false, Box::new(joined)),
        })
    }
}

#[pymethods]
impl Frame {
    #[new]
    fn released() -> Self {
        Self(Mutex::default())
    }

    /// Its virtual time.
    #[getter]
    fn time(&self) -> PyResult<u64> {
        self.with(stream::Frame::time)
    }

    /// Its size in bytes.
    #[getter]
    fn nbytes(&self) -> PyResult<usize> {
        self.with(stream::Frame::len)
    }

    /// The shape that it was sent with, or else `(nbytes,)`.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.layout()?.shape)
    }

    /// The type of its items as a NumPy type string, such as `"|u1"` or `"<f4"`.
    #[getter]
    fn dtype(&self) -> PyResult<String> {
        Ok(self.layout()?.dtype.type_string())
    }

    /// The metadata that it was published with.
    #[getter]
    fn metadata<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        let own = self.with(|frame| Layout::read(frame.metadata(), frame.len()).1.to_vec())?;
        Ok(PyBytes::new(py, &own))
    }

    /// The seconds since the first producer in its chain made it, as of now.
    #[getter]
    fn age(&self) -> PyResult<f64> {
        self.with(|frame| frame.age().as_secs_f64())
    }

    /// The seconds left of its validity, unless it does not expire.
    #[getter]
    fn remaining(&self) -> PyResult<Option<f64>> {
        self.with(|frame| frame.remaining().map(|left| left.as_secs_f64()))
    }

    /// Whether it needs the frame before it. If so, that one was handed over.
    #[getter]
    fn is_dependent(&self) -> PyResult<bool> {
        self.with(stream::Frame::is_dependent)
    }

    /// Whether its producer has retracted it since. Its bytes are intact all the same.
    #[getter]
    fn is_retracted(&self) -> PyResult<bool> {
        self.with(stream::Frame::is_retracted)
    }

    /// Its pieces, each in place. A view of a whole frame that has several is a copy.
    fn pieces<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyMemoryView>>> {
        static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        let make = || lending_class::<Piece>(py, c"freshwire.stream.Piece").map(Bound::unbind);
        let class = CLASS.get_or_try_init(py, make)?.bind(py);
        let frame = self.with(Clone::clone)?;
        let view = |index| {
            let piece = class.call0()?.cast_into::<Piece>()?;
            *piece.get().0.lock() = Some(Unforked::new((frame.clone(), index)));
            PyMemoryView::from(&piece)
        };
        (0..frame.pieces().count()).map(view).collect()
    }

    /// Give it back now, or with its last view. A `with` block does this too.
    fn release(&self) {
        self.0.lock().take();
    }

    #[pyo3(signature = (_flags, /))]
    fn __buffer__<'py>(this: &Bound<'py, Self>, _flags: i32) -> PyResult<Bound<'py, PyMemoryView>> {
        PyMemoryView::from(this)
    }

    fn __enter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, _exception: &Bound<'_, PyAny>) {
        self.release();
    }

    fn __repr__(this: &Bound<'_, Self>) -> String {
        describe(this, &["time", "shape", "dtype"]).unwrap_or_else(|_| "Frame(released)".into())
    }
}

/// Lends one piece of a frame.
#[pyclass(frozen, subclass, name = "_Piece", module = "freshwire._native")]
struct Piece(Mutex<Option<Unforked<(stream::Frame, usize)>>>);

#[pymethods]
impl Piece {
    #[new]
    fn empty() -> Self {
        Self(Mutex::default())
    }
}

// SAFETY: the object keeps its handle on the frame for good.
#[allow(unsafe_code)]
unsafe impl Lender for Piece {
    fn lend(this: &Bound<'_, Self>) -> PyResult<Loan> {
        let piece = this.get().0.lock();
        let piece = piece.as_ref().map(Unforked::get).transpose()?;
        let bytes = piece.and_then(|(frame, index)| frame.pieces().nth(*index)).unwrap_or_default();
        Ok(Layout::flat(bytes.len()).lend(bytes.into(), false, Box::new(())))
    }
}

impl Outcome for stream::Frame {
    fn into_object(self, py: Python<'_>) -> Object {
        let frame = class(py)?.call0()?.cast_into::<Frame>()?;
        *frame.get().0.lock() = Some(Unforked::new(self));
        Ok(frame.into_any().unbind())
    }
}

impl Outcome for Item {
    fn into_object(self, py: Python<'_>) -> Object {
        match self {
            Self::Frame(frame) => frame.into_object(py),
            Self::Gap(gap) => gap.into_object(py),
        }
    }
}
