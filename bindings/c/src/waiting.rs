//! Waiting on many handles, and running with no thread.

use std::ffi::c_int;
use std::os::fd::AsRawFd;
use std::sync::Arc;

use freshwire::Waitable;

use crate::boundary::*;
use crate::command::Call;
use crate::inbox::{Inbox, Source};
use crate::library::Handle;
use crate::listener::Lobby;
use crate::status::{Status, TIMED_OUT};
use crate::stream::{Reader, Writer};
use crate::world::Updates;

/// Lets one thread wait on many channels, publishers, listeners, calls, readers, writers and
/// members of worlds.
pub struct WaitSet(Arc<freshwire::WaitSet>);

struct Watch {
    set: Arc<freshwire::WaitSet>,
    /// Where to go on in the list of ready members, so that a short array starves none.
    next: usize,
}

/// Runs channels on the caller's thread, in place of the library's. They then work only inside
/// freshwire_driver_run_for, their calls that wait, and a receive that finds nothing.
pub struct Driver(pub(crate) freshwire::Driver);

impl Object for WaitSet {
    const TYPES: &[Type] = &[Type::WaitSet];
}

impl Object for Watch {
    const TYPES: &[Type] = &[Type::WaitSet];
    const SIDE: Side = Side::Receiving;
}

impl Object for Driver {
    const TYPES: &[Type] = &[Type::Driver];
}

/// Makes an empty wait set.
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_wait_set_new(set: *mut *mut WaitSet) -> Status {
    entry(|| {
        let (out, set) = (Out::new(set, "set")?, Arc::default());
        let watch = Watch { set: Arc::clone(&set), next: 0 };
        out.put(Id::with_sides(Type::WaitSet, WaitSet(set), watch)?.pointer());
        Ok(())
    })
}

/// Adds `member`, which leaves any other set. It is reported as `token` from when it may have
/// something, which it may at first, until a call on it with a timeout of 0 finds nothing. One that
/// has ended is reported until it is removed or freed.
/// Threads: any, also during a wait; on the member's receiving side.
#[unsafe(no_mangle)]
pub extern "C" fn freshwire_wait_set_insert(
    set: *mut WaitSet,
    member: *mut Handle,
    token: u64,
) -> Status {
    entry(|| place(Id::of(set), Id::of(member), Some(token as usize)))
}

/// Takes `member` out of its set. Freeing it does the same.
/// Threads: any, also during a wait; on the member's receiving side.
#[unsafe(no_mangle)]
pub extern "C" fn freshwire_wait_set_remove(set: *mut WaitSet, member: *mut Handle) -> Status {
    entry(|| place(Id::of(set), Id::of(member), None))
}

fn place(set: Id, member: Id, token: Option<usize>) -> Result {
    use Type as T;
    fn join(set: &freshwire::WaitSet, token: Option<usize>, member: &mut impl Waitable) {
        match token {
            Some(token) => set.insert(token, member),
            None => set.remove(member),
        }
    }
    let set = &Arc::clone(&set.lock::<WaitSet>()?.0);
    match member {
        id if id.is(T::Channel) || id.is(T::Publisher) => match &mut id.lock::<Inbox>()?.source {
            Source::Receiver(receiver) => join(set, token, receiver),
            Source::Mirror(mirror) => join(set, token, mirror),
            Source::Publisher(publisher) => join(set, token, &mut *publisher.write()),
            Source::Moving => {}
        },
        id if id.is(T::Listener) => join(set, token, &mut id.lock::<Lobby>()?.0),
        id if id.is(T::Reader) => join(set, token, &mut id.lock::<Reader>()?.0),
        id if id.is(T::Writer) => join(set, token, &mut id.lock::<Writer>()?.0),
        id if id.is(T::Member) => join(set, token, &mut *id.lock::<Updates>()?),
        id if id.is(T::Call) => match (&mut id.lock::<Call>()?.open, token) {
            (Some(call), _) => join(set, token, call),
            (None, Some(_)) => {
                return Err(bad_argument("the call is cancelled, and has its outcome"));
            }
            (None, None) => {}
        },
        id => {
            let members =
                [T::Channel, T::Publisher, T::Listener, T::Call, T::Reader, T::Writer, T::Member];
            return Err(id.refuse(&members));
        }
    }
    Ok(())
}

/// Waits until members are ready, and gives up to `capacity` of their tokens. If more are ready,
/// they take turns from call to call.
/// Threads: any, on the receiving side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_wait_set_wait(
    set: *mut WaitSet,
    tokens: *mut u64,
    capacity: usize,
    count: *mut usize,
    timeout_ns: i64,
) -> Status {
    entry(|| {
        let count = Out::new(count, "count")?;
        count.put(0);
        if tokens.is_null() || capacity == 0 {
            return Err(bad_argument("`tokens` has no room; give room for a token or more"));
        }
        let ready = wait(timeout_ns, LONG_TURN, |turn, _| {
            let mut watch = Id::of(set).lock::<Watch>()?;
            let mut ready = watch.set.wait_timeout(turn);
            if ready.len() > capacity {
                let first = watch.next % ready.len();
                ready.rotate_left(first);
                ready.truncate(capacity);
                watch.next = first + capacity;
            }
            Ok((!ready.is_empty()).then_some(ready))
        })?;
        let ready = ready.ok_or_else(|| note(TIMED_OUT, "no member became ready in time"))?;
        count.put(ready.len());
        write_all(&ready, tokens.cast(), capacity)
    })
}

/// Gives a file descriptor that is readable while any member is ready, for another event loop.
/// Only poll it, then wait with a timeout of 0. It closes with the set.
/// Threads: any, also during a wait.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_wait_set_descriptor(
    set: *mut WaitSet,
    descriptor: *mut c_int,
) -> Status {
    entry(|| {
        let out = Out::new(descriptor, "descriptor")?;
        out.put(Id::of(set).lock::<WaitSet>()?.0.descriptor()?.as_raw_fd());
        Ok(())
    })
}

/// Makes a driver, to name in freshwire_options.
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_driver_new(driver: *mut *mut Driver) -> Status {
    entry(|| {
        let out = Out::new(driver, "driver")?;
        out.put(Id::new(Type::Driver, Driver(freshwire::Driver::new()?))?.pointer());
        Ok(())
    })
}

/// Serves the driver's channels for `duration_ns`, in place of sleeping. With 0 it does only the
/// work that is due. To its peer, a channel that is not driven is silent.
/// Threads: any, several at once.
#[unsafe(no_mangle)]
pub extern "C" fn freshwire_driver_run_for(driver: *mut Driver, duration_ns: i64) -> Status {
    entry(|| {
        duration(duration_ns, "duration_ns")?;
        let ran = wait(duration_ns, LONG_TURN, |turn, _| {
            let driver = Id::of(driver).lock::<Driver>()?.0.clone();
            if turn.is_zero() {
                driver.poll()
            } else {
                driver.run_for(turn)
            }
            Ok(None::<()>)
        });
        ran.map(drop)
    })
}
