//! The buffer protocol: reading any object's bytes, and lending ours.
//!
//! The stable ABI lists this protocol only from Python 3.11, so PyO3 hides it from a module that
//! also serves 3.10. But 3.11 froze what was there: 3.10 exports the same four functions, with the
//! same `Py_buffer` and slot numbers, and its ABI can no longer change. So they are declared here.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{self, NonNull};
use std::{mem, slice};

use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::{PyBytes, PyString, PyType};
use pyo3::{PyClass, PyTypeInfo, ffi};

const WRITABLE: c_int = 0x1;
const FORMAT: c_int = 0x4;
const SHAPE: c_int = 0x8;
const STRIDES: c_int = 0x10 | SHAPE;
const FORTRAN_ORDER: c_int = 0x40 | STRIDES;
const INDIRECT: c_int = 0x100 | STRIDES;
const GET_BUFFER_SLOT: c_int = 1;
const RELEASE_BUFFER_SLOT: c_int = 2;

/// CPython's `Py_buffer`.
#[repr(C)]
struct RawView {
    buf: *mut c_void,
    obj: *mut ffi::PyObject,
    len: isize,
    itemsize: isize,
    readonly: c_int,
    ndim: c_int,
    format: *const c_char,
    shape: *const isize,
    strides: *const isize,
    suboffsets: *const isize,
    internal: *mut c_void,
}

unsafe extern "C" {
    fn PyObject_GetBuffer(object: *mut ffi::PyObject, view: *mut RawView, flags: c_int) -> c_int;
    fn PyBuffer_Release(view: *mut RawView);
    fn PyBuffer_IsContiguous(view: *const RawView, order: c_char) -> c_int;
    fn PyBuffer_ToContiguous(
        to: *mut c_void,
        view: *const RawView,
        len: isize,
        order: c_char,
    ) -> c_int;
}

/// The bytes of an argument: any buffer, or text as UTF-8.
pub(crate) enum Data {
    Bytes(PyBackedBytes),
    Text(PyBackedStr),
    View(View),
}

/// Another object's buffer, which cannot be resized or freed while this lives.
pub(crate) struct View {
    /// On the heap, as an exporter may point into it.
    raw: NonNull<RawView>,
    /// Its items in C order, if they do not lie so.
    gathered: Option<Vec<u8>>,
}

// SAFETY: the view is only read, and is released with the GIL.
unsafe impl Send for View {}
// SAFETY: as above.
unsafe impl Sync for View {}

impl View {
    fn of(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        // SAFETY: all zeros are a valid, empty view, which releasing ignores.
        let raw = NonNull::from(Box::leak(Box::new(unsafe { mem::zeroed() })));
        let mut view = Self { raw, gathered: None };
        let check = |status| if status == 0 { Ok(()) } else { Err(PyErr::fetch(object.py())) };
        // SAFETY: we hold the GIL, and `raw` is ours to fill.
        check(unsafe { PyObject_GetBuffer(object.as_ptr(), raw.as_ptr(), INDIRECT | FORMAT) })?;
        if view.format() == b"O" {
            return Err(PyTypeError::new_err("an array of objects holds addresses, not data"));
        }
        let (len, order) = (view.raw().len, b'C' as c_char);
        // SAFETY: the view is filled, and `bytes` has the `len` bytes that are written.
        unsafe {
            if PyBuffer_IsContiguous(raw.as_ptr(), order) == 0 {
                let bytes = view.gathered.insert(vec![0; len as usize]);
                check(PyBuffer_ToContiguous(bytes.as_mut_ptr().cast(), raw.as_ptr(), len, order))?;
            }
        }
        Ok(view)
    }

    fn raw(&self) -> &RawView {
        // SAFETY: it lives until `drop`, and nobody writes to it once it is filled.
        unsafe { self.raw.as_ref() }
    }

    /// The type of its items, in the notation of the `struct` module.
    pub(crate) fn format(&self) -> &[u8] {
        let format = self.raw().format;
        // SAFETY: a format is null or a C string that lasts as long as the view.
        if format.is_null() { b"B" } else { unsafe { CStr::from_ptr(format) }.to_bytes() }
    }

    pub(crate) fn item_bytes(&self) -> usize {
        self.raw().itemsize as usize
    }

    pub(crate) fn shape(&self) -> &[isize] {
        let &RawView { shape, ndim, .. } = self.raw();
        // SAFETY: a shape is null or `ndim` numbers that last as long as the view.
        if shape.is_null() { &[] } else { unsafe { slice::from_raw_parts(shape, ndim as usize) } }
    }
}

impl Drop for View {
    fn drop(&mut self) {
        // SAFETY: the view is filled or empty, is released once, and came from a `Box`.
        Python::try_attach(|_| unsafe {
            PyBuffer_Release(self.raw.as_ptr());
            drop(Box::from_raw(self.raw.as_ptr()));
        });
    }
}

impl FromPyObject<'_, '_> for Data {
    type Error = PyErr;

    #[inline]
    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if let Ok(bytes) = value.cast::<PyBytes>() {
            Ok(Self::Bytes(bytes.to_owned().into()))
        } else if let Ok(text) = value.cast::<PyString>() {
            Ok(Self::Text(text.to_owned().try_into()?))
        } else {
            View::of(&value).map(Self::View)
        }
    }
}

