//! Freshwire, through its public API: a stream each way, with the default depth and holds and a
//! validity, and the next buffer borrowed while the last frame is on its way.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use freshwire::stream::{Buffer, Config, Item, Reader, Writer};
use freshwire::{Channel, Listener, Message, Options};

use super::{Exchange, Role, number_in};

const LONG: Duration = Duration::from_secs(60);

pub fn config(bytes: usize) -> Config {
    Config::new("frames", bytes).validity(LONG)
}

fn options(spin: bool) -> Options {
    Options::new().spin(if spin { LONG } else { Duration::ZERO })
}

fn name(place: &Path) -> String {
    format!("bench-frames{}", place.file_name().unwrap_or_default().display())
}

pub fn listen(place: &Path, spin: bool) -> Result<Listener> {
    Ok(Listener::builder(name(place)).options(options(spin)).bind()?)
}

pub fn connect(place: &Path, spin: bool) -> Result<Channel> {
    Ok(Channel::builder(name(place).as_str()).options(options(spin)).connect()?)
}

pub fn take_stream(channel: &mut Channel) -> Result<Reader> {
    match channel.recv()? {
        Message::Stream(reader) => Ok(reader),
        other => bail!("{other:?} came in place of a stream"),
    }
}

pub struct Stream<const SPIN: bool> {
    listener: Option<(Listener, usize)>,
    ends: Option<Ends>,
}

struct Ends {
    writer: Writer,
    reader: Reader,
    next: Option<Buffer>,
    time: u64,
}

impl Ends {
    fn open(mut channel: Channel, bytes: usize) -> Result<Self> {
        let mut writer = channel.open_stream(&config(bytes))?;
        let next = Some(writer.buffer()?);
        Ok(Self { writer, reader: take_stream(&mut channel)?, next, time: 0 })
    }
}

impl<const SPIN: bool> Exchange for Stream<SPIN> {
    fn open(place: &Path, role: Role, bytes: usize) -> Result<Self> {
        Ok(match role {
            Role::Lead => Self { listener: Some((listen(place, SPIN)?, bytes)), ends: None },
            Role::Partner => {
                Self { listener: None, ends: Some(Ends::open(connect(place, SPIN)?, bytes)?) }
            }
        })
    }

    fn meet(&mut self) -> Result<()> {
        let (listener, bytes) = self.listener.take().context("only the lead listens")?;
        self.ends = Some(Ends::open(listener.accept()?, bytes)?);
        Ok(())
    }

    #[inline]
    fn send(&mut self, number: u64) -> Result<()> {
        let Ends { writer, next, time, .. } = self.ends.as_mut().context("not connected")?;
        let mut buffer = next.take().context("the partner has left")?;
        buffer[..size_of::<u64>()].copy_from_slice(&number.to_le_bytes());
        *time += 1;
        writer.publish(buffer, *time)?;
        *next = writer.buffer().ok();
        Ok(())
    }

    #[inline]
    fn recv(&mut self) -> Result<u64> {
        match self.ends.as_mut().context("not connected")?.reader.recv()? {
            Item::Frame(frame) => number_in(&frame.data()),
            Item::Gap(gap) => bail!("{gap:?} came in place of a frame"),
        }
    }
}
