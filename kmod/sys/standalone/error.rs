// SPDX-License-Identifier: GPL-2.0

//! Error numbers.

use core::num::NonZeroI32;

use crate::alloc::AllocError;
use crate::bindings;
use crate::ffi::c_int;

/// A negated errno, from `-MAX_ERRNO` to -1.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Error(NonZeroI32);

/// A value or an errno.
pub type Result<T = (), E = Error> = core::result::Result<T, E>;

impl Error {
    /// What is no negated errno becomes `EINVAL`.
    pub const fn from_errno(errno: c_int) -> Self {
        match Self::checked(errno as isize) {
            Some(error) => error,
            None => code::EINVAL,
        }
    }

    const fn checked(errno: isize) -> Option<Self> {
        match NonZeroI32::new(errno as c_int) {
            Some(number) if errno < 0 && errno >= -(bindings::MAX_ERRNO as isize) => {
                Some(Self(number))
            }
            _ => None,
        }
    }

    /// The negative number that C returns.
    pub fn to_errno(self) -> c_int {
        self.0.get()
    }
}

impl From<AllocError> for Error {
    fn from(_: AllocError) -> Self {
        code::ENOMEM
    }
}

/// The errors that have names.
pub mod code {
    macro_rules! codes {
        ($($name:ident)*) => {$(
            #[doc = concat!("C's `-", stringify!($name), "`.")]
            pub const $name: super::Error =
                super::Error::checked(-(crate::bindings::$name as isize)).unwrap();
        )*};
    }

    codes!(EACCES EAGAIN EBUSY EEXIST EFAULT EINVAL EIO ENODEV ENOENT ENOMEM ENOTTY EPERM ESRCH);
}

/// From a C function's status, which is negative for an error.
pub fn to_result(status: c_int) -> Result {
    if status < 0 {
        return Err(Error::from_errno(status));
    }
    Ok(())
}

/// From a pointer that may be an `ERR_PTR`.
pub fn from_err_ptr<T>(pointer: *mut T) -> Result<*mut T> {
    Error::checked(pointer as isize).map_or(Ok(pointer), Err)
}
