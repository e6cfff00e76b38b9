//! Async quinn on a one-thread tokio runtime, which is its fastest on one core.

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::Arc;

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use quinn::rustls::RootCertStore;
use quinn::rustls::pki_types::PrivatePkcs8KeyDer;
use quinn::{
    ClientConfig, Connection, Endpoint, RecvStream, ServerConfig, TokioRuntime, TransportConfig,
};
use tokio::runtime::Runtime;

use super::{Pipe, RECEIVE_BUFFER_BYTES};

const HOST: &str = "localhost";
const WINDOW_BYTES: u32 = 32 << 20;

/// Unreliable datagrams. Only those that arrive are counted.
pub struct Datagrams {
    connection: Connection,
    runtime: Runtime,
}

/// One stream, from the side that dials.
pub struct Stream {
    incoming: Option<RecvStream>,
    quic: Datagrams,
}

fn transport() -> Arc<TransportConfig> {
    let mut transport = TransportConfig::default();
    transport
        .stream_receive_window(WINDOW_BYTES.into())
        .send_window(WINDOW_BYTES.into())
        .datagram_receive_buffer_size(Some(WINDOW_BYTES as usize));
    Arc::new(transport)
}

fn endpoint(server: Option<ServerConfig>) -> Result<(Runtime, Endpoint)> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
    rustix::net::sockopt::set_socket_recv_buffer_size(&socket, RECEIVE_BUFFER_BYTES)?;
    let endpoint = runtime.block_on(async {
        Endpoint::new(Default::default(), server, socket, Arc::new(TokioRuntime))
    })?;
    Ok((runtime, endpoint))
}

impl Pipe for Datagrams {
    fn listen(invite: impl FnOnce(&str) -> Result<()>) -> Result<Self> {
        let own = rcgen::generate_simple_self_signed([HOST.into()])?;
        let key = PrivatePkcs8KeyDer::from(own.signing_key.serialize_der());
        let mut config = ServerConfig::with_single_cert(vec![own.cert.der().clone()], key.into())?;
        config.transport_config(transport());
        let (runtime, endpoint) = endpoint(Some(config))?;
        invite(&format!("{} {}", endpoint.local_addr()?, BASE64_STANDARD.encode(own.cert.der())))?;
        let incoming = runtime.block_on(endpoint.accept()).context("the endpoint has closed")?;
        Ok(Self { connection: runtime.block_on(async { incoming.await })?, runtime })
    }

    fn dial(invitation: &str) -> Result<Self> {
        let (address, certificate) = invitation.split_once(' ').context("no certificate")?;
        let mut roots = RootCertStore::empty();
        roots.add(BASE64_STANDARD.decode(certificate)?.into())?;
        let mut config = ClientConfig::with_root_certificates(Arc::new(roots))?;
        config.transport_config(transport());
        let (address, (runtime, endpoint)): (SocketAddr, _) = (address.parse()?, endpoint(None)?);
        let connect = async { anyhow::Ok(endpoint.connect_with(config, address, HOST)?.await?) };
        Ok(Self { connection: runtime.block_on(connect)?, runtime })
    }

    /// It leaves when the runtime next runs, which is in `recv`.
    fn send(&mut self, message: &[u8]) -> Result<()> {
        Ok(self.connection.send_datagram(Bytes::copy_from_slice(message))?)
    }

    fn recv(&mut self, message: &mut [u8]) -> Result<()> {
        self.recv_many(1, message)
    }

    fn flood(&mut self, message: &[u8]) -> Result<()> {
        let message = Bytes::from_static(message.to_vec().leak());
        self.runtime.block_on(async {
            loop {
                self.connection.send_datagram_wait(message.clone()).await?;
            }
        })
    }

    fn recv_many(&mut self, count: usize, message: &mut [u8]) -> Result<()> {
        self.runtime.block_on(async {
            for _ in 0..count {
                message.copy_from_slice(&self.connection.read_datagram().await?);
            }
            Ok(())
        })
    }
}

impl Pipe for Stream {
    fn listen(invite: impl FnOnce(&str) -> Result<()>) -> Result<Self> {
        let quic = Datagrams::listen(invite)?;
        Ok(Self { incoming: Some(quic.runtime.block_on(quic.connection.accept_uni())?), quic })
    }

    fn dial(invitation: &str) -> Result<Self> {
        Ok(Self { incoming: None, quic: Datagrams::dial(invitation)? })
    }

    fn send(&mut self, _: &[u8]) -> Result<()> {
        anyhow::bail!("the stream only floods")
    }

    fn recv(&mut self, message: &mut [u8]) -> Result<()> {
        let stream = self.incoming.as_mut().context("this side only sends")?;
        Ok(self.quic.runtime.block_on(stream.read_exact(message))?)
    }

    fn flood(&mut self, message: &[u8]) -> Result<()> {
        let message = Bytes::from_static(message.to_vec().leak());
        self.quic.runtime.block_on(async {
            let mut stream = self.quic.connection.open_uni().await?;
            loop {
                stream.write_chunk(message.clone()).await?;
            }
        })
    }
}
