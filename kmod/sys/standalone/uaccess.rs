// SPDX-License-Identifier: GPL-2.0

//! Copying to and from the current process's memory.

use crate::bindings;
use crate::error::{code::EFAULT, Result};
use crate::ffi::c_void;

/// An address that user space gave. Only the copying functions judge it.
#[derive(Clone, Copy)]
pub struct UserPtr(usize);

impl UserPtr {
    /// From an ioctl's argument.
    pub fn from_addr(address: usize) -> Self {
        Self(address)
    }

    /// From a `void __user *`.
    pub fn from_ptr(pointer: *mut c_void) -> Self {
        Self(pointer as usize)
    }
}

/// A range of user memory.
pub struct UserSlice {
    start: usize,
    len: usize,
}

impl UserSlice {
    /// The `len` bytes at `start`.
    pub fn new(start: UserPtr, len: usize) -> Self {
        Self {
            start: start.0,
            len,
        }
    }

    /// Reads it from its start.
    pub fn reader(self) -> UserSliceReader {
        UserSliceReader(self)
    }

    /// Writes it from its start.
    pub fn writer(self) -> UserSliceWriter {
        UserSliceWriter(self)
    }

    /// Moves past `len` bytes, if there are that many and `copy` succeeds at their address.
    fn consume(&mut self, len: usize, copy: impl FnOnce(usize) -> bool) -> Result {
        if len > self.len || !copy(self.start) {
            return Err(EFAULT);
        }
        self.start = self.start.wrapping_add(len);
        self.len -= len;
        Ok(())
    }
}

/// The part of a [`UserSlice`] that has not been read.
pub struct UserSliceReader(UserSlice);

impl UserSliceReader {
    /// Fills `to`, or fails with `EFAULT`.
    pub fn read_slice(&mut self, to: &mut [u8]) -> Result {
        self.0.consume(to.len(), |from| {
            // SAFETY: `to` is writable for its length, and the kernel checks the other address.
            unsafe {
                bindings::kprof_standalone_copy_from_user(to.as_mut_ptr().cast(), from, to.len())
            }
        })
    }
}

/// The part of a [`UserSlice`] that has not been written.
pub struct UserSliceWriter(UserSlice);

impl UserSliceWriter {
    /// How many more bytes it takes.
    #[allow(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        self.0.len
    }

    /// Writes all of `from`, or fails with `EFAULT`.
    pub fn write_slice(&mut self, from: &[u8]) -> Result {
        self.0.consume(from.len(), |to| {
            // SAFETY: `from` is readable for its length, and the kernel checks the other address.
            unsafe { bindings::kprof_standalone_copy_to_user(to, from.as_ptr().cast(), from.len()) }
        })
    }
}
