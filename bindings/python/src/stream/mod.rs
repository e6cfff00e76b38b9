//! Frame streams, whose frames Python and NumPy see in place.

mod buffer;
mod frame;
mod layout;
mod publish;
mod reader;
mod writer;

use std::time::Duration;

use freshwire::stream::Config;
use pyo3::prelude::*;
use pyo3::types::PyDict;

pub(crate) use self::reader::Reader;
pub(crate) use self::writer::Writer;
use crate::arguments::{Priority, Seconds};
use crate::error::invalid;
use crate::handle::Handle;
use crate::options::{setting, unknown};

pub(crate) fn add_exporters(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("Frame", frame::class(module.py())?)?;
    module.add("Buffer", buffer::class(module.py())?)
}

/// Refuses a setting that another would silently undo, or that needs one which is missing.
fn check_each_has_effect(settings: &Bound<'_, PyDict>) -> PyResult<()> {
    const RIVALS: [(&str, &str); 6] = [
        ("frames_per_second", "depth"),
        ("timebase", "time_unit"),
        ("timebase", "starts_at"),
        ("forwarding", "time_unit"),
        ("forwarding", "starts_at"),
        ("forwarding", "timebase"),
    ];
    let has = |name| matches!(settings.get_item(name), Ok(Some(value)) if !value.is_none());
    if let Some((first, second)) = RIVALS.into_iter().find(|&(a, b)| has(a) && has(b)) {
        return Err(invalid(format!("`{first}` takes the place of `{second}`; give one of them")));
    }
    if has("jitter") && !has("frames_per_second") {
        return Err(invalid("`jitter` applies only with `frames_per_second`; give both"));
    }
    Ok(())
}

/// The settings that `open_stream` was given.
pub(crate) fn config(
    name: &str,
    frame_bytes: usize,
    settings: Option<&Bound<'_, PyDict>>,
) -> PyResult<Config> {
    settings.into_iter().try_for_each(check_each_has_effect)?;
    let mut config = Config::new(name, frame_bytes);
    let (mut rate, mut jitter) = (None, Duration::ZERO);
    for (key, value) in settings.into_iter().flatten() {
        let key: &str = key.extract()?;
        let seconds = || setting::<Seconds>(key, &value).map(|it| it.0);
        config = match key {
            "validity" | "forwarding" if value.is_none() => config,
            "depth" => config.depth(setting(key, &value)?),
            "optional_depth" => config.optional_depth(setting(key, &value)?),
            "holds" => config.holds(setting(key, &value)?),
            "borrows" => config.borrows(setting(key, &value)?),
            "validity" => config.validity(seconds()?),
            "lossless" => config.lossless(setting(key, &value)?),
            "priority" => config.priority(value.extract::<Priority>()?.0),
            "starts_at" => config.starts_at(setting(key, &value)?),
            "timebase" => config.timebase(setting::<Py<Timebase>>(key, &value)?.get().0),
            "time_unit" => {
                let (ticks, per): (u64, Seconds) = setting(key, &value)?;
                config.time_unit(ticks, per.0)
            }
            "forwarding" => {
                let reader: Py<Reader> = setting(key, &value)?;
                reader.get().handle.with(value.py(), |reader| Ok(config.forwarding(reader)))?
            }
            "frames_per_second" => {
                rate = Some(setting(key, &value)?);
                config
            }
            "jitter" => {
                jitter = seconds()?;
                config
            }
            _ => return Err(unknown("open_stream", key)),
        };
    }
    let Some(rate) = rate else { return Ok(config) };
    let needs_validity =
        || invalid("`frames_per_second` sets the depth from `validity`; give both");
    let validity = config.info().validity().ok_or_else(needs_validity)?;
    let sized = Config::sized(name, frame_bytes, rate, jitter, validity).map_err(invalid)?;
    Ok(config.depth(sized.info().depth()))
}

/// Keeps one peer a reader of a stream, until it is withdrawn or garbage-collected.
#[pyclass(frozen, module = "freshwire.stream")]
pub(crate) struct Offer(Handle<freshwire::stream::Offer>);

#[pymethods]
impl Offer {
    /// End the stream for that peer. The frames that it has not read become a gap.
    fn withdraw(&self, py: Python<'_>) {
        self.0.take(py);
    }
}

/// A stream's unit of virtual time, and its mapping to real time. Both sides see the same.
#[pyclass(frozen, eq, module = "freshwire.stream")]
#[derive(PartialEq)]
pub(crate) struct Timebase(pub(crate) freshwire::stream::Timebase);

#[pymethods]
impl Timebase {
    /// The unit: this many ticks pass in this many seconds.
    #[getter]
    fn unit(&self) -> (u64, f64) {
        let (ticks, per) = self.0.unit();
        (ticks, per.as_secs_f64())
    }

    /// The seconds that `ticks` take.
    fn duration(&self, ticks: u64) -> f64 {
        self.0.duration(ticks).as_secs_f64()
    }

    /// How many ticks pass in `seconds`.
    fn ticks(&self, seconds: Seconds) -> u64 {
        self.0.ticks(seconds.0)
    }

    /// The virtual time now.
    fn now(&self) -> u64 {
        self.0.now()
    }

    /// The seconds until virtual time `time`; zero if that has come.
    fn until(&self, time: u64) -> f64 {
        self.0.until(time).as_secs_f64()
    }

    /// The seconds since virtual time `time`; zero if that has yet to come.
    fn since(&self, time: u64) -> f64 {
        self.0.since(time).as_secs_f64()
    }

    fn __repr__(&self) -> String {
        format!("Timebase(unit={:?})", self.unit())
    }
}
