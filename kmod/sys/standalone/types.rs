// SPDX-License-Identifier: GPL-2.0

//! Values that C owns, and its strings.

use core::cell::UnsafeCell;
use core::ffi::CStr;
use core::marker::{PhantomData, PhantomPinned};
use core::mem::MaybeUninit;

use crate::ffi::c_char;

/// A C structure that Rust only points to. It may be uninitialised, and may change at any time.
///
/// Since it is not `Unpin`, even a unique reference to it does not claim to be the only way there.
#[repr(transparent)]
pub struct Opaque<T>(UnsafeCell<MaybeUninit<T>>, PhantomPinned);

impl<T> Opaque<T> {
    /// Holds `value`.
    pub const fn new(value: T) -> Self {
        Self(UnsafeCell::new(MaybeUninit::new(value)), PhantomPinned)
    }

    /// Holds nothing yet.
    pub const fn uninit() -> Self {
        Self(UnsafeCell::new(MaybeUninit::uninit()), PhantomPinned)
    }

    /// Holds zero bytes.
    pub const fn zeroed() -> Self {
        Self(UnsafeCell::new(MaybeUninit::zeroed()), PhantomPinned)
    }

    /// The pointer to give to C.
    pub const fn get(&self) -> *mut T {
        self.0.get().cast()
    }
}

/// A field that keeps its structure on one thread.
pub type NotThreadSafe = PhantomData<*mut ()>;

/// The value of that field.
#[allow(non_upper_case_globals)]
pub const NotThreadSafe: NotThreadSafe = PhantomData;

/// Conversions for the kernel's `char`, which is not `core`'s.
pub trait CStrExt {
    /// The string, for C.
    fn as_char_ptr(&self) -> *const c_char;

    /// A string from C.
    ///
    /// # Safety
    ///
    /// `start` points to bytes that end in a NUL, and that stay as they are during `'a`.
    unsafe fn from_char_ptr<'a>(start: *const c_char) -> &'a Self;
}

// These are what the kernel's clippy settings offer in place of the methods that they call.
#[allow(clippy::disallowed_methods)]
impl CStrExt for CStr {
    fn as_char_ptr(&self) -> *const c_char {
        self.as_ptr().cast()
    }

    unsafe fn from_char_ptr<'a>(start: *const c_char) -> &'a Self {
        // SAFETY: By the caller's promise.
        unsafe { Self::from_ptr(start.cast()) }
    }
}
