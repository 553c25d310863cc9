// SPDX-License-Identifier: MIT OR Apache-2.0
//! The host's stand-in for `sys::atomic`: loom's types, which only work inside a model.

pub use loom::cell::UnsafeCell;
pub use loom::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
