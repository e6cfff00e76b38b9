//! The accounts that streams reserve their memory from.

use freshwire::stream;

use crate::boundary::*;
use crate::status::Status;

/// An account that frame streams reserve their memory from.
pub struct Memory(pub(crate) stream::Memory);

impl Object for Memory {
    const TYPES: &[Type] = &[Type::Memory];
}

/// A snapshot of a memory account.
#[repr(C)]
pub struct MemoryStats {
    size: usize,
    limit_bytes: usize,
    /// What its streams have now, optional memory included.
    used_bytes: usize,
}

// SAFETY: a size, then numbers with no padding.
unsafe impl Record for MemoryStats {}

/// Makes an account, to name in freshwire_options. A limit of 0 gives the process's own, which
/// channels that name none use: half of what was free when it was first needed.
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_memory_new(
    limit_bytes: usize,
    memory: *mut *mut Memory,
) -> Status {
    entry(|| {
        let out = Out::new(memory, "memory")?;
        let memory = match limit_bytes {
            0 => stream::Memory::of_process(),
            limit => stream::Memory::new(limit),
        };
        out.put(Id::new(Type::Memory, Memory(memory))?.pointer());
        Ok(())
    })
}

/// Tells how much of an account is used.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_memory_get_stats(
    memory: *mut Memory,
    stats: *mut MemoryStats,
) -> Status {
    entry(|| {
        let (out, memory) = (Records::one(stats, "stats")?, &Id::of(memory).lock::<Memory>()?.0);
        out.put(MemoryStats { size: 0, limit_bytes: memory.limit(), used_bytes: memory.used() });
        Ok(())
    })
}

/// Makes its streams give back their optional memory. `bytes`, which may be null, gets how much.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_memory_reclaim(
    memory: *mut Memory,
    bytes: *mut usize,
) -> Status {
    entry(|| {
        Out::optional(bytes).put(Id::of(memory).lock::<Memory>()?.0.reclaim());
        Ok(())
    })
}
