//! What every process under the conductor has: its pace, its counts, and the orders that it obeys.
//!
//! A process prints `ticket TICKET` for each thing that it serves, then `N WHAT` for what it has
//! checked and `allocated BYTES` for what it holds. It reads the lines `rest` and `go`, and the end
//! of its input tells it to finish.

use std::alloc::System;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;
use std::{io, mem, thread};

use freshwire::Options;
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

/// The time between two turns of each loop. It sets the load.
pub(crate) const TICK: Duration = Duration::from_millis(100);
/// What takes longer than this is stuck, even on a busy machine.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
/// Short, so that what killed peers leave behind is cleared many times in a run.
pub(crate) const SILENCE: Duration = Duration::from_secs(15);

/// A way for the server to misbehave.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(crate) enum Fault {
    LoseEvent,
    RepeatEvent,
    BreakPin,
    LeakMemory,
    LeakDescriptors,
}

/// Resident memory creeps as the heap fragments, which would hide a small leak.
#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

static FAULT: OnceLock<Option<Fault>> = OnceLock::new();
static RESTING: AtomicBool = AtomicBool::new(false);
static ENDING: AtomicBool = AtomicBool::new(false);
static COUNTS: Mutex<BTreeMap<&str, u64>> = Mutex::new(BTreeMap::new());

pub(crate) fn begin(fault: Option<Fault>) {
    FAULT.get_or_init(|| fault);
    // A panic on the library's own thread must fail the soak too.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(1);
    }));
    thread::spawn(|| {
        for order in io::stdin().lines().map_while(Result::ok) {
            RESTING.store(order == "rest", Ordering::Relaxed);
        }
        ENDING.store(true, Ordering::Relaxed);
    });
    thread::spawn(|| {
        loop {
            thread::sleep(5 * TICK);
            let counts = mem::take(&mut *COUNTS.lock().unwrap());
            counts.iter().for_each(|(what, count)| println!("{count} {what}"));
            #[cfg(target_env = "gnu")]
            if is_resting() {
                return_free_pages();
            }
            let heap = HEAP.stats();
            println!("allocated {}", heap.bytes_allocated.saturating_sub(heap.bytes_deallocated));
        }
    });
}

/// glibc keeps them, so resident memory would show the busiest moment so far, and not what is held.
#[cfg(target_env = "gnu")]
#[allow(unsafe_code)]
fn return_free_pages() {
    // SAFETY: this is glibc's signature, and any thread may call it at any time.
    unsafe extern "C" {
        safe fn malloc_trim(spare_bytes: usize) -> std::ffi::c_int;
    }
    malloc_trim(0);
}

pub(crate) fn fail(error: anyhow::Error) -> ! {
    eprintln!("freshwire-soak: {error:#}");
    std::process::exit(1)
}

pub(crate) fn has_fault(fault: Fault) -> bool {
    FAULT.get() == Some(&Some(fault))
}

/// While this holds, no new visit begins.
pub(crate) fn is_resting() -> bool {
    RESTING.load(Ordering::Relaxed)
}

pub(crate) fn is_ending() -> bool {
    ENDING.load(Ordering::Relaxed)
}

pub(crate) fn count(what: &'static str) {
    *COUNTS.lock().unwrap().entry(what).or_default() += 1;
}

pub(crate) fn options() -> Options {
    Options::new().closed_after(SILENCE)
}
