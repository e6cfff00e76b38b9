//! Freshwire's events, with default options, through its public API.

use anyhow::Result;
use freshwire::{Driver, Listener, Message, Options, Path};

use super::Pipe;

pub struct Channel<const THREADLESS: bool>(freshwire::Channel);

impl<const THREADLESS: bool> Channel<THREADLESS> {
    fn options() -> Result<Options> {
        Ok(if THREADLESS { Options::new().driver(&Driver::new()?) } else { Options::new() })
    }
}

pub fn listener(options: Options) -> Result<Listener> {
    let name = format!("bench-loopback-{}", std::process::id());
    Ok(Listener::builder(name).network("127.0.0.1:0").options(options).bind()?)
}

impl<const THREADLESS: bool> Pipe for Channel<THREADLESS> {
    fn listen(invite: impl FnOnce(&str) -> Result<()>) -> Result<Self> {
        let listener = listener(Self::options()?)?;
        invite(&listener.ticket().to_string())?;
        Ok(Self(listener.accept()?))
    }

    fn dial(ticket: &str) -> Result<Self> {
        let builder = freshwire::Channel::builder(ticket).path(Path::Network);
        Ok(Self(builder.options(Self::options()?).connect()?))
    }

    fn send(&mut self, message: &[u8]) -> Result<()> {
        Ok(self.0.send(message)?)
    }

    fn recv(&mut self, message: &mut [u8]) -> Result<()> {
        loop {
            if let Message::Event(event) = self.0.recv()? {
                message.copy_from_slice(event.data());
                return Ok(());
            }
        }
    }
}

impl<const THREADLESS: bool> Drop for Channel<THREADLESS> {
    /// The partner is gone, and a close would go on into the next contender's run.
    fn drop(&mut self) {
        self.0.abort("the run is over");
    }
}
