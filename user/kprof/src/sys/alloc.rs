// SPDX-License-Identifier: MIT OR Apache-2.0
//! An allocator for programs that would rather fail with a message than abort with a core dump.

use std::alloc::{GlobalAlloc, Layout, System};

/// The system's allocator. When that has no more, it writes this message on standard error and
/// ends the process with status 1.
pub struct ExitWhenExhausted(pub &'static str);

impl ExitWhenExhausted {
    fn check(&self, block: *mut u8) -> *mut u8 {
        if block.is_null() {
            // SAFETY: The pointer and the length are those of one string. Neither call allocates.
            unsafe {
                libc::write(libc::STDERR_FILENO, self.0.as_ptr().cast(), self.0.len());
                libc::_exit(1);
            }
        }
        block
    }
}

// SAFETY: Each method passes its arguments, and so its contract, on to `System`. None unwinds.
unsafe impl GlobalAlloc for ExitWhenExhausted {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: The caller keeps the same contract.
        self.check(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: The caller keeps the same contract.
        self.check(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: The caller keeps the same contract, and `System` made the block.
        self.check(unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: The caller keeps the same contract, and `System` made the block.
        unsafe { System.dealloc(block, layout) }
    }
}
