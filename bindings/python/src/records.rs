//! The library's plain records as the dataclasses of `freshwire._records`.

use freshwire::stream::{Gap, Info, ReaderStats, WriterStats};
use freshwire::{Closed, LaneStats, Limits, ServiceInfo, Stats};
use pyo3::prelude::*;

use crate::Object;
use crate::error::Raise;
use crate::operation::Outcome;

/// Makes an object of the class named, with these fields.
macro_rules! record {
    ($py:ident, $class:ident $fields:tt) => {
        record!($py, "freshwire._records", $class $fields)
    };
    ($py:ident, $module:literal, $class:ident { $($field:ident: $value:expr),* $(,)? }) => {{
        static CLASS: pyo3::sync::PyOnceLock<Py<PyAny>> = pyo3::sync::PyOnceLock::new();
        let fields = pyo3::types::PyDict::new($py);
        $(fields.set_item(pyo3::intern!($py, stringify!($field)), $value)?;)*
        let class = CLASS.import($py, $module, stringify!($class))?;
        class.call((), Some(&fields)).map(Bound::unbind)
    }};
}
pub(crate) use record;

macro_rules! outcomes {
    ($py:ident, $it:ident; $($type:ty => $class:ident $fields:tt)*) => {$(
        impl Outcome for $type {
            fn into_object(self, $py: Python<'_>) -> Object {
                let $it = self;
                record!($py, $class $fields)
            }
        }
    )*};
}

outcomes! { py, it;
    Stats => Stats {
        rtt: it.rtt.as_secs_f64(),
        jitter: it.jitter.as_secs_f64(),
        loss: it.loss,
        queuing_delay: it.queuing_delay.as_secs_f64(),
        estimated_bits_per_second: it.estimated_bits_per_second,
        clock_error: it.clock_error.as_secs_f64(),
        packets_sent: it.packets_sent,
        packets_received: it.packets_received,
        packets_lost: it.packets_lost,
        bytes_sent: it.bytes_sent,
        bytes_received: it.bytes_received,
        repeated_bytes: it.repeated_bytes,
        replaced: it.replaced,
        lanes: it.lanes.into_object(py)?,
    }
    LaneStats => LaneStats {
        number: it.number,
        priority: it.priority.to_string(),
        backlog: it.backlog.as_secs_f64(),
    }
    Limits => Limits {
        max_message_bytes: it.max_message_bytes,
        max_keys: it.max_keys,
        max_state_bytes: it.max_state_bytes,
        max_lanes: it.max_lanes,
        max_events: it.max_events,
        max_event_bytes: it.max_event_bytes,
    }
    ServiceInfo => ServiceInfo { name: it.name, service_type: it.service_type, port: it.port }
    Gap => Gap { first: it.first, last: it.last, frames: it.frames, cause: it.cause.to_string() }
    Info => Info {
        name: it.name(),
        frame_bytes: it.frame_bytes(),
        depth: it.depth(),
        holds: it.holds(),
        validity: it.validity().map(|validity| validity.as_secs_f64()),
        is_lossless: it.is_lossless(),
        priority: it.priority().to_string(),
        timebase: crate::stream::Timebase(it.timebase()),
    }
    WriterStats => WriterStats {
        frames: it.frames,
        bytes: it.bytes,
        taken_back: it.taken_back,
        readers: it.readers,
        waiting: it.waiting,
        depth: it.depth,
        buffers: it.buffers,
        free_buffers: it.free_buffers,
        memory_bytes: it.memory_bytes,
    }
    ReaderStats => ReaderStats {
        frames: it.frames,
        bytes: it.bytes,
        held: it.held,
        missed: record!(py, Missed {
            expired: it.missed.expired,
            overrun: it.missed.overrun,
            retracted: it.missed.retracted,
            skipped: it.missed.skipped,
            lost: it.missed.lost,
        })?,
    }
}

/// An ending is told as the exception that it would raise.
impl Outcome for Closed {
    fn into_object(self, py: Python<'_>) -> Object {
        Ok(self.raise().into_value(py).into_any())
    }
}
