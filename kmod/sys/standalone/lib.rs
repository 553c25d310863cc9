// SPDX-License-Identifier: GPL-2.0

//! A stand-in for the `kernel` crate, for kernels whose own cannot be used.
//!
//! It has only what kprof's `sys` uses, under the same paths and with the same contracts, so that
//! `sys` compiles on either. What `sys` starts to use of the real crate must be added here.

#![no_std]
#![feature(coerce_unsized, unsize)]

pub mod alloc;
pub mod error;
mod module;
pub mod print;
pub mod sync;
pub mod types;
pub mod uaccess;

pub use module::{bytes_of, Module, ModuleSlot, Parameter, ParameterEntry, ThisModule};

/// Generated from `bindings.h`.
#[allow(warnings, unsafe_op_in_unsafe_fn, clippy::all)]
#[allow(clippy::undocumented_unsafe_blocks)]
pub mod bindings {
    use crate::ffi;
    include!(concat!(env!("KPROF_GENERATED"), "/kernel_generated.rs"));
}

/// C's types as the kernel has them: `char` is unsigned, and `long` holds a pointer.
#[allow(missing_docs, non_camel_case_types)]
pub mod ffi {
    pub use core::ffi::{
        c_int, c_longlong, c_schar, c_short, c_uchar, c_uint, c_ulonglong, c_ushort, c_void,
    };
    pub type c_char = u8;
    pub type c_long = isize;
    pub type c_ulong = usize;
}

/// Pages.
pub mod page {
    /// The bytes in one.
    pub const PAGE_SIZE: usize = crate::bindings::kprof_standalone_PAGE as usize;
}

/// What nearly every file uses.
pub mod prelude {
    pub use crate::alloc::{KBox, KVVec, GFP_KERNEL, __GFP_NOWARN, __GFP_ZERO};
    pub use crate::error::{code::*, Error, Result};
    pub use crate::ffi::*;
    pub use crate::types::CStrExt;
    pub use crate::uaccess::UserPtr;
    pub use crate::{module, pr_err, pr_info, pr_warn, ThisModule};
    pub use core::ffi::CStr;
    pub use core::pin::Pin;
}
