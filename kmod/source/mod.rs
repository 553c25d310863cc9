// SPDX-License-Identifier: GPL-2.0

//! The probes, which make a run's counts, and what starts and stops them on each CPU.
//!
//! `sample`, `calls` and `sleeps` are the probes, and `presets` says which of them a mode has.

mod calls;
mod cpus;
mod direct;
mod direct_cpu;
mod engine;
mod entry_cost;
pub(crate) mod environment;
mod hook;
mod pace;
pub(crate) mod presets;
mod probe;
pub(crate) mod probes;
pub(crate) mod sample;
mod shared;
mod sleepers;
mod sleeps;
pub(crate) mod tables;
mod timer;
mod trial;
