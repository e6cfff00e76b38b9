//! A hub or a relay in a process of its own.

use anyhow::Result;
use freshwire::{Driver, Options, Path};
use freshwire_world::{Hub, Map, Relay};
use serde::{Deserialize, Serialize};

use super::large_map;
use super::worker::{Role, Worker, say};

#[derive(Serialize, Deserialize)]
pub enum Job {
    /// On a ring of so many rooms, or on the built-in map.
    Hub {
        rooms: Option<usize>,
    },
    Relay {
        hub: String,
    },
}

pub struct Server {
    pub worker: Worker,
    pub ticket: String,
}

impl Job {
    /// Returns once it listens.
    pub fn start(self, core: Option<usize>) -> Result<Server> {
        let mut worker = Worker::spawn(core, &Role::Server(self))?;
        Ok(Server { ticket: worker.hear()?, worker })
    }

    pub(super) fn serve(self) -> Result<()> {
        match self {
            Self::Hub { rooms } => {
                let hub = Hub::builder(rooms.map_or_else(Map::building, large_map::ring))
                    .options(options()?)
                    .bind()?;
                say(&hub.ticket().to_string())?;
                Ok(hub.run()?)
            }
            Self::Relay { hub } => {
                let relay = Relay::builder(hub).path(Path::Network).options(options()?).bind()?;
                say(&relay.ticket().to_string())?;
                Ok(relay.run()?)
            }
        }
    }
}

/// As `freshwire hub` chooses them: on one core, a second thread would only take turns with it.
pub fn options() -> Result<Options> {
    Ok(match std::thread::available_parallelism()?.get() {
        1 => Options::new().driver(&Driver::new()?),
        _ => Options::new(),
    })
}
