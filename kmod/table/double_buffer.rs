// SPDX-License-Identifier: GPL-2.0

//! Two buffers, of which a CPU fills one while the other is emptied.
//!
//! There is no lock, and the writer pays for no barrier. The swap runs on the writer's own CPU, in
//! an IPI, which cannot interrupt an NMI or code that has interrupts off. So no write is under way
//! at the swap, and each later one goes to the other buffer. The IPI itself orders memory between
//! that CPU and the one that empties the buffer.

use core::sync::atomic::compiler_fence;

use crate::sys::atomic::{AtomicUsize, Ordering, UnsafeCell};

/// In the place of an index: a write is under way.
const WRITING: usize = 2;

/// # Invariants
///
/// The reader has the buffer that `spare` indexes, and the writer has the other. `active` is the
/// index of that one, except during [`Self::try_write`].
#[repr(align(128))]
pub(crate) struct DoubleBuffer<T> {
    active: AtomicUsize,
    spare: AtomicUsize,
    buffers: [UnsafeCell<T>; 2],
}

// SAFETY: By the invariant each buffer has one user at a time, who may be on any CPU.
unsafe impl<T: Send> Sync for DoubleBuffer<T> {}

impl<T> DoubleBuffer<T> {
    pub(crate) fn new(first: T, second: T) -> Self {
        Self {
            active: AtomicUsize::new(0),
            spare: AtomicUsize::new(1),
            buffers: [UnsafeCell::new(first), UnsafeCell::new(second)],
        }
    }

    /// Gives the writer its buffer.
    ///
    /// # Safety
    ///
    /// No other write, and no [`Self::swap`], runs before it returns.
    #[inline(always)]
    pub(crate) unsafe fn write<R>(&self, f: impl FnOnce(&mut T) -> R) -> R {
        let buffer = &self.buffers[self.active.load(Ordering::Relaxed) & 1];
        buffer.with_mut(
            #[inline(always)]
            // SAFETY: By the invariant this is the writer's, and the caller is the only writer.
            |buffer| f(unsafe { &mut *buffer }),
        )
    }

    /// Gives the writer its buffer, unless this call is inside another.
    ///
    /// # Safety
    ///
    /// Until it returns, the only other writes are calls of this that nest inside it on the same
    /// CPU, and no [`Self::swap`] runs.
    #[inline(always)]
    pub(crate) unsafe fn try_write<R>(&self, f: impl FnOnce(&mut T) -> R) -> Option<R> {
        let active = self.active.load(Ordering::Relaxed);
        let buffer = self.buffers.get(active)?;
        self.active.store(WRITING, Ordering::Relaxed);
        // The fences keep the buffer's accesses between the stores, as an NMI would see them.
        compiler_fence(Ordering::SeqCst);
        let result = buffer.with_mut(
            #[inline(always)]
            // SAFETY: By the invariant this is the writer's. A nested call finds `WRITING`, or has
            // ended before that was stored.
            |buffer| f(unsafe { &mut *buffer }),
        );
        compiler_fence(Ordering::SeqCst);
        self.active.store(active, Ordering::Relaxed);
        Some(result)
    }

    /// Gives the reader its buffer.
    ///
    /// # Safety
    ///
    /// No other call of this, and no [`Self::swap`], runs before it returns.
    pub(crate) unsafe fn read<R>(&self, f: impl FnOnce(&mut T) -> R) -> R {
        let buffer = &self.buffers[self.spare.load(Ordering::Relaxed) & 1];
        // SAFETY: By the invariant this is the reader's, and the caller is the only reader.
        buffer.with_mut(|buffer| f(unsafe { &mut *buffer }))
    }

    /// Exchanges the buffers. The writer may interrupt this.
    ///
    /// # Safety
    ///
    /// The call interrupts no write, and is ordered between the reader's last access and its next.
    pub(crate) unsafe fn swap(&self) {
        // INVARIANT: Neither buffer is in use. One store moves the writer, and the reader waits.
        let spare = self.spare.load(Ordering::Relaxed);
        self.active.store(spare, Ordering::Relaxed);
        self.spare.store(spare ^ 1, Ordering::Relaxed);
    }
}
