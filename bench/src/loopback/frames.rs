//! A lossless frame stream, with default options, through the public API.
//!
//! The application does what it does for quinn's stream: the sender's memory is filled once and
//! sent again and again, and the receiver copies each message out.

use std::collections::HashSet;

use anyhow::{Context, Result, bail};
use freshwire::stream::{Config, Item, Reader};
use freshwire::{Channel, Message, Options, Path};

use super::Pipe;
use super::channel::listener;

pub struct Frames {
    channel: Channel,
    incoming: Option<Reader>,
}

impl Pipe for Frames {
    fn listen(invite: impl FnOnce(&str) -> Result<()>) -> Result<Self> {
        let listener = listener(Options::new())?;
        invite(&listener.ticket().to_string())?;
        let mut channel = listener.accept()?;
        loop {
            if let Message::Stream(reader) = channel.recv()? {
                return Ok(Self { channel, incoming: Some(reader) });
            }
        }
    }

    fn dial(ticket: &str) -> Result<Self> {
        Ok(Self {
            channel: Channel::builder(ticket).path(Path::Network).connect()?,
            incoming: None,
        })
    }

    fn send(&mut self, _: &[u8]) -> Result<()> {
        bail!("the stream only floods")
    }

    fn recv(&mut self, message: &mut [u8]) -> Result<()> {
        match self.incoming.as_mut().context("this side only sends")?.recv()? {
            Item::Frame(frame) => message.copy_from_slice(&frame.data()),
            Item::Gap(gap) => bail!("a lossless stream has a gap: {gap:?}"),
        }
        Ok(())
    }

    fn flood(&mut self, message: &[u8]) -> Result<()> {
        let mut writer =
            self.channel.open_stream(&Config::new("flood", message.len()).lossless(true))?;
        let mut filled = HashSet::new();
        (0..).try_for_each(|time| {
            let mut buffer = writer.buffer()?;
            if filled.insert(buffer.as_ptr()) {
                buffer.copy_from(message)?;
            }
            Ok(writer.publish(buffer, time)?)
        })
    }
}

impl Drop for Frames {
    /// The partner is gone, and a close would go on into the next contender's run.
    fn drop(&mut self) {
        self.channel.abort("the run is over");
    }
}
