//! Opens a channel to a listener.

use freshwire::{Path, Target};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::Object;
use crate::arguments::{Seconds, one_of};
use crate::error::OrRaise;
use crate::operation::{Wait, on_thread};
use crate::options::{self, each, setting};
use crate::ticket::Ticket;

/// Connect to a service on this host by its name, or to any service by its ticket.
///
/// Either side can start first: this waits up to `timeout` for the listener. The choices are:
///
/// - `service_type`: insist on a service of this type.
/// - `path`: take `"local"` or `"network"`, or fail. By default a ticket that names this host takes
///   the local path when it can.
/// - `redial`: connect again whenever the connection ends. The reader gets a `Reset` each time.
/// - `lanes`, `streams`: ask a publisher for these lane numbers or stream names only.
/// - `options`: the `Options` of this end.
#[pyfunction]
#[pyo3(signature = (target, *, timeout = Seconds::FIVE, **choices))]
pub(crate) fn connect(
    target: &Bound<'_, PyAny>,
    timeout: Seconds,
    choices: Option<&Bound<'_, PyDict>>,
) -> Object {
    dial(target, timeout, choices)?.wait(target.py(), None)
}

/// `connect` for asyncio. If it is cancelled, a channel that still comes about is closed.
#[pyfunction]
#[pyo3(signature = (target, *, timeout = Seconds::FIVE, **choices))]
pub(crate) fn connect_async(
    target: &Bound<'_, PyAny>,
    timeout: Seconds,
    choices: Option<&Bound<'_, PyDict>>,
) -> Object {
    dial(target, timeout, choices)?.coroutine(target.py(), None)
}

fn dial(
    target: &Bound<'_, PyAny>,
    timeout: Seconds,
    choices: Option<&Bound<'_, PyDict>>,
) -> PyResult<impl Wait + use<>> {
    let target: Target = match (target.cast::<Ticket>(), target.extract::<&str>()) {
        (Ok(ticket), _) => (&ticket.get().0).into(),
        (_, Ok(text)) => text.into(),
        _ => return Err(PyTypeError::new_err("the target must be a str or a freshwire.Ticket")),
    };
    let mut builder = freshwire::Channel::builder(target).timeout(timeout.0);
    for (name, value) in choices.into_iter().flatten() {
        builder = match name.extract()? {
            "service_type" | "path" | "lanes" | "streams" if value.is_none() => builder,
            name @ "service_type" => builder.service_type(setting::<String>(name, &value)?),
            "path" => {
                builder.path(one_of(&[Path::Local, Path::Network], "path", value.extract()?)?)
            }
            name @ "redial" => builder.redial(setting(name, &value)?),
            name @ "lanes" => builder.lanes(each::<u32>(name, &value)?),
            name @ "streams" => {
                builder.streams(each::<String>(name, &value)?.iter().map(|it| &**it))
            }
            "options" => builder.options(options::read(Some(&value).filter(|it| !it.is_none()))?),
            name => return Err(options::unknown("connect", name)),
        };
    }
    Ok(on_thread(move || builder.connect().or_raise()))
}
