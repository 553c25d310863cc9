// SPDX-License-Identifier: GPL-2.0

//! The crate that rustc links into everything.
//!
//! It is empty: the kernel exports `memcpy` and its kin, and kprof has no floating point and no
//! 128-bit division. If it had, modpost would name the missing function.

#![allow(internal_features)]
#![feature(compiler_builtins)]
#![compiler_builtins]
#![no_builtins]
#![no_std]
