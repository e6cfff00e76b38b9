//! Offering a service.

use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::{Arc, Mutex};

use freshwire::{Certificate, ListenerBuilder, Ticket};

use crate::boundary::*;
use crate::channel::{self, Channel};
use crate::options::{self, Options, apply, given};
use crate::status::{Status, TIMED_OUT};

/// Offers a service under a name. Freeing it frees the name; accepted channels live on.
pub struct Listener {
    pub(crate) ticket: Ticket,
    _token_check: Option<TokenCheck>,
}

pub(crate) struct Lobby(pub(crate) freshwire::Listener);

impl Object for Listener {
    const TYPES: &[Type] = &[Type::Listener];
}

impl Object for Lobby {
    const TYPES: &[Type] = &[Type::Listener];
    const SIDE: Side = Side::Receiving;
}

/// The choices for a listener or a publisher.
#[repr(C)]
pub struct ListenOptions {
    size: usize,
    /// The settings of every peer's channel.
    options: *const Options,
    /// What the service speaks. A client that asks for another type is refused.
    service_type: *const c_char,
    /// Also listens on this UDP address; "[::]:0" means every interface. Default: this host only.
    network: *const c_char,
    /// Keeps the key, token and port in this file, so that the ticket outlives a restart.
    identity_file: *const c_char,
    /// Addresses for the ticket in place of the bound one, each "HOST" or "HOST:PORT".
    advertise: *const *const c_char,
    advertise_count: usize,
    /// Refuses peers beyond this many. Default: 16,384.
    max_peers: usize,
    /// Lets other users of this host connect by name, if they share FRESHWIRE_DIR.
    any_user: u32,
    /// Lets in anyone who can reach the port, with no token.
    is_public: u32,
    /// A certificate chain and its key as PEM text, in place of a key that the ticket pins.
    certificate_pem: *const c_char,
    key_pem: *const c_char,
    /// Lets in the network clients for whose token this returns non-zero. It runs on the driver's
    /// thread, must be quick, and must not call the library. It is not called after the free.
    check_token: Option<unsafe extern "C" fn(context: *mut c_void, token: *const c_char) -> u32>,
    check_token_context: *mut c_void,
}

// SAFETY: a size, then numbers and pointers with no padding.
unsafe impl Record for ListenOptions {}

type Check = Box<dyn Fn(&CStr) -> bool + Send>;

/// Dropping it waits for a running check and prevents more, so the caller can free its context.
pub(crate) struct TokenCheck(Arc<Mutex<Option<Check>>>);

impl TokenCheck {
    unsafe fn new(from: &ListenOptions) -> Option<Self> {
        let (check, context) = (from.check_token?, from.check_token_context.expose_provenance());
        let context = move || std::ptr::with_exposed_provenance_mut(context);
        let check: Check = Box::new(move |token| check(context(), token.as_ptr()) != 0);
        Some(Self(Arc::new(Mutex::new(Some(check)))))
    }

    fn install(&self, builder: ListenerBuilder) -> ListenerBuilder {
        let check = Arc::clone(&self.0);
        builder.check_token(move |token| {
            CString::new(token).is_ok_and(|token| {
                check.lock().is_ok_and(|check| check.as_ref().is_some_and(|it| it(&token)))
            })
        })
    }
}

impl Drop for TokenCheck {
    fn drop(&mut self) {
        let _ = self.0.lock().map(|mut check| check.take());
    }
}

pub(crate) struct Bound {
    pub(crate) listener: freshwire::Listener,
    pub(crate) token_check: Option<TokenCheck>,
}

pub(crate) unsafe fn bind(name: *const c_char, options: *const ListenOptions) -> Result<Bound> {
    let from = read(options, "options")?;
    let mut to = freshwire::Listener::builder(text(name, "name")?);
    to = to.options(options::options(from.options)?);
    to = apply(to, optional_text(from.service_type, "service_type")?, |to, it| to.service_type(it));
    to = apply(to, optional_text(from.network, "network")?, |to, it| to.network(it));
    to = apply(to, given(from.max_peers), ListenerBuilder::max_peers);
    to = apply(to, given(from.any_user), |to, _| to.any_user(true));
    to = apply(to, given(from.is_public), |to, _| to.public());
    if !from.identity_file.is_null() {
        to = to.identity_file(file_path(from.identity_file, "identity_file")?);
    }
    for address in texts(from.advertise, from.advertise_count, "advertise")? {
        to = to.advertise(address);
    }
    if !from.certificate_pem.is_null() || !from.key_pem.is_null() {
        let chain = text(from.certificate_pem, "certificate_pem")?.as_bytes();
        to = to
            .certificate(Certificate::from_pem(chain, text(from.key_pem, "key_pem")?.as_bytes())?);
    }
    let token_check = TokenCheck::new(&from);
    if token_check.is_some() && from.is_public != 0 {
        return Err(bad_argument("`is_public` cannot go with `check_token`; choose one"));
    }
    to = apply(to, token_check.as_ref(), |to, check| check.install(to));
    Ok(Bound { listener: to.bind()?, token_check })
}

/// Starts listening: for this user on this host, and on the network if the options say so.
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_listener_bind(
    name: *const c_char,
    options: *const ListenOptions,
    listener: *mut *mut Listener,
) -> Status {
    entry(|| {
        let out = Out::new(listener, "listener")?;
        let Bound { listener, token_check } = bind(name, options)?;
        let main = Listener { ticket: listener.ticket().clone(), _token_check: token_check };
        out.put(Id::with_sides(Type::Listener, main, Lobby(listener))?.pointer());
        Ok(())
    })
}

/// Waits for the next peer.
/// Threads: any, on the receiving side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_listener_accept(
    listener: *mut Listener,
    channel: *mut *mut Channel,
    timeout_ns: i64,
) -> Status {
    entry(|| {
        let out = Out::new(channel, "channel")?;
        let accepted = wait(timeout_ns, LONG_TURN, |turn, _| {
            Ok(Id::of(listener).lock::<Lobby>()?.0.accept_timeout(turn)?)
        })?;
        out.put(channel::register(
            accepted.ok_or_else(|| note(TIMED_OUT, "no peer came in time"))?,
        )?);
        Ok(())
    })
}
