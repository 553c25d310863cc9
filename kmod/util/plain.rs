// SPDX-License-Identifier: GPL-2.0

//! Types that are nothing but bytes.

use core::slice;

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
