// SPDX-License-Identifier: MIT OR Apache-2.0
//! Counts the memory that each thread really has, whatever the code under test believes.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local! {
    static IN_USE: Cell<usize> = const { Cell::new(usize::MAX / 2) };
    static PEAK: Cell<usize> = const { Cell::new(0) };
}

/// In bytes, of which only differences mean anything: a thread can free what another allocated.
pub fn in_use() -> usize {
    IN_USE.get()
}

/// Gives [`in_use`], and starts a new [`peak`].
pub fn mark() -> usize {
    PEAK.set(in_use());
    in_use()
}

pub fn peak() -> usize {
    PEAK.get()
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: Each request goes to `System` unchanged, and counting allocates nothing.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        IN_USE.set(in_use() + layout.size());
        PEAK.set(peak().max(in_use()));
        // SAFETY: By the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        IN_USE.set(in_use() - layout.size());
        // SAFETY: By the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}
