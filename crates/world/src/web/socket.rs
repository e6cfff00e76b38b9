//! One TCP connection, with or without TLS. It never blocks, and its thread waits on it and on a
//! bell at once.

use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Wake;
use std::time::{Duration, Instant};

use mio::net::TcpStream;
use mio::{Events, Interest, Poll, Token};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection};

/// How long the peer gets to read our last words and hang up.
const LINGER: Duration = Duration::from_secs(1);

/// Wakes a thread, or tells it to stop.
pub(super) struct Bell {
    waker: mio::Waker,
    is_stopped: AtomicBool,
}

impl Bell {
    pub(super) fn new(poll: &Poll) -> io::Result<Arc<Self>> {
        let waker = mio::Waker::new(poll.registry(), Token(1))?;
        Ok(Arc::new(Self { waker, is_stopped: AtomicBool::new(false) }))
    }

    pub(super) fn stop(&self) {
        self.is_stopped.store(true, Ordering::Release);
        let _ = self.waker.wake();
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.is_stopped.load(Ordering::Acquire)
    }
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        let _ = self.waker.wake();
    }
}

pub(super) struct Socket {
    tcp: TcpStream,
    tls: Option<Box<ServerConnection>>,
    poll: Poll,
    events: Events,
    bell: Arc<Bell>,
}

impl Socket {
    pub(super) fn new(mut tcp: TcpStream, tls: Option<&Arc<ServerConfig>>) -> io::Result<Self> {
        let _ = tcp.set_nodelay(true); // fails only if the peer has gone already
        let poll = Poll::new()?;
        poll.registry().register(&mut tcp, Token(0), Interest::READABLE | Interest::WRITABLE)?;
        let tls = tls.map(|config| ServerConnection::new(config.clone()).map(Box::new));
        let tls = tls.transpose().map_err(io::Error::other)?;
        Ok(Self { tcp, tls, bell: Bell::new(&poll)?, poll, events: Events::with_capacity(2) })
    }

    pub(super) fn bell(&self) -> &Arc<Bell> {
        &self.bell
    }

    /// Waits until a call that would have blocked may go on, the bell rings, or `until`.
    pub(super) fn wait(&mut self, until: Instant) -> io::Result<()> {
        if self.bell.is_stopped() {
            return Err(io::Error::other("the gateway has closed it"));
        }
        let timeout = until.saturating_duration_since(Instant::now());
        match self.poll.poll(&mut self.events, Some(timeout)) {
            Err(error) if error.kind() != ErrorKind::Interrupted => Err(error),
            _ => Ok(()),
        }
    }

    /// Repeats `call` until it does not block.
    pub(super) fn by<T>(
        &mut self,
        deadline: Instant,
        mut call: impl FnMut(&mut Self) -> io::Result<T>,
    ) -> io::Result<T> {
        while Instant::now() < deadline {
            match call(self) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.wait(deadline)?,
                outcome => return outcome,
            }
        }
        Err(ErrorKind::TimedOut.into())
    }

    pub(super) fn send(&mut self, mut bytes: &[u8], deadline: Instant) -> io::Result<()> {
        while !bytes.is_empty() {
            bytes = &bytes[self.by(deadline, |socket| socket.write(bytes))?..];
        }
        self.by(deadline, Self::flush)
    }

    /// Closing with unread input would reset the connection, and could destroy what we have sent.
    pub(super) fn hang_up(&mut self) -> io::Result<()> {
        let deadline = Instant::now() + LINGER;
        self.tls.iter_mut().for_each(|tls| tls.send_close_notify());
        self.by(deadline, Self::flush)?;
        self.tcp.shutdown(Shutdown::Write)?;
        while self.by(deadline, |socket| socket.tcp.read(&mut [0; 4096]))? > 0 {}
        Ok(())
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(tls) = &mut self.tls else { return self.tcp.read(buffer) };
        loop {
            let _ = drain(tls, &mut self.tcp); // the handshake's answers
            match tls.reader().read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                outcome => return outcome,
            }
            tls.read_tls(&mut self.tcp)?;
            if let Err(error) = tls.process_new_packets() {
                let _ = drain(tls, &mut self.tcp); // the alert
                return Err(io::Error::other(error));
            }
        }
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(tls) = &mut self.tls else { return self.tcp.write(bytes) };
        drain(tls, &mut self.tcp)?;
        tls.writer().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.tls.as_mut().map_or(Ok(()), |tls| drain(tls, &mut self.tcp))
    }
}

fn drain(tls: &mut ServerConnection, tcp: &mut TcpStream) -> io::Result<()> {
    while tls.wants_write() {
        tls.write_tls(tcp)?;
    }
    Ok(())
}

pub(super) fn tls_config(chain: &[u8], key: &[u8]) -> io::Result<Arc<ServerConfig>> {
    fn without_bom(pem: &[u8]) -> &[u8] {
        pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem)
    }
    let mistake =
        |text: &str| io::Error::new(ErrorKind::InvalidInput, format!("cannot serve HTTPS: {text}"));
    let chain = CertificateDer::pem_slice_iter(without_bom(chain)).collect::<Result<Vec<_>, _>>();
    let chain = chain.ok().filter(|chain| !chain.is_empty());
    let chain = chain.ok_or_else(|| mistake("no certificate was found; give the chain as PEM"))?;
    // The parser's own message may quote a line of the key.
    let key = PrivateKeyDer::from_pem_slice(without_bom(key))
        .map_err(|_| mistake("no private key was found; give it unencrypted, as PEM"))?;
    #[allow(deprecated, reason = "only for its lack of post-quantum key exchange")]
    let provider = rustls::crypto::ring::default_provider();
    let config = ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
    config.map(Arc::new).map_err(|error| {
        mistake(&format!("{error}; give the key that the first certificate was issued for"))
    })
}
