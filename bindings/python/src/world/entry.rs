//! Getting into a world, and letting others in.

use freshwire::Path;
use freshwire_world::{Invitation, Member};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::addressing::Place;
use crate::Object;
use crate::arguments::{Seconds, one_of};
use crate::error::{OrRaise, invalid};
use crate::memory::Data;
use crate::operation::{Wait, on_thread};
use crate::options::{self, each, setting};
use crate::ticket::Ticket;

const TEN_SECONDS: Seconds = Seconds(std::time::Duration::from_secs(10));

/// A ticket, or the name of a service on this host.
struct Target(String);

impl FromPyObject<'_, '_> for Target {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        match (value.cast::<Ticket>(), value.extract()) {
            (Ok(ticket), _) => Ok(Self(ticket.get().0.to_string())),
            (_, Ok(text)) => Ok(Self(text)),
            _ => Err(PyTypeError::new_err("a hub or relay is given as a str or freshwire.Ticket")),
        }
    }
}

/// Join a world through a ticket, or the name of a hub or relay on this host.
///
/// `name` is 1 to 64 bytes, and unique in the world. `timeout` is for the first connection; later
/// ones have no limit. The choices are:
///
/// - `fallbacks`: further hubs or relays of the world, for when those before them do not answer.
/// - `at`: where the avatar starts. Default: a spawn point of the map's first room.
/// - `payload`: the avatar's first payload.
/// - `observer`: join with no avatar, to `watch` rooms.
/// - `credential`: up to 4 KiB for the hub's application to check, such as a password.
/// - `path`: take `"local"` or `"network"`, or fail.
/// - `options`: the `Options` of its channel.
#[pyfunction]
#[pyo3(signature = (world, name, *, timeout = TEN_SECONDS, **choices))]
pub(crate) fn join(
    world: &Bound<'_, PyAny>,
    name: &str,
    timeout: Seconds,
    choices: Option<&Bound<'_, PyDict>>,
) -> Object {
    joining(world.extract()?, name, timeout, choices)?.wait(world.py(), None)
}

/// `join` for asyncio. If it is cancelled, a member that still comes about is logged out.
#[pyfunction]
#[pyo3(signature = (world, name, *, timeout = TEN_SECONDS, **choices))]
pub(crate) fn join_async(
    world: &Bound<'_, PyAny>,
    name: &str,
    timeout: Seconds,
    choices: Option<&Bound<'_, PyDict>>,
) -> Object {
    joining(world.extract()?, name, timeout, choices)?.coroutine(world.py(), None)
}

fn joining(
    world: Target,
    name: &str,
    timeout: Seconds,
    choices: Option<&Bound<'_, PyDict>>,
) -> PyResult<impl Wait + use<>> {
    let mut builder = Member::builder(world.0, name).timeout(timeout.0);
    let (mut place, mut is_observer) = (None, false);
    for (key, value) in choices.into_iter().flatten() {
        match key.extract()? {
            "path" | "options" if value.is_none() => {}
            key @ "fallbacks" => {
                builder =
                    each::<Target>(key, &value)?.iter().fold(builder, |b, it| b.fallback(&it.0));
            }
            "at" => place = value.extract::<Option<Place>>()?,
            key @ "observer" => is_observer = setting(key, &value)?,
            "payload" => builder = builder.payload(&*value.extract::<Data>()?),
            "credential" => builder = builder.credential(&*value.extract::<Data>()?),
            key @ "path" => {
                builder =
                    builder.path(one_of(&[Path::Local, Path::Network], key, value.extract()?)?);
            }
            "options" => builder = builder.options(options::read(Some(&value))?),
            key => return Err(options::unknown("join", key)),
        }
    }
    let builder = match (place, is_observer) {
        (Some(_), true) => return Err(invalid("an observer stands nowhere; leave out `at`")),
        (Some(place), false) => builder.at(place.get()),
        (None, true) => builder.observer(true),
        (None, false) => builder,
    };
    Ok(on_thread(move || builder.join().or_raise()))
}

/// Sign a ticket that admits members for `valid_for` seconds, with a hub's or relay's `own` ticket.
///
/// With `name` it admits only that name, and lets it take over from whoever has it. With `relay`
/// its holder can also run a relay. A member that is connected stays when its ticket expires, but
/// cannot come back.
#[pyfunction]
#[pyo3(signature = (own, valid_for, *, name = None, relay = false))]
pub(crate) fn invite(
    own: &Bound<'_, PyAny>,
    valid_for: Seconds,
    name: Option<String>,
    relay: bool,
) -> PyResult<Ticket> {
    let own = own.extract::<Target>()?.0.parse().map_err(invalid)?;
    let invitation = name.into_iter().fold(Invitation::new(valid_for.0), Invitation::name);
    invitation.relay(relay).issue(&own).map(Ticket).or_raise()
}
