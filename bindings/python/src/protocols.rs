//! Python's protocols for loops and `with` blocks, written once for every class that has them.

use pyo3::prelude::*;

/// What the end of a `with` block does to a handle.
pub(crate) trait Leave {
    /// Returns whether to go on and wait for `close`. An exception on its way out is never held up.
    fn leave(&self, py: Python<'_>, is_raising: bool) -> PyResult<bool>;
}

/// Gives a class `for` and `async for`, over the outcomes of the operation that `$next` makes.
macro_rules! iterable {
    ($class:ident, $($next:ident).+) => {
        #[pymethods]
        impl $class {
            fn __iter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
                this
            }

            fn __next__(&self, py: Python<'_>) -> crate::Object {
                self.$($next).+().next(py)
            }

            fn __aiter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
                this
            }

            fn __anext__(&self, py: Python<'_>) -> crate::Object {
                self.$($next).+().next_async(py)
            }
        }
    };
}
pub(crate) use iterable;

/// Gives `with` and `async with` to a class that implements [`Leave`].
macro_rules! context_manager {
    ($class:ident) => {
        #[pymethods]
        impl $class {
            fn __enter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
                this
            }

            #[pyo3(signature = (*exception))]
            fn __exit__(this: &Bound<'_, Self>, exception: &Bound<'_, PyAny>) -> PyResult<()> {
                if crate::protocols::must_close(this.get(), exception)? {
                    this.call_method0("close")?;
                }
                Ok(())
            }

            fn __aenter__(this: Bound<'_, Self>) -> crate::Object {
                crate::asyncio::ready(this.py(), this)
            }

            #[pyo3(signature = (*exception))]
            fn __aexit__(this: &Bound<'_, Self>, exception: &Bound<'_, PyAny>) -> crate::Object {
                match crate::protocols::must_close(this.get(), exception)? {
                    true => this.call_method0("close_async").map(Bound::unbind),
                    false => crate::asyncio::ready(this.py(), this.py().None()),
                }
            }
        }
    };
}
pub(crate) use context_manager;

/// Leaves `handle`, given the arguments of `__exit__`.
pub(crate) fn must_close(handle: &impl Leave, exception: &Bound<'_, PyAny>) -> PyResult<bool> {
    handle.leave(exception.py(), exception.get_item(0).is_ok_and(|class| !class.is_none()))
}
