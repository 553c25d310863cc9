// SPDX-License-Identifier: GPL-2.0

//! All that differs between the kernel series that kprof builds for, with `series.h`.
//!
//! No version number decides anything here. `series.mk` finds the `KPROF_HAS_` names in the
//! kernel's headers, types are left to inference, and what the `kernel` crate lacks in some series
//! comes from the C side, which has it in all.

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

/// True, for a C function whose argument is an `int` up to Linux 7.2 and a `bool` later.
pub(super) fn c_true<T: From<bool>>() -> T {
    true.into()
}

/// kprof itself. The `kernel` crate's name for it differs between series; the symbol does not.
pub(super) fn this_module() -> *mut bindings::module {
    &raw mut bindings::__this_module
}

/// The symbol that holds a per-CPU variable which Linux 6.2 to 6.14 keep in `pcpu_hot`.
#[cfg(all(CONFIG_SMP, KPROF_HAS_pcpu_hot))]
macro_rules! hot_variable {
    ($name:literal) => {
        "pcpu_hot"
    };
}
#[cfg(all(CONFIG_SMP, not(KPROF_HAS_pcpu_hot)))]
macro_rules! hot_variable {
    ($name:literal) => {
        $name
    };
}
#[cfg(CONFIG_SMP)]
pub(super) use hot_variable;

/// The fields of an ORC entry that changed in Linux 6.3 and 6.4.
#[cfg(CONFIG_UNWINDER_ORC)]
pub(super) mod orc {
    use super::bindings::{self, orc_entry};

    #[cfg(not(KPROF_HAS_orc_end))]
    pub(in crate::sys) use bindings::{ORC_TYPE_CALL as CALL, ORC_TYPE_REGS as REGS};
    #[cfg(KPROF_HAS_orc_end)]
    pub(in crate::sys) use bindings::{
        UNWIND_HINT_TYPE_CALL as CALL, UNWIND_HINT_TYPE_REGS as REGS,
    };

    /// Whether the frame is a stack's outermost.
    pub(in crate::sys) fn is_end(entry: &orc_entry) -> bool {
        #[cfg(KPROF_HAS_orc_end)]
        return entry.sp_reg() == bindings::ORC_REG_UNDEFINED && entry.end() != 0;
        #[cfg(not(KPROF_HAS_orc_end))]
        return entry.type_() == bindings::ORC_TYPE_END_OF_STACK;
    }

    /// Whether the next frame's address is an interrupted instruction, and not one to return to.
    pub(in crate::sys) fn is_signal(entry: &orc_entry) -> bool {
        #[cfg(KPROF_HAS_orc_signal)]
        return entry.signal() != 0;
        #[cfg(not(KPROF_HAS_orc_signal))]
        return entry.type_() != CALL;
    }
}
