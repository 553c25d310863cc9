// SPDX-License-Identifier: GPL-2.0

//! Types that are nothing but bytes, and arrays of them on cache lines of their own.

use core::mem::{align_of, size_of, size_of_val};
use core::ops::{Deref, DerefMut, Range};
use core::ptr::NonNull;
use core::slice;

use crate::sys::mem::{Fixed, NoMemory};

/// A type that can be zeroed, filled from user space and copied out to it.
///
/// # Safety
///
/// The type has no padding, and every bit pattern is a valid value.
pub(crate) unsafe trait Plain: Copy {
    /// The value whose bytes are all zero.
    const ZERO: Self = {
        // SAFETY: Every bit pattern is valid.
        unsafe { core::mem::zeroed() }
    };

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
    pub(crate) fn within(bytes: usize) -> Result<Self, NoMemory> {
        const { assert!(align_of::<T>() <= align_of::<Line>()) };
        let len = (bytes / size_of::<T>()).max(4);
        let lines = (len * size_of::<T>()).div_ceil(size_of::<Line>());
        let mut lines = Fixed::filled(lines, Line([0; 128]))?;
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

/// Folds `value` into a hash. The upper bits are the good ones.
#[inline(always)]
pub(crate) fn mix(hash: u64, value: u64) -> u64 {
    (hash.rotate_left(23) ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// A hash as an index below `len`.
#[inline(always)]
pub(crate) fn spread(hash: u64, len: usize) -> usize {
    (u128::from(hash).wrapping_mul(len as u128) >> 64) as usize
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
