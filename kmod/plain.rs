// SPDX-License-Identifier: GPL-2.0

//! Types that are nothing but bytes, and arrays of them on cache lines of their own.

use core::marker::PhantomData;
use core::mem::{align_of, size_of, size_of_val};
use core::ops::{Deref, DerefMut};
use core::slice;

use crate::sys::mem::{List, NoMemory};

/// A type that can be zeroed, filled from user space and copied out to it.
///
/// # Safety
///
/// The type has no padding, and every bit pattern is a valid value.
pub(crate) unsafe trait Plain: Copy {
    /// The value whose bytes are all zero.
    // SAFETY: Every bit pattern is valid.
    const ZERO: Self = unsafe { core::mem::zeroed() };

    fn bytes(&self) -> &[u8] {
        bytes_of(slice::from_ref(self))
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: With no padding all bytes are initialised, and whatever is written is valid.
        unsafe { slice::from_raw_parts_mut(core::ptr::from_mut(self).cast(), size_of::<Self>()) }
    }
}

// SAFETY: An integer.
unsafe impl Plain for u8 {}
// SAFETY: An integer.
unsafe impl Plain for u32 {}
// SAFETY: An integer.
unsafe impl Plain for u64 {}

pub(crate) fn bytes_of<T: Plain>(items: &[T]) -> &[u8] {
    // SAFETY: With no padding, all of the slice's bytes are initialised.
    unsafe { slice::from_raw_parts(items.as_ptr().cast(), size_of_val(items)) }
}

/// Two cache lines, since the adjacent-line prefetcher moves them as a pair.
#[derive(Clone, Copy)]
#[repr(C, align(128))]
struct Line([u8; 128]);

/// An array, zeroed at first, that shares no cache line with anything else.
///
/// # Invariants
///
/// `mask + 1` is a power of two, and `lines` holds at least that many `T`s.
pub(crate) struct Block<T> {
    lines: List<Line>,
    mask: usize,
    items: PhantomData<T>,
}

impl<T: Plain> Block<T> {
    /// Makes the longest array within `bytes` whose length is a power of two, and at least 4.
    pub(crate) fn within(bytes: usize) -> Result<Self, NoMemory> {
        const { assert!(align_of::<T>() <= align_of::<Line>()) };
        let len = ((bytes / size_of::<T>()).max(4) / 2 + 1).next_power_of_two();
        let lines = (len * size_of::<T>()).div_ceil(size_of::<Line>());
        // INVARIANT: By the two lines above.
        Ok(Self {
            lines: List::filled(lines, Line([0; 128]))?,
            mask: len - 1,
            items: PhantomData,
        })
    }

    /// Brings any number into the range of indexes.
    #[inline(always)]
    pub(crate) fn wrap(&self, index: usize) -> usize {
        index & self.mask
    }

    /// The item at `index` modulo the length. Unlike indexing, this cannot panic.
    #[inline(always)]
    pub(crate) fn at(&mut self, index: usize) -> &mut T {
        let index = self.wrap(index);
        // SAFETY: `index` is at most `mask`, which is less than the length.
        unsafe { self.get_unchecked_mut(index) }
    }

    pub(crate) fn clear(&mut self) {
        self.lines.fill(Line([0; 128]));
    }

    pub(crate) fn memory(&self) -> &[u8] {
        // SAFETY: A `Line` is bytes with no padding.
        unsafe { slice::from_raw_parts(self.lines.as_ptr().cast(), size_of_val(&*self.lines)) }
    }
}

impl<T: Plain> Deref for Block<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: The lines are long enough by the invariant, aligned for `T`, and initialised.
        unsafe { slice::from_raw_parts(self.lines.as_ptr().cast(), self.mask.wrapping_add(1)) }
    }
}

impl<T: Plain> DerefMut for Block<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        let len = self.mask.wrapping_add(1);
        // SAFETY: As in `deref`; and a `T` has no padding, so writing one initialises its bytes.
        unsafe { slice::from_raw_parts_mut(self.lines.as_mut_ptr().cast(), len) }
    }
}

/// Folds `value` into a hash. The upper bits are the good ones.
#[inline(always)]
pub(crate) fn mix(hash: u64, value: u64) -> u64 {
    (hash.rotate_left(23) ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// A hash as a starting index into a table of up to 2^24 slots.
#[inline(always)]
pub(crate) fn slot(hash: u64) -> usize {
    (hash >> 40) as usize
}

pub(crate) fn hash_bytes(bytes: &[u8]) -> u64 {
    bytes.iter().fold(1, |hash, &byte| mix(hash, byte.into()))
}

/// The bytes before the first `end`.
pub(crate) fn until(end: u8, bytes: &[u8]) -> &[u8] {
    let len = (0..bytes.len()).find(|&at| bytes.get(at) == Some(&end));
    len.and_then(|len| bytes.get(..len)).unwrap_or(bytes)
}

pub(crate) fn until_nul(bytes: &[u8]) -> &[u8] {
    until(0, bytes)
}

/// As much of `text` as fits in `N` bytes with a NUL after it.
pub(crate) fn padded<const N: usize>(text: &[u8]) -> [u8; N] {
    let mut field = [0; N];
    for (to, from) in field.iter_mut().take(N - 1).zip(until_nul(text)) {
        *to = *from;
    }
    field
}
