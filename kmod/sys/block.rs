// SPDX-License-Identifier: GPL-2.0

//! Arrays on cache lines of their own.

use core::ops::{Deref, DerefMut, Range};
use core::ptr::NonNull;
use core::slice;

use super::mem::{Fixed, NoMemory, Node};
use crate::util::hash::spread;
use crate::util::plain::Plain;

/// Two cache lines, since the adjacent-line prefetcher moves them as a pair.
#[derive(Clone, Copy)]
#[repr(C, align(128))]
struct Line([u8; 128]);

/// An array, zeroed at first, that shares no cache line with anything else.
///
/// # Invariants
///
/// `start` points to `lines`, which hold at least `len` items, and `len` is not 0.
pub(crate) struct Block<T> {
    start: NonNull<T>,
    len: usize,
    lines: Fixed<Line>,
}

// SAFETY: A block owns its items.
unsafe impl<T: Send> Send for Block<T> {}

impl<T: Plain> Block<T> {
    /// Makes the longest array within `bytes`, of at least 4 items.
    pub(crate) fn within(bytes: usize, node: Node) -> Result<Self, NoMemory> {
        const { assert!(align_of::<T>() <= align_of::<Line>()) };
        let len = (bytes / size_of::<T>()).max(4);
        let lines = (len * size_of::<T>()).div_ceil(size_of::<Line>());
        let mut lines = Fixed::filled(lines, Line([0; 128]), node)?;
        // INVARIANT: By the lines above; and a `Fixed` keeps its items in place.
        Ok(Self {
            start: NonNull::from(&mut *lines).cast(),
            len,
            lines,
        })
    }

    /// The index where the search for `hash` starts, and the item there.
    #[inline(always)]
    pub(crate) fn home(&mut self, hash: u64) -> (usize, &mut T) {
        let index = spread(hash, self.len);
        // SAFETY: `spread` gives less than the length, since that is not 0.
        (index, unsafe { self.get_unchecked_mut(index) })
    }

    /// The index that follows `index`, going round, and the item there.
    #[inline(always)]
    pub(crate) fn after(&mut self, index: usize) -> (usize, &mut T) {
        let next = Some(index.wrapping_add(1))
            .filter(|&next| next < self.len)
            .unwrap_or(0);
        // SAFETY: `next` is less than the length, since that is not 0.
        (next, unsafe { self.get_unchecked_mut(next) })
    }

    pub(crate) fn clear(&mut self) {
        self.fill(T::ZERO);
    }

    /// The addresses of all its memory.
    pub(crate) fn memory(&self) -> Range<usize> {
        let start = self.start.as_ptr() as usize;
        start..start + self.lines.bytes()
    }
}

impl<T: Plain> Deref for Block<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: The lines are long enough by the invariant, aligned for `T`, and initialised.
        unsafe { slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl<T: Plain> DerefMut for Block<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: As in `deref`; and the block is borrowed uniquely.
        unsafe { slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }
}
