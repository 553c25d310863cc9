// SPDX-License-Identifier: GPL-2.0

//! Two buffers, of which a CPU fills one while the other is emptied.
//!
//! There is no lock, and the writer pays for no barrier. The swap runs on the writer's own CPU, in
//! an IPI, which cannot interrupt an NMI or code that has interrupts off. So no write is under way
//! at the swap, and each later one goes to the other buffer. The IPI itself orders memory between
//! that CPU and the one that empties the buffer.

use crate::sys::atomic::{AtomicUsize, Ordering, UnsafeCell};

/// # Invariants
///
/// The writer has the buffer that `active` indexes, and the reader has the other.
#[repr(align(128))]
pub(crate) struct DoubleBuffer<T> {
    active: AtomicUsize,
    buffers: [UnsafeCell<T>; 2],
}

// SAFETY: By the invariant each buffer has one user at a time, who may be on any CPU.
unsafe impl<T: Send> Sync for DoubleBuffer<T> {}

impl<T> DoubleBuffer<T> {
    pub(crate) fn new(first: T, second: T) -> Self {
        Self {
            active: AtomicUsize::new(0),
            buffers: [UnsafeCell::new(first), UnsafeCell::new(second)],
        }
    }

    /// Gives the writer its buffer.
    ///
    /// # Safety
    ///
    /// No other call of this, and no [`Self::swap`], runs before it returns.
    #[inline(always)]
    pub(crate) unsafe fn write<R>(&self, f: impl FnOnce(&mut T) -> R) -> R {
        let buffer = &self.buffers[self.active.load(Ordering::Relaxed) & 1];
        buffer.with_mut(
            #[inline(always)]
            // SAFETY: By the invariant this is the writer's, and the caller is the only writer.
            |buffer| f(unsafe { &mut *buffer }),
        )
    }

    /// Gives the reader its buffer.
    ///
    /// # Safety
    ///
    /// No other call of this, and no [`Self::swap`], runs before it returns.
    pub(crate) unsafe fn read<R>(&self, f: impl FnOnce(&mut T) -> R) -> R {
        let buffer = &self.buffers[!self.active.load(Ordering::Relaxed) & 1];
        // SAFETY: By the invariant this is the reader's, and the caller is the only reader.
        buffer.with_mut(|buffer| f(unsafe { &mut *buffer }))
    }

    /// Exchanges the buffers. The writer may interrupt this.
    ///
    /// # Safety
    ///
    /// The call interrupts no write, and is ordered between the reader's last access and its next.
    pub(crate) unsafe fn swap(&self) {
        // INVARIANT: Neither buffer is in use, and one store moves both.
        self.active
            .store(!self.active.load(Ordering::Relaxed), Ordering::Relaxed);
    }
}
