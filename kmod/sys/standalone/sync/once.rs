// SPDX-License-Identifier: GPL-2.0

//! A global that is set once.

use core::cell::UnsafeCell;
use core::sync::atomic::{AtomicBool, Ordering};

/// # Invariants
///
/// Only whoever set `claimed` writes `value`, and not after setting `ready`.
pub struct SetOnce<T> {
    claimed: AtomicBool,
    ready: AtomicBool,
    value: UnsafeCell<Option<T>>,
}

// SAFETY: One thread hands the value in, and by the invariant the others only read it, later.
unsafe impl<T: Send + Sync> Sync for SetOnce<T> {}

impl<T: Copy> SetOnce<T> {
    /// Not set.
    #[allow(clippy::new_without_default)]
    pub const fn new() -> Self {
        Self {
            claimed: AtomicBool::new(false),
            ready: AtomicBool::new(false),
            value: UnsafeCell::new(None),
        }
    }

    /// Sets it. False if that has been done before.
    pub fn populate(&self, value: T) -> bool {
        if self.claimed.swap(true, Ordering::Relaxed) {
            return false;
        }
        // SAFETY: This is the one writer, and nobody reads before `ready`.
        unsafe { self.value.get().write(Some(value)) };
        self.ready.store(true, Ordering::Release);
        true
    }

    /// The value, if it is set.
    pub fn copy(&self) -> Option<T> {
        self.ready.load(Ordering::Acquire).then_some(())?;
        // SAFETY: By the invariant, it is no longer written.
        unsafe { self.value.get().read() }
    }
}
