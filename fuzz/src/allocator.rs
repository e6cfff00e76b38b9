//! Makes an allocation by a claimed size a finding. libFuzzer's own `-malloc_limit_mb` works only
//! under a sanitizer, and its limit on resident memory misses what is reserved and never touched.

use std::alloc::{GlobalAlloc, Layout, System};

/// Above the largest message that the default limits allow, and far above any input.
const MOST_BYTES: usize = 40 << 20;

struct Capped;

#[global_allocator]
static ALLOCATOR: Capped = Capped;

// SAFETY: every call goes to the system's allocator unchanged, or ends the process.
unsafe impl GlobalAlloc for Capped {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        check(layout.size());
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        check(layout.size());
        // SAFETY: as above.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        check(bytes);
        // SAFETY: as above.
        unsafe { System.realloc(block, layout, bytes) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}

fn check(bytes: usize) {
    if bytes > MOST_BYTES {
        eprintln!("{bytes} bytes were allocated at once\n{}", std::backtrace::Backtrace::capture());
        std::process::abort();
    }
}
