// SPDX-License-Identifier: MIT OR Apache-2.0
//! Reads, names and reports the samples of the kprof kernel module.
//!
//! Data flows one way: [`device`] → [`capture`] → [`symbols`] → [`profile`] → [`report`].
//!
//! This library is the inside of the `kprof` and `kprof-read` commands. Their flags, output and
//! files are the stable interface; the Rust items here may change in any release.
#![deny(unsafe_code)]

mod abi;
pub mod annotate;
pub mod capture;
pub mod console;
pub mod cpus;
pub mod debug;
pub mod device;
pub mod diff;
pub mod doctor;
pub mod event;
pub mod export;
pub mod input;
pub mod load;
pub mod manual;
pub mod merge;
pub mod profile;
pub mod progress;
pub mod report;
pub mod serve;
pub mod symbols;
mod sys;
pub mod text;
pub mod user;
