//! What a client needs to connect.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyType;

use crate::error::invalid;

/// What a client needs to connect. It is a secret: whoever has it gets in.
///
/// `str(ticket)` is its text, and `Ticket(text)` reads that. Its `repr` hides the token.
#[pyclass(frozen, eq, hash, module = "freshwire")]
#[derive(PartialEq, Hash)]
pub(crate) struct Ticket(pub(crate) freshwire::Ticket);

#[pymethods]
impl Ticket {
    #[new]
    fn new(text: &str) -> PyResult<Self> {
        text.parse().map(Self).map_err(invalid)
    }

    /// The service's name.
    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    /// The port of the first address, if it states one.
    #[getter]
    fn port(&self) -> Option<u16> {
        self.0.port()
    }

    /// The addresses to try, each as `HOST` or `HOST:PORT`. Empty if the service is local only.
    #[getter]
    fn addresses(&self) -> Vec<String> {
        self.0.addresses().collect()
    }

    /// The secret that gets its holder in, if it has one. Keep it out of logs.
    #[getter]
    fn token(&self) -> Option<&str> {
        self.0.token()
    }

    /// The same ticket with only this address: for a tunnel or a forwarded port.
    fn via(&self, address: &str) -> PyResult<Self> {
        self.0.via(address).map(Self).map_err(invalid)
    }

    /// The same ticket with one of the listener's own `tokens`.
    fn with_token(&self, token: &str) -> PyResult<Self> {
        self.0.with_token(token).map(Self).map_err(invalid)
    }

    /// Write it to a file, which appears whole, and which only this user can read.
    ///
    /// It takes the place of a plain file that is there. `OSError` if it cannot be written.
    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        Ok(py.detach(|| self.0.save(path))?)
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    fn __repr__(&self) -> String {
        format!("<{:?}>", self.0)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyType>, (String,)) {
        (py.get_type::<Self>(), (self.0.to_string(),))
    }
}
