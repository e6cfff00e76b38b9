//! Tickets, which C keeps as text, and the services of a host.

use std::ffi::c_char;

use freshwire::{Ticket, names};

use crate::boundary::*;
use crate::library::{Handle, NAME_CAPACITY, fixed_name};
use crate::listener::Listener;
use crate::publisher::Publisher;
use crate::status::Status;

/// A service that listens on some host.
#[repr(C)]
pub struct ServiceInfo {
    size: usize,
    /// Its UDP port, or 0 if it serves its own host only.
    port: u32,
    reserved: u32,
    name: [c_char; NAME_CAPACITY],
    /// Empty if it states none.
    service_type: [c_char; NAME_CAPACITY],
}

// SAFETY: a size, then numbers with no padding.
unsafe impl Record for ServiceInfo {}

impl ServiceInfo {
    fn new(name: &str, service_type: Option<&str>, port: Option<u16>) -> Self {
        let (name, service_type) = (fixed_name(name), fixed_name(service_type.unwrap_or_default()));
        Self { size: 0, port: port.unwrap_or(0).into(), reserved: 0, name, service_type }
    }
}

unsafe fn parse(ticket: *const c_char) -> Result<Ticket> {
    Ok(text(ticket, "ticket")?.parse()?)
}

/// Writes the ticket of a listener or publisher: all that a client needs to connect. Whoever has
/// it gets in, so treat it as a password. `needed` may be null; it counts the NUL.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_ticket(
    server: *mut Handle,
    buffer: *mut c_char,
    capacity: usize,
    needed: *mut usize,
) -> Status {
    entry(|| {
        let ticket = match Id::of(server) {
            id if id.is(Type::Listener) => id.lock::<Listener>()?.ticket.to_string(),
            id if id.is(Type::Publisher) => {
                id.lock::<Publisher>()?.shared.read().ticket().to_string()
            }
            id => return Err(id.refuse(&[Type::Listener, Type::Publisher])),
        };
        write_text(&ticket, buffer, capacity, needed)
    })
}

/// Checks a ticket, and gives its service's name and the port of its first address.
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_ticket_parse(
    ticket: *const c_char,
    service: *mut ServiceInfo,
) -> Status {
    entry(|| {
        let (out, ticket) = (Records::one(service, "service")?, parse(ticket)?);
        out.put(ServiceInfo::new(ticket.name(), None, ticket.port()));
        Ok(())
    })
}

/// Writes a ticket to a file, which appears whole, and which only this user can read. It takes the
/// place of a plain file that is there.
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_ticket_save(
    ticket: *const c_char,
    path: *const c_char,
) -> Status {
    entry(|| Ok(parse(ticket)?.save(file_path(path, "path")?)?))
}

/// Writes a ticket's token, which is empty if it has none.
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_ticket_token(
    ticket: *const c_char,
    buffer: *mut c_char,
    capacity: usize,
    needed: *mut usize,
) -> Status {
    entry(|| write_text(parse(ticket)?.token().unwrap_or_default(), buffer, capacity, needed))
}

/// Writes a ticket for the same service, reached at `address` alone: through a tunnel, say.
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_ticket_via(
    ticket: *const c_char,
    address: *const c_char,
    buffer: *mut c_char,
    capacity: usize,
    needed: *mut usize,
) -> Status {
    entry(|| {
        let ticket = parse(ticket)?.via(text(address, "address")?)?;
        write_text(&ticket.to_string(), buffer, capacity, needed)
    })
}

/// Writes a ticket with another token, for a listener that has `check_token`.
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_ticket_with_token(
    ticket: *const c_char,
    token: *const c_char,
    buffer: *mut c_char,
    capacity: usize,
    needed: *mut usize,
) -> Status {
    entry(|| {
        let ticket = parse(ticket)?.with_token(text(token, "token")?)?;
        write_text(&ticket.to_string(), buffer, capacity, needed)
    })
}

/// Lists this user's services on this host if `host` is null, and otherwise asks the name server
/// at "HOST" or "HOST:PORT", for up to the timeout.
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_services(
    host: *const c_char,
    services: *mut ServiceInfo,
    capacity: usize,
    count: *mut usize,
    timeout_ns: i64,
) -> Status {
    entry(|| {
        let out = Records::many(services, capacity, "services")?;
        let (count, timeout) = (Out::new(count, "count")?, duration(timeout_ns, "timeout_ns")?);
        let found = match optional_text(host, "host")? {
            Some(host) => names::list(host, timeout)?,
            None => freshwire::services()?,
        };
        let found =
            found.iter().map(|it| ServiceInfo::new(&it.name, it.service_type.as_deref(), it.port));
        out.put_all(found.collect(), count)
    })
}
