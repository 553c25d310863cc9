// SPDX-License-Identifier: GPL-2.0

//! A growing array on the heap.

use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};
use core::ptr::{self, NonNull};
use core::{iter, slice};

use super::{allocate, free, AllocError, Allocator, Flags};

/// A vector. It allocates only when it is asked to go beyond its capacity.
///
/// # Invariants
///
/// `start` is from [`allocate`] for `capacity` items, of which the first `len` are initialised.
pub struct Vec<T, A: Allocator> {
    start: NonNull<T>,
    len: usize,
    capacity: usize,
    owns: PhantomData<(T, fn() -> A)>,
}

// SAFETY: A vector owns its items, and any thread may free the memory.
unsafe impl<T: Send, A: Allocator> Send for Vec<T, A> {}
// SAFETY: A shared vector gives only shared references.
unsafe impl<T: Sync, A: Allocator> Sync for Vec<T, A> {}

impl<T, A: Allocator> Vec<T, A> {
    /// An empty one, with no memory.
    #[allow(clippy::new_without_default)]
    pub const fn new() -> Self {
        Self {
            start: NonNull::dangling(),
            len: 0,
            capacity: 0,
            owns: PhantomData,
        }
    }

    /// An empty one with room for exactly `capacity` items.
    pub fn with_capacity(capacity: usize, flags: Flags) -> Result<Self, AllocError> {
        Ok(Self {
            start: allocate::<T, A>(capacity, flags)?,
            len: 0,
            capacity,
            owns: PhantomData,
        })
    }

    /// How many items it has room for.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Adds an item at the end.
    pub fn push(&mut self, item: T, flags: Flags) -> Result<(), AllocError> {
        self.append(1, iter::once(item), flags)
    }

    /// Drops all but the first `len` items.
    pub fn truncate(&mut self, len: usize) {
        if let Some(rest) = self.get_mut(len..).map(ptr::from_mut) {
            // INVARIANT: Fewer items are initialised than before.
            self.len = len;
            // SAFETY: These items are initialised, and are no longer the vector's.
            unsafe { ptr::drop_in_place(rest) };
        }
    }

    /// Adds the first `count` of `items`, or on failure none.
    fn append(
        &mut self,
        count: usize,
        items: impl Iterator<Item = T>,
        flags: Flags,
    ) -> Result<(), AllocError> {
        if count > self.capacity - self.len {
            self.grow(count, flags)?;
        }
        let mut len = self.len;
        for item in items.take(count) {
            // SAFETY: There is room for `count` more.
            unsafe { self.start.add(len).write(item) };
            len = len.wrapping_add(1);
        }
        self.len = len;
        Ok(())
    }

    /// Makes room for `count` more items. It at least doubles, so that pushing takes linear time.
    #[cold]
    fn grow(&mut self, count: usize, flags: Flags) -> Result<(), AllocError> {
        let needed = self.len.checked_add(count).ok_or(AllocError)?;
        let mut larger = Self::with_capacity(needed.max(self.capacity.saturating_mul(2)), flags)?;
        // SAFETY: The new memory is another allocation, with room for the items.
        unsafe { larger.start.copy_from_nonoverlapping(self.start, self.len) };
        // INVARIANT: The items have moved, so the old vector's drop frees only its memory.
        (larger.len, self.len) = (self.len, 0);
        *self = larger;
        Ok(())
    }
}

impl<T: Clone, A: Allocator> Vec<T, A> {
    /// Adds `count` copies of `item`.
    pub fn extend_with(&mut self, count: usize, item: T, flags: Flags) -> Result<(), AllocError> {
        self.append(count, iter::repeat(item), flags)
    }

    /// Adds copies of `items`.
    pub fn extend_from_slice(&mut self, items: &[T], flags: Flags) -> Result<(), AllocError> {
        self.append(items.len(), items.iter().cloned(), flags)
    }
}

impl<T, A: Allocator> Deref for Vec<T, A> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: By the invariant.
        unsafe { slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl<T, A: Allocator> DerefMut for Vec<T, A> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: By the invariant; and the vector is borrowed uniquely.
        unsafe { slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }
}

impl<T, A: Allocator> Drop for Vec<T, A> {
    fn drop(&mut self) {
        // SAFETY: By the invariant; and this is the last use of both the items and the memory.
        unsafe {
            ptr::drop_in_place::<[T]>(&mut **self);
            free(self.start, self.capacity);
        }
    }
}
