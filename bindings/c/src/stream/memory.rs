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
    /// The most bytes that its streams may have.
    limit: usize,
    /// The bytes that they have now, optional memory included.
    used: usize,
}

// SAFETY: a size, then numbers with no padding.
unsafe impl Record for MemoryStats {}

unsafe fn give(account: stream::Memory, memory: *mut *mut Memory) -> Result {
    Out::new(memory, "memory")?.put(Id::new(Type::Memory, Memory(account))?.pointer());
    Ok(())
}

/// Makes an account of `limit` bytes, to name in freshwire_options.
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_memory_new(limit: usize, memory: *mut *mut Memory) -> Status {
    entry(|| give(stream::Memory::new(limit), memory))
}

/// Gives a handle, yours to free, on the account of channels that name none. Its limit is half of
/// what was free when it was first needed.
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_memory_of_process(memory: *mut *mut Memory) -> Status {
    entry(|| give(stream::Memory::of_process(), memory))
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
        out.put(MemoryStats { size: 0, limit: memory.limit(), used: memory.used() });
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
