//! One UDP socket on a driver, serving any number of connections.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use quinn_proto::{ClientConfig, ConnectionHandle};
use rustix::fd::{AsFd, BorrowedFd};

use super::routes::{Greeter, Routes};
use super::session::Later;
use super::socket::Socket;
use crate::driver::{Watch, waker_fn};
use crate::sync::Mutex;
use crate::{Driver, clock};

/// After this many batches, timers and other sockets get their turn.
const BATCHES_PER_TURN: usize = 4;

/// It lives, through its watch, until it greets nobody and its last connection has ended.
pub(crate) struct Endpoint {
    socket: Arc<Socket>,
    routes: Mutex<Routes>,
    watch: Mutex<Option<Watch>>,
    seated: AtomicBool,
}

impl Endpoint {
    pub(super) fn open(
        driver: &Driver,
        socket: Socket,
        quic: quinn_proto::Endpoint,
        greeter: Arc<dyn Greeter>,
    ) -> io::Result<Arc<Self>> {
        let socket = Arc::new(socket);
        let endpoint = Arc::new_cyclic(|me| Self {
            routes: Mutex::new(Routes::new(me.clone(), driver, &socket, quic, greeter)),
            socket: Arc::clone(&socket),
            watch: Mutex::new(None),
            seated: AtomicBool::new(false),
        });
        let served = Arc::clone(&endpoint);
        let on_readable = waker_fn(move || {
            if served.receive() {
                served.with_watch(Watch::come_again);
            }
        });
        // Locked first, since the driver may call before the watch is stored.
        let mut watch = endpoint.watch.lock();
        *watch = Some(driver.watch(socket, on_readable)?);
        drop(watch);
        Ok(endpoint)
    }

    /// Begins a handshake, which is given up if the listener is silent for `patience`.
    pub(super) fn dial(
        &self,
        config: ClientConfig,
        remote: SocketAddr,
        host: &str,
        patience: Duration,
    ) -> Result<(), quinn_proto::ConnectError> {
        self.with_routes(|routes| routes.dial(config, remote, host, patience))
    }

    /// Ends the handshakes, and takes no more. Open channels go on.
    pub(super) fn stop_greeting(&self) {
        // The greeter may own the driver or the listener, so it is dropped with no lock held.
        drop(self.with_routes(Routes::stop_greeting));
    }

    pub(super) fn handle_timeout(&self, connection: ConnectionHandle) {
        self.with_routes(|routes| routes.handle_timeout(connection));
    }

    #[cfg(test)]
    pub(super) fn pending_handshakes(&self) -> usize {
        self.routes.lock().pending_handshakes()
    }

    /// Lets the calling thread read the socket in the driver's place, unless another does.
    pub(super) fn take_seat(self: Arc<Self>) -> Option<Seat> {
        if self.seated.swap(true, Ordering::Acquire) {
            return None;
        }
        self.with_watch(Watch::mute);
        Some(Seat(self))
    }

    /// Handles what has arrived, and returns whether more may wait.
    fn receive(&self) -> bool {
        (0..BATCHES_PER_TURN).all(|_| {
            // Reading under the lock keeps two threads from reordering packets.
            self.with_routes(|routes| {
                let mut arrival = None;
                self.socket.receive(|origin, packet| {
                    routes.handle_packet(*arrival.get_or_insert_with(clock::now), origin, packet);
                })
            })
        })
    }

    fn with_routes<T>(&self, work: impl FnOnce(&mut Routes) -> T) -> T {
        let mut later = Later::default();
        let mut routes = self.routes.lock();
        let outcome = work(&mut routes);
        routes.settle(&mut later);
        let is_spent = routes.is_spent();
        drop(routes);
        if is_spent {
            let watch = self.watch.lock().take();
            drop(watch);
        }
        outcome
    }

    fn with_watch(&self, change: fn(&Watch)) {
        if let Some(watch) = &*self.watch.lock() {
            change(watch);
        }
    }
}

/// A blocked caller's turn at reading the socket. The driver takes over when it is dropped.
pub(super) struct Seat(Arc<Endpoint>);

impl Seat {
    pub(super) fn socket(&self) -> BorrowedFd<'_> {
        self.0.socket.as_fd()
    }

    pub(super) fn receive(&self) {
        self.0.receive();
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.with_watch(Watch::rearm);
        self.0.seated.store(false, Ordering::Release);
    }
}