impl Deref for Data {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Text(text) => text.as_bytes(),
            Self::View(View { gathered: Some(bytes), .. }) => bytes,
            Self::View(view) if view.raw().len == 0 => &[],
            // SAFETY: the view is contiguous, and keeps its memory in place. As with `socket.send`,
            // the caller must not write to it from another thread meanwhile.
            Self::View(view) => unsafe {
                slice::from_raw_parts(view.raw().buf.cast(), view.raw().len as usize)
            },
        }
    }
}

/// Memory that is lent to one view, as an array in C order.
pub(crate) struct Loan {
    pub(crate) bytes: NonNull<[u8]>,
    pub(crate) is_writable: bool,
    pub(crate) format: CString,
    pub(crate) item_bytes: usize,
    pub(crate) shape: Vec<isize>,
    /// Dropped when the view is released.
    pub(crate) _keeper: Box<dyn Send>,
}

/// A class whose objects are buffers.
///
/// # Safety
/// A loan's bytes must stay valid, and writable if it says so, for as long as the object and the
/// loan's keeper both live. Its shape and item size must cover exactly those bytes.
pub(crate) unsafe trait Lender: PyClass + PyTypeInfo {
    fn lend(this: &Bound<'_, Self>) -> PyResult<Loan>;
}

/// Makes the subclass of `T` that has the buffer protocol.
pub(crate) fn lending_class<'py, T: Lender>(
    py: Python<'py>,
    name: &'static CStr,
) -> PyResult<Bound<'py, PyType>> {
    let slot = |slot, pfunc: *const ()| ffi::PyType_Slot { slot, pfunc: pfunc.cast_mut().cast() };
    let mut slots = [
        slot(GET_BUFFER_SLOT, get_buffer::<T> as *const ()),
        slot(RELEASE_BUFFER_SLOT, release_buffer as *const ()),
        slot(0, ptr::null()),
    ];
    let mut spec = ffi::PyType_Spec {
        name: name.as_ptr(),
        basicsize: 0,
        itemsize: 0,
        flags: ffi::Py_TPFLAGS_DEFAULT as _,
        slots: slots.as_mut_ptr(),
    };
    let base = T::type_object(py);
    // SAFETY: the slots end in a null one and have the right signatures, and the name is static.
    let class = unsafe {
        Bound::from_owned_ptr_or_err(py, ffi::PyType_FromSpecWithBases(&mut spec, base.as_ptr()))?
    };
    class.setattr("__doc__", base.getattr("__doc__")?)?;
    Ok(class.cast_into()?)
}

/// What a view's `internal` points to.
struct Lent {
    loan: Loan,
    strides: Vec<isize>,
}

unsafe extern "C" fn get_buffer<T: Lender>(
    object: *mut ffi::PyObject,
    view: *mut RawView,
    flags: c_int,
) -> c_int {
    Python::attach(|py| {
        // SAFETY: Python passes a live instance of the subclass of `T`.
        let this = unsafe { Bound::from_borrowed_ptr(py, object).cast_into_unchecked::<T>() };
        let filled = catch_unwind(AssertUnwindSafe(|| describe(T::lend(&this)?, flags)))
            .unwrap_or_else(|_| Err(PyBufferError::new_err("lending the memory panicked")));
        match filled {
            // SAFETY: `view` is the caller's to be filled, and takes over our reference.
            Ok(filled) => unsafe { view.write(RawView { obj: this.into_ptr(), ..filled }) },
            Err(error) => {
                error.restore(py);
                // SAFETY: as above.
                unsafe { (*view).obj = ptr::null_mut() };
                return -1;
            }
        }
        0
    })
}

fn describe(loan: Loan, flags: c_int) -> PyResult<RawView> {
    let wants = |flag| flags & flag == flag;
    if wants(WRITABLE) && !loan.is_writable {
        return Err(PyBufferError::new_err("a frame is read-only; copy it to change it"));
    }
    if wants(FORTRAN_ORDER) && loan.shape.len() > 1 {
        return Err(PyBufferError::new_err("a frame is in C order, not Fortran's"));
    }
    let mut strides = vec![loan.item_bytes as isize; loan.shape.len()];
    for axis in (1..strides.len()).rev() {
        strides[axis - 1] = strides[axis].saturating_mul(loan.shape[axis]);
    }
    let lent = Box::new(Lent { loan, strides });
    let Lent { loan, strides } = &*lent;
    Ok(RawView {
        buf: loan.bytes.as_ptr().cast(),
        obj: ptr::null_mut(),
        len: loan.bytes.len() as isize,
        itemsize: loan.item_bytes as isize,
        readonly: (!loan.is_writable).into(),
        ndim: if wants(SHAPE) { loan.shape.len() as c_int } else { 1 },
        format: if wants(FORMAT) { loan.format.as_ptr() } else { ptr::null() },
        shape: if wants(SHAPE) { loan.shape.as_ptr() } else { ptr::null() },
        strides: if wants(STRIDES) { strides.as_ptr() } else { ptr::null() },
        suboffsets: ptr::null(),
        internal: Box::into_raw(lent).cast(),
    })
}

unsafe extern "C" fn release_buffer(_: *mut ffi::PyObject, view: *mut RawView) {
    // SAFETY: `describe` made this box, and Python releases each view once.
    drop(unsafe { Box::from_raw((*view).internal.cast::<Lent>()) });
}
