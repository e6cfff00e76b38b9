//! Freshwire's publisher, on either path.

use std::fs;
use std::path::Path;

use anyhow::Result;
use freshwire::{Channel, ChannelBuilder, Listener, Message, Publisher};

use super::values::{Subscriber, Topic, Value};

pub type Local = Freshwire<false>;
pub type Network = Freshwire<true>;

pub struct Freshwire<const NETWORK: bool>(pub Publisher);

impl<const NETWORK: bool> Freshwire<NETWORK> {
    pub fn dial(place: &Path) -> Result<ChannelBuilder> {
        let path = if NETWORK { freshwire::Path::Network } else { freshwire::Path::Local };
        Ok(Channel::builder(fs::read_to_string(place.join("ticket"))?).path(path))
    }
}

impl<const NETWORK: bool> Topic for Freshwire<NETWORK> {
    type Subscriber = Channel;

    fn open(place: &Path, _: bool) -> Result<Self> {
        let name = format!("bench{}", place.file_name().unwrap_or_default().display());
        let publisher = Publisher::new(Listener::builder(name).network("127.0.0.1:0").bind()?);
        fs::write(place.join("ticket"), publisher.ticket().to_string())?;
        Ok(Self(publisher))
    }

    fn subscribe(place: &Path) -> Result<Channel> {
        Ok(Self::dial(place)?.connect()?)
    }

    #[inline]
    fn publish(&mut self, value: &Value) -> Result<()> {
        Ok(self.0.set(0, value)?)
    }
}

impl<const NETWORK: bool> Drop for Freshwire<NETWORK> {
    /// Closing would go on into the next run, for subscribers that have been killed.
    fn drop(&mut self) {
        self.0.abort("the run is over");
    }
}

impl Subscriber for Channel {
    #[inline]
    fn recv(&mut self, value: &mut Value) -> Result<()> {
        loop {
            if let Message::State(state) = Channel::recv(self)? {
                value.copy_from_slice(state.data());
                return Ok(());
            }
        }
    }

    #[inline]
    fn try_recv(&mut self, value: &mut Value) -> Result<bool> {
        let Some(Message::State(state)) = Channel::try_recv(self)? else { return Ok(false) };
        value.copy_from_slice(state.data());
        Ok(true)
    }
}
