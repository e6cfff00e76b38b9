//! Everything that is particular to Linux or to a CPU.

#![allow(unsafe_code)]

use std::sync::LazyLock;

use rustix::time::{ClockId, clock_gettime};

pub(crate) fn kernel_nanos() -> i64 {
    let now = clock_gettime(ClockId::Monotonic);
    now.tv_sec * 1_000_000_000 + now.tv_nsec
}

/// Whether [`ticks`] runs evenly and alike on all cores. The kernel checks that before it takes
/// the counter for its own clock, so we follow its choice.
pub(crate) fn ticks_are_steady() -> bool {
    const SOURCE: &str = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
    static STEADY: LazyLock<bool> = LazyLock::new(|| {
        cfg!(target_arch = "x86_64") && std::fs::read(SOURCE).is_ok_and(|name| name == b"tsc\n")
    });
    *STEADY
}

/// The CPU's time-stamp counter.
#[inline]
pub(crate) fn ticks() -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has the instruction, and it touches no memory.
    return unsafe { std::arch::x86_64::_rdtsc() };
    #[cfg(not(target_arch = "x86_64"))]
    0
}
