//! The same messages over Freshwire or TCP, so that one sender and one reader serve both.

use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use freshwire::{Channel, Lane, Message, Options, Path, Priority};
use serde::{Deserialize, Serialize};

use crate::report::Tone;
use crate::sys;
use crate::worker::{Door, Parent};

pub(super) const SAMPLE_BYTES: usize = 76;
/// Holds a whole tick of the crowd, so that TCP gets it in one write.
const TCP_BATCH_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Carrier {
    State,
    Events,
    Tcp,
}

impl Carrier {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::State => "Freshwire state",
            Self::Events => "Freshwire events",
            Self::Tcp => "TCP",
        }
    }

    pub(super) fn tone(self) -> Tone {
        match self {
            Self::State => Tone::Green,
            Self::Events => Tone::Blue,
            Self::Tcp => Tone::Orange,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Way {
    Local,
    Network,
}

impl Way {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Local => "local",
            Self::Network => "network",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Route {
    pub(super) path: Way,
    pub(super) carrier: Carrier,
}

/// A time, an id and a 4 x 4 transform.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Sample {
    /// On the clock of [`sys::host_time`].
    pub(super) made: Duration,
    pub(super) id: u32,
    pub(super) matrix: [f32; 16],
}

impl Sample {
    pub(super) fn position(&self) -> [f64; 3] {
        let [.., x, y, z, _] = self.matrix;
        [x, y, z].map(f64::from)
    }

    fn encode(&self) -> [u8; SAMPLE_BYTES] {
        let mut bytes = [0; SAMPLE_BYTES];
        bytes[..8].copy_from_slice(&(self.made.as_nanos() as u64).to_le_bytes());
        bytes[8..12].copy_from_slice(&self.id.to_le_bytes());
        bytes[12..].copy_from_slice(self.matrix.map(f32::to_le_bytes).as_flattened());
        bytes
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (made, rest) = bytes.split_first_chunk()?;
        let (id, rest) = rest.split_first_chunk()?;
        let floats: [[u8; 4]; 16] = rest.as_chunks().0.try_into().ok()?;
        Some(Self {
            made: Duration::from_nanos(u64::from_le_bytes(*made)),
            id: u32::from_le_bytes(*id),
            matrix: floats.map(f32::from_le_bytes),
        })
    }
}

pub(super) enum Wire {
    Freshwire { channel: Box<Channel>, urgent: Box<Lane>, as_state: bool },
    Tcp { incoming: BufReader<TcpStream>, outgoing: BufWriter<TcpStream> },
}

impl Wire {
    pub(super) fn accept(route: Route, parent: &Parent) -> Result<Self> {
        if route.carrier != Carrier::Tcp {
            return Self::over_freshwire(parent.accept(Options::new())?, route);
        }
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        parent.tell(&Door { address: listener.local_addr()?, ticket: String::new() })?;
        Self::over_tcp(listener.accept()?.0)
    }

    pub(super) fn connect(route: Route, parent: &Parent) -> Result<Self> {
        let path = match (route.carrier, route.path) {
            (Carrier::Tcp, _) => {
                return Self::over_tcp(TcpStream::connect(parent.hear::<Door>()?.address)?);
            }
            (_, Way::Local) => Path::Local,
            (_, Way::Network) => Path::Network,
        };
        Self::over_freshwire(parent.connect(path, Options::new())?, route)
    }

    fn over_freshwire(mut channel: Channel, route: Route) -> Result<Self> {
        let urgent = Box::new(channel.lane(1, Priority::Urgent)?);
        let as_state = route.carrier == Carrier::State;
        Ok(Self::Freshwire { channel: Box::new(channel), urgent, as_state })
    }

    fn over_tcp(stream: TcpStream) -> Result<Self> {
        stream.set_nodelay(true)?;
        let incoming = BufReader::new(stream.try_clone()?);
        Ok(Self::Tcp { incoming, outgoing: BufWriter::with_capacity(TCP_BATCH_BYTES, stream) })
    }

    /// Sends the newest pose of `object`.
    pub(super) fn update(&mut self, object: u32, sample: &Sample) -> Result<()> {
        let bytes = sample.encode();
        match self {
            Self::Freshwire { channel, as_state: true, .. } => {
                channel.set(u64::from(object), &bytes)?;
            }
            Self::Freshwire { channel, .. } => channel.send(&bytes)?,
            Self::Tcp { outgoing, .. } => outgoing.write_all(&bytes)?,
        }
        Ok(())
    }

    /// Sends something that must arrive, and soon.
    pub(super) fn alert(&mut self, sample: &Sample) -> Result<()> {
        match self {
            Self::Freshwire { urgent, .. } => urgent.send(&sample.encode())?,
            Self::Tcp { outgoing, .. } => outgoing.write_all(&sample.encode())?,
        }
        Ok(())
    }

    pub(super) fn end_batch(&mut self) -> Result<()> {
        if let Self::Tcp { outgoing, .. } = self {
            outgoing.flush()?;
        }
        Ok(())
    }

    pub(super) fn receive(&mut self, timeout: Duration) -> Result<Option<Sample>> {
        let sample = match self {
            Self::Freshwire { channel, .. } => match channel.recv_timeout(timeout)? {
                Some(Message::State(state)) => Sample::decode(state.data()),
                Some(Message::Event(event)) => Sample::decode(event.data()),
                _ => return Ok(None),
            },
            Self::Tcp { incoming, .. } => {
                if incoming.buffer().is_empty() && !sys::wait_readable(incoming.get_ref(), timeout)?
                {
                    return Ok(None);
                }
                ensure!(!incoming.fill_buf()?.is_empty(), "the TCP sender has gone");
                let mut bytes = [0; SAMPLE_BYTES];
                incoming.read_exact(&mut bytes)?;
                Sample::decode(&bytes)
            }
        };
        sample.context("a message has the wrong size").map(Some)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_survives_its_76_bytes() {
        let matrix = std::array::from_fn(|index| index as f32);
        let sample = Sample { made: Duration::new(86_400, 7), id: 999, matrix };
        assert_eq!(Sample::decode(&sample.encode()), Some(sample));
        assert_eq!(sample.position(), [12.0, 13.0, 14.0]);
    }
}
