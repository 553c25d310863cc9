// SPDX-License-Identifier: MIT OR Apache-2.0
//! The module's own files, with a stand-in for `sys`, and seeded property tests of them.

#![allow(dead_code)]

mod counters;
mod naming;
mod pacing;
mod settings;
mod tables;
mod threads;
mod views;
mod walking;

#[rustfmt::skip]
#[path = "../../../../kmod/base/mod.rs"]
mod base;
#[rustfmt::skip]
#[path = "../../../../kmod/code/mod.rs"]
mod code;
#[rustfmt::skip]
#[path = "../../../../kmod/config.rs"]
mod config;
#[rustfmt::skip]
#[path = "../../../../kmod/pmu/mod.rs"]
mod pmu;
#[rustfmt::skip]
#[path = "../../../../kmod/device"]
mod device {
    pub mod histogram;
    pub mod snapshot;
}
#[rustfmt::skip]
#[path = "../../../../kmod/source"]
mod source {
    pub mod pace;
}
#[rustfmt::skip]
#[path = "../../../../kmod/store"]
mod store {
    pub mod arcs;
    pub mod cgroups;
    pub mod directory;
    pub mod generated;
    pub mod images;
    pub mod keyed;
    pub mod module;
    pub mod stacks;
    pub mod table;
    pub mod task_list;
    pub mod tasks;
    pub mod totals;
}
#[rustfmt::skip]
#[path = "../../../../kmod/unwind"]
mod unwind {
    pub mod orc;
    pub mod trace;
}

#[path = "../host/mem.rs"]
pub mod mem;
#[rustfmt::skip]
#[path = "../../../kprof/src/abi.rs"]
pub mod uapi;

mod sys {
    pub use crate::{mem, uapi};

    pub mod orc {
        pub type OrcTable = ();
    }
}

use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run.
fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(0x79),
        failure_persistence: None,
        ..Config::default()
    }
}
