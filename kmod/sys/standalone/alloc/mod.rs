// SPDX-License-Identifier: GPL-2.0

//! Memory from the kernel's allocators. Every allocation can fail.

mod boxed;
mod vec;

use core::alloc::Layout;
use core::ops::BitOr;
use core::ptr::NonNull;

use crate::bindings;
use crate::ffi::c_void;
use crate::page::PAGE_SIZE;
pub use boxed::KBox;
pub use vec::Vec;

/// A vector in `kmalloc`'s memory or in `vmalloc`'s, whichever can be had.
pub type KVVec<T> = Vec<T, KVmalloc>;

/// There was no memory.
pub struct AllocError;

/// A `gfp_t`.
#[derive(Clone, Copy)]
pub struct Flags(bindings::gfp_t);

/// The allocation may sleep.
pub const GFP_KERNEL: Flags = Flags(bindings::kprof_standalone_FLAGS_KERNEL);
/// Its failure is not logged.
pub const __GFP_NOWARN: Flags = Flags(bindings::kprof_standalone_FLAGS_NOWARN);
/// Its memory is zeroed.
pub const __GFP_ZERO: Flags = Flags(bindings::kprof_standalone_FLAGS_ZERO);

impl BitOr for Flags {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// One of the kernel's allocators.
///
/// # Safety
///
/// [`Self::bytes`] gives null or `size` bytes that `kvfree` frees. They are aligned as `kmalloc`
/// promises: to `size` if that is a power of two up to a page, and else to its least alignment.
pub unsafe trait Allocator {
    /// Allocates.
    fn bytes(size: usize, flags: Flags) -> *mut c_void;
}

macro_rules! allocator {
    ($name:ident, $function:ident) => {
        #[doc = concat!("Allocates by `", stringify!($function), "`.")]
        pub struct $name;

        // SAFETY: Its memory is `kmalloc`'s, or whole pages.
        unsafe impl Allocator for $name {
            fn bytes(size: usize, flags: Flags) -> *mut c_void {
                // SAFETY: It takes any size, and the flags are the kernel's own.
                unsafe { bindings::$function(size, flags.0) }
            }
        }
    };
}

allocator!(Kmalloc, kprof_standalone_kmalloc);
allocator!(KVmalloc, kprof_standalone_kvmalloc);

/// Uninitialised room for `count` items, to be given back by [`free`] with the same count.
fn allocate<T, A: Allocator>(count: usize, flags: Flags) -> Result<NonNull<T>, AllocError> {
    const { assert!(align_of::<T>() <= PAGE_SIZE) };
    let mut size = Layout::array::<T>(count).map_err(|_| AllocError)?.size();
    if size == 0 {
        return Ok(NonNull::dangling());
    }
    // Before Linux 6.11, only a power of two is sure of more than the least alignment. What is
    // larger than a page gets a power of two from `kmalloc` anyway, or pages.
    if align_of::<T>() > bindings::kprof_standalone_KMALLOC_ALIGN as usize && size < PAGE_SIZE {
        size = size.next_power_of_two();
    }
    NonNull::new(A::bytes(size, flags).cast()).ok_or(AllocError)
}

/// # Safety
///
/// `start` is from [`allocate`] for as many bytes as `count` items take, and is not used again.
unsafe fn free<T>(start: NonNull<T>, count: usize) {
    if count != 0 && size_of::<T>() != 0 {
        // SAFETY: By the caller's promise, an allocator gave it.
        unsafe { bindings::kvfree(start.as_ptr().cast()) };
    }
}
