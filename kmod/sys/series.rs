// SPDX-License-Identifier: GPL-2.0

//! All that differs between the kernel series that kprof builds for, with `series.h`.
//!
//! No version number decides anything here: types are left to inference, and what the `kernel`
//! crate lacks in some series comes from the C side, which has it in all.

use core::borrow::Borrow;

use kernel::prelude::*;

use super::bindings;

/// Error numbers for which Linux 7.2's `kernel` crate has no name.
#[derive(Clone, Copy)]
#[repr(u32)]
pub(crate) enum Errno {
    NoData = bindings::ENODATA,
    NotSupported = bindings::EOPNOTSUPP,
    Stale = bindings::ESTALE,
}

impl From<Errno> for Error {
    fn from(errno: Errno) -> Self {
        Self::from_errno(-(errno as c_int))
    }
}

/// A module parameter's value, which Linux 7.2 gives by reference.
pub(crate) fn parameter<T: Copy>(value: impl Borrow<T>) -> T {
    *value.borrow()
}

/// True, for a C function whose argument is an `int` in Linux 7.2 and a `bool` later.
pub(super) fn truth<T: From<bool>>() -> T {
    true.into()
}

/// kprof itself. The `kernel` crate's name for it differs between series; the symbol does not.
pub(super) fn this_module() -> *mut bindings::module {
    &raw mut bindings::__this_module
}
